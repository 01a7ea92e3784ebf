"""Any mixture of type, content, magnitude, holes and bound comes back as promised."""

import numpy as np
import pytest

import pcacodec
from tests.images import photo, same_bits

TYPES = ["f2", "f4", ">f4", "f8", "f8", "i2", "u2", "u1", "i4", "u8"]
CONTENTS = [
    lambda y, x, rng: np.sin(y / 23) + np.cos(x / 31),
    lambda y, x, rng: rng.normal(size=y.shape),
    lambda y, x, rng: photo(130, 130)[y, x, 0] / 255,
    lambda y, x, rng: (x // 7 + y // 9) % 5,
    lambda y, x, rng: np.exp(20 * rng.normal(size=y.shape)),
    lambda y, x, rng: np.round(300 * np.sin(y / 9 + x / 13)) * 0.01,
    lambda y, x, rng: (rng.random(y.shape) < 0.02) * rng.random(y.shape),
]


def mixture(rng):
    plane = CONTENTS[rng.integers(len(CONTENTS))](*np.indices(rng.choice([1, 5, 17, 64, 130], 2)), rng)
    pages, channels = rng.choice([1, 1, 3]), rng.choice([1, 1, 2, 3])
    stack = [np.dstack([np.roll(plane, p + c, 1) * (1 + c / 10) for c in range(channels)]) for p in range(pages)]
    with np.errstate(all="ignore"):
        image = np.array(stack) * 10.0 ** rng.choice([-40, -5, 0, 2, 2, 4, 18, 37]) + rng.choice([0, 0, 273.15, 1e7])
        image = image.astype(rng.choice(TYPES))
        if image.dtype.kind == "f" and rng.random() < 0.4:
            image[rng.random(image.shape) < rng.choice([0.001, 0.3])] = rng.choice([np.nan, np.inf, -0.0, -9999])
    return image


@pytest.mark.parametrize("seed", range(4))
def test_mixtures(seed):
    rng = np.random.default_rng(seed)
    for _ in range(100):
        image, effort = mixture(rng), rng.choice(["fast", "default", "best"])
        assert same_bits(pcacodec.decode(pcacodec.encode(image, lossless=True, effort=effort)), image)
        if len(values := image[is_finite := np.isfinite(image)].astype(float)) and image.dtype != np.uint64:
            bound = np.ptp(values) / 10.0 ** rng.integers(10)
            decoded = pcacodec.decode(pcacodec.encode(image, max_error=bound, effort=effort, alpha=False))
            assert np.abs(decoded[is_finite] - values).max() <= bound
            assert same_bits(decoded[~is_finite], image[~is_finite])


@pytest.mark.parametrize("effort", ["fast", "best"])
def test_floats_that_just_miss_whole_numbers_keep_their_last_bits(effort):
    image = CONTENTS[5](*np.indices((130, 64)), None) * 100
    assert (image != np.rint(image)).any()
    assert same_bits(pcacodec.decode(pcacodec.encode(image, effort=effort)), image)


def test_a_background_off_the_whole_numbers_is_kept():
    rng = np.random.default_rng(0)
    image = np.rint(3000 * CONTENTS[0](*np.indices((260, 40)), rng))
    image[rng.random(image.shape) < 0.97] = 1e-42
    image[image == 0] = 1e-42
    assert same_bits(pcacodec.decode(pcacodec.encode(image, effort="best")), image)


def test_a_few_valued_channel_may_hold_nan():
    image = np.dstack([CONTENTS[3](*np.indices((40, 40)), None), photo(40, 40)[..., 0]]).astype(np.float32)
    image[::3, ::2, 0] = np.nan
    decoded = pcacodec.decode(pcacodec.encode(image, max_error=2, alpha=False))
    assert same_bits(decoded[..., 0], image[..., 0])
