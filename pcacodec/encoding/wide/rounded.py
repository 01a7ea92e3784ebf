"""A bound of any fineness: samples are rounded to multiples of a step, and the wide coder keeps their counts."""

import math

import numpy as np

from pcacodec.decoding.reconstruction import finish_layer
from pcacodec.encoding.layers.tile import Candidate, LossyTile
from pcacodec.encoding.wide.exact import wide_layer
from pcacodec.encoding.wide.smooth import relief_layer
from pcacodec.encoding.wide.survey import survey
from pcacodec.layers.guide import Guide
from pcacodec.layers.layer import Layer
from pcacodec.layers.mapping import is_valid_scale
from pcacodec.layers.overlay import write_gaps
from pcacodec.layers.scaling import LARGEST_INTEGER, Scaling, numbers_of

_STEP_BITS = 8  # of a step's mantissa. With so few, the pages of a stack mostly share one.
_MOST_STEPS = 2.0**200
_OWN_ERROR = 2.0**-50  # relative, of the binary64 arithmetic both ways


def rounded(tile: LossyTile, max_error: float, guide: Guide, is_smooth: bool) -> list[Candidate]:
    """By the wide coder, and with relief if the tile is smooth; or none, if the bound is too fine to gain by."""
    found, max_error = tile.once(survey, tile.samples), min(max_error, tile.high - tile.low)
    max_error = max_error if tile.samples.dtype.kind == "f" else math.floor(max_error)
    if not (step := _widest_step(tile, max_error, found.plain.is_single)):
        return []
    keeps_background = step != _shortened(step, 1) and tile.low <= found.background <= tile.high
    offset = math.remainder(found.background, step) if keeps_background else 0
    fill = found.plain.fill
    fill = None if fill is None or tile.low <= fill <= tile.high else fill  # the gaps must be the tile's holes
    scaling = Scaling(scale=step, offset=offset, fill=fill, bound=max_error, limits=(tile.low, tile.high))
    numbers, overlay = numbers_of(scaling, tile.samples), b""
    if tile.holes is not None:
        numbers[tile.holes], overlay = np.nan, write_gaps(tile.samples, tile.holes)
    coded = [(wide_layer(scaling, numbers, tile.settings.effort, guide)._replace(overlay=overlay), numbers)]
    if is_smooth and tile.holes is None and tile.samples.dtype.kind == "f":
        coded += filter(None, [relief_layer(tile.samples, scaling, tile.settings.effort, guide)])
    return [_finished(tile, *each) for each in coded]


def _finished(tile: LossyTile, layer: Layer, numbers: np.ndarray) -> Candidate:
    decoded = np.empty_like(tile.samples)
    finish_layer(layer, numbers, decoded, tile.settings.nodata)
    return Candidate(layer, decoded)


def _widest_step(tile: LossyTile, max_error: float, is_single: bool) -> float | None:
    largest, dtype = max(-tile.low, tile.high), tile.samples.dtype
    if dtype.kind != "f":
        return 2.0 * max_error + 1 if max_error and largest + max_error < LARGEST_INTEGER // 2 else None
    if not is_valid_scale(float(max_error) / 4) or not is_valid_scale(2.0 * max_error):
        return None
    # A multiple of a power of two needs no rounding to the type, for which any other step must leave room.
    precision = np.finfo(np.float32 if is_single else dtype)
    room = max(largest * (float(precision.eps) / 2 + _OWN_ERROR), float(precision.smallest_subnormal))
    step = max(_shortened(2 * max_error, 1), _shortened(2 * max(max_error - room, 0), _STEP_BITS))
    return step if largest < _MOST_STEPS * step else None


def _shortened(value: float, bits: int) -> float:
    mantissa, exponent = math.frexp(value)
    return math.ldexp(math.floor(mantissa * 2**bits), exponent - bits)
