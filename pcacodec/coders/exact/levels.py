"""What the encoder reads from a channel's histogram: the levels in use, and a background."""

import numpy as np

from pcacodec.coders.exact.tile import PlaneHeader


def choose_levels(samples: np.ndarray, bound: int) -> tuple[PlaneHeader, np.ndarray]:
    """The header of a (H, W) channel, but for its predictor, and its plane of values."""
    counts = np.bincount(samples.ravel())
    used = np.flatnonzero(counts)
    if used.size == 1:
        return PlaneHeader(offset=int(used[0]), levels=np.zeros(1, np.int64)), samples
    header, gaps = PlaneHeader(), used[1:] - used[:-1]
    stride = int(np.gcd.reduce(gaps))
    if stride > 1 and stride * (2 * (bound // stride) + 1) > 2 * bound:
        header = PlaneHeader(stride, int(used[0]) % stride)
    if _table_pays(counts[used], gaps // header.stride, 2 * header.bound(bound) + 1):
        header = PlaneHeader(header.stride, int(used[0]), (used - used[0]) // header.stride)
        values = np.zeros(counts.size, np.uint16)
        values[used] = np.arange(used.size)
        samples, counts = values.take(samples), counts[used]
    elif header.stride > 1:
        samples, counts = samples // header.stride, counts[header.offset :: header.stride]
    header.start, header.background = int(samples[0, 0]), _background(counts)
    return header, samples


def _table_pays(counts: np.ndarray, gaps: np.ndarray, step: int) -> bool:
    """Whether a list of the levels saves more than it costs, and more than errors of up to half a step would."""
    if gaps.max() == 1:
        return False
    # A wide gap on one side earns little: prediction never takes a lone far level for another.
    left, right = np.concatenate((gaps[:1], gaps)), np.concatenate((gaps, gaps[-1:]))
    spacing = np.minimum((left + right) / 2, 1.5 * np.minimum(left, right))
    saved = np.minimum(counts, 8 * counts.mean()) @ np.log2(spacing) - counts.sum() * np.log2(step)
    frequencies = np.bincount(gaps)
    frequencies = frequencies[frequencies > 0]
    cost = frequencies @ np.log2(gaps.size / frequencies) + 8 * frequencies.size + 16
    return bool(saved > 2 * cost + 0.01 * counts.sum())


def _background(counts: np.ndarray) -> int:
    """The value that stands furthest out of the histogram, as padding and saturation do, or -1."""
    padded = np.concatenate(([0], counts, [0]))
    excess = counts - 3 * np.maximum(padded[2:], padded[:-2])
    value = int(excess.argmax())
    return value if excess[value] > 16 + counts.sum() // 1000 else -1
