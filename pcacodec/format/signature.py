"""The first bytes of a .pca file. Nothing here needs numpy, so Pillow can ask at no cost."""

from pcacodec.errors import DamagedFileError

VERSION = 2
MAGIC = bytes([0x9C, 0xA0 | VERSION])
# Third bytes that no array's header begins with.
PARTS, PACK = MAGIC + b"\x0a", MAGIC + b"\x0c"


def is_pca(start: bytes) -> bool:
    """Whether a file that starts so is a .pca file, of any version."""
    return len(start) >= 2 and start[0] == MAGIC[0] and start[1] >> 4 == MAGIC[1] >> 4


def read_version(start: bytes) -> int:
    if not is_pca(start):
        raise DamagedFileError("not a .pca file, or its start is damaged" if start else "the file is empty")
    if not 0 < (version := start[1] & 15) <= VERSION:
        raise DamagedFileError(f"the file is damaged, or needs a newer pcacodec: its format is {version}")
    return version
