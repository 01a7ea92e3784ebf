"""Fitting a plane's linear predictor, by least squares that discount edges and outliers."""

import numpy as np

from pcacodec.coders.exact.grid import (
    BASE,
    LANES,
    MIDDLE,
    NEAR_VALUE,
    OWN_TAPS,
    SKEW,
    TAP,
    VALUES,
    View,
    pad_corner,
    pad_diagonal,
    rows_of,
)
from pcacodec.coders.exact.predict import PREDICTOR_BITS, PREDICTOR_LIMIT, cell
from pcacodec.coders.exact.tile import COARSEST, PlaneHeader
from pcacodec.kernels.jit import kernel
from pcacodec.kernels.vector import at, convert, store

_ONE = 1 << PREDICTOR_BITS
_FEWEST_SAMPLES = 1024  # on a smaller plane no predictor repays its weights


@kernel
def _gather_taps(view: View, start: int, columns: np.ndarray) -> int:
    """Fill columns with the taps of a sample and then its difference from the west. Returns how many.

    The samples are spread over the plane. The last LANES columns are spare.
    """
    origin, length = at(view.offsets, VALUES), columns.shape[1]
    pad_corner(view.cells, origin, view.pitch, start - MIDDLE)
    passed = taken = 0
    for diagonal in range(view.width + SKEW * (view.height - 1)):
        first, end = rows_of(view, diagonal)
        for row in range(first, end, LANES):
            position, count = diagonal * view.pitch + row, min(LANES, end - row)
            passed += count
            jitter = taken * taken % 8191 % LANES  # a regular spacing would keep to a few rows
            if (taken + count + jitter) * view.height * view.width <= passed * (length - LANES):
                for tap in range(view.taps + 1):
                    index, base = (TAP + tap, BASE + tap) if tap < view.taps else (VALUES, NEAR_VALUE)
                    difference = cell(view, index, position) - cell(view, base, position)
                    store(columns, tap * length + taken, convert(difference, np.float32))
                taken += count
        pad_diagonal(view.cells, origin, view.pitch, view.height, view.width, diagonal)
    return taken


def weighted_moments(view: View, header: PlaneHeader, bound: int, guess: np.ndarray, most: int) -> np.ndarray:
    """The mean product of each two of the taps and the target, over up to `most` samples of the plane in the view.

    Each sample counts in inverse proportion to the squared error expected of it, by a first fit to some of them.
    """
    columns = np.empty((view.taps + 1, min(most, view.height * view.width) + LANES), np.float32)
    columns = columns[:, : _gather_taps(view, header.start, columns)]
    some = columns[:, ::4].copy()
    return _moments(columns, solve(_moments(some, guess, bound), guess, some.shape[1]), bound)


def _moments(columns: np.ndarray, weights: np.ndarray, bound: int) -> np.ndarray:
    """Scales the columns in place."""
    count = columns.shape[1]
    errors = np.abs(np.append(weights, -1).astype(np.float32) @ columns)
    roughness = np.abs(columns[:6]).sum(0)
    telling = errors + roughness > 0  # flat areas suit any weights
    mean_error = float(errors.sum() / (np.count_nonzero(telling) + 1))  # a numpy float64 would widen the arrays
    typical = roughness * (float(errors.sum()) / (float(roughness.sum()) + 1))
    emphasis = telling / np.sqrt(0.15 * errors**2 + 0.4 * typical**2 + (0.7 * mean_error + 0.3 + 0.5 * bound) ** 2)
    columns *= emphasis
    moments = (columns @ columns.T).astype(np.float64) / count
    if bound:  # decoded neighbours carry the quantizer's noise, and the west one's is in every own tap and the target
        own = np.r_[:OWN_TAPS, -1]
        moments[np.ix_(own, own)] += bound * (bound + 1) / 3 * np.mean(emphasis**2) * (1 + np.eye(len(own)))
    return moments


def solve(moments: np.ndarray, guess: np.ndarray, samples: int) -> np.ndarray:
    """The best weights, drawn toward `guess` where the samples say little."""
    return _solve_by(_factor(moments, samples), moments, guess)


def _solve_by(factor: np.ndarray, moments: np.ndarray, guess: np.ndarray) -> np.ndarray:
    return guess + np.linalg.solve(factor.T @ factor, moments[:-1, -1] - moments[:-1, :-1] @ guess)


def _factor(moments: np.ndarray, samples: int, ridge: float = 1e-5) -> np.ndarray:
    """The upper Cholesky factor of the taps' moments, with enough added to their diagonal."""
    try:
        return np.linalg.cholesky(moments[:-1, :-1] + np.diag(30 / samples + ridge * moments.diagonal()[:-1])).T
    except np.linalg.LinAlgError:  # float32 sums of taps that depend on each other, as on a ramp
        return _factor(moments, samples, 8 * ridge)


def choose_predictor(view: View, header: PlaneHeader, bound: int, default: np.ndarray, most: int) -> None:
    """Put changes to the default predictor in the header, if they save more than they cost."""
    size = view.height * view.width
    if size < _FEWEST_SAMPLES:
        return
    guess = default[: view.taps] / _ONE
    moments = weighted_moments(view, header, bound, guess, most)
    factor = _factor(moments, min(size, most))
    best = _solve_by(factor, moments, guess)
    # The spacing at which one more bit for each weight saves one bit of residuals.
    spacing = _ONE * np.sqrt(12 * _error(moments, best) / (size * np.mean(factor.diagonal() ** 2)))
    places = int(min(max(np.log2(spacing) + 0.5, 0), COARSEST - 1))
    changes = _round_jointly((best - guess) * (_ONE >> places), factor / factor.diagonal()[:, None])
    changed = default[: view.taps] + (changes << places)
    saved = size / 2 * np.log2(_error(moments, guess) / _error(moments, changed / _ONE))
    cost = np.sum(2 + np.log2(1 + 2 * np.abs(changes))) + view.taps * size / min(size, most)
    if saved > 1.5 * cost and max(np.abs(changed).sum(), np.abs(changes).max()) < PREDICTOR_LIMIT:
        header.grain, header.changes = places + 1, changes
        header.shift = min(int(np.abs(changes).mean() / 3).bit_length(), COARSEST)


def _error(moments: np.ndarray, weights: np.ndarray) -> float:
    signed = np.append(weights, -1)
    return max(float(signed @ moments @ signed), 0) + 1e-3


def _round_jointly(wanted: np.ndarray, coupling: np.ndarray) -> np.ndarray:
    """Round from last to first, each weight making up for the rounding of those before it."""
    rounded, slack = np.zeros(len(wanted), np.int64), np.zeros(len(wanted))
    for tap in reversed(range(len(wanted))):
        rounded[tap] = whole = round(float(wanted[tap] + coupling[tap].dot(slack)))
        slack[tap] = wanted[tap] - whole
    return rounded
