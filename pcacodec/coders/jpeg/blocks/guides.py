"""Earlier planes as guides to a later one, brought to its resolution without leaving the DCT."""

import functools

import numpy as np

from pcacodec.coders.jpeg.blocks.workspace import ZIGZAG
from pcacodec.coders.jpeg.stacks import BlockPlane
from pcacodec.kernels.jit import kernel
from pcacodec.kernels.vector import at, load, splat, store

_BITS = 8
_PLACES = np.argsort(ZIGZAG)  # of the natural positions in zigzag order


def as_guide(earlier: BlockPlane, plane: BlockPlane) -> BlockPlane:
    """`earlier` with the blocks of `plane`. It is blank unless a whole number of its blocks make one of those."""
    if earlier.blocks.shape == plane.blocks.shape:
        return earlier
    (down, rows_left), (across, columns_left), _ = map(divmod, earlier.blocks.shape, plane.blocks.shape)
    guide = BlockPlane(np.zeros_like(plane.blocks), np.ones_like(plane.steps), plane.tops)
    if not rows_left and not columns_left:
        _shrink(earlier.blocks, earlier.steps, _shrinking(down), _shrinking(across), guide.blocks)
    return guide


@functools.cache
def _shrinking(factor: int) -> np.ndarray:
    """What each low frequency of each of `factor` blocks in a row adds to the 8 frequencies of their averages."""
    frequencies = np.arange(8)[:, None]
    basis = np.cos(frequencies * (np.arange(8) + 0.5) * np.pi / 8) * np.where(frequencies, 0.5, 0.125**0.5)
    shares = basis[: 8 // factor] @ np.repeat(basis.T, factor, axis=0).reshape(factor, 8, 8) / factor
    return np.rint(shares * 2**_BITS).astype(np.int32)  # none is near a tie, so every machine rounds alike


@kernel
def _shrink(blocks: np.ndarray, steps: np.ndarray, tall: np.ndarray, broad: np.ndarray, out: np.ndarray) -> None:
    (down, heights, _), (across, widths, _), (rows, columns, _) = tall.shape, broad.shape, out.shape
    sums = np.empty(64, np.int32)
    for block in range(rows * columns):
        store(sums, 0, splat(np.int32(1 << (2 * _BITS - 1)), 64))
        for line in range(down * heights):
            y, height = divmod(line, heights)
            first = ((block // columns * down + y) * columns + block % columns) * across
            shrunk = splat(np.int32(0), 8)
            for x in range(across):
                for width in range(widths):
                    index = at(_PLACES, 8 * height + width)
                    value = at(blocks, 64 * (first + x) + index) * at(steps, index)
                    shrunk += load(broad, 8 * (x * widths + width), 8) * value
            for row in range(8):
                store(sums, 8 * row, load(sums, 8 * row, 8) + shrunk * at(tall, 8 * line + row))
        for index in range(64):
            store(out, 64 * block + index, at(sums, at(ZIGZAG, index)) >> (2 * _BITS))
