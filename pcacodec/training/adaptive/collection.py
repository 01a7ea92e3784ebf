"""Adapts the built-in model to a collection: code crops, refit to what was chosen, and go round while that pays."""

from collections import Counter
from collections.abc import Callable, Iterator

import numpy as np

from pcacodec.coders.adaptive.decode.planes import MASK_BITS
from pcacodec.coders.adaptive.encoder import quantum_of
from pcacodec.coders.adaptive.model.layout import MAX_CHANNELS
from pcacodec.coders.adaptive.search.effort import EFFORTS
from pcacodec.coders.adaptive.search.rotation import covariance_of, sample_pixels
from pcacodec.learn.sanger import learn_masks
from pcacodec.model import Model
from pcacodec.model.changes import Change, Changes, Term
from pcacodec.threads import map_in_threads
from pcacodec.training.adaptive.banks import BankChanger
from pcacodec.training.adaptive.observe import observe
from pcacodec.training.adaptive.trial import Trial
from pcacodec.training.crops import Codes

_LEAST_ROUNDS, _MOST_ROUNDS = 3, 10  # the first only finds which networks are in use
_ROUND_SAMPLES, _BATCH_SAMPLES = 6_000_000, 500_000
_CROP_SAMPLES = 600  # what handling one crop costs, however small
_LEAST_PROGRESS = 0.005  # the share of the bytes that two rounds must save for another to follow
_KEEP = 0.5  # the share of the sums that the next round starts with
_MOST_WORTH = 4  # however large the collection, what was seen too seldom is noise
_STEP_RANGES = {1: (1 / 3, 4), 2: (1 / 12, 2)}  # around the default quality's, by the bytes in a sample
_EFFORT = EFFORTS["default"]._replace(split_margin=1.2, leaf_bits=0.0, network_margin=4.0, shortlist=6)
_BANKS = {0: 0, 1: 1}  # each bank's first plane, and the built-in bank that it starts from
_MANY_BAND_BANKS = {0: 0, 1: 1, 4: 1, 12: 1}
_SMALL_SIDE = 128
_MOST_TRUST = 5.0
_CHANNEL_MASK_BITS = 16


def train_adaptive(
    examples: list[Codes],
    trial: Trial,
    *,
    block: int | None,
    masks: int | None,
    seed: int,
    progress: Callable[[float], None],
) -> Changes:
    """The changes that earn their bytes, and the caps. Each example's step is the default quality's."""
    rng = np.random.default_rng(seed)
    channels = Counter(example.samples.shape[2] for example in examples).most_common(1)[0][0]
    origins, trust = _MANY_BAND_BANKS if channels > 4 else _BANKS, _trust(examples, channels)
    banks = [BankChanger(number, origin, block, masks, trust) for number, origin in enumerate(origins.values())]
    start: Changes = {name: change for bank in banks for name, change in bank.start().items()}
    if origins != _BANKS:
        start["adaptive.planes"] = Change.of(np.array(list(origins), np.uint16))
    first_parts = {"channels": _channel_masks(examples, channels, rng)}
    best = latest = trial.run(start, first_parts)
    seen, costs = 0.0, [latest.cost]
    for number in range(1, _MOST_ROUNDS + 1):
        seen = _KEEP * seen + _gather(banks, latest.model, _draw(examples, trial.coarsest, rng))
        worth = 1 / (seen / trial.planned_samples + 1 / _MOST_WORTH)
        refits = map_in_threads(lambda bank: bank.refit(worth), banks, None)  # noqa: B023 (it is called at once)
        parts = {f"{name} {index}": part for index, refit in enumerate(refits) for name, part in refit.items()}
        latest = trial.run(start, first_parts | parts)
        costs.append(latest.cost)
        best = latest if latest.total < best.total else best
        progress(number / (_MOST_ROUNDS + 1))
        if number >= _LEAST_ROUNDS and min(costs[:-2]) - min(costs[-2:]) <= _LEAST_PROGRESS * latest.coded:
            break
    best = trial.pruned(best)
    has_banks = block or masks or best.parts.keys() - first_parts.keys()
    return best.changes if has_banks else best._replace(start={}).changes


def _gather(banks: list[BankChanger], model: Model, drawn: Iterator[Codes]) -> int:
    """Add one round to the banks' evidence. Returns the samples in it."""
    wanted, samples = [bank.wanted() for bank in banks], 0
    for bank in banks:
        bank.evidence.fade(_KEEP)
    for batch in _batches(drawn):
        for planes in map_in_threads(
            lambda example: observe(example.aligned()[0], _EFFORT, model, wanted), batch, None
        ):
            for plane in planes:
                banks[plane.bank].evidence.add(plane)
        samples += sum(example.samples.size for example in batch)
    return samples


def _trust(examples: list[Codes], channels: int) -> float:
    """How far to lean on the built-in model. The smaller a whole picture, the less its blocks are like a photo's."""
    pixels = float(np.median([example.samples[..., 0].size for example in examples]))
    return _MOST_TRUST if channels > 4 else min(max(pixels / 100**2, 0.05), _MOST_TRUST)


def _draw(examples: list[Codes], coarsest: float, rng: np.random.Generator) -> Iterator[Codes]:
    """One round's examples, each at a random step."""
    samples = 0
    for index in rng.permutation(len(examples)):
        crop, step, guide = examples[index]
        # Small images, and those of one view, tend to face the same way.
        if guide is None and (crop.shape[2] > 4 or min(crop.shape[:2]) > _SMALL_SIDE):
            crop = np.ascontiguousarray(crop[:: rng.choice([1, -1]), :: rng.choice([1, -1])])
        low, high = _STEP_RANGES[crop.itemsize]
        yield Codes(crop, max(step * np.exp(rng.uniform(np.log(low), np.log(max(high, coarsest)))), 1), guide)
        if (samples := samples + crop.size + _CROP_SAMPLES) > _ROUND_SAMPLES:
            return


def _batches(examples: Iterator[Codes]) -> Iterator[list[Codes]]:
    """So that few results wait in memory."""
    batch, samples = [], 0
    for example in examples:
        batch.append(example)
        if (samples := samples + example.samples.size + _CROP_SAMPLES) > _BATCH_SAMPLES and len(batch) >= 8:
            yield batch
            batch, samples = [], 0
    if batch:
        yield batch


def _channel_masks(examples: list[Codes], channels: int, rng: np.random.Generator) -> Changes:
    if not 1 < channels <= MAX_CHANNELS:
        return {}
    shuffled = (examples[index] for index in rng.permutation(len(examples)))
    alike = [example for example in shuffled if example.samples.shape[2] == channels][: 20_000 // channels]
    covariance = sum(covariance_of(sample_pixels(one.samples)[1], quantum_of(one.step)) for one in alike)
    masks, _ = learn_masks(np.asarray(covariance), channels, sweeps=60 if channels <= 256 else 8)
    values = np.round(masks * np.where(masks.sum(1, keepdims=True) < 0, -1, 1) * (1 << _CHANNEL_MASK_BITS)).astype(
        np.int64
    )
    term = Term(1 << (MASK_BITS - _CHANNEL_MASK_BITS), values)
    return {"adaptive.channels": Change(np.dtype("<i4"), masks.shape, None, (term,))}
