"""The scaled mapping: floats and long integers as numbers, which may be counts of a step (docs/format/floats.md)."""

import math
import struct
from typing import Any, NamedTuple

import numpy as np

from pcacodec.format.fields import Reader, damaged, little_endian, number
from pcacodec.image.samples import as_bits

MOST_LEVELS = 65535  # with one more code for gaps
LARGEST_INTEGER = 2**53  # binary64 holds all below it
_LEAST_FLOAT, _LARGEST_FLOAT = 2.0**-900, 2.0**900
_PLAIN_TERMS = 0, 1, 1, 0  # first, scale, divisor and offset
_TERMS = len(_PLAIN_TERMS)
_IS_SINGLE, _HAS_FILL, _HAS_BOUND, _HAS_LEVELS = (1 << bit for bit in range(_TERMS, 8))
_BINARY64 = np.dtype("f8")


class Scaling(NamedTuple):
    """Number n stands for (n + first) * scale / divisor + offset. A gap stands for nothing, and is NaN."""

    first: float = 0
    scale: float = 1
    divisor: float = 1
    offset: float = 0
    is_single: bool = False  # float64 samples that are all float32
    fill: Any = None  # a finite sample that is a gap
    bound: Any = 0  # on the error of a sample, which is then kept within...
    limits: tuple[Any, Any] = (0, 0)
    levels: int = 0  # if not 0, numbers are codes below this, and a gap is this

    @property
    def code_type(self) -> type[np.number]:
        return np.float64 if not self.levels else np.uint8 if self.levels < 256 else np.uint16

    @property
    def step(self) -> float:
        return self.scale / self.divisor

    @property
    def counts_steps(self) -> bool:
        return self[:_TERMS] != _PLAIN_TERMS or bool(self.bound or self.levels)


PLAIN = Scaling()


def is_number(samples: np.ndarray) -> np.ndarray:
    """False for NaN, infinities, -0, and what is too large or small for binary64 to work with."""
    if samples.dtype.kind != "f":
        return (samples < LARGEST_INTEGER) & (samples > -LARGEST_INTEGER)
    if samples.itemsize < 8:
        return np.isfinite(samples) & (as_bits(samples) != 1 << 8 * samples.itemsize - 1)
    magnitudes = np.abs(samples)
    return (magnitudes >= _LEAST_FLOAT) & (magnitudes < _LARGEST_FLOAT) | (as_bits(samples) == 0)


def numbers_of(scaling: Scaling, samples: np.ndarray) -> np.ndarray:
    """The nearest float64 numbers to any samples."""
    with np.errstate(all="ignore"):
        numbers = samples.astype(np.float64)
        if scaling.counts_steps:
            if scaling.offset:
                numbers -= scaling.offset
            if scaling.divisor != 1:
                numbers *= scaling.divisor
            numbers /= scaling.scale
            np.rint(numbers, out=numbers)
            numbers += 0.0 - scaling.first  # which also turns -0 into 0
        counted = is_number(numbers if scaling.counts_steps else samples)
        if scaling.fill is not None:
            counted &= samples != scaling.fill
    if not counted.all():
        numbers[~counted] = np.nan
    return numbers


def codes_of(scaling: Scaling, numbers: np.ndarray) -> np.ndarray:
    """The numbers as a coder takes them."""
    if not scaling.levels:
        return numbers
    return np.fmin(numbers.clip(0, scaling.levels - 1), scaling.levels).astype(scaling.code_type)


def gaps_in(scaling: Scaling, codes: np.ndarray) -> np.ndarray:
    return codes >= scaling.levels if scaling.levels else np.isnan(codes)


def levels_of(scaling: Scaling, codes: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """The samples that codes stand for, as float32 if the scaling is single. Those of gaps mean nothing."""
    with np.errstate(all="ignore"):
        values = codes
        if scaling.counts_steps:
            values = np.add(codes, scaling.first, dtype=np.float64)
            values *= scaling.scale
            if scaling.divisor != 1:
                values /= scaling.divisor
            values += scaling.offset
        if scaling.bound:
            values = values.clip(*scaling.limits)
        if dtype.kind == "f":
            return values.astype(np.float32 if scaling.is_single else dtype, copy=False)
        return np.fmin(np.fmax(values, -LARGEST_INTEGER), LARGEST_INTEGER).astype(np.int64).astype(dtype)


def write_scaling(scaling: Scaling, dtype: np.dtype) -> bytes:
    changed = [place for place in range(_TERMS) if scaling[place] != _PLAIN_TERMS[place]]
    flags = sum(1 << place for place in changed) | _IS_SINGLE * scaling.is_single
    flags |= _HAS_FILL * (scaling.fill is not None) | _HAS_BOUND * bool(scaling.bound)
    fields = [bytes([flags | _HAS_LEVELS * bool(scaling.levels)]), *(struct.pack("<d", scaling[n]) for n in changed)]
    fields += [] if scaling.fill is None else [little_endian(scaling.fill, dtype)]
    fields += [struct.pack("<d", scaling.bound), little_endian(scaling.limits, dtype)] if scaling.bound else []
    return b"".join(fields + [number(scaling.levels)] * bool(scaling.levels))


def read_scaling(reader: Reader, dtype: np.dtype) -> Scaling:
    flags = reader.byte()
    first, scale, divisor, offset = (
        reader.value(_BINARY64) if flags >> n & 1 else _PLAIN_TERMS[n] for n in range(_TERMS)
    )
    fill = reader.value(dtype) if flags & _HAS_FILL else None
    bound, low, high = map(reader.value, (_BINARY64, dtype, dtype)) if flags & _HAS_BOUND else (0, 0, 0)
    levels, is_single = reader.number() if flags & _HAS_LEVELS else 0, bool(flags & _IS_SINGLE)
    is_finite = all(map(math.isfinite, (first, scale, divisor, offset, bound, low, high)))
    is_ordered = scale > 0 and divisor > 0 and bound >= 0 and low <= high and levels <= MOST_LEVELS
    fits = dtype == np.float64 if is_single else dtype.kind == "f" or high - low < 2 * LARGEST_INTEGER
    if not (is_finite and is_ordered and fits):
        raise damaged("a layer's mapping is invalid")
    return Scaling(first, scale, divisor, offset, is_single, fill, bound, (low, high), levels)
