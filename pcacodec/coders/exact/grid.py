"""Planes laid out by diagonals, and the neighbours that prediction looks at.

Sample (y, x) is on diagonal x + 3 y. It depends on earlier diagonals only, so the samples of one diagonal, which lie
side by side in memory, are predicted together. Every neighbour is at a constant offset.
"""

import functools
from typing import NamedTuple

import numpy as np

from pcacodec.kernels.jit import inline, routine
from pcacodec.kernels.vector import at, store

LANES = 16
SKEW = 3
MIDDLE = 32768  # subtracted from values, so that every layer is int16
_MARGIN = 4  # of padding, in rows and columns

# The layers of a plane, and for how many planes each is kept.
# A surprise is a residual over its expected size, activity is a running mean of absolute residuals, and a detail is
# a value minus the mean of its neighbours.
VALUES, RESIDUALS, SURPRISES, ACTIVITY, DETAILS = range(5)
_KEPT = (3, 9, 3, 1, 13)

# Places, as (dy, dx).
_NEAR = [(0, -1), (-1, 0), (-1, 1), (-1, -1), (0, -2), (-2, 0), (-1, 2), (-2, 1), (-1, -2), (-2, -1), (-2, 2), (-2, -2)]
_FAR = [(0, -3), (-3, 0), (-3, 1), (-1, -3), (-2, 3), (-3, -1)]
_AROUND = [(0, 0), (-1, 0), (0, 1), (1, 0), (-1, 1), (-1, -1), (1, 1), (1, -1)]
_WEST, _HERE = (0, -1), (0, 0)

Cell = tuple[int, int, int, int]  # layer, planes back, dy, dx


def _cells(layer: int, back: int, places: list[tuple[int, int]]) -> list[Cell]:
    return [(layer, back, *place) for place in places]


# A tap is one cell minus another: a value minus the west value of its plane, or another layer's cell minus zero.
_TAPS = (
    _cells(VALUES, 0, _NEAR[1:] + _FAR)
    + _cells(VALUES, 1, [*_AROUND, (0, -2), (-2, 0)])
    + _cells(VALUES, 2, _AROUND[:6])
    + [(layer, back, *_HERE) for back in range(3, 13) for layer in (DETAILS, RESIDUALS) if back < _KEPT[layer]]
)
_BASES = [(VALUES, back if layer == VALUES else _KEPT[VALUES], *_WEST) for layer, back, _, _ in _TAPS]
_GROUPS = [
    [(layer, 0, *_HERE) for layer in range(len(_KEPT))],
    _TAPS,
    _BASES,
    _cells(VALUES, 0, _NEAR),
    _cells(RESIDUALS, 0, _NEAR[:10]),
    _cells(VALUES, 1, [_HERE, *_NEAR[:4]]) + _cells(VALUES, 2, [_HERE]),
    _cells(SURPRISES, 2, [_HERE]) + _cells(SURPRISES, 1, [_HERE, _WEST, *_AROUND[1:]]),
    _cells(ACTIVITY, 0, [_WEST, (-1, 0), (-1, 2), (-1, -1)]),
]
_LAYER, _BACK, _DY, _DX = np.concatenate(_GROUPS).T
TAPS = len(_TAPS)
OWN_TAPS = len(_NEAR + _FAR) - 1
BASED_TAPS = (
    0,
    OWN_TAPS,
    OWN_TAPS + 10,
    OWN_TAPS + 16,
)  # where the taps on each plane's values begin, and the last end
# Where each group begins in View.offsets.
_, TAP, BASE, NEAR_VALUE, NEAR_RESIDUAL, EARLIER_VALUE, EARLIER_SURPRISE, NEAR_ACTIVITY, _ = (
    sum(map(len, _GROUPS[:group])) for group in range(9)
)


class View(NamedTuple):
    """The grid as seen from the plane being coded. Sample (y, x) has position (x + SKEW y) pitch + y."""

    cells: np.ndarray  # int16
    offsets: np.ndarray  # int64: added to a position, they give indices into `cells`
    height: int
    width: int
    pitch: int
    taps: int  # how many lie in planes that exist


