"""An adviser's inputs: the block's border, and the texture and leaves of areas beside it and under it."""

import numpy as np

from pcacodec.coders.adaptive.decode.canvas import LANES, ORIGIN, STRIDE, Block, cell_index
from pcacodec.coders.adaptive.decode.contexts import LEVEL_SHIFT, density_of, shape_of
from pcacodec.coders.adaptive.decode.steps import scale_of
from pcacodec.coders.adaptive.model.advisers import FIRST_PLANE_INPUTS, LOG_BITS, MAX_INPUTS
from pcacodec.coders.adaptive.model.layout import FINEST, HEIGHT, WIDTH
from pcacodec.kernels.jit import inline, routine
from pcacodec.kernels.records import Record
from pcacodec.kernels.vector import (
    Lanes,
    at,
    convert,
    load,
    multiply_pairs,
    reinterpret,
    splat,
    store,
    total,
    where,
    wide,
)

_GROUP = 8  # inputs come in groups: one of facts, four of the border, and one for each area
_BORDER_GROUP, _AREA_GROUP = 1, 5
_BORDER_INPUTS = (_AREA_GROUP - _BORDER_GROUP) * _GROUP
_DEPTH = 4  # in cells, to which the outer areas reach
_KNEE_BITS = 3  # `_squash` is about linear up to 2**3
_INNER = np.tile(np.array([1, 1, 1, 0], np.int16), 4)  # the columns whose next one is in the same cell

Span = tuple[int, int]  # of cells: the first, and the one after the last


@inline
def octaves(values: Lanes) -> Lanes:
    """The logarithm of integers from 1 to 2**24: exact at powers of two, and straight between them.

    A float holds such an integer exactly, as an exponent and the bits after the first.
    """
    return (reinterpret(convert(values, np.float32), np.int32) >> (23 - LOG_BITS)) - (127 << LOG_BITS)


@inline
def _squash(values: Lanes) -> Lanes:
    sizes = (octaves(abs(values) + (1 << _KNEE_BITS)) - (_KNEE_BITS << LOG_BITS)) >> 1
    return convert(where(values < 0, sizes * -1, sizes), np.int16)


@routine
def see_surroundings(canvas: Record, block: Block) -> None:
    """Set the canvas's inputs. Its first border must be the block's."""
    step = scale_of(canvas, block) >> 3 if canvas.steps_vary else 0
    height, width = at(HEIGHT, block.shape), at(WIDTH, block.shape)
    places = (
        canvas.plane,
        wide(block.x & width > 0),
        wide(block.y & height > 0),
        wide(block.right > 0),
        wide(block.down > 0),
    )
    store(canvas.measures, 0, splat(np.int32(0), _GROUP))
    store(canvas.measures, 0, step)
    for place in range(len(places)):
        store(canvas.measures, 1 + place, 32 * places[place])
    _measure_border(canvas, block)
    _measure_areas(canvas, block)
    for index in range(0, MAX_INPUTS, _GROUP):
        is_set = canvas.plane > 0 or index < FIRST_PLANE_INPUTS
        store(canvas.inputs, index, _squash(load(canvas.measures, index, _GROUP) * wide(is_set)))


@inline
def _measure_border(canvas: Record, block: Block) -> None:
    """At eight places along each side: the inner line, and how it differs from the outer."""
    height, width, first = at(HEIGHT, block.shape), at(WIDTH, block.shape), _BORDER_GROUP * _GROUP
    for place in range(_GROUP):
        above, left = 4 + (3 * width * (2 * place + 1) >> 5), 4 + 3 * width + 2 * (3 * height * (2 * place + 1) >> 5)
        for side, (inner, outer) in enumerate(((above, above + (3 * width >> 1)), (left + 1, left))):
            value = wide(at(canvas.border, inner))
            index, shift = first + 2 * side * _GROUP + place, FINEST - canvas.precision
            store(canvas.measures, index, value << shift >> 4)
            store(canvas.measures, index + _GROUP, value - at(canvas.border, outer) << shift >> 3)
    # A border and its negative call for the same choices, so only one of the two need be learned.
    contrast = total(load(canvas.measures, first, _GROUP) - load(canvas.measures, first + 2 * _GROUP, _GROUP))
    store(canvas.measures, first, load(canvas.measures, first, _BORDER_INPUTS) * (-1 if contrast < 0 else 1))


