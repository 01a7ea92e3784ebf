"""Train the exact coder's parameters for guided tiles, from its built-in ones for the same effort.

Half of the examples are pages of real stacks. The others are made from still images, which bring colour and variety.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.inputs import read_folder
from pcacodec.coders.exact.parameters import builtin_parameters
from pcacodec.training.exact import Arrays, Example, learn_network, learn_predictors, learn_tables
from tools import write_weights
from tools.exact_parameters import HIDDEN

_CHANNELS = 3  # with predictors and biases of their own
_SIDE = 128
_MARGIN = 3  # around a crop of a still image, for it to move in


class Sources(NamedTuple):
    stacks: list[np.ndarray]  # (pages, H, W, C)
    stills: list[list[np.ndarray]]  # (H, W, C) images, by kind


def add_sources(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--stacks", nargs="+", type=Path, required=True, help=".npy files of (pages, H, W) counts")
    parser.add_argument("--stills", nargs="+", type=Path, required=True, help="folders, each of one kind of image")


def read_sources(stacks: list[Path], stills: list[Path]) -> Sources:
    unsigned = [stack.view(f"u{stack.itemsize}")[..., None] for stack in map(np.load, stacks)]
    return Sources(unsigned, [read_folder(folder) for folder in stills])


def _window(shape: tuple[int, ...], side: int, rng: np.random.Generator) -> tuple[slice, ...]:
    corner = [int(rng.integers(max(1, length - side))) for length in shape[:2]]
    return tuple(slice(start, start + side) for start in corner)


def from_stack(stack: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """A crop of a page; and the same of the page before or after, or of the median of some others."""
    crops = stack[:, *_window(stack.shape[1:], _SIDE, rng)][:: rng.choice([-1, 1])]
    page = rng.integers(1, len(crops))
    if rng.random() < 0.8:
        return crops[page], crops[page - 1]
    return crops[page], np.median(np.delete(crops, page, 0), axis=0).astype(stack.dtype)


def from_still(image: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Two exposures of a crop, between which some or all of it has moved."""
    crop = image[_window(image.shape, _SIDE + 2 * _MARGIN, rng)][..., :4].astype(float)
    places = np.indices(crop.shape[:2])[:, _MARGIN:-_MARGIN, _MARGIN:-_MARGIN]
    waves = np.sin(np.tensordot(rng.normal(0, 0.04, (3, 2)), places, 1) + rng.uniform(0, 7, (3, 1, 1)))
    moves = (waves[:2] * rng.uniform(0, _MARGIN - 1) ** 2 / 2 * (waves[2] > rng.uniform(-2, 1.2)))[..., None]
    noise = np.abs(np.diff(crop, axis=0)).mean() * 2 ** rng.uniform(-4, 0) * (rng.random() < 0.8)
    pair = []
    for move in (moves / 2, -moves / 2):
        (y, x), (down, across) = places + np.floor(move[..., 0]).astype(int), move % 1
        upper, lower = (crop[row, x] * (1 - across) + crop[row, x + 1] * across for row in (y, y + 1))
        exposure = rng.normal(upper * (1 - down) + lower * down, noise)
        pair.append(exposure.round().clip(0, np.iinfo(image.dtype).max).astype(image.dtype))
    return pair[0], pair[1]


def draw_pairs(sources: Sources, count: int, rng: np.random.Generator) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Samples and their guides, turned at random."""
    for number in range(count):
        kind = sources.stills[rng.integers(len(sources.stills))]
        if number % 2:
            pair = from_still(kind[rng.integers(len(kind))], rng)
        else:
            pair = from_stack(sources.stacks[rng.integers(len(sources.stacks))], rng)
        turns = int(rng.integers(4))
        yield np.rot90(pair[0], turns).copy(), np.rot90(pair[1], turns).copy()


def draw_examples(sources: Sources, count: int, rng: np.random.Generator) -> list[Example]:
    """Some have a bound, and a guide with errors within it."""
    examples = []
    for samples, guide in draw_pairs(sources, count, rng):
        bound = int(2 ** rng.uniform(0, 2 + samples.itemsize)) * (rng.random() < 0.2)
        guide = (guide + rng.integers(-bound, bound + 1, guide.shape)).clip(0, np.iinfo(guide.dtype).max)
        examples.append(Example(samples, bound, guide.astype(samples.dtype)))
    return examples


def train_guided(effort: str, sources: Sources, steps: int = 45_000, count: int = 700) -> Arrays:
    """Train in rounds, because the network's inputs include its own earlier errors."""
    rng, arrays = np.random.default_rng(0), builtin_parameters(effort).arrays
    for round_number, (share, rate) in enumerate(((0.2, 0.006), (0.4, 0.004), (0.4, 0.0015))):
        examples = draw_examples(sources, count, rng)
        if round_number == 0:
            arrays = learn_predictors(arrays, examples, _CHANNELS)
        arrays = learn_network(arrays, examples, _CHANNELS, 3000 * count, int(steps * share), rate, rng)
    return learn_tables(arrays, examples)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("effort", choices=HIDDEN)
    add_sources(parser)
    write_weights(parser, lambda args: train_guided(args.effort, read_sources(args.stacks, args.stills)))


if __name__ == "__main__":
    main()
