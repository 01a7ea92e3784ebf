"""What a tile of floats or long integers is made of, mostly as a few of its samples show it."""

import math
from typing import Any, NamedTuple

import numpy as np

from pcacodec.coders.wide.encoder import glanced, middle_and_background, resolution
from pcacodec.encoding.wide.lattices import find_lattice
from pcacodec.layers.mapping import TOP_CODE
from pcacodec.layers.scaling import MOST_LEVELS, Scaling, is_number

_SAMPLES_A_GLANCE, _LEAST_GLANCED, _MOST_GLANCED = 12, 192, 1024
_SAMPLES_A_VALUE = 4  # with fewer, a table of the values costs more than it saves
_OFF_LATTICE = 1e-3  # in steps


class Survey(NamedTuple):
    plain: Scaling  # that takes the samples as they are
    lattice: Scaling | None
    has_few_values: bool  # so that a table of them may pay
    spacing: float  # the usual gap between the values that can occur, or 0 if only the type limits them
    background: float  # NaN for none


def survey(samples: np.ndarray) -> Survey:
    count = min(max(samples.size // _SAMPLES_A_GLANCE, _LEAST_GLANCED), _MOST_GLANCED, samples.size)
    some = glanced(samples, count)
    values = some[is_number(some)].astype(np.float64)
    if (fill := _fill(samples, values)) is not None:
        values = values[values != fill]
    background = middle_and_background(values)[1]
    values = values[values != background]
    size = samples.size * len(values) // count  # of the rest
    if 4 * len(values) < count:  # a sparse tile needs a closer look
        rest = samples[
            is_number(samples) & (samples != background) & (samples != (background if fill is None else fill))
        ]
        size, values = len(rest), glanced(rest, count).astype(np.float64)
    distinct = values[np.append(True, values[1:] != values[:-1])[: len(values)]]
    plain = Scaling(fill=fill, is_single=samples.dtype == np.float64 and _is_single(some) and _is_single(samples))
    has_few = _has_few(distinct, len(values), min(TOP_CODE + 1, size // _SAMPLES_A_VALUE))
    if lattice := find_lattice(distinct, np.dtype(np.float32) if plain.is_single else samples.dtype):
        lattice = lattice._replace(is_single=plain.is_single, fill=_lattice_fill(lattice, fill, background, distinct))
    spacing = lattice.step if lattice else np.median(np.diff(distinct)).item() if has_few and len(distinct) > 1 else 0
    return Survey(plain, lattice, has_few, spacing, background)


def _is_single(samples: np.ndarray) -> bool:
    with np.errstate(all="ignore"):
        return bool(((samples.astype(np.float32) == samples) | np.isnan(samples)).all())


def _has_few(distinct: np.ndarray, count: int, most: int) -> bool:
    """Whether `count` samples with these values suggest at most `most` in all, and not just for want of precision."""
    repeats, expected = count - len(distinct), count + most * math.expm1(-count / max(most, 1))
    if len(distinct) < 2 or repeats < expected // 2:
        return len(distinct) < 2
    units = np.ldexp(1.0, np.frexp(distinct[1:])[1] - resolution(distinct, 0, 1)[0])
    return bool(4 * np.count_nonzero(np.diff(distinct) <= units) <= repeats)


def _fill(samples: np.ndarray, ordered: np.ndarray) -> Any:
    """The least or greatest sample if it recurs, and is further from those glanced at than they are from each other."""
    for extreme in (np.fmin.reduce(samples, axis=None), np.fmax.reduce(samples, axis=None)):
        if len(rest := ordered[ordered != (value := extreme.item())]):
            low, high = rest[0].item(), rest[-1].item()
            if math.inf > max(low - value, value - high) > high - low > 0 and np.count_nonzero(samples == extreme) > 1:
                return value
    return None


def _lattice_fill(lattice: Scaling, fill: Any, background: float, distinct: np.ndarray) -> Any:
    """Padding that the integers had stays a number. A background that they cannot have had becomes a gap."""

    def is_level(value: float) -> bool:
        steps = (value - lattice.offset) / lattice.step
        return abs(value - distinct[0].item()) < MOST_LEVELS * lattice.step and abs(steps - round(steps)) < _OFF_LATTICE

    if fill is not None:
        return None if is_level(fill) else fill
    return None if math.isnan(background) or is_level(background) else background
