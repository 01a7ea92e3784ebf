"""What is known about a coefficient before it is coded: terms for its mean, and the network's inputs.

The first two terms continue the western and the northern block. Each of the others is a cue, which is the news at a
higher frequency or in a guide, times the slope that has so far best predicted this plane's news from it.
"""

import numpy as np

from pcacodec.coders.jpeg.blocks.neighbours import surrounding_activity
from pcacodec.coders.jpeg.blocks.network import GROUP, WEIGHT_BITS, four_units
from pcacodec.coders.jpeg.blocks.workspace import (
    ACROSS,
    CELLS,
    DC,
    DOWN,
    GRID,
    LANES,
    LAYER,
    MISSES,
    NEWS,
    NORTH,
    VALUES,
    WEST,
    ZIGZAG,
    cell,
    narrowed,
    widened,
)
from pcacodec.kernels.jit import inline, routine
from pcacodec.kernels.records import Record
from pcacodec.kernels.vector import (
    Lanes,
    at,
    convert,
    interleave,
    load,
    multiply_pairs,
    reinterpret,
    splat,
    store,
    where,
)

PREDICTOR_BITS = 12
FEWEST_SIZES, MOST_SIZES, GUIDE_SIZES, CIRCUMSTANCES = 14, 22, 4, 4  # inputs; each cue adds two more
_ROUNDING = np.full(GROUP, 1 << (WEIGHT_BITS - 1), np.int32)
_GUIDE_MEMORY = 1  # a guide's moments are shifted by so much from block to block


@inline
def logarithm(number: Lanes) -> Lanes:
    """64 log2 of 1 <= number < 2**24, straight between powers of two: a float32 holds such numbers exactly."""
    return (reinterpret(convert(number, np.float32), np.int32) >> 17) - 64 * 127


@inline
def quotient(dividend: Lanes, scale: int, divisor: Lanes) -> Lanes:
    """dividend * scale / divisor, rounded toward zero. Exact: it is further from a whole number than float64 errs."""
    return convert(convert(dividend, np.float64) * scale / convert(divisor, np.float64), np.int32)


@inline
def _continued(work: Record, predictors: np.ndarray, weights: int, start: int, side: int, stride: int) -> Lanes:
    weighted = splat(np.int32(1 << (PREDICTOR_BITS - 5)), LANES)
    for tap in range(8):
        both = interleave(cell(work, start + tap * stride), cell(work, start + side + tap * stride))
        weighted += multiply_pairs(both, reinterpret(splat(at(predictors, weights + tap), LANES), np.int16))
    return min(max(weighted >> (PREDICTOR_BITS - 4), -(1 << 16)), 1 << 16)


@inline
def predict_linearly(work: Record, predictors: np.ndarray, source: int, index: int) -> tuple[Lanes, Lanes, Lanes]:
    """Three parts of a prediction, in sixteenths: the level, for a DC; from the west; and from the north."""
    corner, natural = VALUES + source * LAYER + DC, at(ZIGZAG, index)
    west = _continued(work, predictors, 16 * index, corner + (natural >> 3) * DOWN, WEST, ACROSS)
    north = _continued(work, predictors, 16 * index + 8, corner + (natural & 7) * ACROSS, NORTH, DOWN)
    has_west, has_north = load(work.has_west, 0, LANES) > 0, load(work.has_north, 0, LANES) > 0
    west, north = where(has_west, west, 0), where(has_north, north, 0)
    if index:
        return splat(np.int32(0), LANES), west, north
    return load(work.levels, source * LANES, LANES) << 4, where(has_west, west, north), where(has_north, north, west)


@inline
def add_filtered_terms(work: Record, taps: np.ndarray, filters: np.ndarray, index: int, first_term: int) -> None:
    """Terms that are weighted sums of chosen cells. They span the ways in which images differ from the average."""
    _, terms, count = filters.shape
    for tap in range(0, count, 2):
        first, second = at(taps, index * count + tap), at(taps, index * count + tap + 1)
        store(work.taps, tap * LANES, interleave(cell(work, first), cell(work, second)))
    for term in range(0, terms, GROUP):
        sums = four_units(work.taps, 0, count, filters, (index * terms + term) * count, _ROUNDING, 0)
        for member in range(GROUP):
            store(work.terms, (first_term + term + member) * LANES, sums[member])


@routine
def begin_blocks(work: Record, cues: np.ndarray) -> None:
    """Forget what belonged to the last blocks. A guide's slope changes slowly, so some of it is kept."""
    store(work.recent, 0, splat(np.int16(0), 80))
    for row in range(2 * cues.size):
        moments = load(work.moments, row * LANES, LANES)
        store(work.moments, row * LANES, moments >> _GUIDE_MEMORY if at(cues, row >> 1) >= GRID else moments * 0)


@inline
def _follow(work: Record, row: int, eighths: Lanes) -> Lanes:
    mean = load(work.recent, row * LANES, LANES)
    mean += eighths - (mean >> 3)
    store(work.recent, row * LANES, mean)
    return mean


@inline
def _line(work: Record, start: int, stride: int) -> Lanes:
    total = cell(work, start)
    for tap in range(1, 8):
        total += cell(work, start + tap * stride)
    return total


@inline
def _nearby(work: Record, position: int) -> Lanes:
    return cell(work, MISSES + WEST + position) + cell(work, MISSES + NORTH + position)


@inline
def _in_eighths(term: Lanes) -> Lanes:
    return narrowed(abs(term) >> 1, 32767)


