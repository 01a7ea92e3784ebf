"""Reading a .pca file down to its blocks: an array's tiles, groups of JPEGs and pieces of bytes."""

import itertools
import struct
import zlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from pcacodec.errors import PcaCodecError
from pcacodec.format import fields, signature
from pcacodec.format.data import METADATA_SHARE, FileMap, Source, as_data, check_limit
from pcacodec.format.fields import LONGEST_NUMBER, Data, Reader, damaged
from pcacodec.format.header import Header, read_header, read_metadata_sizes
from pcacodec.format.parts import BLOCK_BYTES, Origin, Part, Role, read_directory
from pcacodec.format.remembered import remembered
from pcacodec.image.raster import WINDOW_BYTES, release

CHECKSUM_BYTES = 4
INDEX_ENTRY = struct.Struct("<II")  # a block's length and checksum
_READ_AHEAD = 1 << 16  # what the system maps around any byte that is read
_RESIDUE = 0x2144DF1C  # the CRC-32 of any bytes that end in their own


class _Front(NamedTuple):
    """What a file's first bytes say. A file of parts gives only its version there."""

    version: int
    header: Header | None = None
    parts: Sequence[Part] = ()
    model_id: str | None = None
    embeds_model: bool = False


@remembered
def _read_front(data: Data, _: None) -> tuple[_Front, int]:
    version = signature.read_version(start := data[: len(signature.PARTS)])
    if start == signature.PARTS:
        return _Front(version), len(start)
    if start == signature.PACK:
        raise PcaCodecError("this is a pack of many files: read them with pcacodec.open")
    header = read_header(reader := Reader(data, len(signature.MAGIC)))
    parts = (Part(Role.IMAGE, header),)
    return _Front(version, header, parts, header.model_id, header.embedded_model_size > 0), reader.position


def check_intact(data: Data, start: int, stop: int) -> None:
    """By the checksum that ends a file, which covers all but the blocks from `start` to `stop`."""
    if not start <= stop <= len(data) - CHECKSUM_BYTES:
        raise damaged("it is cut short")
    if zlib.crc32(data[stop:], zlib.crc32(data[:start])) != _RESIDUE:
        raise damaged("it is cut short or altered, as its checksum does not match")


class Container:
    """A file whose header or directory, and index, have passed their checksum. Blocks are checked as they are read."""

    header: Header | None  # of the main array; a source that is kept as JPEG or as bytes has none
    origin: Origin | None = None
    parts: Sequence[Part]
    _starts: Any  # of each block, and of what follows the last
    _checksums: np.ndarray | None = None
    _mapped = 0

    def __init__(self, source: Source) -> None:
        self.data = data = source if type(source) is bytes else as_data(source)
        (self.version, header, self.parts, self.model_id, self.embeds_model), length = _read_front(data, None)
        self.is_plain, self.front_length = header is not None, length  # a plain file's front ends with its header
        if header is None:
            self._read_parts()
            return
        self.header = header
        front, end = length + header.packed_metadata_size + header.embedded_model_size, len(data) - CHECKSUM_BYTES
        if header.tiles == 1:
            check_intact(data, front, front)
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
            parts, self.origin, lengths = read_directory(self.data[start : start + length])
        except PcaCodecError:  # no checksum has vouched for it, so the detail would mislead
            raise damaged("it is cut short or altered, as it ends in no directory") from None
        self.parts, self.header = parts, None
        for role, header, _, _ in parts:
            if header:
                self.header, self.model_id = (
                    header if role == Role.IMAGE else self.header,
                    self.model_id or header.model_id,
                )
            elif role == Role.MODEL:
                self.embeds_model = True
        if lengths is None:
            self._read_index(front, start, self.parts[-1].blocks.stop if self.parts else 0)
            return
        check_intact(self.data, front, front)
        self._starts = list(itertools.accumulate(lengths, initial=front))
        if self._starts[-1] != start:
            raise damaged("its blocks do not add up to its length")

    def _read_index(self, front: int, end: int, count: int) -> None:
        check_intact(self.data, front, start := end - count * INDEX_ENTRY.size)
        lengths, self._checksums = np.frombuffer(self.data[start:end], "<u4").reshape(-1, 2).T
        self._starts = np.cumsum(np.append(front, lengths), dtype=np.int64)
        if self._starts[-1] != start:
            raise damaged("its blocks do not add up to its length")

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
        if self.is_plain and self.header:
            sizes, start = self.header.metadata_sizes, self.front_length
            self.check_unpacked("metadata", total := sum(size for _, size in sizes), max_bytes)
            reader = Reader(fields.unpack(self.data[start : start + self.header.packed_metadata_size], total))
        else:
            reader = Reader(self.contents(Role.METADATA, max_bytes) or fields.number(0))
            sizes = read_metadata_sizes(reader)
        return {name: reader.take(size) for name, size in sizes}

    def check_unpacked(self, what: str, size: int, max_bytes: int | None) -> None:
        if size > len(self.data):
            check_limit(self.data, what, size, max_bytes, METADATA_SHARE)

    def embedded_model(self, max_bytes: int | None) -> bytes:
        if self.is_plain and self.header:
            return self.data[self._starts[0] - self.header.embedded_model_size : self._starts[0]]
        return self.contents(Role.MODEL, max_bytes)
