"""Train the exact coder's parameters from nothing, as the built-in ones were.

Each folder is one kind of image, and the first counts for as much as the others together. A .npy file is a stack.
"""

import argparse
from pathlib import Path

import numpy as np

from benchmarks.inputs import read_folder
from pcacodec.coders.exact.grid import TAPS
from pcacodec.coders.exact.network import FAN_OUT, INPUTS, NETWORK_BITS
from pcacodec.coders.exact.stream.numbers import ROWS
from pcacodec.kernels.adapting import TOKENS
from pcacodec.kernels.entropy import cumulative
from pcacodec.training.exact import Arrays, Example, learn_network, learn_predictors, learn_tables
from tools import write_weights

HIDDEN = {"fast": (8, 8), "default": (32, 16), "best": (64, 48)}
_CHANNELS = 3  # with predictors and biases of their own
_SIDE = 192


def blank_arrays(hidden: tuple[int, int], rng: np.random.Generator) -> Arrays:
    """Parameters that have learned nothing."""
    arrays = {
        "exact.kind": np.zeros(2),
        "exact.predictors": np.zeros((1, TAPS)),
        "exact.tables": np.diff(cumulative(np.tile(np.r_[TOKENS:-1:-1] ** 4, (ROWS, 1)))),
        "exact.biases": np.zeros((1, sum(hidden) + FAN_OUT)),
    }
    for layer, shape in enumerate(zip((INPUTS, *hidden), (*hidden, FAN_OUT), strict=True)):
        arrays[f"exact.weights{layer}"] = rng.normal(
            0, (0.1 if layer == 2 else 1) * 2**NETWORK_BITS / shape[0] ** 0.5, shape
        )
    return {name: array.astype(np.int16) for name, array in arrays.items()}


def draw_examples(images: list[np.ndarray], samples: int, rng: np.random.Generator) -> list[Example]:
    """Random crops, turned at random. Some are grey, some have another range of values, and some have a bound."""
    examples = []
    while samples > 0:
        image = images[rng.integers(len(images))]
        y, x, band = (
            rng.integers(max(1, length - side)) for length, side in zip(image.shape, (_SIDE, _SIDE, 24), strict=True)
        )
        crop = np.rot90(image[y : y + _SIDE, x : x + _SIDE, band : band + 24], int(rng.integers(4)))
        if crop.shape[2] == 3 and rng.random() < 0.2:
            crop = np.rint(crop @ [[0.299], [0.587], [0.114]]).astype(crop.dtype)
        if rng.random() < (0.04 if crop.itemsize == 1 else 0.3):
            gain = 2 ** (rng.uniform(2, 8) if crop.itemsize == 1 else rng.uniform(-3, 4))
            crop = ((crop - crop.min() * rng.random() + rng.random(crop.shape)) * gain).clip(0, 65535).astype(np.uint16)
        examples.append(
            Example(np.ascontiguousarray(crop), int(2 ** rng.uniform(0, 2 + crop.itemsize)) * (rng.random() < 0.15))
        )
        samples -= max(crop.size, 2048)
    return examples


def train_builtin(
    kinds: list[list[np.ndarray]], hidden: tuple[int, int], steps: int = 160_000, samples: int = 100_000_000
) -> Arrays:
    """Train in rounds, because the network's inputs include its own earlier errors."""
    rng = np.random.default_rng(0)
    arrays = blank_arrays(hidden, rng)
    for share, rate in ((0.05, 0.01), (0.25, 0.008), (0.35, 0.004), (0.35, 0.0015)):
        total = int(samples * share)
        first = draw_examples(kinds[0], total // 2, rng)
        others = [example for kind in kinds[1:] for example in draw_examples(kind, total // 2 // (len(kinds) - 1), rng)]
        if share < 0.1:
            arrays = learn_predictors(learn_predictors(arrays, first, _CHANNELS), first, _CHANNELS)
        arrays = learn_network(arrays, first + others, _CHANNELS, total // 8, int(steps * share), rate, rng)
    return learn_tables(learn_tables(arrays, (first + others)[::4]), first + others)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("effort", choices=HIDDEN)
    parser.add_argument("folders", nargs="+", type=Path)
    write_weights(
        parser, lambda args: train_builtin([read_folder(folder) for folder in args.folders], HIDDEN[args.effort])
    )


if __name__ == "__main__":
    main()
