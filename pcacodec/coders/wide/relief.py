"""A smooth surface through a coarse grid of numbers, to which a tile's own numbers are added."""

import functools
import math

import numpy as np

_POINTS = 8  # of the polynomial between two nodes


def node_shape(shape: tuple[int, ...], spread: int) -> tuple[int, int, int]:
    """Nodes lie evenly from the first sample of a side to its last, at most 1 + spread / 4 apart."""
    height, width, channels = shape
    return 1 - 4 * (1 - height) // (4 + spread), 1 - 4 * (1 - width) // (4 + spread), channels


def resampled(numbers: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """(H, W, C) numbers on a finer or coarser grid with the same corners. Each operation is exactly rounded."""
    for axis in (1, 0):
        starts, weights = _polynomials(numbers.shape[axis], shape[axis])
        weights = weights.reshape(len(weights), -1, *(1,) * (2 - axis))
        sums = numbers.take(starts, axis) * weights[0]
        for point in range(1, len(weights)):
            part = numbers.take(starts + point, axis)
            part *= weights[point]
            sums += part
        numbers = sums
    return numbers


@functools.lru_cache(64)
def _polynomials(given: int, wanted: int) -> tuple[np.ndarray, np.ndarray]:
    """For each wanted place, the first of the given ones around it; and Lagrange's (points, wanted) weights."""
    points, scaled, divisor = min(_POINTS, given), np.arange(wanted) * (given - 1), max(wanted - 1, 1)
    starts = (scaled // divisor - (_POINTS // 2 - 1)).clip(0, given - points)
    places, weights = (scaled - starts * divisor) / divisor, np.ones((points, wanted))
    for point, row in enumerate(weights):
        others = [other for other in range(points) if other != point]
        for other in others:
            row *= places - other
        row /= math.prod(point - other for other in others)
    return starts, weights
