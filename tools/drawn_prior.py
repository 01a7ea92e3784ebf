"""Train the odds with which the drawn coder begins a tile, as the built-in ones were.

Each piece of a picture is coded from the prior so far, which then moves toward where the piece left it. A slot's
variance comes to say how much pictures disagree about its weight.
"""

import argparse
from pathlib import Path

import numpy as np

from benchmarks.inputs import read_folder
from pcacodec.coders.drawn.canvas import CANVAS, COMMON_SLOTS, FRESH_VARIANCE, TALLIES, as_slots
from pcacodec.coders.drawn.decisions import VARIANCE_BITS, WEIGHT_BITS
from pcacodec.coders.drawn.encoder import lay_out, write_pixels
from pcacodec.coders.drawn.rows import MOST_DECISIONS
from pcacodec.kernels.records import allocate
from tools import write_weights

_PIECE = 400, 1024
_LEAST_VARIANCE = 128
_TRUSTED_USES = 20  # a first tally counts for at most so many decisions
_COARSE = 1 << 11  # weights are multiples of this, so that the file is small


def train_prior(images: list[np.ndarray], passes: int = 3) -> dict[str, np.ndarray]:
    pieces = [
        image[y : y + _PIECE[0], x : x + _PIECE[1]]
        for image in images
        for y in range(0, image.shape[0], _PIECE[0])
        for x in range(0, image.shape[1], _PIECE[1])
    ]
    weights, variances, seen = np.zeros(COMMON_SLOTS), np.full(COMMON_SLOTS, FRESH_VARIANCE / 4), np.zeros(COMMON_SLOTS)
    chances, uses, rng = np.full(TALLIES, 2.0**20), np.zeros(TALLIES, np.int32), np.random.default_rng(0)
    for _ in range(passes):
        seen = np.minimum(seen, 2)
        for index in rng.permutation(len(pieces)):
            first = _arrays(weights, variances, chances, uses, 1)
            slots, tallies = _after(pieces[index], first)
            moved, left = (slots >> 32) - first["weights"], slots.astype(np.int32)
            seen += np.maximum(1 - left / first["variances"], 0.03 * (moved != 0))
            weights += moved / (seen + 1)
            spread = (np.log(2) * moved / 2**WEIGHT_BITS) ** 2 * 2**VARIANCE_BITS + left
            variances = (variances + (spread - variances) / (seen + 2)).clip(_LEAST_VARIANCE, FRESH_VARIANCE)
            chances += ((tallies >> 8) - chances) * 0.15 * (tallies & 255) / 255
            uses = np.maximum(uses, np.minimum((tallies & 255) // 8, _TRUSTED_USES))
    return _arrays(weights, np.exp2(np.log2(variances).round()), chances, uses, _COARSE)


def _arrays(
    weights: np.ndarray, variances: np.ndarray, chances: np.ndarray, uses: np.ndarray, grain: int
) -> dict[str, np.ndarray]:
    return {
        "weights": np.rint(weights / grain).astype(np.int32) * grain,
        "variances": np.rint(variances).astype(np.int32),
        "tallies": chances.astype(np.int32) << 8 | uses,
    }


def _after(piece: np.ndarray, prior: dict[str, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The common slots and the tallies, as a piece leaves them."""
    canvas = allocate(CANVAS)
    lay_out(canvas, piece, (as_slots(prior["weights"], prior["variances"]), prior["tallies"]))
    write_pixels(canvas, MOST_DECISIONS * piece.size)
    return canvas["slots"][:COMMON_SLOTS], canvas["tallies"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    write_weights(parser, lambda args: train_prior([image for folder in args.folders for image in read_folder(folder)]))


if __name__ == "__main__":
    main()
