"""The small network, run on LANES samples at once. Its numbers pass from layer to layer as pairs of int16."""

from typing import NamedTuple

import numpy as np

from pcacodec.coders.exact.grid import LANES
from pcacodec.kernels.jit import HAS_WIDE_REGISTERS, inline
from pcacodec.kernels.vector import Lanes, at, load, multiply_pairs, reinterpret, splat, store

NETWORK_BITS = 9
NETWORK_LIMIT = 1 << 18  # on the sum of a unit's absolute weights: times 4095, plus the bias, it fits int32
INPUTS, WIDEST, FAN_OUT = 40, 128, 2  # the outputs are the correction to the mean, and that to the scale
GROUP = 8 if HAS_WIDE_REGISTERS else 4  # units whose sums fit the registers together
PAIR_ROWS = INPUTS // 2 + WIDEST  # of LANES, in a scratch array: the inputs, then each hidden layer


class Layers(NamedTuple):
    """A network, packed for `run_network`."""

    widths: np.ndarray  # int64: the inputs, then each hidden layer
    weights: np.ndarray  # int32, each a pair of int16: by layer, group of units, pair of inputs, unit
    biases: np.ndarray  # int32, by layer and unit


def pack_weights(weights: np.ndarray) -> np.ndarray:
    """One layer's (inputs, units) weights, as `Layers` has them."""
    group = min(GROUP, weights.shape[1])
    by_group = weights.reshape(-1, 2, weights.shape[1] // group, group).transpose(2, 0, 3, 1)
    return by_group.ravel().astype(np.int16).view(np.int32)


@inline
def store_pair(scratch: np.ndarray, row: int, even: Lanes, odd: Lanes) -> None:
    store(scratch, row * LANES, (even & 0xFFFF) | (odd << 16))


@inline
def _weigh(pair: Lanes, weights: np.ndarray, index: int) -> Lanes:
    return multiply_pairs(pair, reinterpret(splat(at(weights, index), LANES), np.int16))


@inline
def _rectify(scratch: np.ndarray, row: int, even: Lanes, odd: Lanes) -> None:
    even, odd = min(max(even >> NETWORK_BITS, 0), 4095), min(max(odd >> NETWORK_BITS, 0), 4095)
    store(scratch, row * LANES, even | (odd << 16))


@inline
def _two_biases(layers: Layers, unit: int) -> tuple[Lanes, Lanes]:
    return splat(at(layers.biases, unit), LANES), splat(at(layers.biases, unit + 1), LANES)


@inline
def run_network(layers: Layers, scratch: np.ndarray) -> tuple[Lanes, Lanes]:
    """From the pairs of inputs that begin `scratch` to the two outputs. Each lane is another sample."""
    weights, first, end, weight, unit = layers.weights, 0, at(layers.widths, 0) >> 1, 0, 0
    for layer in range(1, 3):
        row = max(end, INPUTS // 2)
        start = row
        for _ in range(at(layers.widths, layer) // GROUP):
            (a, b), (c, d) = _two_biases(layers, unit), _two_biases(layers, unit + 2)
            (e, f), (g, h) = _two_biases(layers, unit + GROUP - 4), _two_biases(layers, unit + GROUP - 2)
            for index in range(first, end):
                pair = reinterpret(load(scratch, index * LANES, LANES), np.int16)
                a, b = a + _weigh(pair, weights, weight), b + _weigh(pair, weights, weight + 1)
                c, d = c + _weigh(pair, weights, weight + 2), d + _weigh(pair, weights, weight + 3)
                if GROUP > 4:
                    e, f = e + _weigh(pair, weights, weight + 4), f + _weigh(pair, weights, weight + 5)
                    g, h = g + _weigh(pair, weights, weight + 6), h + _weigh(pair, weights, weight + 7)
                weight += GROUP
            _rectify(scratch, row, a, b)
            _rectify(scratch, row + 1, c, d)
            if GROUP > 4:
                _rectify(scratch, row + 2, e, f)
                _rectify(scratch, row + 3, g, h)
            row, unit = row + GROUP // 2, unit + GROUP
        first, end = start, row
    a, b = _two_biases(layers, unit)
    for index in range(first, end):
        pair = reinterpret(load(scratch, index * LANES, LANES), np.int16)
        a, b, weight = a + _weigh(pair, weights, weight), b + _weigh(pair, weights, weight + 1), weight + FAN_OUT
    return a >> NETWORK_BITS, b >> NETWORK_BITS
