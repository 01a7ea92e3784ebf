"""Retouching: adds a weighted sum of terms to each of the first planes, with weights that the tile carries.

A term is how a sample differs from two that lie opposite each other around it, each difference held within a limit.
Every plane's terms serve every plane, so that an edge that only one of them kept can sharpen the others.
"""

from collections.abc import Sequence

import numpy as np

from pcacodec.coders.adaptive.decode.header import RESTORED_PLANES, TERMS, Retouch
from pcacodec.coders.adaptive.model.layout import FINEST, MAX_SAMPLE
from pcacodec.kernels.jit import inline, kernel
from pcacodec.kernels.vector import Lanes, at, convert, load, splat, store, wide
from pcacodec.model import Model

OFFSETS = np.array([(0, 1), (1, 0), (1, 1), (1, -1), (0, 2), (2, 0)])  # down and across
REACH = 2
_WIDE_LIMIT_BITS = 2  # one limit is a quantum, and the other 2**this quanta
_OFFSET_COUNT = len(OFFSETS)


def may_retouch(model: Model) -> bool:
    return "adaptive.retouch" in model.arrays


def padded_planes(planes: np.ndarray, width: int) -> np.ndarray:
    """A copy of the first planes, whose edges repeat outward."""
    margins = ((0, 0), (REACH, REACH), (REACH, REACH + planes.shape[2] - width))
    return np.pad(planes[:RESTORED_PLANES, :, :width], margins, "edge")


def retouch(planes: np.ndarray, width: int, precisions: Sequence[int], how: Retouch) -> None:
    """Filter the first planes in place."""
    weights = np.array(how.weights, np.int32)
    _retouch(padded_planes(planes, width), np.array(precisions[:RESTORED_PLANES]), weights, how.bits, planes)


@inline
def _held(differences: Lanes, limit: int) -> Lanes:
    return min(max(differences, -limit), limit)


@inline
def set_terms(padded: np.ndarray, precisions: np.ndarray, y: int, terms: np.ndarray, start: int) -> None:
    """Put each term of a row in its own row of `terms`, from `start`. They are in 1/128 of a quantum."""
    (count, height, pitch), length = padded.shape, terms.shape[1]
    for plane in range(count):
        first, quantum = (plane * height + y + REACH) * pitch + REACH, 1 << at(precisions, plane)
        shift, limit = FINEST - at(precisions, plane), quantum << _WIDE_LIMIT_BITS
        for offset in range(_OFFSET_COUNT):
            away = at(OFFSETS, 2 * offset) * pitch + at(OFFSETS, 2 * offset + 1)
            place = (plane * TERMS + 2 * offset) * length + start
            for x in range(0, pitch - 2 * REACH, 32):
                samples = load(padded, first + x, 32)
                one, other = load(padded, first + x + away, 32) - samples, load(padded, first + x - away, 32) - samples
                store(terms, place + x, _held(one, quantum) + _held(other, quantum) << shift)
                store(terms, place + length + x, _held(one, limit) + _held(other, limit) << shift)


@kernel
def _retouch(padded: np.ndarray, precisions: np.ndarray, weights: np.ndarray, bits: int, planes: np.ndarray) -> None:
    _, height, pitch = planes.shape
    terms, used = np.empty((weights.shape[1], pitch), np.int16), np.empty(weights.shape, np.int64)
    counts = np.zeros(len(weights), np.int64)  # most weights are 0
    for plane in range(len(weights)):
        for term in range(len(terms)):
            used[plane, counts[plane]] = term
            counts[plane] += weights[plane, term] != 0
    for y in range(height):
        set_terms(padded, precisions, y, terms, wide(0))
        for plane in range(len(weights)):
            shift = bits + FINEST - at(precisions, plane)
            for x in range(0, pitch, 32):
                sums = splat(np.int32(1 << shift >> 1), 32)
                for number in range(at(counts, plane)):
                    term = at(used, plane * len(terms) + number)
                    sums += convert(load(terms, term * pitch + x, 32), np.int32) * at(
                        weights, plane * len(terms) + term
                    )
                index = (plane * height + y) * pitch + x
                samples = convert(load(planes, index, 32), np.int32) + (sums >> shift)
                store(planes, index, convert(_held(samples, MAX_SAMPLE), np.int16))
