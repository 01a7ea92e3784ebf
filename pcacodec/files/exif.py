"""EXIF blocks, which the metadata holds from their TIFF header on. Pillow would make question marks of UTF-8."""

import io
from typing import Any

from pcacodec.files.tiff.entries import EXIF_IFD, GPS_IFD, SHORT, Dialect, Tags, pack_directory, read_directory

ORIENTATION, MAKE, MODEL, CHANGED, TAKEN = "274", "271", "272", "306", "36867"
DIRECTORIES = (EXIF_IFD, GPS_IFD)
# The tags of a TIFF's first directory that other formats keep in EXIF: description, make, model, orientation,
# software, date, artist, rating, copyright, and Windows' title, comment, author, keywords and subject.
MAIN_TAGS = ("270", "271", "272", ORIENTATION, "305", "306", "315", "18246", "33432", *map(str, range(40091, 40096)))
HEADER_SIZE = 8


def parse(block: bytes) -> Tags:
    """What can be read of a block: cameras write damaged ones, and that is no reason to refuse the picture."""
    if len(block) < HEADER_SIZE or block[:4] not in (b"II*\0", b"MM\0*"):
        return {}
    dialect = Dialect.of(block)
    return read_directory(io.BytesIO(block), dialect.offset.unpack_from(block, 4)[0], dialect)


def build(tags: Tags, order: str = ">") -> bytes:
    """In the byte order of the tags' source, which a maker's note and UTF-16 comments share."""
    dialect = Dialect(order)
    return dialect.header(HEADER_SIZE) + pack_directory(tags, HEADER_SIZE, dialect) if tags else b""


def orientation(tags: Tags) -> int:
    """1 if the picture is upright, or the tag is not valid."""
    value = tags.get(ORIENTATION, [SHORT, []])[1]
    return int(value[0]) if value and value[0] in range(1, 9) else 1


def date_and_camera(block: bytes) -> dict[str, str | None]:
    """When the picture was taken, as 2024-12-31 23:59:59, and with what."""
    tags = parse(block)
    camera = tags.get(EXIF_IFD, [0, {}])[1]
    make, model, date = _text(tags, MAKE), _text(tags, MODEL), _text(camera, TAKEN) or _text(tags, CHANGED)
    name = model if model.lower().startswith(make.lower().partition(" ")[0]) else f"{make} {model}".strip()
    return {"date": date.replace(":", "-", 2) if date.strip("0: ") else None, "camera": name or None}


def _text(tags: Any, code: str) -> str:
    value = tags.get(code, [0, ""])[1] if isinstance(tags, dict) else ""
    return value.encode("latin-1").decode(errors="replace").partition("\0")[0].strip() if isinstance(value, str) else ""


def orientation_alone(tags: Tags) -> bytes:
    return build({ORIENTATION: [SHORT, [orientation(tags)]]}) if orientation(tags) != 1 else b""
