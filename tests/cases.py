"""One small file for every coder, mapping, filter, tool and sample type of the format."""

import functools

import numpy as np

import pcacodec
from pcacodec.training.exact import train_exact
from tests.images import (
    cells_on_a_background,
    changed_model,
    classic_model,
    disc,
    drifting,
    field,
    labels,
    photo,
    screenshot,
    screenshot_with_photo,
    series,
    video_frame,
    with_picture,
)


@functools.cache
def exact_model():
    """Only the exact coder's arrays, which keeps the model small."""
    return pcacodec.Model("adaptive", train_exact([field((96, 96, 2), 0, 4000, np.uint16, seed) for seed in range(8)]))


def _with_gaps(dtype):
    image = field((24, 20, 3), -3, 5, dtype)
    image[2:5, 3:9], image[7, 7, 0], image[9, 1, 1], image[20, 2, 2] = np.nan, np.inf, -np.inf, 60000
    return image


def _with_nodata(nodata, dtype):
    return np.where(disc(32, 32), field((32, 32), -40, 60, dtype), dtype(nodata))


def _biased(dtype):
    """Two channels whose backgrounds a bound of 2 would shift."""
    image = cells_on_a_background(128, 3.4, seed=1)[0][:37, :43]
    return np.dstack([image, image[::-1] + 0.5]).round(2 * (np.dtype(dtype).kind == "f")).astype(dtype)


def _with_alpha():
    return np.dstack([photo(24, 24), disc(24, 24) * np.uint8(255)])


def _noise(shape, values):
    return np.random.default_rng(0).integers(values, size=shape, dtype=np.uint8)


def _loud(shape):
    return np.random.default_rng(0).normal(30000, 4000, shape).astype(np.uint16)


def _ramps():
    return _noise((2, 400, 3), 9).cumsum(axis=1, dtype=np.uint64) + np.array([3**35, 5**25, 7**21], np.uint64)


def _trained():
    return {"model": exact_model(), "lossless": True, "alpha": False}


def _grey_series(dtype=np.uint8, scale=1, side=24):
    return series(3, side, side)[..., 1].astype(dtype) * dtype(scale)


def _float_series():
    stack = _grey_series(np.float32, 0.37) - 20
    stack[0, 2:5, 3:9], stack[0, 7, 7], stack[1, 9, 9] = np.nan, np.inf, np.nan
    return stack


def _waves(height, width):
    y, x = np.mgrid[:height, :width]
    return np.sin(x / 9 + y * y / 2000) * np.exp(-y / 40)


def _swell():
    """Smooth pages that share a pattern, and a speck."""
    y, x = np.mgrid[:60, :70]
    stack = np.sin(x / 6 + np.sin(y / 9)) * np.cos(y / 7) + np.arange(2)[:, None, None] / 500
    stack[:, 20, 30] += 1e-4
    return stack


def _with_fill(image):
    image[..., 3:9, 10:14] = -1e20
    return image


def _unpacked(counts):
    """As a reader of netCDF makes them: rounded twice."""
    return counts * np.float32(0.0173) + np.float32(-20.3)


def _patchy():
    """A background, runs along rows and columns, and a spike."""
    image = np.maximum(field((40, 44), -2, 5, np.float32), 0)
    image[5:9], image[:, 20:23], image[30, 30] = image[5:9, 7:8], image[11, 20:23], 3e12
    return image


def _still_in_parts():
    stack = field((20, 24, 2), 5, 9, np.float32) + field((3, 20, 24, 2), 0, 0.01, np.float32, seed=1)
    stack[:, :6], stack[:, 10:13, 4:9] = stack[0, :6], np.nan
    return stack


def _terraces():
    """Flat regions with less noise than a bound of 1e-3, in a range that 16 bits do not span at that bound."""
    return np.array([0, 0.0107, 0.0107, 0.0107, 300]).repeat(10) + field((32, 50), 0, 1e-4)


def _interleaved():
    """Two series, page about, each with an exact channel."""
    stacks = [np.concatenate([series(2, 20, 24, seed), _noise((2, 20, 24, 1), 2)], axis=3) for seed in range(2)]
    return np.stack(stacks, axis=1).reshape(4, 20, 24, 4)


def _viewed():
    picture, image = series(2, 20, 24)
    return image, {"model": with_picture(picture), "lossless": True}


PAGES = {"axes": "PYX"}
EYE = {"tune": "eye"}
FAST = {"effort": "fast"}
LOSSLESS = {"lossless": True}

