"""Scores a block's networks and splits with a small network, so that the search need try only the likely ones."""

import numpy as np

from pcacodec.coders.adaptive.decode.canvas import BLOCK_STRIDE, BORDER_STRIDE, LANES, STRIDE, Block
from pcacodec.coders.adaptive.decode.contexts import Context
from pcacodec.coders.adaptive.decode.reconstruct import border_length
from pcacodec.coders.adaptive.model.layout import HEIGHT, LOG_AREA, MAX_NETWORKS, ROOT_SIDE, SHARP, UNGUIDED, WIDTH
from pcacodec.coders.adaptive.search.analysis import HIDDEN, MAX_FEATURES, SCORES, TEXTURES, UNIT
from pcacodec.coders.adaptive.search.effort import CORNERS, ROOT_CELLS
from pcacodec.kernels.jit import inline, routine
from pcacodec.kernels.matrix import multiply_16, multiply_64
from pcacodec.kernels.records import Record
from pcacodec.kernels.vector import Lanes, at, convert, gather, load, pick, reinterpret, splat, store, total

SCORE_PER_BIT = 0.6  # how much a choice's own bits lower its score
_EVEN, _ODD = tuple(range(0, 32, 2)), tuple(range(1, 32, 2))
_DIRECTIONS = np.array([[0, 1], [0, STRIDE], [0, STRIDE + 1], [1, STRIDE]])  # the two samples of each difference


@routine
def sum_textures(search: Record, source: np.ndarray, start: int, guide: int) -> None:
    """Tabulate, for the root at `start`, running sums of its differences in four directions."""
    for row in range(ROOT_CELLS):
        corner = start + 4 * row * STRIDE
        for direction in range(4):
            first, second = corner + at(_DIRECTIONS, 2 * direction), corner + at(_DIRECTIONS, 2 * direction + 1)
            left, right = _differences(source, first, second), _differences(source, first + 32, second + 32)
            store(search.cell_sums, ROOT_CELLS * direction, pick(left, right, _EVEN) + pick(left, right, _ODD))
        running = splat(np.int32(0), 4)
        for column in range(ROOT_CELLS):
            running += gather(search.cell_sums, load(LANES, 0, 4) * ROOT_CELLS + column)
            above = 4 * (CORNERS * (CORNERS * guide + row) + column + 1)
            store(search.sums, above + 4 * CORNERS, running + load(search.sums, above, 4))


@inline
def _differences(source: np.ndarray, first: int, second: int) -> Lanes:
    """Absolute differences summed over 4 rows and 2 columns, 16 times across."""
    sums = splat(np.int16(0), 32)
    for row in range(4):
        sums += abs(load(source, first + row * STRIDE, 32) - load(source, second + row * STRIDE, 32))
    pairs = reinterpret(sums, np.uint32)
    return convert((pairs & 0xFFFF) + (pairs >> 16), np.int32)


@inline
def rough_log2(values: Lanes) -> Lanes:
    """Of positive floats, in 1 / 2**23: exact at powers of two, and straight between them."""
    return reinterpret(values, np.int32) - (127 << 23)


@inline
def _squash(values: Lanes) -> Lanes:
    return convert(rough_log2(abs(values) + 1) >> 16, np.int16)  # 2**7 is UNIT


@inline
def _first_sum(block: Block, guide: int) -> int:
    return 4 * CORNERS * CORNERS * guide + CORNERS * (block.y & (ROOT_SIDE - 1)) + (block.x & (ROOT_SIDE - 1))


@inline
def _sums_within(search: Record, start: int, down: int, across: int) -> Lanes:
    outer = load(search.sums, start, 4) + load(search.sums, start + down + across, 4)
    return outer - load(search.sums, start + down, 4) - load(search.sums, start + across, 4)


@inline
def texture_of(search: Record, block: Block, guide: int) -> int:
    """The sum of the differences in all four directions, in what a guide leaves of the block."""
    down, across = CORNERS * at(HEIGHT, block.shape), at(WIDTH, block.shape)
    return total(_sums_within(search, _first_sum(block, guide), down, across))


@inline
def _set_textures(search: Record, block: Block, guide: int) -> None:
    rows, columns = at(HEIGHT, block.shape) >> 2, at(WIDTH, block.shape) >> 2
    down, across = 4 * CORNERS * max(rows >> 1, 1), 4 * max(columns >> 1, 1)
    first = _first_sum(block, guide)
    for quarter in range(4):
        start = first + (quarter >> 1) * 4 * CORNERS * (rows >> 1) + (quarter & 1) * 4 * (columns >> 1)
        store(search.textures, 4 * quarter, _sums_within(search, start, down, across))
    # A quarter of a quantum a sample is 1.
    scale = search.per_quantum * np.float32(4 * CORNERS) / np.float32(down * across)
    store(search.features, 0, _squash(convert(load(search.textures, 0, 16), np.float32) * scale))


@inline
def _scaled(scales: np.ndarray, shape: int, index: int, sums: Lanes) -> Lanes:
    count = scales.shape[2]
    start = 2 * count * shape + index
    return convert(sums, np.float32) * load(scales, start, 16) + load(scales, start + count, 16)


@inline
def prior_bits(analysis: Record, context: Context, index: int) -> Lanes:
    """The bits of 16 of the choices that are scored."""
    bits = load(analysis.bits, context.network_row + index, 16)
    if index == SCORES - 16:
        return pick(bits, load(analysis.bits, context.split_row, 16), _NETWORKS_THEN_SPLITS)
    return bits


_NETWORKS_THEN_SPLITS = (*range(MAX_NETWORKS % 16), 16, CORNERS, 18, 19)


@routine
def score_choices(
    analysis: Record, canvas: Record, search: Record, block: Block, context: Context, guided: int
) -> None:
    """Fill one of the search's rows of scores, from the border and target that are set."""
    shape, weights, offsets = block.shape, analysis.weights, analysis.shortlister_at
    length, area, count = border_length(shape), 1 << at(LOG_AREA, shape), at(analysis.features, shape)
    _set_textures(search, block, search.guide if guided and search.guide >= SHARP else UNGUIDED)
    for feature in range(0, count, 16):
        start = at(offsets, 4 * shape) + feature * ((length + 7) & -8)
        sums = multiply_16(weights, start, canvas.border, guided * BORDER_STRIDE, length)
        sums += multiply_16(
            weights, at(offsets, 4 * shape + 1) + feature * area, search.target, guided * BLOCK_STRIDE, area
        )
        scales = load(analysis.feature_scales, shape * MAX_FEATURES + feature, 16) * search.per_quantum
        store(search.features, TEXTURES + feature, _squash(convert(sums, np.float32) * scales))
    for unit in range(0, HIDDEN, 16):
        start = at(offsets, 4 * shape + 2) + unit * (TEXTURES + count)
        sums = multiply_16(weights, start, search.features, 0, TEXTURES + count)
        values = min(max(_scaled(analysis.hidden_scales, shape, unit, sums) * UNIT, 0), 32767)
        store(search.hidden, unit, convert(convert(values, np.int32), np.int16))
    scores = multiply_64(weights, at(offsets, 4 * shape + 3), SCORES, search.hidden, HIDDEN, 0)
    for part in range(4):
        own = _scaled(analysis.score_scales, shape, 16 * part, scores[part])
        store(
            search.scores, guided * SCORES + 16 * part, own - prior_bits(analysis, context, 16 * part) * SCORE_PER_BIT
        )
