"""Fits the variance tracker: each output's magnitude as a sum, with no negative weight, of what is known before it."""

from typing import NamedTuple

import numpy as np

from pcacodec.coders.adaptive.model.layout import LAST_TOKEN, TAPS
from pcacodec.coders.adaptive.model.networks import Networks

_SLOPE_UNITS = np.array([[256], [1024], [1024]], np.float32)  # what 1 is in each of a network's slopes
_PASSES = 6


class Tracked(NamedTuple):
    """Leaves of one network."""

    magnitudes: np.ndarray  # (leaves, M)
    facts: np.ndarray  # (leaves, 3): last, level and previous level


def fit_tracker(networks: Networks, tracked: list[Tracked], trust: float) -> Networks:
    """Each pass multiplies every weight by how far the outputs that it feeds exceed their scales.

    That is the usual way to raise a likelihood while staying positive. An old weight counts for about `trust` outputs.
    """
    old, old_bases = _as_floats(networks)
    weights, bases = old.copy(), old_bases.copy()
    seen = [(number, *_inputs(leaves)) for number, leaves in enumerate(tracked) if len(leaves.facts)]
    for _ in range(_PASSES):
        base_sums = np.zeros((2, *bases.shape), np.float32)
        for network, inputs, lasts in seen:
            used, tokens = np.s_[network, :, : lasts.max()], LAST_TOKEN[lasts]
            both = _pulls(inputs, inputs @ weights[used] + bases[tokens, : lasts.max()], lasts)
            weights[used] = _update(weights[used], old[used], inputs.T @ both, trust * (inputs.mean(0)[:, None] + 0.05))
            base_sums[..., : lasts.max()] += (tokens == np.arange(len(bases))[:, None]).astype(np.float32) @ both
        bases = _update(bases, old_bases, base_sums, trust)
    return networks._replace(
        taps=(256 * _taps_of(weights)).round().clip(0, 255).astype(np.uint8),
        slopes=_as_16_bits(weights[:, -3:] * _SLOPE_UNITS),
        bases=_as_16_bits(256 * bases),
    )


def sensitivities(networks: Networks, tracked: list[Tracked], counts: np.ndarray) -> dict[str, np.ndarray]:
    """For taps, slopes and bases: the bits that an error of 1 in each costs, on `counts` leaves of each network."""
    weights, bases = _as_floats(networks)
    by_weight, by_base = np.zeros_like(weights), np.zeros_like(bases)
    for network, leaves in enumerate(tracked):
        if len(leaves.facts):
            inputs, lasts = _inputs(leaves)
            scales = inputs @ weights[network] + bases[LAST_TOKEN[lasts]]
            bits = _pulls(inputs, scales, lasts)[1] / scales * np.float32(counts[network] / len(lasts) / np.log(4))
            by_weight[network] = np.square(inputs).T @ bits
            by_base += (LAST_TOKEN[lasts] == np.arange(len(bases))[:, None]).astype(np.float32) @ bits
    return {
        "taps": _taps_of(by_weight) / 256**2,
        "slopes": by_weight[:, -3:] / _SLOPE_UNITS**2,
        "bases": by_base / 256**2,
    }


def _as_floats(networks: Networks) -> tuple[np.ndarray, np.ndarray]:
    """(K, M + 3, M) weights, from each magnitude, then 1 and the two levels; and the bases. None is 0."""
    count, outputs = networks.gains.shape
    sources, distances = _tap_places(outputs)
    weights = np.zeros((count, outputs + 3, outputs), np.float32)
    weights[:, sources, sources - 1 - distances] = (networks.taps[:, sources, distances] + 0.2) / 256
    weights[:, outputs:] = (networks.slopes + 0.3) / _SLOPE_UNITS
    return weights, (networks.bases + np.float32(0.5)) / 256


def _taps_of(weights: np.ndarray) -> np.ndarray:
    count, _, outputs = weights.shape
    sources, distances = _tap_places(outputs)
    taps = np.zeros((count, outputs, TAPS), np.float32)
    taps[:, sources, distances] = weights[:, sources, sources - 1 - distances]
    return taps


def _tap_places(outputs: int) -> tuple[np.ndarray, ...]:
    return np.nonzero(np.arange(outputs)[:, None] > np.arange(TAPS))


def _inputs(leaves: Tracked) -> tuple[np.ndarray, np.ndarray]:
    lasts, levels = leaves.facts[:, 0], leaves.facts[:, 1:] / 1024
    return np.hstack([leaves.magnitudes, np.ones((len(lasts), 1)), levels], dtype=np.float32), lasts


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
