"""The loop over the samples of one plane. It is the same for writing and reading."""

from typing import NamedTuple

import numpy as np

from pcacodec.coders.exact.grid import (
    ACTIVITY,
    DETAILS,
    EARLIER_SURPRISE,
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
from pcacodec.coders.exact.numbers import BACKGROUND_ROW, CALM_ROW, Channel, code_number
from pcacodec.coders.exact.predict import (
    INPUTS,
    LOG_UNIT_INPUT,
    OUTPUTS,
    SCRATCH_ROWS,
    Layers,
    cell,
    in_units,
    lane_numbers,
    local_unit,
    logarithm,
    measure_errors,
    predict_linearly,
    run_network,
    store_neighbours,
)
from pcacodec.kernels.jit import inline, kernel
from pcacodec.kernels.vector import Lanes, at, bitmask, convert, load, splat, store, where, wide

# Rows of the scratch array that pass between the vector code and the entropy coder.
_ROW, _SHIFT, _NUMBER, _FLAG_ROW, _FLAG = ((SCRATCH_ROWS + row) * LANES for row in range(5))
SCRATCH_SIZE = _FLAG + LANES
# A trace has the network's inputs and then the linear error, the unit (both in sixteenths) and 1 where these count.
TRACE_ROWS = INPUTS + 3


class Plane(NamedTuple):
    """How one plane is coded."""

    predictor: np.ndarray  # (TAPS,) int32
    top: int  # the largest value
    bound: int  # at most `top`
    start: int  # the value that surrounds the first sample
    background: int  # a value that has its own flag; negative for none


@inline
def _store_circumstances(
    scratch: np.ndarray, log_steps: Lanes, log_wider: Lanes, linear: Lanes, y: Lanes, x: Lanes
) -> None:
    """The inputs that tell how large errors and values are, and how near the plane's edges."""
    store(scratch, LOG_UNIT_INPUT * LANES, log_steps >> 1)
    store(scratch, 33 * LANES, log_wider)
    store(scratch, 34 * LANES, (logarithm(linear + 16) - 640) >> 1)
    store(scratch, 38 * LANES, max(y * -64 + 192, 0))
    store(scratch, 39 * LANES, max(x * -64 + 192, 0))


@inline
def _choose_rows(
    view: View, position: int, plane: Plane, mean: Lanes, log_scale: Lanes, calm: Lanes, scratch: np.ndarray
) -> None:
    """Pick each sample's table and raw bits by its scale in steps, and by how far its mean is from a whole value."""
    size = min(max((log_scale >> 4) + 16, 0), 75)  # quarters of an octave
    off_centre = min(abs(((mean + 8) & 15) - 8), 0 if plane.bound else 7) >> 1
    row = where(size < 20, size * 4 + off_centre, min(size, (size & 3) + 28) + 60)  # the largest octaves share rows
    stirred = abs(cell(view, EARLIER_SURPRISE, position)) + abs(cell(view, EARLIER_SURPRISE + 1, position))
    store(scratch, _ROW, where(calm, min(stirred, 1) + CALM_ROW, row))
    store(scratch, _SHIFT, where(calm, splat(np.int32(0), LANES), max((size >> 2) - 4, 0)))


@inline
def _flag_rows(view: View, position: int, plane: Plane, mean: Lanes, log_scale: Lanes, calm: Lanes) -> Lanes:
    """The table of each sample's background flag, or 0 where no neighbour is background and there is no flag."""
    pattern = splat(np.int32(0), LANES)
    if plane.background < 0:
        return pattern
    for index in range(4):
        distance = abs(cell(view, NEAR_VALUE + index, position) + (MIDDLE - plane.background))
        pattern = where(distance <= plane.bound, pattern + (1 << index), pattern)
    away = abs(mean - 16 * plane.background)
    log_steps = logarithm(away + 1) - logarithm(splat(np.int32(32 * plane.bound + 16), LANES))
    remoteness = min(max((log_steps - log_scale + 128) >> 6, 0), 3)
    remoteness = where(calm, convert(away >= 16 * plane.bound + 8, np.int32) + 4, remoteness)
    return where(pattern > 0, pattern * 6 + remoteness + (BACKGROUND_ROW - 6), 0)


@inline
def _fold(error: Lanes, bound: int, sign: Lanes, room: Lanes) -> Lanes:
    """Number the errors 0, 1, -1, 2, ... steps in the direction of `sign`, and on one side only beyond `room`."""
    # Exact: the quotient is further from a whole number than float32 can err.
    steps = convert((convert(abs(error) + bound, np.float32) + 0.5) / (2 * bound + 1), np.int32)
    number = steps + min(steps, room)
    return where((error * sign > 0) & (steps <= room), max(number - 1, 0), number)


@inline
def _unfold(number: Lanes, sign: Lanes, below: Lanes, above: Lanes) -> Lanes:
    """The error in steps. A number that no encoder writes counts as the largest."""
    room = min(below, above)
    both_sides = ((number + 1) >> 1) * sign * ((number & 1) * 2 - 1)
    one_side = min(number, below + above) - room
    return where(number <= room * 2, both_sides, where(above > below, one_side, one_side * -1))


@inline
def _code_values(
    channel: Channel, plane: Plane, original: Lanes, mean: Lanes, count: int, scratch: np.ndarray
) -> Lanes:
    """Write or read the first `count` lanes, and return their decoded values."""
    step, centre = 2 * plane.bound + 1, (mean + 8) >> 4
    sign = ((mean - (centre << 4)) >> 31) | 1
    per_step = ((1 << 15) + step - 1) // step  # rounded up, so no error is more steps than `below` or `above`
    below = ((centre + plane.bound) * per_step) >> 15
    above = ((centre * -1 + (plane.top + plane.bound)) * per_step) >> 15
    store(scratch, _FLAG, splat(np.int32(0), LANES))
    if channel.writing:
        store(scratch, _NUMBER, _fold(original - centre, plane.bound, sign, min(below, above)))
        is_background = (abs(original - plane.background) <= plane.bound) & (load(scratch, _FLAG_ROW, LANES) > 0)
        store(scratch, _FLAG, convert(is_background, np.int32))
    state, position = at(channel.cursor, 0), at(channel.cursor, 1)
    for lane in range(count):
        flag_row = wide(at(scratch, _FLAG_ROW + lane))
        if flag_row:
            flag, state, position = code_number(channel, state, position, flag_row, 0, wide(at(scratch, _FLAG + lane)))
            store(scratch, _FLAG + lane, flag)
            if flag:
                continue
        row, shift = wide(at(scratch, _ROW + lane)), wide(at(scratch, _SHIFT + lane))
        number, state, position = code_number(channel, state, position, row, shift, wide(at(scratch, _NUMBER + lane)))
        store(scratch, _NUMBER + lane, number)
    store(channel.cursor, 0, state)
    store(channel.cursor, 1, position)
    value = min(max(centre + _unfold(load(scratch, _NUMBER, LANES), sign, below, above) * step, 0), plane.top)
    return where(load(scratch, _FLAG, LANES) == 0, value, plane.background)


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
def _code_run(
    channel: Channel, view: View, plane: Plane, layers: Layers, diagonal: int, row: int, count: int, scratch: np.ndarray
) -> tuple[Lanes, Lanes, Lanes]:
    """Code `count` samples of a diagonal, from `row` down. Returns the last three rows of a trace."""
    position, step = diagonal * view.pitch + row, 2 * plane.bound + 1
    inside = lane_numbers() < count
    linear = predict_linearly(view, position, plane.predictor, plane.top)
    near, activity = measure_errors(view, position)
    unit, log_unit, reciprocal = local_unit(near, activity, step)
    calm = near + activity == 0  # no errors nearby: the network has nothing to go on, and flat areas decode faster
    mean, log_scale = linear, log_unit - logarithm(splat(np.int32(16 * step), LANES))
    if bitmask(inside) & ~bitmask(calm):
        y = lane_numbers() + row
        store_neighbours(view, position, linear, unit, reciprocal, scratch)
        _store_circumstances(
            scratch, log_scale, logarithm(activity + 6 * step) - log_unit, linear, y, y * -SKEW + diagonal
        )
        run_network(layers.widths, layers.weights, layers.biases, scratch)
        correction = (min(max(load(scratch, OUTPUTS * LANES, LANES), -1024), 1024) * unit + 32) >> 6
        mean = where(calm, linear, min(max(linear + correction, 0), plane.top << 4))
        log_scale += load(scratch, (OUTPUTS + 1) * LANES, LANES)
    _choose_rows(view, position, plane, mean, log_scale, calm, scratch)
    store(scratch, _FLAG_ROW, _flag_rows(view, position, plane, mean, log_scale, calm))
    original = cell(view, VALUES, position) + MIDDLE
    value = _code_values(channel, plane, original, mean, count, scratch)
    remember(view, position, inside, value, value - ((mean + 8) >> 4), activity, unit, reciprocal)
    counted = inside & (near + activity > 0) & (load(scratch, _FLAG, LANES) == 0)
    return (original << 4) - linear, unit, convert(counted, np.int32)


@inline
def pad_corners(view: View, start: int) -> None:
    pad_corner(view.cells, at(view.offsets, VALUES), view.pitch, start - MIDDLE)
    for layer in (RESIDUALS, ACTIVITY):
        pad_corner(view.cells, at(view.offsets, layer), view.pitch, wide(0))


@inline
def pad_diagonals(view: View, diagonal: int) -> None:
    for layer in (VALUES, RESIDUALS, ACTIVITY):
        pad_diagonal(view.cells, at(view.offsets, layer), view.pitch, view.height, view.width, diagonal)


@kernel
def code_samples(
    channel: Channel, view: View, plane: Plane, layers: Layers, scratch: np.ndarray, trace: np.ndarray, spacing: int
) -> None:
    """Write the plane that is in the grid, leaving its decoded values there, or read one into it.

    `scratch` has SCRATCH_SIZE int32. Training passes a (runs, TRACE_ROWS, LANES) int32 `trace`, which is filled
    from one run of samples in every `spacing`.
    """
    pad_corners(view, plane.start)
    runs = traced = 0
    for diagonal in range(view.width + SKEW * (view.height - 1)):
        first, end = rows_of(view, diagonal)
        for row in range(first, end, LANES):
            outcome = _code_run(channel, view, plane, layers, diagonal, row, min(LANES, end - row), scratch)
            if traced < trace.size and runs % spacing == 0:
                for index in range(INPUTS):
                    store(trace, traced + index * LANES, load(scratch, index * LANES, LANES))
                for index in range(3):
                    store(trace, traced + (INPUTS + index) * LANES, outcome[index])
                traced += TRACE_ROWS * LANES
            runs += 1
        pad_diagonals(view, diagonal)
