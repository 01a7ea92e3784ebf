"""The last bits by which samples miss their levels, as when they were scaled by other arithmetic than ours.

A level mostly misses by as much as it did before, so that is remembered.
"""

import numpy as np

from pcacodec.coders.wide.stream import (
    ADJUSTMENT_ROW,
    WideStream,
    begin,
    code_whole,
    fold,
    settle,
    stream_for_reading,
    stream_for_writing,
    unfold,
    written,
)
from pcacodec.kernels.jit import kernel
from pcacodec.kernels.vector import at, store, wide

LARGEST_ADJUSTMENT = 8191  # the difference of two must not escape
_SLOTS, _RUN = 1 << 16, 32
_KNOWN_ROWS = 2  # on each side of that for a level that was hit exactly
_LARGEST_KEY = 2.0**30


def encode_adjustments(numbers: np.ndarray, adjustments: np.ndarray) -> bytes:
    """Code an int16 for each float64 number that is not NaN."""
    stream = stream_for_writing(numbers.size)
    _code_adjustments(tuple(stream), numbers, adjustments)
    return written(stream)


def decode_adjustments(payload: bytes, numbers: np.ndarray) -> np.ndarray:
    adjustments = np.zeros(numbers.shape, np.int16)
    _code_adjustments(tuple(stream_for_reading(payload)), numbers, adjustments)
    return adjustments


@kernel
def _code_adjustments(parts: tuple, numbers: np.ndarray, adjustments: np.ndarray) -> None:
    stream = WideStream(*parts)
    begin(stream)
    keys, known = np.zeros(_SLOTS, np.uint32), np.zeros(_SLOTS, np.int16)
    for index in range(numbers.size):
        if index % _RUN == 0:
            settle(stream)
        if at(numbers, index) != at(numbers, index):
            continue
        key = wide(min(max(at(numbers, index), -_LARGEST_KEY), _LARGEST_KEY)) + wide(_LARGEST_KEY) + 1
        slot, before, row = key % _SLOTS, 0, ADJUSTMENT_ROW
        if at(keys, slot) == key:
            before = wide(at(known, slot))
            row += 1 + _KNOWN_ROWS + min(max(before, -_KNOWN_ROWS), _KNOWN_ROWS)
        change = unfold(code_whole(stream, row, fold(at(adjustments, index) - before)))
        adjustment = min(max(before + change, -LARGEST_ADJUSTMENT), LARGEST_ADJUSTMENT)
        store(adjustments, index, adjustment)
        store(keys, slot, key)
        store(known, slot, adjustment)
