"""A matrix of 8-bit weights times a vector of 16-bit inputs, summed in 32 bits.

Weights are stored in slabs of 16 or 64 outputs. A slab holds, for each pair of inputs, each output's two weights.
"""

import numpy as np

from pcacodec.kernels.jit import inline
from pcacodec.kernels.vector import Lanes, load, multiply_pairs, prefetch, reinterpret, slide, splat

SLACK = 128  # weights that `multiply_64` may read past the end of a narrow matrix


def padded(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


def slabs(matrices: np.ndarray, width: int, multiple: int) -> np.ndarray:
    """(..., outputs, inputs) weights in slabs of `width` outputs, flat, with the inputs padded to a `multiple`."""
    *batch, outputs, inputs = matrices.shape
    full = (padded(outputs, width), padded(inputs, multiple))
    if full != (outputs, inputs):
        matrices, narrow = np.zeros((*batch, *full), matrices.dtype), matrices
        matrices[..., :outputs, :inputs] = narrow
    pairs = np.ascontiguousarray(matrices).view(f"i{2 * matrices.itemsize}")
    pairs = pairs.reshape(*batch, full[0] // width, width, full[1] // 2).swapaxes(-1, -2)
    return np.ascontiguousarray(pairs).view(matrices.dtype).reshape(*batch, full[0] * full[1])


@inline
def pair(inputs: np.ndarray, index: int) -> Lanes:
    """Two neighbouring inputs, 16 times over."""
    return reinterpret(splat(reinterpret(load(inputs, index, 2), np.int32)[0], 16), np.int16)


@inline
def multiply_16(weights: np.ndarray, offset: int, inputs: np.ndarray, start: int, count: int) -> Lanes:
    """One slab of 16 outputs. `count` inputs are read from `start`, rounded up to a multiple of 8."""
    a = b = c = d = splat(np.int32(0), 16)
    index, end = start, start + count
    while index < end:
        a += multiply_pairs(load(weights, offset, 32), pair(inputs, index))
        b += multiply_pairs(load(weights, offset + 32, 32), pair(inputs, index + 2))
        c += multiply_pairs(load(weights, offset + 64, 32), pair(inputs, index + 4))
        d += multiply_pairs(load(weights, offset + 96, 32), pair(inputs, index + 6))
        index += 8
        offset += 128
    return (a + b) + (c + d)


@inline
def multiply_64(
    weights: np.ndarray, offset: int, width: int, inputs: np.ndarray, count: int, ahead: int
) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """One slab of `width` outputs, at most 64, in four vectors; any lanes past `width` are junk. `count` rounds up.

    The weights that lie `ahead` further on are fetched meanwhile.
    """
    a = b = c = d = splat(np.int32(0), 16)
    index = 0
    while index < count:
        prefetch(weights, offset + ahead)
        prefetch(weights, offset + ahead + 64)
        both = pair(inputs, index)
        a += multiply_pairs(load(weights, offset, 32), both)
        b += multiply_pairs(load(weights, offset + 32, 32), both)
        c += multiply_pairs(load(weights, offset + 64, 32), both)
        d += multiply_pairs(load(weights, offset + 96, 32), both)
        index += 2
        offset += 2 * width
    return a, b, c, d


@inline
def running_sums(values: Lanes) -> Lanes:
    """Of 16 lanes: the product with a triangle of ones."""
    values += slide(values, -1)
    values += slide(values, -2)
    values += slide(values, -4)
    return values + slide(values, -8)
