"""Fits the variance tracker: each output's magnitude as a sum, with no negative weight, of what is known before it."""

import numpy as np

from pcacodec.coders.adaptive.model.layout import LAST_TOKEN, TAPS
from pcacodec.coders.adaptive.model.networks import Networks

_SLOPE_UNITS = np.array([[256], [1024], [1024]], np.float32)  # what 1 is in each of a network's slopes
_PASSES = 6


def fit_tracker(networks: Networks, magnitudes: list[np.ndarray], facts: list[np.ndarray], trust: float) -> Networks:
    """For each network, `magnitudes` is (leaves, M) and `facts` is (leaves, 3): last, level and previous level.

    Each pass multiplies every weight by how far the outputs that it feeds exceed their scales: the usual way to raise a
    likelihood while staying positive. An old weight counts for about `trust` outputs.
    """
    count, outputs = networks.gains.shape
    sources, distances = np.nonzero(np.arange(outputs)[:, None] > np.arange(TAPS))
    targets = sources - 1 - distances
    old = np.zeros((count, outputs + 3, outputs), np.float32)  # from each magnitude, then 1 and the two levels
    old[:, sources, targets] = (networks.taps[:, sources, distances] + 0.2) / 256
    old[:, outputs:] = (networks.slopes + 0.3) / _SLOPE_UNITS
    old_bases = (networks.bases + np.float32(0.5)) / 256
    weights, bases = old.copy(), old_bases.copy()
    for _ in range(_PASSES):
        base_sums = np.zeros((2, *bases.shape), np.float32)
        for network in (number for number in range(count) if len(facts[number])):
            lasts, levels = facts[network][:, 0], facts[network][:, 1:] / 1024
            inputs = np.hstack([magnitudes[network], np.ones((len(lasts), 1)), levels], dtype=np.float32)
            used, tokens = np.s_[network, :, : lasts.max()], LAST_TOKEN[lasts]
            both = _pulls(inputs, inputs @ weights[used] + bases[tokens, : lasts.max()], lasts)
            weights[used] = _update(weights[used], old[used], inputs.T @ both, trust * (inputs.mean(0)[:, None] + 0.05))
            base_sums[..., : lasts.max()] += (tokens == np.arange(len(bases))[:, None]).astype(np.float32) @ both
        bases = _update(bases, old_bases, base_sums, trust)
    taps = np.zeros_like(networks.taps)
    taps[:, sources, distances] = (256 * weights[:, sources, targets]).round().clip(0, 255)
    slopes, bases = weights[:, outputs:] * _SLOPE_UNITS, 256 * bases
    return networks._replace(taps=taps, slopes=_as_16_bits(slopes), bases=_as_16_bits(bases))


def _pulls(inputs: np.ndarray, scales: np.ndarray, lasts: np.ndarray) -> np.ndarray:
    """Each output's magnitude and its scale, both over the variance that such a scale has."""
    reach = scales.shape[1]
    # The last output is never zero and has rows of its own, so it says less about the scale.
    counted = (lasts[:, None] - np.arange(reach)).clip(0, 2).astype(np.float32) ** 2 / 4 / (1 + scales / 2)
    return np.stack([counted * inputs[:, :reach] / scales, counted])


def _update(weights: np.ndarray, old: np.ndarray, sums: np.ndarray, trust: np.ndarray | float) -> np.ndarray:
    ratio = (sums[0] + trust * old / (weights + 1e-12)) / (sums[1] + trust)
    return weights * ratio.clip(0.5, 2) ** 1.5  # a longer stride than the plain rule's, which is slow


def _as_16_bits(values: np.ndarray) -> np.ndarray:
    return values.round().clip(0, 65535).astype(np.uint16)
