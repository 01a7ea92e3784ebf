"""Changes to a picture: for --strip, --grey, --region and --page."""

import re
from dataclasses import replace

import numpy as np

from pcacodec.errors import PcaCodecError
from pcacodec.files import exif
from pcacodec.files.picture import Picture
from pcacodec.files.tiff import layout

NEEDED = ("icc", "dpi", "palette", "colour", "maxval", "frames")
UNDERSTOOD_TAGS = {layout.GDAL_METADATA, layout.IMAGEJ_SIZES, layout.IMAGEJ_BLOCKS}
XMP_ORIENTATION = re.compile(rb"""tiff:Orientation(?:=["']|>)([2-8])""")
ORIENTATION_PACKET = (
    b'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
    b'<rdf:Description rdf:about="" xmlns:tiff="http://ns.adobe.com/tiff/1.0/" tiff:Orientation="%b"/>'
    b"</rdf:RDF></x:xmpmeta>"
)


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
        from pcacodec.files.tiff.edit import without_description

        metadata["tiff"] = without_description(old["tiff"])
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


def has_colour(picture: Picture) -> bool:
    return picture.palette is not None or picture.pages.shape[3] - picture.alpha > 1


def in_grey(picture: Picture) -> Picture:
    """A colour picture's luma (ITU-R BT.601) and alpha, without its colour profile or its format's own fields."""
    from PIL import Image

    picture = replace(picture.shown(), exact=False)
    if not picture.for_viewing:
        raise PcaCodecError("only one page of 8-bit RGB that is no map or measurement can be made grey")
    page = np.asarray(Image.fromarray(picture.pages[0]).convert("LA" if picture.alpha else "L"))
    metadata = {name: value for name, value in picture.metadata.items() if name not in ("icc", "png", "tiff")}
    return Picture.from_pages(np.atleast_3d(page)[None], metadata, lossy=picture.lossy, notes=picture.notes)


def as_region(picture: Picture, x: int, y: int) -> Picture:
    """A picture cut out of a larger one at (x, y), whose metadata it still has, with that made true of the part."""
    metadata, (_, height, width, _) = dict(picture.metadata), picture.pages.shape
    if "tiff" in metadata:
        from pcacodec.files.tiff.edit import for_region

        metadata["tiff"] = for_region(metadata["tiff"], x, y, width, height)
    if not metadata.pop("trailer", None):
        return replace(picture, metadata=metadata)
    note = "what was appended to the JPEG, such as a gain map, belongs to the whole image and was left out"
    return replace(picture, metadata=metadata, notes=(*picture.notes, note))


def as_page(picture: Picture, index: int) -> Picture:
    """One page of a stack, with no axis for pages and still with the stack's metadata, with that made true of it."""
    metadata = {name: value for name, value in picture.metadata.items() if name != "frames"}
    if "tiff" in metadata:
        from pcacodec.files.tiff.edit import for_page

        metadata["tiff"] = for_page(metadata["tiff"], index, picture.axes)
    return replace(picture, metadata=metadata)
