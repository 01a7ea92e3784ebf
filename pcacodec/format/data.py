"""The bytes of a file that a caller names or hands over, and how much they may claim."""

import mmap
import numbers
import os

from pcacodec.errors import LimitError, PcaCodecError
from pcacodec.format.fields import Data

Source = bytes | bytearray | memoryview | mmap.mmap | str | os.PathLike[str]

# By default a file may decode to _LARGEST_RATIO times its length, within these bounds. A slide of 150,000 x 150,000
# RGB pixels fits, even a blank one.
_LARGEST_RATIO, _SMALLEST_DEFAULT_LIMIT, _LARGEST_DEFAULT_LIMIT = 1 << 18, 1 << 31, 1 << 36
_USUAL_RATIO = 64  # a file of any length may decode to this many times it
_ADDRESSABLE = 1 << 62
MAX_BYTES_VARIABLE = "PCACODEC_MAX_BYTES"
METADATA_SHARE = 64  # metadata may unpack to max_bytes / METADATA_SHARE
_SMALLEST_MAPPED_FILE = 1 << 22


class FileMap(mmap.mmap):
    """A map that we made, and so know to be read-only."""


def as_data(source: Source) -> Data:
    if isinstance(source, bytes | mmap.mmap):
        return source
    if isinstance(source, str | os.PathLike):
        try:
            with open(source, "rb", buffering=0) as file:  # noqa: PTH123 (a Path and a buffer take as long as reading)
                if os.fstat(file.fileno()).st_size < _SMALLEST_MAPPED_FILE:
                    return file.read()
                return FileMap(file.fileno(), 0, access=mmap.ACCESS_READ)
        except OSError as error:
            raise PcaCodecError(f"cannot read {os.fspath(source)}: {error.strerror}") from error
    try:
        return memoryview(source).tobytes()
    except TypeError:
        raise PcaCodecError(f"expected the bytes of a .pca file or its path, not {type(source).__name__}") from None


def limit_for(data: Data, max_bytes: int | None) -> int:
    """The most that a file may decode to."""
    if max_bytes is None:
        default = min(_LARGEST_DEFAULT_LIMIT, max(_SMALLEST_DEFAULT_LIMIT, _LARGEST_RATIO * len(data)))
        setting = os.environ.get(MAX_BYTES_VARIABLE) or str(max(default, _USUAL_RATIO * len(data)))
        if not setting.isdecimal():
            raise PcaCodecError(f"{MAX_BYTES_VARIABLE} must be a whole number of bytes, not {setting!r}")
        max_bytes = int(setting)
    if not (isinstance(max_bytes, numbers.Real) and max_bytes > 0):
        raise PcaCodecError(f"max_bytes must be a positive number, not {max_bytes!r}")
    return int(min(max_bytes, _ADDRESSABLE))


def check_limit(data: Data, what: str, size: int, max_bytes: int | None, share: int = 1) -> None:
    """Refuse `size` bytes from a file if that is more than one `share` of the limit."""
    if max_bytes is None and size * share <= 1 << 20:  # not worth a look at the environment
        return
    if size * share > (max_bytes := limit_for(data, max_bytes)):
        raise LimitError(
            f"the file claims {size:,} bytes of {what}, over the limit of {max_bytes // share:,}; if you trust it, "
            f"raise max_bytes (--max-bytes, or {MAX_BYTES_VARIABLE}) to {size * share}"
        )
