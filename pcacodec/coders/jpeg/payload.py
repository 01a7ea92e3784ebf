"""The layout of a payload. Reading it needs no compiled code."""

import functools
import struct
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from pcacodec.coders.jpeg.markers import Tables, read_tables
from pcacodec.errors import LimitError
from pcacodec.format.fields import Reader, chunk, damaged, number, pack_unless_dense, unpack

EFFORTS = ("fast", "default", "best")  # a payload names its parameters by an index into these
MAX_BYTES = 1 << 31
MOST_BLOCKS = 1 << 23  # in one payload: their coefficients take a gigabyte
# A payload is padded to a byte for each blob and span and for so many blocks or bytes: a short one asks for little.
BLOCKS_A_BYTE, _BYTES_A_BYTE = 256, 1 << 13

_PRIMED = 4  # added to the first byte
_MOST_PRIMED = 1 << 15  # deflate's window: further on, the primer is out of reach
_FEW_FIELDS = 1 << 20  # bytes of fields that are allowed under any limit
_CHECKSUM = struct.Struct("<I")


class Span(NamedTuple):
    """Entropy-coded data that the coefficients give back."""

    start: int
    size: int
    quirks: bytes  # of each unit; any that are missing at the end are 0


class Skeleton(NamedTuple):
    """A blob with zeros in its spans."""

    data: bytes
    spans: list[Span]


class Payload(NamedTuple):
    effort: str
    checksum: int
    tables: bytes
    skeletons: list[Skeleton]
    streams: list[bytes]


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
    fields, remainder = bytearray(chunk(payload.tables) + number(len(payload.skeletons))), bytearray()
    for data, spans in payload.skeletons:
        fields += number(len(spans))
        position = 0
        for start, size, quirks in spans:
            fields += number(start - position) + number(size) + chunk(quirks)
            remainder += data[position:start]
            position = start + size
        fields += number(len(data) - position)
        remainder += data[position:]
    primed, packed = _pack_plain(bytes(fields + remainder), payload.effort)
    first = bytes([EFFORTS.index(payload.effort) + _PRIMED * primed]) + _CHECKSUM.pack(payload.checksum)
    parts = [
        first,
        number(len(fields)),
        number(len(remainder)),
        chunk(packed),
        number(len(payload.streams)),
        *map(chunk, payload.streams),
    ]
    items = sum(1 + len(spans) for _, spans in payload.skeletons)
    size = len(fields) + sum(len(data) for data, _ in payload.skeletons)
    return b"".join(parts).ljust(max(items, -(-blocks // BLOCKS_A_BYTE), -(-size // _BYTES_A_BYTE)), b"\0")


def _pack_plain(plain: bytes, effort: str) -> tuple[bool, bytes]:
    """Whether deflate with the primer beats the dictionary coder, and the shorter result."""
    packed = pack_unless_dense(plain, effort)
    if len(plain) <= _MOST_PRIMED:
        deflater = zlib.compressobj(9, wbits=-15, zdict=_primer())
        if len(primed := deflater.compress(plain) + deflater.flush()) < len(packed):
            return True, primed
    return False, packed


class _Allowance:
    """What a payload may still claim, for its length and for the caller's limit."""

    def __init__(self, length: int, max_bytes: int) -> None:
        self._items, self._bytes, self._max_bytes, self._claimed = length, _BYTES_A_BYTE * length, max_bytes, 0

    def claim(self, items: int = 0, size: int = 0) -> None:
        self._items, self._claimed = self._items - items, self._claimed + size
        if self._items < 0 or self._claimed > self._bytes:
            raise damaged("its JPEG data claims more than it can hold")
        if self._claimed > self._max_bytes:
            raise LimitError(f"the file's JPEG data is larger than the limit of {self._max_bytes:,} bytes")


def read_payload(payload: bytes, max_bytes: int) -> Payload:
    """Raises LimitError if the blobs are larger than `max_bytes`."""
    reader, allowance = Reader(payload), _Allowance(len(payload), max_bytes)
    primed, effort = divmod(reader.byte(), _PRIMED)
    if primed > 1 or effort >= len(EFFORTS):
        raise damaged("its JPEG data names no known parameters")
    (crc,), field_size, size = _CHECKSUM.unpack(reader.take(_CHECKSUM.size)), reader.number(), reader.number()
    _Allowance(len(payload), max(max_bytes, _FEW_FIELDS)).claim(size=field_size)
    allowance.claim(size=size)
    plain = (_inflate if primed else unpack)(reader.chunk(), field_size + size)
    fields, remainder = Reader(plain, 0, field_size), Reader(plain, field_size)
    tables = fields.chunk()
    found = [_read_skeleton(fields, remainder, allowance) for _ in range(fields.number())]
    return Payload(EFFORTS[effort], crc, tables, found, [reader.chunk() for _ in range(reader.number())])


def _read_skeleton(fields: Reader, remainder: Reader, allowance: _Allowance) -> Skeleton:
    allowance.claim(items=1)
    pieces, spans, position = [], [], 0
    for _ in range(fields.number()):
        gap, size, quirks = fields.number(), fields.number(), fields.chunk()
        allowance.claim(items=1, size=size)
        spans.append(Span(position + gap, size, quirks))
        pieces += [remainder.take(gap), bytes(size)]
        position += gap + size
    return Skeleton(b"".join([*pieces, remainder.take(fields.number())]), spans)


def _inflate(payload: bytes, size: int) -> bytes:
    try:
        plain = zlib.decompressobj(-15, _primer()).decompress(payload, _MOST_PRIMED)
    except zlib.error:
        raise damaged("its JPEG headers are invalid") from None
    if len(plain) != size:
        raise damaged("its JPEG headers have the wrong length")
    return plain
