"""The search for one leaf: estimate each shortlisted network's cost, quantize the finalists, and keep the cheapest."""

import numpy as np

from pcacodec.coders.adaptive.analysis import SCORES
from pcacodec.coders.adaptive.canvas import BLOCK_STRIDE, LANES, STRIDE, Block, copy_rows, corner_of
from pcacodec.coders.adaptive.contexts import Context, last_row, mark_leaf
from pcacodec.coders.adaptive.effort import BIT_COST, RUN
from pcacodec.coders.adaptive.layout import HEIGHT, LAST_TOKEN, LOG_AREA, MAX_NETWORKS, MAX_OUTPUTS, WIDTH
from pcacodec.coders.adaptive.reconstruct import place_block, prefetch_network, prepare, synthesize
from pcacodec.coders.adaptive.shortlist import rough_log2
from pcacodec.coders.adaptive.trellis import INFINITE, ZERO, begin, find_path, price, set_classes, set_trial
from pcacodec.kernels.jit import inline, routine
from pcacodec.kernels.matrix import multiply_16
from pcacodec.kernels.records import Record
from pcacodec.kernels.vector import (
    Lanes,
    at,
    bit_length,
    bitmask,
    convert,
    least,
    load,
    multiply_pairs,
    prefetch,
    slide,
    splat,
    store,
    total,
    where,
    wide,
)

AS_IT_IS, WITH_GUIDE = 1, 2  # the ways to try a block, as bits
_LEAST_SHARE = 80  # a guide's share, in 1/4096, below which it changes nothing worth trying
_LAST_BITS = np.log2(np.arange(MAX_OUTPUTS) + 2).astype(np.float32)  # roughly, for choosing an estimate's last
_NUMBERS = np.arange(SCORES, dtype=np.int32)


@inline
def _squares(values: Lanes) -> Lanes:
    return convert(multiply_pairs(values, values), np.float32)


@routine
def set_targets(canvas: Record, search: Record, block: Block) -> int:
    """Prepare a block and subtract its offsets from the source. Returns the ways in which it is worth trying."""
    share = prepare(canvas, block, canvas.plane > 0)
    height, width = at(HEIGHT, block.shape), at(WIDTH, block.shape)
    area, target = height * width, search.target
    copy_rows(search.source, corner_of(block), STRIDE, search.residual, 0, width, height, width)
    for index in range(0, area, 32):
        store(target, index, load(search.residual, index, 32) - load(canvas.offsets, index, 32))
    if abs(share) < _LEAST_SHARE:
        return AS_IT_IS
    saving = plain_sum = guided_sum = splat(ZERO, 16)
    for index in range(0, area, 16):
        rest = load(search.residual, index, 16) - load(canvas.offsets, BLOCK_STRIDE + index, 16)
        store(target, BLOCK_STRIDE + index, rest)
        plain, guided = convert(load(target, index, 16), np.float32), convert(rest, np.float32)
        saving += plain * plain - guided * guided
        plain_sum += plain
        guided_sum += guided
    if search.both_ways:
        return AS_IT_IS | WITH_GUIDE
    return WITH_GUIDE if total(saving) * area > total(plain_sum) ** 2 - total(guided_sum) ** 2 else AS_IT_IS


@inline
def set_residual(canvas: Record, search: Record, guided: int, area: int) -> float:
    """Subtract the prediction on the canvas from the block, and return what is left, in squared quanta."""
    squares = splat(ZERO, 16)
    for index in range(0, area, 32):
        start = guided * BLOCK_STRIDE + index
        residual = load(search.target, start, 32) + load(canvas.offsets, start, 32) - load(canvas.block, index, 32)
        store(search.residual, index, residual)
        squares += _squares(where(load(LANES, 0, 32) < area, residual, 0))
    return total(squares) * search.per_quantum * search.per_quantum


@inline
def _side_bits(analysis: Record, canvas: Record, context: Context, network: int, guided: int) -> float:
    flag = at(analysis.bits, context.guided_row + guided) if canvas.plane else ZERO
    return flag + at(analysis.bits, context.network_row + network)


