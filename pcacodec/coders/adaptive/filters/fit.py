"""Fits a tile's filters by least squares: the restoring filter's strengths, and then the weights of retouching."""

from collections.abc import Sequence

import numpy as np

from pcacodec.coders.adaptive.decode.header import (
    FULL_STRENGTH,
    MAX_STRENGTH,
    MAX_WEIGHT,
    TERMS,
    WEIGHT_BITS,
    Retouch,
    TileHeader,
    weight_length,
)
from pcacodec.coders.adaptive.filters.restore import restore
from pcacodec.coders.adaptive.filters.retouch import may_retouch, padded_planes, retouch, set_terms
from pcacodec.coders.adaptive.model.layout import FINEST
from pcacodec.coders.adaptive.search.effort import BIT_COST
from pcacodec.kernels.jit import kernel
from pcacodec.model import Model

_LEAST_RESTORED = 0.002  # the share of the error that the restoring filter must remove to be worth decoding
_BIT_COST = float(BIT_COST) * 4**FINEST  # in the terms' units
_TERM_BITS = 6  # about what a weight costs more than 0 does
_BAND = 8  # rows at a time, so that their terms stay in the cache

_Step = tuple[int, float, np.ndarray]


def fit_filters(
    originals: np.ndarray,
    planes: np.ndarray,
    width: int,
    cells: np.ndarray,
    header: TileHeader,
    model: Model,
    *,
    for_eye: bool,
) -> TileHeader:
    """Filter the first planes in place, and return the header that says how."""
    header = header._replace(strengths=tuple(_best_strengths(originals, planes, width, cells, header, model)))
    restore(planes, width, cells, header, model)
    if for_eye or not may_retouch(model):  # retouching is fitted for squared error, which would smooth texture away
        return header
    if how := fit_retouch(originals, planes, width, header.precisions):
        retouch(planes, width, header.precisions, how)
    return header._replace(retouch=how)


def _best_strengths(
    originals: np.ndarray, planes: np.ndarray, width: int, cells: np.ndarray, header: TileHeader, model: Model
) -> list[int]:
    """The restoring filter's strength for each plane, by least squares; zeros if it gains too little for its time."""
    before = planes[: len(originals)]
    after = before.copy()
    restore(after, width, cells, header, model)
    strengths, gain, whole = [], 0.0, 0.0
    for plane, precision in enumerate(header.precisions[: len(after)]):
        error, change = ((other[plane] - before[plane])[:, :width] / 2.0**precision for other in (originals, after))
        along, squares = np.einsum("ij,ij", error, change), np.einsum("ij,ij", change, change)
        strengths.append(strength := int(np.clip(round(FULL_STRENGTH * along / max(squares, 1e-9)), 0, MAX_STRENGTH)))
        gain += 2 * strength / FULL_STRENGTH * along - (strength / FULL_STRENGTH) ** 2 * squares
        whole += np.einsum("ij,ij", error, error)
    return strengths if gain > _LEAST_RESTORED * whole else [0] * len(strengths)


def fit_retouch(originals: np.ndarray, planes: np.ndarray, width: int, precisions: Sequence[int]) -> Retouch | None:
    """With only the terms that are worth their bits; None if too few are."""
    count = len(originals)
    products = _products(originals, planes[:count], width, np.array(precisions[:count]))
    terms, errors = products[:-count, :-count], products[-count:, :-count]
    eliminations = [_eliminate(terms, along) for along in errors]
    best, least = None, 0.0
    for bits in WEIGHT_BITS:
        weights = np.array([_rounded(steps, len(terms), bits) for steps in eliminations])
        change = (((weights @ terms) / 2**bits - 2 * errors) * weights).sum() / 2**bits
        if (cost := change + _BIT_COST * sum(map(weight_length, weights.ravel().tolist()))) < least:
            best, least = Retouch(bits, tuple(map(tuple, weights.tolist()))), cost
    return best


def _products(originals: np.ndarray, planes: np.ndarray, width: int, precisions: np.ndarray) -> np.ndarray:
    """Of every term and each plane's error with every other. They are whole, so no order of summing changes them."""
    (count, height, pitch), padded = planes.shape, padded_planes(planes, width)
    errors = (originals - planes).astype(np.int32) << (FINEST - precisions)[:, None, None]
    products = np.zeros((count * (TERMS + 1),) * 2)
    for top in range(0, height, _BAND):
        rows = min(_BAND, height - top)
        terms = _terms(padded, precisions, top, rows).reshape(-1, rows, pitch)
        both = np.concatenate([terms[..., :width], errors[:, top : top + rows, :width]], dtype=np.float64)
        both = both.reshape(len(both), -1)
        products += both @ both.T
    return products


@kernel
def _terms(padded: np.ndarray, precisions: np.ndarray, top: int, rows: int) -> np.ndarray:
    pitch = padded.shape[2] & -32
    terms = np.empty((len(padded) * TERMS, rows * pitch), np.int16)
    for row in range(rows):
        set_terms(padded, precisions, top + row, terms, row * pitch)
    return terms


def _eliminate(terms: np.ndarray, along: np.ndarray) -> list[_Step]:
    """Gaussian elimination that takes the most useful term next, for as long as one pays.

    Each step is a term, its weight if it were the last, and how much less that is for each unit of a later one's.
    """
    steps: list[_Step] = []
    while True:
        squares = terms.diagonal() + _BIT_COST  # so that a term which the others span has no use
        term = int((along * along / squares).argmax())
        if along[term] ** 2 / squares[term] < _TERM_BITS * _BIT_COST or len(steps) == len(terms):
            return steps
        shares = terms[term] / terms[term, term]
        steps.append((term, along[term] / terms[term, term], shares))
        terms, along = terms - np.outer(shares, terms[term]), along - shares * along[term]


def _rounded(steps: list[_Step], count: int, bits: int) -> np.ndarray:
    """From the last step back, so that each weight makes up for the rounding of those after it."""
    weights = np.zeros(count, np.int64)
    for term, weight, shares in reversed(steps):
        weights[term] = max(-MAX_WEIGHT, min(round(weight * 2**bits - (shares * weights).sum()), MAX_WEIGHT))
    return weights
