"""Finds stretches of samples that recur, as in a tiled or symmetric field. Prediction cannot see them."""

import math

import numpy as np

from pcacodec.image.samples import as_bits
from pcacodec.kernels.jit import inline, kernel
from pcacodec.kernels.vector import at, store, wide

_UNLIKELY_BITS = 48  # a stretch that takes this many does not recur by chance
_KEY_BITS = 64
_HASH_FACTOR = 0x1E3779B97F4A7C15
_SLOTS, _LEAST_THINNING = 1 << 14, 16
_DICTIONARY_SHARE = 0.5  # of their bytes, the least that it takes for samples that do not recur


def repeats_may_pay(samples: np.ndarray, size: int) -> bool:
    """Whether the dictionary coder may take fewer bytes than the `size` that prediction took."""
    length = min(math.ceil(_UNLIKELY_BITS * samples.size / (8 * size + 1)), _KEY_BITS // 2)
    words = as_bits(samples).view(np.uint32) if samples.itemsize >= 4 else as_bits(samples).astype(np.uint32)
    fresh, recurring = _count_stretches(words, samples.shape[2], max(samples.itemsize // 4, 1), _KEY_BITS // length)
    return 4 * recurring > fresh and _DICTIONARY_SHARE * fresh * samples.itemsize < size


@kernel
def _count_stretches(words: np.ndarray, channels: int, step: int, shift: int) -> tuple[int, int]:
    """About how many are new, and how many recur. Samples like their neighbour to the west or north are passed over.

    A sample has `step` words, and stays in the key until it is shifted out. Only keys with some hashes are counted.
    """
    row, pixel, thinning = words.shape[1] * words.shape[2], channels * step, max(words.size // _SLOTS, _LEAST_THINNING)
    seen, most = np.zeros(min(_SLOTS, words.size), np.int64), (1 << 32) // thinning
    key = fresh = recurring = 0
    for index in range(0, words.size, step):
        value = _sample(words, index, step)
        if value == _sample(words, max(index - pixel, 0), step) or value == _sample(words, max(index - row, 0), step):
            continue
        key = (key << shift - 1 << 1) + (value * _HASH_FACTOR ^ value * _HASH_FACTOR >> 32)
        hashed = key * _HASH_FACTOR >> 32 & 0xFFFFFFFF
        if hashed < most:
            recurs = at(seen, hashed % seen.size) == key
            fresh, recurring = fresh + thinning * (not recurs), recurring + thinning * recurs
            store(seen, hashed % seen.size, key)
    return fresh, recurring


@inline
def _sample(words: np.ndarray, index: int, step: int) -> int:
    return wide(at(words, index)) + (wide(at(words, index + step - 1)) << 32)
