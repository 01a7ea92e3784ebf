"""Fitting a plane's linear predictor, by least squares that discount edges and outliers."""

import numpy as np

from pcacodec.coders.exact.grid import BASE, MIDDLE, NEAR_VALUE, SKEW, TAP, VALUES, View, pad_corner, pad_diagonal
from pcacodec.coders.exact.predict import PREDICTOR_BITS, PREDICTOR_LIMIT
from pcacodec.coders.exact.tile import COARSEST, Header
from pcacodec.kernels.jit import kernel
from pcacodec.kernels.vector import at, store

_ONE = 1 << PREDICTOR_BITS
_FEWEST_SAMPLES = 1024  # on a smaller plane no predictor repays its weights


@kernel
def _gather_taps(view: View, start: int, rows: np.ndarray) -> None:
    """Fill each row with the taps of one sample and then its difference from the west. They are spread evenly."""
    origin, size = at(view.offsets, VALUES), view.height * view.width
    pad_corner(view.cells, origin, view.pitch, start - MIDDLE)
    for diagonal in range(view.width + SKEW * (view.height - 1)):
        pad_diagonal(view.cells, origin, view.pitch, view.height, view.width, diagonal)
    count, columns = rows.shape
    for row in range(count):
        y, x = divmod(row * size // count + (row * 2654435761 >> 16) % (size // count), view.width)
        position = (x + SKEW * y) * view.pitch + y
        for tap in range(view.taps + 1):
            cell, base = (TAP + tap, BASE + tap) if tap < view.taps else (VALUES, NEAR_VALUE)
            difference = at(view.cells, position + at(view.offsets, cell)) - at(
                view.cells, position + at(view.offsets, base)
            )
            store(rows, row * columns + tap, difference)


def weighted_moments(view: View, header: Header, bound: int, guess: np.ndarray, most: int, rounds: int) -> np.ndarray:
    """The mean product of each two of the taps and the target, over up to `most` samples of the plane in the view.

    Each sample counts in inverse proportion to the squared error expected of it, which `rounds` fits refine from the
    weights `guess`.
    """
    rows = np.empty((min(most, view.height * view.width), view.taps + 1), np.float32)
    _gather_taps(view, header.start, rows)
    roughness = np.abs(rows[:, :6]) @ np.ones(6, np.float32)
    weights = guess
    for round_ in range(rounds):
        errors = np.abs(rows @ np.append(weights, -1).astype(np.float32))
        typical = roughness * (errors.sum() / (roughness.sum() + 1))
        emphasis = 1 / np.sqrt(
            0.3 * errors**2 + 0.7 * typical**2 + np.float32(0.2 * errors.mean() + 0.3 + 0.3 * bound) ** 2
        )
        weighted = rows * emphasis[:, None]
        moments = (weighted.T @ weighted).astype(np.float64) / len(rows)
        # Decoded neighbours carry the quantizer's noise. The west one is in every own tap, and in the target.
        own = np.r_[:17, -1]
        noise = bound * (bound + 1) / 3 * float(emphasis @ emphasis) / len(rows)
        moments[np.ix_(own, own)] += noise * (1 + np.eye(len(own)))
        if round_ + 1 < rounds:
            weights = solve(moments, guess, len(rows))
    return moments


def solve(moments: np.ndarray, guess: np.ndarray, samples: int) -> np.ndarray:
    """The best weights, drawn toward `guess` where the samples say little."""
    return guess + np.linalg.solve(_regularized(moments, samples), moments[:-1, -1] - moments[:-1, :-1] @ guess)


def _regularized(moments: np.ndarray, samples: int) -> np.ndarray:
    return moments[:-1, :-1] + np.diag(30 / samples + 1e-5 * moments.diagonal()[:-1])


def choose_predictor(view: View, header: Header, bound: int, default: np.ndarray, most: int, rounds: int) -> None:
    """Put changes to the default predictor in the header, if they save more than they cost."""
    size = view.height * view.width
    if size < _FEWEST_SAMPLES:
        return
    guess = default[: view.taps] / _ONE
    moments = weighted_moments(view, header, bound, guess, most, rounds)
    best = solve(moments, guess, min(size, most))
    factor = np.linalg.cholesky(_regularized(moments, min(size, most))).T
    # The spacing at which one more bit for each weight saves one bit of residuals.
    spacing = _ONE * np.sqrt(12 * _error(moments, best) / (size * np.mean(factor.diagonal() ** 2)))
    places = int(min(max(np.log2(spacing) + 0.5, 0), COARSEST - 1))
    changes = _round_jointly((best - guess) * (_ONE >> places), factor / factor.diagonal()[:, None])
    changed = default[: view.taps] + (changes << places)
    saved = size / 2 * np.log2(_error(moments, guess) / _error(moments, changed / _ONE))
    cost = np.sum(2 + np.log2(1 + 2 * np.abs(changes))) + view.taps * size / min(size, most)
    if saved > 1.5 * cost and np.abs(changed).sum() <= PREDICTOR_LIMIT:
        header.grain, header.changes = places + 1, changes
        header.shift = min(int(np.abs(changes).mean() / 3).bit_length(), COARSEST)


def _error(moments: np.ndarray, weights: np.ndarray) -> float:
    signed = np.append(weights, -1)
    return max(float(signed @ moments @ signed), 0) + 1e-3


def _round_jointly(wanted: np.ndarray, coupling: np.ndarray) -> np.ndarray:
    """Round from last to first, each weight making up for the rounding of those before it."""
    rounded, slack = np.zeros(len(wanted), np.int64), np.zeros(len(wanted))
    for tap in reversed(range(len(wanted))):
        rounded[tap] = whole = round(wanted[tap] + coupling[tap] @ slack)
        slack[tap] = wanted[tap] - whole
    return rounded
