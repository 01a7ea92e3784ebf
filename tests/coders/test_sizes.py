"""Compression must not slip: sizes at equal PSNR, against those of release 1.0."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import pcacodec

PHOTOS = Path(__file__).parents[2] / "sample_images/test"
PSNRS = [32, 38]
STEPS = [96, 48, 24, 12, 6]  # whose errors lie on both sides of each PSNR
SLACK = 1.005  # the search is in floats, which processors round differently
BYTES = {
    ("astronaut", "fast"): [2835, 8031],
    ("astronaut", "default"): [2207, 6851],
    ("astronaut", "best"): [1972, 6329],
    ("camera", "fast"): [1504, 3396],
    ("camera", "default"): [1081, 2741],
    ("camera", "best"): [938, 2484],
    ("chelsea", "fast"): [3847, 11519],
    ("chelsea", "default"): [3302, 10383],
    ("chelsea", "best"): [3087, 9973],
}


def sizes_at_psnrs(name, effort):
    image = np.asarray(Image.open(PHOTOS / f"{name}.png"))[20:276, 100:356]
    files = [pcacodec.encode(image, step=step, effort=effort) for step in STEPS]
    psnrs = [10 * np.log10(255**2 / np.mean((pcacodec.decode(data) - image.astype(float)) ** 2)) for data in files]
    assert psnrs[0] < min(PSNRS) and max(PSNRS) < psnrs[-1]
    return np.exp(np.interp(PSNRS, psnrs, np.log([len(data) for data in files])))


@pytest.mark.parametrize(("name", "effort"), BYTES)
def test_size_at_equal_psnr(name, effort):
    assert max(sizes_at_psnrs(name, effort) / BYTES[name, effort]) < SLACK