# Each makes an image and the options to encode it with.
CASES = {
    "adaptive-grey": lambda: (photo(28, 28)[..., 1], {"step": 12}),
    "adaptive-fast": lambda: (photo(70, 45), {"step": 20, "effort": "fast"}),
    "adaptive-default": lambda: (photo(70, 45), {"step": 20}),
    "adaptive-best": lambda: (photo(70, 45), {"step": 20, "effort": "best"}),
    "adaptive-retouched": lambda: (photo(100, 100), {"step": 9, "effort": "best"}),
    "adaptive-fine": lambda: (field((20, 24), 100, 4095, np.uint16), {"step": 9}),
    "adaptive-bands": lambda: (field((13, 16, 20), 0, 9000, np.uint16), {"step": 200, "axes": "CYX"}),
    "adaptive-alpha": lambda: (_with_alpha(), {"quality": 60}),
    "adaptive-nodata": lambda: (_with_nodata(0, np.int16), {"step": 8, "nodata": 0}),
    "adaptive-float-nodata": lambda: (_with_nodata(-9999, np.float32), {"nodata": -9999, "quality": 75}),
    "adaptive-float16": lambda: (_with_gaps(np.float16), {"step": 0.3}),
    "adaptive-float64": lambda: (_with_gaps(np.float64), {"step": 0.3}),
    "adaptive-int64": lambda: (field((20, 20), -(2.0**50), 2.0**50, np.int64), {"quality": 70}),
    "adaptive-corrected": lambda: (photo(64, 64), {"max_error": 16}),
    "adaptive-levelled": lambda: (photo(40, 44) // 4, {"max_error": 4}),
    "adaptive-tiles": lambda: (photo(4, 1030)[..., 0], {"step": 40}),
    "adaptive-hems": lambda: (photo(1030, 11), {"step": 30, "effort": "best"}),
    "adaptive-eye": lambda: (photo(70, 45), EYE),
    "adaptive-eye-best": lambda: (_with_alpha(), EYE | {"quality": 90, "effort": "best"}),
    "adaptive-eye-smooth": lambda: (field((90, 70, 3), 90, 110, np.uint8), EYE | {"quality": 30, "effort": "fast"}),
    "adaptive-eye-grey-tiles": lambda: (photo(9, 1030)[..., 0], EYE | {"bpp": 0.6}),
    "adaptive-guided": lambda: (series(3, 70, 45), {"step": 14}),
    "adaptive-guided-best": lambda: (_grey_series(np.uint16, 13, 40), PAGES | {"step": 150, "effort": "best"}),
    "adaptive-guided-float": lambda: (_float_series(), PAGES | {"step": 4}),
    "adaptive-guided-int64": lambda: (_grey_series(np.int64, -(2**40)) + _noise((24, 24), 9), PAGES | {"quality": 75}),
    "adaptive-guided-interleaved": lambda: (_interleaved(), {"step": 12}),
    "adaptive-guided-moved": lambda: (drifting(2, 50, 70), {"step": 10}),
    "exact-fast": lambda: (photo(20, 24), LOSSLESS | {"effort": "fast"}),
    "exact-default": lambda: (photo(20, 24), LOSSLESS),
    "exact-best": lambda: (photo(20, 24), LOSSLESS | {"effort": "best"}),
    "exact-favours": lambda: (video_frame(52, 56), LOSSLESS | {"effort": "best"}),
    "exact-dealt": lambda: (_loud((200, 200)), LOSSLESS | FAST),
    "exact-brisk": lambda: (np.minimum(photo(72, 78), 170), LOSSLESS | FAST),
    "exact-bounded": lambda: (photo(20, 24), {"max_error": 1}),
    "exact-levelled": lambda: (_biased(np.int16), {"max_error": 1, "alpha": False}),
    "exact-levelled-float": lambda: (_biased(np.float32), {"max_error": 1.8, "alpha": False}),
    "exact-shifted": lambda: (field((20, 20), 0, 4095, np.uint16) << 4, LOSSLESS),
    "exact-trained": lambda: (field((20, 20, 2), 0, 4000, np.uint16, 99), _trained()),
    "exact-pages": lambda: (field((3, 10, 12), -100, 100, np.int8), LOSSLESS | {"axes": "PYX"}),
    "exact-big-endian": lambda: (field((2, 8, 9, 3), -900, 900, ">i2"), LOSSLESS),
    "exact-lattice": lambda: (field((16, 16), 0, 300, np.uint32) * 1000 + 7, {}),
    "exact-ranks": lambda: (np.sqrt(field((32, 32), 0, 99, np.uint8), dtype=np.float32), LOSSLESS),
    "exact-float": lambda: (_with_gaps(np.float32), {"max_error": 0.001}),
    "exact-nodata": lambda: (_with_nodata(0, np.int16), {"max_error": 1, "nodata": 0}),
    "exact-tiles": lambda: (field((1030, 2), 0, 255, np.uint8), LOSSLESS),
    "exact-guided": lambda: (series(3, 20, 24), LOSSLESS),
    "exact-guided-bounded": lambda: (_grey_series(np.int16, -3), PAGES | {"max_error": 4, "effort": "fast"}),
    "exact-guided-levels": lambda: (_grey_series(np.uint16, 1, 48) ** 2, PAGES | {"effort": "best"}),
    "exact-guided-ranks": lambda: (np.sqrt(_grey_series(np.float32, 1, 32)), PAGES),
    "exact-guided-moved": lambda: (drifting(2, 33, 35)[..., :1] * np.uint16(257), LOSSLESS),
    "exact-guided-picture": _viewed,
    "exact-scaled": lambda: (_unpacked(field((48, 48), 4000, 4200, np.uint16)), LOSSLESS),
    "exact-scaled-guided": lambda: (_with_fill(_grey_series(np.float32, 1, 40) / 255), PAGES),
    "wide-float16": lambda: (_with_gaps(np.float16), LOSSLESS),
    "wide-float32": lambda: (_with_fill(field((70, 66), -3, 5, np.float32)), LOSSLESS),
    "wide-smooth": lambda: (_waves(30, 56), LOSSLESS),
    "wide-patchy": lambda: (_patchy(), LOSSLESS),
    "wide-narrow": lambda: (field((50, 2), -1e-200, 1e-200), LOSSLESS),
    "wide-adjusted": lambda: (_unpacked(field((30, 30), 0, 9000, np.uint16)).astype(np.float64), LOSSLESS),
    "wide-decimals": lambda: (field((20, 24), -400, 900).round(3), LOSSLESS),
    "wide-int32": lambda: (np.where(disc(24, 24), field((24, 24), -1e6, 1e6, np.int32) * 3, -(2**31)), LOSSLESS),
    "wide-guided": lambda: (_still_in_parts(), LOSSLESS | {"alpha": False}),
    "wide-guided-bounded": lambda: (_with_fill(_still_in_parts()[..., 0].astype(float)), PAGES | {"max_error": 1e-5}),
    "wide-bounded-int64": lambda: (field((20, 20), -1e12, 1e12, np.int64), {"max_error": 70}),
    "wide-guided-relief": lambda: (_swell(), PAGES | {"max_error": 1e-5}),
    "wide-levelled": lambda: (_terraces(), {"max_error": 1e-3}),
    "wide-complex64": lambda: (field((16, 17, 2), dtype=np.float32).view(np.complex64)[..., 0], {}),
    "drawn-screen": lambda: (screenshot(40, 120), LOSSLESS),
    "drawn-inset": lambda: (screenshot_with_photo(), LOSSLESS),
    "drawn-alpha": lambda: (
        np.dstack([screenshot(40, 120), disc(40, 120) * np.uint8(255)]),
        LOSSLESS | {"alpha": False},
    ),
    "drawn-bool": lambda: (disc(40, 50), {}),
    "drawn-labels": lambda: (labels(40, 50, 9, np.uint16) * np.uint16(7001), {}),
    "drawn-table": lambda: (labels(40, 50, 9, np.int64) ** 9, {}),
    "drawn-narrow": lambda: (np.tile(_noise((9, 1, 3), 256), (40, 1, 1)), LOSSLESS),
    "dictionary-screen": lambda: (
        screenshot(40, 120),
        LOSSLESS | FAST | {"metadata": {"é": b"", "text": b"note " * 40}},
    ),
    "dictionary-bool": lambda: (np.tile(_noise((16, 203), 2) > 0, (3, 1)), FAST),
    "dictionary-labels": lambda: (np.tile(labels(6, 30, 9, np.int32), (8, 2)), FAST),
    "dictionary-constant": lambda: (np.full((9, 1030, 4), 2**63 + 5, np.uint64), {}),
    "dictionary-float": lambda: (np.tile(field((12, 30), 1, 2, np.float32), (1, 3)), LOSSLESS),
    "dictionary-ramps": lambda: (_ramps(), LOSSLESS),
    "dictionary-rows": lambda: (_noise((1, 60), 256) + _noise((20, 1), 256), LOSSLESS | {"effort": "best"}),
    "dictionary-complex128": lambda: (field((3, 5, 4)).view(np.complex128), {}),
    "adaptive-changed": lambda: (photo(22, 30), {"model": changed_model(), "step": 9, "embed_model": True}),
    "classic": lambda: (photo(22, 30), {"model": classic_model(), "bpp": 2}),
    "classic-embedded": lambda: (_with_alpha(), {"model": classic_model(), "size": 2800, "embed_model": True}),
}


@functools.cache
def encoded(name):
    """The file of a case, and the trained model that it needs, if any."""
    image, options = CASES[name]()
    return pcacodec.encode(image, **options), options.get("model")
