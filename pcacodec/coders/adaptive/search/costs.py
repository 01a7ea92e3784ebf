"""A quick estimate of what a block would cost with each network on its shortlist."""

import numpy as np

from pcacodec.coders.adaptive.decode.canvas import (
    BLOCK_STRIDE,
    LANES,
    STRIDE,
    Block,
    copy_rows,
    corner_of,
    may_be_guided,
)
from pcacodec.coders.adaptive.decode.contexts import Context, last_row
from pcacodec.coders.adaptive.decode.reconstruct import predict, prefetch_network, prepare
from pcacodec.coders.adaptive.model.advisers import ON_GUIDED, ON_NETWORK
from pcacodec.coders.adaptive.model.layout import (
    FIRST_PLANE,
    HEIGHT,
    LOG_AREA,
    MAX_NETWORKS,
    MAX_OUTPUTS,
    SHAPE_STRIDE,
    UNGUIDED,
    WIDTH,
)
from pcacodec.coders.adaptive.search.analysis import SCORES
from pcacodec.coders.adaptive.search.effort import RUN
from pcacodec.coders.adaptive.search.guides import best_guide
from pcacodec.coders.adaptive.search.seen import weigh_block
from pcacodec.coders.adaptive.search.shortlist import rough_log2
from pcacodec.coders.adaptive.search.trellis import INFINITE, ZERO, last_bits
from pcacodec.kernels.jit import inline, routine
from pcacodec.kernels.matrix import multiply_16, running_sums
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
    splat,
    store,
    total,
    where,
    wide,
)

AS_IT_IS, WITH_GUIDE = 1, 2  # the ways to try a block, as bits
_LEAST_SHARE = 80  # a guide's share, in 1/4096, below which it changes nothing worth trying
# Where steps vary, what the latest 16 masks do not reach is finer than they are, and counts a little less.
_UNREACHED_SHARE = np.float32(0.8 / 16)
_LAST_BITS = np.log2(np.arange(MAX_OUTPUTS) + 2).astype(np.float32)  # roughly, for choosing an estimate's last
# A key sorts networks, the best first: a score, negated, above the network's number.
_SCORE_UNIT, _NUMBER_BITS = 256, 6
_NUMBER_MASK = (1 << _NUMBER_BITS) - 1
_NUMBERS = np.arange(SCORES, dtype=np.int32)


@inline
def pair_squares(values: Lanes) -> Lanes:
    return convert(multiply_pairs(values, values), np.float32)


@routine
def set_targets(canvas: Record, search: Record, block: Block) -> int:
    """Prepare a block and subtract its offsets from the source. Returns the ways in which it is worth trying."""
    search.guide, ways = FIRST_PLANE if canvas.plane else UNGUIDED, 0
    if canvas.has_guide:
        guide, roughness = best_guide(canvas, search, block)
        if roughness < (1 if canvas.plane else search.guide_margin):  # else the first plane has its usual chance
            search.guide, ways = guide, WITH_GUIDE | AS_IT_IS * (roughness * search.guide_margin > 1)
    share = prepare(canvas, block, search.guide)
    if canvas.steps_vary:
        weigh_block(canvas, search, block)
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
    if ways or search.both_ways:
        return ways or AS_IT_IS | WITH_GUIDE
    return WITH_GUIDE if total(saving) * area > total(plain_sum) ** 2 - total(guided_sum) ** 2 else AS_IT_IS


@inline
def set_residual(canvas: Record, search: Record, guided: int, area: int) -> float:
    """Subtract the prediction on the canvas from the block, and return what is left, in squared quanta."""
    squares = splat(ZERO, 16)
    for index in range(0, area, 32):
        start = guided * BLOCK_STRIDE + index
        residual = load(search.target, start, 32) + load(canvas.offsets, start, 32) - load(canvas.block, index, 32)
        store(search.residual, index, residual)
        squares += pair_squares(where(load(LANES, 0, 32) < area, residual, 0))
    return total(squares) * search.per_quantum * search.per_quantum


@inline
def choice_bits(analysis: Record, canvas: Record, search: Record, context: Context, network: int, guided: int) -> float:
    flag = at(analysis.bits, context.guided_row + guided * search.guide) if may_be_guided(canvas) else ZERO
    surcharge = at(search.surcharges, ON_NETWORK + network)
    surcharge += at(search.surcharges, ON_GUIDED + guided) if canvas.plane else ZERO
    return flag + at(analysis.bits, context.network_row + network) + surcharge


