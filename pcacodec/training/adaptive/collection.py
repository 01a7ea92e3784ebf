"""Adapts the built-in model to a collection."""

from collections import Counter
from collections.abc import Callable, Iterator

import numpy as np

from pcacodec.coders.adaptive.decode.planes import MASK_BITS
from pcacodec.coders.adaptive.decode.restore import read_layers
from pcacodec.coders.adaptive.encoder import quantum_of
from pcacodec.coders.adaptive.model.layout import MAX_CHANNELS, STORED_SHAPES
from pcacodec.coders.adaptive.model.networks import Bank, Networks, last_tokens, read_bank
from pcacodec.coders.adaptive.search.analysis import read_shortlister
from pcacodec.coders.adaptive.search.channels import covariance_of, sample_pixels
from pcacodec.coders.adaptive.search.effort import Effort
from pcacodec.learn.sanger import learn_masks
from pcacodec.model import builtin_model
from pcacodec.training.adaptive.banks import BankTrainer
from pcacodec.training.adaptive.restoring import fit_filter
from pcacodec.training.adaptive.rounds import Crop, Round, Trainer

_ROUNDS = 6
_ROUND_SAMPLES = 12_000_000
_CROP_SAMPLES = 1200  # what handling one crop costs, however small
_STEP_RANGES = {1: (1 / 3, 4), 2: (1 / 12, 2)}  # around the default quality's, by the bytes in a sample
_FILTER_STEPS = 1500
_EFFORT = Effort(1.2, 2.0, 0.0, 0.0, 4.0, 6, 2, True, False)
_BANKS = {0: 0, 1: 1}  # each bank's first plane, and the built-in bank that it starts from
_MANY_BAND_BANKS = {0: 0, 1: 1, 4: 1, 12: 1}
_SMALL_SIDE = 128
_MOST_TRUST = 5.0


def train_adaptive(
    crops: list[np.ndarray],
    steps: list[float],
    *,
    block: int | None,
    masks: int | None,
    seed: int,
    progress: Callable[[float], None],
) -> dict[str, np.ndarray]:
    """A model's arrays, from (H, W, C) crops of uint8 or uint16 and each one's step at the default quality."""
    rng, start = np.random.default_rng(seed), builtin_model().arrays
    channels = Counter(crop.shape[2] for crop in crops).most_common(1)[0][0]
    banks = {
        plane: BankTrainer(
            _capped(read_bank(start, bank), block, masks),
            {shape: read_shortlister(start, bank, shape) for shape in STORED_SHAPES},
            _trust(crops, channels),
        )
        for plane, bank in (_MANY_BAND_BANKS if channels > 4 else _BANKS).items()
    }
    trainer = Trainer(banks, read_layers(start), _channel_masks(crops, steps, channels, rng), rng)
    for number in range(_ROUNDS + 1):
        is_last = number == _ROUNDS
        chosen = list(_draw(crops, steps, rng))
        pixels = sum(crop.shape[0] * crop.shape[1] for crop, _ in chosen)
        settings = Round(
            _EFFORT._replace(restore=is_last),
            masks=not is_last,
            shortlist_steps=500 if number in (1, _ROUNDS) else 0,
            shortlist_rate=3e-3,
        )
        patches = trainer.run(chosen, pixels, settings)
        progress((number + 1) / (_ROUNDS + 2))
    if patches and trainer.layers:
        trainer.layers = fit_filter(trainer.layers, patches, min(_FILTER_STEPS, 1 + pixels // 3000), 6e-4, rng)
    progress(1)
    return trainer.arrays()


def _trust(crops: list[np.ndarray], channels: int) -> float:
    """How far to lean on the built-in model. The smaller a whole picture, the less its blocks are like a photo's."""
    pixels = float(np.median([crop.shape[0] * crop.shape[1] for crop in crops]))
    return _MOST_TRUST if channels > 4 else min(max(pixels / 100**2, 0.05), _MOST_TRUST)


def _draw(crops: list[np.ndarray], steps: list[float], rng: np.random.Generator) -> Iterator[Crop]:
    """One round's crops, each at a random step."""
    samples = 0
    for index in rng.permutation(len(crops)):
        crop = crops[index]
        if crop.shape[2] > 4 or min(crop.shape[:2]) > _SMALL_SIDE:  # smaller ones tend to face the same way
            crop = np.ascontiguousarray(crop[:: rng.choice([1, -1]), :: rng.choice([1, -1])])
        yield crop, max(steps[index] * np.exp(rng.uniform(*np.log(_STEP_RANGES[crop.itemsize]))), 1)
        if (samples := samples + crop.size + _CROP_SAMPLES) > _ROUND_SAMPLES:
            return


def _channel_masks(
    crops: list[np.ndarray], steps: list[float], channels: int, rng: np.random.Generator
) -> np.ndarray | None:
    if not 1 < channels <= MAX_CHANNELS:
        return None
    alike = [index for index in rng.permutation(len(crops)) if crops[index].shape[2] == channels][: 20_000 // channels]
    covariance = sum(covariance_of(sample_pixels(crops[i])[1], quantum_of(steps[i])) for i in alike)
    masks, _ = learn_masks(np.asarray(covariance), channels, sweeps=60 if channels <= 256 else 8)
    return np.round(masks * np.where(masks.sum(1, keepdims=True) < 0, -1, 1) * (1 << MASK_BITS)).astype(np.int32)


def _capped(bank: Bank, block: int | None, masks: int | None) -> Bank:
    """Without blocks longer than `block` or masks past `masks`. 4 x 4 blocks keep all theirs, to hold anything."""
    kept = {shape: networks for shape, networks in bank.networks.items() if max(shape) <= (block or max(shape))}
    if masks:
        kept = {
            shape: networks if shape == (4, 4) else _first_masks(networks, masks) for shape, networks in kept.items()
        }
    return bank._replace(networks=kept)


def _first_masks(networks: Networks, count: int) -> Networks:
    tokens = last_tokens(min(count, networks.gains.shape[1]))
    by_output = {name: getattr(networks, name)[:, :count] for name in ("masks", "gains", "variances", "taps")}
    return networks._replace(
        **by_output,
        slopes=networks.slopes[..., :count],
        bases=networks.bases[:tokens, :count],
        lasts=networks.lasts[..., :tokens],
    )
