"""The entropy coder: range asymmetric numeral systems, as docs/format/entropy.md specifies it.

A symbol is a token, drawn from a row of a table, followed by up to 16 raw bits. A row holds each token's start, rising
from 0, and then TOTAL in every remaining place, of which there is at least one.

The state is an int64. Between symbols it is below 2**63, and at least 2**31 for as long as any bytes are unread.
To read a symbol: `find_token` and `consume`, or `read_token` for both; then `read_bits`; then `refill`.
To write: collect `symbol(...)` in reading order, then call `pack`.
"""

import numpy as np

from pcacodec.kernels.jit import inline, kernel
from pcacodec.kernels.vector import Lanes, at, bitmask, count_ones, load, reinterpret, store, wide

PRECISION = 15
TOTAL = 1 << PRECISION
ROW = 32
SMALL_TOKENS = 8
_LOW = 1 << 31
_EACH_QUARTER = 0x0001_0001_0001_0001
_TOP_BITS = (_EACH_QUARTER << PRECISION) - (1 << 64)


def cumulative(weights: np.ndarray) -> np.ndarray:
    """Rows of starts, uint16, from rows of integer weights below 2**40, not all zero.

    A token of weight zero cannot occur, and every other one can.
    """
    weights = weights.astype(np.int64)
    possible = weights > 0
    before, possible_before = weights.cumsum(-1) - weights, possible.cumsum(-1) - possible
    spare = TOTAL - possible.sum(-1, keepdims=True)
    return (before * spare // weights.sum(-1, keepdims=True) + possible_before).astype(np.uint16)


@inline
def open_stream(data: np.ndarray) -> tuple[int, int]:
    """The first state and the position of the next byte."""
    head = data.size if data.size <= 8 else 5 + ((data.size - 5) & 3)
    state = 0
    for position in range(head):
        state |= wide(at(data, position)) << (8 * position)
    return state & 0x7FFFFFFFFFFFFFFF, head


@inline
def find_token(starts: Lanes, state: int) -> int:
    """The next token, given a whole row as a vector."""
    return count_ones(bitmask(starts <= (state & (TOTAL - 1)))) - 1


@inline
def consume(state: int, start: int, end: int) -> int:
    """The state after the token that spans start..end."""
    return (state >> PRECISION) * (wide(end) - wide(start)) + ((state & (TOTAL - 1)) - wide(start))


@inline
def read_token(state: int, table: np.ndarray, offset: int) -> tuple[int, int]:
    """The next token, by the ROW starts at a flat offset of the table, and the state after it."""
    token = find_token(load(table, offset, ROW), state)
    return token, consume(state, at(table, offset + token), at(table, offset + token + 1))


@inline
def find_small_token(state: int, table: np.ndarray, offset: int) -> int:
    """The next token if it is below SMALL_TOKENS, or else SMALL_TOKENS. Words answer sooner than a vector can."""
    slots = (state & (TOTAL - 1)) * _EACH_QUARTER | _TOP_BITS
    first, second = reinterpret(load(table, offset + 1, 4), np.int64), reinterpret(load(table, offset + 5, 4), np.int64)
    return count_ones((slots - first[0]) & _TOP_BITS) + count_ones((slots - second[0]) & _TOP_BITS)


@inline
def read_bits(state: int, count: int) -> tuple[int, int]:
    """The next raw bits and the state after them."""
    return state & ((1 << count) - 1), state >> count


@inline
def refill(state: int, position: int, data: np.ndarray) -> tuple[int, int]:
    """The state and position that end a symbol."""
    if state < _LOW and position < data.size:
        return (state << 32) | wide(reinterpret(load(data, position, 4), np.uint32)[0]), position + 4
    return state, position


@inline
def symbol(start: int, end: int, count: int, bits: int) -> int:
    """A token that spans start..end and `count` raw bits, as one int64. The span 0..TOTAL costs nothing."""
    return wide(start) | (wide(end) - wide(start)) << 16 | wide(count) << 32 | wide(bits) << 40


def pack(symbols: np.ndarray) -> np.ndarray:
    """The bytes of a stream."""
    data = np.empty(4 * len(symbols) + 8, np.uint8)
    return data[_pack(symbols, data) :]


@kernel
def _pack(symbols: np.ndarray, data: np.ndarray) -> int:
    """Write from the last symbol to the first, and return where the bytes start."""
    position, state = data.size, 0
    for index in range(symbols.size - 1, -1, -1):
        packed = at(symbols, index)
        start, width, count = packed & 0xFFFF, (packed >> 16) & 0xFFFF, (packed >> 32) & 0xFF
        if state >> (48 - count) >= width:
            position -= 4
            for byte in range(4):
                store(data, position + byte, state >> (8 * byte))
            state >>= 32
        state = (state << count) | (packed >> 40)
        quotient = wide(np.uint64(state) // np.uint64(width))
        state += quotient * (TOTAL - width) + start
    head = 5 if position < data.size else 0
    while head < 8 and state >> (8 * head):
        head += 1
    for byte in range(head):
        store(data, position - head + byte, state >> (8 * byte))
    return position - head
