"""Fitting a plane's linear predictor, by least squares that discount edges and outliers.

The products of every two taps are the dear part, so they come from a quarter of the samples. Conjugate gradients, with
those as their guide, then bring the weights to where all the samples would have put them.
"""

import math
from typing import NamedTuple

import numpy as np

from pcacodec.coders.exact.grid import LANES, OWN_TAPS, View
from pcacodec.coders.exact.predict import PREDICTOR_BITS, PREDICTOR_LIMIT
from pcacodec.coders.exact.search.algebra import SIDE, divide, dot, factor, mix, square
from pcacodec.coders.exact.search.columns import combine_columns, combine_rows, emphasize, gather_columns, scale_columns
from pcacodec.coders.exact.tile import COARSEST, PlaneHeader
from pcacodec.kernels.jit import kernel, routine
from pcacodec.kernels.vector import bit_length, load, splat, store, total

_ONE = 1 << PREDICTOR_BITS
_FEWEST_SAMPLES = 1024  # on a smaller plane no predictor repays its weights
_FIRST_SHARE, _SHARE = 3, 4  # of the samples: for the fit that finds the outliers, and for the guide
_ROUNDS = 3
# Rows of the vectors. Weights are those of the taps, and then -1 for the target.
_GUESS, _WEIGHTS, _RIDGE, _SLOPE, _STEP, _DIRECTION, _SPARE, _NOISE = range(8)
# Rows of the floats, which have a place for each column of the table.
_ERRORS, _EMPHASIS, _ALONG, _PULLS, _FLOATS = range(5)


class PlaneSample(NamedTuple):
    table: np.ndarray  # (taps + 1, columns) int16
    floats: np.ndarray  # (_FLOATS, columns) float32
    vectors: np.ndarray  # (SIDE, SIDE), of which the first rows are in use
    moments: np.ndarray  # (SIDE, SIDE): the mean product of each two of the taps and the target
    lower: np.ndarray  # (SIDE, SIDE): the Cholesky factor of the taps' moments
    columns: int  # in use
    bound: int


def choose_predictor(view: View, header: PlaneHeader, bound: int, default: np.ndarray, most: int, finest: int) -> None:
    """Put changes to the default predictor in the header, in steps of 2**finest or more, if they repay their cost."""
    if (size := view.height * view.width) >= _FEWEST_SAMPLES:
        header.changes = np.empty(view.taps, np.int64)  # unused if there is no grain
        header.grain, header.shift = _fit(
            take_sample(view, header.start, bound, default, most), size, finest, header.changes
        )


