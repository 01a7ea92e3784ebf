"""EXIF blocks, which the metadata holds from their TIFF header on. Pillow would make question marks of UTF-8."""

import io

from pcacodec.files.tiff.entries import EXIF_IFD, GPS_IFD, SHORT, Dialect, Tags, pack_directory, read_directory

ORIENTATION = "274"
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


def orientation_alone(tags: Tags) -> bytes:
    return build({ORIENTATION: [SHORT, [orientation(tags)]]}) if orientation(tags) != 1 else b""
