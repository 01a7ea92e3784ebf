import numpy as np
import pytest
from numba import njit

from pcacodec.kernels.matrix import SLACK, multiply_16, multiply_64, slabs
from pcacodec.kernels.vector import store

RNG = np.random.default_rng(0)


@njit
def by_16(weights, inputs, count, out):
    store(out, 0, multiply_16(weights, 0, inputs, 0, count))


@njit
def by_64(weights, width, inputs, count, out):
    for part, sums in enumerate(multiply_64(weights, 0, width, inputs, count, 0)):
        store(out, 16 * part, sums)


def operands(outputs, count):
    matrix = RNG.integers(-128, 128, (outputs, count), np.int8)
    inputs = RNG.integers(-32768, 32768, count + 8, np.int16)  # what lies past the count must not matter
    return matrix, inputs, matrix.astype(int) @ inputs[:count]


@pytest.mark.parametrize(("outputs", "count"), [(16, 8), (12, 28), (16, 388)])
def test_16_outputs_match_numpy(outputs, count):
    (matrix, inputs, expected), out = operands(outputs, count), np.empty(16, np.int32)
    by_16(slabs(matrix, 16, 8), inputs, count, out)
    assert np.array_equal(out[:outputs], expected)


@pytest.mark.parametrize(("outputs", "count"), [(16, 3), (32, 46), (64, 287)])
def test_64_outputs_match_numpy(outputs, count):
    (matrix, inputs, expected), out = operands(outputs, count), np.empty(64, np.int32)
    by_64(np.pad(slabs(matrix, outputs, 2), (0, SLACK)), outputs, inputs, count, out)
    assert np.array_equal(out[:outputs], expected)
