"""The network: each of the 64 coefficients has weights of its own, and the last layer learns as it codes.

Inputs, hidden units and outputs are in 256ths. The outputs are a scale, a shape, and a gain for each term of the mean.
"""

from typing import NamedTuple

import numpy as np

from pcacodec.coders.jpeg.blocks.workspace import LANES, WIDEST
from pcacodec.kernels.jit import inline
from pcacodec.kernels.records import Record
from pcacodec.kernels.vector import (
    Lanes,
    at,
    convert,
    interleave,
    load,
    multiply_pairs,
    reinterpret,
    splat,
    store,
    total,
)

WEIGHT_BITS = 10
FINE_BITS = 14  # the last layer keeps so many more while it learns
GROUP = 4  # layers are as wide as a multiple of this, and the last hidden one of LANES
SCALE, SHAPE, GAINS = 0, 1, 2
_LARGEST_UNIT = 4095


class JpegNetwork(NamedTuple):
    """A network, packed for the kernels."""

    shapes: np.ndarray  # int64, by hidden layer: inputs, units, its first weight, and the stride between indices
    weights: np.ndarray  # int16: by layer, index, unit and input
    biases: np.ndarray  # int32: by index, layer and unit
    last_weights: np.ndarray  # (64, outputs, units) int16
    last_fine: np.ndarray  # the same in int32, with FINE_BITS more
    last_biases: np.ndarray  # (64, outputs) int32


@inline
def _weigh(pair: Lanes, weights: np.ndarray, index: int) -> Lanes:
    return multiply_pairs(pair, reinterpret(splat(reinterpret(load(weights, index, 2), np.int32)[0], LANES), np.int16))


@inline
def four_units(
    source: np.ndarray, start: int, count: int, weights: np.ndarray, weight: int, biases: np.ndarray, bias: int
) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """The sums of GROUP units over `count` inputs, which lie in rows of pairs from `start`."""
    a, b = splat(at(biases, bias), LANES), splat(at(biases, bias + 1), LANES)
    c, d = splat(at(biases, bias + 2), LANES), splat(at(biases, bias + 3), LANES)
    number = 0
    while number < count:
        pair, index = load(source, start + number * LANES, 32), weight + number
        a, b = a + _weigh(pair, weights, index), b + _weigh(pair, weights, index + count)
        c, d = c + _weigh(pair, weights, index + 2 * count), d + _weigh(pair, weights, index + 3 * count)
        number += 2
    return a >> WEIGHT_BITS, b >> WEIGHT_BITS, c >> WEIGHT_BITS, d >> WEIGHT_BITS


@inline
def _rectified(first: Lanes, second: Lanes) -> Lanes:
    """Two units as one row of pairs."""
    both = reinterpret((first & 0xFFFF) | (second << 16), np.int16)
    return min(max(both, 0), _LARGEST_UNIT)


@inline
def _hidden_start(layer: int) -> int:
    return (layer & 1) * WIDEST * LANES


@inline
def run_network(work: Record, layers: JpegNetwork, index: int) -> None:
    """From the inputs to the outputs."""
    bias, depth = index * layers.biases.shape[1], len(layers.shapes)
    for layer in range(depth):
        count, units = at(layers.shapes, 4 * layer), at(layers.shapes, 4 * layer + 1)
        weight = at(layers.shapes, 4 * layer + 2) + index * at(layers.shapes, 4 * layer + 3)
        for unit in range(0, units, GROUP):
            if layer:
                start = _hidden_start(layer - 1)
                sums = four_units(work.hidden, start, count, layers.weights, weight, layers.biases, bias)
            else:
                sums = four_units(work.inputs, 0, count, layers.weights, weight, layers.biases, bias)
            store(work.hidden, _hidden_start(layer) + unit * LANES, _rectified(sums[0], sums[1]))
            store(work.hidden, _hidden_start(layer) + (unit + 2) * LANES, _rectified(sums[2], sums[3]))
            weight, bias = weight + GROUP * count, bias + GROUP
    _, outputs, count = layers.last_weights.shape
    for unit in range(0, outputs, GROUP):
        bias, start = index * outputs + unit, _hidden_start(depth - 1)
        sums = four_units(work.hidden, start, count, layers.last_weights, bias * count, layers.last_biases, bias)
        for member in range(GROUP):
            store(work.outputs, (unit + member) * LANES, sums[member])


@inline
def _two_rows(work: Record, start: int, row: int) -> Lanes:
    """Rows of pairs `row` and `row` + 4, interleaved: the first of three such rounds that transpose eight rows."""
    first, second = load(work.hidden, start + 32 * row, 32), load(work.hidden, start + 32 * row + 128, 32)
    return interleave(reinterpret(first, np.int32), reinterpret(second, np.int32))


@inline
def _turn(work: Record, start: int) -> None:
    """Transpose LANES hidden units, so that a row of pairs is of two lanes instead of two units."""
    even = interleave(_two_rows(work, start, 0), _two_rows(work, start, 2))
    odd = interleave(_two_rows(work, start, 1), _two_rows(work, start, 3))
    store(work.turned, 0, reinterpret(interleave(even, odd), np.int16))
    for row in range(0, LANES * LANES, 2 * LANES):
        store(work.turned, row, interleave(load(work.turned, row, LANES), load(work.turned, row + LANES, LANES)))


@inline
def learn(work: Record, layers: JpegNetwork, index: int, outputs: int, rate: int) -> None:
    """Move the last layer's first `outputs` along the gradients, which are in 32nds. `rate` is in 2**-19."""
    _, padded, count = layers.last_weights.shape
    for unit in range(0, count, LANES):
        _turn(work, _hidden_start(len(layers.shapes) - 1) + unit * LANES)
        for output in range(outputs):
            change = splat(np.int32(128), LANES)
            for lane in range(0, LANES, 2):
                change += _weigh(load(work.turned, lane * LANES, 32), work.gradients, output * LANES + lane)
            weight = (index * padded + output) * count + unit
            fine = load(layers.last_fine, weight, LANES) + (change >> 8) * rate
            store(layers.last_fine, weight, fine)
            store(layers.last_weights, weight, convert(fine >> FINE_BITS, np.int16))
    for output in range(outputs):
        bias, change = index * padded + output, total(load(work.gradients, output * LANES, LANES)) * rate
        store(layers.last_biases, bias, at(layers.last_biases, bias) + (change >> 5))
