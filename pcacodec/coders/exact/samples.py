"""The loop over the samples of one plane, a diagonal at a time. It is the same for writing and reading."""

from typing import NamedTuple

import numpy as np

from pcacodec.coders.exact.grid import (
    ACTIVITY,
    DETAILS,
    EARLIER_SURPRISE,
    EARLIER_VALUE,
    LANES,
    MIDDLE,
    NEAR_VALUE,
    RESIDUALS,
    SKEW,
    SURPRISES,
    VALUES,
    View,
    pad_corner,
    pad_diagonal,
    rows_of,
)
from pcacodec.coders.exact.network import INPUTS, Layers, run_network
from pcacodec.coders.exact.predict import (
    cell,
    in_units,
    lane_numbers,
    local_unit,
    logarithm,
    measure_errors,
    predict_linearly,
    store_circumstances,
    store_neighbours,
)
from pcacodec.coders.exact.stream.favours import FAVOURED, Favours, places_of
from pcacodec.coders.exact.stream.folding import bearings, fold, unfold
from pcacodec.coders.exact.stream.lists import (
    ACTIVITY_LIST,
    BY_COLOUR_LIST,
    BY_HUE_LIST,
    FLAG_LIST,
    FLAG_ROW_LIST,
    LONGEST,
    MEAN_LIST,
    NUMBER_LIST,
    RECIPROCAL_LIST,
    ROW_LIST,
    SHIFT_LIST,
    SIDE_LIST,
    UNIT_LIST,
    code_favoured_lists,
    code_plain_lists,
)
from pcacodec.coders.exact.stream.numbers import BACKGROUND_ROW, CALM_ROW, Channel
from pcacodec.kernels.jit import inline, kernel
from pcacodec.kernels.vector import Lanes, at, bitmask, convert, load, splat, store, where, wide

# A trace has the network's inputs in pairs, the linear error and the unit (in sixteenths), and 1 where these count.
TRACE_ROWS = INPUTS // 2 + 3


class Plane(NamedTuple):
    """How one plane is coded."""

    predictor: np.ndarray  # from `with_bases`
    top: int  # the largest value
    bound: int  # at most `top`
    start: int  # the value that surrounds the first sample
    background: int  # a value that has its own flag; negative for none
    favoured: int  # how many planes are before it, if it has favours, else 0


@inline
def choose_rows(bound: int, mean: Lanes, log_scale: Lanes, calm: Lanes, stirred: Lanes) -> tuple[Lanes, Lanes]:
    """Pick each sample's table and raw bits by its scale in steps, and by how far its mean is from a whole value."""
    size = min(max((log_scale >> 4) + 16, 0), 75)  # quarters of an octave
    off_centre = min(abs(((mean + 8) & 15) - 8), 0 if bound else 7) >> 1
    row = where(size < 20, size * 4 + off_centre, min(size, (size & 3) + 28) + 60)  # the largest octaves share rows
    return where(calm, min(stirred, 1) + CALM_ROW, row), where(calm, size * 0, max((size >> 2) - 4, 0))


@inline
def flag_rows(view: View, position: int, plane: Plane, mean: Lanes, log_scale: Lanes, calm: Lanes) -> Lanes:
    """The table of each sample's background flag, or 0 where no neighbour is background and there is no flag."""
    pattern = splat(np.int32(0), LANES)
    if plane.background < 0:
        return pattern
    for index in range(4):
        distance = abs(cell(view, NEAR_VALUE + index, position) + (MIDDLE - plane.background))
        pattern = where(distance <= plane.bound, pattern + (1 << index), pattern)
    if not bitmask(pattern > 0):
        return pattern
    away = abs(mean - 16 * plane.background)
    log_steps = logarithm(away + 1) - logarithm(splat(np.int32(32 * plane.bound + 16), LANES))
    remoteness = min(max((log_steps - log_scale + 128) >> 6, 0), 3)
    remoteness = where(calm, convert(away >= 16 * plane.bound + 8, np.int32) + 4, remoteness)
    return where(pattern > 0, pattern * 6 + remoteness + (BACKGROUND_ROW - 6), 0)


