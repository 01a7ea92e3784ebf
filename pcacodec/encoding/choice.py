"""The one place that chooses a layer's coder. Those that might win are tried, and the smallest is kept."""

from typing import NamedTuple

import numpy as np

from pcacodec.coders import Coder
from pcacodec.encoding import bounded, lossy
from pcacodec.encoding.content import Content, glance
from pcacodec.encoding.lossless import dictionary_layer, dictionary_may_beat, exact_layer
from pcacodec.encoding.tile import Candidate, LossyTile
from pcacodec.errors import PcaCodecError
from pcacodec.layers.guide import NO_GUIDE, Guide
from pcacodec.layers.layer import Layer
from pcacodec.layers.mapping import GRID
from pcacodec.model import Model

_NEARLY_LOSSLESS_STEP = 2.5  # in codes: below it, lossless may be the smaller
_EXACT_PREMIUM = 1.1  # a tile is kept exact if that takes at most this many times the bytes
_SMALLEST_CORRECTED_BOUND = 2  # in codes, and...
_LARGEST_CORRECTED_RATE = 1.3  # ...bits a sample: beyond these, the exact coder beats the adaptive one


class Step(NamedTuple):
    step: float  # in sample units
    effort: str | None = None  # instead of the settings', for the adaptive coder


class Bound(NamedTuple):
    max_error: float


class Budget(NamedTuple):
    payload: int  # bytes, for the classic coder


class NoPayload(NamedTuple):
    """Shows what a tile takes at any rate, beside this coder's bytes."""

    coder: Coder


Goal = Step | Bound | Budget | NoPayload


def choose_lossless(samples: np.ndarray, effort: str, model: Model | None, guide: Guide = NO_GUIDE) -> Layer:
    """A layer that keeps every bit of contiguous (H, W, C) samples of the working type."""
    is_natural = glance(samples) is Content.NATURAL
    dictionary = None if is_natural else dictionary_layer(samples, effort)
    if dictionary and not dictionary.payload:
        return dictionary
    exact = exact_layer(samples, effort, model, guide)
    if is_natural and (exact is None or dictionary_may_beat(samples, exact.size, effort)):
        dictionary = dictionary_layer(samples, effort)
    return min(filter(None, [exact, dictionary] if is_natural else [dictionary, exact]), key=lambda layer: layer.size)


def choose_lossy(tile: LossyTile, goal: Goal, reconstruct: bool, guide: Guide = NO_GUIDE) -> Candidate:
    match goal:
        case Step(step, effort):
            return _at_step(tile, step, effort or tile.settings.effort, reconstruct, guide)
        case Bound(max_error):
            return _within(tile, max_error, guide)
        case NoPayload(Coder.ADAPTIVE):
            return tile.finish(Layer(Coder.ADAPTIVE, 0, b"", tile.finest), None) if tile.finest else _lossless(tile)
    if (mapping := tile.classic_mapping) is None:
        if not tile.is_constant:
            raise PcaCodecError("the range of these samples is beyond the classic coder: use an adaptive model")
        return _lossless(tile)
    if isinstance(goal, Budget):
        return lossy.within_budget(tile, mapping, goal.payload, reconstruct)
    return tile.finish(Layer(Coder.CLASSIC, 0, b"", mapping), None)


def _at_step(tile: LossyTile, step: float, effort: str, reconstruct: bool, guide: Guide) -> Candidate:
    if (mapping := tile.finest) is None or step < mapping.scale:
        return _lossless(tile, guide)
    if (best := lossy.at_step(tile, mapping, step, effort, reconstruct, guide)) is None:
        return _within(tile, step / 2, guide, is_promised=False)
    if mapping.kind != GRID and step < _NEARLY_LOSSLESS_STEP * mapping.scale:
        return _exact_unless_dear(_lossless(tile, guide), best)
    return _or_dictionary(tile, best)


def _within(tile: LossyTile, max_error: float, guide: Guide, is_promised: bool = True) -> Candidate:
    """A bound that is not promised stands in for a step that is too fine for the adaptive coder."""
    if (codes := bounded.bounded_codes(tile, max_error)) is None:
        return _lossless(tile, guide)
    candidates = [bounded.predicted(tile, codes, guide)]
    rate = 8 * len(candidates[0].layer.payload) / tile.samples.size
    if is_promised and codes.bound >= _SMALLEST_CORRECTED_BOUND and rate < _LARGEST_CORRECTED_RATE:
        candidates += filter(None, [bounded.corrected(tile, codes, guide)])
    best = bounded.smallest_levelled(tile, candidates) if is_promised else candidates[0]
    return _or_dictionary(tile, bounded.checked(tile, best, max_error))


def _lossless(tile: LossyTile, guide: Guide = NO_GUIDE) -> Candidate:
    arguments = tile.samples, tile.settings.effort, tile.settings.model
    return Candidate(choose_lossless(*arguments, guide) if guide.source else tile.once(choose_lossless, *arguments))


def _or_dictionary(tile: LossyTile, best: Candidate) -> Candidate:
    if tile.flat or best.layer.size >= tile.samples.nbytes:
        return _exact_unless_dear(Candidate(tile.once(dictionary_layer, tile.samples, tile.settings.effort)), best)
    return best


def _exact_unless_dear(exact: Candidate, lossy: Candidate) -> Candidate:
    return exact if exact.layer.size <= _EXACT_PREMIUM * lossy.layer.size else lossy
