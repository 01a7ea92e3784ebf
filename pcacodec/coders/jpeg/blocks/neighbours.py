"""Moving the lanes over a plane. Lane i takes rows i, i + 16, ..., one block behind the lane before.

So the last blocks coded are both the western neighbours of the next and, one lane along, their northern ones.
"""

import numpy as np

from pcacodec.coders.jpeg.blocks.workspace import (
    ACTIVITY,
    CELLS,
    DC,
    GRID,
    LANES,
    LAYER,
    LAYERS,
    MISSES,
    NEWS,
    NORTH,
    VALUES,
    WEST,
    cell,
    narrowed,
    widened,
)
from pcacodec.coders.jpeg.stacks import BlockPlane
from pcacodec.kernels.jit import inline, routine
from pcacodec.kernels.records import Record
from pcacodec.kernels.vector import Lanes, at, gather, load, pick, splat, store, where

_ONE_ALONG = (0, *range(LANES, 2 * LANES - 1))
_LARGEST_VALUE = (1 << 14) - 1  # the difference of two fits int16


def new_line(plane: BlockPlane) -> np.ndarray:
    """Room for the last lane's row of blocks, which the first lane looks up to."""
    return np.zeros((max(plane.blocks.shape[1], LANES), LAYERS, 64), np.int16)


@routine
def place_lanes(work: Record, plane: BlockPlane, period: int, turn: int) -> int:
    """Find each lane's block. A row takes `period` turns. Returns a mask of the lanes that have one."""
    rows, columns, _ = plane.blocks.shape
    busy = 0
    for lane in range(LANES):
        row, column = (turn - lane) // period * LANES + lane, (turn - lane) % period
        inside = 0 <= row < rows and column < columns
        store(work.blocks, lane, 64 * (row * columns + column) if inside else -1)
        store(work.has_west, lane, column > 0)
        store(work.has_north, lane, inside and not plane.tops[row])
        busy |= inside << lane
    return busy


@routine
def move_on(work: Record, line: np.ndarray, sources: int, turn: int) -> None:
    """Make the blocks just coded the neighbours, and clear the grids. A missing neighbour is copied from the other."""
    has_west, has_north = load(work.has_west, 0, LANES) > 0, load(work.has_north, 0, LANES) > 0
    zeros = splat(np.int16(0), LANES)
    for index in range(64):
        position = at(CELLS, index)
        before = surrounding_activity(work, position)
        store(work.cells, ACTIVITY + position, before - ((before + 3) >> 2) + (cell(work, MISSES + position) << 1))
        for source in range(sources):
            store(work.cells, NEWS + source * GRID + position, zeros)
    below, above = (turn - LANES) % len(line) * LAYERS * 64, turn % len(line) * LAYERS * 64
    for layer in range(2 + sources):
        for index in range(64):
            position = layer * LAYER + at(CELLS, index)
            west = cell(work, position)
            store(line, below + 64 * layer + index, west[LANES - 1])
            north = pick(splat(at(line, above + 64 * layer + index), LANES), west, _ONE_ALONG)
            west = where(has_west, west, where(has_north, north, 0))
            store(work.cells, position + WEST, west)
            store(work.cells, position + NORTH, where(has_north, north, west))
            store(work.cells, position, zeros)
    for source in range(sources):
        _take_out_level(work, source)


@inline
def _take_out_level(work: Record, source: int) -> None:
    """With the neighbours' mean taken from their DCs, a DC is predicted like any other coefficient."""
    position = VALUES + source * LAYER + DC
    level = (cell(work, position + WEST) + cell(work, position + NORTH)) >> 1
    store(work.levels, source * LANES, widened(level))
    for side in (WEST, NORTH):
        store(work.cells, position + side, cell(work, position + side) - level)


@inline
def surrounding_activity(work: Record, position: int) -> Lanes:
    return (cell(work, ACTIVITY + WEST + position) >> 1) + (cell(work, ACTIVITY + NORTH + position) >> 1)


@inline
def coefficients_at(work: Record, plane: BlockPlane, index: int) -> Lanes:
    """Each lane's quantized coefficient, or 0 in an idle lane."""
    blocks = load(work.blocks, 0, LANES)
    return where(blocks >= 0, widened(gather(plane.blocks, max(blocks, 0) + index)), 0)


@inline
def keep_values(work: Record, source: int, index: int, values: Lanes) -> None:
    store(work.cells, VALUES + source * LAYER + at(CELLS, index), narrowed(values, _LARGEST_VALUE))


@inline
def keep_news(work: Record, source: int, index: int, prediction: Lanes) -> None:
    """Note how far the values are from a prediction in sixteenths."""
    position = at(CELLS, index)
    values = widened(cell(work, VALUES + source * LAYER + position))
    store(work.cells, NEWS + source * GRID + position, narrowed(((values << 4) - prediction + 2) >> 2, 2047))
