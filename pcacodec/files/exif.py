"""EXIF blocks, which the metadata holds from their TIFF header on."""

import struct
from typing import Any

from PIL import Image

ORIENTATION = 274
EXIF_IFD, GPS_IFD, INTEROP_IFD = 34665, 34853, 40965
# The tags of a TIFF's first directory that other formats keep in EXIF: description, make, model, orientation,
# software, date, artist and copyright.
MAIN_TAGS = (270, 271, 272, ORIENTATION, 305, 306, 315, 33432)


def parse(block: bytes) -> Image.Exif:
    """What can be read of a block: cameras write damaged ones, and that is no reason to refuse the picture."""
    exif = Image.Exif()
    try:
        exif.load(block)
    except (SyntaxError, struct.error):
        return Image.Exif()
    return exif


def directories(exif: Image.Exif) -> dict[int, dict[int, Any]]:
    """The camera and GPS directories, with no offsets left in them."""
    found = {code: dict(exif.get_ifd(code)) for code in (EXIF_IFD, GPS_IFD) if code in exif}
    if INTEROP_IFD in found.get(EXIF_IFD, ()):
        found[EXIF_IFD][INTEROP_IFD] = exif.get_ifd(INTEROP_IFD)
    return {code: directory for code, directory in found.items() if directory}


def build(tags: dict[int, Any]) -> bytes:
    exif = Image.Exif()
    exif.update(tags)
    return exif.tobytes().removeprefix(b"Exif\0\0") if tags else b""


def orientation_alone(orientation: Any) -> bytes:
    return build({ORIENTATION: orientation}) if orientation in range(2, 9) else b""
