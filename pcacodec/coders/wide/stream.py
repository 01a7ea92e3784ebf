"""Tokens through adapting rows of the entropy coder, and raw bits beside them. The same for writing and reading."""

import functools
from typing import NamedTuple

import numpy as np

from pcacodec.format.fields import Reader, chunk
from pcacodec.kernels.adapting import TOKENS, count_token, first_counts
from pcacodec.kernels.binary64 import exponent_of, power_of_two
from pcacodec.kernels.entropy import ROW, cumulative, open_stream, pack, read_token, refill, symbol
from pcacodec.kernels.jit import inline, routine
from pcacodec.kernels.vector import at, load, reinterpret, splat, store, wide

FULL_PRECISION = 53
# Numbers are multiples of 2**-LIMIT and below 2**LIMIT, so that no sum of them overflows or is subnormal.
LIMIT = 960

# A token stands for a span of whole numbers, of which raw bits pick one. The last token stands for none.
_BARE_TOKENS = 14
_RAW_BITS = np.array([0] * _BARE_TOKENS + [1, 1, 1, 2, 2, 2, 3, 3, 4, 5, 6, 7, 8, 10, 12, 15, 0])
_FIRST = np.cumsum(1 << _RAW_BITS) - (1 << _RAW_BITS)
ESCAPE = int(_FIRST[-1])
_TOKEN_OF = np.arange(TOKENS, dtype=np.uint8).repeat(1 << _RAW_BITS)

KINDS = 6
# The first row of each use.
ERROR_ROWS, ROWS_AN_OCTAVE = 24, 4
NEAR_ZERO_ROW, FAR_ROW, FIELD_ROW, WEIGHT_ROW, ADJUSTMENT_ROW = range(ERROR_ROWS, ERROR_ROWS + 5)
RUN_ROW = ADJUSTMENT_ROW + 6
KIND_ROW = RUN_ROW + 2 * (KINDS - 1)
_KIND_DOUBT = 5  # a row of runs or kinds begins with counts this many halvings lower, as its first starts are no guess
_KIND_ROWS = KINDS * KINDS * 2 * 2 * 3
_ERROR_GAIN, _RARE_GAIN = 7, 10  # a row's first starts count for 256 errors, but for only 32 other tokens

# Places in a cursor. The state, next byte and end of the strand whose turn it is are each followed by the other's.
_STATE, _POSITION, _END = 0, 2, 4
_TOKENS, _SETTLED, _RAW_POSITION, _PENDING, _LATEST = range(6, 11)  # two counts, the next raw bit, a part byte
_MOST_UNSETTLED = 64
_EAGER_TOKENS, _LATER_STRIDE = 1 << 12, 5  # after so many, only one token in a few is counted
_CURSOR_SIZE = _LATEST + _MOST_UNSETTLED
_MOST_TOKENS, _MOST_RAW_BYTES = 3, 11  # for one number
_WORD = 8
_NO_SYMBOLS = np.empty(0, np.int64)


class WideStream(NamedTuple):
    """One payload on its way out or in. Tokens take turns in two strands, which a processor can read at once."""

    writing: bool
    cursor: np.ndarray  # int64
    symbols: np.ndarray  # int64, when writing
    data: np.ndarray  # uint8: the strands when reading; then the raw bits, and a word to spare
    starts: np.ndarray  # (rows, ROW) uint16
    counts: np.ndarray  # (rows, ROW) int32


def stream_for_writing(numbers: int) -> WideStream:
    """Pages that stay untouched take no memory."""
    symbols, raw = np.empty(_MOST_TOKENS * numbers, np.int64), np.empty(_MOST_RAW_BYTES * numbers + _WORD, np.uint8)
    starts, counts = _first_tables()
    return WideStream(True, np.zeros(_CURSOR_SIZE, np.int64), symbols, raw, starts.copy(), counts.copy())


