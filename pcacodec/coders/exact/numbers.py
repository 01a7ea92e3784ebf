"""Whole numbers to and from the entropy coder, through tables that adapt as they are used."""

from typing import NamedTuple

import numpy as np

from pcacodec.kernels.entropy import ROW, TOTAL, open_stream, read_bits, read_token, refill, symbol
from pcacodec.kernels.jit import inline, kernel, routine
from pcacodec.kernels.vector import at, load, store, total, wide

TOKENS = ROW - 1
_RAW_BITS = np.array([0] * 12 + [1, 1, 1, 1, 2, 2, 2, 3, 3, 4, 6, 7, 8, 9, 10, 11, 12, 13, 16])
_FIRST = np.cumsum(1 << _RAW_BITS) - (1 << _RAW_BITS)  # each token's smallest number
_LAST_FIRST = int(_FIRST[-1])
_TOKEN_OF = (np.searchsorted(_FIRST, np.arange(_LAST_FIRST + 1), "right") - 1).astype(np.uint8)

# The first row of each kind. Residuals take the rows below CALM_ROW.
CALM_ROW = 92
BACKGROUND_ROW = CALM_ROW + 2
FIELD_ROW = BACKGROUND_ROW + 90
GAP_ROW = FIELD_ROW + 7
WEIGHT_ROW = GAP_ROW + 1
ROWS = WEIGHT_ROW + 1


class Channel(NamedTuple):
    """One payload on its way out or in."""

    writing: bool
    cursor: np.ndarray  # int64: the entropy coder's state, and the index of the next symbol or byte
    symbols: np.ndarray  # int64, when writing
    data: np.ndarray  # uint8, when reading
    starts: np.ndarray  # (ROWS, ROW) uint16
    counts: np.ndarray  # (ROWS, ROW) int32. The last column counts down to the row's next refresh.
    tally: np.ndarray  # (ROWS, ROW) int32, when writing: how often each token was used


def first_counts(starts: np.ndarray) -> np.ndarray:
    """The counts with which a table begins."""
    return np.column_stack([np.diff(starts.astype(np.int32)), np.full(len(starts), 4)]).astype(np.int32)


@routine
def _refresh(starts: np.ndarray, counts: np.ndarray, row: int, gain: int) -> None:
    """Make a row follow its counts, whose sum stays below 2**24."""
    offset = row * ROW
    if total(load(counts, offset, ROW)) > 1 << (gain + 13):
        store(counts, offset, load(counts, offset, ROW) >> 1)
    seen = wide(total(load(counts, offset, ROW)))
    scale, before = ((TOTAL - TOKENS) << 32) // seen, 0
    for token in range(TOKENS):
        store(starts, offset + token, (before * scale >> 32) + token)
        before += at(counts, offset + token)
    store(counts, offset + TOKENS, 4 + (seen >> (gain + 5)))


@inline
def code_number(channel: Channel, state: int, position: int, row: int, shift: int, number: int) -> tuple[int, int, int]:
    """Write `number`, or read one. Its `shift` low bits are raw. Returns the number, the state and the position."""
    offset = row * ROW
    if channel.writing:
        token = wide(at(_TOKEN_OF, min(number >> shift, _LAST_FIRST)))
        start, end = at(channel.starts, offset + token), at(channel.starts, offset + token + 1)
        count = min(at(_RAW_BITS, token) + shift, 16)
        store(channel.symbols, position, symbol(start, end, count, number - (at(_FIRST, token) << shift)))
        store(channel.tally, offset + token, at(channel.tally, offset + token) + 1)
        position += 1
    else:
        token, state = read_token(state, channel.starts, offset)
        bits, state = read_bits(state, min(at(_RAW_BITS, token) + shift, 16))
        state, position = refill(state, position, channel.data)
        number = (at(_FIRST, token) << shift) + bits
    gain = 7 if row < CALM_ROW else 10  # the first table counts for 256 residuals, but for only 32 rarer numbers
    store(channel.counts, offset + token, at(channel.counts, offset + token) + (1 << gain))
    wait = at(channel.counts, offset + TOKENS) - 1
    store(channel.counts, offset + TOKENS, wait)
    if wait == 0:
        _refresh(channel.starts, channel.counts, row, gain)
    return number, state, position


@kernel
def code_numbers(channel: Channel, numbers: np.ndarray, row: int, row_step: int, shift: int) -> None:
    """Write int64 `numbers`, or read into them. Number i uses row `row + i * row_step`."""
    state, position = at(channel.cursor, 0), at(channel.cursor, 1)
    if position == 0 and not channel.writing:
        state, position = open_stream(channel.data)
    for i in range(numbers.size):
        number, state, position = code_number(channel, state, position, row + i * row_step, shift, at(numbers, i))
        store(numbers, i, number)
    store(channel.cursor, 0, state)
    store(channel.cursor, 1, position)
