"""One row of one layer of the restoring filter.

Where it can, a 3 x 3 layer makes two patches from four products instead of six (Winograd's way). With a window's
row of weights g and four inputs d, they are m0 + m1 + m2 and m1 - m2 - m3:

    m0 = g0 (d0 - d2)    m1 = (g0 + g1 + g2) / 2 (d1 + d2)    m2 = (g0 - g1 + g2) / 2 (d2 - d1)    m3 = g2 (d1 - d3)

That gives the very same sums, but only if the halves are whole.
"""

from typing import NamedTuple

import numpy as np

from pcacodec.kernels.jit import HAS_WIDE_REGISTERS, inline, routine
from pcacodec.kernels.matrix import slabs
from pcacodec.kernels.vector import Lanes, convert, load, multiply_pairs, reinterpret, splat, store

UNITS = 32
WEIGHT_BITS = 10
PAIRED = 4  # stands for the side of a 3 x 3 layer that is run two patches at a time
MOST_WEIGHTS = 3 * PAIRED * UNITS * UNITS
BATCH = 8  # patches; a row is read and written up to a whole number of these
_GROUP = 32 if HAS_WIDE_REGISTERS else 16  # units that are summed at once: for four patches they fill 8 registers
_TWO_GROUPS = 2 * _GROUP
_MIXED_SIZE = PAIRED * 4 * 3 * UNITS  # mixed inputs, by product, pair, row and depth
SCRATCH = _MIXED_SIZE + PAIRED * 4 * _TWO_GROUPS  # what opens the lines: room for those, and then for their products
_HALF_RANGE = 1 << 15

Sums = tuple[Lanes, Lanes, Lanes, Lanes]  # of four places, for a group of units
Starts = tuple[int, int, int]  # of the row above, the row itself and the row below


class Convolution(NamedTuple):
    side: int
    depth: int  # of its inputs
    units: int  # that are wanted
    floor: int  # of its outputs
    weights: np.ndarray
    biases: np.ndarray


def laid_out(weights: np.ndarray, biases: np.ndarray) -> tuple[int, np.ndarray, np.ndarray]:
    """A layer's side, weights and biases as `convolve` takes them."""
    if weights.shape[1] == 3:
        left, middle, right = np.moveaxis(weights.astype(np.int64), 2, 0)
        doubled = np.stack([2 * left, left + middle + right, left - middle + right, 2 * right], 1)
        if np.array_equal(2 * (halves := (doubled >> 1).astype(np.int16)).astype(np.int64), doubled):
            offsets = halves[:, 1].sum((1, 2), dtype=np.int64) * _HALF_RANGE * (weights.shape[3] == UNITS)
            return PAIRED, slabs(halves.reshape(UNITS, -1), _GROUP, 2), (biases + offsets).astype(np.int32)
    return weights.shape[1], slabs(weights.reshape(UNITS, -1), _GROUP, 2), biases


@inline
def _pair(inputs: np.ndarray, index: int) -> Lanes:
    return reinterpret(splat(reinterpret(load(inputs, index, 2), np.int32)[0], _GROUP), np.int16)


@inline
def _summed(
    sums: Sums, weights: np.ndarray, offset: int, inputs: np.ndarray, index: int, pitch: int, count: int
) -> Sums:
    """Add `count` products for each of four places, whose inputs lie `pitch` apart."""
    (a, b, c, d), end = sums, index + count
    while index < end:
        both = load(weights, offset, _TWO_GROUPS)
        a += multiply_pairs(both, _pair(inputs, index))
        b += multiply_pairs(both, _pair(inputs, index + pitch))
        c += multiply_pairs(both, _pair(inputs, index + 2 * pitch))
        d += multiply_pairs(both, _pair(inputs, index + 3 * pitch))
        index += 2
        offset += _TWO_GROUPS
    return a, b, c, d


@inline
def _activated(sums: Lanes, floor: int) -> Lanes:
    return convert(min(max(sums >> WEIGHT_BITS, floor), 32767), np.int16)


