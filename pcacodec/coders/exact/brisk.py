"""Brisk planes: lossless bytes, predicted by a network of one hidden layer in lanes half as wide as the others'.

Lanes are int16, and wrap around. Values are in sixteenths, the network's inputs in 2048ths and its sums in 256ths.
"""

import numpy as np

from pcacodec.coders.exact.grid import (
    ACTIVITY,
    BASE,
    BASED_TAPS,
    EARLIER_SURPRISE,
    EARLIER_VALUE,
    LANES,
    MIDDLE,
    NEAR_RESIDUAL,
    NEAR_VALUE,
    OWN_TAPS,
    RESIDUALS,
    SKEW,
    SURPRISES,
    TAP,
    VALUES,
    View,
    rows_of,
)
from pcacodec.coders.exact.predict import logarithm, measure_errors, narrow_cell, with_bases
from pcacodec.coders.exact.samples import Plane, choose_rows, flag_rows, pad_corners, pad_diagonals
from pcacodec.coders.exact.stream.folding import fold, unfold
from pcacodec.coders.exact.stream.lists import (
    ACTIVITY_LIST,
    FLAG_LIST,
    FLAG_ROW_LIST,
    LONGEST,
    MEAN_LIST,
    NUMBER_LIST,
    RECIPROCAL_LIST,
    ROW_LIST,
    SHIFT_LIST,
    UNIT_LIST,
    code_plain_lists,
)
from pcacodec.coders.exact.stream.numbers import Channel
from pcacodec.kernels.jit import inline, kernel
from pcacodec.kernels.vector import Lanes, at, bitmask, convert, load, pick, reinterpret, splat, store, where
from pcacodec.model.file import aligned_buffer

MOST_CHANNELS = 3
COARSER = 3  # the predictor's weights lose so many bits
INPUTS, HIDDEN = 20, 8
LOG_UNIT_INPUT, OWN_INPUTS = 10, 13  # the later inputs are zero in a first plane
TRACE_ROWS = INPUTS + 3  # the inputs, the linear error, the unit, and 1 where these count

_FOUR = 4 * LANES  # the lanes of four hidden units
_FOUR_TIMES = (*range(LANES),) * 4
_QUARTERS = [(*range(start, start + LANES),) for start in range(0, _FOUR, LANES)]
_FIRST, _SECOND, _THIRD, _FOURTH = _QUARTERS
_LANE = np.arange(LANES, dtype=np.int16)
_LOG_16 = 4 * 64


def may_be_brisk(like: np.ndarray, bound: int, guide: np.ndarray | None) -> bool:
    return like.itemsize == 1 and like.shape[2] <= MOST_CHANNELS and not bound and guide is None


