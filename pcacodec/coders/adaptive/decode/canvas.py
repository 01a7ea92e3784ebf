"""The plane being coded, and what is known of its blocks: the state that encoder and decoder share.

Rows have one fixed stride, whatever the tile's width. Blocks are written a whole vector at a time, so they spill to
the right, onto samples that are coded later or lie outside the tile. Nothing that is left over from an earlier tile
reaches a result.
"""

from typing import NamedTuple

import numpy as np

from pcacodec.coders.adaptive.model.advisers import ADVICE, MAX_INPUTS, MAX_UNITS
from pcacodec.coders.adaptive.model.bank import MAX_PLACES, NETWORK_ROW
from pcacodec.coders.adaptive.model.layout import (
    CHILD,
    COLUMNS,
    FIRST_PLANE,
    HEIGHT,
    MAX_OUTPUTS,
    MAX_RANK,
    MAX_SIDE,
    QUARTERS,
    ROOT,
    ROOT_SIDE,
    ROWS,
    SHAPES,
    WIDTH,
)
from pcacodec.kernels import records
from pcacodec.kernels.jit import inline, kernel, routine
from pcacodec.kernels.records import Record
from pcacodec.kernels.vector import at, convert, load, splat, store, wide

STRIDE = MAX_SIDE + 32
ORIGIN = 8 * STRIDE  # the edge filter reaches 8 samples out
PLANE_SIZE = (MAX_SIDE + 17) * STRIDE
PLANE = ("i2", PLANE_SIZE)
CELL_STRIDE = MAX_SIDE // 4 + 16  # a cell is 4 x 4 samples
CELLS = (MAX_SIDE // 4 + 2) * CELL_STRIDE
REGION_SIDE = ROOT_SIDE // 2  # of the squares from one to another of which a step may vary
REGIONS = MAX_SIDE // REGION_SIDE + 1  # along a side, with one to spare
BORDER_STRIDE = 448
BLOCK_STRIDE = ROOT_SIDE * ROOT_SIDE + 96
LANES = np.arange(64, dtype=np.int16)

LEAF_FIELDS = ("x", "y", "shape", "right", "down", "network", "guided", "last", "plan", "level", "previous_level")
LEAF_SIZE = len(LEAF_FIELDS)
NETWORK, GUIDED, LAST, PLAN, LEVEL = map(LEAF_FIELDS.index, ("network", "guided", "last", "plan", "level"))

CANVAS = records.layout(
    height="i8",
    width="i8",
    plane="i8",
    precision="i8",
    guide_precision="i8",  # the first plane's
    has_guide="i8",  # from outside the tile
    least_edge="i8",  # the edge filter acts before leaves that are at least this long
    steps_vary="i8",  # if so, the next two, `coarseness` and `frequencies` say how
    tilt="i8",  # how fast the step grows with a mask's frequency
    scale="i8",  # the step of the block that was last prepared
    state="i8",  # the entropy coder's
    position="i8",  # in the bytes being read, or among the symbols being written
    planned="i8",  # the next value of the plan
    leaf_count="i8",
    # One border and one set of offsets for a block as it is, and one for it less the guide's share.
    border=("i2", (2, BORDER_STRIDE)),
    offsets=("i2", (2, BLOCK_STRIDE)),
    block=("i2", BLOCK_STRIDE),
    amplitudes=("i2", MAX_RANK + MAX_OUTPUTS + 32),  # of each pattern, then each mask
    priors=("i4", MAX_OUTPUTS),
    # Where a plane is advised.
    measures=("i4", MAX_INPUTS),
    inputs=("i2", MAX_INPUTS),  # the measures' logarithms
    first_units=("i2", MAX_UNITS),
    second_units=("i2", MAX_UNITS),
    advice=("i4", ADVICE),
    habits=("i4", (len(SHAPES), ADVICE)),  # how much oftener each token has come in this plane than was advised
    logits=("i4", NETWORK_ROW),
    revised=("u2", NETWORK_ROW + 1),  # a row, as the bank's are
    # The whole plane's.
    cells=("u4", (2, CELLS)),  # of this plane and the previous one, by the plane's parity
    coarseness=("u1", (REGIONS, REGIONS)),
    frequencies=("u1", MAX_PLACES),
    decoded=PLANE,
    guides=("i2", (3, PLANE_SIZE)),  # FIRST_PLANE, SHARP and BLURRED
    plan=("i2", 2 * MAX_SIDE * MAX_SIDE),  # every leaf's outputs, in quanta; the search's holds all other values too
    leaves=("i4", ((MAX_SIDE // 4) ** 2, LEAF_SIZE)),
)
canvases = records.Pool(CANVAS)


class Block(NamedTuple):
    x: int
    y: int
    shape: int
    right: int  # decoded samples above it that lie past its right side
    down: int  # decoded samples left of it that lie past its bottom


@inline
def leaf_field(canvas: Record, leaf: int, field: int) -> int:
    return wide(at(canvas.leaves, leaf * LEAF_SIZE + field))


@inline
def leaf_block(canvas: Record, leaf: int) -> Block:
    fields = convert(load(canvas.leaves, leaf * LEAF_SIZE, 5), np.int64)
    return Block(fields[0], fields[1], fields[2], fields[3], fields[4])


@inline
def child_of(block: Block, split: int, part: int) -> Block:
    """One part of a split block. Parts are numbered 0 1 above 2 3, and `has_part` says which exist."""
    shape = at(CHILD, 4 * block.shape + split)
    height, width = at(HEIGHT, shape), at(WIDTH, shape)
    column, row = part & 1, part >> 1
    right = (width if split & COLUMNS and not column else 0) + (0 if row else block.right)
    down = 0 if column else block.down + (height if split & ROWS and not row else 0)
    return Block(block.x + column * width, block.y + row * height, shape, right, down)


@inline
def has_part(canvas: Record, block: Block, split: int, part: int) -> bool:
    across = not part & 1 or (split & COLUMNS != 0 and block.x + at(WIDTH, block.shape) // 2 < canvas.width)
    below = not part & 2 or (split & ROWS != 0 and block.y + at(HEIGHT, block.shape) // 2 < canvas.height)
    return across and below


@inline
def root_at(x: int, y: int) -> Block:
    return Block(x, y, wide(ROOT), wide(ROOT_SIDE), wide(0))


@inline
def within_tile(canvas: Record, block: Block) -> Block:
    """A square of which only the first quarter touches the tile stands for that quarter."""
    while at(CHILD, 4 * block.shape + QUARTERS) >= 0:
        half = at(WIDTH, block.shape) >> 1
        if block.x + half < canvas.width or block.y + half < canvas.height:
            break
        block = Block(block.x, block.y, at(CHILD, 4 * block.shape + QUARTERS), block.right, block.down)
    return block


@inline
def corner_of(block: Block) -> int:
    return ORIGIN + block.y * STRIDE + block.x


@inline
def guide_start(guide: int) -> int:
    return (guide - FIRST_PLANE) * PLANE_SIZE


@inline
def may_be_guided(canvas: Record) -> bool:
    return canvas.plane + canvas.has_guide > 0


@inline
def cell_index(plane: int, x: int, y: int) -> int:
    return (plane & 1) * CELLS + ((y >> 2) + 1) * CELL_STRIDE + (x >> 2) + 1


@routine
def copy_rows(
    source: np.ndarray, start: int, stride: int, target: np.ndarray, place: int, pitch: int, height: int, width: int
) -> None:
    """Copy a rectangle between flat arrays. Each row spills up to 15 samples."""
    for _ in range(height):
        column = 0
        while column < width:
            store(target, place + column, load(source, start + column, 16))
            column += 16
        start += stride
        place += pitch


@kernel
def load_plane(planes: np.ndarray, plane: int, width: int, target: np.ndarray) -> None:
    copy_plane(planes, plane, width, target)


@inline
def copy_plane(planes: np.ndarray, plane: int, width: int, target: np.ndarray) -> None:
    """Copy one of the planes into a PLANE, repeating its edges out to whole roots and one sample more."""
    _, height, pitch = planes.shape
    for y in range(((height + ROOT_SIDE - 1) & -ROOT_SIDE) + 1):
        row, place = (plane * height + min(y, height - 1)) * pitch, ORIGIN + y * STRIDE
        copy_rows(planes, row, 0, target, place, 0, 1, width)
        edge = splat(at(planes, row + width - 1), 16)
        for x in range(width, ((width + ROOT_SIDE - 1) & -ROOT_SIDE) + 1, 16):
            store(target, place + x, edge)
