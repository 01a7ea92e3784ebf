"""Classify images from their compressed representation: filter, reduce, then fit a linear classifier.

This is Dailey et al.'s pipeline for facial expressions. Run it as `python examples/classify.py [FOLDER]`, where
FOLDER has a sub-folder of images for each class. Without one, it tells which sample photo a grey square was cut from.
Every image is scored once, by networks that never saw it.
"""

import itertools
from pathlib import Path

import click
import numpy as np
from PIL import Image

from pcacodec import PcaCodecError, learn
from pcacodec.files import find_images, read_image
from pcacodec.learn.network import Dense, cross_entropy, fit

SAMPLES = Path(__file__).parent.parent / "sample_images"
SIDE, GRID, FOLDS = 64, 4, 5
SCALES, ANGLES = (1 / 4, 1 / 8, 1 / 16), np.arange(4) * np.pi / 4  # cycles a pixel; radians


def load(path: Path) -> np.ndarray:
    """The first page, as (channels, SIDE, SIDE)."""
    planes = np.nan_to_num(read_image(path).pages[0].astype(np.float32)).transpose(2, 0, 1)
    return np.array([Image.fromarray(plane).resize((SIDE, SIDE)) for plane in planes])


def sorted_into_folders(folder: Path) -> list[tuple[str, np.ndarray]]:
    """Each image, after the name of its sub-folder."""
    return [(path.relative_to(folder).parts[0], load(path)) for path in find_images([folder]) if path.parent != folder]


def squares_of_photos() -> list[tuple[str, np.ndarray]]:
    """Squares that do not overlap, each after the name of its photo. In colour the task would be too easy."""
    squares = []
    for path in find_images([SAMPLES / "train"]):
        photo = np.asarray(Image.open(path).convert("L"), np.float32)
        windows = np.lib.stride_tricks.sliding_window_view(photo, (SIDE, SIDE))[::SIDE, ::SIDE]
        squares += [(path.stem, square) for square in windows.reshape(-1, 1, SIDE, SIDE)]
    return squares


def filtered(planes: np.ndarray) -> np.ndarray:
    """The planes and the magnitudes of their Gabor filters' responses, each averaged over the cells of a grid."""
    frequencies = np.fft.fftfreq(SIDE) + 1j * np.fft.fftfreq(SIDE)[:, None]
    centres = np.array([scale * np.exp(1j * angle) for scale in SCALES for angle in ANGLES])[:, None, None, None]
    gabors = np.exp(-4 * np.abs(frequencies / centres - 1) ** 2)
    magnitudes = np.abs(np.fft.ifft2(gabors * np.fft.fft2(planes - planes.mean(axis=(1, 2), keepdims=True))))
    maps = np.concatenate([planes[None], np.sqrt(magnitudes)])
    return maps.reshape(-1, GRID, SIDE // GRID, GRID, SIDE // GRID).mean(axis=(2, 4)).ravel()


def accuracy(features: np.ndarray, labels: np.ndarray, reducer: learn.Learner | None) -> float:
    """The share of held-out images that a softmax layer gets right, over all the folds."""
    folds = np.argsort(np.lexsort((np.random.default_rng(0).random(len(labels)), labels))) % FOLDS
    right = 0
    for fold in np.unique(folds):
        known = folds != fold
        inputs = features if reducer is None else reducer.fit(features[known]).transform(features)
        inputs = inputs - inputs[known].mean(axis=0)
        inputs = (inputs / (inputs[known].std() or 1)).astype(np.float32)
        targets = np.eye(labels.max() + 1, dtype=np.float32)[labels[known]]
        layer = Dense(np.zeros((inputs.shape[1], targets.shape[1])), np.zeros(targets.shape[1]))
        fit(layer, itertools.repeat((inputs[known], targets)), cross_entropy, steps=200, rate=1 / inputs.shape[1])
        right += np.sum(layer.forward(inputs[~known]).argmax(axis=1) == labels[~known])
    return right / len(labels)


@click.command(help=__doc__)
@click.argument("folder", required=False, type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--components", type=click.IntRange(1, 200), default=20, show_default=True)
def main(folder: Path | None, components: int) -> None:
    try:
        named = sorted_into_folders(folder) if folder else squares_of_photos()
    except PcaCodecError as error:
        raise click.ClickException(str(error)) from error
    images = [image for _, image in named]
    classes, labels = np.unique([name for name, _ in named], return_inverse=True)
    if len(classes) < 2 or len({image.shape for image in images}) > 1:
        raise click.ClickException("give two or more sub-folders of images that all have the same channels")
    features = np.array([filtered(image) for image in images])
    what = "images" if folder else "squares of the sample photos"
    print(f"{len(images)} {what} in {len(classes)} classes; the largest holds {np.bincount(labels).max()}")
    for name, inputs, reducer in [
        ("raw pixels", np.reshape(images, (len(images), -1)), None),
        ("filters, PCA", features, learn.Sanger(components, standardize=True)),
        ("filters, auto-associator", features, learn.AutoAssociator(components, standardize=True, steps=600)),
    ]:
        size = components if reducer else inputs.shape[1]
        print(f"{name:<26}{size:>7,} numbers an image {accuracy(inputs, labels, reducer):>7.1%}")


if __name__ == "__main__":
    main()