@inline
def _measure_areas(canvas: Record, block: Block) -> None:
    y, x, height, width = block.y >> 2, block.x >> 2, at(HEIGHT, block.shape) >> 2, at(WIDTH, block.shape) >> 2
    rows, above, columns, beside = (y, y + height), (y - 1, y), (x, x + width), (x - 1, x)
    upper, lower = (y, y + (height + 1 >> 1)), (y + (height >> 1), y + height)
    left, right = (x, x + (width + 1 >> 1)), (x + (width >> 1), x + width)
    past_right = (x + width, x + width + min(block.right >> 2, width + 1 >> 1))
    past_bottom = (y + height, y + height + min(block.down >> 2, height + 1 >> 1))
    own = (
        (above, left),
        (above, right),
        (upper, beside),
        (lower, beside),
        (above, beside),
        (above, past_right),
        (past_bottom, beside),
        ((y - _DEPTH, y - 1), columns),
        (rows, (x - _DEPTH, x - 1)),
    )
    under = ((upper, left), (upper, right), (lower, left), (lower, right), (above, columns), (rows, beside))
    for area in range(len(own)):
        _measure_area(canvas, _AREA_GROUP + area, own[area][0], own[area][1], False)
    for area in range(len(under) if canvas.plane else 0):
        _measure_area(canvas, _AREA_GROUP + len(own) + area, under[area][0], under[area][1], True)


@inline
def _measure_area(canvas: Record, group: int, rows: Span, columns: Span, is_under: bool) -> None:
    """Its mean texture in four directions, and the leaf at its middle; or zeros, if no whole cell is in the tile."""
    top, bottom = max(rows[0], 0), min(rows[1], canvas.height >> 2)
    left, right = max(columns[0], 0), min(columns[1], canvas.width >> 2)
    if top >= bottom or left >= right:
        store(canvas.measures, group * _GROUP, splat(np.int32(0), _GROUP))
        return
    precision = canvas.guide_precision if is_under else canvas.precision
    share = np.uint32(1 << 16) // np.uint32((bottom - top) * (right - left))
    place = ORIGIN + 4 * (top * STRIDE + left), bottom - top, right - left
    textures = _textures(canvas.guides, *place) if is_under else _textures(canvas.decoded, *place)
    for direction in range(len(textures)):
        store(canvas.measures, group * _GROUP + direction, textures[direction] * wide(share) >> 12 + precision)
    cell = wide(at(canvas.cells, cell_index(canvas.plane - is_under, 2 * (left + right) - 1, 2 * (top + bottom) - 1)))
    facts = (density_of(cell), cell >> LEVEL_SHIFT, 2 * at(HEIGHT, shape_of(cell)), 2 * at(WIDTH, shape_of(cell)))
    for fact in range(len(facts)):
        store(canvas.measures, group * _GROUP + 4 + fact, facts[fact])


@inline
def _textures(plane: np.ndarray, corner: int, rows: int, columns: int) -> tuple[int, int, int, int]:
    """The sums of the differences in each direction, within each of these cells."""
    across = down = falling = rising = splat(np.int32(0), 8)
    for x in range(0, 4 * columns, 16):
        counted = where(load(LANES, 0, 16) < 4 * columns - x, load(_INNER, 0, 16), 0)
        for row in range(rows):
            for line in range(3):
                index = corner + (4 * row + line) * STRIDE + x
                a, b = load(plane, index, 16), load(plane, index + 1, 16)
                c, e = load(plane, index + STRIDE, 16), load(plane, index + STRIDE + 1, 16)
                across += multiply_pairs(abs(a - b), counted)
                down += multiply_pairs(abs(a - c), counted)
                falling += multiply_pairs(abs(a - e), counted)
                rising += multiply_pairs(abs(b - c), counted)
    return wide(total(across)), wide(total(down)), wide(total(falling)), wide(total(rising))
