"""The directory of a file of several parts: arrays, JPEG data and plain bytes (docs/format/container.md)."""

import enum
import re
from collections.abc import Sequence
from typing import NamedTuple

from pcacodec.format.fields import Reader, chunk, damaged, number
from pcacodec.format.header import Header, read_header, write_header
from pcacodec.format.remembered import remembered

BLOCK_BYTES = 1 << 22  # a part of plain bytes is cut into blocks of this many
DIGEST_BYTES = 8  # enough to notice that a source has changed
_IS_SMALL, _HAS_ORIGIN, _FATE_SHIFT = 1, 2, 2


class Role(enum.IntEnum):
    IMAGE = 0  # the arrays: the main one...
    LEVEL = 1  # ...a smaller copy of it in a pyramid...
    OTHER = 2  # ...and a mask, a thumbnail or another series
    JPEG = 3  # groups of JPEG streams, one to a block
    RECIPE = 4  # the rest are plain bytes
    REMAINDER = 5
    METADATA = 6
    MODEL = 7


class Part(NamedTuple):
    role: Role
    header: Header | None = None  # of an array
    size: int = 0  # the count of JPEG groups, or of plain bytes
    first_block: int = 0

    @property
    def blocks(self) -> range:
        count = (
            self.header.tiles if self.header else self.size if self.role == Role.JPEG else -(-self.size // BLOCK_BYTES)
        )
        return range(self.first_block, self.first_block + count)


class Fate(enum.IntEnum):
    """What comes back of a source file."""

    BYTE_FOR_BYTE = 0
    AFRESH = 1  # every sample and every other byte, with the samples compressed again
    LOSSY = 2
    CONVERTED = 3  # every sample, in a file that is written anew


_FATES = tuple(Fate)


class Origin(NamedTuple):
    digest: bytes  # the start of the source's SHA-256
    fate: Fate
    suffix: str  # of its format, or empty


class Directory(NamedTuple):
    parts: Sequence[Part]
    origin: Origin | None
    lengths: list[int] | None  # of a small file's blocks, which have no index and no checksums of their own


def write_directory(directory: Directory) -> bytes:
    parts, origin, lengths = directory
    flags = _IS_SMALL * (lengths is not None) | (_HAS_ORIGIN | origin.fate << _FATE_SHIFT if origin else 0)
    fields = [bytes([flags]), origin.digest + chunk(origin.suffix[1:].encode()) if origin else b"", number(len(parts))]
    fields += [bytes([part.role]) + (write_header(part.header) if part.header else number(part.size)) for part in parts]
    return b"".join([*fields, *map(number, lengths or ())])


def read_directory(data: bytes) -> Directory:
    flags = (reader := Reader(data)).byte()
    if flags >> _FATE_SHIFT >= (len(_FATES) if flags & _HAS_ORIGIN else 1):
        raise damaged("its directory is invalid")
    digest = reader.take(DIGEST_BYTES) if flags & _HAS_ORIGIN else None
    (suffix, parts, blocks), length = _read_contents(data[reader.position :], digest is not None)
    reader.skip(length)
    lengths = [reader.number() for _ in range(blocks)] if flags & _IS_SMALL else None
    if reader.position != reader.end:
        raise damaged("its directory is invalid")
    return Directory(parts, None if digest is None else Origin(digest, _FATES[flags >> _FATE_SHIFT], suffix), lengths)


@remembered
def _read_contents(data: bytes, has_origin: bool) -> tuple[tuple[str, tuple[Part, ...], int], int]:
    """The source's suffix, the parts and their count of blocks."""
    reader, parts, blocks = Reader(data), [], 0
    suffix = reader.chunk() if has_origin else b""
    if not re.fullmatch(rb"[a-z0-9.]{0,16}", suffix):  # it becomes part of a file's name
        raise damaged("its source's suffix is invalid")
    for _ in range(reader.number()):
        parts.append(_read_part(reader, blocks))
        blocks = parts[-1].blocks.stop
    single = [part.role for part in parts if part.role not in (Role.LEVEL, Role.OTHER)]
    models = {part.header.model_id for part in parts if part.header} - {None}
    needs_origin = Role.RECIPE in single or Role.IMAGE not in single
    if len(set(single)) < len(single) or len(models) > 1 or (needs_origin and not has_origin):
        raise damaged("its parts do not belong together")
    return ("." * bool(suffix) + suffix.decode(), tuple(parts), blocks), reader.position


def _read_part(reader: Reader, first_block: int) -> Part:
    if (role := reader.byte()) >= len(Role):
        raise damaged("a part's role is unknown")
    if role >= Role.JPEG:
        return Part(Role(role), None, reader.number(), first_block)
    header = read_header(reader)
    if header.metadata_sizes or header.packed_metadata_size or header.embedded_model_size:
        raise damaged("an array's header is invalid")
    return Part(Role(role), header, 0, first_block)
