"""Whole numbers to and from the entropy coder, through tables that adapt as they are used."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pcacodec.kernels.adapting import count_token
from pcacodec.kernels.entropy import ROW, TOTAL, consume, find_token, open_stream, read_bits, symbol
from pcacodec.kernels.jit import inline, kernel
from pcacodec.kernels.vector import at, bitmask, count_ones, load, reinterpret, store, wide

_RAW_BITS = np.array([0] * 12 + [1, 1, 1, 1, 2, 2, 2, 3, 3, 4, 6, 7, 8, 9, 10, 11, 12, 13, 16])
_FIRST = np.cumsum(1 << _RAW_BITS) - (1 << _RAW_BITS)  # each token's smallest number
_HALF_ROW = ROW // 2
_LAST_FIRST = int(_FIRST[-1])
_TOKEN_OF = (np.searchsorted(_FIRST, np.arange(_LAST_FIRST + 1), "right") - 1).astype(np.uint8)

# The first row of each kind. Residuals take the rows below CALM_ROW.
CALM_ROW = 92
BACKGROUND_ROW = CALM_ROW + 2
FIELD_ROW = BACKGROUND_ROW + 90
GAP_ROW = FIELD_ROW + 7
WEIGHT_ROW = GAP_ROW + 1
ROWS = WEIGHT_ROW + 1
_GAINS = np.where(np.arange(ROWS) < CALM_ROW, 7, 10)  # a first table counts for 256 residuals, or 32 rarer numbers

# A large payload's symbols are dealt to several streams, so that the processor reads one while it waits on another.
STREAMS = 4
_STATES, _POSITIONS, _ENDS = (1 + index * STREAMS for index in range(3))


class Channel(NamedTuple):
    """One payload on its way out or in."""

    writing: bool
    last_stream: int  # 0, or STREAMS - 1
    cursor: np.ndarray  # from `new_cursor`
    symbols: np.ndarray  # int64, when writing
    data: np.ndarray  # uint8, when reading: the streams, and then a spare word
    starts: np.ndarray  # (ROWS, ROW) uint16
    counts: np.ndarray  # (ROWS, ROW) int32. The last column counts down to the row's next refresh.
    tally: np.ndarray  # (ROWS, ROW) int32, when writing: how often each token was used


def new_cursor(lengths: Sequence[int] = ()) -> np.ndarray:
    """The count of symbols so far; then, for streams of these lengths, their states, next bytes and ends."""
    cursor, end = np.zeros(_ENDS + STREAMS, np.int64), 0
    for stream, length in enumerate(lengths):
        cursor[_POSITIONS + stream], cursor[_ENDS + stream] = end, (end := end + length)
    return cursor


@inline
def code_number(channel: Channel, writing: bool, turn: int, row: int, shift: int, number: int) -> tuple[int, int]:
    """Write `number`, or read one, as symbol `turn`, with `shift` low bits raw. Returns it and the next turn."""
    if not writing:
        return read_number(channel, turn, row, shift, guess_token(channel, turn, row)), turn + 1
    offset, token = row * ROW, wide(at(_TOKEN_OF, min(number >> shift, _LAST_FIRST)))
    start, end = at(channel.starts, offset + token), at(channel.starts, offset + token + 1)
    count = min(at(_RAW_BITS, token) + shift, 16)
    store(channel.symbols, turn, symbol(start, end, count, number - (at(_FIRST, token) << shift)))
    store(channel.tally, offset + token, at(channel.tally, offset + token) + 1)
    count_number(channel, row, token)
    return number, turn + 1


@inline
def guess_token(channel: Channel, turn: int, row: int) -> int:
    """The token of symbol `turn`, if it is in the first half of its row and the row does not adapt before then."""
    starts = reinterpret(load(channel.starts, row * ROW, _HALF_ROW), np.int16)
    return _HALF_ROW - 1 - count_ones(bitmask(starts > state_of(channel, turn) & (TOTAL - 1)))


@inline
def read_number(channel: Channel, turn: int, row: int, shift: int, token: int) -> int:
    """`token` is from `guess_token`."""
    offset, state, count = row * ROW, state_of(channel, turn), at(_RAW_BITS, token) + shift
    start, end = wide(at(channel.starts, offset + token)), wide(at(channel.starts, offset + token + 1))
    if np.uint64((state & (TOTAL - 1)) - start) >= np.uint64(end - start):
        token = find_token(load(channel.starts, offset, ROW), state)
        start, end = wide(at(channel.starts, offset + token)), wide(at(channel.starts, offset + token + 1))
        count = min(at(_RAW_BITS, token) + shift, 16)
    bits, state = read_bits(consume(state, start, end), count)
    end_symbol(channel, turn, state)
    count_number(channel, row, token)
    return (at(_FIRST, token) << shift) + bits


@inline
def count_number(channel: Channel, row: int, token: int) -> None:
    count_token(channel.starts, channel.counts, row, token, at(_GAINS, row))


@inline
def state_of(channel: Channel, turn: int) -> int:
    return at(channel.cursor, _STATES + (turn & channel.last_stream))


@inline
def end_symbol(channel: Channel, turn: int, state: int) -> None:
    """A refill without a branch, which the processor would guess wrong and learn so late."""
    stream = turn & channel.last_stream
    position = at(channel.cursor, _POSITIONS + stream)
    is_due = ((state - (1 << 31)) & (position - at(channel.cursor, _ENDS + stream))) >> 63
    word = wide(reinterpret(load(channel.data, position, 4), np.uint32)[0])
    store(channel.cursor, _STATES + stream, state << (is_due & 32) | word & is_due)
    store(channel.cursor, _POSITIONS + stream, position + (is_due & 4))


@kernel
def code_numbers(channel: Channel, numbers: np.ndarray, row: int, row_step: int, shift: int) -> None:
    """Write int64 `numbers`, or read into them. Number i uses row `row + i * row_step`."""
    turn = at(channel.cursor, 0)
    for stream in range(channel.last_stream + 1 if turn == 0 and not channel.writing else 0):
        start = at(channel.cursor, _POSITIONS + stream)
        state, head = open_stream(channel.data[start : at(channel.cursor, _ENDS + stream)])
        store(channel.cursor, _STATES + stream, state)
        store(channel.cursor, _POSITIONS + stream, start + head)
    for i in range(numbers.size):
        number, turn = code_number(channel, channel.writing, turn, row + i * row_step, shift, at(numbers, i))
        store(numbers, i, number)
    store(channel.cursor, 0, turn)
