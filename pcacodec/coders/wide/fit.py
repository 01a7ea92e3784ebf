"""Fitting a plane's predictors, by least squares in which rough places count for less."""

import math

import numpy as np

from pcacodec.coders.wide.header import (
    BACKGROUND,
    FINEST_WEIGHT_GRAIN,
    FIRST_ERROR,
    GRAIN,
    INNER,
    LARGEST_WEIGHT,
    MIDDLE,
    MOST_RIM_EXCESS,
    PRECISION,
    REACH,
    RIM,
    RIM_EXCESS,
)
from pcacodec.coders.wide.stream import LIMIT
from pcacodec.coders.wide.window import LONGEST_REACH, TAP_COUNTS, TAPS
from pcacodec.kernels.binary64 import exponent_of, power_of_two
from pcacodec.kernels.jit import inline, kernel
from pcacodec.kernels.vector import at, store

# A plane is fitted to one of its samples in so many, or the fit would outlast the coding; but within these limits.
_FITTED = {"fast": (64, 256, 1024), "default": (24, 384, 4096), "best": (2, 4096, 32768)}
_RIDGE = 1e-12  # relative: what sums of products can resolve
_RESOLVED = 1e-4  # an error below this share of the target is beyond them
_PROMISING_BITS = 0.08  # a reach that gains less than this a sample is the last to be tried
_WEIGHT_BITS = 8  # about what one costs
_ROWS_A_WEIGHT = 3  # with fewer, a shorter reach is fitted
_LARGEST_ENTRY = 1e30


