"""A layer by the adaptive coder at a step, or by the classic coder within a budget."""

import functools
from types import ModuleType

import numpy as np

from pcacodec.coders import Coder
from pcacodec.decoding.guides import networks_for
from pcacodec.encoding.layers.alignment import aligned
from pcacodec.encoding.layers.tile import Candidate, LossyTile
from pcacodec.layers.guide import Guide
from pcacodec.layers.layer import Layer, step_code, step_of
from pcacodec.layers.mapping import CLAMPED, IDENTITY, Mapping
from pcacodec.layers.viewing import Viewing
from pcacodec.model import Model, builtin_model

# So small a tile leaves the search in doubt of nearly every split. Trying only the likeliest halves its time, for 3%
# more bytes. Whoever has trained a model wants those bytes.
_THUMBNAIL_SAMPLES = 32 * 32


def adaptive_layer(
    codes: np.ndarray,
    mapping: Mapping,
    step: float,
    effort: str,
    model: Model,
    decoded: np.ndarray | None,
    guide: Guide,
    viewing: Viewing = Viewing.PLAIN,
    threads: int | None = 1,
) -> Layer | None:
    """None if the step, in codes, is too fine for the coder. `decoded` is filled if it is given."""
    code, model = step_code(step), networks_for(guide.source, model)
    guide_codes, moves = aligned(guide, codes, mapping, step)
    if codes.size <= _THUMBNAIL_SAMPLES and effort == "default" and not viewing and model is builtin_model():
        effort = "thumbnail"
    payload = _adaptive_encoder().encode_tile(
        codes, step_of(code), effort, model, decoded, guide_codes, viewing, threads
    )
    if payload is None:
        return None
    return Layer(Coder.ADAPTIVE, code, payload, mapping, guide=guide.source, moves=moves, viewing=viewing)


@functools.cache  # an import statement takes longer than most steps of coding a thumbnail
def _adaptive_encoder() -> ModuleType:
    from pcacodec.coders.adaptive import encoder

    return encoder


def at_step(
    tile: LossyTile, mapping: Mapping, step: float, effort: str, reconstruct: bool, guide: Guide
) -> Candidate | None:
    codes = tile.once(LossyTile.codes, tile, mapping)
    decoded = np.empty_like(codes) if reconstruct or guide.source else None
    layer = adaptive_layer(
        codes,
        mapping,
        step / mapping.scale,
        effort,
        tile.settings.adaptive_model(),
        decoded,
        guide,
        tile.viewing,
        tile.settings.threads,
    )
    if layer and guide.source and decoded is not None and _clamps_nothing(mapping, decoded):
        layer = layer._replace(mapping=IDENTITY)  # the limits would be a share of such a tile's few bytes
    return layer and tile.finish(layer, decoded)


def _clamps_nothing(mapping: Mapping, codes: np.ndarray) -> bool:
    return mapping.kind == CLAMPED and mapping.low <= codes.min() and codes.max() <= mapping.high


def within_budget(tile: LossyTile, mapping: Mapping, budget: int, reconstruct: bool) -> Candidate:
    from pcacodec.coders.classic.encoder import encode_tile

    assert tile.settings.model is not None
    codes = tile.codes(mapping)
    decoded = np.empty_like(codes) if reconstruct else None
    payload = encode_tile(codes, budget, tile.settings.model, decoded)
    return tile.finish(Layer(Coder.CLASSIC, 0, payload, mapping), decoded)
