"""A sample of a plane as a table of int16: a row for each tap and one for the target, and a column for each sample.

Differences that do not fit wrap around, and so count as outliers. Products with the table run in float32.
"""

import numpy as np

from pcacodec.coders.exact.grid import (
    BASE,
    LANES,
    MIDDLE,
    NEAR_VALUE,
    SKEW,
    TAP,
    VALUES,
    View,
    pad_corner,
    pad_diagonal,
    rows_of,
)
from pcacodec.kernels.jit import inline, kernel, routine
from pcacodec.kernels.vector import Lanes, at, convert, load, splat, store, total, where

_ROUGH_TAPS = 6  # the nearest ones


@kernel
def gather_columns(view: View, start: int, table: np.ndarray) -> int:
    """Fill columns from all over the plane, and then LANES of zeros. Returns how many come before those."""
    origin, length, cells = at(view.offsets, VALUES), table.shape[1], view.cells
    pad_corner(cells, origin, view.pitch, start - MIDDLE)
    passed = taken = 0
    for diagonal in range(view.width + SKEW * (view.height - 1)):
        first, end = rows_of(view, diagonal)
        for row in range(first, end, LANES):
            position, count = diagonal * view.pitch + row, min(LANES, end - row)
            passed += count
            jitter = taken * taken % 8191 % LANES  # a regular spacing would keep to a few rows
            if (taken + count + jitter) * view.height * view.width <= passed * (length - LANES):
                for tap in range(view.taps):
                    here = load(cells, position + at(view.offsets, TAP + tap), LANES)
                    store(
                        table, tap * length + taken, here - load(cells, position + at(view.offsets, BASE + tap), LANES)
                    )
                west = load(cells, position + at(view.offsets, NEAR_VALUE), LANES)
                store(table, view.taps * length + taken, load(cells, position + origin, LANES) - west)
                taken += count
        pad_diagonal(cells, origin, view.pitch, view.height, view.width, diagonal)
    for tap in range(view.taps + 1):
        store(table, tap * length + taken, splat(np.int16(0), LANES))
    return taken


@inline
def _floats(table: np.ndarray, row: int, column: int) -> Lanes:
    return convert(convert(load(table, row * table.shape[1] + column, LANES), np.int32), np.float32)


@routine
def combine_rows(table: np.ndarray, count: int, step: int, weights: np.ndarray, out: np.ndarray) -> None:
    """Each column's weighted sum. Here and below, LANES columns in every `step` take part."""
    for column in range(0, count, step):
        even = odd = splat(np.float32(0), LANES)
        for row in range(table.shape[0]):
            even, odd = odd, even + _floats(table, row, column) * at(weights, row)
        store(out, column, even + odd)


@routine
def combine_columns(table: np.ndarray, count: int, factors: np.ndarray, out: np.ndarray) -> None:
    """Each row's weighted mean."""
    for row in range(table.shape[0]):
        even = odd = splat(np.float32(0), LANES)
        for column in range(0, count, LANES):
            even, odd = odd, even + _floats(table, row, column) * load(factors, column, LANES)
        store(out, row, total(even + odd) / count)


@routine
def emphasize(table: np.ndarray, count: int, step: int, errors: np.ndarray, bound: int, out: np.ndarray) -> float:
    """For each column, one over the error expected of it; or 0 in a flat area, which suits any weights.

    Returns the mean square of a quantizer's noise, so emphasized.
    """
    all_errors = all_rough = telling = squares = splat(np.float32(0), LANES)
    for column in range(0, count, step):
        error, roughness = abs(load(errors, column, LANES)), splat(np.float32(0), LANES)
        for row in range(_ROUGH_TAPS):
            roughness += abs(_floats(table, row, column))
        store(out, column, roughness)
        all_errors, all_rough = all_errors + error, all_rough + roughness
        telling = where(error + roughness > 0, telling + 1, telling)
    floor = 0.6 * total(all_errors) / (total(telling) + 1) + 0.3 + 0.5 * bound
    per_roughness = total(all_errors) / (total(all_rough) + 1)
    for column in range(0, count, step):
        error, roughness = abs(load(errors, column, LANES)), load(out, column, LANES)
        expected = error * 0.25 + roughness * (0.5 * per_roughness) + 0.7 * floor
        typical = roughness * per_roughness
        expected = (expected + (error * error * 0.15 + typical * typical * 0.4 + floor * floor) / expected) * 0.5
        emphasis = where(error + roughness > 0, splat(np.float32(1), LANES) / expected, 0)
        store(out, column, emphasis)
        squares += emphasis * emphasis
    return bound * (bound + 1) / 3 * total(squares) * (step // LANES) / max(count, 1)


@routine
def scale_columns(table: np.ndarray, count: int, step: int, emphasis: np.ndarray, out: np.ndarray) -> None:
    """The columns that take part, side by side, each times its emphasis."""
    for column in range(0, count, step):
        root = load(emphasis, column, LANES)
        for row in range(table.shape[0]):
            store(out, row * out.shape[1] + column // step * LANES, _floats(table, row, column) * root)
