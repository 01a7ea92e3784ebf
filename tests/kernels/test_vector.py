import numpy as np
import pytest
from numba import njit

from pcacodec.kernels import vector as v

ORDER = (3, 17, 0, 31)
RNG = np.random.default_rng(0)


def lanes(dtype, count=16):
    if np.issubdtype(dtype, np.integer):
        return RNG.integers(np.iinfo(dtype).min + 1, np.iinfo(dtype).max, count, dtype=dtype)
    return RNG.normal(0, 100, count).astype(dtype)


@pytest.mark.parametrize("dtype", [np.int16, np.uint16, np.float32])
def test_arithmetic_matches_numpy(dtype):
    @njit
    def run(first, second, out):
        a, b = v.load(first, 0, 16), v.load(second, 0, 16)
        v.store(out, 0, a * b + a - 3)
        v.store(out, 16, v.where(a < b, max(a, 7), min(a, b)))
        v.store(out, 32, v.slide(a, 2))
        v.store(out, 48, v.pick(a, b, ORDER))
        return v.bitmask(a >= b), v.total(a), a[5]

    a, b, out = lanes(dtype), lanes(dtype), np.zeros(52, dtype)
    mask, total, lane = run(a, b, out)
    expected = [a * b + a - 3, np.where(a < b, np.maximum(a, 7), np.minimum(a, b)), a[2:], [0, 0]]
    assert np.array_equal(out, np.concatenate([*expected, np.r_[a, b][list(ORDER)]]))
    assert mask == (a >= b) @ (1 << np.arange(16))
    assert (total, lane) == (pytest.approx(a.sum(dtype=dtype), rel=1e-5), a[5])


def test_integer_primitives_match_numpy():
    @njit
    def run(first, second, out):
        a, b = v.load(first, 0, 16), v.load(second, 0, 16)
        wide = v.convert(b, np.int16) << 8
        v.store(out, 0, v.multiply_pairs(a, b))
        v.store(out, 8, v.convert(v.add_saturated(a, wide), np.int32))
        v.store(out, 24, v.reinterpret(abs(a) >> 2, np.int32))
        v.store(out, 32, v.convert(v.gather(first, b & 15), np.int32))
        return v.least(a), v.count_ones(v.at(first, 1) & 255), v.bit_length(v.at(first, 2) & 255)

    a, b, out = lanes(np.int16), lanes(np.int8), np.zeros(48, np.int32)
    assert run(a, b, out) == (a.min(), int(a[1] & 255).bit_count(), int(a[2] & 255).bit_length())
    wide = b.astype(int)
    expected = [(a * wide).reshape(8, 2).sum(1), (a + wide * 256).clip(-32768, 32767), (abs(a) >> 2).view(np.int32)]
    assert np.array_equal(out, np.concatenate([*expected, a[b & 15]]))


def test_rearranging_matches_numpy():
    @njit
    def run(first, second, out):
        v.store(out, 0, v.interleave(v.load(first, 0, 16), v.load(second, 0, 16)))
        return v.swap_bytes(v.at(first, 0))

    a, b, out = lanes(np.int64), lanes(np.int64), np.zeros(32, np.int64)
    assert run(a, b, out) == a.byteswap()[0]
    assert np.array_equal(out, np.column_stack([a, b]).ravel())


@pytest.mark.parametrize("index", [-1, 9])
def test_bounds_checking_covers_every_lane(index):
    run = njit(boundscheck=True)(lambda array, index: v.total(v.load(array, index, 8)))
    assert run(np.ones(16, np.int32), 8) == 8
    with pytest.raises(IndexError):
        run(np.ones(16, np.int32), index)
