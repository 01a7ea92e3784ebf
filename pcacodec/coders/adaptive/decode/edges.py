"""The edge filter: spreads the small jump that quantization leaves between two leaves over the samples beside it."""

import numpy as np

from pcacodec.coders.adaptive.decode.canvas import LANES, ORIGIN, STRIDE, cell_index, copy_rows, leaf_block
from pcacodec.coders.adaptive.decode.contexts import density_of, is_guided, shape_of
from pcacodec.coders.adaptive.model.layout import EDGE_TAPS, HEIGHT, MAX_SAMPLE, WIDTH
from pcacodec.kernels.jit import inline, kernel
from pcacodec.kernels.records import Record
from pcacodec.kernels.vector import Lanes, at, bit_length, convert, load, multiply_pairs, pick, store, where, wide

REACH = EDGE_TAPS // 2
QUIET_DENSITY, _INHERITED_DENSITY = 96, 32  # of the two leaves together
_JUMP_WEIGHTS = np.tile(np.array([1, -3, 3, -1], np.int16), 4)  # of the two samples on each side, for twice the jump
_TWO_ROWS, _FOUR_ROWS, _LEFT_HALVES, _RIGHT_HALVES = tuple(range(8)), tuple(range(16)), (0, 2, 4, 6), (1, 3, 5, 7)


@inline
def edge_class(before: int, after: int, sides: np.ndarray) -> int:
    """From the cells on either side: the leaves' lengths across the edge, and whether both have few outputs."""
    size_before = bit_length(min(at(sides, shape_of(before)), 32))
    size_after = bit_length(min(at(sides, shape_of(after)), 32))
    return 8 * (size_before - 3) + 2 * (size_after - 3) + (density_of(before) + density_of(after) < QUIET_DENSITY)


@inline
def _is_inherited(canvas: Record, before: int, after: int) -> bool:
    """Whether both leaves are little but the outside guide. Filtering its detail on every page would wear it away."""
    is_guide = canvas.has_guide & is_guided(before & after) != 0
    return is_guide and density_of(before) + density_of(after) < _INHERITED_DENSITY


@inline
def _faded(canvas: Record, doubled: Lanes) -> Lanes:
    """A jump is what the slopes on both sides do not explain. Past two quanta it fades, being more likely real."""
    jump = doubled >> 1
    limit = (2 << canvas.precision) - 1
    room = max(min(((abs(jump) - limit) >> 1) * -1 + limit, limit), 0)
    return convert(min(max(jump, room * -1), room), np.int16)


@inline
def _nudge(plane: np.ndarray, index: int, change: Lanes) -> None:
    store(plane, index, min(max(load(plane, index, 16) + ((change + 64) >> 7), -MAX_SAMPLE), MAX_SAMPLE))


@inline
def jumps_down(canvas: Record, index: int) -> Lanes:
    """The jumps across a vertical edge, in four rows."""
    plane = canvas.decoded
    upper = pick(load(plane, index - 2, 4), load(plane, index + STRIDE - 2, 4), _TWO_ROWS)
    lower = pick(load(plane, index + 2 * STRIDE - 2, 4), load(plane, index + 3 * STRIDE - 2, 4), _TWO_ROWS)
    # Picking out each column instead compiles to an SSE4a instruction, which stalls AMD's processors amid AVX.
    halves = multiply_pairs(pick(upper, lower, _FOUR_ROWS), load(_JUMP_WEIGHTS, 0, 16))
    return _faded(canvas, pick(halves, halves, _LEFT_HALVES) + pick(halves, halves, _RIGHT_HALVES))


@inline
def _jumps_across(canvas: Record, index: int) -> Lanes:
    """The jumps across a horizontal edge, in 16 columns."""
    near = load(canvas.decoded, index, 16) - load(canvas.decoded, index - STRIDE, 16)
    far = load(canvas.decoded, index + STRIDE, 16) - load(canvas.decoded, index - 2 * STRIDE, 16)
    return _faded(canvas, convert(near, np.int32) * 3 - convert(far, np.int32))


@kernel
def finish_plane(bank: Record, canvas: Record, planes: np.ndarray) -> None:
    filter_edges(bank[()], canvas[()], planes)


@inline
def filter_edges(bank: Record, canvas: Record, planes: np.ndarray) -> None:
    """Filter every leaf's left edge, then every leaf's top edge, and copy the plane to its place among the planes."""
    plane, (_, height, pitch) = canvas.decoded, planes.shape
    for leaf in range(canvas.leaf_count):
        x, top, shape, _, _ = leaf_block(canvas, leaf)
        if 0 < x < canvas.width - 1 and at(WIDTH, shape) >= canvas.least_edge:
            for y in range(top, min(top + at(HEIGHT, shape), canvas.height), 4):
                cell, index = cell_index(canvas.plane, x, y), ORIGIN + y * STRIDE + x
                left, right = wide(at(canvas.cells, cell - 1)), wide(at(canvas.cells, cell))
                if _is_inherited(canvas, left, right):
                    continue
                kind = edge_class(left, right, WIDTH)
                ramp, jumps = load(bank.ramps, kind * EDGE_TAPS, EDGE_TAPS), jumps_down(canvas, index)
                for row in range(4):
                    _nudge(plane, index + row * STRIDE - REACH, ramp * jumps[row])
    for leaf in range(canvas.leaf_count):
        x, y, shape, _, _ = leaf_block(canvas, leaf)
        is_filtered = 0 < y < canvas.height - 1 and at(HEIGHT, shape) >= canvas.least_edge
        end = min(x + at(WIDTH, shape), canvas.width) if is_filtered else 0
        while x < end:
            above = wide(at(canvas.cells, cell_index(canvas.plane, x, y - 1)))
            below = wide(at(canvas.cells, cell_index(canvas.plane, x, y)))
            kind = edge_class(above, below, HEIGHT)
            run, index = min(at(WIDTH, shape_of(above)), end - x, 16), ORIGIN + y * STRIDE + x
            jumps = where(load(LANES, 0, 16) < run, _jumps_across(canvas, index), 0)
            for tap in range(0 if _is_inherited(canvas, above, below) else EDGE_TAPS):
                _nudge(plane, index + (tap - REACH) * STRIDE, jumps * at(bank.ramps, kind * EDGE_TAPS + tap))
            x += run
    copy_rows(plane, ORIGIN, STRIDE, planes, canvas.plane * height * pitch, pitch, height, canvas.width)
