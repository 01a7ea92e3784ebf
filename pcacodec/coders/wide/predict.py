"""For a run of samples on a diagonal: their likely values, and the likely size of the errors."""

import numpy as np

from pcacodec.coders.wide.header import INNER, PlaneSetup
from pcacodec.coders.wide.window import LANES, MOST_TAPS, NO_TREND, TAPS, Window, nearby
from pcacodec.kernels.jit import inline
from pcacodec.kernels.vector import Lanes, at, reinterpret, splat, where

OCTAVE_BITS = 8  # a logarithm counts 256 to a doubling
_MOST_SURPRISE = 2047
# The places (dy, dx) of the errors that tell the size of the next, by their weight.
_NEAR_PLACES = {
    16: [(0, -1)],
    12: [(-1, 0)],
    6: [(-1, -1), (-1, 1), (0, -2), (-2, 0)],
    3: [(-1, -2), (-1, 2), (-2, -1), (-2, 1)],
}
_NEAR_ERRORS = np.array([(weight, *place) for weight, places in _NEAR_PLACES.items() for place in places])


@inline
def _or_else(values: Lanes, others: Lanes) -> Lanes:
    return where(values == values, values, others)


@inline
def inner_guesses(window: Window, plane: PlaneSetup, header: np.ndarray, diagonal: int, row: int) -> Lanes:
    """NaN where a tap that has weight is at a gap or outside the tile."""
    base = north = nearby(window, window.values, 0, diagonal, row, -1, 0)
    sums, last = (north - plane.middle) * at(header, INNER + 1), 0
    for index in range(plane.taps):
        weight, tap = at(header, INNER + 2 + index), 3 * (plane.references * MOST_TAPS + index)
        if weight:
            source, dy, dx = at(TAPS, tap), at(TAPS, tap + 1), at(TAPS, tap + 2)
            if source != last:
                base, last = nearby(window, window.values, source, diagonal, row, -1 if source == 0 else 0, 0), source
            sums += (nearby(window, window.values, source, diagonal, row, dy, dx) - base) * weight
    return north + sums


@inline
def _stand_ins(window: Window, source: int, diagonal: int, row: int) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """A plane's north-west, north, north-east and west, with others in the places at which plane 0 has no value."""
    own_corner = nearby(window, window.values, 0, diagonal, row, -1, -1)
    own_north = nearby(window, window.values, 0, diagonal, row, -1, 0)
    own_east = nearby(window, window.values, 0, diagonal, row, -1, 1)
    own_west = nearby(window, window.values, 0, diagonal, row, 0, -1)
    corner = nearby(window, window.values, source, diagonal, row, -1, -1)
    east = nearby(window, window.values, source, diagonal, row, -1, 1)
    west = nearby(window, window.values, source, diagonal, row, 0, -1)
    other = where(own_west == own_west, west, where(own_east == own_east, east, corner))
    north = where(own_north == own_north, nearby(window, window.values, source, diagonal, row, -1, 0), other)
    west = where(own_west == own_west, west, north)
    return where(own_corner == own_corner, corner, north), north, where(own_east == own_east, east, north), west


@inline
def rim_guesses(window: Window, plane: PlaneSetup, header: np.ndarray, diagonal: int, row: int) -> Lanes:
    """By the nearest taps only, with stand-ins for those that are missing."""
    zeros, weight = splat(0.0, LANES), plane.rim + 2
    corner, north, east, west = _stand_ins(window, 0, diagonal, row)
    base = _or_else(north, splat(plane.middle, LANES))
    sums = (base - plane.middle) * at(header, plane.rim + 1)
    for values in (corner, east, west):
        sums += _or_else(values - base, zeros) * at(header, weight)
        weight += 1
    for source in range(1, plane.references + 1):
        here = nearby(window, window.values, source, diagonal, row, 0, 0)
        for values in _stand_ins(window, source, diagonal, row):
            sums += _or_else(values - here, zeros) * at(header, weight)
            weight += 1
        for dy, dx in ((0, 1), (1, -1), (1, 0), (1, 1)):
            values = nearby(window, window.values, source, diagonal, row, dy, dx)
            sums += _or_else(values - here, zeros) * at(header, weight)
            weight += 1
    return base + sums


@inline
def logarithms(errors: Lanes) -> Lanes:
    """Of positive float32, to base 2: exact at powers of two, and straight between them."""
    return (reinterpret(errors, np.int32) >> 23 - OCTAVE_BITS) - (127 << OCTAVE_BITS)


@inline
def surprises(errors: Lanes, trend: Lanes) -> Lanes:
    return min(max(logarithms(errors) - trend, -_MOST_SURPRISE), _MOST_SURPRISE)


@inline
def trends(window: Window, diagonal: int, row: int) -> Lanes:
    """The logarithm of errors' size over a wide area."""
    west = nearby(window, window.trends, 0, diagonal, row, 0, -1)
    north = nearby(window, window.trends, 0, diagonal, row, -1, 0)
    west = where(west != NO_TREND, west, where(north != NO_TREND, north, 0))
    ahead = nearby(window, window.trends, 0, diagonal, row, -1, 2)
    return west + where(ahead != NO_TREND, ahead, west) >> 1


@inline
def near_surprises(window: Window, diagonal: int, row: int, trend: Lanes) -> Lanes:
    """By how much the nearest errors exceed the trend."""
    sums = weights = splat(np.float32(0), LANES)
    for index in range(len(_NEAR_ERRORS)):
        weight, dy, dx = at(_NEAR_ERRORS, 3 * index), at(_NEAR_ERRORS, 3 * index + 1), at(_NEAR_ERRORS, 3 * index + 2)
        errors = nearby(window, window.errors, 0, diagonal, row, dy, dx)
        sums += errors * weight
        weights += where(errors > 0, splat(np.float32(weight), LANES), 0)
    return where(weights > 0, surprises(sums / weights, trend), 0)
