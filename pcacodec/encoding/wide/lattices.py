"""Finds the scale and offset of floats that were once integers."""

import math
from collections.abc import Iterator

import numpy as np

from pcacodec.coders.wide.encoder import resolution
from pcacodec.kernels.binary64 import exponent_of, logarithm, power_of_two
from pcacodec.kernels.jit import inline, kernel
from pcacodec.kernels.vector import at
from pcacodec.layers.scaling import PLAIN, Scaling

_FEWEST_VALUES = 12  # fewer may lie on a lattice by chance
_TRIED_VALUES = 256
_LEAST_GAIN = 0.25  # bits a sample, for a lattice that needs adjustments
_MISS_BITS = 3  # about what an adjustment costs, beside its own bits
_STRAY_UNITS, _STRAY_BITS = 8, 256  # rounding explains no miss beyond so many half units, and few such are borne
_MOST_STEPS = 1e100  # whose squares can be summed
_SCALE_DIGITS = 4  # people type no more


def find_lattice(values: np.ndarray, dtype: np.dtype) -> Scaling | None:
    """The lattice that saves the most on some distinct samples of this type, given as rising float64."""
    if len(values) < _FEWEST_VALUES:
        return None
    if dtype.kind != "f":
        step = int(np.gcd.reduce(np.diff(values.astype(np.int64))))
        return Scaling(scale=float(step), offset=values[0] % step) if step > 1 else PLAIN
    precision, some = np.finfo(dtype).nmant + 1, np.ascontiguousarray(values[:: len(values) // _TRIED_VALUES + 1])
    best, most, used = None, _LEAST_GAIN, resolution(some, 0, 1)[0]
    for scale, divisor, offset in _candidates(values, precision):
        saved, lost = _bits_saved_and_lost(some, scale, divisor, offset, precision, used)
        if saved - lost > most or (saved >= 0 and not lost):
            best, most = Scaling(0, scale, divisor, offset), saved - lost
            if not lost:
                break
    return best


def _candidates(values: np.ndarray, precision: int) -> Iterator[tuple[float, float, float]]:
    """Scales, divisors and offsets, the likeliest first."""
    largest, gaps = max(-values[0], values[-1]), np.diff(values)
    order = gaps.argsort()
    # Rounding errors go with each value, unless an offset brought it down from larger ones.
    step = _common_step(values, order, precision, 0.0) or _common_step(values, order, precision, largest)
    if not 1e-100 < step < 1e100:  # decimals may be too fine or far apart for that to work
        digits = math.floor(math.log10(2**precision / largest))
        least = math.ceil(-math.log10(gaps[order[len(order) // 8]]))
        yield from ((1, 10.0**power, 0) for power in range(max(least, -22), min(digits + 1, 22) + 1))
        return
    if largest > _MOST_STEPS * step:
        return
    steps = np.rint((values - values[len(values) // 2]) / step)
    steps -= steps.mean()
    step += float(steps @ (values - values[len(values) // 2] - steps * step) / (steps @ steps))
    with np.errstate(over="ignore"):
        scales = [(scale, 1.0) for scale in (float(f"{step:.{_SCALE_DIGITS}g}"), float(np.float32(step)) or step, step)]
    scales = [(1, float(round(1 / step))), *scales] if step < 1 else scales
    yield from ((scale, divisor, 0) for scale, divisor in scales)
    yield largest / max(round(largest / step), 1), 1, 0
    for scale, divisor in scales:
        yield scale, divisor, _offset(values, scale / divisor, precision)


@inline
def _half_unit(value: float, precision: int) -> float:
    """The most that rounding to `precision` bits moves a value."""
    return power_of_two(max(exponent_of(value) - precision, -1022))


@kernel
def _common_step(values: np.ndarray, order: np.ndarray, precision: int, floor: float) -> float:
    """Euclid's algorithm on the gaps between rising values, narrowest first, or 0 if rounding hides any step.

    A value counts as rounded at its own magnitude and at that of `floor`.
    """
    step = doubt = length = count = variance = 0.0
    position = hits = misses = 0
    while position < order.size:
        low, high = at(values, at(order, position)), at(values, at(order, position) + 1)
        gap, error = high - low, 2 * (_half_unit(max(-low, high), precision) + _half_unit(floor, precision))
        position += 1
        if gap < 3 * error:
            continue
        if not step:
            step, doubt = gap, error
        steps = np.rint(gap / step)
        rest, allowed = abs(gap - steps * step), error + steps * doubt
        if 3 * allowed > step and hits:
            continue
        if rest <= allowed:
            length, count, variance, hits = length + gap, count + steps, variance + (error / step) ** 2, hits + 1
            step, doubt = length / count, min(doubt, step * np.sqrt(variance) / count)
        elif hits >= _FEWEST_VALUES * (misses + 1):  # a stray value
            misses += 1
        elif rest < 3 * allowed:
            return 0.0
        else:
            step, doubt, length, count, variance = rest, allowed, 0.0, 0.0, 0.0
            position = hits = misses = 0
    return step if hits >= _FEWEST_VALUES - 1 else 0.0


@kernel
def _offset(values: np.ndarray, step: float, precision: int) -> float:
    """A level near the middle value: halfway between the least and the most that the values' rounding allows."""
    middle = at(values, values.size // 2)
    least, most = -step, step
    for index in range(values.size):
        value = at(values, index)
        rest, error = value - middle - np.rint((value - middle) / step) * step, _half_unit(value, precision)
        if abs(rest) < step / 4:
            least, most = max(least, rest - error), min(most, rest + error)
    return middle + (least + most) / 2


@kernel
def _bits_saved_and_lost(
    values: np.ndarray, scale: float, divisor: float, offset: float, precision: int, used: int
) -> tuple[float, float]:
    """For a value on average: by counting steps and not its `used` bits, and by its adjustment."""
    saved = lost = 0.0
    stray = _STRAY_UNITS * _half_unit(max(-at(values, 0), at(values, values.size - 1)), precision)
    for index in range(values.size):
        value, step = at(values, index), scale / divisor
        level = np.rint((value - offset) * divisor / scale) * scale / divisor + offset
        saved += (logarithm(step) - logarithm(2 * _half_unit(max(abs(value), step), used))) / 256
        units = abs(value - level) / _half_unit(value, precision)
        if not units <= 1:
            lost += _MISS_BITS + logarithm(units) / 256 if abs(value - level) < stray else _STRAY_BITS
    return saved / values.size, lost / values.size
