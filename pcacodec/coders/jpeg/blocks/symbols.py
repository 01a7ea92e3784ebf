"""Coefficients to and from the entropy coder, by a table for each scale, shape and fraction of the mean."""

from typing import NamedTuple

import numpy as np

from pcacodec.coders.jpeg.blocks.workspace import DIAGONALS, LANES, widened
from pcacodec.kernels.entropy import ROW, TOTAL, read_bits, read_token, refill, symbol
from pcacodec.kernels.jit import inline, routine
from pcacodec.kernels.records import Record
from pcacodec.kernels.vector import Lanes, at, convert, splat, store, where, wide

_PLAIN_TOKENS = 16
RAW_BITS = np.array([0] * _PLAIN_TOKENS + [1, 1, 1, 1, 2, 2, 2, 3, 3, 4, 5, 6, 8, 10, 16])  # of each token
FIRST_NUMBERS = np.cumsum(1 << RAW_BITS) - (1 << RAW_BITS)
_LAST_FIRST = int(FIRST_NUMBERS[-1])
_TOKEN_OF = (np.searchsorted(FIRST_NUMBERS, np.arange(_LAST_FIRST + 1), "right") - 1).astype(np.uint8)

# Scales go by eighths of an octave. The last octave of tables serves all larger ones too, with more raw bits.
SCALES, UNIT_SCALE, SHARED_SCALE = 64, 40, 56
LARGEST_SCALE = 135
SHAPES, FRACTIONS = 4, 9
STREAMS = 4
_REACH_GAIN, _REACH_MEMORY = 16, 1 << 13


class Streams(NamedTuple):
    """One band on its way out or in. Lane i uses stream i % STREAMS, so that no symbol waits for the one before."""

    writing: bool
    cursors: np.ndarray  # (STREAMS, 3) int64: the state, the index of the next symbol or byte, and the end of the bytes
    symbols: np.ndarray  # int64, when writing
    data: np.ndarray  # uint8, when reading
    starts: np.ndarray  # (FRACTIONS, SHAPES, SCALES, ROW) uint16
    slopes: np.ndarray  # the same shape, int32: a byte each for how a token's likelihood grows with scale, shape, mean


@inline
def choose_tables(work: Record, log_scale: Lanes, shape: Lanes, mean: Lanes) -> tuple[Lanes, Lanes]:
    """From 64ths of an octave, 256ths and 16ths of a step. Returns the likeliest value, and 1 or -1 to the next."""
    scale = min(max(((log_scale + 4) >> 3) + UNIT_SCALE, 0), LARGEST_SCALE)
    centre = (mean + 8) >> 4
    fraction = mean - (centre << 4)
    kind = where(scale < SHARED_SCALE, abs(fraction) * SHAPES, 0) + min(max((shape >> 8) + SHAPES // 2, 0), SHAPES - 1)
    store(work.rows, 0, (kind * SCALES + min(scale, (scale & 7) + SHARED_SCALE)) * ROW)
    store(work.shifts, 0, max((scale >> 3) - (SHARED_SCALE // 8 - 1), 0))
    return centre, (fraction >> 31) | 1


@inline
def wrapped(lanes: Lanes) -> Lanes:
    return widened(convert(lanes, np.int16))


@inline
def fold(difference: Lanes) -> Lanes:
    """Number the differences 0, -1, 1, -2, ..., modulo 2**16."""
    return (wrapped(difference) << 1) ^ (wrapped(difference) >> 31)


@inline
def unfold(number: Lanes) -> Lanes:
    return (number >> 1) ^ ((number & 1) * -1)


@inline
def _write(streams: Streams, stream: int, packed: int) -> None:
    position = at(streams.cursors, 3 * stream + 1)
    store(streams.symbols, position, packed)
    store(streams.cursors, 3 * stream + 1, position + 1)


@inline
def _finish_reading(streams: Streams, stream: int, state: int) -> None:
    data = streams.data[: at(streams.cursors, 3 * stream + 2)]
    state, position = refill(state, at(streams.cursors, 3 * stream + 1), data)
    store(streams.cursors, 3 * stream, state)
    store(streams.cursors, 3 * stream + 1, position)


@inline
def write_numbers(work: Record, streams: Streams, busy: int) -> None:
    """Write the numbers of the `busy` lanes, and add each one's token to its row."""
    for lane in range(LANES):
        if busy >> lane & 1:
            number, shift = wide(at(work.numbers, lane)), wide(at(work.shifts, lane))
            token = wide(at(_TOKEN_OF, min(number >> shift, _LAST_FIRST)))
            entry = at(work.rows, lane) + token
            count, bits = min(at(RAW_BITS, token) + shift, 16), number - (at(FIRST_NUMBERS, token) << shift)
            _write(
                streams, lane % STREAMS, symbol(at(streams.starts, entry), at(streams.starts, entry + 1), count, bits)
            )
            store(work.rows, lane, entry)


@inline
def read_numbers(work: Record, streams: Streams, busy: int) -> None:
    """Read the numbers of the `busy` lanes, and add each one's token to its row."""
    for lane in range(LANES):
        if busy >> lane & 1:
            row, shift = wide(at(work.rows, lane)), wide(at(work.shifts, lane))
            number, state = read_token(at(streams.cursors, 3 * (lane % STREAMS)), streams.starts, row)
            store(work.rows, lane, row + number)
            if shift or number >= _PLAIN_TOKENS:
                bits, state = read_bits(state, min(at(RAW_BITS, number) + shift, 16))
                number = (at(FIRST_NUMBERS, number) << shift) + bits
            _finish_reading(streams, lane % STREAMS, state)
            store(work.numbers, lane, number)


def first_reach_counts() -> np.ndarray:
    """A reach is likeliest to be near the one before."""
    reaches = np.arange(DIAGONALS)
    return 1 + (32 >> np.abs(reaches - reaches[:, None])).ravel()


@routine
def code_reach(work: Record, streams: Streams, previous: int, reach: int) -> int:
    """Write or read the last diagonal on which any lane has a coefficient."""
    counts, seen, before = previous * DIAGONALS, 0, 0
    for token in range(DIAGONALS):
        seen += at(work.reach_counts, counts + token)
    store(work.reach_starts, 0, splat(np.uint16(TOTAL), ROW))
    for token in range(DIAGONALS):
        count = at(work.reach_counts, counts + token)
        store(work.reach_starts, token, before * TOTAL // seen)
        store(work.reach_counts, counts + token, (count + 1) >> 1 if seen > _REACH_MEMORY else count)
        before += count
    if streams.writing:
        _write(streams, 0, symbol(at(work.reach_starts, reach), at(work.reach_starts, reach + 1), 0, 0))
    else:
        reach, state = read_token(at(streams.cursors, 0), work.reach_starts, 0)
        _finish_reading(streams, 0, state)
    store(work.reach_counts, counts + reach, at(work.reach_counts, counts + reach) + _REACH_GAIN)
    return reach
