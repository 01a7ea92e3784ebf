"""The mean and scale of LANES samples of one diagonal: a linear prediction, corrected by a small network.

Every vector has int32 lanes. Values are in sixteenths where a name or comment says so; the network works in 64ths.
"""

from typing import NamedTuple

import numpy as np

from pcacodec.coders.exact.grid import (
    BASE,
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
from pcacodec.kernels.jit import inline, routine
from pcacodec.kernels.vector import Lanes, at, convert, gather, load, multiply_pairs, reinterpret, splat, store, where

PREDICTOR_BITS = 10
PREDICTOR_LIMIT = 1 << 15  # on the sum of a predictor's absolute weights: times 65535, it fits int32
NETWORK_BITS = 9
NETWORK_LIMIT = 1 << 18  # on the sum of a unit's absolute weights: times 4095, plus the bias, it fits int32
GROUP = 8  # layers are as wide as a multiple of this
WIDEST = 128
INPUTS = 40
LOG_UNIT_INPUT = 32

# A scratch array has rows of LANES. It begins with the inputs; then come a layer's outputs, and its inputs in pairs.
OUTPUTS = INPUTS
_PAIRS = OUTPUTS + WIDEST
SCRATCH_ROWS = _PAIRS + WIDEST // 2

_RECIPROCALS = ((1 << 30) // np.arange(64, 128)).astype(np.int32)
_LANE = np.arange(LANES, dtype=np.int32)


class Layers(NamedTuple):
    """A network, packed for `run_network`."""

    widths: np.ndarray  # int64: the inputs, then each layer
    weights: np.ndarray  # int32, each a pair of int16: by layer, group of units, pair of inputs, unit
    biases: np.ndarray  # int32, by layer and unit


@inline
def cell(view: View, index: int, position: int) -> Lanes:
    """The cells at the view's offset number `index`."""
    return convert(load(view.cells, position + at(view.offsets, index), LANES), np.int32)


@inline
def lane_numbers() -> Lanes:
    return load(_LANE, 0, LANES)


@inline
def logarithm(number: Lanes) -> Lanes:
    """64 log2 of 1 <= number < 2**24, straight between powers of two."""
    exponent, mantissa = splat(np.int32(30), LANES), number
    for places in (16, 8, 4, 2, 1):
        small = mantissa < 1 << (31 - places)
        exponent, mantissa = where(small, exponent - places, exponent), where(small, mantissa << places, mantissa)
    return (exponent << 6) + (mantissa >> 24) - 64


@inline
def predict_linearly(view: View, position: int, predictor: np.ndarray, top: int) -> Lanes:
    """The prediction in sixteenths, within 0..top."""
    weighted = splat(np.int32(0), LANES)
    for tap in range(view.taps):
        weighted += (cell(view, TAP + tap, position) - cell(view, BASE + tap, position)) * at(predictor, tap)
    west = cell(view, NEAR_VALUE, position) + MIDDLE
    return min(max((west << 4) + (weighted >> (PREDICTOR_BITS - 4)), 0), top << 4)


@inline
def measure_errors(view: View, position: int) -> tuple[Lanes, Lanes]:
    """Twelve times the mean absolute residual close by, and sixteen times that of a wider area."""
    near = abs(cell(view, NEAR_RESIDUAL, position)) + abs(cell(view, NEAR_RESIDUAL + 1, position))
    for index in range(10):
        near += abs(cell(view, NEAR_RESIDUAL + index, position))
    activity = splat(np.int32(0), LANES)
    for index in range(4):
        activity += cell(view, NEAR_ACTIVITY + index, position)
    return near, activity >> 2


@inline
def local_unit(near: Lanes, activity: Lanes, step: int) -> tuple[Lanes, Lanes, Lanes]:
    """The size of error to expect, in sixteenths and below 1.2 million; its logarithm; and 2**24 over it."""
    log_unit = logarithm(near + (activity >> 2) + 6 * step)
    exponent, fraction = log_unit >> 6, log_unit & 63
    return ((fraction + 64) << exponent) >> 6, log_unit, gather(_RECIPROCALS, fraction) >> exponent


@inline
def in_units(sixteenths: Lanes, unit: Lanes, reciprocal: Lanes) -> Lanes:
    """A difference over the unit, in 64ths, at most 1024 either way."""
    return (min(max(sixteenths, unit * -16), unit << 4) * reciprocal + (1 << 17)) >> 18


@inline
def store_neighbours(
    view: View, position: int, linear: Lanes, unit: Lanes, reciprocal: Lanes, scratch: np.ndarray
) -> None:
    """Fill the first 32 inputs, which have signs, and the three sizes that follow the logarithms."""
    for index in range(12):
        difference = ((cell(view, NEAR_VALUE + index, position) + MIDDLE) << 4) - linear
        store(scratch, index * LANES, in_units(difference, unit, reciprocal))
    for index in range(10):
        residual = cell(view, NEAR_RESIDUAL + index, position) << 4
        store(scratch, (12 + index) * LANES, in_units(residual, unit, reciprocal))
    for index in range(4):
        difference = (cell(view, EARLIER_VALUE + 1 + index, position) - cell(view, EARLIER_VALUE, position)) << 4
        store(scratch, (22 + index) * LANES, in_units(difference, unit, reciprocal) >> 2)
    for index in range(6):
        store(scratch, (26 + index) * LANES, cell(view, EARLIER_SURPRISE + index, position))
    around = splat(np.int32(0), LANES)
    for index in range(2, 10):
        around += abs(cell(view, EARLIER_SURPRISE + index, position))
    store(scratch, 35 * LANES, around >> 3)
    for index in range(2):
        store(scratch, (36 + index) * LANES, abs(cell(view, EARLIER_SURPRISE + index, position)))


@inline
def _weigh(pair: Lanes, weights: np.ndarray, index: int) -> Lanes:
    return multiply_pairs(pair, reinterpret(splat(at(weights, index), LANES), np.int16))


@routine
def run_network(widths: np.ndarray, weights: np.ndarray, biases: np.ndarray, scratch: np.ndarray) -> None:
    """From the inputs in `scratch` to the rows from OUTPUTS on. Each lane is another sample."""
    source, floor, weight, bias = 0, -4095, 0, 0
    for layer in range(widths.size - 1):
        pairs = at(widths, layer) >> 1
        for index in range(pairs):
            even = min(max(load(scratch, (source + 2 * index) * LANES, LANES), floor), 4095)
            odd = min(max(load(scratch, (source + 2 * index + 1) * LANES, LANES), floor), 4095)
            store(scratch, (_PAIRS + index) * LANES, (even & 0xFFFF) | (odd << 16))
        for group in range(at(widths, layer + 1) // GROUP):
            a = b = c = d = e = f = g = h = splat(np.int32(0), LANES)  # eight sums that stay in registers
            for index in range(pairs):
                pair = reinterpret(load(scratch, (_PAIRS + index) * LANES, LANES), np.int16)
                a, b = a + _weigh(pair, weights, weight), b + _weigh(pair, weights, weight + 1)
                c, d = c + _weigh(pair, weights, weight + 2), d + _weigh(pair, weights, weight + 3)
                e, f = e + _weigh(pair, weights, weight + 4), f + _weigh(pair, weights, weight + 5)
                g, h = g + _weigh(pair, weights, weight + 6), h + _weigh(pair, weights, weight + 7)
                weight += GROUP
            row = OUTPUTS + group * GROUP
            for weighted in (a, b, c, d, e, f, g, h):
                store(scratch, row * LANES, (weighted + at(biases, bias)) >> NETWORK_BITS)
                row, bias = row + 1, bias + 1
        source, floor = OUTPUTS, 0
