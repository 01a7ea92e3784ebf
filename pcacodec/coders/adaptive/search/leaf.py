"""The search for one leaf: quantize the networks with the best estimates, and keep the cheapest."""

import numpy as np

from pcacodec.coders.adaptive.decode.canvas import LANES, STRIDE, Block, copy_rows, corner_of, may_be_guided
from pcacodec.coders.adaptive.decode.contexts import Context, last_row, mark_leaf
from pcacodec.coders.adaptive.decode.reconstruct import place_block, synthesize
from pcacodec.coders.adaptive.model.layout import HEIGHT, WIDTH
from pcacodec.coders.adaptive.search.costs import choice_bits, estimate_shortlist, pair_squares
from pcacodec.coders.adaptive.search.effort import BIT_COST, RUN
from pcacodec.coders.adaptive.search.seen import seen_error
from pcacodec.coders.adaptive.search.trellis import (
    INFINITE,
    ZERO,
    begin,
    find_path,
    last_bits,
    price,
    set_classes,
    set_trial,
)
from pcacodec.kernels.jit import inline, routine
from pcacodec.kernels.records import Record
from pcacodec.kernels.vector import at, convert, least, load, splat, store, total, where


@inline
def _slot_of(search: Record, slot: int) -> tuple[int, int, int, int]:
    """Its network, `guided`, likely `last` and count of measured outputs."""
    fields = convert(load(search.slots, 4 * slot, 4), np.int64)
    return fields[0], fields[1], fields[2], fields[3]


@inline
def _energy_from(search: Record, slot: int, start: int) -> float:
    """Of a slot's outputs from `start` on, and of what they do not reach."""
    squares, count = splat(ZERO, 16), at(search.slots, 4 * slot + 3)
    for output in range(start, count, 16):
        values = load(search.measured, slot * RUN + output, 16)
        squares += where(load(LANES, 0, 16) < count - output, values * values, 0)
    return total(squares) + at(search.unreached, slot)


@inline
def _cheapest_slot(search: Record, slots: int) -> int:
    slot = 0
    for other in range(1, slots):
        slot = other if at(search.estimates, other) < at(search.estimates, slot) else slot
    return slot


@inline
def _quantize(
    bank: Record, analysis: Record, canvas: Record, search: Record, shape: int, context: Context, slot: int
) -> tuple[float, float, int]:
    """Put a slot's outputs in the trial, or none if that is cheaper. Returns their cost, their bits and `last`."""
    network, guided, guess, count = _slot_of(search, slot)
    row = last_row(bank, shape, network, context)
    side_bits = choice_bits(analysis, canvas, search, context, network, guided)
    empty_bits = side_bits + last_bits(analysis, search, row, 0)
    empty_cost = _energy_from(search, slot, 0) + search.bit_cost * empty_bits
    guess, reach = begin(search, slot * RUN, guess, min(count, guess + (guess >> 1) + 8))
    if reach:
        set_classes(bank, analysis, canvas, search, shape, network, context, guess, reach)
        last = find_path(analysis, search, slot * RUN, reach, row)
        squares = set_trial(search, slot * RUN, last) + _energy_from(search, slot, last)
        bits = side_bits + last_bits(analysis, search, row, last) + price(analysis, search, last)
        if squares + search.bit_cost * bits < empty_cost:
            return squares + search.bit_cost * bits, bits, last
    return empty_cost, empty_bits, 0


@routine
def code_leaf(
    bank: Record,
    analysis: Record,
    canvas: Record,
    search: Record,
    block: Block,
    context: Context,
    ways: int,
    limit: float,
) -> float:
    """Choose how to code a block as a leaf, plan it and put it on the canvas.

    Returns its cost, or INFINITE with nothing done if that is unlikely to be under `limit`.
    """
    shape, slots = block.shape, 0
    start = canvas.planned + 2 + may_be_guided(canvas)  # where its outputs will be in the plan
    for guided in range(2):
        if ways >> guided & 1:
            slots = estimate_shortlist(bank, analysis, canvas, search, shape, context, guided, slots)
    if canvas.steps_vary:
        limit *= search.bit_cost / BIT_COST  # into the block's own quanta
    best, best_bits, best_slot, best_last = INFINITE, ZERO, 0, 0
    likely = 1.04 * limit + 1  # estimates above this are not worth quantizing
    for _ in range(min(search.finalists, slots)):
        slot = _cheapest_slot(search, slots)
        if at(search.estimates, slot) > likely:
            break
        likely = min(likely, at(search.estimates, slot) + search.finalists * (0.8 + 0.02 * _slot_of(search, slot)[2]))
        store(search.estimates, slot, INFINITE)
        cost, bits, last = _quantize(bank, analysis, canvas, search, shape, context, slot)
        if cost < best:
            best, best_bits, best_slot, best_last = cost, bits, slot, last
            copy_rows(search.trial, 0, 0, canvas.plan, start, 0, 1, last)
    if best >= min(1.01 * limit, INFINITE):
        return INFINITE
    network, guided, _, _ = _slot_of(search, best_slot)
    if may_be_guided(canvas):
        plan(canvas, guided * search.guide)
    plan(canvas, network)
    plan(canvas, best_last)
    canvas.planned += best_last
    mark_leaf(bank, canvas, block, network, guided * search.guide, start, best_last)
    synthesize(bank, canvas, shape, network, guided, start, best_last)
    place_block(canvas, block)
    error, worst = squared_error(canvas, search, block)
    search.missed_detail = error > 0.25 * at(HEIGHT, shape) * at(WIDTH, shape) + 2 or worst > 20
    if canvas.steps_vary:
        error = seen_error(canvas, search, block)
    return error + BIT_COST * (best_bits + search.leaf_bits)


@inline
def plan(canvas: Record, value: int) -> None:
    store(canvas.plan, canvas.planned, value)
    canvas.planned += 1


@routine
def squared_error(canvas: Record, search: Record, block: Block) -> tuple[float, float]:
    """Of the part of a block that is within the tile, and of its worst pair of samples, in squared quanta."""
    height = min(at(HEIGHT, block.shape), canvas.height - block.y)
    width = min(at(WIDTH, block.shape), canvas.width - block.x)
    squares = worst = splat(ZERO, 8)
    for column in range(0, width, 16):
        within, index = load(LANES, 0, 16) < width - column, corner_of(block) + column
        for _ in range(height):
            pairs = pair_squares(where(within, load(search.source, index, 16) - load(canvas.decoded, index, 16), 0))
            squares, worst = squares + pairs, max(worst, pairs)
            index += STRIDE
    scale = search.per_quantum * search.per_quantum
    return total(squares) * scale, least(worst * -1) * -scale