@inline
def _measure(work: Record, index: int, west: Lanes, north: Lanes) -> Lanes:
    """Fill the first FEWEST_SIZES sizes, which are at most eight misses each. Returns a rough size for this one."""
    here, natural = MISSES + at(CELLS, index), at(ZIGZAG, index)
    right, below, activity = here + ACROSS, here + DOWN, surrounding_activity(work, here)
    sizes = (
        cell(work, right),
        cell(work, below),
        load(work.recent, 0, LANES),
        activity,
        cell(work, right + DOWN) + cell(work, right - DOWN) + cell(work, below - ACROSS),
        cell(work, right + ACROSS) + cell(work, below + DOWN),
        _line(work, MISSES + DC + (natural >> 3) * DOWN, ACROSS),
        _line(work, MISSES + DC + (natural & 7) * ACROSS, DOWN),
        cell(work, here + WEST),
        cell(work, here + NORTH),
        _follow(work, 1, activity >> 3),
        _in_eighths(west),
        _in_eighths(north),
        splat(np.int16(0), LANES),  # tells how the unit compares with the step
    )
    for number in range(FEWEST_SIZES):
        store(work.sizes, number * LANES, sizes[number])
    return (sizes[0] + sizes[1] + (sizes[2] >> 2) + (activity >> 2)) >> 1


@inline
def _measure_more(work: Record, index: int, west: Lanes, north: Lanes) -> None:
    """Fill the other sizes."""
    here, natural = MISSES + at(CELLS, index), at(ZIGZAG, index)
    right, below = here + ACROSS, here + DOWN
    beyond_right, beyond_below = right + ACROSS, below + DOWN
    sizes = (
        _nearby(work, right) + _nearby(work, below),
        _nearby(work, here - ACROSS) + _nearby(work, here - DOWN),
        (cell(work, beyond_right + DOWN) + cell(work, beyond_right - DOWN))
        + (cell(work, beyond_below + ACROSS) + cell(work, beyond_below - ACROSS)),
        _in_eighths(west - north),
        _line(work, MISSES + WEST + DC + (natural >> 3) * DOWN, ACROSS),
        _line(work, MISSES + NORTH + DC + (natural & 7) * ACROSS, DOWN),
        _follow(work, 2, _nearby(work, here) >> 1),
        (surrounding_activity(work, right) >> 1) + (surrounding_activity(work, below) >> 1),
    )
    for number in range(MOST_SIZES - FEWEST_SIZES):
        store(work.sizes, (FEWEST_SIZES + number) * LANES, sizes[number])


@inline
def _store_inputs(work: Record, number: int, first: Lanes, second: Lanes) -> None:
    store(work.inputs, number * LANES, reinterpret((first & 0xFFFF) | (second << 16), np.int16))


@inline
def _log_size(work: Record, number: int, step: int) -> Lanes:
    return logarithm(widened(load(work.sizes, number * LANES, LANES)) + step)


@inline
def gather_evidence(
    work: Record,
    sizes: int,
    cues: np.ndarray,
    guided: bool,
    index: int,
    step: int,
    spare: int,
    west: Lanes,
    north: Lanes,
) -> Lanes:
    """Fill the terms and inputs. `spare` counts the diagonals above this one. Returns the logarithm of the unit."""
    position, count = at(CELLS, index), sizes + GUIDE_SIZES * guided
    log_unit = logarithm(widened(_measure(work, index, west, north)) + 2 * step)
    if sizes > FEWEST_SIZES:
        _measure_more(work, index, west, north)
    for guide in range(2 * guided):
        size = abs(cell(work, NEWS + (guide + 1) * GRID + position)) << 1
        store(work.sizes, (sizes + 2 * guide) * LANES, size)
        store(work.sizes, (sizes + 2 * guide + 1) * LANES, _follow(work, 3 + guide, size))
    for number in range(0, count, 2):
        first, second = _log_size(work, number, step), _log_size(work, number + 1, step)
        _store_inputs(work, number, first - log_unit, second - log_unit)
    log_step = logarithm(splat(np.int32(step), LANES)) - 192
    sides = load(work.has_west, 0, LANES) + load(work.has_north, 0, LANES)
    brightness = min(max(load(work.levels, guided * LANES, LANES) >> 2, -256), 256)
    _store_inputs(work, count, log_step, splat(np.int32(256 >> spare), LANES))
    _store_inputs(work, count + 2, sides * -256 + 512, brightness)
    store(work.terms, 0, west)
    store(work.terms, LANES, north)
    for cue in range(cues.size):
        energy = load(work.moments, (2 * cue + 1) * LANES, LANES) + 32 * step * step
        slope = min(max(quotient(load(work.moments, 2 * cue * LANES, LANES), 256, energy), -512), 512)
        term = (slope * widened(cell(work, NEWS + at(cues, cue) + position)) + 32) >> 6
        store(work.terms, (2 + cue) * LANES, term)
        _store_inputs(work, count + CIRCUMSTANCES + 2 * cue, logarithm((abs(term) >> 1) + step) - log_unit, abs(slope))
    return log_unit


@inline
def take_note(work: Record, cues: np.ndarray, index: int, miss: Lanes) -> None:
    """Add the coefficients just coded, whose news is in its grid, to the evidence. `miss` is in sixteenths."""
    position, eighths = at(CELLS, index), narrowed(abs(miss) >> 1, 4095)
    store(work.cells, MISSES + position, eighths)
    _follow(work, 0, eighths)
    news = widened(cell(work, NEWS + position))
    for cue in range(cues.size):
        sample, row = widened(cell(work, NEWS + at(cues, cue) + position)), 2 * cue * LANES
        store(work.moments, row, load(work.moments, row, LANES) + sample * news)
        store(work.moments, row + LANES, load(work.moments, row + LANES, LANES) + sample * sample)
