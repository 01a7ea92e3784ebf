"""The parts of ImageJ's, OME's, Aperio's and GDAL's own metadata that give the samples their shape, scale and units."""

import re
from xml.etree import ElementTree

from pcacodec.files.tiff.entries import LONG, Tags
from pcacodec.files.tiff.layout import IMAGEJ_BLOCKS, IMAGEJ_SIZES, text_of

IMAGEJ_STACK = re.compile(r"images|channels|slices|frames|hyperstack|mode|loop|fps")
IMAGEJ_SCALE = re.compile(r"ImageJ|[yztv]?unit|spacing|finterval|[xyz]origin|cf|c\d|zeroclip|min|max|8bitcolor")
IMAGEJ_DISPLAY = ("luts", "rang")  # each channel's colour table and range, among blocks of notes, labels and drawings
APERIO_SCALE = re.compile(r"(MPP|AppMag) = ")
GDAL_MEANING = re.compile(
    r"scale|offset|gain|unit|wavelength|fwhm|nodata|fill|colorinterp|area_or_point", re.IGNORECASE
)
OME_ELEMENTS = {  # and the attributes that each keeps
    "OME": "",
    "Image": "ID",
    "Pixels": "ID|DimensionOrder|Type|SignificantBits|Interleaved|BigEndian|Size.|PhysicalSize.*|TimeIncrement.*",
    "Channel": "ID|SamplesPerPixel|Color|.*Wavelength.*",
    "TiffData": ".*",
    "Plane": "The.|DeltaT.*|ExposureTime.*|Position.*",
}


def is_ome(description: str) -> bool:
    return "<OME" in description


def is_imagej_of(description: str, pages: int) -> bool:
    """False too if an editor has copied the description of a stack to fewer pages."""
    images = re.search(r"^images=(\d+)", description, re.MULTILINE)
    return description.startswith("ImageJ=") and (images is None or int(images[1]) == pages)


def calibration_alone(description: str, one_plane: bool = False) -> str:
    """What a page's description says of its stack and scale, or with `one_plane` only of its scale."""
    if description.startswith("ImageJ="):
        keys = [IMAGEJ_SCALE] if one_plane else [IMAGEJ_SCALE, IMAGEJ_STACK]
        lines = description.splitlines()
        return "".join(f"{line}\n" for line in lines if any(key.fullmatch(line.partition("=")[0]) for key in keys))
    if description.startswith("Aperio"):
        return "|".join(field for field in description.split("|") if APERIO_SCALE.match(field))
    if is_ome(description) and (root := _parse(description)) is not None:
        bare = _bare_ome(root, root.get("UUID"))
        bare.set("xmlns", root.tag[1:].partition("}")[0])
        if one_plane and not _make_one_plane(bare):
            return ""
        return '<?xml version="1.0" encoding="UTF-8"?>' + _text(bare)
    return ""


def with_size(description: str, width: int, height: int) -> str:
    """An OME description, made true of a region."""
    sides = {"X": width, "Y": height}
    return re.sub(r"""(?<=\sSize([XY])=["'])\d+""", lambda match: str(sides[match[1]]), description)


def gdal_meaning_alone(text: str) -> str:
    if (root := _parse(text)) is None:
        return ""
    root[:] = [item for item in root if GDAL_MEANING.search(f"{item.get('name')} {item.get('role')}")]
    return _text(root) if len(root) else ""


def imagej_display_alone(tags: Tags) -> Tags:
    """ImageJ's two tags of blocks. The first block lists the kinds of the others, and how many there are of each."""
    (kind, sizes), text = tags.get(IMAGEJ_SIZES, [0, []]), text_of(tags, IMAGEJ_BLOCKS)
    if kind != LONG or not sizes:
        return {}
    blocks, step = [], 1 if text.startswith("IJIJ") else -1  # in the file's byte order
    for size in sizes:
        blocks.append(text[:size])
        text = text[size:]
    index, *rest = blocks
    kept = [index[:4]]
    for entry in re.findall(".{8}", index[4:], re.DOTALL):
        count = int.from_bytes(entry[4:][::step].encode("latin-1"))
        if entry[:4][::step] in IMAGEJ_DISPLAY:
            kept = [kept[0] + entry, *kept[1:], *rest[:count]]
        rest = rest[count:]
    values = {IMAGEJ_SIZES: list(map(len, kept)), IMAGEJ_BLOCKS: "".join(kept)}
    return {code: [tags[code][0], value] for code, value in values.items()} if kept[1:] else {}


def _bare_ome(element: ElementTree.Element, own_file: str | None) -> ElementTree.Element:
    name = element.tag.rpartition("}")[2]
    bare = ElementTree.Element(
        name, {key: value for key, value in element.items() if re.fullmatch(OME_ELEMENTS[name], key)}
    )
    for child in element:
        kind = child.tag.rpartition("}")[2]
        is_in_another_file = kind == "TiffData" and child.findtext("{*}UUID", own_file) != own_file
        if kind in OME_ELEMENTS and not is_in_another_file:
            bare.append(_bare_ome(child, own_file))
    return bare


def _make_one_plane(root: ElementTree.Element) -> bool:
    """False if there are several images, as which of them a page belongs to is not known."""
    if len(images := root.findall("Image/Pixels")) != 1:
        return False
    samples = next((channel.get("SamplesPerPixel", "1") for channel in images[0].iter("Channel")), "1")
    images[0].attrib |= {"SizeZ": "1", "SizeT": "1", "SizeC": samples}
    channel = ElementTree.Element("Channel", ID="Channel:0:0", SamplesPerPixel=samples)
    images[0][:] = [channel, ElementTree.Element("TiffData")]
    return True


def _parse(text: str) -> ElementTree.Element | None:
    try:
        return ElementTree.fromstring(text.encode("latin-1"))
    except (ElementTree.ParseError, LookupError, ValueError):
        return None


def _text(root: ElementTree.Element) -> str:
    return ElementTree.tostring(root, "unicode").encode().decode("latin-1")
