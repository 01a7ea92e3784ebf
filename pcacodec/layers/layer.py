"""The syntax of a tile: one layer, or two if some channels are kept exact (docs/format.md)."""

from typing import NamedTuple

import numpy as np

from pcacodec.coders import Coder
from pcacodec.format.fields import Reader, chunk, damaged, number
from pcacodec.image.samples import has_codes_type
from pcacodec.layers.mapping import DIRECT, GRID, IDENTITY, Mapping, read_mapping, write_mapping

STEP_UNIT = 256  # the adaptive coder's steps are in 1/256 of a code
LARGEST_BOUND = 65535

_MANTISSA = 1024
_STEP_CODES = 18 * _MANTISSA
_HAS_CORRECTIONS, _HAS_OVERLAY, _PLAIN = 32, 64, 128
_CODERS = tuple(Coder)
_LARGEST_PARAMETER = {
    Coder.ADAPTIVE: _STEP_CODES - 1,
    Coder.EXACT: LARGEST_BOUND,
    Coder.DICTIONARY: 4,
    Coder.CLASSIC: 0,
}


class Layer(NamedTuple):
    coder: Coder
    parameter: int  # a step code (adaptive), a bound (exact), a filter (dictionary) or 0 (classic)
    payload: bytes
    mapping: Mapping = IDENTITY
    corrections: bytes = b""
    overlay: bytes = b""

    @property
    def lossless(self) -> bool:
        is_exact = self.coder == Coder.DICTIONARY or (self.coder, self.parameter) == (Coder.EXACT, 0)
        return is_exact and self.mapping.kind != GRID

    @property
    def size(self) -> int:
        """Near enough to choose between layers."""
        return len(self.payload) + len(self.mapping.table) + len(self.corrections) + len(self.overlay)


def step_of(code: int) -> int:
    """The step that a code stands for, in 1/STEP_UNIT: from 1 code up, each at most 0.1% more than the last."""
    return (_MANTISSA + code % _MANTISSA) << code // _MANTISSA >> 2


def step_code(step: float) -> int:
    """The code nearest to a step of at least 1. The coarsest is four times any tile's range: nothing survives it."""
    exponent = int(min(step, 2.0**20)).bit_length() - 1
    return min(exponent * _MANTISSA + round(min(step / 2**exponent - 1, 1) * _MANTISSA), _STEP_CODES - 1)


def write_layer(layer: Layer, dtype: np.dtype) -> bytes:
    if layer.coder == Coder.ADAPTIVE and layer.mapping.kind == DIRECT and not (layer.corrections or layer.overlay):
        return (_PLAIN << 8 | layer.parameter).to_bytes(2, "big") + layer.payload
    flags = layer.coder | layer.mapping.kind << 2
    flags |= _HAS_CORRECTIONS * bool(layer.corrections) | _HAS_OVERLAY * bool(layer.overlay)
    parts = [chunk(part) for part in (layer.corrections, layer.overlay) if part]
    return b"".join(
        [bytes([flags]), number(layer.parameter), write_mapping(layer.mapping, dtype), *parts, layer.payload]
    )


def read_layer(reader: Reader, dtype: np.dtype, with_payload: bool = True) -> Layer:
    """The layer that fills the rest of `reader`. `dtype` is the samples' working type."""
    flags, mapping, corrections, overlay = reader.byte(), IDENTITY, b"", b""
    if flags & _PLAIN:
        coder, parameter = Coder.ADAPTIVE, (flags - _PLAIN) << 8 | reader.byte()
    else:
        coder, parameter = _CODERS[flags & 3], reader.number()
        mapping = read_mapping(reader, flags >> 2 & 7, dtype)
        corrections = reader.chunk() if flags & _HAS_CORRECTIONS else b""
        overlay = reader.chunk() if flags & _HAS_OVERLAY else b""
    if parameter > _LARGEST_PARAMETER[coder] or (corrections and coder != Coder.ADAPTIVE):
        raise damaged("a layer's parameter is invalid")
    if coder != Coder.DICTIONARY and mapping.kind == DIRECT and not has_codes_type(dtype):
        raise damaged("a layer's coder does not fit its sample type")
    return Layer(coder, parameter, reader.rest() if with_payload else b"", mapping, corrections, overlay)


def write_tile(layers: list[bytes]) -> bytes:
    """The exact channels' layer comes first, so that the other may be given whatever is left of a budget."""
    return layers[0] if len(layers) == 1 else chunk(layers[1]) + layers[0]


def split_tile(reader: Reader) -> list[Reader]:
    """The layers of a tile that has two, in the order of Header.layers."""
    exact = reader.skip(reader.number())
    return [reader, Reader(reader.data, exact.start, exact.stop)]
