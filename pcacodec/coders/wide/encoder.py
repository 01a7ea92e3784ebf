"""Encoding a tile of wide numbers."""

import functools
import math

import numpy as np

from pcacodec.coders.wide.fit import fit_predictors
from pcacodec.coders.wide.header import BACKGROUND, GRAIN, HEADER_SIZE, MIDDLE, PRECISION
from pcacodec.coders.wide.samples import NO_GUIDE, code_tile
from pcacodec.coders.wide.stream import LIMIT, stream_for_writing, written
from pcacodec.kernels.binary64 import FRACTION_BITS, bits_of, exponent_of
from pcacodec.kernels.jit import kernel
from pcacodec.kernels.vector import at, count_ones

_GLANCED, _GOLDEN_SHARE = 256, 0.618034
_BACKGROUND_SHARE, _BACKGROUND_LEAD = 0.01, 4  # of all the numbers; and over the next commonest


def encode_tile(numbers: np.ndarray, effort: str, guide: np.ndarray | None = None) -> bytes:
    """Code (H, W, C) float64 numbers: multiples of 2**-LIMIT, below 2**(LIMIT - 1), with no -0. NaN is a gap.

    A `guide` is such numbers too, in the same shape.
    """
    channels, guide = numbers.shape[2], NO_GUIDE if guide is None else guide
    headers = np.zeros((channels, HEADER_SIZE))
    for channel, header in enumerate(headers):
        header[PRECISION], header[GRAIN] = resolution(numbers.reshape(-1), channel, channels)
        header[MIDDLE], header[BACKGROUND] = middle_and_background(glanced(numbers[..., channel], _GLANCED))
        fit_predictors(header, numbers, guide, channel, effort)
    stream = stream_for_writing(numbers.size + headers.size)
    code_tile(tuple(stream), headers, numbers, guide)
    return written(stream)


def glanced(values: np.ndarray, count: int) -> np.ndarray:
    """Up to `count` values from all over an array, sorted, without NaN."""
    flat = values.reshape(-1)
    some = flat[_places(len(flat), count)]
    some.sort()
    return some[: np.count_nonzero(some == some)]


@functools.lru_cache(16)
def _places(size: int, count: int) -> np.ndarray:
    """One in each equal stretch. A regular spacing would keep to some columns, and give a ramp a false step."""
    stretches = np.arange(min(size, count))
    return ((stretches + stretches**2 * _GOLDEN_SHARE % 1) * max(size / count, 1)).astype(np.intp)


def middle_and_background(ordered: np.ndarray) -> tuple[float, float]:
    """The median of sorted values, and one that is far commoner than any other, or NaN."""
    if not len(ordered):
        return 0.0, math.nan
    start, longest, second = _longest_runs(ordered)
    stands_out = longest >= max(_BACKGROUND_SHARE * len(ordered), _BACKGROUND_LEAD * second)
    return ordered[len(ordered) // 2].item(), ordered[start].item() if stands_out else math.nan


@kernel
def _longest_runs(ordered: np.ndarray) -> tuple[int, int, int]:
    """Where the longest run of equal values starts, its length, and that of the next longest."""
    best = start = 0
    longest = second = 1
    for index in range(1, ordered.size + 1):
        if index == ordered.size or at(ordered, index) != at(ordered, start):
            second = max(second, min(longest, index - start))
            if index - start > longest:
                best, longest = start, index - start
            start = index
    return best, longest, second


@kernel
def resolution(numbers: np.ndarray, channel: int, channels: int) -> tuple[int, int]:
    """The most significant bits that a channel's numbers have, and the exponent of their lowest bit."""
    precision, grain = 1, LIMIT
    for index in range(channel, numbers.size, channels):
        value = at(numbers, index)
        if abs(value) > 0:
            bits = bits_of(value) | 1 << FRACTION_BITS
            length = FRACTION_BITS + 1 - count_ones(~bits & bits - 1)
            precision, grain = max(precision, length), min(grain, exponent_of(value) + 1 - length)
    return precision, grain if grain < LIMIT else 0