@inline
def _keep(view: View, layer: int, position: int, inside: Lanes, lanes: Lanes) -> None:
    index = position + at(view.offsets, layer)
    held = convert(min(max(lanes, -32768), 32767), np.int16)
    store(view.cells, index, where(inside, held, load(view.cells, index, LANES)))


@inline
def remember(
    view: View,
    position: int,
    inside: Lanes,
    value: Lanes,
    residual: Lanes,
    activity: Lanes,
    unit: Lanes,
    reciprocal: Lanes,
) -> None:
    """Fill the layers of the samples just coded."""
    around = splat(np.int32(2), LANES)
    for index in range(4):
        around += cell(view, NEAR_VALUE + index, position)
    _keep(view, VALUES, position, inside, value - MIDDLE)
    _keep(view, RESIDUALS, position, inside, residual)
    _keep(view, SURPRISES, position, inside, in_units(residual << 4, unit, reciprocal))
    _keep(view, ACTIVITY, position, inside, activity + (((abs(residual) << 4) - activity) >> 3))
    _keep(view, DETAILS, position, inside, value - MIDDLE - (around >> 2))


@inline
def _expect(
    writing: bool,
    view: View,
    plane: Plane,
    layers: Layers,
    diagonal: int,
    row: int,
    count: int,
    scratch: np.ndarray,
    place: int,
) -> tuple[Lanes, Lanes, Lanes]:
    """Fill the lists from `place` on, for a run of a diagonal from `row` down. Returns the end of a trace."""
    position, step = diagonal * view.pitch + row, 2 * plane.bound + 1
    linear = predict_linearly(view, position, plane.predictor, plane.top)
    near, activity = measure_errors(view, position, np.int32)
    unit, log_unit, reciprocal = local_unit(near, activity, step)
    calm = near + activity == 0  # no errors nearby: the network has nothing to go on, and flat areas decode faster
    counted = (lane_numbers() < count) & (near + activity > 0)
    mean, log_scale = linear, log_unit - logarithm(splat(np.int32(16 * step), LANES))
    if bitmask(counted):
        y, log_wider = lane_numbers() + row, logarithm(activity + 6 * step) - log_unit
        store_neighbours(view, position, linear, unit, reciprocal, scratch)
        store_circumstances(view, position, log_scale, log_wider, linear, y, y * -SKEW + diagonal, scratch)
        correction, widening = run_network(layers, scratch)
        correction = (min(max(correction, -1024), 1024) * unit + 32) >> 6
        mean = where(calm, linear, min(max(linear + correction, 0), plane.top << 4))
        log_scale += widening
    stirred = abs(cell(view, EARLIER_SURPRISE, position)) + abs(cell(view, EARLIER_SURPRISE + 1, position))
    rows, shifts = choose_rows(plane.bound, mean, log_scale, calm, stirred)
    flagged, original = (
        flag_rows(view, position, plane, mean, log_scale, calm),
        cell(view, VALUES, position) + MIDDLE,
    )
    flags = splat(np.int32(0), LANES)
    if writing:
        centre, sign, below, above = bearings(plane.top, plane.bound, mean)
        store(scratch, NUMBER_LIST + place, fold(original - centre, plane.bound, sign, min(below, above)))
        flags = convert((abs(original - plane.background) <= plane.bound) & (flagged > 0), np.int32)
    store(scratch, ROW_LIST + place, rows)
    store(scratch, SHIFT_LIST + place, shifts)
    store(scratch, FLAG_ROW_LIST + place, flagged)
    store(scratch, FLAG_LIST + place, flags)
    store(scratch, MEAN_LIST + place, mean)
    store(scratch, ACTIVITY_LIST + place, activity)
    store(scratch, UNIT_LIST + place, unit)
    store(scratch, RECIPROCAL_LIST + place, reciprocal)
    return (original << 4) - linear, unit, convert(counted & (flags == 0), np.int32)


