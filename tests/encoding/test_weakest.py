import numpy as np
import pytest

import pcacodec
from tests.images import photo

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
def test_the_default_quality_keeps_a_faint_part_beside_a_bright_one(parts, axes):
    image = np.stack(parts)
    decoded = pcacodec.decode(pcacodec.encode(image, axes=axes, alpha=False))
    for part, copy in zip(image.astype(float), decoded, strict=True):
        assert np.sqrt(np.mean((part - copy) ** 2)) < np.ptp(part) / 25


def test_a_constant_channel_or_one_dead_band_does_not_set_the_step():
    noise = np.random.default_rng(0).integers(3, size=BRIGHT.shape, dtype=np.uint16)
    alone = pcacodec.info(pcacodec.encode(BRIGHT))["step"]
    for parts in ([BRIGHT, BRIGHT.T, 0 * BRIGHT + 900], [*[BRIGHT] * 11, noise + 900]):
        assert pcacodec.info(pcacodec.encode(np.dstack(parts)))["step"] > 0.8 * alone
