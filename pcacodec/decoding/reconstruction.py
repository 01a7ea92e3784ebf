"""A layer to its samples. The encoder finishes its own reconstruction with the same code."""

import functools
import importlib
from types import ModuleType

import numpy as np

from pcacodec.format.fields import damaged
from pcacodec.layers import filters
from pcacodec.layers.corrections import apply_corrections
from pcacodec.layers.layer import ADAPTIVE, CODERS, DICTIONARY, EXACT, Layer, step_of
from pcacodec.layers.mapping import DIRECT, PIXEL_TABLE, empty_codes, from_codes
from pcacodec.layers.overlay import apply_overlay, avoid
from pcacodec.model import Model


@functools.cache
def coder_module(name: str) -> ModuleType:
    """A coder is imported when a tile first needs it, as most of them bring numba."""
    return importlib.import_module(f"pcacodec.coders.{name}")


def decode_layer(layer: Layer, out: np.ndarray, model: Model | None, nodata: float | None) -> None:
    """Fill `out`, a contiguous (H, W, C) array of the working type."""
    codes = empty_codes(layer.mapping, out)
    if layer.coder == DICTIONARY:
        constant = layer.mapping.kind == PIXEL_TABLE and layer.mapping.entries == 1
        codes[...] = 0 if constant else filters.unpack_array(layer.payload, layer.parameter, codes.shape, codes.dtype)
    elif layer.coder == EXACT:
        coder_module("exact.decoder").decode_tile(layer.payload, codes, layer.parameter, model)
    elif model is None or model.coder != CODERS[layer.coder]:
        raise damaged(f"it names no model for the {CODERS[layer.coder]} coder")
    elif layer.coder == ADAPTIVE:
        coder_module("adaptive.decoder").decode_tile(layer.payload, codes, step_of(layer.parameter), model)
    else:
        coder_module("classic").decode_tile(layer.payload, codes, model)
    finish_layer(layer, codes, out, nodata)


def finish_layer(layer: Layer, codes: np.ndarray, out: np.ndarray, nodata: float | None) -> None:
    """Everything that follows the tile coder. `codes` came from `empty_codes`, and may be changed."""
    if layer.corrections:
        apply_corrections(layer.corrections, codes)
    if layer.mapping.kind != DIRECT:
        from_codes(layer.mapping, codes, out)
    if nodata is not None and not layer.lossless:
        avoid(out, nodata)
    if layer.overlay:
        apply_overlay(layer.overlay, out)
