"""Fit the constants of pcacodec/encoding/rates/looks.py on 8-bit photos, and print them beside those in use.

They turn a quality into a step under `tune="eye"`. It needs the `eye` extra.
"""

import argparse
import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.inputs import read_folder
from pcacodec.coders.adaptive.encoder import encode_tile
from pcacodec.compare.perceptual import ssimulacra2
from pcacodec.encoding.inspection.ranges import Range
from pcacodec.encoding.layers.tile import Settings
from pcacodec.encoding.rates.estimate import Estimate
from pcacodec.encoding.rates.looks import LOG_SHORTFALL, terms
from pcacodec.files import Picture
from pcacodec.layers.layer import STEP_UNIT
from pcacodec.layers.viewing import Viewing
from pcacodec.model import builtin_model

_STEPS = (4, 9, 17, 30)  # from a score of about 90 to one of 55
_SIDE = 512  # of the middle of each photo, which is all that is coded


def trials_of(photo: np.ndarray) -> Iterator[tuple[float, ...]]:
    """At each step, the terms and then the logarithm of the score's shortfall."""
    top, left = (max(length - _SIDE, 0) // 2 for length in photo.shape[:2])
    tile = np.atleast_3d(photo)[top : top + _SIDE, left : left + _SIDE].copy()
    estimate = Estimate(tile[None], list(range(tile.shape[2])), Settings("default", None, None, Range()), 255)
    for step in _STEPS:
        decoded = np.empty_like(tile)
        encode_tile(tile, step * STEP_UNIT, "default", builtin_model(), decoded, viewing=Viewing.EYE)
        if (score := ssimulacra2(Picture.from_array(tile), decoded[None])) is not None and score < 100:
            yield *terms(estimate, step), math.log(100 - score)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--every", type=int, default=5, metavar="N", help="use only every Nth photo (default: 5)")
    args = parser.parse_args()
    trials = np.array([trial for photo in read_folder(args.folder)[:: args.every] for trial in trials_of(photo)])
    known, wanted = trials[:, :-1], trials[:, -1]
    for name, weights in ("in use", np.array(LOG_SHORTFALL)), ("fitted", np.linalg.lstsq(known, wanted)[0]):
        miss = np.sqrt(np.mean((np.exp(known @ weights) - np.exp(wanted)) ** 2))
        print(f"{name}: {tuple(weights.round(3).tolist())} misses by {miss:.1f} points")


if __name__ == "__main__":
    main()