@routine
def estimate(
    bank: Record,
    analysis: Record,
    canvas: Record,
    search: Record,
    shape: int,
    context: Context,
    network: int,
    guided: int,
    slot: int,
) -> float:
    """Measure a network's outputs into a slot, for as long as they are worth coding, and estimate their cost."""
    area, number = 1 << at(LOG_AREA, shape), 64 * shape + network
    synthesize(bank, canvas, shape, network, guided, 0, 0)
    energy = unreached = set_residual(canvas, search, guided, area)
    count = last = 0
    reached = running = saving = best = ZERO
    while count < at(bank.outputs, shape):
        sums = multiply_16(analysis.weights, at(analysis.masks_at, number) + count * area, search.residual, 0, area)
        outputs = (
            convert(sums, np.float32) * load(analysis.norms, at(bank.place, number) + count, 16) * search.per_quantum
        )
        store(search.measured, slot * RUN + count, outputs)
        sizes, squares = abs(outputs), outputs * outputs
        # What each output adds to the cost, beyond its square, if it is dropped and if it is coded.
        as_zero = (sizes * 0.53 + 0.35) * BIT_COST
        as_index = (
            (convert(rough_log2(max(sizes * 0.6, 1)), np.float32) * (1.3 / 2**23) + 2.8) * BIT_COST - squares + 0.24
        )
        costs = min(as_zero, as_index)
        costs += slide(costs, -1)
        costs += slide(costs, -2)
        costs += slide(costs, -4)
        costs += slide(costs, -8) + running
        running = costs[15]
        ends = where(as_index < as_zero, costs + load(_LAST_BITS, count, 16) * BIT_COST, INFINITE)
        if least(ends) < best:
            best = least(ends)
            last = count + bit_length(bitmask(ends == best))
            saving = best - at(_LAST_BITS, last - 1) * BIT_COST
        count += 16
        reached += total(squares)
        unreached = max(energy - reached, ZERO) if count < area else ZERO
        if unreached < 3 or (count > 2 * last + 6 and unreached < 0.5 * (area - count)):
            break
    row = last_row(bank, shape, network, context)
    cost = min(saving + BIT_COST * at(analysis.bits, row + at(LAST_TOKEN, last)), BIT_COST * at(analysis.bits, row))
    for field, value in enumerate((network, guided, last, min(count, at(bank.outputs, shape)))):
        store(search.slots, 4 * slot + field, value)
    store(search.unreached, slot, unreached)
    return reached + unreached + cost + BIT_COST * _side_bits(analysis, canvas, context, network, guided)


@inline
def _estimate_shortlist(
    bank: Record, analysis: Record, canvas: Record, search: Record, shape: int, context: Context, guided: int, slot: int
) -> int:
    """Estimate the best-scoring networks into the slots from `slot` on, and return the next free one."""
    numbers, nowhere = load(_NUMBERS, 0, SCORES), 1 << 30
    keys = convert(min(max(load(search.scores, guided * SCORES, SCORES), -1000), 1000) * -256, np.int32) << 6 | numbers
    keys = where(numbers < min(at(bank.networks, shape), MAX_NETWORKS), keys, nowhere)
    limit = min((least(keys) | 63) + wide(search.network_margin * (256 << 6)), nowhere - 1)
    end = slot
    while end < slot + search.shortlist and least(keys) <= limit:
        network = least(keys) & 63
        keys = where(numbers != network, keys, nowhere)
        store(search.slots, 4 * end, network)
        end += 1
        prefetch_network(bank, shape, network, 0)
        prefetch(analysis.norms, at(bank.place, 64 * shape + network))
        prefetch(analysis.bits, last_row(bank, shape, network, context))
        for line in range(0, 512, 64):
            prefetch(analysis.weights, at(analysis.masks_at, 64 * shape + network) + line)
    for one in range(slot, end):
        network = wide(at(search.slots, 4 * one))
        store(search.estimates, one, estimate(bank, analysis, canvas, search, shape, context, network, guided, one))
    return end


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
    row, side_bits = last_row(bank, shape, network, context), _side_bits(analysis, canvas, context, network, guided)
    empty_bits = side_bits + at(analysis.bits, row)
    empty_cost = _energy_from(search, slot, 0) + BIT_COST * empty_bits
    guess, reach = begin(search, slot * RUN, guess, min(count, guess + (guess >> 1) + 8))
    if reach:
        set_classes(bank, analysis, canvas, search, shape, network, context, guess, reach)
        last = find_path(analysis, search, slot * RUN, reach, row)
        squares = set_trial(search, slot * RUN, last) + _energy_from(search, slot, last)
        bits = side_bits + at(analysis.bits, row + at(LAST_TOKEN, last)) + price(analysis, search, last)
        if squares + BIT_COST * bits < empty_cost:
            return squares + BIT_COST * bits, bits, last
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
    start = canvas.planned + 2 + (canvas.plane > 0)  # where its outputs will be in the plan
    for guided in range(2):
        if ways >> guided & 1:
            slots = _estimate_shortlist(bank, analysis, canvas, search, shape, context, guided, slots)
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
    if canvas.plane:
        plan(canvas, guided)
    plan(canvas, network)
    plan(canvas, best_last)
    canvas.planned += best_last
    mark_leaf(bank, canvas, block, network, guided, start, best_last)
    synthesize(bank, canvas, shape, network, guided, start, best_last)
    place_block(canvas, block)
    search.leaf_error = squared_error(canvas, search, block)
    return search.leaf_error + BIT_COST * (best_bits + search.leaf_bits)


@inline
def _slot_of(search: Record, slot: int) -> tuple[int, int, int, int]:
    fields = convert(load(search.slots, 4 * slot, 4), np.int64)
    return fields[0], fields[1], fields[2], fields[3]


@inline
def plan(canvas: Record, value: int) -> None:
    store(canvas.plan, canvas.planned, value)
    canvas.planned += 1


@routine
def squared_error(canvas: Record, search: Record, block: Block) -> float:
    """Of the part of a block that is within the tile, in squared quanta."""
    height = min(at(HEIGHT, block.shape), canvas.height - block.y)
    width = min(at(WIDTH, block.shape), canvas.width - block.x)
    squares = splat(ZERO, 8)
    for column in range(0, width, 16):
        within, index = load(LANES, 0, 16) < width - column, corner_of(block) + column
        for _ in range(height):
            squares += _squares(where(within, load(search.source, index, 16) - load(canvas.decoded, index, 16), 0))
            index += STRIDE
    return total(squares) * search.per_quantum * search.per_quantum
