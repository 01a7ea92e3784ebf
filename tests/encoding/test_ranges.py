import numpy as np
import pytest

import pcacodec
from pcacodec.encoding.plan import default_step
from tests.images import cells, photo

BRIGHT, FAINT = photo(96, 96)[..., 0].astype(np.uint16) * 16, photo(96, 96)[::-1, :, 1].astype(np.uint16) // 2 + 100


@pytest.mark.parametrize(
    ("parts", "axes"),
    [
        ([BRIGHT, FAINT], "PYX"),
        ([BRIGHT, FAINT], "CYX"),
        ([BRIGHT, FAINT, BRIGHT.T], "CYX"),
        ([BRIGHT.astype(np.float32), FAINT / np.float32(1e3), FAINT.T / np.float32(1e7)], "CYX"),
    ],
)
def test_a_quality_keeps_a_faint_part_beside_a_bright_one(parts, axes):
    image = np.stack(parts)
    decoded = pcacodec.decode(pcacodec.encode(image, axes=axes, alpha=False, quality=75))
    for part, copy in zip(image.astype(float), decoded, strict=True):
        assert np.sqrt(np.mean((part - copy) ** 2)) < np.ptp(part) / 25


def test_a_constant_channel_or_one_dead_band_does_not_set_the_step():
    noise = np.random.default_rng(0).integers(3, size=BRIGHT.shape, dtype=np.uint16)
    alone = pcacodec.info(pcacodec.encode(BRIGHT, quality=75))["step"]
    for parts in ([BRIGHT, BRIGHT.T, 0 * BRIGHT + 900], [*[BRIGHT] * 11, noise + 900]):
        assert pcacodec.info(pcacodec.encode(np.dstack(parts), quality=75))["step"] > 0.8 * alone


def _square(image, top):
    image[:30, :30] = np.random.default_rng(0).uniform(0.8 * top, top, (30, 30))


def _blurred(image, top):
    y, x = np.ogrid[: len(image), : len(image)]
    image += (0.9 * top * np.exp(-((y - 96) ** 2 + (x - 96) ** 2) / 120)).astype(image.dtype)


def _scattered(image, top):
    image[np.random.default_rng(0).random(image.shape) < 0.008] = np.random.default_rng(1).uniform(0.7 * top, top)


@pytest.mark.parametrize("add_speck", [_square, _blurred, _scattered])
@pytest.mark.parametrize(("dtype", "scale", "top"), [("u1", 1 / 40, 220), ("u2", 1, 60000), ("f4", 1e-3, 60)])
def test_a_bright_speck_does_not_coarsen_the_frame(add_speck, dtype, scale, top):
    clean = (cells(384) * scale).astype(dtype)
    add_speck(marked := clean.copy(), top)
    assert default_step(marked) < 1.3 * default_step(clean)
    assert default_step(np.stack([clean, marked]), axes="PYX") < 1.3 * default_step(clean)


@pytest.mark.parametrize("background", [0, 3])
@pytest.mark.parametrize(("others", "axes"), [(2, "CYX"), (12, "CYX"), (2, "PYX")])
def test_a_sparse_stain_keeps_its_spots(background, others, axes):
    rng = np.random.default_rng(0)
    stain, places = rng.poisson(background, (256, 256)).astype("u2"), rng.integers(8, 248, (2, 4))
    for y, x in places.T:
        stain[y - 1 : y + 2, x - 1 : x + 2] += rng.integers(150, 250, (3, 3), "u2")
    image = np.stack([*(cells(256, seed) * 16 for seed in range(others)), stain])
    decoded = pcacodec.decode(pcacodec.encode(image, axes=axes, quality=75, effort="fast"))
    assert (decoded[-1][tuple(places)] > 110).all()