def take_sample(view: View, start: int, bound: int, default: np.ndarray, most: int, share: int = _SHARE) -> PlaneSample:
    """Up to `most` values of the plane in the view, and the moments of one in every `share`.

    Each counts in inverse proportion to the squared error that is expected of it, by a first fit.
    """
    rows, columns = view.taps + 1, min(most, view.height * view.width) + 2 * LANES
    table, (moments, lower, vectors) = np.empty((rows, columns), np.int16), np.zeros((3, SIDE, SIDE))
    vectors[_GUESS, : view.taps], vectors[_GUESS, view.taps] = default[: view.taps] / _ONE, -1
    count = max(gather_columns(view, start, table), 1)
    sample = PlaneSample(table, np.empty((_FLOATS, columns), np.float32), vectors, moments, lower, count, bound)
    for is_first, step in ((True, _FIRST_SHARE * LANES), (False, share * LANES)):
        scaled = np.empty((rows, -(-count // step) * LANES), np.float32)
        noise = _weigh(sample, is_first, step, scaled)
        moments[:rows, :rows] = scaled @ scaled.T / np.float32(scaled.shape[1])
        if (
            bound
        ):  # decoded neighbours carry the quantizer's noise, and the west one's is in every own tap and the target
            own = np.r_[:OWN_TAPS, view.taps]
            moments[np.ix_(own, own)] += noise * (1 + np.eye(len(own)))
    return sample


@routine
def _factor_moments(sample: PlaneSample, count: int) -> None:
    taps, ridge = sample.table.shape[0] - 1, sample.vectors[_RIDGE]
    for tap in range(taps):  # the ridge draws a weight toward its default where the samples say little
        ridge[tap] = 10 / count + 3e-6 * sample.moments[tap, tap]
    factor(sample.moments, ridge, taps, sample.lower)


@kernel
def _weigh(sample: PlaneSample, is_first: bool, step: int, scaled: np.ndarray) -> float:
    """Fill `scaled`, by the errors of the default weights at first, and then of those that the moments give."""
    table, floats, vectors, count, taps = sample.table, sample.floats, sample.vectors, sample.columns, len(scaled) - 1
    if not is_first:
        _factor_moments(sample, count // _FIRST_SHARE + 1)
        for tap in range(taps):
            vectors[_SLOPE, tap] = dot(sample.moments[tap], vectors[_GUESS])
        divide(vectors[_SLOPE], sample.lower, taps, vectors[_WEIGHTS])
    mix(vectors[_WEIGHTS], -1.0, vectors[_GUESS], 1.0)
    spacing = step if is_first else LANES
    combine_rows(table, count, spacing, vectors[_WEIGHTS], floats[_ERRORS])
    noise = emphasize(table, count, spacing, floats[_ERRORS], sample.bound, floats[_EMPHASIS])
    scale_columns(table, count, step, floats[_EMPHASIS], scaled)
    vectors[_NOISE, 0] = noise
    return noise


@routine
def _weighted(first: np.ndarray, second: np.ndarray, emphasis: np.ndarray, count: int) -> float:
    """The mean of products, each times its emphasis squared."""
    sums = splat(np.float32(0), LANES)
    for column in range(0, count, LANES):
        root = load(emphasis, column, LANES)
        sums += load(first, column, LANES) * root * load(second, column, LANES) * root
    return total(sums) / count


@routine
def _noise_of(weights: np.ndarray, taps: int, noise: float, out: np.ndarray) -> None:
    """Add the slope of what the quantizer's noise costs. Its moments are in `take_sample`."""
    shared = weights[taps]
    for tap in range(OWN_TAPS):
        shared += weights[tap]
    for tap in range(OWN_TAPS):
        out[tap] += noise * (shared + weights[tap])
    out[taps] += noise * (shared + weights[taps])


@routine
def _refine(sample: PlaneSample) -> None:
    """Conjugate gradients on the whole sample."""
    table, floats, vectors, _, lower, count, _ = sample
    taps, noise, last = table.shape[0] - 1, vectors[_NOISE, 0], 1.0
    errors, emphasis, along, pulls = floats[_ERRORS], floats[_EMPHASIS], floats[_ALONG], floats[_PULLS]
    weights, slope, direction, spare = vectors[_WEIGHTS], vectors[_SLOPE], vectors[_DIRECTION], vectors[_SPARE]
    for _ in range(_ROUNDS):
        for column in range(0, count, LANES):
            root = load(emphasis, column, LANES)
            store(pulls, column, load(errors, column, LANES) * root * root)
        combine_columns(table, count, pulls, slope)
        _noise_of(weights, taps, noise, slope)
        for tap in range(taps):
            slope[tap] += vectors[_RIDGE, tap] * (weights[tap] - vectors[_GUESS, tap])
        divide(slope, lower, taps, vectors[_STEP])
        steepness = dot(slope, vectors[_STEP]) + 1e-30
        mix(direction, steepness / last, vectors[_STEP], -1.0)
        combine_rows(table, count, LANES, direction, along)
        for tap in range(taps + 1):
            spare[tap] = vectors[_RIDGE, tap] * direction[tap]
        _noise_of(direction, taps, noise, spare)
        length = -dot(slope, direction) / (_weighted(along, along, emphasis, count) + dot(spare, direction) + 1e-30)
        mix(weights, 1.0, direction, length)
        for column in range(0, count, LANES):
            store(errors, column, load(errors, column, LANES) + load(along, column, LANES) * length)
        last = steepness


@routine
def _round_jointly(lower: np.ndarray, wanted: np.ndarray, changes: np.ndarray) -> None:
    """Round from last to first, each weight making up for those before it. `wanted` keeps what is left."""
    for tap in range(changes.size - 1, -1, -1):
        owed = 0.0
        for later in range(tap + 1, changes.size):
            owed += lower[later, tap] * wanted[later]
        changes[tap] = math.floor(min(max(wanted[tap] + owed / lower[tap, tap], -1e6), 1e6) + 0.5)
        wanted[tap] -= changes[tap]


@routine
def _quantize(
    moments: np.ndarray, lower: np.ndarray, vectors: np.ndarray, size: int, count: int, finest: int, changes: np.ndarray
) -> tuple[int, int]:
    """The grain and shift of the changes that are filled in, or zeros if they do not pay."""
    taps, guess, wanted = changes.size, vectors[_GUESS], vectors[_WEIGHTS]
    error, power = max(square(wanted, moments, taps + 1), 0.0) + 1e-3, 0.0
    mix(wanted, 1.0, guess, -1.0)
    default_error = error + square(wanted, moments, taps)
    for tap in range(taps):
        power += lower[tap, tap] ** 2 / taps
    # The spacing at which one more bit for each weight saves one bit of residuals.
    places = int(min(max(math.log2(_ONE * math.sqrt(12 * error / (size * power))) + 0.4, finest), COARSEST - 1))
    mix(wanted, 0.0, wanted, _ONE / (1 << places))
    _round_jointly(lower, wanted, changes)
    error += max(square(wanted, moments, taps), 0.0) * ((1 << places) / _ONE) ** 2
    cost, all_changes, all_weights = taps * size / count, 0, 0.0
    for tap in range(taps):
        cost += 2 + math.log2(1 + 2 * abs(changes[tap]))
        all_changes += abs(changes[tap])
        all_weights += abs(guess[tap] * _ONE + (changes[tap] << places))
    if size / 2 * math.log2(default_error / error) > 1.5 * cost and max(all_weights, all_changes) < PREDICTOR_LIMIT:
        return places + 1, min(bit_length(all_changes // (5 * taps)), COARSEST)
    return 0, 0


@kernel
def _fit(sample: PlaneSample, size: int, finest: int, changes: np.ndarray) -> tuple[int, int]:
    _factor_moments(sample, sample.columns)
    _refine(sample)
    return _quantize(sample.moments, sample.lower, sample.vectors, size, sample.columns, finest, changes)
