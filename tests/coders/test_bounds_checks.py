"""Kernels index without checks, so a stray index in the encoder would go unseen by every other test."""

import numpy as np

import pcacodec
from tests.cases import CASES, encoded
from tests.images import photo
from tests.processes import run_python

# One sample, thin strips, sides just past a root, and a tile's full width and height.
SHAPES = [(1, 1, 1), (1, 70, 3), (70, 1, 2), (65, 67, 5), (5, 1024, 1), (1024, 5, 3)]


def encode_everything():
    files = [encoded(name)[0] for name in CASES]
    for height, width, channels in SHAPES:
        noise = np.random.default_rng(0).integers(1 << 16, size=(height, width, channels), dtype=np.uint16)
        for image, unit in ((photo(height, width)[..., :channels], 1), (noise, 256)):
            for rate in ({"step": 4 * unit}, {"step": 60 * unit}, {"max_error": 6 * unit}, {"lossless": True}):
                files += [pcacodec.encode(image, alpha=False, effort=effort, **rate) for effort in ("fast", "best")]
        picture = photo(height, width)[..., : 3 if channels > 2 else 1]
        files += [pcacodec.encode(picture, tune="eye", quality=quality) for quality in (20, 90)]
    return files


def test_the_encoder_stays_within_its_arrays():
    script = f"import {__name__} as test; print(len(test.encode_everything()))"
    assert int(run_python(script, NUMBA_BOUNDSCHECK="1")) == len(CASES) + 18 * len(SHAPES)