@inline
def _find_favours(view: View, plane: Plane, position: int, scratch: np.ndarray, place: int) -> None:
    """List a run's places in the tables, and its sides: 1 for a mean below the centre, else 0, or -1 for no favours."""
    centre, sign, below, above = bearings(plane.top, plane.bound, load(scratch, MEAN_LIST + place, LANES))
    is_usable = (min(below, above) >= FAVOURED // 2) & (load(scratch, SHIFT_LIST + place, LANES) == 0)
    store(scratch, SIDE_LIST + place, where(is_usable, convert(sign < 0, np.int32), -1))
    before, earlier = cell(view, EARLIER_VALUE, position) + MIDDLE, cell(view, EARLIER_VALUE + 5, position) + MIDDLE
    places = places_of(
        centre + (sign >> 1) - (FAVOURED // 2 - 1),
        before,
        earlier if plane.favoured > 1 else before * 0,
        plane.favoured,
    )
    store(scratch, BY_HUE_LIST + place, places[0])
    store(scratch, BY_COLOUR_LIST + place, places[1])


@inline
def _settle(view: View, plane: Plane, position: int, count: int, scratch: np.ndarray, place: int) -> None:
    """Turn a run's numbers into values."""
    centre, sign, below, above = bearings(plane.top, plane.bound, load(scratch, MEAN_LIST + place, LANES))
    steps = unfold(load(scratch, NUMBER_LIST + place, LANES), sign, below, above)
    value = min(max(centre + steps * (2 * plane.bound + 1), 0), plane.top)
    value = where(load(scratch, FLAG_LIST + place, LANES) == 0, value, plane.background)
    unit, reciprocal = load(scratch, UNIT_LIST + place, LANES), load(scratch, RECIPROCAL_LIST + place, LANES)
    activity = load(scratch, ACTIVITY_LIST + place, LANES)
    remember(view, position, lane_numbers() < count, value, value - centre, activity, unit, reciprocal)


@inline
def pad_corners(view: View, start: int) -> None:
    pad_corner(view.cells, at(view.offsets, VALUES), view.pitch, start - MIDDLE)
    for layer in (RESIDUALS, ACTIVITY):
        pad_corner(view.cells, at(view.offsets, layer), view.pitch, wide(0))


@inline
def pad_diagonals(view: View, diagonal: int) -> None:
    for layer in (VALUES, RESIDUALS, ACTIVITY):
        pad_diagonal(view.cells, at(view.offsets, layer), view.pitch, view.height, view.width, diagonal)


@inline
def _trace_run(trace: np.ndarray, start: int, scratch: np.ndarray, outcome: tuple[Lanes, Lanes, Lanes]) -> None:
    for index in range(INPUTS // 2):
        store(trace, start + index * LANES, load(scratch, index * LANES, LANES))
    for index in range(3):
        store(trace, start + (INPUTS // 2 + index) * LANES, outcome[index])


@kernel
def code_samples(
    channel: Channel,
    favours: Favours,
    view: View,
    plane: Plane,
    layers: Layers,
    scratch: np.ndarray,
    trace: np.ndarray,
    spacing: int,
) -> None:
    """Write the plane that is in the grid, leaving its decoded values there, or read one into it.

    `scratch` has SCRATCH_SIZE int32. Training passes a (runs, TRACE_ROWS, LANES) int32 `trace`, which is filled
    from one run of samples in every `spacing`.
    """
    pad_corners(view, plane.start)
    runs = 0
    for diagonal in range(view.width + SKEW * (view.height - 1)):
        first_row, end_row = rows_of(view, diagonal)
        for first in range(first_row, end_row, LONGEST):
            end = min(first + LONGEST, end_row)
            for row in range(first, end, LANES):
                outcome = _expect(channel.writing, view, plane, layers, diagonal, row, end - row, scratch, row - first)
                if trace.size and runs % spacing == 0 and runs // spacing < len(trace):
                    _trace_run(trace, runs // spacing * TRACE_ROWS * LANES, scratch, outcome)
                if plane.favoured:
                    _find_favours(view, plane, diagonal * view.pitch + row, scratch, row - first)
                runs += 1
            if plane.favoured:
                code_favoured_lists(channel, favours, scratch, end - first)
            else:
                code_plain_lists(channel, scratch, end - first)
            for row in range(first, end, LANES):
                _settle(view, plane, diagonal * view.pitch + row, end - row, scratch, row - first)
        pad_diagonals(view, diagonal)
