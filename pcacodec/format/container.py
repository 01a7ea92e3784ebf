"""A whole .pca file: header, metadata, model, tiles, index and checksum (docs/format.md)."""

import mmap
import numbers
import os
import struct
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pcacodec.errors import LimitError, PcaCodecError
from pcacodec.format import fields
from pcacodec.format.fields import Data, damaged
from pcacodec.format.header import Header, read_header, write_header
from pcacodec.model import Model

Source = bytes | bytearray | memoryview | mmap.mmap | str | os.PathLike[str]

# By default a file may decode to _LARGEST_RATIO times its length, within these bounds. A slide of 150,000 x 150,000
# RGB pixels fits, even a blank one.
_LARGEST_RATIO, _SMALLEST_DEFAULT_LIMIT, _LARGEST_DEFAULT_LIMIT = 1 << 18, 1 << 31, 1 << 36
MAX_BYTES_VARIABLE = "PCACODEC_MAX_BYTES"
METADATA_SHARE = 64  # metadata may unpack to max_bytes / METADATA_SHARE
_CHECKSUM_SIZE = 4
_INDEX_ENTRY = struct.Struct("<II")  # a tile's length and checksum
_SMALLEST_MAPPED_FILE = 1 << 22


class Metadata(NamedTuple):
    sizes: tuple[tuple[str, int], ...] = ()
    packed: bytes = b""


def pack_metadata(metadata: Mapping[str, bytes] | None) -> Metadata:
    if not metadata:
        return Metadata()
    if not all(isinstance(name, str) and isinstance(value, bytes | bytearray) for name, value in metadata.items()):
        raise PcaCodecError("metadata must map names (str) to bytes")
    sizes = tuple((name, len(value)) for name, value in metadata.items())
    return Metadata(sizes, fields.pack(b"".join(metadata.values())))


def write_file(header: Header, metadata: Metadata, embedded: Model | None, tiles: Sequence[bytes]) -> bytes:
    model = embedded.to_bytes() if embedded else b""
    if metadata.sizes or model:
        header = header._replace(
            metadata_sizes=metadata.sizes, packed_metadata_size=len(metadata.packed), embedded_model_size=len(model)
        )
    front = write_header(header) + metadata.packed + model
    if len(tiles) == 1:  # a lone tile takes the index's place under the file's checksum
        last, tiles = tiles[0], []
    else:
        last = b"".join(_INDEX_ENTRY.pack(len(tile), zlib.crc32(tile)) for tile in tiles)
    return b"".join([front, *tiles, last, zlib.crc32(last, zlib.crc32(front)).to_bytes(_CHECKSUM_SIZE, "little")])


class Container:
    """A file whose header and index have passed their checksum. Tiles are checked as they are read."""

    __slots__ = ("_checksums", "_header_size", "_starts", "data", "header")

    def __init__(self, source: Source) -> None:
        self.data = data = source if type(source) is bytes else _as_data(source)
        self.header, self._header_size = header, size = read_header(data)
        front, end, tiles = size + header.packed_metadata_size + header.embedded_model_size, len(data) - 4, header.tiles
        last = front if tiles == 1 else end - tiles * _INDEX_ENTRY.size
        if not front <= last <= end:
            raise damaged("it is cut short")
        if zlib.crc32(data[last:end], zlib.crc32(data[:front])) != int.from_bytes(data[end:], "little"):
            raise damaged("it is cut short or altered, as its checksum does not match")
        self._starts: Any = (front, end)
        self._checksums: np.ndarray | None = None
        if tiles > 1:
            lengths, self._checksums = np.frombuffer(data[last:end], "<u4").reshape(-1, 2).T
            self._starts = np.cumsum(np.append(front, lengths), dtype=np.int64)
            if self._starts[-1] != last:
                raise damaged("its tiles do not add up to its length")

    def tile(self, index: int) -> bytes:
        tile = self.data[self._starts[index] : self._starts[index + 1]]
        if self._checksums is not None and zlib.crc32(tile) != self._checksums[index]:
            raise damaged("its checksum does not match")
        return tile

    def unchecked_tile(self, index: int) -> fields.Reader:
        return fields.Reader(self.data, int(self._starts[index]), int(self._starts[index + 1]))

    def check_limit(self, what: str, size: int, max_bytes: int | None, share: int = 1) -> None:
        """Refuse to allocate `size` bytes if that is more than one `share` of the limit."""
        if max_bytes is None:
            if size * share <= 1 << 20:  # not worth a look at the environment
                return
            default = min(_LARGEST_DEFAULT_LIMIT, max(_SMALLEST_DEFAULT_LIMIT, _LARGEST_RATIO * len(self.data)))
            setting = os.environ.get(MAX_BYTES_VARIABLE) or str(default)
            if not setting.isdecimal():
                raise PcaCodecError(f"{MAX_BYTES_VARIABLE} must be a whole number of bytes, not {setting!r}")
            max_bytes = int(setting)
        if not (isinstance(max_bytes, numbers.Real) and max_bytes > 0):
            raise PcaCodecError(f"max_bytes must be a positive number, not {max_bytes!r}")
        if size * share > max_bytes or size >> 62:
            raise LimitError(
                f"the file claims {size:,} bytes of {what}, over the limit of {max_bytes // share:,}; if you trust it, "
                f"raise max_bytes (--max-bytes, or {MAX_BYTES_VARIABLE}) to {size * share}"
            )

    def check_metadata_size(self, max_bytes: int | None) -> int:
        size = sum(size for _, size in self.header.metadata_sizes)
        if size > self.header.packed_metadata_size:
            self.check_limit("metadata", size, max_bytes, METADATA_SHARE)
        return size

    def metadata(self, max_bytes: int | None) -> dict[str, bytes]:
        packed = self.data[self._header_size : self._header_size + self.header.packed_metadata_size]
        reader = fields.Reader(fields.unpack(packed, self.check_metadata_size(max_bytes)))
        return {name: reader.take(size) for name, size in self.header.metadata_sizes}

    def embedded_model(self) -> bytes:
        return self.data[self._starts[0] - self.header.embedded_model_size : self._starts[0]]


def _as_data(source: Source) -> Data:
    if isinstance(source, bytes | mmap.mmap):
        return source
    if isinstance(source, str | os.PathLike):
        try:
            with Path(source).open("rb") as file:
                if os.fstat(file.fileno()).st_size < _SMALLEST_MAPPED_FILE:
                    return file.read()
                return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        except OSError as error:
            raise PcaCodecError(f"cannot read {os.fspath(source)}: {error.strerror}") from error
    try:
        return memoryview(source).tobytes()
    except TypeError:
        raise PcaCodecError(f"expected the bytes of a .pca file or its path, not {type(source).__name__}") from None
