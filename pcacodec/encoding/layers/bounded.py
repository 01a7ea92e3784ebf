"""Layers whose every sample is within a bound: by the exact coder, or by the adaptive one with corrections."""

import math
from typing import NamedTuple

import numpy as np

from pcacodec.coders import Coder
from pcacodec.decoding.guides import networks_for
from pcacodec.encoding.layers.alignment import aligned
from pcacodec.encoding.layers.lossy import adaptive_layer
from pcacodec.encoding.layers.tile import Candidate, LossyTile
from pcacodec.image.metrics import distances
from pcacodec.layers import mapping as mappings
from pcacodec.layers.corrections import write_corrections
from pcacodec.layers.guide import Guide
from pcacodec.layers.layer import LARGEST_BOUND, Layer
from pcacodec.layers.mapping import GRID, Mapping
from pcacodec.layers.overlay import write_overlay

_GRID_BOUND = 15  # codes to a bound on a grid: enough that rounding to it costs nothing


class BoundedCodes(NamedTuple):
    mapping: Mapping
    codes: np.ndarray
    bound: int  # on the error of a code


def bounded_codes(tile: LossyTile, max_error: float) -> BoundedCodes | None:
    """Codes whose bound keeps samples within `max_error`, or None if only the samples themselves will do."""
    if (finest := tile.finest) is None:
        return None
    max_error = min(max_error, tile.high - tile.low)
    if finest.kind != GRID:
        bound = min(int(max_error // finest.scale), LARGEST_BOUND)
        return BoundedCodes(finest, tile.codes(finest), bound) if bound else None
    if tile.samples.dtype.kind == "f":
        rounding = mappings.float_rounding(tile.low, tile.high, tile.samples.dtype)
        cell: float = 2 * (max_error - rounding) * (1 - 1e-9)
    else:
        cell = 2 * math.floor(max_error) + 1
    if cell < finest.scale:
        return None
    bound = int(min((cell / finest.scale - 1) / 2, _GRID_BOUND))
    scale = cell / (2 * bound + 1) if isinstance(cell, float) else cell // (2 * bound + 1)
    grid = mappings.grid_mapping(tile.low, tile.high, scale)
    return grid and BoundedCodes(grid, tile.codes(grid), bound)


def predicted(tile: LossyTile, bounded: BoundedCodes, guide: Guide) -> Candidate:
    from pcacodec.coders.exact.encoder import encode_tile

    mapping, codes, bound = bounded
    decoded = np.empty_like(codes)
    guide_codes, moves = aligned(guide, codes, mapping, 2 * bound + 1)
    model = tile.settings.model and networks_for(guide.source, tile.settings.model)
    payload = encode_tile(codes, bound, tile.settings.effort, model, decoded, guide_codes)
    return tile.finish(Layer(Coder.EXACT, bound, payload, mapping, guide=guide.source, moves=moves), decoded)


def corrected(tile: LossyTile, bounded: BoundedCodes, guide: Guide) -> Candidate | None:
    mapping, codes, bound = bounded
    decoded = np.empty_like(codes)
    effort, model, threads = tile.settings.effort, tile.settings.adaptive_model(), tile.settings.threads
    layer = adaptive_layer(codes, mapping, 2 * bound + 1, effort, model, decoded, guide, threads=threads)
    if layer is None:
        return None
    wanted = codes if tile.holes is None else np.where(tile.holes, decoded, codes)
    return tile.finish(layer._replace(corrections=write_corrections(wanted, decoded, bound)), decoded)


def smallest_levelled(tile: LossyTile, candidates: list[Candidate]) -> Candidate:
    """Levelling only adds bytes, so a candidate that has already lost is spared it."""
    from pcacodec.encoding.layers.levelling import levelled

    first, *others = sorted(candidates, key=size_of)
    best = levelled(tile, first)
    return min([best, *(levelled(tile, other) for other in others if size_of(other) < size_of(best))], key=size_of)


def size_of(candidate: Candidate) -> int:
    return candidate.layer.size


def is_unchanged(tile: LossyTile, candidate: Candidate) -> bool:
    return candidate.decoded is None or np.array_equal(candidate.decoded, tile.samples, equal_nan=True)


def checked(tile: LossyTile, candidate: Candidate, max_error: float) -> Candidate:
    """Test the bound on the reconstruction. A sample beyond it, as one moved off nodata may be, is stored."""
    assert candidate.decoded is not None
    distance = distances(tile.samples, candidate.decoded)
    if distance.max().item() <= max_error:
        return candidate
    beyond = distance > (max_error if distance.dtype.kind == "f" else math.floor(max_error))
    overlay = write_overlay(tile.samples, beyond if tile.holes is None else beyond | tile.holes)
    return Candidate(candidate.layer._replace(overlay=overlay), np.where(beyond, tile.samples, candidate.decoded))
