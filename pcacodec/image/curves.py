"""Comparing two codecs along their rate-distortion curves."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

LEAST_OVERLAP = 2.0  # dB, or points of another score: less says nothing about a codec


class RatePoint(NamedTuple):
    cost: float  # bits a pixel, or seconds
    score: float  # PSNR, or anything else that rises with quality


Curve = Sequence[RatePoint]


def cost_ratio(ours: Curve, theirs: Curve, within: tuple[float, float] = (-np.inf, np.inf)) -> float | None:
    """The geometric mean of our cost over theirs at equal score, where both curves reach; None if they barely meet."""
    curves = [_rising(ours), _rising(theirs)]
    if min(map(len, curves)) < 2:
        return None
    low = max(within[0], *(curve[0].score for curve in curves))
    high = min(within[1], *(curve[-1].score for curve in curves))
    if high - low < LEAST_OVERLAP:
        return None
    scores = np.linspace(low, high, 100)
    our_log, their_log = (np.interp(scores, [p.score for p in c], np.log([p.cost for p in c])) for c in curves)
    return float(np.exp(np.mean(our_log - their_log)))


def bd_rate(ours: Sequence[Curve], theirs: Sequence[Curve]) -> tuple[float | None, int]:
    """The mean change in cost at equal score over pairs of curves, in percent, and how many pairs were comparable."""
    ratios = [ratio for pair in zip(ours, theirs, strict=True) if (ratio := cost_ratio(*pair)) is not None]
    return (100 * (float(np.mean(ratios)) - 1) if ratios else None), len(ratios)


def mean_curve(curves: Sequence[Curve]) -> list[RatePoint]:
    """The mean cost and mean score at each setting, as published curves are made. Exact results have no place on it."""
    return _rising([RatePoint(*map(float, np.mean(points, axis=0))) for points in zip(*curves, strict=True)])


def pooled_psnr(psnrs: Sequence[float], weights: Sequence[float]) -> float:
    """The PSNR of the mean squared error over several images. An exact one's is infinite."""
    error = float(np.average(10 ** (-np.array(psnrs) / 10), weights=weights))
    return -10 * math.log10(error) if error else math.inf


def _rising(curve: Curve) -> list[RatePoint]:
    return sorted((point for point in curve if np.isfinite(point.score)), key=lambda point: point.score)
