"""Reading a .pca file down to its blocks: an array's tiles, groups of JPEGs and pieces of bytes."""

import itertools
import struct
import zlib
from typing import Any

import numpy as np

from pcacodec.errors import PcaCodecError
from pcacodec.format import fields, signature
from pcacodec.format.data import METADATA_SHARE, FileMap, Source, as_data, check_limit
from pcacodec.format.fields import LONGEST_NUMBER, Reader, damaged
from pcacodec.format.header import Header, read_header, read_metadata_sizes
from pcacodec.format.parts import BLOCK_BYTES, Origin, Part, Role, read_directory
from pcacodec.image.raster import WINDOW_BYTES, release

CHECKSUM_BYTES = 4
INDEX_ENTRY = struct.Struct("<II")  # a block's length and checksum
_READ_AHEAD = 1 << 16  # what the system maps around any byte that is read


class Container:
    """A file whose header or directory, and index, have passed their checksum. Blocks are checked as they are read."""

    __slots__ = ("_checksums", "_header_end", "_mapped", "_starts", "data", "header", "origin", "parts", "version")

    header: Header | None  # of the main array; a source that is kept as JPEG or as bytes has none
    origin: Origin | None
    parts: list[Part]
    _starts: Any  # of each block, and of what follows the last

    def __init__(self, source: Source) -> None:
        self.data = data = source if type(source) is bytes else as_data(source)
        self.version = signature.read_version(start := data[: len(signature.PARTS)])
        self._checksums: np.ndarray | None = None
        self._header_end = self._mapped = 0
        if start == signature.PARTS:
            self._read_parts()
        elif start == signature.PACK:
            raise PcaCodecError("this is a pack of many files: read them with pcacodec.open")
        else:
            self._read_plain()

    def _read_plain(self) -> None:
        reader, end = Reader(self.data, len(signature.MAGIC)), len(self.data) - CHECKSUM_BYTES
        self.header = header = read_header(reader)
        self.origin, self.parts, self._header_end = None, [Part(Role.IMAGE, header)], reader.position
        front = reader.position + header.packed_metadata_size + header.embedded_model_size
        if header.tiles == 1:
            self._check_all_but(front, front)
            self._starts = (front, end)
        else:
            self._read_index(front, end, header.tiles)

    def _read_parts(self) -> None:
        front, end = len(signature.PARTS), len(self.data) - CHECKSUM_BYTES
        backwards = Reader(self.data[max(front, end - LONGEST_NUMBER) : max(front, end)][::-1])
        length = backwards.number()
        if (start := end - backwards.position - length) < front:
            raise damaged("it is cut short or altered")
        try:
            self.parts, self.origin, lengths = read_directory(Reader(self.data, start, start + length))
        except PcaCodecError:  # no checksum has vouched for it, so the detail would mislead
            raise damaged("it is cut short or altered, as it ends in no directory") from None
        self.header = main.header if (main := self.part(Role.IMAGE)) else None
        if lengths is None:
            self._read_index(front, start, self.parts[-1].blocks.stop if self.parts else 0)
            return
        self._check_all_but(front, front)
        self._starts = list(itertools.accumulate(lengths, initial=front))
        if self._starts[-1] != start:
            raise damaged("its blocks do not add up to its length")

    def _read_index(self, front: int, end: int, count: int) -> None:
        self._check_all_but(front, start := end - count * INDEX_ENTRY.size)
        lengths, self._checksums = np.frombuffer(self.data[start:end], "<u4").reshape(-1, 2).T
        self._starts = np.cumsum(np.append(front, lengths), dtype=np.int64)
        if self._starts[-1] != start:
            raise damaged("its blocks do not add up to its length")

    def _check_all_but(self, start: int, stop: int) -> None:
        data, end = self.data, len(self.data) - CHECKSUM_BYTES
        if not start <= stop <= end:
            raise damaged("it is cut short")
        if zlib.crc32(data[stop:end], zlib.crc32(data[:start])) != int.from_bytes(data[end:], "little"):
            raise damaged("it is cut short or altered, as its checksum does not match")

    def part(self, role: Role) -> Part | None:
        for part in self.parts:
            if part.role == role:
                return part
        return None

    @property
    def checksum(self) -> bytes:
        return self.data[-CHECKSUM_BYTES:]

    @property
    def is_restorable(self) -> bool:
        """Whether it keeps its source, rather than only the source's image."""
        return self.origin is not None and (self.header is None or self.part(Role.RECIPE) is not None)

    @property
    def model_id(self) -> str | None:
        for part in self.parts:
            if part.header and part.header.model_id:
                return part.header.model_id
        return None

    def block(self, index: int) -> bytes:
        block = self.data[self._starts[index] : self._starts[index + 1]]
        if self._checksums is not None:
            self._count_mapped(len(block))
            if zlib.crc32(block) != self._checksums[index]:
                raise damaged("its checksum does not match")
        return block

    def unchecked_block(self, index: int) -> Reader:
        self._count_mapped(0)
        return Reader(self.data, int(self._starts[index]), int(self._starts[index + 1]))

    def _count_mapped(self, size: int) -> None:
        if isinstance(self.data, FileMap):
            self._mapped += size + _READ_AHEAD
            if self._mapped > WINDOW_BYTES and len(self.data) > 4 * WINDOW_BYTES:
                self._mapped = 0
                release(self.data)

    def piece(self, part: Part, number: int) -> bytes:
        """One block of a part of plain bytes, unpacked."""
        return fields.unpack(self.block(part.blocks[number]), min(BLOCK_BYTES, part.size - number * BLOCK_BYTES))

    def contents(self, role: Role, max_bytes: int | None) -> bytes:
        """All of a part of plain bytes, or nothing if there is no such part."""
        if (part := self.part(role)) is None:
            return b""
        self.check_unpacked(role.name.lower(), part.size, max_bytes)
        return b"".join(self.piece(part, number) for number in range(len(part.blocks)))

    def metadata(self, max_bytes: int | None) -> dict[str, bytes]:
        """The entries that were stored as such. A kept source has its own in its remainder."""
        if self._header_end and self.header:
            sizes, start = self.header.metadata_sizes, self._header_end
            self.check_unpacked("metadata", total := sum(size for _, size in sizes), max_bytes)
            reader = Reader(fields.unpack(self.data[start : start + self.header.packed_metadata_size], total))
        else:
            reader = Reader(self.contents(Role.METADATA, max_bytes) or fields.number(0))
            sizes = read_metadata_sizes(reader)
        return {name: reader.take(size) for name, size in sizes}

    def check_unpacked(self, what: str, size: int, max_bytes: int | None) -> None:
        if size > len(self.data):
            check_limit(self.data, what, size, max_bytes, METADATA_SHARE)

    @property
    def embeds_model(self) -> bool:
        return bool(self.header.embedded_model_size if self._header_end and self.header else self.part(Role.MODEL))

    def embedded_model(self, max_bytes: int | None) -> bytes:
        if self._header_end and self.header:
            return self.data[self._starts[0] - self.header.embedded_model_size : self._starts[0]]
        return self.contents(Role.MODEL, max_bytes)
