"""Frames composed as browsers show them. Pillow and imagecodecs each blend or clear some of them wrongly."""

import enum
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np


class Disposal(enum.IntEnum):
    """What becomes of a frame's area before the next frame, by APNG's numbers."""

    KEEP = 0
    CLEAR = 1
    RESTORE = 2


class AnimationFrame(NamedTuple):
    pixels: np.ndarray  # (height, width, channels)
    x: int
    y: int
    blend: bool  # its alpha lets the canvas show through
    disposal: Disposal


def compose(frames: Iterable[AnimationFrame], height: int, width: int) -> Iterator[np.ndarray]:
    canvas = None
    for pixels, x, y, blend, disposal in frames:
        if canvas is None:
            canvas = np.zeros((height, width, pixels.shape[2]), pixels.dtype)
        area = np.s_[y : y + pixels.shape[0], x : x + pixels.shape[1]]
        shown = canvas.copy()
        shown[area] = _over(pixels, canvas[area]) if blend and pixels.shape[2] in (2, 4) else pixels
        if disposal != Disposal.RESTORE:
            canvas[area] = 0 if disposal == Disposal.CLEAR else shown[area]
        yield shown


def _over(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    opaque, alpha = np.iinfo(top.dtype).max, top[..., -1]
    result = np.where(top[..., -1:] > 0, top, bottom)
    partly = (alpha > 0) & (alpha < opaque)
    top, bottom = top[partly], bottom[partly]
    top_weight = top[:, -1:] / opaque
    bottom_weight = bottom[:, -1:] / opaque * (1 - top_weight)
    weight = top_weight + bottom_weight
    colour = (top[:, :-1] * top_weight + bottom[:, :-1] * bottom_weight) / weight
    result[partly] = np.concatenate([colour, weight * opaque], axis=1).round()
    return result
