"""How to split each root: the likely ways are coded against decoded neighbours, and the cheapest is kept."""

from typing import Protocol

import numpy as np

from pcacodec.coders.adaptive.decode.advice import advise
from pcacodec.coders.adaptive.decode.canvas import (
    BLOCK_STRIDE,
    CELL_STRIDE,
    STRIDE,
    Block,
    cell_index,
    child_of,
    copy_rows,
    corner_of,
    has_part,
    root_at,
    within_tile,
)
from pcacodec.coders.adaptive.decode.contexts import Context, context_of
from pcacodec.coders.adaptive.model.advisers import ADVICE, ON_SPLIT
from pcacodec.coders.adaptive.model.layout import HEIGHT, LEAF, MAX_NETWORKS, ROOT_SIDE, SMALLEST, UNGUIDED, WIDTH
from pcacodec.coders.adaptive.search.analysis import NEVER, SCORES
from pcacodec.coders.adaptive.search.costs import WITH_GUIDE, set_targets
from pcacodec.coders.adaptive.search.effort import BIT_COST, GUIDED_BIT_COST, ROOT_CELLS, SAVED_CELLS
from pcacodec.coders.adaptive.search.guides import sum_guided_textures
from pcacodec.coders.adaptive.search.leaf import code_leaf, plan, squared_error
from pcacodec.coders.adaptive.search.shortlist import score_choices, sum_textures
from pcacodec.coders.adaptive.search.surcharges import set_surcharges
from pcacodec.coders.adaptive.search.trellis import INFINITE
from pcacodec.kernels.jit import inline, kernel, routine
from pcacodec.kernels.records import Record
from pcacodec.kernels.vector import Lanes, at, bit_length, bitmask, least, load, splat, store, where, wide

_SPLIT_BITS = np.array([1, 2, 4, 8], np.int32)


class Observer(Protocol):
    """Compiled methods through which a caller learns what the search finds. Without one, their calls compile away."""

    def visit(
        self, bank: Record, analysis: Record, canvas: Record, search: Record, shape: int, context: Context, guided: int
    ) -> int:
        """See a block that was just scored. A mark other than 0 asks for the cost of every way to split it."""

    def learn_cost(self, mark: int, split: int, cost: float) -> None: ...


@kernel
def search_roots(
    bank: Record, analysis: Record, adviser: Record | None, canvas: Record, search: Record, first: int, count: int
) -> int:
    """Add some roots, in reading order, to the plan of the search's source, and put what they decode to on the canvas.

    Returns their error in squared quanta. It is whole, so that its sum is the same in any order.
    """
    if adviser is None:
        return search_observed(bank[()], analysis[()], None, canvas[()], search[()], first, count, None)
    return search_observed(bank[()], analysis[()], adviser[()], canvas[()], search[()], first, count, None)


