"""What earlier blocks and outputs say about the next symbol: the choice of its row in the tables."""

from typing import NamedTuple

import numpy as np

from pcacodec.coders.adaptive.decode.canvas import CELL_STRIDE, LANES, Block, cell_index
from pcacodec.coders.adaptive.model.bank import (
    GUIDE_ROWS,
    GUIDED_ROWS,
    INDEX_ROWS,
    LAST_ROWS,
    MAX_PLACES,
    NETWORK_ROW,
    NETWORK_ROWS,
    SHORT_ROW,
    SPLIT_ROWS,
)
from pcacodec.coders.adaptive.model.layout import (
    BANDS,
    FAMILIES,
    GUIDED_CONTEXTS,
    HEIGHT,
    LAST_CONTEXTS,
    LAST_TOKEN,
    LOG_AREA,
    MAX_OUTPUTS,
    NETWORK_CONTEXTS,
    SCALES,
    SHAPE_STRIDE,
    SHARP,
    SPLIT_CONTEXTS,
    UNGUIDED,
    WIDTH,
)
from pcacodec.kernels.entropy import ROW
from pcacodec.kernels.jit import inline, routine
from pcacodec.kernels.records import Record
from pcacodec.kernels.vector import at, bitmask, convert, count_ones, load, splat, store, total, where, wide

# A cell describes the leaf that covers it: shape (4 bits), family (4), guided (1), density (11) and level (12).
# Density is the non-zero outputs in 1024 samples, and level the sum of their magnitudes in 256 samples.
# In a tile with a guide from outside, only that one counts as guided.
FAMILY_SHIFT, GUIDED_SHIFT, DENSITY_SHIFT, LEVEL_SHIFT = 4, 8, 9, 20

# Classes of the number of non-zero outputs that a block's neighbours suggest, in quarters.
BUSYNESS = np.searchsorted([1, 2, 4, 6, 10, 16, 24, 36, 56, 88, 160], np.arange(161), "right").astype(np.uint8)
BAND = np.searchsorted([3, 12], np.arange(MAX_OUTPUTS), "right") * SCALES * ROW + INDEX_ROWS
QUANTIZER_ROWS = BANDS * SCALES * ROW
LAST_QUANTIZER = 2
_mantissas, _exponents = np.frexp(np.arange(4, 16388).clip(max=16383))
SCALE_ROW = ((4 * _exponents + np.floor(8 * _mantissas) - 16) * ROW).astype(np.int16)  # by a quarter of the scale


class Context(NamedTuple):
    split_row: int
    guided_row: int
    network_row: int
    last: int
    level: int  # four neighbouring cells' levels, summed
    previous_level: int  # the same for four cells under the block in the previous plane


@inline
def shape_of(cell: int) -> int:
    return cell & ((1 << FAMILY_SHIFT) - 1)


@inline
def _family_of(cell: int) -> int:
    return (cell & ((1 << GUIDED_SHIFT) - 1)) >> FAMILY_SHIFT


@inline
def is_guided(cell: int) -> int:
    return (cell >> GUIDED_SHIFT) & 1


@inline
def density_of(cell: int) -> int:
    return (cell & ((1 << LEVEL_SHIFT) - 1)) >> DENSITY_SHIFT


@inline
def _busyness(shape: int, a: int, b: int, c: int, d: int) -> int:
    quarters = (density_of(a) + density_of(b) + density_of(c) + density_of(d)) << at(LOG_AREA, shape) >> 10
    return wide(at(BUSYNESS, min(quarters, BUSYNESS.size - 1)))


@inline
def _level(a: int, b: int, c: int, d: int) -> int:
    return (a >> LEVEL_SHIFT) + (b >> LEVEL_SHIFT) + (c >> LEVEL_SHIFT) + (d >> LEVEL_SHIFT)


@inline
def _cell(canvas: Record, plane: int, x: int, y: int) -> int:
    return wide(at(canvas.cells, cell_index(plane, min(x, canvas.width - 1), min(y, canvas.height - 1))))


