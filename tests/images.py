"""Small seeded images of each kind that the stream treats differently."""

import functools
from pathlib import Path

import numpy as np
from PIL import Image

import pcacodec
from pcacodec.model import builtin_model
from pcacodec.model.changes import Change, Term


@functools.cache
def _astronaut():
    return np.asarray(Image.open(Path(__file__).parent.parent / "sample_images/test/astronaut.png"))


def photo(height=48, width=40):
    """RGB, from the middle of a real photo, mirrored as often as it takes."""
    crop = _astronaut()[60:, 150:][:height, :width]
    return np.pad(crop, [(0, height - crop.shape[0]), (0, width - crop.shape[1]), (0, 0)], "symmetric")


def field(shape, low=0.0, high=1.0, dtype=np.float64, seed=0):
    """Smooth values with a little noise, from `low` to `high`."""
    rng = np.random.default_rng(seed)
    walk = rng.standard_normal(shape)
    for axis in range(len(shape)):
        walk = walk.cumsum(axis)
    walk += rng.standard_normal(shape) * walk.std() / 50
    return (low + (walk - walk.min()) / (np.ptp(walk) or 1) * (high - low)).astype(dtype)


def cells(side, seed=0):
    """Bright blobs and shot noise on a dim ground, in 12 bits."""
    rng, (y, x) = np.random.default_rng(seed), np.ogrid[:side, :side]
    centres = rng.integers(side, size=(20, 2))
    blobs = np.max([np.exp(-(((y - a) ** 2 + (x - b) ** 2) / 200)) for a, b in centres], axis=0)
    return rng.poisson(200 + 1500 * blobs).astype(np.uint16)


def disc(height, width):
    y, x = np.ogrid[-1 : 1 : height * 1j, -1 : 1 : width * 1j]
    return x * x + y * y < 0.8


def labels(height, width, count, dtype=np.uint8):
    """Regions around `count` random points, numbered at random."""
    rng = np.random.default_rng(count)
    y, x = np.mgrid[:height, :width, :1][:2]
    nearest = np.hypot(y - rng.integers(height, size=count), x - rng.integers(width, size=count)).argmin(axis=2)
    return rng.choice(min(np.iinfo(dtype).max, 10**6), count, replace=False).astype(dtype)[nearest]


def video_frame(height, width):
    """A photo whose colours have been through the limited range of video's YCbCr."""
    rgb = photo(height, width).astype(float)
    luma = rgb @ [0.299, 0.587, 0.114]
    y, u, v = (
        np.rint(part / step) * step
        for part, step in [(luma, 1.164), (rgb[..., 2] - luma, 2.017), (rgb[..., 0] - luma, 1.596)]
    )
    return np.dstack([y + v, y - 0.194 * u - 0.509 * v, y + u]).round().clip(0, 255).astype(np.uint8)


def screenshot(height=96, width=160):
    """Lines of a few smoothed glyphs on a plain ground."""
    rng = np.random.default_rng(0)
    glyphs, page = rng.integers(256, size=(6, 7, 5, 3), dtype=np.uint8), np.full((height, width, 3), 240, np.uint8)
    for y in range(4, height - 8, 24):
        for x in range(4, width - 6, 7):
            page[y : y + 7, x : x + 5] = glyphs[rng.integers(6)]
    return page


def screenshot_with_photo():
    page = screenshot(128, 192)
    page[48:120, 104:176] = photo(72, 72)
    return page


@functools.cache
def classic_model():
    return pcacodec.train([photo(128, 128)], coder="classic", block=4, masks=6)


@functools.cache
def changed_model():
    """A packed model with every kind of change: terms, an array of its own, a corner of another, and one dropped."""
    base, rng = builtin_model().arrays, np.random.default_rng(0)
    changes = {"trained_on": Change.of(np.array([7, 2**32 - 1], np.uint32)), "adaptive.restore.5.weights": None}
    for name, step in {"splits": 6, "4x4.lasts": 12, "4x4.slopes": 300, "4x4.variances": 512}.items():
        array = base[name := f"adaptive.0.{name}"]
        shapes = (1,) * (array.ndim - 1) + array.shape[-1:], array.shape[:1] + (1,) * (array.ndim - 1)
        terms = tuple(Term(step, rng.integers(-2, 3, shape)) for shape in shapes)
        changes[name] = Change(array.dtype, array.shape, name, terms)
    changes["adaptive.planes"] = Change(np.dtype("u2"), (1,), "adaptive.planes")
    return pcacodec.Model.from_changes(changes)


def series(pages, height=48, width=40, seed=0):
    """RGB frames of a still, finely textured scene, across which a square moves."""
    rng = np.random.default_rng(seed)
    frames = np.stack([photo(height, width) * 0.6 + rng.integers(10, 80, (height, width, 1))] * pages)
    for page, frame in enumerate(frames):
        frame[height // 4 :, 3 * page % width :][: height // 3, : width // 3] = 200, 120, 40
    return rng.normal(frames, 1).round().astype(np.uint8)


def drifting(pages, height, width):
    """RGB frames of a photo, whose upper and lower parts drift by different fractions of a pixel."""
    fine = np.asarray(Image.fromarray(photo(height + 40, width + 40)).resize((4 * (width + 40), 4 * (height + 40))))
    frames = [fine[80 + 5 * page :: 4, 80 - 7 * page :: 4][:height, :width].copy() for page in range(pages)]
    for page, frame in enumerate(frames):
        frame[height // 2 :] = fine[80 - 2 * page :: 4, 80 + 9 * page :: 4][height // 2 : height, :width]
    return np.stack(frames)


def with_picture(picture, arrays=()):
    """A model that carries a picture, beside these arrays."""
    data = np.frombuffer(pcacodec.encode(picture, lossless=True), np.uint8)
    return pcacodec.Model("adaptive", {**dict(arrays), "view.picture": data})


def same_bits(a, b):
    return (a.shape, a.dtype, a.tobytes()) == (b.shape, b.dtype, b.tobytes())


def cells_on_a_background(side, level, seed=0):
    """Noisy blobs on a quiet background of this level, as floats, and where the background shows."""
    rng, (y, x) = np.random.default_rng(seed), np.mgrid[:side, :side]
    centres = rng.integers(side, size=(1 + side * side // 1500, 2))
    blobs = sum(np.exp(-((((y - a) ** 2 + (x - b) ** 2) / 150) ** 2)) for a, b in centres)
    return (level + 60 * blobs + rng.normal(0, 0.4 + 6 * blobs)).clip(0, 250), blobs < 0.01
