"""The images that the benchmarks run on: read from folders, or made from them."""

from collections.abc import Sequence
from pathlib import Path

import imagecodecs
import numpy as np

from pcacodec.files import Picture, find_images, read_image

SAMPLES = Path(__file__).parent.parent / "sample_images"


def load(paths: Sequence[Path], stacks: bool = False, limit: int | None = None) -> list[Picture]:
    """The samples alone, as no codec is charged for metadata. With `stacks`, each file holds many images."""
    pictures: list[Picture] = []
    for path in find_images(paths):
        picture = read_image(path).shown()
        if stacks:
            pictures += map(Picture.from_array, picture.samples)
        else:
            pictures.append(Picture(picture.samples, picture.axes, nodata=picture.nodata))
        if limit and len(pictures) >= limit:
            break
    return pictures[:limit]


def read_folder(folder: Path) -> list[np.ndarray]:
    """(H, W, C) images. A .npy file is a stack of them."""
    stacks = [
        np.load(path) if path.suffix == ".npy" else [imagecodecs.imread(path)] for path in sorted(folder.iterdir())
    ]
    return [np.atleast_3d(image) for stack in stacks for image in stack]


def mosaic(photos: Sequence[np.ndarray], megapixels: float) -> np.ndarray:
    """A large RGB image of squares cut from the photos at random places, so that no part repeats exactly."""
    rng = np.random.default_rng(0)
    height = round((megapixels * 1e6 / 1.5) ** 0.5)
    image = np.empty((height, round(1.5 * height), 3), np.uint8)
    side = min(256, *(min(photo.shape[:2]) for photo in photos))
    for y in range(0, image.shape[0], side):
        for x in range(0, image.shape[1], side):
            part = image[y : y + side, x : x + side]
            part[...] = np.atleast_3d(_cut(photos, side, rng))[: part.shape[0], : part.shape[1], :3]
    return image


def thumbnails(photos: Sequence[np.ndarray], count: int) -> list[np.ndarray]:
    """Grey 28 x 28 images, each a square of 112 pixels scaled down."""
    rng = np.random.default_rng(0)
    greys = [np.atleast_3d(photo)[..., :3].mean(axis=2) for photo in photos]
    return [_cut(greys, 112, rng).reshape(28, 4, 28, 4).mean(axis=(1, 3)).astype(np.uint8) for _ in range(count)]


def sensor(photo: np.ndarray, bands: int) -> np.ndarray:
    """12-bit data with shot noise, whose bands are different mixtures of a photo's colours."""
    rng = np.random.default_rng(0)
    light = photo @ rng.dirichlet(np.ones(3), bands).T * 14 + 100
    return rng.poisson(light).clip(0, 4095).astype(np.uint16).squeeze()


def _cut(photos: Sequence[np.ndarray], side: int, rng: np.random.Generator) -> np.ndarray:
    photo = photos[int(rng.integers(len(photos)))]
    y, x = (rng.integers(length - side + 1) for length in photo.shape[:2])
    return photo[y : y + side, x : x + side]
