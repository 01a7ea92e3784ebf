"""The one place that chooses a layer's coder. Those that might win are tried, and the smallest is kept."""

from typing import NamedTuple

import numpy as np

from pcacodec.coders import Coder
from pcacodec.encoding.inspection.content import Content, glance, has_sharp_repeats, is_one_colour, is_smooth_field
from pcacodec.encoding.layers import bounded, lossy
from pcacodec.encoding.layers.lossless import (
    dictionary_layer,
    dictionary_may_beat,
    drawn_layer,
    exact_layer,
    is_within_reach,
)
from pcacodec.encoding.layers.tile import Candidate, LossyTile
from pcacodec.errors import PcaCodecError
from pcacodec.layers.guide import NO_GUIDE, Guide
from pcacodec.layers.layer import Layer
from pcacodec.layers.mapping import GRID, exact_mapping
from pcacodec.model import Model

_NEARLY_LOSSLESS_STEP = 2.5  # in codes: below it, lossless may be the smaller
_EXACT_PREMIUM = 1.1  # a tile is kept exact if that takes at most this many times the bytes
_SPARSE_BITS = 0.4  # a pixel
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
    if _is_wide(samples):
        return _wide_layer(samples, effort, model, guide)
    if (content := glance(samples)) is Content.NATURAL:
        exact = exact_layer(samples, effort, model, guide)
        if exact is None or dictionary_may_beat(samples, exact.size, effort):
            return _smallest(exact, dictionary_layer(samples, effort), drawn_layer(samples, effort))
        return _smallest(exact, drawn_layer(samples, effort)) if has_sharp_repeats(samples) else exact
    flat = _flat_layer(samples, effort)
    is_drawing = _is_sparse(flat, samples) and (content is Content.LABELS or has_sharp_repeats(samples))
    if not flat.payload or (is_drawing and not guide.source):
        return flat
    return _smallest(flat, exact_layer(samples, effort, model, guide))


def _is_wide(samples: np.ndarray) -> bool:
    """Whether they are floats, or integers that 16-bit codes cannot hold."""
    if samples.dtype.kind == "f":
        return True
    return samples.itemsize > 2 and exact_mapping(samples, samples.min().item(), samples.max().item()) is None


def _wide_layer(samples: np.ndarray, effort: str, model: Model | None, guide: Guide) -> Layer:
    if is_one_colour(samples):
        return dictionary_layer(samples, effort)
    from pcacodec.encoding.wide.exact import exact_layers
    from pcacodec.encoding.wide.repeats import repeats_may_pay
    from pcacodec.encoding.wide.survey import survey

    found = survey(samples)
    best = _smallest(*exact_layers(samples, found, effort, model, guide))
    if found.has_few_values and glance(samples) is not Content.NATURAL:
        return _smallest(_flat_layer(samples, effort), best)
    has_failed = best.size > samples.nbytes or 2 * len(best.overlay) > best.size  # as on integers beyond binary64
    has_failed |= best.mapping.is_table and dictionary_may_beat(samples, best.size, effort)
    if effort == "best" or has_failed or repeats_may_pay(samples, best.size):
        return _smallest(best, dictionary_layer(samples, effort))
    return best


def _flat_layer(samples: np.ndarray, effort: str, with_insets: bool = True) -> Layer:
    """The smaller of the drawn and dictionary coders' layers. The latter has no chance with a photo inset."""
    drawn = None if is_one_colour(samples) else drawn_layer(samples, effort, with_insets)
    if drawn and (_is_sparse(drawn, samples) or drawn.payload[0]):
        return drawn
    return _smallest(dictionary_layer(samples, effort), drawn)


def _is_sparse(layer: Layer, samples: np.ndarray) -> bool:
    """Whether the drawn coder has left so little that no other need be tried."""
    return layer.coder == Coder.DRAWN and 8 * layer.size < _SPARSE_BITS * samples.shape[0] * samples.shape[1]


