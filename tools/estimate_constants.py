"""Fit the constants of pcacodec/encoding/rates/estimate.py, and print them beside those in use.

Each folder is one kind of image, of 8 or 16 bits. The constants decide only how many passes a rate target takes.
"""

import argparse
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np

from benchmarks.inputs import read_folder
from pcacodec.coders.adaptive.encoder import encode_tile
from pcacodec.encoding.layers.tile import Settings
from pcacodec.encoding.plan import plan_lossy
from pcacodec.encoding.rates import estimate
from pcacodec.encoding.rates.estimate import BytesCurve, ErrorCurve, Estimate
from pcacodec.layers.layer import STEP_UNIT
from pcacodec.model import builtin_model

Curve = TypeVar("Curve", BytesCurve, ErrorCurve)

_QUALITIES = (25, 50, 75, 90)
_SIDE = 384  # of the part of each image that is coded
_ITERATIONS, _NUDGE, _DAMPING = 60, 1e-3, 0.05


class Trial(NamedTuple):
    estimate: Estimate
    step: float
    results: dict[str, tuple[float, float]]  # for each effort, the bytes and the squared error of a sample


def trials_of(image: np.ndarray) -> Iterator[Trial]:
    tile = np.ascontiguousarray(image[:_SIDE, :_SIDE])
    plan = plan_lossy(tile[None], alpha=False, nodata=None, find_masks=False)
    if not plan.default_step:
        return
    guess = Estimate(tile[None], list(range(tile.shape[2])), Settings("default", None, None, plan.used), plan.used.span)
    for step in (max(plan.steps(quality)[0], 1) for quality in _QUALITIES):
        results, decoded = {}, np.empty_like(tile)
        for effort in estimate.BYTES_FACTORS:
            if payload := encode_tile(tile, round(step * STEP_UNIT), effort, builtin_model(effort), decoded):
                results[effort] = len(payload) / tile.size, float(np.mean((decoded - tile.astype(float)) ** 2))
        if len(results) == len(estimate.BYTES_FACTORS) and np.all(list(results.values())):
            yield Trial(guess, step, results)


def misses(trials: Sequence[Trial], curve: BytesCurve | ErrorCurve) -> np.ndarray:
    """The logarithm of each estimate over the truth."""
    if isinstance(curve, BytesCurve):
        return np.log([guess.bytes(step, curve) / results["default"][0] for guess, step, results in trials])
    return np.log([guess.squared_error(step, curve) / results["default"][1] for guess, step, results in trials])


def fitted(trials: Sequence[Trial], start: Curve) -> Curve:
    logarithms = _least_squares(lambda point: misses(trials, type(start)(*np.exp(point))), np.log(start))
    return type(start)(*(float(f"{value:.4g}") for value in np.exp(logarithms)))


def _least_squares(residuals: Callable[[np.ndarray], np.ndarray], point: np.ndarray) -> np.ndarray:
    """By damped Gauss-Newton steps."""
    for _ in range(_ITERATIONS):
        here, axes = residuals(point), np.eye(len(point))
        slopes = np.array([residuals(point + _NUDGE * axis) - here for axis in axes]) / _NUDGE
        point = point - np.linalg.solve(slopes @ slopes.T + _DAMPING * len(here) * axes, slopes @ here)
    return point


def effort_factors(trials: Sequence[Trial], column: int) -> dict[str, float]:
    ratios = {
        effort: [results[effort][column] / results["default"][column] for _, _, results in trials]
        for effort in estimate.BYTES_FACTORS
    }
    return {effort: round(float(np.median(values)), 3) for effort, values in ratios.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--limit", type=int, default=12, metavar="N", help="images from each folder")
    args = parser.parse_args()
    kinds = map(read_folder, args.folders)
    images = [image for kind in kinds for image in kind[:: max(1, len(kind) // args.limit)][: args.limit]]
    if not (trials := [trial for image in images for trial in trials_of(image)]):
        parser.error("the adaptive coder codes none of these images")
    for name, curve in (
        ("in use", estimate.BYTES_CURVE),
        ("fitted", fitted(trials, estimate.BYTES_CURVE)),
        ("in use", estimate.ERROR_CURVE),
        ("fitted", fitted(trials, estimate.ERROR_CURVE)),
    ):
        print(f"{name}: {curve} misses by {np.sqrt(np.mean(misses(trials, curve) ** 2)):.1%}")
    print(f"BYTES_FACTORS in use: {estimate.BYTES_FACTORS}, fitted: {effort_factors(trials, 0)}")
    print(f"ERROR_FACTORS in use: {estimate.ERROR_FACTORS}, fitted: {effort_factors(trials, 1)}")


if __name__ == "__main__":
    main()
