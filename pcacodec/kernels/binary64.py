"""Exponents and powers of two, read from the bits of a float64: exact, and faster than the maths library."""

import numpy as np

from pcacodec.kernels.jit import inline
from pcacodec.kernels.vector import Lanes, convert, reinterpret, splat, wide

FRACTION_BITS, _BIAS = 52, 1023
OCTAVE_BITS = 8  # a logarithm counts 256 to a doubling


@inline
def bits_of(value: float) -> int:
    return reinterpret(splat(value, 1), np.int64)[0]


@inline
def power_of_two(exponent: int) -> float:
    """For an exponent from -1022 to 1023."""
    return reinterpret(splat(wide(exponent + _BIAS) << FRACTION_BITS, 1), np.float64)[0]


@inline
def logarithm(value: float) -> int:
    """Of the magnitude, to base 2: exact at powers of two, and straight between them."""
    return (bits_of(abs(value)) >> (FRACTION_BITS - OCTAVE_BITS)) - (_BIAS << OCTAVE_BITS)


@inline
def exponent_of(value: float) -> int:
    """That of the leading bit, or -1023 for zero."""
    return logarithm(value) >> OCTAVE_BITS


@inline
def powers_of_two(exponents: Lanes) -> Lanes:
    return reinterpret(convert(exponents + _BIAS, np.int64) << FRACTION_BITS, np.float64)


@inline
def exponents_of(values: Lanes) -> Lanes:
    """As int32."""
    return convert(reinterpret(abs(values), np.uint64) >> FRACTION_BITS, np.int32) - _BIAS
