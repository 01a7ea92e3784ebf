"""A layer to its samples. The encoder finishes its own reconstruction with the same code."""

import functools
from collections.abc import Callable

import numpy as np

from pcacodec.coders import Coder
from pcacodec.decoding.guides import networks_for
from pcacodec.format.fields import damaged
from pcacodec.image.samples import as_bits
from pcacodec.layers import filters
from pcacodec.layers.corrections import apply_corrections
from pcacodec.layers.guide import NO_GUIDE, Guide
from pcacodec.layers.layer import Layer, step_of
from pcacodec.layers.mapping import DIRECT, PIXEL_TABLE, SCALED, empty_codes, from_codes
from pcacodec.layers.overlay import apply_overlay, avoid
from pcacodec.layers.scaling import gaps_in, levels_of
from pcacodec.layers.viewing import Viewing
from pcacodec.model import Model


def decode_layer(
    layer: Layer, out: np.ndarray, model: Model | None, nodata: float | None, guide: Guide = NO_GUIDE
) -> None:
    """Fill `out`, a contiguous (H, W, C) array of the working type."""
    codes, guide_codes = empty_codes(layer.mapping, out), guide.codes(layer.mapping) if guide.source else None
    if guide_codes is not None and layer.moves:
        from pcacodec.layers.moves import moved

        guide_codes = moved(guide_codes, layer.moves)
    _DECODERS[layer.coder](layer, codes, model, guide_codes)
    finish_layer(layer, codes, out, nodata)


def finish_layer(layer: Layer, codes: np.ndarray, out: np.ndarray, nodata: float | None) -> None:
    """Everything that follows the tile coder. `codes` came from `empty_codes`, and may be changed."""
    gaps = None
    if layer.mapping.kind == SCALED:
        gaps = _unscale(layer, codes, out)
    else:
        if layer.corrections:
            apply_corrections(layer.corrections, codes)
        if layer.mapping.kind != DIRECT:
            from_codes(layer.mapping, codes, out)
    if nodata is not None and not layer.lossless:
        avoid(out, nodata)
    if layer.levelling:
        from pcacodec.decoding.levelling import apply_levelling

        apply_levelling(layer.levelling, layer.mapping, out)
    if layer.overlay:
        apply_overlay(layer.overlay, out, gaps)


def _unscale(layer: Layer, codes: np.ndarray, out: np.ndarray) -> np.ndarray:
    """Returns where the gaps are. Their samples are 0."""
    scaling = layer.mapping.scaling
    levels, gaps = levels_of(scaling, codes, out.dtype), gaps_in(scaling, codes)
    if layer.corrections:
        from pcacodec.coders.wide.adjustments import decode_adjustments

        adjustments = decode_adjustments(layer.corrections, np.where(gaps, np.nan, codes).astype(np.float64))
        levels = (as_bits(levels) + adjustments.astype(as_bits(levels).dtype)).view(levels.dtype)
    with np.errstate(invalid="ignore"):  # a signalling NaN
        out[...] = levels
    out[gaps] = 0
    return gaps


def _adaptive(layer: Layer, codes: np.ndarray, model: Model | None, guide: np.ndarray | None) -> None:
    decode_adaptive(layer, layer.payload, codes, model, guide)


def decode_adaptive(
    layer: Layer, payload: bytes, codes: np.ndarray, model: Model | None, guide: np.ndarray | None = None
) -> None:
    networks = networks_for(layer.guide, _own_model("adaptive", model))
    _adaptive_decoder()(payload, codes, step_of(layer.parameter), networks, guide, layer.viewing)


@functools.cache  # an import statement takes a tenth of a thumbnail's time
def _adaptive_decoder() -> Callable[[bytes, np.ndarray, int, Model, np.ndarray | None, Viewing], None]:
    from pcacodec.coders.adaptive.decoder import decode_tile

    return decode_tile


def _exact(layer: Layer, codes: np.ndarray, model: Model | None, guide: np.ndarray | None) -> None:
    from pcacodec.coders.exact.decoder import decode_tile

    decode_tile(layer.payload, codes, layer.parameter, model, guide)


def _drawn(layer: Layer, codes: np.ndarray, model: Model | None, guide: np.ndarray | None) -> None:
    from pcacodec.coders.drawn.decoder import decode_tile

    decode_tile(layer.payload, codes)


def _dictionary(layer: Layer, codes: np.ndarray, model: Model | None, guide: np.ndarray | None) -> None:
    constant = layer.mapping.kind == PIXEL_TABLE and layer.mapping.entries == 1
    codes[...] = 0 if constant else filters.unpack_array(layer.payload, layer.parameter, codes.shape, codes.dtype)


def _classic(layer: Layer, codes: np.ndarray, model: Model | None, guide: np.ndarray | None) -> None:
    from pcacodec.coders.classic.decoder import decode_tile

    decode_tile(layer.payload, codes, _own_model("classic", model))


def _wide(layer: Layer, codes: np.ndarray, model: Model | None, guide: np.ndarray | None) -> None:
    from pcacodec.coders.wide.decoder import decode_tile, decode_with_relief

    if layer.parameter:
        decode_with_relief(layer.payload, codes, layer.parameter, guide)
    else:
        decode_tile(layer.payload, codes, guide)


def _own_model(name: str, model: Model | None) -> Model:
    if model is None or model.coder != name:
        raise damaged(f"it names no model for the {name} coder")
    return model


_DECODERS: dict[Coder, Callable[[Layer, np.ndarray, Model | None, np.ndarray | None], None]] = {
    Coder.ADAPTIVE: _adaptive,
    Coder.EXACT: _exact,
    Coder.DICTIONARY: _dictionary,
    Coder.CLASSIC: _classic,
    Coder.WIDE: _wide,
    Coder.DRAWN: _drawn,
}