@routine
def context_of(canvas: Record, block: Block) -> Context:
    x, y, shape, plane = block.x, block.y, block.shape, canvas.plane
    height, width = at(HEIGHT, shape), at(WIDTH, shape)
    x0, x1, y0, y1 = x + (width >> 2), x + width - 1 - (width >> 2), y + (height >> 2), y + height - 1 - (height >> 2)
    left0, left1 = _cell(canvas, plane, x - 1, y0), _cell(canvas, plane, x - 1, y1)
    top0, top1 = _cell(canvas, plane, x0, y - 1), _cell(canvas, plane, x1, y - 1)
    if x == 0 or y == 0:  # a missing side has this shape, family 0 and the other side's outputs
        kept = -1 << GUIDED_SHIFT if x or y else 0
        if x == 0:
            left0, left1 = top0 & kept | shape, top1 & kept | shape
        if y == 0:
            top0, top1 = left0 & kept | shape, left1 & kept | shape
    left_height, top_width = at(HEIGHT, shape_of(left0)), at(WIDTH, shape_of(top0))
    sizes = 3 * (wide(left_height < height) + (left_height <= height)) + (top_width < width) + (top_width <= width)
    busyness = _busyness(shape, left0, left1, top0, top1)
    left_family, top_family = _family_of(left0), _family_of(top0)
    if plane == 0:
        split_hint = wide(x + width > canvas.width) + 2 * (y + height > canvas.height)
        last_hint = wide(left_height < height) + (top_width < width) if x or y else 3
        families, previous_level = left_family * FAMILIES + top_family, 0
    else:
        a, b = _cell(canvas, plane - 1, x0, y0), _cell(canvas, plane - 1, x1, y0)
        c, d = _cell(canvas, plane - 1, x0, y1), _cell(canvas, plane - 1, x1, y1)
        split_hint = wide(at(WIDTH, shape_of(a)) < width) + 2 * (at(HEIGHT, shape_of(a)) < height)
        under = _busyness(shape, a, b, c, d)
        last_hint = wide(under > 2) + (under > 6) + (under > 9)
        families = (left_family if height > width else top_family) * FAMILIES + _family_of(d)
        previous_level = _level(a, b, c, d)
    guided = is_guided(left0) + is_guided(top0)
    table, kind = (GUIDE_ROWS, min(plane, 1)) if canvas.has_guide else (GUIDED_ROWS, shape)
    return Context(
        SPLIT_ROWS + (shape * SPLIT_CONTEXTS + (sizes * 6 + (busyness >> 1)) * 4 + split_hint) * SHORT_ROW,
        table + (kind * GUIDED_CONTEXTS + guided) * SHORT_ROW,
        NETWORK_ROWS + (shape * NETWORK_CONTEXTS + families) * NETWORK_ROW,
        busyness * 4 + last_hint,
        _level(left0, left1, top0, top1),
        previous_level,
    )


@inline
def last_row(bank: Record, shape: int, network: int, context: Context) -> int:
    return LAST_ROWS + (at(bank.stored, SHAPE_STRIDE * shape + network) * LAST_CONTEXTS + context.last) * ROW


@routine
def mark_leaf(bank: Record, canvas: Record, block: Block, network: int, guide: int, start: int, last: int) -> None:
    """Describe a leaf, whose outputs are in the plan from `start`, in the cells that it covers."""
    count, magnitudes = 0, splat(np.int32(0), 32)
    for output in range(0, last, 32):
        outputs = where(load(LANES, 0, 32) < last - output, load(canvas.plan, start + output, 32), 0)
        count += count_ones(bitmask(outputs != 0))
        magnitudes += convert(abs(outputs), np.int32)
    magnitude = wide(total(magnitudes))
    log_area = at(LOG_AREA, block.shape)
    guided = wide(guide >= SHARP if canvas.has_guide else guide != UNGUIDED)
    cell = block.shape | at(bank.family, SHAPE_STRIDE * block.shape + network) << FAMILY_SHIFT | guided << GUIDED_SHIFT
    cell |= min(count << 10 >> log_area, 1024) << DENSITY_SHIFT | min(magnitude << 8 >> log_area, 4095) << LEVEL_SHIFT
    index = cell_index(canvas.plane, block.x, block.y)
    for row in range(at(HEIGHT, block.shape) >> 2):
        store(canvas.cells, index + row * CELL_STRIDE, splat(np.uint32(cell), 16))


# The variance tracker. An output's scale is its expected magnitude, in 1/256 of a quantum: a prior from the network,
# `last` and the neighbours, plus a weighted sum of the magnitudes just coded.


@inline
def set_priors(bank: Record, canvas: Record, shape: int, place: int, context: Context, last: int, count: int) -> None:
    """The priors of the first `count` outputs."""
    bases = (shape * ROW + wide(at(LAST_TOKEN, last))) * (MAX_OUTPUTS + 16)
    for output in range(0, count, 16):
        own = convert(load(bank.slopes, MAX_PLACES + place + output, 16), np.int32) * context.level
        previous = convert(load(bank.slopes, 2 * MAX_PLACES + place + output, 16), np.int32) * context.previous_level
        prior = convert(load(bank.slopes, place + output, 16), np.int32) + ((own + previous) >> 12)
        store(canvas.priors, output, prior + convert(load(bank.bases, bases + output, 16), np.int32))


@inline
def next_state(state: int, index: int) -> int:
    """The trellis: eight states, of which the odd ones use the odd quantizer."""
    return (state >> 1) ^ (5 * (state & 1)) ^ ((index & 1) << 1)
