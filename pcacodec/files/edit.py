"""Changes to a picture: for --axes, --strip, --region and --page."""

import re
from dataclasses import replace

from pcacodec.errors import PcaCodecError
from pcacodec.files import exif
from pcacodec.files.picture import Picture, to_json
from pcacodec.files.tiff import descriptions, layout
from pcacodec.files.tiff import edit as tiff_edit
from pcacodec.image.axes import checked_axes

NEEDED = ("icc", "dpi", "palette", "colour", "maxval", "frames")
UNDERSTOOD_TAGS = {layout.GDAL_METADATA, descriptions.IMAGEJ_SIZES, descriptions.IMAGEJ_BLOCKS}
XMP_ORIENTATION = re.compile(rb"""tiff:Orientation(?:=["']|>)([2-8])""")
ORIENTATION_PACKET = (
    b'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
    b'<rdf:Description rdf:about="" xmlns:tiff="http://ns.adobe.com/tiff/1.0/" tiff:Orientation="%b"/>'
    b"</rdf:RDF></x:xmpmeta>"
)


def with_axes(picture: Picture, axes: str, format: str) -> Picture:
    """With its axes named by the user, for the formats that hold arrays whose meaning they may not state."""
    samples, carried = picture.samples, picture.json("tiff", {"pages": [{}], "axes": picture.axes})
    if "stack" in carried and len(axes) != samples.ndim:
        samples = samples.reshape(*carried["stack"]["shape"], *samples.shape[picture.axes.count("P") :])
    renamed = replace(picture, samples=samples, axes=checked_axes(axes, samples.ndim))
    if renamed.axes == picture.axes or format == "NPY":
        return renamed
    if format != "TIFF":
        raise PcaCodecError(f"this {format} file's axes are {picture.axes}; only TIFF and .npy can be given others")
    became_channels = {"colour": b"bands"} if renamed.alpha and not picture.alpha else {}
    return replace(renamed, metadata=picture.metadata | {"tiff": to_json(carried)} | became_channels)


def with_doubt_about_axes(picture: Picture) -> Picture:
    """With a note if an array looks as if its channels or pages come first, which costs far more bytes."""
    if picture.axes not in ("YXC", "PYXC"):
        return picture
    height, width, channels = picture.samples.shape[-3:]
    if channels > 4 and (height <= 4 or height != width == channels):
        others = "CYX or PYX" if picture.axes == "YXC" else "PCYX"
        return replace(
            picture, notes=(f"its last axis was taken as {channels} channels; if not, give --axes {others}",)
        )
    return picture


def stripped(picture: Picture) -> Picture:
    """Without what describes the image; with all that shows it right and gives its numbers their meaning."""
    old = picture.metadata
    metadata = {name: old[name] for name in NEEDED if name in old}
    metadata["exif"] = exif.orientation_alone(exif.parse(old.get("exif", b"")))
    if not metadata["exif"] and (turned := XMP_ORIENTATION.search(old.get("xmp", b""))):
        metadata["xmp"] = ORIENTATION_PACKET % turned[1]
    if "png" in old:
        from pcacodec.files.writers import png

        metadata["png"] = png.without_description(old["png"])
    if "tiff" in old:
        metadata["tiff"] = tiff_edit.without_description(old["tiff"])
    bare = replace(picture, metadata={name: value for name, value in metadata.items() if value})
    return replace(bare, notes=(*picture.notes, *_doubts_about_stripping(picture, bare)))


def _doubts_about_stripping(picture: Picture, bare: Picture) -> list[str]:
    """An instrument's own tags and texts mix calibration with names and dates, in ways that only its maker knows."""
    from pcacodec.files.calibration import is_calibrated_text, private_tags

    codes = set[str]()
    for old, new in zip(layout.tags_of_pages(picture), layout.tags_of_pages(bare), strict=True):
        codes |= private_tags(old) - new.keys() - UNDERSTOOD_TAGS
        if layout.DESCRIPTION not in new and is_calibrated_text(layout.text_of(old, layout.DESCRIPTION)):
            codes.add(layout.DESCRIPTION)
    listed = ", ".join(sorted(codes, key=int))
    return [f"--strip removed TIFF tags that may hold an instrument's calibration: {listed}"] if codes else []


def as_region(picture: Picture, x: int, y: int) -> Picture:
    """A picture cut out of a larger one at (x, y), whose metadata it still has, with that made true of the part."""
    metadata, (_, height, width, _) = dict(picture.metadata), picture.pages.shape
    if "tiff" in metadata:
        metadata["tiff"] = tiff_edit.for_region(metadata["tiff"], x, y, width, height)
    if not metadata.pop("trailer", None):
        return replace(picture, metadata=metadata)
    note = "what was appended to the JPEG, such as a gain map, belongs to the whole image and was left out"
    return replace(picture, metadata=metadata, notes=(*picture.notes, note))


def as_page(picture: Picture, index: int) -> Picture:
    """One page of a stack, with no axis for pages and still with the stack's metadata, with that made true of it."""
    metadata = {name: value for name, value in picture.metadata.items() if name != "frames"}
    if "tiff" in metadata:
        metadata["tiff"] = tiff_edit.for_page(metadata["tiff"], index, picture.axes)
    return replace(picture, metadata=metadata)
