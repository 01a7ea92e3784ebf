"""Hems: along a side that meets another tile, the slow part of a plane's error is sent, and taken away.

Within a tile, each block carries on from its neighbours, and so does its error. Two tiles err independently, and the
jump between them would show as a line in a smooth sky. With both errors near zero there is no jump.
"""

import functools

import numpy as np

from pcacodec.coders.adaptive.model.layout import MAX_SAMPLE
from pcacodec.kernels.runs import LARGEST
from pcacodec.layers.viewing import SIDES, Viewing

HEMMED_PLANES = 3
_SPACING = 8  # of the knots along a side, with straight lines between them
_FADE = np.arange(8, 0, -1) ** 2  # in 1/64, from the side inward
_KNOT_BITS = 3  # a knot is in eighths of a quantum
_SHIFT = 3 + 6 + _KNOT_BITS  # for _SPACING and _FADE too


def _borders(plane: np.ndarray, viewing: Viewing) -> list[np.ndarray]:
    """For each hemmed side of an (H, W) plane, a view whose rows lie along that side, from it inward."""
    turned = zip(SIDES, (plane.T, plane.T[::-1], plane, plane[::-1]), strict=True)
    return [view[: len(_FADE)] for side, view in turned if side in viewing]


def _knots_along(length: int) -> int:
    return (length - 1) // _SPACING + 2


def knot_count(height: int, width: int, viewing: Viewing) -> int:
    """Of each plane."""
    lengths = zip(SIDES, (height, height, width, width), strict=True)
    return sum(_knots_along(length) for side, length in lengths if side in viewing)


def _add(border: np.ndarray, knots: np.ndarray, precision: int) -> None:
    before, past = np.divmod(np.arange(border.shape[1]), _SPACING)
    line = knots[before] * (_SPACING - past) + knots[before + 1] * past
    changes = ((_FADE[: len(border), None] * line << precision) + (1 << _SHIFT >> 1)) >> _SHIFT
    border[...] = (border + changes).clip(-MAX_SAMPLE, MAX_SAMPLE)


def add_hems(plane: np.ndarray, knots: np.ndarray, precision: int, viewing: Viewing) -> None:
    for border in _borders(plane, viewing):
        _add(border, knots, precision)
        knots = knots[_knots_along(border.shape[1]) :]


def outer_lines(plane: np.ndarray, viewing: Viewing) -> list[np.ndarray]:
    return [border[0].copy() for border in _borders(plane, viewing)]


def fit_hems(plane: np.ndarray, wanted: list[np.ndarray], precision: int, viewing: Viewing) -> np.ndarray:
    """Add the hems that bring a decoded plane's outer lines nearest to those wanted, and return their knots."""
    sides = []
    for border, line in zip(_borders(plane, viewing), wanted, strict=True):
        exact = _fitter(len(line)) @ (line - border[0]) * 2.0 ** (_KNOT_BITS - precision)
        sides.append(np.rint(exact).clip(-LARGEST, LARGEST).astype(np.int64))
        _add(border, sides[-1], precision)
    return np.concatenate(sides)


@functools.lru_cache(8)
def _fitter(length: int) -> np.ndarray:
    """From a line to its knots, by least squares, damped for a last knot that few samples depend on."""
    count = _knots_along(length)
    tents = (1 - abs(np.arange(length) / _SPACING - np.arange(count)[:, None])).clip(0)
    return np.linalg.solve(tents @ tents.T + 0.1 * np.eye(count), tents)
