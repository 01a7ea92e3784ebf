"""Rows of the entropy coder that follow the tokens which they have coded.

Beside each row of starts is a row of int32 counts. Its last place counts down to the row's next refresh.
"""

import numpy as np

from pcacodec.kernels.entropy import ROW, TOTAL
from pcacodec.kernels.jit import inline, routine
from pcacodec.kernels.vector import at, load, store, total, wide

TOKENS = ROW - 1


def first_counts(starts: np.ndarray) -> np.ndarray:
    """The counts with which a table begins."""
    return np.column_stack([np.diff(starts.astype(np.int32)), np.full(len(starts), 4)]).astype(np.int32)


@routine
def _refresh(starts: np.ndarray, counts: np.ndarray, row: int, gain: int) -> None:
    """Make a row follow its counts, whose sum stays below 2**24."""
    offset = row * ROW
    if total(load(counts, offset, ROW)) > 1 << (gain + 13):
        store(counts, offset, load(counts, offset, ROW) >> 1)
    seen = wide(total(load(counts, offset, ROW)))
    scale, before = ((TOTAL - TOKENS) << 32) // seen, 0
    for token in range(TOKENS):
        store(starts, offset + token, (before * scale >> 32) + token)
        before += at(counts, offset + token)
    store(counts, offset + TOKENS, 4 + (seen >> (gain + 5)))


@inline
def count_token(starts: np.ndarray, counts: np.ndarray, row: int, token: int, gain: int) -> None:
    """A token counts for 2**gain, at most 2**10, and the row's first starts for TOTAL."""
    offset = row * ROW
    store(counts, offset + token, at(counts, offset + token) + (1 << gain))
    wait = at(counts, offset + TOKENS) - 1
    store(counts, offset + TOKENS, wait)
    if wait == 0:
        _refresh(starts, counts, row, gain)
