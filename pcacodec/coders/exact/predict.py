"""What is known of LANES samples of one diagonal: a linear prediction, the error to expect, the network's inputs.

Vectors have int32 lanes unless it is said. Values are in sixteenths where a name or comment says so;
the network works in 64ths.
"""

import itertools

import numpy as np

from pcacodec.coders.exact.grid import (
    BASE,
    BASED_TAPS,
    EARLIER_SURPRISE,
    EARLIER_VALUE,
    LANES,
    MIDDLE,
    NEAR_ACTIVITY,
    NEAR_RESIDUAL,
    NEAR_VALUE,
    TAP,
    View,
)
from pcacodec.coders.exact.network import store_pair
from pcacodec.kernels.jit import inline
from pcacodec.kernels.vector import Lanes, at, convert, gather, load, reinterpret, splat

PREDICTOR_BITS = 10
PREDICTOR_LIMIT = 1 << 15  # on the sum of a predictor's absolute weights: times 65535, it fits int32
LOG_UNIT_INPUT = 32

_RECIPROCALS = ((1 << 30) // np.arange(64, 128)).astype(np.int32)
_LANE = np.arange(LANES, dtype=np.int32)


def with_bases(weights: np.ndarray) -> np.ndarray:
    """A predictor for `predict_linearly`: the sum of the weights that share each base, then the weights."""
    each = weights.tolist()
    return np.array([*(sum(each[start:end]) for start, end in itertools.pairwise(BASED_TAPS)), *each], np.int32)


@inline
def narrow_cell(view: View, index: int, position: int) -> Lanes:
    """The cells at the view's offset number `index`, as the int16 that they are."""
    return load(view.cells, position + at(view.offsets, index), LANES)


@inline
def cell(view: View, index: int, position: int) -> Lanes:
    return convert(narrow_cell(view, index, position), np.int32)


@inline
def lane_numbers() -> Lanes:
    return load(_LANE, 0, LANES)


@inline
def logarithm(number: Lanes) -> Lanes:
    """64 log2 of 1 <= number < 2**24, straight between powers of two. The float32 is exact: it finds the top bit."""
    return (reinterpret(convert(number, np.float32), np.int32) >> 17) - 127 * 64


@inline
def predict_linearly(view: View, position: int, predictor: np.ndarray, top: int) -> Lanes:
    """The prediction in sixteenths, within 0..top. The sum may wrap on its way, but ends within int32."""
    weighted = splat(np.int32(0), LANES)
    for plane in range(3):
        weighted -= cell(view, BASE + BASED_TAPS[plane], position) * at(predictor, plane)
    for tap in range(view.taps):
        weighted += cell(view, TAP + tap, position) * at(predictor, 3 + tap)
    west = cell(view, NEAR_VALUE, position) + MIDDLE
    return min(max((west << 4) + (weighted >> (PREDICTOR_BITS - 4)), 0), top << 4)


@inline
def measure_errors(view: View, position: int, kind: type) -> tuple[Lanes, Lanes]:
    """Twelve times the mean absolute residual close by, and sixteen times that of a wider area, in lanes of a type."""
    near = abs(convert(narrow_cell(view, NEAR_RESIDUAL, position), kind))
    near += abs(convert(narrow_cell(view, NEAR_RESIDUAL + 1, position), kind))
    for index in range(10):
        near += abs(convert(narrow_cell(view, NEAR_RESIDUAL + index, position), kind))
    activity = near * 0
    for index in range(4):
        activity += convert(narrow_cell(view, NEAR_ACTIVITY + index, position), kind)
    return near, activity >> 2


@inline
def local_unit(near: Lanes, activity: Lanes, step: int) -> tuple[Lanes, Lanes, Lanes]:
    """The size of error to expect, in sixteenths and below 1.2 million; its logarithm; and 2**24 over it."""
    log_unit = logarithm(near + (activity >> 2) + 6 * step)
    exponent, fraction = log_unit >> 6, log_unit & 63
    return ((fraction + 64) << exponent) >> 6, log_unit, gather(_RECIPROCALS, fraction) >> exponent


@inline
def in_units(sixteenths: Lanes, unit: Lanes, reciprocal: Lanes) -> Lanes:
    return (min(max(sixteenths, unit * -16), unit << 4) * reciprocal + (1 << 17)) >> 18


@inline
def _store_differences(
    view: View,
    position: int,
    index: int,
    count: int,
    base: Lanes,
    unit: Lanes,
    reciprocal: Lanes,
    shift: int,
    scratch: np.ndarray,
    row: int,
) -> None:
    """Inputs from `count` pairs of cells, less a `base` that is in sixteenths."""
    for pair in range(count):
        even = in_units((cell(view, index + 2 * pair, position) << 4) - base, unit, reciprocal)
        odd = in_units((cell(view, index + 2 * pair + 1, position) << 4) - base, unit, reciprocal)
        store_pair(scratch, row + pair, even >> shift, odd >> shift)


@inline
def store_neighbours(
    view: View, position: int, linear: Lanes, unit: Lanes, reciprocal: Lanes, scratch: np.ndarray
) -> None:
    """Fill the first 32 inputs, which have signs."""
    earlier = cell(view, EARLIER_VALUE, position) << 4
    _store_differences(view, position, NEAR_VALUE, 6, linear - 16 * MIDDLE, unit, reciprocal, 0, scratch, 0)
    _store_differences(view, position, NEAR_RESIDUAL, 5, linear * 0, unit, reciprocal, 0, scratch, 6)
    _store_differences(view, position, EARLIER_VALUE + 1, 2, earlier, unit, reciprocal, 2, scratch, 11)
    for pair in range(3):
        index = EARLIER_SURPRISE + 2 * pair
        store_pair(scratch, 13 + pair, cell(view, index, position), cell(view, index + 1, position))


@inline
def store_circumstances(
    view: View,
    position: int,
    log_steps: Lanes,
    log_wider: Lanes,
    linear: Lanes,
    y: Lanes,
    x: Lanes,
    scratch: np.ndarray,
) -> None:
    """The other inputs, which tell how large errors and values are, and how near the plane's edges."""
    around = splat(np.int32(0), LANES)
    for index in range(2, 10):
        around += abs(cell(view, EARLIER_SURPRISE + index, position))
    surprises = abs(cell(view, EARLIER_SURPRISE, position)), abs(cell(view, EARLIER_SURPRISE + 1, position))
    store_pair(scratch, LOG_UNIT_INPUT // 2, log_steps >> 1, log_wider)
    store_pair(scratch, 17, (logarithm(linear + 16) - 640) >> 1, around >> 3)
    store_pair(scratch, 18, surprises[0], surprises[1])
    store_pair(scratch, 19, max(y * -64 + 192, 0), max(x * -64 + 192, 0))
