"""Reading a TIFF's tags."""

import json
from typing import Any, BinaryIO

import numpy as np
import tifffile

from pcacodec.files import exif
from pcacodec.files.picture import to_json
from pcacodec.files.tiff import layout
from pcacodec.files.tiff.entries import ASCII, Dialect, Tags, read_directory, unpack_value

# Tags about how the samples were laid out or compressed. Copied, they would be false.
LAYOUT_TAGS = {*tifffile.TIFF.TAG_FILTERED, 288, 289, 292, 293, 347, *range(512, 522), 530, 531, 32995, 32996, 50674}
POINTING_TAGS = {33560, 33628, 33629, 33630, 33631, 34412, 37706}  # microscopes' tags with offsets into their file
EXIF_TAGS = {34665, 34853}
AS_TEXT = "65100"  # a private tag, for what cannot be copied as it is
IFD_TYPES = (13, 18)
JPEG_COMPRESSIONS = (6, 7, 33007, 34892)
DOTS_TO_THE_INCH = {2: 1.0, 3: 2.54}  # by ResolutionUnit


def describe(page: tifffile.TiffPage, has_the_exif: bool = True) -> dict[str, Any]:
    tags: Tags = {}
    if text := _as_text(page, POINTING_TAGS if has_the_exif else POINTING_TAGS | EXIF_TAGS):
        tags[AS_TEXT] = [ASCII, text]
    for tag in page.tags.values():
        if tag.code not in LAYOUT_TAGS and tag.code not in POINTING_TAGS and tag.dtype not in IFD_TYPES:
            tags.setdefault(str(tag.code), [int(tag.dtype), _value(tag)])
    photometric = int(page.photometric)
    if (
        photometric == layout.YCBCR and page.compression in JPEG_COMPRESSIONS and page.planarconfig == 1
    ):  # which decodes to RGB
        photometric, tags = layout.RGB, {code: tag for code, tag in tags.items() if code not in ("529", "532")}
    if photometric == layout.PALETTE and not tags.get(layout.COLOUR_MAP, [0, ()])[1]:  # libtiff too shows it as grey
        photometric = layout.MIN_IS_BLACK
    # What tifffile writes into every file says nothing, and would be 1% of a small tile.
    if tags.get(layout.SOFTWARE) == [ASCII, "tifffile.py"]:
        del tags[layout.SOFTWARE]
    if not page.parent.pages.is_multipage and page.description == f'{{"shape": {list(page.shape)}}}':
        del tags[layout.DESCRIPTION]
    resolution = (layout.X_RESOLUTION, layout.Y_RESOLUTION, layout.RESOLUTION_UNIT)
    if [tags.get(code, [0, None])[1] for code in resolution] == [[1, 1], [1, 1], [1]]:
        tags = {code: tag for code, tag in tags.items() if code not in resolution}
    base = tifffile.TIFF.PHOTOMETRIC_SAMPLES.get(photometric, 1)
    extras = [int(kind) for kind in page.extrasamples]
    if (photometric, page.samplesperpixel, extras) == (layout.RGB, 4, []):  # old writers leave alpha undeclared
        extras = [layout.STRAIGHT]
    extras += [layout.UNSPECIFIED] * (page.samplesperpixel - base - len(extras))
    return {"photometric": photometric, "extrasamples": extras, "tags": tags}


def _as_text(page: tifffile.TiffPage, codes: set[int]) -> str:
    """What these tags point to, as JSON: calibration, stage positions and times must outlive the source."""

    def plain(value: Any) -> Any:
        if isinstance(value, np.ndarray | np.generic):
            return value.tolist()
        return value.decode("latin-1") if isinstance(value, bytes) else str(value)

    values = {tag.name: page.tags.valueof(tag.code) for tag in page.tags.values() if tag.code in codes}
    return json.dumps(values, default=plain, separators=(",", ":")) if values else ""


