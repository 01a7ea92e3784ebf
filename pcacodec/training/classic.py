"""Crops to a classic model's arrays."""

import collections
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from pcacodec import learn
from pcacodec.coders.classic.blocks import can_code, to_blocks
from pcacodec.coders.classic.layout import MOST_INPUTS, model_arrays
from pcacodec.errors import PcaCodecError

BLOCK, MASKS = 8, 16
_MOST_VALUES = 16_000_000  # in all the training blocks, which the learners hold as float64
_MOST_EIG_INPUTS = 4096
_MASKS_ON_CURVE = 8


class Convergence(NamedTuple):
    """After each pass: the first masks' angles to the eigenvectors, and the share of error beyond exact PCA's."""

    angles: np.ndarray  # (passes, masks) in degrees; NaN before a mask starts to learn
    excess: np.ndarray


def model_channels(crops: Sequence[np.ndarray]) -> int:
    """The channel count that most of the samples have."""
    counts: collections.Counter[int] = collections.Counter()
    for crop in crops:
        counts[crop.shape[2]] += crop.size
    return counts.most_common(1)[0][0]


def make_learner(
    name: str, channels: int, block: int, masks: int | None, standardize: bool, seed: int
) -> learn.Learner:
    inputs = block * block * channels
    blocks = f"{block} x {block} blocks of {channels} channel{'s' * (channels > 1)} have {inputs:,} inputs"
    if inputs > MOST_INPUTS:
        raise PcaCodecError(f"{blocks}, and a classic model takes at most {MOST_INPUTS:,}: choose a smaller block")
    if masks is not None and masks > inputs:
        raise PcaCodecError(f"{masks:,} masks are too many: {blocks}, and so at most {inputs:,} masks")
    if name == "eig" and inputs > _MOST_EIG_INPUTS:
        raise PcaCodecError(f"{blocks}, and eig takes at most {_MOST_EIG_INPUTS:,}: use svd or sanger")
    return learn.by_name(name)(masks or min(MASKS, inputs), standardize=standardize, seed=seed)


def training_blocks(crops: Sequence[np.ndarray], channels: int, block: int, seed: int) -> np.ndarray:
    """The blocks that the coder would see, or an even, random share of them."""
    usable = [crop for crop in crops if can_code(crop.shape[2], channels)]
    squares = [-(-crop.shape[0] // block) * -(-crop.shape[1] // block) for crop in usable]
    values = sum(n * block * block * max(channels, crop.shape[2]) for n, crop in zip(squares, usable, strict=True))
    rng, share = np.random.default_rng(seed), _MOST_VALUES / values
    cut = (to_blocks(crop, block, channels) for crop in usable)
    return np.concatenate([blocks[rng.random(len(blocks)) < share] for blocks in cut])


def train_classic(
    blocks: np.ndarray, block: int, learner: learn.Learner, progress: Callable[[float], None], curve: bool = False
) -> tuple[dict[str, np.ndarray], Convergence | None]:
    measure = _distance_from_exact(blocks, learner) if curve else None
    points = []

    def watch(masks: np.ndarray, done: float) -> None:
        if measure:
            points.append(measure(masks))
        progress(done)

    learner.fit(blocks, watch=watch)
    arrays = model_arrays(block, learner.mean_, learner.scale_, learner.components_, learner.explained_variance_)
    return arrays, Convergence(*map(np.array, zip(*points, strict=True))) if curve else None


def _distance_from_exact(
    blocks: np.ndarray, learner: learn.Learner
) -> Callable[[np.ndarray], tuple[np.ndarray, float]]:
    exact = learn.SVD(min(*blocks.shape), standardize=learner.standardize).fit(blocks)
    axes, variances = exact.components_, exact.explained_variance_
    least = max(variances[learner.n_components :].sum(), 1e-9 * variances.sum()) or 1
    most_kept = variances[: learner.n_components].sum()

    def measure(masks: np.ndarray) -> tuple[np.ndarray, float]:
        angles = np.full(min(_MASKS_ON_CURVE, learner.n_components, len(axes)), np.nan)
        for unit, mask in enumerate(masks[: len(angles)]):
            angles[unit] = np.degrees(np.arccos(min(abs(mask @ axes[unit]) / np.linalg.norm(mask), 1)))
        kept = np.square(axes @ np.linalg.qr(masks.T)[0]).sum(axis=1) @ variances
        return angles, (most_kept - kept) / least

    return measure
