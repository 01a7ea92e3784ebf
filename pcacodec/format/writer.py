"""Writing a .pca file: one tile in the plain form, or any parts block by block (docs/format/container.md)."""

import io
import zlib
from collections.abc import Mapping, Sequence
from typing import BinaryIO, Protocol

from pcacodec.errors import PcaCodecError
from pcacodec.format import fields, signature
from pcacodec.format.container import CHECKSUM_BYTES, INDEX_ENTRY
from pcacodec.format.header import Header, write_header, write_metadata_sizes
from pcacodec.format.parts import BLOCK_BYTES, Directory, Origin, Part, Role, write_directory
from pcacodec.model import Model

_SMALL_BYTES = 1 << 12  # checksums of their own would be a large share of such a file's blocks


class ArrayWriter(Protocol):
    """Takes an array's tiles in order, and then its header."""

    def add_block(self, block: bytes) -> None: ...

    def size_with(self, header: Header, lengths: Sequence[int]) -> int:
        """The file's length, if an array with tiles of these lengths were added and nothing else."""

    def end_array(self, header: Header, role: Role) -> None: ...

    def close(self, origin: Origin | None = None) -> None: ...


def _sizes_and_values(metadata: Mapping[str, bytes]) -> tuple[tuple[tuple[str, int], ...], bytes]:
    if not all(isinstance(name, str) and isinstance(value, bytes | bytearray) for name, value in metadata.items()):
        raise PcaCodecError("metadata must map names (str) to bytes")
    return tuple((name, len(value)) for name, value in metadata.items()), b"".join(metadata.values())


class PlainWriter:
    """For one tile. `embedded` goes into the file if the array names it."""

    def __init__(self, sink: BinaryIO, metadata: Mapping[str, bytes] | None, embedded: Model | None) -> None:
        self._sizes, values = _sizes_and_values(metadata) if metadata else ((), b"")
        self._sink, self._packed, self._embedded = sink, fields.pack(values), embedded
        self._front = self._tile = b""

    def add_block(self, block: bytes) -> None:
        self._tile = block

    def size_with(self, header: Header, lengths: Sequence[int]) -> int:
        return len(self._front_for(header)) + lengths[0] + CHECKSUM_BYTES

    def end_array(self, header: Header, role: Role) -> None:
        self._front = self._front_for(header)

    def close(self, origin: Origin | None = None) -> None:
        checksum = zlib.crc32(self._tile, zlib.crc32(self._front))
        self._sink.write(self._front + self._tile + checksum.to_bytes(CHECKSUM_BYTES, "little"))

    def _front_for(self, header: Header) -> bytes:
        model = self._embedded.to_bytes() if self._embedded and header.model_id else b""
        if self._sizes or model:
            header = header._replace(
                metadata_sizes=self._sizes, packed_metadata_size=len(self._packed), embedded_model_size=len(model)
            )
        return signature.MAGIC + write_header(header) + self._packed + model


class PartsWriter:
    """Holds no block: what describes them goes at the end. `origin` stands in for the final one in `size_with`."""

    def __init__(
        self, sink: BinaryIO, metadata: Mapping[str, bytes] | None, embedded: Model | None, origin: Origin | None
    ) -> None:
        self._sink, self._embedded, self._origin = sink, embedded, origin
        self._parts: list[Part] = []
        self._lengths: list[int] = []
        self._index, self._checksum = io.BytesIO(), zlib.crc32(signature.PARTS)
        sink.write(signature.PARTS)
        if metadata:
            sizes, values = _sizes_and_values(metadata)
            self.add_bytes(Role.METADATA, write_metadata_sizes(sizes) + values)

    def add_block(self, block: bytes) -> None:
        self._sink.write(block)
        self._lengths.append(len(block))
        self._index.write(INDEX_ENTRY.pack(len(block), zlib.crc32(block)))
        if len(block) <= _SMALL_BYTES:  # else this one is not needed
            self._checksum = zlib.crc32(block, self._checksum)

    def end_part(self, role: Role, size: int) -> None:
        """After its blocks. `size` counts JPEG groups, or plain bytes."""
        if size:
            self._parts.append(Part(role, size=size))

    def add_bytes(self, role: Role, data: bytes) -> None:
        for piece in _pieces(data):
            self.add_block(piece if role == Role.MODEL else fields.pack(piece))  # a model would take seconds a file
        self.end_part(role, len(data))

    def size_with(self, header: Header, lengths: Sequence[int]) -> int:
        parts, lengths = [*self._parts, Part(Role.IMAGE, header)], [*self._lengths, *lengths]
        if model := self._model_for(parts):
            parts.append(Part(Role.MODEL, size=len(model)))
            lengths += map(len, _pieces(model))
        directory = _directory(parts, self._origin, lengths)
        index_size = INDEX_ENTRY.size * len(lengths) * (directory.lengths is None)
        return len(signature.PARTS) + sum(lengths) + index_size + len(_with_length(directory)) + CHECKSUM_BYTES

    def end_array(self, header: Header, role: Role) -> None:
        self._parts.append(Part(role, header))

    def close(self, origin: Origin | None = None) -> None:
        self.add_bytes(Role.MODEL, self._model_for(self._parts))
        directory = _directory(self._parts, origin, self._lengths)
        is_small = directory.lengths is not None
        tail = (b"" if is_small else self._index.getvalue()) + _with_length(directory)
        checksum = zlib.crc32(tail, self._checksum if is_small else zlib.crc32(signature.PARTS))
        self._sink.write(tail + checksum.to_bytes(CHECKSUM_BYTES, "little"))

    def _model_for(self, parts: list[Part]) -> bytes:
        is_named = any(part.header and part.header.model_id for part in parts)
        return self._embedded.to_bytes() if self._embedded and is_named else b""


def _pieces(data: bytes) -> list[bytes]:
    return [data[start : start + BLOCK_BYTES] for start in range(0, len(data), BLOCK_BYTES)]


def _directory(parts: list[Part], origin: Origin | None, lengths: list[int]) -> Directory:
    is_small = sum(lengths) <= _SMALL_BYTES and all(part.header.tiles == 1 for part in parts if part.header)
    return Directory(parts, origin, lengths if is_small else None)


def _with_length(directory: Directory) -> bytes:
    """The length follows it, backwards, so that it can be read from the end of the file."""
    written = write_directory(directory)
    return written + fields.number(len(written))[::-1]
