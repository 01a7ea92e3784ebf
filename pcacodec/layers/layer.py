"""The syntax of a tile: one layer, or two if some channels are kept exact (docs/format/container.md)."""

import zlib
from typing import NamedTuple

import numpy as np

from pcacodec.coders import Coder
from pcacodec.format.fields import LONGEST_NUMBER, Reader, chunk, damaged, number
from pcacodec.image.samples import has_codes_type
from pcacodec.layers.guide import GuideSource
from pcacodec.layers.mapping import DIRECT, IDENTITY, PIXEL_TABLE, SCALED, Mapping, read_mapping, write_mapping
from pcacodec.layers.viewing import Viewing

STEP_UNIT = 256  # the adaptive coder's steps are in 1/256 of a code
LARGEST_BOUND = 65535
_CHECKSUM_BYTES = 2

_MANTISSA = 1024
_STEP_CODES = 18 * _MANTISSA
_HAS_CORRECTIONS, _HAS_OVERLAY, _PLAIN = 32, 64, 128
_EXTENDED = 7  # in the mapping's three bits: a second byte follows, with the mapping and further flags
_LATER_CODER = 6  # likewise, and the coder is 4 more than its bits say
_HAS_LEVELLING, _GUIDE_SHIFT, _HAS_MOVES, _HAS_VIEWING = 8, 4, 64, 128
_GUIDE_BITS = 3 << _GUIDE_SHIFT
_CODERS, _GUIDES = {int(coder): coder for coder in Coder}, tuple(GuideSource)
_NEVER_LOSSY = Coder.DICTIONARY, Coder.WIDE, Coder.DRAWN
_LARGEST_PARAMETER = {
    Coder.ADAPTIVE: _STEP_CODES - 1,
    Coder.EXACT: LARGEST_BOUND,
    Coder.DICTIONARY: 4,
    Coder.CLASSIC: 0,
    Coder.WIDE: 4096,
    Coder.DRAWN: 0,
}


class Layer(NamedTuple):
    coder: Coder
    parameter: int  # a step code (adaptive), a bound (exact), a filter (dictionary), a spread (wide) or 0
    payload: bytes
    mapping: Mapping = IDENTITY
    corrections: bytes = b""
    overlay: bytes = b""
    levelling: bytes = b""
    guide: GuideSource = GuideSource.NONE
    moves: bytes = b""  # of the guide
    viewing: Viewing = Viewing.PLAIN

    @property
    def lossless(self) -> bool:
        is_exact = self.coder in _NEVER_LOSSY or (self.coder, self.parameter) == (Coder.EXACT, 0)
        return is_exact and not self.mapping.is_rounded

    @property
    def is_plain(self) -> bool:
        """Whether it is an adaptive payload and nothing more."""
        return self.coder == Coder.ADAPTIVE and self[3:] == _NOTHING_MORE

    @property
    def size(self) -> int:
        """Near enough to choose between layers."""
        parts = self.payload, self.mapping.table, self.corrections, self.overlay, self.levelling, self.moves
        return sum(map(len, parts))

    def emptied(self) -> "Layer":
        """Only what describes it, as all of a large file's layers may be held at once."""
        mapping = self.mapping._replace(table=b"") if self.mapping.table else self.mapping
        starts = self.corrections[:LONGEST_NUMBER], self.overlay[:1]
        return Layer(self.coder, self.parameter, b"", mapping, *starts, guide=self.guide, viewing=self.viewing)


_NOTHING_MORE = tuple(Layer._field_defaults.values())


def step_of(code: int) -> int:
    """The step that a code stands for, in 1/STEP_UNIT: from 1 code up, each at most 0.1% more than the last."""
    return (_MANTISSA + code % _MANTISSA) << code // _MANTISSA >> 2


def step_code(step: float) -> int:
    """The code nearest to a step of at least 1. The coarsest is four times any tile's range: nothing survives it."""
    exponent = int(min(step, 2.0**20)).bit_length() - 1
    return min(exponent * _MANTISSA + round(min(step / 2**exponent - 1, 1) * _MANTISSA), _STEP_CODES - 1)


def write_layer(layer: Layer, dtype: np.dtype) -> bytes:
    if layer.is_plain:
        return (_PLAIN << 8 | layer.parameter).to_bytes(2, "big") + layer.payload
    parts = [chunk(part) for part in (layer.corrections, layer.overlay, layer.levelling, layer.moves) if part]
    parts += [bytes([layer.viewing])] if layer.viewing else []
    flags = layer.coder & 3 | _HAS_CORRECTIONS * bool(layer.corrections) | _HAS_OVERLAY * bool(layer.overlay)
    kind = layer.mapping.kind
    more = _HAS_LEVELLING * bool(layer.levelling) | layer.guide << _GUIDE_SHIFT | _HAS_MOVES * bool(layer.moves)
    more |= _HAS_VIEWING * bool(layer.viewing)
    extension = _LATER_CODER if layer.coder > 3 else _EXTENDED if more or kind >= _LATER_CODER else 0
    start = bytes([flags | extension << 2, kind | more] if extension else [flags | kind << 2])
    return b"".join([start, number(layer.parameter), write_mapping(layer.mapping, dtype), *parts, layer.payload])


