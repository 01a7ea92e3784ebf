"""The filtered terms: the taps, and the few sums of them, that best mend the linear prediction of one plane or another.

Each plane would like the prediction's weights moved some way. The filters are the principal components of those ways.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pcacodec.coders.jpeg.blocks.evidence import PREDICTOR_BITS
from pcacodec.coders.jpeg.blocks.network import WEIGHT_BITS
from pcacodec.coders.jpeg.blocks.workspace import ZIGZAG
from pcacodec.coders.jpeg.stacks import BlockPlane

_SAMPLED = 60  # blocks of each plane, for the taps' covariance
_SIZE = 0.4  # of a term, in local scales. The last layer learns best if all its outputs matter about equally.
_ROWS, _COLUMNS = np.divmod(ZIGZAG, 8)
_ADJACENT = (np.abs(_ROWS - _ROWS[:, None]) + np.abs(_COLUMNS - _COLUMNS[:, None]) == 1).astype(np.float32)


class TapMoments(NamedTuple):
    """For each index, with everything divided by the coefficient's local scale."""

    covariances: np.ndarray  # (64, taps, taps)
    wishes: np.ndarray  # (64, taps, planes): each tap's mean product with the prediction's error


def tap_moments(examples: Sequence[Sequence[BlockPlane]], linear: np.ndarray, rng: np.random.Generator) -> TapMoments:
    """An example is a plane and any guides."""
    wishes, samples, scales = [], [], []
    for plane, *guides in examples:
        own, west, north, news = _grids(plane, linear)
        taps = np.concatenate([own, west, north, 4 * news, *(4 * _grids(guide, linear)[3] for guide in guides)], -1)
        sizes = np.abs(news)
        around = sum(np.roll(sizes, shift, axis) for shift in (-1, 1) for axis in (0, 1)) + sizes @ _ADJACENT
        scale = (around / (4 + _ADJACENT.sum(0)) + np.float32(0.3) * plane.steps.astype(np.float32)).reshape(-1, 64)
        taps = taps.reshape(len(scale), -1)
        wishes.append((np.tanh(news.reshape(-1, 64) / scale) / scale).T @ taps / len(taps))
        chosen = rng.integers(len(taps), size=_SAMPLED)
        samples.append(taps[chosen])
        scales.append(scale[chosen])
    taps, scale = np.concatenate(samples), np.concatenate(scales)
    scaled = (taps / scale[:, index, None] for index in range(64))
    return TapMoments(np.stack([rows.T @ rows / len(rows) for rows in scaled]), np.stack(wishes, -1))


def _grids(plane: BlockPlane, linear: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The values of each block and its two neighbours, and its news, as the coder has them."""
    values = (plane.blocks * plane.steps).astype(np.float32)
    own, west, north = values[1:, 1:].copy(), values[1:, :-1].copy(), values[:-1, 1:].copy()
    level = (west[..., 0] + north[..., 0]) / 2
    for blocks in (own, west, north):
        blocks[..., 0] -= level
    weights = (linear / 2**PREDICTOR_BITS).astype(np.float32)
    along = weights[:, 0, _COLUMNS].T * (_ROWS[:, None] == _ROWS)
    down = weights[:, 1, _ROWS].T * (_COLUMNS[:, None] == _COLUMNS)
    return own, west, north, own - own @ (along[0] + down[0]) - west @ along[1] - north @ down[1]


def fit_filters(moments: TapMoments, terms: int, count: int) -> tuple[np.ndarray, np.ndarray]:
    """(64, count) taps, each 64 times its grid plus its index, and (64, terms, count) weights."""
    taps, filters = np.zeros((64, count), np.int16), np.zeros((64, terms, count))
    grids, places = np.divmod(np.arange(moments.wishes.shape[1]), 64)
    for index, (covariance, wishes) in enumerate(zip(*moments, strict=True) if terms else ()):
        known = np.isin(grids, (1, 2)) | (places > index) | ((grids > 3) & (places == index))
        covariance = covariance + np.diag(1e-3 * covariance.diagonal().astype(float) + 1e-6)
        taps[index] = chosen = _choose_taps(covariance, wishes.astype(float), known, count)
        whitening = np.linalg.inv(np.linalg.cholesky(covariance[np.ix_(chosen, chosen)]))
        whitened = whitening @ wishes[chosen]
        whitened /= np.linalg.norm(whitened, axis=0) ** 0.5 + 1e-9  # no one plane decides
        filters[index] = _SIZE * np.linalg.svd(whitened, full_matrices=False)[0][:, :terms].T @ whitening
    return taps, np.rint(filters * (16 << WEIGHT_BITS)).clip(-32767, 32767).astype(np.int16)


def _choose_taps(covariance: np.ndarray, wishes: np.ndarray, known: np.ndarray, count: int) -> list[int]:
    """One by one, the tap that adds most to those before."""
    chosen: list[int] = []
    for _ in range(count):
        gains = np.where(known, np.abs(wishes).mean(1) ** 2 / (covariance.diagonal() + 1e-9), -1)
        gains[chosen] = -1
        chosen.append(tap := int(gains.argmax()))
        shares = covariance[:, tap, None] / covariance[tap, tap]
        covariance, wishes = covariance - shares * covariance[tap], wishes - shares * wishes[tap]
    return chosen
