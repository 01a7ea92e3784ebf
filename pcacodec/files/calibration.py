"""Whether a picture's metadata places it on a map, or ties its pixels or values to a unit."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from pcacodec.files.picture import Picture
from pcacodec.files.readers.everyday import png_chunks
from pcacodec.files.tiff import layout
from pcacodec.files.tiff.entries import Tags

PNG_CALIBRATION = (b"sCAL", b"pCAL")  # the size of a pixel, and the meaning of a value
FINEST_SCAN = 10_000  # dots to the inch: no printer or scanner goes beyond this, and microscopes start here
PRIVATE_TAGS_FROM = 32768
# Maps and instruments keep their calibration in private tags, of which there is no full list. These are the ones
# that photo software writes: copyright, IPTC, Photoshop, the profile, EXIF's and Windows', and print settings.
PHOTO_TAGS = {33432, 33434, 33437, 33723, 34377, 34675, 34850, 34855, *range(36864, 37511), 37724, *range(40091, 40096)}
PHOTO_TAGS |= {*range(40960, 42038), 50341, 59932}
# In a description: ImageJ's keys, OME, Aperio's microns per pixel, and how other instruments' software says it.
CALIBRATED_TEXT = re.compile(
    r"^(unit|spacing|cf|vunit)=|<OME\b|\bMPP\b|\"(unit|spacing)\":|calibration|(physical|pixel|voxel)[ _-]?size",
    re.IGNORECASE | re.MULTILINE,
)
METRIC_UNITS = ([4], [5])  # ResolutionUnit: millimetres and microns


def is_calibrated(picture: Picture) -> bool:
    chunks = png_chunks.split(picture.metadata.get("png", b"")[2:])
    return (
        picture.nodata is not None
        or max(picture.json("dpi", [0])) > FINEST_SCAN
        or any(kind in PNG_CALIBRATION for kind, _ in chunks)
        or any(map(_has_calibration, layout.tags_of_pages(picture)))
    )


def _has_calibration(tags: Tags) -> bool:
    unit = tags.get(layout.RESOLUTION_UNIT, [0, None])[1]
    return (
        bool(private_tags(tags)) or is_calibrated_text(layout.text_of(tags, layout.DESCRIPTION)) or unit in METRIC_UNITS
    )


def private_tags(tags: Iterable[str]) -> set[str]:
    """Those that a map or an instrument may keep its calibration in."""
    return {code for code in tags if int(code) >= PRIVATE_TAGS_FROM and int(code) not in PHOTO_TAGS}


def is_calibrated_text(description: str) -> bool:
    return bool(CALIBRATED_TEXT.search(description))


def has_georeference_beside(path: Path) -> bool:
    """Whether a world file, a MapInfo table or GDAL's notes lie beside an image, which is then a map."""
    suffix = path.suffix
    if not suffix:
        return False
    endings = (f"{suffix[:2]}{suffix[-1]}w", f"{suffix}w", ".wld", ".tab", f"{suffix}.aux.xml")
    stem, cases = str(path).removesuffix(suffix), {*endings, *map(str.lower, endings), *map(str.upper, endings)}
    return any(os.access(stem + case, os.F_OK) for case in cases)  # a fifth of the time of Path.exists
