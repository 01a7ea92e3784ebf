"""Fits the variance tracker: each output's magnitude as a sum, with no negative weight, of what is known before it."""

import numpy as np

from pcacodec.coders.adaptive.layout import LAST_TOKEN, TAPS
from pcacodec.coders.adaptive.networks import Networks

_SLOPE_UNITS = np.array([256, 1024 * 1024, 1024 * 1024], np.float32)[:, None] / np.array([1, 1024, 1024])[:, None]
_TRUST = 6.0  # each old weight counts for about this many outputs


def fit_tracker(networks: Networks, magnitudes: list[np.ndarray], facts: list[np.ndarray], passes: int) -> Networks:
    """For each network, `magnitudes` is (leaves, M) and `facts` is (leaves, 3): last, level and previous level.

    Each pass multiplies every weight by how far the outputs that it feeds exceed their scales: the usual way to raise a
    likelihood while staying positive.
    """
    count, outputs = networks.gains.shape
    sources, distances = np.nonzero(np.arange(outputs)[:, None] > np.arange(TAPS))
    targets = sources - 1 - distances
    old = np.zeros((count, outputs + 3, outputs), np.float32)  # from each magnitude, then 1 and the two levels
    old[:, sources, targets] = (networks.taps[:, sources, distances] + 0.2) / 256
    old[:, outputs:] = (networks.slopes + 0.3) / _SLOPE_UNITS
    old_bases = (networks.bases + np.float32(0.5)) / 256
    weights, bases = old.copy(), old_bases.copy()
    for _ in range(passes):
        base_sums = np.zeros((2, *bases.shape), np.float32)
        for network in range(count):
            lasts = facts[network][:, 0]
            reach, tokens = int(lasts.max(initial=0)), LAST_TOKEN[lasts]
            inputs = np.hstack(
                [magnitudes[network], np.ones((len(lasts), 1)), facts[network][:, 1:] / 1024], dtype=np.float32
            )
            scales = inputs @ weights[network, :, :reach] + bases[tokens, :reach]
            # The last output is never zero and has rows of its own, so it says less about the scale.
            counted = (lasts[:, None] - np.arange(reach)).clip(0, 2).astype(np.float32) ** 2 / 4
            wanted = counted / (1 + scales / 2)
            both = np.stack([wanted * inputs[:, :reach] / scales, wanted])
            weights[network, :, :reach] = _update(
                weights[network, :, :reach],
                old[network, :, :reach],
                inputs.T @ both,
                inputs.mean(0)[:, None] if len(lasts) else 1,
            )
            base_sums[..., :reach] += (tokens == np.arange(len(bases))[:, None]).astype(np.float32) @ both
        bases = _update(bases, old_bases, base_sums, 1)
    taps = np.zeros_like(networks.taps)
    taps[:, sources, distances] = (256 * weights[:, sources, targets]).round().clip(0, 255)
    slopes, bases = weights[:, outputs:] * _SLOPE_UNITS, 256 * bases
    return networks._replace(taps=taps, slopes=_as_16_bits(slopes), bases=_as_16_bits(bases))


def _update(weights: np.ndarray, old: np.ndarray, sums: np.ndarray, typical_input: np.ndarray | int) -> np.ndarray:
    trust = _TRUST * (typical_input + 0.05)
    ratio = (sums[0] + trust * old / (weights + 1e-12)) / (sums[1] + trust)
    return weights * ratio.clip(0.5, 2) ** 1.5  # a longer stride than the plain rule's, which is slow


def _as_16_bits(values: np.ndarray) -> np.ndarray:
    return values.round().clip(0, 65535).astype(np.uint16)
