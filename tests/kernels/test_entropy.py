import numpy as np
import pytest
from numba import njit

from pcacodec.kernels import entropy
from tests.reference.entropy import Stream, starts_of


@njit
def write(starts, tokens, counts, bits):
    symbols = np.empty(len(tokens), np.int64)
    for i in range(len(tokens)):
        symbols[i] = entropy.symbol(starts[tokens[i]], starts[tokens[i] + 1], counts[i], bits[i])
    return symbols


@njit
def read(data, starts, counts, out):
    state, position = entropy.open_stream(data)
    for i in range(len(counts)):
        out[0, i], state = entropy.read_token(state, starts, 0)
        out[1, i], state = entropy.read_bits(state, counts[i])
        state, position = entropy.refill(state, position, data)


@pytest.mark.parametrize("length", [0, 1, 2, 3, 5, 8, 13, 3000])
@pytest.mark.parametrize("seed", range(4))
def test_symbols_come_back_at_their_entropy(length, seed):
    rng = np.random.default_rng([seed, length])
    weights = np.r_[1, (2 ** rng.uniform(-3, 8 * seed + 1, 30)).astype(int), 0]
    starts = entropy.cumulative(weights)
    assert list(starts) == starts_of(weights[:-1])
    tokens, counts = rng.choice(32, length, p=weights / weights.sum()), rng.integers(0, 17, length)
    bits = rng.integers(0, 1 << counts)
    data = entropy.pack(write(starts, tokens, counts, bits))

    out = np.empty((2, length), np.int64)
    read(data, starts, counts, out)
    assert np.array_equal(out, [tokens, bits])
    stream = Stream(data)
    for token, count, value in zip(tokens, counts, bits, strict=True):
        assert (stream.token(starts), stream.bits(int(count))) == (token, value)
        stream.refill()
    ideal = (counts - np.log2(np.diff(starts.astype(int))[tokens] / entropy.TOTAL)).sum() / 8
    assert len(data) <= 1.001 * ideal + 4