@inline
def search_observed(
    bank: Record,
    analysis: Record,
    adviser: Record | None,
    canvas: Record,
    search: Record,
    first: int,
    count: int,
    observer: Observer | None,
) -> int:
    bit_cost = GUIDED_BIT_COST if canvas.has_guide else BIT_COST
    store(search.surcharges, 0, splat(np.float32(0), ADVICE))
    columns, error = (canvas.width + ROOT_SIDE - 1) // ROOT_SIDE, 0
    for number in range(first, first + count):
        root = root_at(number % columns * ROOT_SIDE, number // columns * ROOT_SIDE)
        search.per_quantum, search.bit_cost = 1 / (1 << canvas.precision), bit_cost  # nothing passes from root to root
        sum_textures(search, search.source, corner_of(root), UNGUIDED)
        if canvas.has_guide:
            sum_guided_textures(canvas, search, root)
        _search_block(bank, analysis, adviser, canvas, search, observer, root, wide(0), INFINITE)
        error += wide(squared_error(canvas, search, root)[0])
    return error


@routine
def _search_block(
    bank: Record,
    analysis: Record,
    adviser: Record | None,
    canvas: Record,
    search: Record,
    observer: Observer | None,
    block: Block,
    depth: int,
    limit: float,
) -> float:
    """Plan a block and return its cost, or give up and return INFINITE if it cannot cost less than `limit`."""
    block = within_tile(canvas, block)
    context, ways = context_of(canvas, block), set_targets(canvas, search, block)
    for guided in range(2):
        if ways >> guided & 1:
            score_choices(analysis, canvas, search, block, context, guided)
    if adviser is not None:
        advise(bank, adviser, canvas, block)
        set_surcharges(bank, analysis, canvas, search, block.shape, context)
    scored = wide(ways & WITH_GUIDE != 0)
    mark = 0 if observer is None else observer.visit(bank, analysis, canvas, search, block.shape, context, scored)
    if block.shape == SMALLEST:
        return code_leaf(bank, analysis, canvas, search, block, context, ways, limit)
    doubts = _doubts(analysis, search, context, scored)
    untried = bitmask(doubts < INFINITE) if mark else _likely_splits(search, doubts)
    split_bits = load(analysis.bits, context.split_row, 4) + load(search.surcharges, ON_SPLIT, 4)
    start = end = canvas.planned  # the best plan so far
    best, on_canvas = INFINITE if mark else limit, False
    while untried:
        split = LEAF if untried & 1 else _least_doubted(doubts, untried)  # a leaf goes while its targets are still set
        untried ^= 1 << split
        if on_canvas:
            _save(canvas, search, block, depth)
        canvas.planned = end
        plan(canvas, split)
        cost, bound = BIT_COST * split_bits[split], INFINITE if mark else best
        if split == LEAF:
            cost += code_leaf(bank, analysis, canvas, search, block, context, ways, bound - cost)
            if not untried and cost < INFINITE and search.missed_detail:
                untried = 1 << _least_doubted(doubts, ~1)
        for part in range(0 if split == LEAF else 4):
            if cost < bound and has_part(canvas, block, split, part):
                child = child_of(block, split, part)
                cost += _search_block(bank, analysis, adviser, canvas, search, observer, child, depth + 1, bound - cost)
        if observer is not None and mark:
            observer.learn_cost(mark, split, cost)
        on_canvas = cost < best
        if on_canvas:
            best, end = cost, _move_plan(canvas, end, start)
    canvas.planned = end
    if end > start and not on_canvas:
        _restore(canvas, search, block, depth)
    return best if end > start else INFINITE


@inline
def _doubts(analysis: Record, search: Record, context: Context, guided: int) -> Lanes:
    """Each split's score, negated; INFINITE for one that cannot occur."""
    scores = load(search.scores, guided * SCORES + MAX_NETWORKS, 4)
    scores = where(load(_SPLIT_BITS, 0, 4) == 1 << LEAF, scores + search.leaf_bias, scores)
    return where(load(analysis.bits, context.split_row, 4) < NEVER, min(scores * -1, NEVER), INFINITE)


@inline
def _likely_splits(search: Record, doubts: Lanes) -> int:
    """As bits. Where a leaf is unlikely, all the other ways lead deep: those are slow to try, and differ little."""
    doubts -= least(doubts)
    margin = max(search.split_margin - np.float32(0.3) * doubts[LEAF], np.float32(0))
    return bitmask(doubts <= margin) | (doubts[LEAF] < search.split_margin + search.leaf_margin)


@inline
def _move_plan(canvas: Record, source: int, target: int) -> int:
    """Move the plan's tail down, and return where it then ends."""
    for index in range(canvas.planned - source if source > target else 0):
        store(canvas.plan, target + index, at(canvas.plan, source + index))
    return target + canvas.planned - source


@inline
def _least_doubted(doubts: Lanes, among: int) -> int:
    doubts = where(load(_SPLIT_BITS, 0, 4) & among != 0, doubts, INFINITE)
    return bit_length(bitmask(doubts == least(doubts))) - 1


@inline
def _save(canvas: Record, search: Record, block: Block, depth: int) -> None:
    height, width, cell = at(HEIGHT, block.shape), at(WIDTH, block.shape), cell_index(canvas.plane, block.x, block.y)
    copy_rows(canvas.decoded, corner_of(block), STRIDE, search.saved, depth * BLOCK_STRIDE, width, height, width)
    copy_rows(canvas.cells, cell, CELL_STRIDE, search.saved_cells, depth * SAVED_CELLS, ROOT_CELLS, height >> 2, 1)


@inline
def _restore(canvas: Record, search: Record, block: Block, depth: int) -> None:
    height, width, cell = at(HEIGHT, block.shape), at(WIDTH, block.shape), cell_index(canvas.plane, block.x, block.y)
    copy_rows(search.saved, depth * BLOCK_STRIDE, width, canvas.decoded, corner_of(block), STRIDE, height, width)
    copy_rows(search.saved_cells, depth * SAVED_CELLS, ROOT_CELLS, canvas.cells, cell, CELL_STRIDE, height >> 2, 1)
