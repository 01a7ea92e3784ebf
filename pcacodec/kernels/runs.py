"""Runs of small signed numbers, entropy-coded. Each run names the one of 16 fixed tables that suits it."""

from collections.abc import Sequence

import numpy as np

from pcacodec.kernels.entropy import ROW, TOTAL, cumulative, open_stream, pack, read_bits, read_token, refill, symbol
from pcacodec.kernels.jit import kernel
from pcacodec.kernels.vector import at, store, wide

LARGEST = 15  # in magnitude
_SPREAD_BITS = 4
_TOKENS = 2 * LARGEST + 1  # number + LARGEST

# In table s, each magnitude is (s + 1)**2 / 288 as likely as the one below it.
_WEIGHTS = [
    [2**30 * (s + 1) ** (2 * m) // 288**m + 1 for m in map(abs, range(-LARGEST, LARGEST + 1))] for s in range(16)
]
_STARTS = np.pad(cumulative(np.array(_WEIGHTS)), ((0, 0), (0, ROW - _TOKENS)), constant_values=TOTAL)
_BITS = np.log2(TOTAL / np.diff(_STARTS)[:, :_TOKENS])


def write_runs(runs: Sequence[np.ndarray]) -> bytes:
    spreads = [np.argmin(_BITS @ np.bincount(run + LARGEST, minlength=_TOKENS)) for run in runs]
    lengths = np.array([len(run) for run in runs])
    return pack(_symbols(np.concatenate(runs).astype(np.int64), lengths, np.array(spreads), _STARTS)).tobytes()


def read_runs(data: bytes, lengths: Sequence[int]) -> list[np.ndarray]:
    """Any bytes are valid."""
    numbers = _read(np.frombuffer(data, np.uint8), np.array(lengths, np.int64), sum(lengths), _STARTS)
    return np.split(numbers, np.cumsum(lengths)[:-1])


@kernel
def _symbols(numbers: np.ndarray, lengths: np.ndarray, spreads: np.ndarray, starts: np.ndarray) -> np.ndarray:
    symbols, index = np.empty(len(numbers) + len(lengths), np.int64), 0
    for run in range(len(lengths)):
        store(symbols, index + run, symbol(0, TOTAL, _SPREAD_BITS, at(spreads, run)))
        for _ in range(at(lengths, run)):
            entry = at(spreads, run) * ROW + at(numbers, index) + LARGEST
            index += 1
            store(symbols, index + run, symbol(at(starts, entry), at(starts, entry + 1), 0, 0))
    return symbols


@kernel
def _read(data: np.ndarray, lengths: np.ndarray, count: int, starts: np.ndarray) -> np.ndarray:
    numbers, index = np.empty(count, np.int64), 0
    state, position = open_stream(data)
    for run in range(len(lengths)):
        spread, state = read_bits(state, wide(_SPREAD_BITS))
        state, position = refill(state, position, data)
        for _ in range(at(lengths, run)):
            token, state = read_token(state, starts, spread * ROW)
            state, position = refill(state, position, data)
            store(numbers, index, token - LARGEST)
            index += 1
    return numbers
