"""Where coefficients are kept. Frames that are alike stand one above another in a stack, which is coded in bands."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pcacodec.coders.jpeg.markers import Component, Frame

# Threads share the bands. Each band learns afresh, so halving them costs about 0.1% of the JPEG.
_BAND_BLOCKS = {"fast": 1 << 15, "default": 1 << 16, "best": 1 << 18}
_BAND_ROWS = 16  # of units: bands of a multiple of this leave no lane idle
_STRIP = 4  # a frame that is so many times wider than high is taken to continue the one before


class BlockPlane(NamedTuple):
    """One component of a band."""

    blocks: np.ndarray  # (rows, columns, 64) int16, in zigzag order
    steps: np.ndarray  # (64,) int32, from 1 to 255
    tops: np.ndarray  # (rows,) bool: the rows that have nothing above them


Band = list[BlockPlane]


class Stack:
    def __init__(self, frames: Sequence[Frame]) -> None:
        self._components, self._columns = frames[0].components, frames[0].extent()[1]
        self._first_rows = np.cumsum([0, *(frame.extent()[0] for frame in frames)]).tolist()
        self._rows = self._first_rows.pop()
        self._tops = [row for row, frame in zip(self._first_rows, frames, strict=True) if not _is_strip(frame)]
        self._row_sizes = [64 * each.down * each.across * self._columns for each in self._components]
        self._origins = np.cumsum([0, *(size * self._rows for size in self._row_sizes)]).tolist()
        self.coefficients = np.zeros(self._origins.pop(), np.int16)

    def origins(self, index: int) -> list[int]:
        """Where each component of frame `index` begins in `coefficients`."""
        row = self._first_rows[index]
        return [origin + row * size for origin, size in zip(self._origins, self._row_sizes, strict=True)]

    def bands(self, effort: str) -> list[Band]:
        count = -(-self.coefficients.size // (64 * _BAND_BLOCKS[effort]))
        height = -(-self._rows // (count * _BAND_ROWS)) * _BAND_ROWS
        return [
            [self._plane(index, start, min(start + height, self._rows)) for index in range(len(self._components))]
            for start in range(0, self._rows, height)
        ]

    def _plane(self, index: int, start: int, stop: int) -> BlockPlane:
        (across, down, steps), origin, size = self._components[index], self._origins[index], self._row_sizes[index]
        blocks = self.coefficients[origin + start * size : origin + stop * size].reshape(-1, across * self._columns, 64)
        tops = np.zeros(len(blocks), np.bool_)
        tops[[0, *((row - start) * down for row in self._tops if start <= row < stop)]] = True
        return BlockPlane(blocks, np.array(steps, np.int32).clip(1, 255), tops)


class Place(NamedTuple):
    """Where one frame's coefficients are."""

    coefficients: np.ndarray
    origins: list[int]


def _is_strip(frame: Frame) -> bool:
    return frame.width >= _STRIP * frame.height


def stack_frames(frames: Sequence[Frame], effort: str) -> tuple[list[Place], list[Band]]:
    """Zeroed room for the frames: the place of each, and the same memory as bands."""
    alike: dict[tuple[int, tuple[Component, ...]], list[int]] = {}
    for index, frame in enumerate(frames):
        alike.setdefault((frame.extent()[1], frame.components), []).append(index)
    places: dict[int, Place] = {}
    bands: list[Band] = []
    for members in alike.values():
        stack = Stack([frames[index] for index in members])
        places |= {index: Place(stack.coefficients, stack.origins(order)) for order, index in enumerate(members)}
        bands += stack.bands(effort)
    return [places[index] for index in range(len(frames))], bands
