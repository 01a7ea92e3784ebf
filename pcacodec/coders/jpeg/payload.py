"""The layout of a payload. Reading it needs no compiled code."""

import functools
import struct
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from pcacodec.coders.jpeg.markers import Tables, read_tables
from pcacodec.errors import LimitError
from pcacodec.format.fields import Reader, chunk, damaged, number, pack, unpack

EFFORTS = ("fast", "default", "best")  # a payload names its parameters by an index into these
MAX_BYTES = 1 << 31
MOST_BLOCKS = 1 << 23  # in one payload: their coefficients take a gigabyte
BLOCKS_A_BYTE = 256  # a payload is padded to be this long, so that a short one cannot ask for much work

_PRIMED = 4  # added to the first byte
_MOST_PRIMED = 1 << 15  # deflate's window: further on, the primer is out of reach
_CHECKSUM = struct.Struct("<I")


class Span(NamedTuple):
    """Entropy-coded data that the coefficients give back."""

    start: int
    size: int
    quirks: dict[int, int]  # by unit, where they are not 0


class Skeleton(NamedTuple):
    """A blob with zeros in its spans."""

    data: bytes
    spans: list[Span]


class Payload(NamedTuple):
    effort: str
    checksum: int
    tables: bytes
    skeletons: list[Skeleton]
    bands: list[bytes]


def skeletons(payload: bytes, max_bytes: int = MAX_BYTES) -> list[bytes]:
    """Each blob with zeros for the entropy-coded data that is kept as coefficients: every offset in it still holds."""
    return [skeleton.data for skeleton in read_payload(payload, max_bytes).skeletons]


def coded_sizes(payload: bytes, max_bytes: int = MAX_BYTES) -> list[int]:
    """How many bytes of each blob are kept as coefficients. It is 0 for a blob that stayed bytes."""
    return [sum(span.size for span in skeleton.spans) for skeleton in read_payload(payload, max_bytes).skeletons]


@functools.cache
def _primer() -> bytes:
    """An abbreviated stream with what most JPEGs begin with, and T.81's typical Huffman tables."""
    return (Path(__file__).with_name("builtin") / "primer.bin").read_bytes()


def first_tables(tables: bytes) -> Tables:
    """Those in force where a frame begins. Motion JPEG frames count on the typical ones."""
    return read_tables(_primer(), tables)


def checksum(blobs: Sequence[bytes]) -> int:
    return functools.reduce(lambda so_far, blob: zlib.crc32(blob, so_far), blobs, 0)


def write_payload(payload: Payload, blocks: int) -> bytes:
    fields, remainder = [chunk(payload.tables), number(len(payload.skeletons))], []
    for data, spans in payload.skeletons:
        fields.append(number(len(spans)))
        position = 0
        for start, size, quirks in spans:
            fields += [number(start - position), number(size), _write_quirks(quirks)]
            remainder.append(data[position:start])
            position = start + size
        fields.append(number(len(data) - position))
        remainder.append(data[position:])
    plain = b"".join([chunk(b"".join(fields)), *remainder])
    first, packed = EFFORTS.index(payload.effort), pack(plain, payload.effort)
    if len(plain) < _MOST_PRIMED:
        deflater = zlib.compressobj(9, wbits=-15, zdict=_primer())
        if len(primed := deflater.compress(plain) + deflater.flush()) < len(packed):
            first, packed = first + _PRIMED, primed
    head = [bytes([first]), _CHECKSUM.pack(payload.checksum), number(len(plain)), chunk(packed)]
    return b"".join([*head, number(len(payload.bands)), *map(chunk, payload.bands)]).ljust(
        -(-blocks // BLOCKS_A_BYTE), b"\0"
    )


def _write_quirks(quirks: dict[int, int]) -> bytes:
    gaps = (unit - before for unit, before in zip(quirks, [0, *quirks], strict=False))
    return b"".join([number(len(quirks)), *map(number, gaps), bytes(quirks.values())])


def read_payload(payload: bytes, max_bytes: int) -> Payload:
    """Raises LimitError if the blobs, or the fields that describe them, claim more than `max_bytes`."""
    reader = Reader(payload)
    primed, effort = divmod(reader.byte(), _PRIMED)
    if primed > 1 or effort >= len(EFFORTS):
        raise damaged("its JPEG data names no known parameters")
    (crc,), size, packed = _CHECKSUM.unpack(reader.take(_CHECKSUM.size)), reader.number(), reader.chunk()
    _check_size(size, max_bytes)
    remainder = Reader(_inflate(packed, size) if primed else unpack(packed, size))
    fields = Reader(remainder.chunk())
    tables, found, total = fields.chunk(), [], 0
    for _ in range(fields.number()):
        data, spans = bytearray(), []
        for _ in range(fields.number()):
            data += remainder.take(fields.number())
            spans.append(Span(len(data), fields.number(), _read_quirks(fields)))
            _check_size(total := total + spans[-1].size, max_bytes)
            data += bytes(spans[-1].size)
        found.append(Skeleton(bytes(data) + remainder.take(fields.number()), spans))
    return Payload(EFFORTS[effort], crc, tables, found, [reader.chunk() for _ in range(reader.number())])


def _read_quirks(fields: Reader) -> dict[int, int]:
    unit = 0
    units = [unit := unit + fields.number() for _ in range(fields.number())]
    return dict(zip(units, fields.take(len(units)), strict=True))


def _check_size(size: int, max_bytes: int) -> None:
    if size > max_bytes:
        raise LimitError(f"the file claims {size:,} bytes of JPEG data, more than the limit of {max_bytes:,}")


def _inflate(packed: bytes, size: int) -> bytes:
    try:
        plain = zlib.decompressobj(-15, _primer()).decompress(packed, _MOST_PRIMED)
    except zlib.error:
        raise damaged("its JPEG headers are invalid") from None
    if len(plain) != size:
        raise damaged("its JPEG headers have the wrong length")
    return plain
