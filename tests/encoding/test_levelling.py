"""An error bound does not shift the mean of a flat region."""

import numpy as np
import pytest

import pcacodec
from pcacodec.image.metrics import distances
from tests.images import cells_on_a_background, photo

EFFORTS = ["fast", "default", "best"]


def errors_of(image, bound, **options):
    """In bounds. The bound itself, and the one that the file states, must hold."""
    data = pcacodec.encode(image, max_error=bound, **options)
    decoded = pcacodec.decode(data)
    distance = distances(image, decoded)
    assert 0 < distance.max() <= pcacodec.info(data)["max_error"] <= bound
    return np.where(decoded < image, -1.0, 1.0) * distance / bound, pcacodec.info(data)["coder"]


@pytest.mark.parametrize("effort", EFFORTS)
@pytest.mark.parametrize("bound", [1, 2, 4])
def test_the_background_of_a_time_lapse_stays(bound, effort):
    for frame in range(5):
        image, background = cells_on_a_background(128, 3 + frame / 5, seed=frame)
        errors, _ = errors_of(image.round().astype(np.uint8), bound, effort=effort)
        assert abs(errors[background].mean()) < 0.1


@pytest.mark.parametrize("photons", [0.15, 0.5, 1.1])
@pytest.mark.parametrize("bound", [1, 2, 5])
def test_a_dark_background_is_not_rounded_away(photons, bound):
    image, background = cells_on_a_background(128, 0)
    counts = np.random.default_rng(0).poisson(np.where(background, 0, image).clip(0) + photons).astype(np.uint16)
    assert abs(errors_of(counts, bound)[0][background].mean()) < 0.1


@pytest.mark.parametrize(
    ("dtype", "scale", "offset"),
    [
        *[("i1", 1, -128), ("u2", 16, 0), (">i2", 3, -900), ("i4", 1, -70000), ("u4", 10**6, 0)],
        *[("i8", 10**15, -(2**62)), ("u8", 1, 2**63), ("f2", 1, 0), ("f2", 1, 900), ("f4", 1e-9, 0), ("f8", 1e90, 0)],
    ],
)
def test_every_sample_type(dtype, scale, offset):
    image, background = cells_on_a_background(128, 3.4)
    if np.dtype(dtype).kind != "f":
        image = image.round().astype(int).astype(object)
    image = (image * scale + offset).astype(dtype)
    image[0, 0] += scale > 16  # the wide integers then lie on no lattice
    assert abs(errors_of(image, 2 * scale)[0][background].mean()) < 0.1


@pytest.mark.parametrize("effort", ["default", "best"])
def test_the_adaptive_coder_keeps_means_between_whole_numbers(effort):
    means = np.array([[20.3, 50.45, 21.6], [90.7, 20.55, 140.3]]).repeat(45, 0).repeat(51, 1)
    image = (means + np.random.default_rng(0).normal(0, 0.3, means.shape)).round().astype(np.uint8)
    errors, coder = errors_of(np.vstack([image, photo(16, 153)[..., 1] // 2]), 2, effort=effort)
    assert coder == "adaptive" and np.abs(errors[:90].reshape(2, 45, 3, 51).mean(axis=(1, 3))).max() < 0.1


@pytest.mark.parametrize("level", [0.3, 0.6, 0.9, 1.4])
def test_a_bound_so_fine_that_only_the_grid_errs(level):
    image = np.random.default_rng(0).uniform(-5e4, 5e4, (96, 96)).astype(np.float32)
    image[50:] = level + np.random.default_rng(1).normal(0, 0.01, (46, 96))
    assert abs(errors_of(image, 1)[0][50:].mean()) < 0.1


@pytest.mark.parametrize("hole", [np.nan, np.inf, 4.0])
def test_holes_stay_exact_and_none_appear(hole):
    image, background = cells_on_a_background(125, 3.4)
    image = np.dstack([image, image + 0.8, image - 0.7]).astype(np.float32)
    image[10:60, 20:23] = hole
    if hole == 4:
        image = image.round().astype(np.int16)
    errors, _ = errors_of(image, 1.5, nodata=hole)
    decoded = pcacodec.decode(pcacodec.encode(image, max_error=1.5, nodata=hole))
    assert np.array_equal(decoded == hole, image == hole)
    for channel in range(3):
        assert abs(errors[..., channel][background & (image[..., channel] != hole)].mean()) < 0.1


@pytest.mark.parametrize("shape", [(1, 900), (900, 1), (3, 500), (40, 40)])
def test_thin_and_small_images(shape):
    image = np.random.default_rng(0).normal(7.4, 0.5, shape).round().astype(np.uint16)
    busy = image.size // 5
    image.flat[:busy] = np.random.default_rng(1).permutation(busy)
    assert abs(errors_of(image, 3)[0].ravel()[busy:].mean()) < 0.1
