"""Small matrices and vectors of float64, in kernels: at this size, numpy's calls take longer than the arithmetic.

Each has rows of SIDE, and zeros beyond the taps in use.
"""

import math

import numpy as np

from pcacodec.kernels.jit import routine
from pcacodec.kernels.vector import load, splat, store, total

SIDE = 52  # more than there are taps, and whole vectors


@routine
def dot(first: np.ndarray, second: np.ndarray) -> float:
    sums = splat(0.0, 4)
    for index in range(0, SIDE, 4):
        sums += load(first, index, 4) * load(second, index, 4)
    return total(sums)


@routine
def mix(vector: np.ndarray, kept: float, other: np.ndarray, added: float) -> None:
    """Make `vector` the sum of itself and another, each times a number."""
    for index in range(0, SIDE, 4):
        store(vector, index, load(vector, index, 4) * kept + load(other, index, 4) * added)


@routine
def factor(matrix: np.ndarray, ridge: np.ndarray, taps: int, lower: np.ndarray) -> None:
    """Fill `lower` with the Cholesky factor of a matrix that has `ridge` added to its diagonal."""
    for row in range(taps):
        mix(lower[row], 0.0, ridge, 0.0)
        for column in range(row):
            lower[row, column] = (matrix[row, column] - dot(lower[row], lower[column])) / lower[column, column]
        # Rounded sums of taps that depend on each other, as on a ramp, can leave less than nothing.
        lower[row, row] = math.sqrt(max(matrix[row, row] - dot(lower[row], lower[row]), 0.0) + ridge[row])


@routine
def divide(vector: np.ndarray, lower: np.ndarray, taps: int, out: np.ndarray) -> None:
    """By the matrix that `lower` is a factor of."""
    mix(out, 0.0, vector, 0.0)
    for row in range(taps):
        out[row] = (vector[row] - dot(lower[row], out)) / lower[row, row]
    for row in range(taps - 1, -1, -1):
        quotient = out[row] / lower[row, row]
        mix(out, 1.0, lower[row], -quotient)
        out[row] = quotient


@routine
def square(vector: np.ndarray, matrix: np.ndarray, taps: int) -> float:
    """The quadratic form."""
    result = 0.0
    for row in range(taps):
        result += vector[row] * dot(matrix[row], vector)
    return result