def with_tags_of_thumbnail(main: dict[str, Any], thumbnail: tifffile.TiffPage) -> dict[str, Any]:
    """A file that starts with its thumbnail describes the whole image there."""
    own = (layout.SUBFILE_TYPE, layout.X_RESOLUTION, layout.Y_RESOLUTION, layout.RESOLUTION_UNIT, layout.COLOUR_MAP)
    tags = {code: tag for code, tag in describe(thumbnail)["tags"].items() if code not in own}
    if thumbnail.is_shaped:  # tifffile's description states the thumbnail's size
        tags.pop(layout.DESCRIPTION, None)
    return main | {"tags": tags | main["tags"]}


def with_a_directory_each(first: dict[str, Any]) -> list[dict[str, Any]]:
    """The first page and the rest of a stack that had one directory, as they will be written."""
    if description := first["tags"].get(layout.DESCRIPTION):
        description[1] = description[1].replace(', "truncated": true', "")
    return [first, first | {"tags": {code: tag for code, tag in first["tags"].items() if code in layout.NEEDED}}]


def _value(tag: tifffile.TiffTag) -> str | list[float]:
    """From the file's bytes, as tifffile interprets the tags that it knows."""
    handle = tag.parent.filehandle
    handle.seek(tag.valueoffset)
    return unpack_value(tag.dtype, handle.read(tag.valuebytecount), tag.parent.tiff.byteorder)


def shared_metadata(described: list[dict[str, Any]], page: tifffile.TiffPage) -> dict[str, bytes]:
    """What other formats can hold too. Large items are moved out of the first page's description."""
    tags, photometric, extras = described[0]["tags"], described[0]["photometric"], described[0]["extrasamples"]
    if any(_colouring(other) != _colouring(described[0]) for other in described[1:]):
        photometric = None  # no one palette or polarity shows all of the pages
    metadata = {
        name: tags.pop(code)[1].encode("latin-1")
        for name, code in layout.SHARED.items()
        if code in tags and isinstance(tags[code][1], str)
    }
    if layout.X_RESOLUTION in tags and page.resolutionunit in DOTS_TO_THE_INCH and min(page.resolution) > 0:
        metadata["dpi"] = to_json([round(dots * DOTS_TO_THE_INCH[page.resolutionunit], 4) for dots in page.resolution])
    if photometric == layout.PALETTE:
        metadata["palette"] = _palette(tags[layout.COLOUR_MAP][1])
    plain = (layout.MIN_IS_BLACK, layout.RGB, layout.PALETTE)
    words = (
        []
        if photometric in plain
        else [{layout.MIN_IS_WHITE: "inverted", layout.CMYK: "cmyk"}.get(photometric, "other")]
    )
    if extras[-1:] == [layout.PREMULTIPLIED]:
        words.append("premultiplied")
    if extras and extras[-1] and (words or page.samplesperpixel not in (2, 4)):
        words.append("alpha")
    elif extras and not extras[-1] and page.samplesperpixel in (2, 4):
        words.append("bands")
    return metadata | {"colour": " ".join(words).encode()}


def _colouring(described: dict[str, Any]) -> tuple[int, Any]:
    photometric = described["photometric"]
    return photometric, photometric == layout.PALETTE and described["tags"].get(layout.COLOUR_MAP)


def _palette(colour_map: list[int] | str) -> bytes:
    values = np.array(list(colour_map.encode("latin-1")) if isinstance(colour_map, str) else colour_map)
    colours = values[: len(values) // 3 * 3].reshape(3, -1).T
    colours >>= 8 if colours.max() > 255 else 0  # some writers store 8-bit colours
    return np.column_stack([colours, np.full(len(colours), 255)]).astype(np.uint8).tobytes()


def read_exif(tiff: tifffile.TiffFile, page: tifffile.TiffPage, file: BinaryIO) -> bytes:
    dialect = Dialect(tiff.byteorder, tiff.is_bigtiff)
    tags = read_directory(file, page.offset, dialect, (*exif.MAIN_TAGS, *exif.DIRECTORIES))
    has_directories = any(code in tags for code in exif.DIRECTORIES)
    return exif.build(tags, tiff.byteorder) if has_directories else exif.orientation_alone(tags)