@routine
def convolve(layer: Convolution, lines: np.ndarray, starts: Starts, out: int, columns: int) -> None:
    """From three rows of `lines`, which each open with a patch of zeros, to a fourth."""
    if layer.side == PAIRED:
        _in_pairs(layer, lines, starts, out, columns)
    else:
        _singly(layer, lines, starts, out, columns)
    store(lines, out + columns * UNITS, splat(np.int16(0), UNITS))


@inline
def _singly(layer: Convolution, lines: np.ndarray, starts: Starts, out: int, columns: int) -> None:
    margin, count = (3 - layer.side) >> 1, layer.side * layer.depth
    for unit in range(0, layer.units, _GROUP):
        for column in range(0, columns, 4):
            bias = load(layer.biases, unit, _GROUP)
            sums = (bias, bias, bias, bias)
            for line in range(layer.side):
                offset, index = (unit * layer.side + line * _GROUP) * count, starts[margin + line]
                sums = _summed(
                    sums, layer.weights, offset, lines, index + (column + margin) * layer.depth, layer.depth, count
                )
            (a, b, c, d), place = sums, out + column * UNITS + unit
            store(lines, place, _activated(a, layer.floor))
            store(lines, place + UNITS, _activated(b, layer.floor))
            store(lines, place + 2 * UNITS, _activated(c, layer.floor))
            store(lines, place + 3 * UNITS, _activated(d, layer.floor))


@inline
def _in_pairs(layer: Convolution, lines: np.ndarray, starts: Starts, out: int, columns: int) -> None:
    count, zero = 3 * layer.depth, splat(np.int32(0), _GROUP)
    for column in range(0, columns, BATCH):
        _mix(lines, starts, column, layer.depth)
        for unit in range(0, layer.units, _GROUP):
            for product in range(PAIRED):
                offset, index = (unit * PAIRED + product * _GROUP) * count, 4 * product * count
                a, b, c, d = _summed((zero, zero, zero, zero), layer.weights, offset, lines, index, count, count)
                store(lines, _product_at(product, 0), reinterpret(a, np.int16))
                store(lines, _product_at(product, 1), reinterpret(b, np.int16))
                store(lines, _product_at(product, 2), reinterpret(c, np.int16))
                store(lines, _product_at(product, 3), reinterpret(d, np.int16))
            for pair in range(4):
                m1, m2 = _product(lines, 1, pair) + load(layer.biases, unit, _GROUP), _product(lines, 2, pair)
                place = out + (column + 2 * pair) * UNITS + unit
                store(lines, place, _activated(m1 + m2 + _product(lines, 0, pair), layer.floor))
                store(lines, place + UNITS, _activated(m1 - m2 - _product(lines, 3, pair), layer.floor))


@inline
def _product_at(product: int, pair: int) -> int:
    return _MIXED_SIZE + (4 * product + pair) * _TWO_GROUPS


@inline
def _product(lines: np.ndarray, product: int, pair: int) -> Lanes:
    return reinterpret(load(lines, _product_at(product, pair), _TWO_GROUPS), np.int32)


@inline
def _mix(lines: np.ndarray, starts: Starts, column: int, depth: int) -> None:
    """The sum of two hidden units fits 16 bits only less an offset, which the biases make up for."""
    offset, product = _HALF_RANGE * (depth == UNITS), 4 * 3 * depth
    for pair in range(4):
        for line in range(3):
            for unit in range(0, depth, 16):
                index, place = starts[line] + (column + 2 * pair) * depth + unit, (3 * pair + line) * depth + unit
                d0, d1 = load(lines, index, 16), load(lines, index + depth, 16)
                d2, d3 = load(lines, index + 2 * depth, 16), load(lines, index + 3 * depth, 16)
                store(lines, place, d0 - d2)
                store(lines, place + product, d1 + d2 - offset)
                store(lines, place + 2 * product, d2 - d1)
                store(lines, place + 3 * product, d1 - d3)
