"""Samples of any type to and from the 8- or 16-bit codes that the tile coders take (docs/format/container.md)."""

import math
import struct
from typing import Any, NamedTuple

import numpy as np

from pcacodec.format.fields import Reader, chunk, damaged, little_endian, number
from pcacodec.image.samples import as_bits, has_codes_type
from pcacodec.layers import filters
from pcacodec.layers.scaling import PLAIN, Scaling, read_scaling, write_scaling

# A LATTICE holds every sample exactly. A GRID has the same arithmetic, but samples were rounded to it.
DIRECT, CLAMPED, LATTICE, GRID, VALUE_TABLE, PIXEL_TABLE, SCALED = range(7)
_TABLES = VALUE_TABLE, PIXEL_TABLE
TOP_CODE = 65535
_WIDEST_INTEGER_RANGE = 1 << 62
_TABLE_FILTERS = filters.PLANES | filters.DIFFERENCES


class Mapping(NamedTuple):
    kind: int
    low: Any = 0  # an int or a float, like the samples, as are the next two
    high: Any = 0
    scale: Any = 1  # the sample units between codes
    entries: int = 0
    table: bytes = b""
    scaling: Scaling = PLAIN

    @property
    def is_rounded(self) -> bool:
        return self.kind == GRID or bool(self.scaling.bound)

    @property
    def is_table(self) -> bool:
        return self.kind in _TABLES

    @property
    def top(self) -> int:
        """The largest code that a lattice, grid or table uses."""
        if self.is_table:
            return self.entries - 1
        span = self.high - self.low
        return math.ceil(span / self.scale) if isinstance(span, float) else -(-span // self.scale)

    @property
    def code_type(self) -> type[np.number]:
        if self.kind == SCALED:
            return self.scaling.code_type
        return np.uint8 if self.top < 256 else np.uint16


IDENTITY = Mapping(DIRECT)


def exact_mapping(samples: np.ndarray, low: Any, high: Any) -> Mapping | None:
    """Codes that hold these integers exactly and waste nothing on unused low bits, if 16 bits are enough."""
    if samples.dtype.kind == "f" or high - low >= _WIDEST_INTEGER_RANGE:
        return None
    flat = samples.reshape(-1)
    scale = high - low
    for value in flat[:: len(flat) // 16 | 1].tolist():
        if (scale := math.gcd(scale, value - low)) == 1:
            break
    if scale > 1 and (remainders := _above(flat, low) % scale).any():
        scale = math.gcd(scale, int(np.gcd.reduce(remainders)))
    if scale <= 1 and has_codes_type(samples.dtype):
        return IDENTITY
    lattice = Mapping(LATTICE, low, high, max(scale, 1))
    return lattice if lattice.top <= TOP_CODE else None


def finest_scale(low: Any, high: Any) -> Any:
    """The scale of a grid that spends all its codes on low..high."""
    return (high - low) / (TOP_CODE - 1) if isinstance(low, float) else -((low - high) // TOP_CODE)


def is_valid_scale(scale: float) -> bool:
    """Whether sums of its multiples are safe from overflow."""
    return 1e-150 < scale < 1e150 if isinstance(scale, float) else 0 < scale < _WIDEST_INTEGER_RANGE


def grid_mapping(low: Any, high: Any, scale: Any) -> Mapping | None:
    """A grid, unless it would need more than 16 bits or overflow."""
    if not is_valid_scale(scale):
        return None
    if isinstance(low, float):
        fits = (high - low) / scale <= TOP_CODE
    else:
        fits = high - low <= min(scale * TOP_CODE, _WIDEST_INTEGER_RANGE - 1)
    return Mapping(GRID, low, high, scale) if fits else None


def float_rounding(low: float, high: float, dtype: np.dtype) -> float:
    """The most that a level between low and high can move when it is rounded to a float type."""
    precision = np.finfo(dtype)
    return max(max(-low, high) * float(precision.eps), float(precision.smallest_subnormal))


def table_mapping(kind: int, entries: np.ndarray) -> Mapping:
    """A table of (count, channels) pixels or (count, 1) values."""
    return Mapping(kind, entries=len(entries), table=filters.pack_array(entries[None], _TABLE_FILTERS))


def scaled_mapping(scaling: Scaling) -> Mapping:
    return Mapping(SCALED, *scaling.limits, scaling=scaling)


def _above(samples: np.ndarray, low: int) -> np.ndarray:
    """samples - low, unsigned so that it cannot overflow."""
    return as_bits(samples - samples.dtype.type(low))


def to_codes(mapping: Mapping, samples: np.ndarray) -> np.ndarray:
    """The nearest codes to samples within the mapping's range. Not for tables, nor if it is scaled."""
    if mapping.kind <= CLAMPED:
        return samples
    if samples.dtype.kind == "f":
        codes = np.subtract(samples, mapping.low, dtype=np.float64)
        codes /= mapping.scale
        return np.rint(codes, out=codes).astype(mapping.code_type)
    codes = _above(samples, mapping.low)
    if mapping.kind == GRID:
        codes = codes.astype(np.uint64) + mapping.scale // 2
    if mapping.scale > 1:
        codes = codes // np.array(mapping.scale, np.min_scalar_type(mapping.scale))  # a file's may exceed the type
    return codes.astype(mapping.code_type, copy=False)


def empty_codes(mapping: Mapping, out: np.ndarray) -> np.ndarray:
    """Where to decode the codes of `out`: `out` itself if they are its samples."""
    if mapping.kind <= CLAMPED:
        return out
    return np.empty((*out.shape[:2], 1) if mapping.kind == PIXEL_TABLE else out.shape, mapping.code_type)


def from_codes(mapping: Mapping, codes: np.ndarray, out: np.ndarray) -> None:
    """Fill `out` from the array that `empty_codes` gave. Not for a scaled mapping."""
    if mapping.kind == CLAMPED:
        out.clip(out.dtype.type(mapping.low), out.dtype.type(mapping.high), out=out)
    elif mapping.is_table:
        table = table_of(mapping, out.shape, out.dtype)
        table.take(codes.reshape(-1), axis=0, out=out.reshape(-1, table.shape[1]), mode="clip")
    elif mapping.kind == LATTICE and mapping.scale == 1:  # as most signed samples have. The sum may wrap, and is right
        np.add(np.minimum(codes, mapping.top), out.dtype.type(mapping.low), out=out, dtype=out.dtype, casting="unsafe")
    elif mapping.kind != DIRECT:
        _levels(mapping, out.dtype).take(codes, out=out, mode="clip")


def table_of(mapping: Mapping, shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """The (entries, channels) or (entries, 1) table of a tile of this shape."""
    channels = shape[2] if mapping.kind == PIXEL_TABLE else 1
    if mapping.entries > math.prod(shape) // channels:
        raise damaged("a table has more entries than its tile can use")
    return filters.unpack_array(mapping.table, _TABLE_FILTERS, (1, mapping.entries, channels), dtype)[0]


def _levels(mapping: Mapping, dtype: np.dtype) -> np.ndarray:
    """The sample that each code stands for."""
    if dtype.kind == "f":
        levels = np.arange(mapping.top + 1, dtype=np.float64) * mapping.scale + mapping.low
        return np.minimum(levels, mapping.high).astype(dtype)
    offsets = np.minimum(np.arange(mapping.top + 1, dtype=np.int64) * mapping.scale, mapping.high - mapping.low)
    return offsets.astype(dtype) + dtype.type(mapping.low)  # both may wrap, and the sum is right


def write_mapping(mapping: Mapping, dtype: np.dtype) -> bytes:
    if mapping.kind == DIRECT:
        return b""
    if mapping.kind == SCALED:
        return write_scaling(mapping.scaling, dtype)
    if mapping.is_table:
        return number(mapping.entries) + chunk(mapping.table)
    limits = little_endian([mapping.low, mapping.high], dtype)
    if mapping.kind == CLAMPED:
        return limits
    return limits + write_scale(mapping.scale)


def write_scale(scale: float) -> bytes:
    return number(scale) if isinstance(scale, int) else struct.pack("<d", scale)


def read_scale(reader: Reader, dtype: np.dtype) -> float:
    return reader.value(np.dtype("f8")) if dtype.kind == "f" else reader.number()


def read_mapping(reader: Reader, kind: int, dtype: np.dtype) -> Mapping:
    if kind == DIRECT:
        return IDENTITY
    if kind == SCALED:
        return scaled_mapping(read_scaling(reader, dtype))
    if kind in _TABLES:
        mapping = Mapping(kind, entries=reader.number(), table=reader.chunk())
        valid = 0 < mapping.entries <= TOP_CODE + 1
    elif kind == CLAMPED:
        mapping = Mapping(kind, reader.value(dtype), reader.value(dtype))
        valid = mapping.low <= mapping.high and has_codes_type(dtype)
    else:
        low, high = reader.value(dtype), reader.value(dtype)
        mapping = Mapping(kind, low, high, read_scale(reader, dtype))
        known = kind == GRID or (kind == LATTICE and dtype.kind != "f")
        valid = known and low <= high and grid_mapping(low, high, mapping.scale) is not None
    if not valid:
        raise damaged("a layer's mapping is invalid")
    return mapping