def written(stream: WideStream) -> bytes:
    strands = (pack(stream.symbols[turn : stream.cursor[_TOKENS] : 2].copy()).tobytes() for turn in range(2))
    return b"".join([*map(chunk, strands), stream.data[: (stream.cursor[_RAW_POSITION] + 7) // 8].data])


def stream_for_reading(payload: bytes) -> WideStream:
    reader, cursor, (starts, counts) = Reader(payload), np.zeros(_CURSOR_SIZE, np.int64), _first_tables()
    for turn in range(2):
        strand = reader.skip(reader.number())
        cursor[_POSITION + turn], cursor[_END + turn] = strand.start, strand.stop
    cursor[_RAW_POSITION] = 8 * reader.position
    data = np.frombuffer(bytearray().join([payload, bytes(_WORD)]), np.uint8)
    return WideStream(False, cursor, _NO_SYMBOLS, data, starts.copy(), counts.copy())


def _bell(width: int) -> list[int]:
    """Weights for the tokens under Student's t with 5 degrees of freedom. `width` is in 64ths of a number."""
    middles = (64 * _FIRST + (32 << _RAW_BITS) - 16).tolist()
    heights = [(width**6 << 24) // (width**2 + middle**2) ** 3 for middle in middles]
    return [(height << bits) + (heights[0] >> 11) for height, bits in zip(heights, _RAW_BITS.tolist(), strict=True)]


@functools.cache
def _first_tables() -> tuple[np.ndarray, np.ndarray]:
    weights = np.zeros((KIND_ROW + _KIND_ROWS, ROW), np.int64)
    for row in range(ERROR_ROWS):
        octave, part = divmod(row, ROWS_AN_OCTAVE)
        weights[row, :TOKENS] = _bell((9 + 2 * part) * 5 << octave >> 1)
    weights[NEAR_ZERO_ROW, :TOKENS] = _bell(256)
    weights[FAR_ROW:ADJUSTMENT_ROW, :TOKENS] = _bell(2048)
    weights[ADJUSTMENT_ROW:RUN_ROW, :TOKENS] = _bell(64)
    weights[RUN_ROW:KIND_ROW, :2] = 1
    weights[KIND_ROW:, :KINDS] = 1
    starts = cumulative(weights)
    counts = first_counts(starts)
    counts[RUN_ROW:, :TOKENS] >>= _KIND_DOUBT
    return starts, counts


@routine
def begin(stream: WideStream) -> None:
    for turn in range(0 if stream.writing else 2):
        start = at(stream.cursor, _POSITION + turn)
        state, position = open_stream(stream.data[start : at(stream.cursor, _END + turn)])
        store(stream.cursor, _STATE + turn, state)
        store(stream.cursor, _POSITION + turn, start + position)


@inline
def code_token(stream: WideStream, row: int, token: int) -> int:
    """Write `token`, or read one. Its row learns of it at the next `settle`."""
    cursor, offset, tokens = stream.cursor, row * ROW, at(stream.cursor, _TOKENS)
    if stream.writing:
        start, end = at(stream.starts, offset + token), at(stream.starts, offset + token + 1)
        store(stream.symbols, tokens, symbol(start, end, 0, 0))
    else:
        token, state = read_token(at(cursor, _STATE), stream.starts, offset)
        position, end = at(cursor, _POSITION), at(cursor, _END)
        if position < end:
            state, position = refill(state, position, stream.data)
        for place, value in ((_STATE, state), (_POSITION, position), (_END, end)):
            store(cursor, place, at(cursor, place + 1))
            store(cursor, place + 1, value)
    store(cursor, _TOKENS, tokens + 1)
    store(cursor, _LATEST + tokens % _MOST_UNSETTLED, offset + token)
    return token


@routine
def settle(stream: WideStream) -> None:
    """Count the latest tokens. A processor would wait for each if this were done between them."""
    first, end = at(stream.cursor, _SETTLED), at(stream.cursor, _TOKENS)
    stride = 1 if first < _EAGER_TOKENS else _LATER_STRIDE
    for tokens in range(first + -first % stride, end, stride):
        row, token = divmod(at(stream.cursor, _LATEST + tokens % _MOST_UNSETTLED), ROW)
        count_token(stream.starts, stream.counts, row, token, _ERROR_GAIN if row < ERROR_ROWS else _RARE_GAIN)
    store(stream.cursor, _SETTLED, end)


@inline
def code_bits(stream: WideStream, count: int, bits: int) -> int:
    """Write up to FULL_PRECISION raw bits, or read them. Past the end, they are zeros."""
    position = at(stream.cursor, _RAW_POSITION)
    store(stream.cursor, _RAW_POSITION, position + count)
    if stream.writing:
        word = at(stream.cursor, _PENDING) | bits << (position & 7)
        store(stream.data, position >> 3, reinterpret(splat(word, 1), np.uint8))
        store(stream.cursor, _PENDING, word >> ((position & 7) + count & ~7))
        return bits
    word = reinterpret(load(stream.data, min(position >> 3, stream.data.size - _WORD), 8), np.int64)[0]
    return word >> (position & 7) & (1 << count) - 1


@inline
def code_whole(stream: WideStream, row: int, number: int) -> int:
    """Write a whole number from 0 to ESCAPE, or read one."""
    token = code_token(stream, row, wide(at(_TOKEN_OF, number)) if stream.writing else 0)
    if token < _BARE_TOKENS:
        return token
    first = at(_FIRST, token)
    return first + code_bits(stream, at(_RAW_BITS, token), number - first)


@inline
def fold(number: int) -> int:
    """0, -1, 1, -2, ... as 0, 1, 2, 3, ..."""
    return (number << 1) ^ (number >> 63)


@inline
def unfold(number: int) -> int:
    return (number >> 1) ^ -(number & 1)


@routine
def code_magnitude(stream: WideStream, row: int, likely: int, precision: int, grain: int, value: float) -> float:
    """Write or read a magnitude by itself: how far its exponent is from the `likely` one, and its other bits."""
    number = fold(exponent_of(value) - likely) + 1 if stream.writing and value else 0
    number = code_whole(stream, row, number)
    if not number:
        return 0.0
    exponent = min(max(likely + unfold(number - 1), grain), LIMIT - 1)
    count = min(exponent - grain, precision - 1)
    bits = wide(abs(value) * power_of_two(count - exponent)) - (1 << count) if stream.writing else 0
    return ((1 << count) + code_bits(stream, count, bits)) * power_of_two(exponent - count)


@routine
def code_alone(stream: WideStream, row: int, likely: int, precision: int, grain: int, value: float) -> float:
    """As `code_magnitude`, with a sign."""
    magnitude = code_magnitude(stream, row, likely, precision, grain, value)
    return -magnitude if magnitude and code_bits(stream, 1, wide(value < 0)) else magnitude