def pack_network(hidden: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    """(INPUTS + 1, HIDDEN) and (HIDDEN + 1, 2) weights, each with its biases last, as `_run_network` reads them."""
    weights = [hidden[-1], hidden[:-1].ravel(), outputs[:-1].T.ravel(), outputs[-1]]
    return _spread(np.concatenate(weights))


def pack_predictor(weights: np.ndarray) -> np.ndarray:
    return _spread(with_bases((weights + (1 << COARSER - 1)) >> COARSER))


def _spread(weights: np.ndarray) -> np.ndarray:
    """Each weight as a vector, so that none need be broadcast."""
    spread = aligned_buffer(2 * LANES * len(weights)).view(np.int16)
    spread.reshape(-1, LANES)[:] = weights[:, None]
    return spread


@inline
def _high(first: Lanes, second: Lanes) -> Lanes:
    """Products over 65536."""
    return convert((convert(first, np.int32) * convert(second, np.int32)) >> 16, np.int16)


@inline
def _list(scratch: np.ndarray, start: int, lanes: Lanes) -> None:
    store(scratch, start, convert(lanes, np.int32))


@inline
def _put_by(scratch: np.ndarray, start: int, lanes: Lanes) -> None:
    """Keep lanes that only vector code will read, in half of their places."""
    store(scratch, start, reinterpret(lanes, np.int32))


@inline
def _take_back(scratch: np.ndarray, start: int) -> Lanes:
    return reinterpret(load(scratch, start, 8), np.int16)


@inline
def _predict_linearly(view: View, position: int, predictor: np.ndarray, top: int) -> Lanes:
    weighted = (narrow_cell(view, NEAR_VALUE, position) - 128) << 7
    for plane in range(3):
        weighted -= narrow_cell(view, BASE + BASED_TAPS[plane], position) * load(predictor, plane * LANES, LANES)
    for tap in range(view.taps):
        weighted += narrow_cell(view, TAP + tap, position) * load(predictor, (3 + tap) * LANES, LANES)
    return min(max(((weighted + 7) >> 3) + 16 * 128, 0), top << 4)


@inline
def _in_units(sixteenths: Lanes, unit: Lanes, reciprocal: Lanes) -> Lanes:
    return min(max(sixteenths, unit * -8), unit << 3) * reciprocal


@inline
def _store_inputs(
    view: View,
    position: int,
    linear: Lanes,
    unit: Lanes,
    reciprocal: Lanes,
    log_steps: Lanes,
    activity: Lanes,
    inputs: np.ndarray,
) -> None:
    for index in range(6):
        difference = (narrow_cell(view, NEAR_VALUE + index, position) << 4) - linear
        store(inputs, index * LANES, _in_units(difference, unit, reciprocal))
    for index in range(4):
        residual = narrow_cell(view, NEAR_RESIDUAL + index, position) << 4
        store(inputs, (6 + index) * LANES, _in_units(residual, unit, reciprocal))
    store(inputs, LOG_UNIT_INPUT * LANES, log_steps << 4)
    store(inputs, 11 * LANES, _in_units(activity, unit, reciprocal))
    store(inputs, 12 * LANES, abs(load(inputs, 6 * LANES, LANES) >> 1) + abs(load(inputs, 7 * LANES, LANES) >> 1))
    for index in range(2):
        difference = (
            narrow_cell(view, EARLIER_VALUE + 1 + index, position) - narrow_cell(view, EARLIER_VALUE, position)
        ) << 2
        surprise = narrow_cell(view, EARLIER_SURPRISE + index, position)
        store(inputs, (OWN_INPUTS + index) * LANES, _in_units(difference, unit, reciprocal))
        store(inputs, (15 + index) * LANES, surprise << 5)
        store(inputs, (17 + index) * LANES, abs(surprise) << 5)
    around = splat(np.int16(0), LANES)
    for index in range(2, 6):
        around += abs(narrow_cell(view, EARLIER_SURPRISE + index, position))
    store(inputs, 19 * LANES, around << 3)


@inline
def _output(network: np.ndarray, index: int, a: Lanes, b: Lanes) -> Lanes:
    start = ((INPUTS + 1 + index) * HIDDEN) * LANES
    sums = _high(a, load(network, start, _FOUR)) + _high(b, load(network, start + _FOUR, _FOUR))
    bias = load(network, ((INPUTS + 3) * HIDDEN + index) * LANES, LANES)
    return (
        bias
        + pick(sums, sums, _FIRST)
        + pick(sums, sums, _SECOND)
        + pick(sums, sums, _THIRD)
        + pick(sums, sums, _FOURTH)
    )


@inline
def _run_network(network: np.ndarray, inputs: np.ndarray, count: int) -> tuple[Lanes, Lanes]:
    a, b = load(network, 0, _FOUR), load(network, _FOUR, _FOUR)
    for index in range(count):
        one, start = load(inputs, index * LANES, LANES), (index + 1) * HIDDEN * LANES
        four = pick(one, one, _FOUR_TIMES)
        a += _high(four, load(network, start, _FOUR))
        b += _high(four, load(network, start + _FOUR, _FOUR))
    a, b = min(max(a, 0), 4095) << 3, min(max(b, 0), 4095) << 3
    return _output(network, 0, a, b), _output(network, 1, a, b)


@inline
def _expect(
    writing: bool,
    view: View,
    plane: Plane,
    network: np.ndarray,
    position: int,
    inputs: np.ndarray,
    scratch: np.ndarray,
    place: int,
) -> None:
    """Fill the lists from `place` on, for a run of a diagonal. `inputs` is left as a trace."""
    linear = _predict_linearly(view, position, plane.predictor, plane.top)
    near, activity = measure_errors(view, position, np.int16)
    unit, calm = near + (activity >> 2) + 6, near + activity == 0
    log_unit = logarithm(convert(unit, np.int32))
    reciprocal = convert((((log_unit & 63) * -16) + 2048) >> (log_unit >> 6), np.int16)
    mean, log_scale = linear, convert(log_unit, np.int16) - _LOG_16
    if bitmask(near + activity > 0):
        _store_inputs(view, position, linear, unit, reciprocal, log_scale, activity, inputs)
        correction, widening = _run_network(network, inputs, INPUTS if view.taps > OWN_TAPS else OWN_INPUTS)
        correction = _high(min(max(correction, -1023), 1023) << 5, unit << 3)
        mean = where(calm, linear, min(max(linear + correction, 0), plane.top << 4))
        log_scale += widening >> 2
    stirred = abs(narrow_cell(view, EARLIER_SURPRISE, position)) + abs(
        narrow_cell(view, EARLIER_SURPRISE + 1, position)
    )
    rows, shifts = choose_rows(0, mean, log_scale, calm, stirred)
    flagged = flag_rows(view, position, plane, convert(mean, np.int32), convert(log_scale, np.int32), calm)
    flags = splat(np.int32(0), LANES)
    if writing:
        original, centre = narrow_cell(view, VALUES, position) & 255, (mean + 8) >> 4
        sign, room = ((mean - (centre << 4)) >> 15) | 1, min(centre, centre * -1 + plane.top)
        error = convert(original - centre, np.int32)
        store(scratch, NUMBER_LIST + place, fold(error, 0, convert(sign, np.int32), convert(room, np.int32)))
        flags = convert((original == plane.background) & (flagged > 0), np.int32)
        store(inputs, INPUTS * LANES, (original << 4) - linear)
        store(inputs, (INPUTS + 1) * LANES, unit)
        store(inputs, (INPUTS + 2) * LANES, convert((near + activity > 0) & (flags == 0), np.int16))
    _list(scratch, ROW_LIST + place, rows)
    _list(scratch, SHIFT_LIST + place, shifts)
    store(scratch, FLAG_ROW_LIST + place, flagged)
    store(scratch, FLAG_LIST + place, flags)
    _put_by(scratch, MEAN_LIST + place, mean)
    _put_by(scratch, ACTIVITY_LIST + place, activity)
    _put_by(scratch, UNIT_LIST + place, unit)
    _put_by(scratch, RECIPROCAL_LIST + place, reciprocal)


@inline
def _keep(view: View, layer: int, position: int, inside: Lanes, lanes: Lanes) -> None:
    index = position + at(view.offsets, layer)
    store(view.cells, index, where(inside, lanes, load(view.cells, index, LANES)))


@inline
def _settle(view: View, plane: Plane, position: int, count: int, scratch: np.ndarray, place: int) -> None:
    """Turn a run's numbers into values, and fill their layers."""
    mean, activity = _take_back(scratch, MEAN_LIST + place), _take_back(scratch, ACTIVITY_LIST + place)
    centre, numbers = (mean + 8) >> 4, convert(min(load(scratch, NUMBER_LIST + place, LANES), 255), np.int16)
    residual = unfold(numbers, ((mean - (centre << 4)) >> 15) | 1, centre, centre * -1 + plane.top)
    if plane.background >= 0:
        residual = where(load(scratch, FLAG_LIST + place, LANES) == 0, residual, centre * -1 + plane.background)
    unit, reciprocal = _take_back(scratch, UNIT_LIST + place), _take_back(scratch, RECIPROCAL_LIST + place)
    inside = load(_LANE, 0, LANES) < count
    _keep(view, VALUES, position, inside, centre + residual - MIDDLE)
    _keep(view, RESIDUALS, position, inside, residual)
    _keep(view, SURPRISES, position, inside, (_in_units(residual << 4, unit, reciprocal) + 16) >> 5)
    _keep(view, ACTIVITY, position, inside, activity + (((abs(residual) << 4) - activity) >> 3))


@kernel
def code_briskly(
    channel: Channel,
    view: View,
    plane: Plane,
    network: np.ndarray,
    scratch: np.ndarray,
    trace: np.ndarray,
    spacing: int,
) -> None:
    """As `code_samples`. The predictor is from `pack_predictor`, and a `trace` is int16."""
    inputs, runs = scratch[: TRACE_ROWS * LANES].view(np.int16), 0
    pad_corners(view, plane.start)
    for diagonal in range(view.width + SKEW * (view.height - 1)):
        first_row, end_row = rows_of(view, diagonal)
        for first in range(first_row, end_row, LONGEST):
            end = min(first + LONGEST, end_row)
            for row in range(first, end, LANES):
                _expect(
                    channel.writing, view, plane, network, diagonal * view.pitch + row, inputs, scratch, row - first
                )
                if trace.size and row + LANES <= end and runs % spacing == 0 and runs // spacing < len(trace):
                    for index in range(0, TRACE_ROWS * LANES, LANES):
                        store(trace, runs // spacing * TRACE_ROWS * LANES + index, load(inputs, index, LANES))
                runs += 1
            code_plain_lists(channel, scratch, end - first)
            for row in range(first, end, LANES):
                _settle(view, plane, diagonal * view.pitch + row, end - row, scratch, row - first)
        pad_diagonals(view, diagonal)