def fit_predictors(header: np.ndarray, numbers: np.ndarray, guide: np.ndarray, channel: int, effort: str) -> None:
    """Complete a channel's header, which has its precision, grain, middle and background."""
    size, (spacing, fewest, most) = numbers.shape[0] * numbers.shape[1], _FITTED[effort]
    counts = (1 + TAP_COUNTS[(guide.size > 0) + (channel > 0)]).tolist()

    def fitted(reach: int) -> tuple[np.ndarray, int, float, float, int]:
        rows = np.empty((min(max(size // spacing, fewest), most), counts[reach] + 1))
        taken, served, unit = _gather(header, numbers, guide, channel, reach, rows)
        return _factor(rows[:taken]), taken, served, unit, reach

    fit = fitted(2)
    if fit[1] < _ROWS_A_WEIGHT * counts[2]:
        fit = fitted(1)
    factor, taken, served, unit, reach = fit
    gain = _gain(factor, taken, counts[reach - 1], counts[reach])
    if reach == 2 and gain > max(_PROMISING_BITS, 4 * _WEIGHT_BITS * (counts[3] - counts[2]) / (served + 1)):
        further = fitted(LONGEST_REACH)
        # Those that only the longer reach lacks a tap for fall back on the shortest.
        more = _gain(*further[:2], counts[1], counts[3]) * further[2] - gain * served
        if further[1] >= _ROWS_A_WEIGHT * counts[3] and more > _WEIGHT_BITS * (counts[3] - counts[2]):
            factor, taken, served, unit, reach = further
    if reach == 2 and gain * served < _WEIGHT_BITS * counts[2]:
        reach = 1
    rim = 2 * reach * (numbers.shape[0] + numbers.shape[1])
    error = rim_error = _solve(factor, counts[reach], served, header, INNER)
    if reach > 1:
        rim_error = _solve(factor, counts[1], rim, header, RIM)
    least = max(header[GRAIN], math.frexp(header[MIDDLE])[1] - header[PRECISION] if header[MIDDLE] else -LIMIT)
    first, on_rim = (max(math.log2(each) + unit - math.log2(taken + 1) / 2, least - 1) for each in (error, rim_error))
    header[REACH], header[FIRST_ERROR] = reach, min(max(math.floor(first), header[GRAIN]), LIMIT - 1)
    header[RIM_EXCESS] = min(round(on_rim - first), MOST_RIM_EXCESS)


def _gain(factor: np.ndarray, taken: int, fewer: int, more: int) -> float:
    """In bits a sample, of more weights. The fitted rows overstate it by about the weights' share of them."""
    squares = (factor[:, -1] ** 2).tolist()
    return math.log2(sum(squares[fewer:]) / sum(squares[more:])) / 2 - 1.44 * (more - fewer) / (taken + 1)


def _factor(rows: np.ndarray) -> np.ndarray:
    """An upper triangle with the same sums of products as the rows, and a little more on their diagonal."""
    factor = rows.T @ rows
    target = factor[-1, -1]
    _cholesky(factor)
    if factor[-1, -1] ** 2 < _RESOLVED**2 * target:  # as in a smooth field of float64
        ridge = np.diag(_RIDGE * np.sqrt(np.einsum("ij,ij->j", rows, rows) + 1))
        return np.ascontiguousarray(np.linalg.qr(np.vstack([rows, ridge]), "r"))
    return factor


@kernel
def _cholesky(moments: np.ndarray) -> None:
    """In place, in the upper triangle."""
    size = len(moments)
    for index in range(size):
        store(moments, index * size + index, moments[index, index] * (1 + _RIDGE) + _RIDGE)
    for index in range(size):
        pivot = np.sqrt(max(moments[index, index], _RIDGE))
        for column in range(index, size):
            store(moments, index * size + column, at(moments, index * size + column) / pivot)
        store(moments, index * size + index, pivot)
        for row in range(index + 1, size):
            share = at(moments, index * size + row)
            for column in range(row, size):
                cell = row * size + column
                store(moments, cell, at(moments, cell) - share * at(moments, index * size + column))


@inline
def _entry(value: float) -> float:
    return min(max(value, -_LARGEST_ENTRY), _LARGEST_ENTRY) if value == value else 0.0


@inline
def _roughness(numbers: np.ndarray, place: int, pixel: int, pitch: int, reach: int) -> float:
    """A sum of differences nearby, or NaN at a gap. The sample's own count for little, or they would bias the fit."""
    value, west, north = at(numbers, place), at(numbers, place - pixel), at(numbers, place - pitch)
    corner, east = at(numbers, place - pitch - pixel), at(numbers, place - pitch + pixel)
    near = abs(west - corner) + abs(north - corner) + abs(north - east)
    far = abs(west - at(numbers, place - reach * pixel)) + abs(north - at(numbers, place - reach * pitch))
    far += abs(east - at(numbers, place - reach * pitch + pixel)) + abs(
        corner - at(numbers, place - pitch - reach * pixel)
    )
    return near + far + 0.5 * (abs(value - west) + abs(value - north))


@kernel
def _gather(
    header: np.ndarray, numbers: np.ndarray, guide: np.ndarray, channel: int, reach: int, rows: np.ndarray
) -> tuple[int, float, float]:
    """Fill rows with what the weights multiply and then the target, over the roughness of the place.

    Places are spread over the plane. Beyond a reach of 1, they have all their taps. Returns how many there are, how
    many such the plane has, and the mean exponent of their roughness.
    """
    (height, width, channels), (wanted, length) = numbers.shape, rows.shape
    references, pitch = (guide.size > 0) + (channel > 0), width * channels
    across = max(width - 2 * reach, 0)
    area = across * max(height - reach - (min(reach, 2) if references else 0), 0)
    visits, taken, exponents = min(wanted, area), 0, 0
    least = max(power_of_two(int(header[GRAIN])), abs(header[MIDDLE]) * power_of_two(-int(header[PRECISION])))
    taps = TAPS[references]
    for visit in range(visits):
        y, x = divmod(visit * area // visits + visit * visit % 8191 % (area // visits), across)
        place = (y + reach) * pitch + (x + reach) * channels + channel
        value, north = at(numbers, place), at(numbers, place - pitch)
        roughness = _roughness(numbers, place, channels, pitch, min(reach, 2))
        if not roughness > 0 or value == header[BACKGROUND]:
            continue
        emphasis, is_whole = 1 / (roughness + 4 * least), True
        for index in range(length - 2):
            source, offset = at(taps, 3 * index), at(taps, 3 * index + 1) * pitch + at(taps, 3 * index + 2) * channels
            if source == 0:
                tap = at(numbers, place + offset) - north
            elif source == 1 and guide.size:
                tap = at(guide, place + offset) - at(guide, place)
            else:
                tap = at(numbers, place - 1 + offset) - at(numbers, place - 1)
            is_whole &= tap == tap
            store(rows, taken * length + 1 + index, _entry(tap * emphasis))
        store(rows, taken * length, _entry((north - header[MIDDLE]) * emphasis))
        store(rows, taken * length + length - 1, (value - north) * emphasis)
        if is_whole or reach == 1:
            taken, exponents = taken + 1, exponents + exponent_of(roughness + 4 * least)
    return taken, area * taken / max(visits, 1), exponents / taken + 0.5 if taken else exponent_of(least) + 6.0


@kernel
def _solve(factor: np.ndarray, count: int, served: float, header: np.ndarray, start: int) -> float:
    """Put a predictor of the first `count` weights in the header, and return the root of its squared errors.

    At its grain, one more bit for each weight would save about one bit over the samples `served`. Weights are rounded
    from last to first, so that each makes up for those before it.
    """
    squares = largest = 0.0
    for index in range(1, len(factor)):
        squares += factor[index, -1] ** 2 if index >= count else 0.0
        largest = max(largest, abs(factor[index, index])) if index < count else largest
    slack = np.sqrt(12 * squares / (served + 1))
    grain = min(max(exponent_of(3 * slack / largest), FINEST_WEIGHT_GRAIN), -2)
    step = power_of_two(grain)
    store(header, start, grain)
    for index in range(count - 1, -1, -1):
        rest = factor[index, -1]
        for later in range(index + 1, count):
            rest -= factor[index, later] * at(header, start + 1 + later)
        weight = np.rint(rest / factor[index, index] / step) * step if abs(rest) > slack else 0.0
        store(header, start + 1 + index, min(max(weight, -LARGEST_WEIGHT), LARGEST_WEIGHT))
    return np.sqrt(squares)
