"""Favours: learning which values a channel takes, given those of the channels before it.

A picture that was once stored as YCbCr, as a video frame, a JPEG or a Photo CD was, uses only a lattice of all colours,
which no smooth distribution can follow. So the shares of the likeliest values are scaled by odds that two tables learn:
one by the difference of the two channels before, and one by both their values.
"""

from typing import NamedTuple

import numpy as np

from pcacodec.coders.exact.grid import LANES
from pcacodec.coders.exact.stream.numbers import Channel, count_number, end_symbol, state_of
from pcacodec.kernels.entropy import ROW, TOTAL, consume, symbol
from pcacodec.kernels.jit import inline
from pcacodec.kernels.vector import (
    Lanes,
    at,
    bit_length,
    bitmask,
    convert,
    count_ones,
    load,
    pick,
    slide,
    store,
    where,
    wide,
)

FAVOURED = 12  # values around a mean: those whose numbers are tokens of their own
_PLACE_BITS = 20
_HUE_VARIANCE, _COLOUR_VARIANCE = 1 << 12, 1 << 13  # at first, in 16384ths
_GOLDEN = 0x9E3779B1 - (1 << 32)
# The numbers of those values in rising order, if the mean is above its centre, and if it is below. The rest are none.
_UPWARD = (10, 8, 6, 4, 2, 0, 1, 3, 5, 7, 9, 11, 16, 16, 16, 16)
_DOWNWARD = (11, 9, 7, 5, 3, 1, 0, 2, 4, 6, 8, 10, 16, 16, 16, 16)
_NUMBERS = np.array([_UPWARD, _DOWNWARD])
_LANES_OF = np.argsort(_NUMBERS)
_LANE = np.arange(LANES, dtype=np.int32)


class Favours(NamedTuple):
    """An entry is log2 of odds in 2048ths, times 65536, plus how far its variance has fallen. The tables share them."""

    entries: np.ndarray  # int32; empty for a tile that has no favours
    symbols: np.ndarray  # int64, when writing: what would replace each of the channel's symbols, or 0
    ends: np.ndarray  # int32: 0, and then room for a vector


NO_FAVOURS = Favours(np.empty(0, np.int32), np.empty(0, np.int64), np.empty(0, np.int32))


def new_favours(symbols: int) -> Favours:
    entries = np.zeros((1 << _PLACE_BITS) + LANES, np.int32)
    return Favours(entries, np.zeros(symbols, np.int64), np.zeros(LANES + 1, np.int32))


@inline
def places_of(lowest: Lanes, before: Lanes, earlier: Lanes, planes: int) -> tuple[Lanes, Lanes]:
    """Where each table has the `lowest` value, given the values in the last two of so many `planes`."""
    by_hue = ((((before - earlier) << 8) + 2 * planes) * _GOLDEN) >> (32 - _PLACE_BITS)
    by_colour = (((before << 8) + (earlier << 20) + (2 * planes + 1)) * _GOLDEN) >> (32 - _PLACE_BITS)
    return (by_hue + lowest - before) & ((1 << _PLACE_BITS) - 1), (by_colour + lowest) & ((1 << _PLACE_BITS) - 1)


@inline
def _ends(channel: Channel, row: int, is_downward: int, log_odds: Lanes) -> Lanes:
    """Where each value's span ends. Together they keep the span of their tokens."""
    widths = load(channel.starts, row * ROW + 1, LANES) - load(channel.starts, row * ROW, LANES)
    widths = pick(widths, widths ^ widths, _DOWNWARD) if is_downward else pick(widths, widths ^ widths, _UPWARD)
    log_odds = min(max(log_odds >> 5, -8 * 64), 4 * 64 - 1) + 8 * 64
    sums = convert(widths, np.int32) * ((((log_odds & 63) + 64) << (log_odds >> 6)) >> 6)
    sums += slide(sums, -1)
    sums += slide(sums, -2)
    sums += slide(sums, -4)
    sums += slide(sums, -8)
    whole, shift = wide(at(channel.starts, row * ROW + FAVOURED)), max(bit_length(sums[15]) - 15, 0)
    scale = np.uint32((whole - FAVOURED) << 15) // np.uint32(sums[15] >> shift)
    lane = load(_LANE, 0, LANES)
    return where(lane < FAVOURED - 1, (((sums >> shift) * scale) >> 15) + lane + 1, whole)


@inline
def _learn(favours: Favours, place: int, first_variance: int, errors: Lanes, doubts: Lanes) -> None:
    """A step of a Kalman filter for each value."""
    entries = load(favours.entries, place, LANES)
    fallen = entries & 0xFFFF
    variances = max(fallen * -1 + first_variance, 0)
    log_odds = min(max((entries >> 16) + ((variances * errors + (1 << 16)) >> 17), -16384), 16383)
    store(favours.entries, place, (log_odds << 16) | (fallen + ((((variances * doubts) >> 15) * variances) >> 14)))


@inline
def code_favoured(
    channel: Channel, favours: Favours, turn: int, row: int, is_downward: int, by_hue: int, by_colour: int, number: int
) -> int:
    """Read a number if it is below FAVOURED, else return -1. A writer only notes the symbol that would stand for it."""
    state = 0 if channel.writing else state_of(channel, turn)
    slot = state & (TOTAL - 1)
    if number >= FAVOURED if channel.writing else slot >= at(channel.starts, row * ROW + FAVOURED):
        return -1
    log_odds = (load(favours.entries, by_hue, LANES) >> 16) + (load(favours.entries, by_colour, LANES) >> 16)
    ends = _ends(channel, row, is_downward, log_odds)
    store(favours.ends, 1, ends)
    lane = at(_LANES_OF, is_downward * LANES + number) if channel.writing else count_ones(bitmask(ends <= slot))
    start, end = at(favours.ends, lane), at(favours.ends, lane + 1)
    shares = ends - slide(ends, -1)
    errors = where(load(_LANE, 0, LANES) == lane, shares * -1 + TOTAL, shares * -1)
    doubts = (shares * (shares * -1 + TOTAL)) >> 15
    _learn(favours, by_hue, _HUE_VARIANCE, errors, doubts)
    _learn(favours, by_colour, _COLOUR_VARIANCE, errors, doubts)
    if channel.writing:
        store(favours.symbols, turn, symbol(start, end, 0, 0))
        return -1
    end_symbol(channel, turn, consume(state, start, end))
    number = at(_NUMBERS, is_downward * LANES + lane)
    count_number(channel, row, number)
    return number
