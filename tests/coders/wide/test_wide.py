import numpy as np
import pytest

from pcacodec.coders.wide.adjustments import LARGEST_ADJUSTMENT, decode_adjustments, encode_adjustments
from pcacodec.coders.wide.decoder import decode_tile
from pcacodec.coders.wide.encoder import encode_tile
from pcacodec.format.fields import chunk
from tests.images import field
from tests.reference import floats as reference
from tests.reference.container import Fields

SHAPES = [(1, 1, 1), (1, 70, 1), (70, 1, 2), (2, 3, 3), (7, 7, 1), (19, 67, 2), (60, 55, 1)]


def awkward_numbers(shape, rng):
    """Every magnitude, precision and sign, with gaps, zeros and copies."""
    spread, precision = rng.choice([0, 2, 30, 800]), rng.choice([1, 2, 11, 24, 53])
    mantissas = rng.integers(-(2**precision) + 1, 2**precision, shape).astype(float)
    numbers = np.ldexp(mantissas, rng.integers(-spread, spread + 1, shape) + rng.integers(-99, 40))
    for other in (np.nan, 0.0, np.roll(numbers, 1, 0), np.roll(numbers, 1, 1)):
        numbers = np.where(rng.random(shape) < rng.choice([0, 0, 0.05, 0.6]), other, numbers)
    return numbers


def decoded(payload, shape, guide=None):
    out = np.empty(shape)
    decode_tile(payload, out, guide)
    return out


@pytest.mark.parametrize("shape", SHAPES)
def test_any_numbers_come_back(shape):
    rng = np.random.default_rng(shape)
    for effort in ["fast", "default", "best"] * 12:
        numbers, other = awkward_numbers(shape, rng), awkward_numbers(shape, rng)
        guide = [None, other, np.where(rng.random(shape) < 0.5, numbers, other)][rng.integers(3)]
        assert np.array_equal(decoded(encode_tile(numbers, effort, guide), shape, guide), numbers, equal_nan=True)


def test_any_payload_gives_what_the_specification_says():
    rng = np.random.default_rng(0)
    for shape in SHAPES[:-2] * 8:
        guide = awkward_numbers(shape, rng) if rng.random() < 0.5 else None
        payload = bytearray(encode_tile(awkward_numbers(shape, rng), "default", guide))
        payload[rng.integers(len(payload) // 2) - len(payload) // 2] ^= 1 << rng.integers(8)
        noise = b"".join([chunk(rng.bytes(rng.integers(99))), chunk(rng.bytes(rng.integers(99))), rng.bytes(300)])
        listed = None if guide is None else [None if np.isnan(n) else n for n in guide.ravel().tolist()]
        for data in (bytes(payload), noise):
            expected = np.array(reference.decode_tile(Fields(data), shape, listed), float)
            assert np.array_equal(decoded(data, shape, guide).ravel(), expected, equal_nan=True)


def bits_a_sample(numbers, guide=None):
    return 8 * len(encode_tile(numbers, "default", guide)) / numbers.size


@pytest.mark.parametrize("mean", [0, 1 << 20])
def test_noise_costs_little_more_than_its_entropy(mean):
    numbers = np.rint(np.random.default_rng(0).normal(mean, 5000, (200, 200, 1))) + 0.0
    assert bits_a_sample(numbers) < np.log2(5000 * np.sqrt(2 * np.pi * np.e)) + 0.08


def test_bits_that_floats_lack_cost_nothing():
    numbers = field((100, 100, 1), 1, 2)
    assert bits_a_sample(numbers) - bits_a_sample(numbers.astype(np.float32).astype(float)) > 28.9


def test_a_smooth_field_is_predicted_to_its_last_bits():
    y, x = np.mgrid[:200, :200, :1][:2] / 40
    assert bits_a_sample(np.sin(x) * np.cos(y) + 2) < 8


def test_gaps_that_the_guide_has_are_nearly_free():
    gaps = np.random.default_rng(0).random((100, 100, 1)) < 0.5
    numbers = np.where(gaps, np.nan, 7.0)
    assert bits_a_sample(numbers, numbers + 1) < 0.15 < 1 < bits_a_sample(numbers)


def test_a_level_pays_once_for_its_adjustment():
    rng = np.random.default_rng(0)
    levels = rng.integers(100, size=20000)
    adjustments = rng.integers(-LARGEST_ADJUSTMENT, LARGEST_ADJUSTMENT + 1, 100, np.int16)[levels]
    payload = encode_adjustments(levels - 50.0, adjustments)
    assert np.array_equal(decode_adjustments(payload, levels - 50.0), adjustments) and len(payload) < 500
