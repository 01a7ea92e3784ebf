"""Trellis quantization: the cheapest path through the eight states, and with it the best `last`.

Costs are squared error, in squared quanta, plus the cost of a bit times bits. An output's bits depend on those
coded before it, so scales are taken from a first guess by plain rounding. Iterating gains under 0.1%.
"""

from typing import Any

import numpy as np

from pcacodec.coders.adaptive.decode.canvas import LANES
from pcacodec.coders.adaptive.decode.contexts import BAND, QUANTIZER_ROWS, Context, set_priors
from pcacodec.coders.adaptive.model.advisers import ON_LAST
from pcacodec.coders.adaptive.model.bank import INDEX_ROWS
from pcacodec.coders.adaptive.model.layout import INDEX_TOKEN, LAST_TOKEN, SHAPE_STRIDE
from pcacodec.coders.adaptive.search.analysis import CANDIDATE_QUANTA, TAP_SPAN, WHOLE_QUANTA
from pcacodec.coders.adaptive.search.shortlist import rough_log2
from pcacodec.kernels.entropy import ROW
from pcacodec.kernels.jit import inline, routine
from pcacodec.kernels.matrix import multiply_16
from pcacodec.kernels.records import Record
from pcacodec.kernels.vector import (
    at,
    bit_length,
    bitmask,
    convert,
    gather,
    least,
    load,
    pick,
    splat,
    store,
    total,
    where,
    wide,
)

ZERO: Any = np.float32(0)  # a plain 0 would widen sums to 64 bits
INFINITE: Any = np.float32(1e30)
LARGEST = np.float32(32000)  # an output, in quanta

# For each state, the one that leads to it by an even index and by an odd one, and the candidate that each then uses.
_EVEN_FROM = tuple(int(state) for state in np.argsort([(state >> 1) ^ (5 * (state & 1)) for state in range(8)]))
_ODD_FROM = tuple(_EVEN_FROM[state ^ 2] for state in range(8))
_EVEN_CANDIDATE = tuple(2 * (state & 1) for state in _EVEN_FROM)
_ODD_CANDIDATE = tuple(2 * (state & 1) + 1 for state in _ODD_FROM)
_STARTS = (4, 8, 5, 8, 8, 8, 8, 8)  # the last output leads to state 0 or 2
_FROM = sum(state << 4 * index for index, state in enumerate(_EVEN_FROM))


@inline
def last_bits(analysis: Record, search: Record, row: int, last: int) -> float:
    token = at(LAST_TOKEN, last)
    return at(analysis.bits, row + token) + at(search.surcharges, ON_LAST + token)


@inline
def begin(search: Record, measured: int, guess: int, count: int) -> tuple[int, int]:
    """Take up to `count` measured outputs, and round them for a first guess at their scales.

    `guess` is a likely `last`, or 0. Returns one that is not 0, and the largest worth trying; both are 0 if none is.
    """
    reach = guess
    for output in range(0, count, 16):
        sizes = min(abs(load(search.measured, measured + output, 16)), LARGEST)
        magnitudes = convert(convert(min(sizes + 0.3, 255), np.int32), np.int16)
        store(
            search.magnitudes, output, where(load(LANES, 0, 16) < (guess if guess else count) - output, magnitudes, 0)
        )
        large = bitmask(sizes > 1.25)
        reach = max(reach, output + bit_length(large) if large else 0)
        wholes = convert(sizes, np.int32)
        folded = min(wholes, (wholes & 3) + (WHOLE_QUANTA - 4))
        store(search.wholes, output, folded)
        store(search.sizes, output, sizes - convert(wholes - folded, np.float32))
    return guess if guess else reach, reach


@routine
def set_classes(
    bank: Record,
    analysis: Record,
    canvas: Record,
    search: Record,
    shape: int,
    network: int,
    context: Context,
    last: int,
    count: int,
) -> None:
    """The rows of `count` outputs, from the magnitudes before `last`: the tracker's sums, 16 at a time."""
    set_priors(bank, canvas, shape, wide(at(bank.place, SHAPE_STRIDE * shape + network)), context, last, count)
    for output in range(0, count, 16):
        taps = at(analysis.taps_at, SHAPE_STRIDE * shape + network) + output * TAP_SPAN
        tracked = multiply_16(analysis.weights, taps, search.magnitudes, output, min(last - output, TAP_SPAN))
        scales = convert(min(load(canvas.priors, output, 16) + tracked * 2 + 16, 65535), np.float32)
        classes = (rough_log2(scales) >> 21) - 16
        store(search.classes, output, classes * ROW + convert(load(BAND, output, 16), np.int32))


@routine
def find_path(analysis: Record, search: Record, measured: int, count: int, last_row: int) -> int:
    """Pick a candidate for up to `count` outputs. Returns `last`, which is at least 1."""
    costs, dropped, never = splat(INFINITE, 8), ZERO, splat(INFINITE, 8)
    output, bit_cost = count, search.bit_cost
    while output:
        output -= 1
        row = 8 * wide(at(search.wholes, output))
        error = load(CANDIDATE_QUANTA, row, 8) - at(search.sizes, output)
        bits = load(analysis.candidate_bits, ((at(search.classes, output) - INDEX_ROWS) >> 2) * WHOLE_QUANTA + row, 8)
        steps = error * error + bits * bit_cost
        even = pick(costs, costs, _EVEN_FROM) + pick(steps, steps, _EVEN_CANDIDATE)
        odd = pick(costs, costs, _ODD_FROM) + pick(steps, steps, _ODD_CANDIDATE)
        starts = pick(steps, never, _STARTS) + (dropped + bit_cost * last_bits(analysis, search, last_row, output + 1))
        store(search.decisions, output, bitmask(odd < even) | bitmask(starts < min(even, odd)) << 8)
        costs = min(even, min(starts, odd))
        dropped += at(search.measured, measured + output) * at(search.measured, measured + output)
    state = max(bit_length(bitmask(costs == least(costs))) - 1, 0)
    while output < count - 1 and not at(search.decisions, output) >> state & 256:
        parity = at(search.decisions, output) >> state & 1
        state = (_FROM >> 4 * (state ^ (parity << 1))) & 7
        store(search.picks, output, 2 * (state & 1) + parity)
        output += 1
    store(search.picks, output, 4 + (state >> 1 & 1))
    return output + 1


@inline
def set_trial(search: Record, measured: int, last: int) -> float:
    """Put the picked outputs in the trial, and return their squared error."""
    squares = splat(ZERO, 8)
    for output in range(0, last, 8):
        within = load(LANES, 0, 8) < last - output
        candidates = where(within, load(search.wholes, output, 8) * 8 + load(search.picks, output, 8), 0)
        values = load(search.measured, measured + output, 8)
        error = where(within, gather(CANDIDATE_QUANTA, candidates) - load(search.sizes, output, 8), 0)
        squares += error * error
        quanta = convert(where(within, convert(min(abs(values), LARGEST) + error + 0.5, np.int32), 0), np.int16)
        store(search.trial, output, where(values < 0, quanta * -1, quanta))
    return total(squares)


@inline
def price(analysis: Record, search: Record, last: int) -> float:
    """The bits of the trial's outputs, by the classes that are set."""
    bits = ZERO
    for output in range(last):
        row = at(search.classes, output) + (at(search.picks, output) >> 1) * QUANTIZER_ROWS
        bits += at(analysis.bits, row + at(INDEX_TOKEN, (abs(wide(at(search.trial, output))) + 1) >> 1))
    return bits
