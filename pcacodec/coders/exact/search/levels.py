"""What the encoder reads from a channel's histogram: the levels in use, and a background."""

import math

import numpy as np

from pcacodec.coders.exact.tile import PlaneHeader
from pcacodec.kernels.jit import kernel, routine
from pcacodec.kernels.vector import at, store, wide

_KINDS_OF_GAP = 256  # wider gaps are taken to be each unlike any other


def choose_levels(samples: np.ndarray, bound: int) -> tuple[PlaneHeader, np.ndarray]:
    """The header of a contiguous (H, W) uint16 channel, but for its predictor, and its plane of values."""
    counts = np.zeros(int(samples.max()) + 1, np.int32)
    used = np.empty(min(counts.size, samples.size), np.int64)
    levels, stride, has_table, background = _survey(samples, bound, counts, used, np.zeros(_KINDS_OF_GAP, np.int32))
    if levels == 1:
        return PlaneHeader(offset=int(used[0]), levels=np.zeros(1, np.int64)), samples
    header = PlaneHeader(stride, int(used[0]) % stride, background=background)
    if has_table:
        header.offset, header.levels = int(used[0]), (used[:levels] - used[0]) // stride
        values = np.zeros(counts.size, np.uint16)
        values[used[:levels]] = np.arange(levels)
        samples = values.take(samples)
    elif stride > 1:
        samples = samples // stride
    header.start = int(samples[0, 0])
    return header, samples


@kernel
def _survey(
    samples: np.ndarray, bound: int, counts: np.ndarray, used: np.ndarray, frequencies: np.ndarray
) -> tuple[int, int, bool, int]:
    """List the samples in use. Returns how many, their stride, whether a table pays, and the background value."""
    for index in range(samples.size):
        store(counts, at(samples, index), at(counts, at(samples, index)) + 1)
    levels = stride = 0
    for sample in range(counts.size):
        if at(counts, sample):
            store(used, levels, sample)
            levels += 1
            stride = 1 if stride == 1 else math.gcd(stride, sample - at(used, 0))
    if levels == 1:
        return 1, 1, False, -1
    if stride * (2 * (bound // stride) + 1) <= 2 * bound:
        stride = 1
    has_table = _table_pays(counts, used, levels, stride, samples.size, 2 * (bound // stride) + 1, frequencies)
    return levels, stride, has_table, _background(counts, used, levels, 0 if has_table else stride, samples.size)


@routine
def _table_pays(
    counts: np.ndarray, used: np.ndarray, levels: int, stride: int, size: int, step: int, frequencies: np.ndarray
) -> bool:
    """Whether a list of the levels saves more than it costs, and more than errors of up to half a step would."""
    saved, cost = -size * math.log2(step), 16.0
    for level in range(levels):
        lower, upper = max(level, 1), min(level + 1, levels - 1)
        left, right = at(used, lower) - at(used, lower - 1), at(used, upper) - at(used, upper - 1)
        # A wide gap on one side earns little: prediction never takes a lone far level for another.
        spacing = min((left + right) / 2, 1.5 * min(left, right)) / stride
        if spacing > 1:
            saved += min(at(counts, at(used, level)), 8 * size / levels) * math.log2(spacing)
        gap = left if stride == 1 else left // stride
        if level and gap < _KINDS_OF_GAP:
            store(frequencies, gap, at(frequencies, gap) + 1)
        elif level:
            cost += 8 + math.log2(levels - 1)
    for gap in range(_KINDS_OF_GAP):
        if at(frequencies, gap):
            cost += 8 + at(frequencies, gap) * math.log2((levels - 1) / at(frequencies, gap))
    return saved > 2 * cost + 0.01 * size


@routine
def _background(counts: np.ndarray, used: np.ndarray, levels: int, stride: int, size: int) -> int:
    """The value that stands furthest out of the histogram, as padding does, or -1. A table has stride 0."""
    value, greatest = -1, 16 + size // 1000
    for level in range(levels):
        sample, rival = at(used, level), 0
        for other in (level - 1, level + 1):
            if 0 <= other < levels and (not stride or abs(at(used, other) - sample) == stride):
                rival = max(rival, wide(at(counts, at(used, other))))
        if at(counts, sample) - 3 * rival > greatest:
            value, greatest = sample // stride if stride else level, at(counts, sample) - 3 * rival
    return value
