"""Trellis quantization: the cheapest path through the eight states, and with it the best `last`.

Costs are squared error, in squared quanta, plus the search's bit cost times bits. An output's bits depend on those
coded before it, so the path is found with the scales of a first guess and then priced with its own.
"""

import numpy as np

from pcacodec.coders.adaptive.analysis import CANDIDATE_QUANTA, WHOLE_QUANTA
from pcacodec.coders.adaptive.bank import INDEX_ROWS
from pcacodec.coders.adaptive.contexts import (
    BAND,
    LAST_QUANTIZER,
    QUANTIZER_ROWS,
    Context,
    next_state,
    scale_class,
    set_priors,
    track,
)
from pcacodec.coders.adaptive.layout import INDEX_TOKEN, LAST_TOKEN, TAPS
from pcacodec.kernels.entropy import ROW
from pcacodec.kernels.jit import inline, routine
from pcacodec.kernels.records import Record
from pcacodec.kernels.vector import at, bit_length, bitmask, least, load, pick, splat, store, wide

INFINITE = np.float32(1e30)
LARGEST = np.float32(32000)  # an output, in quanta

# For each state, the one that leads to it by an even index and by an odd one, and the candidate that each then uses.
_EVEN_FROM = tuple(int(state) for state in np.argsort([(state >> 1) ^ (5 * (state & 1)) for state in range(8)]))
_ODD_FROM = tuple(_EVEN_FROM[state ^ 2] for state in range(8))
_EVEN_CANDIDATE = tuple(2 * (state & 1) for state in _EVEN_FROM)
_ODD_CANDIDATE = tuple(2 * (state & 1) + 1 for state in _ODD_FROM)
_STARTS = (4, 8, 5, 8, 8, 8, 8, 8)  # the last output leads to state 0 or 2
_FROM = sum(state << 4 * index for index, state in enumerate(_EVEN_FROM))


@routine
def price(bank: Record, analysis: Record, canvas: Record, search: Record, place: int, last: int) -> float:
    """The bits of the first `last` trial outputs, given their priors. Notes each one's row of scale and band."""
    pending, tracked, trellis, quantizer, bits = splat(np.uint16(0), TAPS), 0, 0, LAST_QUANTIZER, np.float32(0)
    for output in range(last - 1, -1, -1):
        row = at(BAND, output) + scale_class(at(canvas.priors, output) + tracked) * ROW
        store(search.classes, output, row)
        magnitude = abs(wide(at(search.trial, output)))
        index = (magnitude + 1) >> 1
        bits += at(analysis.bits, row + quantizer * QUANTIZER_ROWS + at(INDEX_TOKEN, index))
        pending, tracked = track(bank, place + output, pending, magnitude)
        trellis = next_state(trellis, index)
        quantizer = trellis & 1
    return bits


@inline
def _folded(size: float) -> tuple[int, int]:
    """A size's row among the candidates, and the quanta to add to that row's. The pattern repeats every four."""
    whole = wide(min(size, LARGEST))
    row = whole if whole < WHOLE_QUANTA else WHOLE_QUANTA - 4 + (whole & 3)
    return row, whole - row


@routine
def find_path(analysis: Record, search: Record, measured: int, count: int, last_row: int) -> tuple[int, float]:
    """Quantize up to `count` measured outputs into the trial. Returns `last`, at least 1, and their squared error."""
    costs, dropped, never = splat(INFINITE, 8), np.float32(0), splat(INFINITE, 8)
    for output in range(count - 1, -1, -1):
        size = abs(at(search.measured, measured + output))
        row, excess = _folded(size)
        error = load(CANDIDATE_QUANTA, 8 * row, 8) - (size - np.float32(excess))
        bits = load(
            analysis.candidate_bits, ((at(search.classes, output) - INDEX_ROWS) >> 2) * WHOLE_QUANTA + 8 * row, 8
        )
        steps = error * error + bits * search.bit_cost
        even = pick(costs, costs, _EVEN_FROM) + pick(steps, steps, _EVEN_CANDIDATE)
        odd = pick(costs, costs, _ODD_FROM) + pick(steps, steps, _ODD_CANDIDATE)
        start = dropped + search.bit_cost * at(analysis.bits, last_row + at(LAST_TOKEN, output + 1))
        starts, onward = pick(steps, never, _STARTS) + start, min(even, odd)
        store(search.decisions, output, bitmask(odd < even) | bitmask(starts < onward) << 8)
        costs = min(starts, onward)
        dropped += size * size
    state, last, squares = max(bit_length(bitmask(costs == least(costs))) - 1, 0), 0, np.float32(0)
    while True:
        decisions, value = at(search.decisions, last) >> state, at(search.measured, measured + last)
        ends = decisions & 256 != 0 or last == count - 1
        parity = (state >> 1) & 1 if ends else decisions & 1
        state = (_FROM >> 4 * (state ^ (parity << 1))) & 7
        row, excess = _folded(abs(value))
        quanta = at(CANDIDATE_QUANTA, 8 * row + (4 if ends else 2 * (state & 1)) + parity) + np.float32(excess)
        store(search.trial, last, wide(np.copysign(quanta, value)))
        squares += (abs(value) - quanta) * (abs(value) - quanta)
        last += 1
        if ends:
            return last, squares


@inline
def guess_classes(
    bank: Record,
    analysis: Record,
    canvas: Record,
    search: Record,
    shape: int,
    place: int,
    context: Context,
    last: int,
    count: int,
) -> None:
    """Note the rows of `count` outputs as if the trial's first `last` were coded."""
    for output in range(last, count, 16):
        store(search.trial, output, splat(np.int16(0), 16))
    set_priors(bank, canvas, shape, place, context, last, count)
    price(bank, analysis, canvas, search, place, count)