def grid_cells(height: int, width: int, channels: int) -> np.ndarray:
    """Room for a tile. The first layer stays zero, and stands in for planes that do not exist."""
    return np.zeros((1 + sum(min(channels, kept) for kept in _KEPT)) * _measures(height, width)[2], np.int16)


def view_of(cells: np.ndarray, height: int, width: int, channels: int, earlier: int) -> View:
    """The view from the plane that follows `earlier` coded ones."""
    offsets, pitch, taps = _offsets(height, width, channels, earlier)
    return View(cells, offsets, height, width, pitch, taps)


def values_of(view: View) -> np.ndarray:
    """The plane's values, minus MIDDLE, as a (height, width) window on the grid."""
    strides = 2 * (SKEW * view.pitch + 1), 2 * view.pitch
    return np.ndarray((view.height, view.width), np.int16, view.cells, 2 * int(view.offsets[VALUES]), strides)


def _measures(height: int, width: int) -> tuple[int, int, int]:
    """The room for one diagonal, the position of sample (0, 0) in a layer, and the size of a layer."""
    pitch = min(height, width // SKEW) + 2 * _MARGIN
    origin = (SKEW + 1) * _MARGIN * pitch + _MARGIN
    return pitch, origin, 2 * origin + (width + SKEW * height) * pitch + height + LANES


@functools.lru_cache(1024)
def _offsets(height: int, width: int, channels: int, earlier: int) -> tuple[np.ndarray, int, int]:
    pitch, origin, size = _measures(height, width)
    slots = np.minimum(channels, _KEPT)
    exists = np.minimum(earlier + 1, slots[_LAYER]) > _BACK
    slot = 1 + (slots.cumsum() - slots)[_LAYER] + (earlier - _BACK) % slots[_LAYER]
    return exists * slot * size + origin + (_DX + SKEW * _DY) * pitch + _DY, pitch, int(exists[TAP:BASE].sum())


@inline
def rows_of(view: View, diagonal: int) -> tuple[int, int]:
    """The first row that a diagonal crosses, and the one after its last."""
    return max(0, (diagonal - view.width + SKEW) // SKEW), min(view.height, diagonal // SKEW + 1)


@routine
def _fill(cells: np.ndarray, corner: int, pitch: int, rows: int, columns: int, value: int) -> None:
    for row in range(rows):
        for column in range(columns):
            store(cells, corner + (column + SKEW * row) * pitch + row, value)


@routine
def pad_corner(cells: np.ndarray, origin: int, pitch: int, value: int) -> None:
    """Give the first sample of a layer its neighbours."""
    _fill(cells, origin - 3 * (SKEW * pitch + 1) - 3 * pitch, pitch, 3, 7, value)
    _fill(cells, origin - 3 * pitch, pitch, 1, 3, value)


@routine
def pad_diagonal(cells: np.ndarray, origin: int, pitch: int, height: int, width: int, diagonal: int) -> None:
    """Copy the ends of a finished diagonal of one layer to the places outside the plane that they stand for."""
    down, start = SKEW * pitch + 1, origin + diagonal * pitch
    if diagonal < width:
        _fill(cells, start - 3 * down + pitch, pitch, 3, 4, at(cells, start))
    if diagonal % SKEW == 0 and diagonal < SKEW * height:
        left = start + diagonal // SKEW
        _fill(cells, left + down - 3 * pitch, pitch, 1, 3, at(cells, left))
    if diagonal >= width - 1 and (diagonal - width + 1) % SKEW == 0:
        right = start + (diagonal - width + 1) // SKEW
        _fill(cells, right + pitch, pitch, 1, 3, at(cells, right))
    if diagonal >= SKEW * (height - 1):
        _fill(cells, start + height - 1 + down, pitch, 1, 2, at(cells, start + height - 1))
