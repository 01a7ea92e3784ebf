"""From the covariance of [border, block] over a network's leaves to its predictor and, by Sanger's rule, its masks."""

import functools
from typing import NamedTuple

import numpy as np

from pcacodec.coders.adaptive.model import layout
from pcacodec.coders.adaptive.model.networks import Networks
from pcacodec.learn.sanger import refine_masks


class Solved(NamedTuple):
    """One network's part of `Networks`."""

    probes: np.ndarray
    shifts: np.ndarray
    patterns: np.ndarray
    masks: np.ndarray
    gains: np.ndarray
    variances: np.ndarray
    families: np.ndarray


class Prior(NamedTuple):
    """An earlier network, standing in for `blocks` leaves that it would fit exactly."""

    predictor: np.ndarray  # (B, N)
    masks: np.ndarray
    variances: np.ndarray
    blocks: float


def unit_masks(networks: Networks, number: int) -> np.ndarray:
    return networks.masks[number] * (networks.gains[number, :, None] / np.float32(layout.GAIN_UNIT))


def prior_of(networks: Networks, number: int, blocks: float) -> Prior:
    predictor = _predictor(networks.probes[number], networks.shifts[number], networks.patterns[number])
    variances = networks.variances[number].astype(np.float32) + 1e-6
    # Leaves are weighted to a residual of about a half in each sample.
    return Prior(
        predictor, unit_masks(networks, number), variances * (0.5 * predictor.shape[1] / variances.sum()), blocks
    )


def _predictor(probes: np.ndarray, shifts: np.ndarray, patterns: np.ndarray) -> np.ndarray:
    return (probes.T * np.exp2(-7 - shifts.astype(np.float32))) @ patterns.astype(np.float32)


def kernel_covariance(
    shape: tuple[int, int], angle: float, elongation: float, smoothness: float, count: int | None = None
) -> np.ndarray:
    """Of the first `count` samples of [border, block], less the border's mean, for a texture with one direction."""
    rows, columns = layout.coordinates(*shape)[:count].T.astype(np.int16)
    reach = 2 * max(shape) + 2
    down, across = np.mgrid[-reach:reach, -reach:reach]
    along, athwart = across * np.cos(angle) + down * np.sin(angle), down * np.cos(angle) - across * np.sin(angle)
    kernel = np.expm1(-((np.hypot(along / elongation, athwart) / 20) ** smoothness)).astype(np.float32)
    covariance = kernel[rows[:, None] - rows + reach, columns[:, None] - columns + reach]
    adjacent = layout.adjacent(*shape)
    covariance[np.diag_indices(len(rows))] += 0.002 + 0.006 * (np.arange(len(rows)) < len(adjacent))
    covariance -= covariance[np.flatnonzero(adjacent)].mean(0)
    covariance -= covariance[:, np.flatnonzero(adjacent)].mean(1, keepdims=True)
    return covariance / covariance.diagonal().mean()


@functools.cache
def _typical_border(shape: tuple[int, int]) -> np.ndarray:
    return kernel_covariance(shape, 0, 1, 1, layout.border_size(*shape))


def solve_network(
    covariance: np.ndarray, shape: tuple[int, int], start: np.ndarray, rank: int, prior: Prior | None, sweeps: int
) -> Solved:
    """`covariance` is a sum over leaves, and `start` the masks from which Sanger's rule sets out."""
    border = layout.border_size(*shape)
    own, cross = covariance[:border, :border].astype(np.float64), covariance[:border, border:].astype(np.float64)
    if prior:
        own += prior.blocks * _typical_border(shape)
        cross += prior.blocks * _typical_border(shape) @ prior.predictor
    probes, shifts, patterns = _low_rank_predictor(own, cross, rank)
    predictor = _predictor(probes, shifts, patterns)

    def times_covariance(masks: np.ndarray) -> np.ndarray:
        """Of what the predictor leaves."""
        pulls = np.hstack([-masks @ predictor.T, masks]) @ covariance
        pulls = pulls[:, border:] - pulls[:, :border] @ predictor
        if prior:
            pulls += (masks @ prior.masks.T * (prior.blocks * prior.variances)) @ prior.masks
        return pulls

    masks, variances = refine_masks(start, times_covariance, sweeps)
    stored = np.round(masks * (127 / abs(masks).max(1, keepdims=True)))
    gains = np.round(layout.GAIN_UNIT / np.linalg.norm(stored, axis=1)).astype(np.uint16)
    return Solved(
        probes, shifts, patterns, stored.astype(np.int8), gains, variances, _families(masks, variances, shape)
    )


def _low_rank_predictor(own: np.ndarray, cross: np.ndarray, rank: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Least squares, cut to the `rank` features that predict the most, in 8-bit weights."""
    whitener = np.linalg.inv(np.linalg.cholesky(own + 1e-5 * own.diagonal().mean() * np.eye(len(own))))
    whitened = whitener @ cross
    directions = np.linalg.eigh(whitened @ whitened.T)[1][:, : -rank - 1 : -1].T
    probes, patterns = directions @ whitener, directions @ whitened
    peaks = [abs(part).max(1) + 1e-12 for part in (probes, patterns)]
    room = np.log2(127 * 127 / 128 / (peaks[0] * peaks[1]))
    shifts = np.floor(room).clip(0, 30)
    fill = 127 * np.exp2((shifts - room).clip(max=0) / 2)  # what a whole shift wastes is shared between the two
    stored = [np.round(part * (fill / peak)[:, None]) for part, peak in zip((probes, patterns), peaks, strict=True)]
    return stored[0].astype(np.int8), shifts.astype(np.uint8), stored[1].astype(np.int8)


def _families(masks: np.ndarray, variances: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """As stored and transposed: 1 to 12 for the direction of the masks' stripes, or else 13 to 15 for roughness."""
    pictures = (masks * np.sqrt(variances / (variances.sum() + 1e-30))[:, None]).reshape(-1, *shape)
    rising, falling = pictures[:, 1:, 1:] - pictures[:, :-1, :-1], pictures[:, :-1, 1:] - pictures[:, 1:, :-1]
    gradients = (rising + falling + 1j * (rising - falling)) / 2
    direction, energy = (gradients**2).sum(), (abs(gradients) ** 2).sum()
    if abs(direction) < 0.2 * energy:
        return np.full(2, 13 + np.searchsorted([1.2, 2.2], energy * np.sqrt(masks.shape[1]) ** 0.8), np.uint8)
    turn = round(np.angle(direction) * 6 / np.pi)
    return 1 + np.array([turn % 12, (6 - turn) % 12], np.uint8)