@inline
def _rough_costs(search: Record, outputs: Lanes) -> tuple[Lanes, Lanes]:
    """What each output adds to the cost, beyond its square, if it is coded as zero and if it is not."""
    sizes = abs(outputs)
    index_bits = convert(rough_log2(max(sizes * 0.6, 1)), np.float32) * (1.3 / 2**23) + 2.8
    return (sizes * 0.53 + 0.35) * search.bit_cost, index_bits * search.bit_cost - sizes * sizes + 0.24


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
    area, number = 1 << at(LOG_AREA, shape), SHAPE_STRIDE * shape + network
    predict(bank, canvas, shape, network, guided)
    energy = unreached = set_residual(canvas, search, guided, area)
    count = last = 0
    reached = weighted = running = saving = best = ZERO
    while count < at(bank.outputs, shape):
        sums = multiply_16(analysis.weights, at(analysis.masks_at, number) + count * area, search.residual, 0, area)
        norms = load(analysis.norms, at(bank.place, number) + count, 16)
        outputs = convert(sums, np.float32) * norms * search.per_quantum
        reached += total(outputs * outputs)
        unreached = max(energy - reached, ZERO) if count + 16 < area else ZERO
        if canvas.steps_vary:
            shrinks = load(search.shrinks, at(bank.place, number) + count, 16)
            outputs *= shrinks
            weighted += total(outputs * outputs)
            unreached *= total(shrinks * shrinks) * _UNREACHED_SHARE
        store(search.measured, slot * RUN + count, outputs)
        as_zero, as_index = _rough_costs(search, outputs)
        costs = running_sums(min(as_zero, as_index)) + running
        running = costs[15]
        ends = where(as_index < as_zero, costs + load(_LAST_BITS, count, 16) * search.bit_cost, INFINITE)
        if least(ends) < best:
            best = least(ends)
            last = count + bit_length(bitmask(ends == best))
            saving = best - at(_LAST_BITS, last - 1) * search.bit_cost
        count += 16
        if unreached < 3 or (count > 2 * last + 6 and unreached < 0.5 * (area - count)):
            break
    row = last_row(bank, shape, network, context)
    cost = min(
        saving + search.bit_cost * last_bits(analysis, search, row, last),
        search.bit_cost * last_bits(analysis, search, row, 0),
    )
    for field, value in enumerate((network, guided, last, min(count, at(bank.outputs, shape)))):
        store(search.slots, 4 * slot + field, value)
    store(search.unreached, slot, unreached)
    reached = weighted if canvas.steps_vary else reached
    return (
        reached + unreached + cost + search.bit_cost * choice_bits(analysis, canvas, search, context, network, guided)
    )


@inline
def estimate_shortlist(
    bank: Record, analysis: Record, canvas: Record, search: Record, shape: int, context: Context, guided: int, slot: int
) -> int:
    """Estimate the best-scoring networks into the slots from `slot` on, and return the next free one."""
    numbers, nowhere = load(_NUMBERS, 0, SCORES), 1 << 30
    scores = min(max(load(search.scores, guided * SCORES, SCORES), -1000), 1000)
    keys = convert(scores * -_SCORE_UNIT, np.int32) << _NUMBER_BITS | numbers
    keys = where(numbers < min(at(bank.networks, shape), MAX_NETWORKS), keys, nowhere)
    end, key = slot, least(keys)
    limit = min((key | _NUMBER_MASK) + wide(search.network_margin * (_SCORE_UNIT << _NUMBER_BITS)), nowhere - 1)
    while end < slot + search.shortlist and key <= limit:
        network = key & _NUMBER_MASK
        key = least(where(keys > key, keys, nowhere))
        store(search.slots, 4 * end, network)
        end += 1
        prefetch_network(bank, shape, network, 0)
        prefetch(analysis.norms, at(bank.place, SHAPE_STRIDE * shape + network))
        prefetch(analysis.bits, last_row(bank, shape, network, context))
        for line in range(0, 512, 64):
            prefetch(analysis.weights, at(analysis.masks_at, SHAPE_STRIDE * shape + network) + line)
    for one in range(slot, end):
        network = wide(at(search.slots, 4 * one))
        store(search.estimates, one, estimate(bank, analysis, canvas, search, shape, context, network, guided, one))
    return end
