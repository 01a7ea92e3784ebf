"""The latest diagonals of a plane, and the taps in them that a prediction weighs.

Sample (y, x) is on diagonal x + SKEW y. It depends on earlier diagonals only, so the samples of one diagonal, which
lie side by side here, are predicted together.
"""

from typing import NamedTuple

import numpy as np

from pcacodec.kernels.jit import inline, routine
from pcacodec.kernels.vector import Lanes, at, load, splat, store

LANES, SKEW = 16, 3
DIAGONALS = 32  # that are kept, each in its turn
LONGEST_REACH, MOST_REFERENCES = 3, 2
LEAD = 2 * SKEW + 2  # diagonals by which references are laid ahead
NO_TREND = -(1 << 30)


def _ring(radius: int) -> list[tuple[int, int]]:
    """The (dy, dx) at this distance along either axis, in reading order."""
    span = range(-radius, radius + 1)
    return [(dy, dx) for dy in span for dx in span if max(abs(dy), abs(dx)) == radius]


# The places that each reach adds: in the plane itself, where they are taken less the north; and in each reference,
# where they are taken less the sample's own place.
_OWN = [
    [(dy, dx) for dy, dx in _ring(radius) if dx + SKEW * dy < 0 >= dy and (dy, dx) != (-1, 0)] for radius in (1, 2, 3)
]
_REFERRED = [_ring(1), [place for place in _ring(2) if 0 in place], [place for place in _ring(2) if 0 not in place]]


def _taps(references: int, reach: int) -> list[tuple[int, int, int]]:
    rings = [[_OWN[ring], *[_REFERRED[ring]] * references] for ring in range(reach)]
    return [(plane, *place) for ring in rings for plane, places in enumerate(ring) for place in places]


# By the number of references: how many taps each reach has, and the plane, dy and dx of each.
TAP_COUNTS = np.array(
    [[len(_taps(n, reach)) for reach in range(LONGEST_REACH + 1)] for n in range(MOST_REFERENCES + 1)]
)
MOST_TAPS = int(TAP_COUNTS.max())
TAPS = np.array([np.resize(_taps(n, LONGEST_REACH), (MOST_TAPS, 3)) for n in range(MOST_REFERENCES + 1)])


class Window(NamedTuple):
    """Each array has planes of DIAGONALS diagonals, in which row y is at LANES + y."""

    values: np.ndarray  # float64: the plane, then its references. NaN at gaps and outside the tile.
    errors: np.ndarray  # float32: of predictions, in units of the first error. 0 where there was none.
    trends: np.ndarray  # int32: running means of the logarithm of nearby errors
    kinds: np.ndarray  # int32
    height: int
    width: int
    pitch: int


@inline
def rows_of(window: Window, diagonal: int) -> tuple[int, int]:
    """The first row that a diagonal crosses, and the one after its last."""
    first = min(max(0, (diagonal - window.width + SKEW) // SKEW), window.height)
    return first, max(min(window.height, diagonal // SKEW + 1), first)


@inline
def place_of(window: Window, plane: int, diagonal: int, row: int) -> int:
    return (plane * DIAGONALS + (diagonal & DIAGONALS - 1)) * window.pitch + LANES + row


@inline
def nearby(window: Window, cells: np.ndarray, plane: int, diagonal: int, row: int, dy: int, dx: int) -> Lanes:
    """For a run of samples from `row` down, what lies at (dy, dx) from each."""
    return load(cells, place_of(window, plane, diagonal + dx + SKEW * dy, row + dy), LANES)


@routine
def lay(window: Window, plane: int, diagonal: int, numbers: np.ndarray, channel: int) -> None:
    """Fill a diagonal from a channel of (H, W, C) numbers."""
    (first, end), channels, start = rows_of(window, diagonal), numbers.shape[2], place_of(window, plane, diagonal, 0)
    for row in range(first, end):
        store(window.values, start + row, at(numbers, (row * (window.width - SKEW) + diagonal) * channels + channel))
    for row in (first - LANES, end):
        store(window.values, start + row, splat(np.nan, LANES))


@routine
def close_diagonal(window: Window, diagonal: int, numbers: np.ndarray, channel: int, keep: bool) -> None:
    """Mark what lies beyond its ends. With `keep`, its values go to a channel of (H, W, C) numbers."""
    (first, end), channels, start = rows_of(window, diagonal), numbers.shape[2], place_of(window, 0, diagonal, 0)
    for row in range(first, end if keep else first):
        store(numbers, (row * (window.width - SKEW) + diagonal) * channels + channel, at(window.values, start + row))
    for row in (first - LANES, end):
        store(window.values, start + row, splat(np.nan, LANES))
        store(window.errors, start + row, splat(np.float32(0), LANES))
        store(window.trends, start + row, splat(np.int32(NO_TREND), LANES))
        store(window.kinds, start + row, splat(np.int32(0), LANES))


@routine
def clear(window: Window) -> None:
    for index in range(window.values.size):
        store(window.values, index, np.nan)
    for index in range(window.errors.size):
        store(window.errors, index, 0)
        store(window.trends, index, NO_TREND)
        store(window.kinds, index, 0)