def read_layer(reader: Reader, dtype: np.dtype, with_payload: bool = True) -> Layer:
    """The layer that fills the rest of `reader`. `dtype` is the samples' working type."""
    flags, mapping, corrections, overlay, levelling = reader.byte(), IDENTITY, b"", b"", b""
    guide, moves, viewing = GuideSource.NONE, b"", Viewing.PLAIN
    if flags & _PLAIN:
        coder, parameter = Coder.ADAPTIVE, (flags - _PLAIN) << 8 | reader.byte()
    else:
        kind = flags >> 2 & 7
        coder = _read_coder(flags & 3 | 4 * (kind == _LATER_CODER))
        kind = reader.byte() if kind >= _LATER_CODER else kind
        parameter = reader.number()
        mapping = read_mapping(reader, kind & 7, dtype)
        guide = _read_guide(kind, coder, mapping) if kind & (_GUIDE_BITS | _HAS_MOVES) else guide
        corrections = reader.chunk() if flags & _HAS_CORRECTIONS else b""
        overlay = reader.chunk() if flags & _HAS_OVERLAY else b""
        levelling = reader.chunk() if kind & _HAS_LEVELLING else b""
        moves = reader.chunk() if kind & _HAS_MOVES else b""
        viewing = _read_viewing(reader, coder) if kind & _HAS_VIEWING else viewing
    if parameter > _LARGEST_PARAMETER[coder] or (corrections and coder != Coder.ADAPTIVE and mapping.kind != SCALED):
        raise damaged("a layer's parameter is invalid")
    if coder != Coder.DICTIONARY and mapping.kind == DIRECT and not has_codes_type(dtype):
        raise damaged("a layer's coder does not fit its sample type")
    payload = reader.rest() if with_payload else b""
    layer = Layer(coder, parameter, payload, mapping, corrections, overlay, levelling, guide, moves, viewing)
    if levelling and (layer.lossless or mapping.is_table):
        raise damaged("a layer that cannot have levelling has it")
    if coder == Coder.WIDE or mapping.kind == SCALED:
        _check_scaled(layer, dtype)
    return layer


def _read_coder(code: int) -> Coder:
    if code not in _CODERS:
        raise damaged("a layer's coder is unknown")
    return _CODERS[code]


def _check_scaled(layer: Layer, dtype: np.dtype) -> None:
    scaling = layer.mapping.scaling
    fits = (layer.coder, layer.parameter) == (Coder.EXACT, 0) if scaling.levels else layer.coder == Coder.WIDE
    can_adjust = dtype.kind == "f" and not scaling.bound
    if layer.mapping.kind != SCALED or not fits or (layer.moves and not scaling.levels):
        raise damaged("a layer's coder does not fit its mapping")
    if layer.corrections and not can_adjust:
        raise damaged("a layer that cannot have adjustments has them")


def _read_guide(kind: int, coder: Coder, mapping: Mapping) -> GuideSource:
    source = (kind & _GUIDE_BITS) >> _GUIDE_SHIFT
    if not source or coder not in (Coder.ADAPTIVE, Coder.EXACT, Coder.WIDE) or mapping.kind == PIXEL_TABLE:
        raise damaged("a layer's guide is invalid")
    return _GUIDES[source]


def _read_viewing(reader: Reader, coder: Coder) -> Viewing:
    if not 0 < (tools := reader.byte()) < 2 * Viewing.EYE or coder != Coder.ADAPTIVE:
        raise damaged("a layer's tools for viewing are invalid")
    return Viewing(tools)


def write_tile(layers: list[bytes]) -> bytes:
    """The exact channels' layer comes first, so that the other may be given whatever is left of a budget."""
    return layers[0] if len(layers) == 1 else chunk(layers[1]) + layers[0]


def sample_checksum(samples: np.ndarray) -> bytes:
    """What ends a lossless tile, so that a decoder that goes wrong is noticed."""
    in_order = np.ascontiguousarray(samples, samples.dtype.newbyteorder("<"))
    return zlib.crc32(in_order.data).to_bytes(4, "little")[:_CHECKSUM_BYTES]


def read_tile(tile: bytes, dtype: np.dtype, has_exact: bool, version: int) -> tuple[list[Layer], bytes | None]:
    """The layers in the order of Header.layers, and the checksum of the samples if there is one."""
    reader = Reader(tile)
    layers = [read_layer(part, dtype) for part in split_tile(reader)] if has_exact else [read_layer(reader, dtype)]
    if version == 1 or not layers[0].lossless:
        return layers, None
    payload = layers[0].payload
    layers[0] = layers[0]._replace(payload=payload[:-_CHECKSUM_BYTES])
    return layers, payload[-_CHECKSUM_BYTES:]


def split_tile(reader: Reader) -> list[Reader]:
    """The layers of a tile that has two, in the order of Header.layers."""
    exact = reader.skip(reader.number())
    return [reader, Reader(reader.data, exact.start, exact.stop)]
