"""Corrections that bring the adaptive coder's few large errors within a bound (docs/format/container.md)."""

import numpy as np

from pcacodec.coders import Coder
from pcacodec.format.fields import Reader, damaged, number
from pcacodec.layers import filters
from pcacodec.layers.layer import LARGEST_BOUND, Layer
from pcacodec.layers.mapping import GRID, float_rounding

_ENTRY_TYPE = np.dtype(np.uint32)


def write_corrections(codes: np.ndarray, decoded: np.ndarray, bound: int) -> bytes:
    errors = np.subtract(codes, decoded, dtype=np.int32).ravel()
    places = np.flatnonzero(np.abs(errors) > bound)
    steps = (errors[places] + bound) // (2 * bound + 1)
    # The sign shares a byte with the gap, where the dictionary coder sees it as the one random bit that it is.
    entries = np.stack([2 * (np.diff(places, prepend=-1) - 1) + (steps < 0), np.abs(steps) - 1], axis=1)
    return number(bound) + number(len(places)) + filters.pack_array(entries.astype(_ENTRY_TYPE)[None], filters.PLANES)


def promised_bound(layer: Layer, dtype: np.dtype) -> float | None:
    """The largest error that a layer can have, if it promises one."""
    if layer.lossless:
        return 0
    if layer.mapping.scaling.bound:
        return layer.mapping.scaling.bound if dtype.kind == "f" else int(layer.mapping.scaling.bound)
    if layer.coder in (Coder.ADAPTIVE, Coder.CLASSIC) and not layer.corrections:
        return None
    kind, low, high, scale, *_ = layer.mapping
    codes = Reader(layer.corrections).number() if layer.corrections else layer.parameter
    if kind != GRID:
        return codes * scale
    return codes * scale + (scale / 2 + float_rounding(low, high, dtype) if dtype.kind == "f" else scale // 2)


def apply_corrections(corrections: bytes, codes: np.ndarray) -> None:
    reader, flat = Reader(corrections), codes.reshape(-1)
    bound, count = reader.number(), reader.number()
    if bound > LARGEST_BOUND or count > len(flat):
        raise damaged("its corrections are invalid")
    entries = filters.unpack_array(reader.rest(), filters.PLANES, (1, count, 2), _ENTRY_TYPE)[0].astype(np.int64)
    places = np.cumsum(entries[:, 0] // 2 + 1) - 1
    if count and places[-1] >= len(flat):
        raise damaged("a correction lies outside its tile")
    changes = (1 - entries[:, 0] % 2 * 2) * (entries[:, 1] + 1) * (2 * bound + 1)
    flat[places] = np.clip(flat[places] + changes, 0, np.iinfo(codes.dtype).max)
