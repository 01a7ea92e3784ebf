"""Floats and long integers, through the library."""

import itertools

import numpy as np
import pytest

import pcacodec
from pcacodec.image.metrics import distances
from tests.images import field, same_bits

FLOATS = [np.float16, np.float32, np.float64]


def exact_size(image, **options):
    data = pcacodec.encode(image, lossless=True, **options)
    assert same_bits(pcacodec.decode(data), image) and pcacodec.info(data)["lossless"]
    return len(data)


def bounded(image, bound, **options):
    data = pcacodec.encode(image, max_error=bound, **options)
    decoded = pcacodec.decode(data)
    assert distances(image, decoded).max().item() <= pcacodec.info(data)["max_error"] <= bound
    return data, decoded


def with_oddities(image):
    """NaNs with payloads, quiet and not; infinities, -0, subnormals and the extremes."""
    limits, bits = np.finfo(image.dtype), image.view(f"u{image.itemsize}")
    tiny = limits.smallest_subnormal
    image[3, :8] = np.inf, -np.inf, -0.0, tiny, -3 * tiny, limits.max, limits.min, limits.smallest_normal
    image[5:7, 2:6] = [[np.inf], [np.nan]]
    bits[5:7, 2:6] += np.arange(1, 5, dtype=bits.dtype)
    return image


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("decimals", [0, 2, 30])
def test_every_bit_comes_back(dtype, decimals):
    image = with_oddities(field((60, 70), -90, 200).round(decimals).astype(dtype))
    exact_size(image)
    exact_size(np.stack([image, image, image[::-1]]), axes="PYX")


@pytest.mark.parametrize("dtype", [*FLOATS, np.int32, np.uint32, np.int64, np.uint64])
def test_random_bits_come_back_and_hardly_grow(dtype):
    image = np.frombuffer(np.random.default_rng(0).bytes(50 * 64 * 8), dtype).reshape(50, -1)
    assert exact_size(image) < image.nbytes + 40


SCALINGS = {
    "counts": lambda counts: counts.astype(np.float32),
    "divided": lambda counts: counts / np.float32(65535),
    "decimals": lambda counts: counts / 100,
    "multiplied": lambda counts: counts * np.float32(0.37),
    "packed": lambda counts: (counts * 0.00183 + 251.3).astype(np.float32),
    "packed in float64": lambda counts: counts * 0.0018306457 + 251.3219,
    "rounded twice": lambda counts: counts * np.float32(0.0017) + np.float32(277.65),
    "widened": lambda counts: (counts / np.float32(10)).astype(np.float64),
    "long": lambda counts: counts.astype(np.int32) * 1001 - 5,
}


@pytest.mark.parametrize("scaling", SCALINGS)
@pytest.mark.parametrize("top", [900, 60000])
def test_scaled_integers_cost_about_as_much_as_the_integers(scaling, top):
    counts = field((160, 160), 0, top, np.uint16)
    # In float64, the last bit of each level depends on the first count, which is lost.
    assert exact_size(SCALINGS[scaling](counts)) < (1.06 if "float64" in scaling else 1.03) * exact_size(counts)


@pytest.mark.parametrize("fill", [np.nan, -9999, 9.96921e36, 0])
def test_a_fill_value_costs_only_its_outline(fill):
    image = (field((100, 100), 0, 60000, np.uint16) * 0.00183 + 251.3).astype(np.float32)
    filled = np.hstack([image, np.full_like(image, fill)])
    assert exact_size(filled) < exact_size(image) + 200


def test_a_tiled_field_costs_little_more_than_one_tile():
    image = field((50, 61), -1, 1, np.float32)
    assert exact_size(np.tile(image, (4, 4))) < 2 * image.nbytes


@pytest.mark.parametrize(
    "image",
    [
        field((64, 64), -200, 3000, np.float32),
        field((64, 64), 250, 310).round(3),
        field((64, 64), -1e9, 1e9, np.int32),
    ],
    ids=["float32", "decimals", "int32"],
)
def test_size_grows_smoothly_from_a_wide_bound_to_lossless(image):
    bounds = float(image.max() - image.min()) / 2.0 ** np.arange(9, 36)
    rates = [8 * len(bounded(image, bound)[0]) / image.size for bound in bounds]
    lossless = 8 * exact_size(image) / image.size
    assert all(-0.1 < finer - wider < 2.1 for wider, finer in itertools.pairwise([*rates, lossless]))
    assert max(rates) < lossless + 0.1


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("bound", [1e-3, 3e-5, 2e-7, 1e-13, 1e-200])
def test_a_fine_bound_holds_and_keeps_what_is_not_data(dtype, bound):
    image = with_oddities(field((60, 70), -90, 200, dtype))
    image[20:30, 30:50], image[40, :20] = 0, np.linspace(-bound, bound, 20)
    decoded = bounded(image, bound, nodata=0)[1]
    assert same_bits(decoded[~np.isfinite(image)], image[~np.isfinite(image)])
    assert np.array_equal(decoded == 0, image == 0)


@pytest.mark.parametrize(
    ("dtype", "bound"), [(np.float32, 1e-3), (np.float32, 1e-4), (np.float64, 1e-9), (np.int32, 9)]
)
def test_flat_regions_keep_their_means_under_a_fine_bound(dtype, bound):
    rng = np.random.default_rng(0)
    levels = np.append(10 + bound * rng.uniform(0, 9, 7), 2000 if bound < 1 else 2e9)
    image = (levels.repeat(48) + rng.normal(0, bound / 8, (48, 8 * 48))).astype(dtype)
    errors = np.subtract(bounded(image, bound)[1], image, dtype=float)
    assert np.abs(errors.reshape(48, 8, 48).mean(axis=(0, 2))).max() < bound / 10


def test_a_step_finer_than_16_bits_is_not_lossless():
    image = field((64, 64), -200, 3000)
    data = pcacodec.encode(image, step=1e-4)
    assert distances(image, pcacodec.decode(data)).max() <= 5e-5 and len(data) < 0.6 * exact_size(image)


@pytest.mark.parametrize("bound", [1e-2, 1e-4, 1e-6])
@pytest.mark.parametrize("shape", [(200, 210, 1), (1, 900, 1), (150, 160, 2)])
def test_a_smooth_field_costs_far_less_than_the_noise_of_rounding_it(shape, bound):
    y, x, channel = np.indices(shape) / 60
    image = (np.sin(x + channel) * np.cos(1.3 * y)).astype(np.float32)
    assert 8 * len(bounded(image, bound, alpha=False)[0]) < 0.4 * image.size + 2400