def _smallest(*layers: Layer | None) -> Layer:
    return min(filter(None, layers), key=lambda layer: layer.size)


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
    if (mapping := tile.finest) is None or (step < mapping.scale and mapping.kind != GRID):
        return _lossless(tile, guide)
    if step < mapping.scale or (best := lossy.at_step(tile, mapping, step, effort, reconstruct, guide)) is None:
        return _within(tile, step / 2, guide, is_promised=False)
    if mapping.kind != GRID and step < _NEARLY_LOSSLESS_STEP * mapping.scale:
        return _exact_unless_dear(_lossless(tile, guide), best)
    return _or_flat(tile, best)


def _within(tile: LossyTile, max_error: float, guide: Guide, is_promised: bool = True) -> Candidate:
    """A bound that is not promised stands in for a step that is too fine for the adaptive coder."""
    codes, is_wide = bounded.bounded_codes(tile, max_error), tile.needs_rounding
    is_smooth = is_wide and tile.once(is_smooth_field, tile.samples)
    is_thorough = tile.settings.effort == "best"
    suits_wide = is_smooth or (is_wide and (is_thorough or not codes))
    candidates = _rounded(tile, max_error, guide, is_smooth) if suits_wide else []
    if codes and (is_thorough or not candidates or _rate(tile, candidates) >= _LARGEST_CORRECTED_RATE):
        candidates.append(bounded.predicted(tile, codes, guide))
    is_coarse = bool(candidates) and _rate(tile, candidates) < _LARGEST_CORRECTED_RATE
    if is_promised and is_coarse and codes and codes.bound >= _SMALLEST_CORRECTED_BOUND:
        candidates += filter(None, [bounded.corrected(tile, codes, guide)])
    if not candidates:
        return _lossless(tile, guide)
    best = bounded.smallest_levelled(tile, candidates) if is_promised else min(candidates, key=bounded.size_of)
    best = bounded.checked(tile, best, max_error)
    if best.layer.coder == Coder.WIDE and bounded.is_unchanged(tile, best):
        return _lossless(tile, guide)
    if is_wide and not (codes and is_coarse) and _has_wider_spacing(tile, max_error):
        return min(_lossless(tile, guide), best, key=bounded.size_of)
    return _or_flat(tile, best)


def _rate(tile: LossyTile, candidates: list[Candidate]) -> float:
    """The least, in bits a sample."""
    return 8 * min(len(candidate.layer.payload) for candidate in candidates) / tile.samples.size


def _rounded(tile: LossyTile, max_error: float, guide: Guide, is_smooth: bool) -> list[Candidate]:
    from pcacodec.encoding.wide.rounded import rounded

    return rounded(tile, max_error, guide, is_smooth)


def _has_wider_spacing(tile: LossyTile, max_error: float) -> bool:
    """Whether the samples' own values lie so far apart that lossless may be the smaller."""
    from pcacodec.encoding.wide.survey import survey

    return tile.once(survey, tile.samples).spacing > max_error


def _lossless(tile: LossyTile, guide: Guide = NO_GUIDE) -> Candidate:
    arguments = tile.samples, tile.settings.effort, tile.settings.model
    return Candidate(choose_lossless(*arguments, guide) if guide.source else tile.once(choose_lossless, *arguments))


def _or_flat(tile: LossyTile, best: Candidate) -> Candidate:
    samples, size = tile.samples, best.layer.size
    if size >= samples.nbytes or (tile.flat and is_within_reach(samples, size)):
        # Insets would bring in the exact coder, and a tile that needs them is never small enough.
        return _exact_unless_dear(Candidate(tile.once(_flat_layer, samples, tile.settings.effort, False)), best)
    return best


def _exact_unless_dear(exact: Candidate, lossy: Candidate) -> Candidate:
    return exact if exact.layer.size <= _EXACT_PREMIUM * lossy.layer.size else lossy
