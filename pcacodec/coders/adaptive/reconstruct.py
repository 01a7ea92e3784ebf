"""From a block's decoded border and its outputs to its samples. The encoder's search calls the same code."""

import numpy as np

from pcacodec.coders.adaptive.canvas import (
    BLOCK_STRIDE,
    BORDER_STRIDE,
    GUIDED,
    LANES,
    LAST,
    NETWORK,
    PLAN,
    STRIDE,
    Block,
    copy_rows,
    corner_of,
    leaf_block,
    leaf_field,
)
from pcacodec.coders.adaptive.layout import HEIGHT, LOG_AREA, MAX_RANK, MAX_SAMPLE, SHAPES, WIDTH, adjacent
from pcacodec.kernels.jit import inline, kernel, routine
from pcacodec.kernels.matrix import multiply_16, multiply_64
from pcacodec.kernels.records import Record
from pcacodec.kernels.vector import Lanes, at, convert, load, multiply_pairs, prefetch, splat, store, total, where, wide

ADJACENT = np.array([np.pad(adjacent(*shape), (0, BORDER_STRIDE))[:BORDER_STRIDE] for shape in SHAPES], np.int16)
SHARE_BITS = 12  # the guide's share is in 1/4096


@inline
def border_length(shape: int) -> int:
    return 3 * (at(HEIGHT, shape) + at(WIDTH, shape)) + 4


@routine
def _gather_border(canvas: Record, plane: np.ndarray, block: Block, start: int) -> int:
    """Put the block's border, less its mean and followed by zeros, at `start` in the canvas's. Returns the mean."""
    border, corner = canvas.border, corner_of(block)
    height, width = at(HEIGHT, block.shape), at(WIDTH, block.shape)
    across, left = width + (width >> 1), start + 4 + 3 * width
    length = border_length(block.shape)
    if block.x == 0 or block.y == 0:
        fill = at(plane, corner - 1) if block.x else at(plane, corner - STRIDE) if block.y else np.int16(0)
        for index in range(0, length, 32):
            store(border, start + index, splat(fill, 32))
    else:
        store(border, start, load(plane, corner - STRIDE - 2, 2))
        store(border, start + 2, load(plane, corner - 2 * STRIDE - 2, 2))
    if block.y:
        known = min(width + block.right, across, canvas.width - block.x)
        for line in range(2):
            row, column = corner - (line + 1) * STRIDE, 0
            while column < across:
                samples = where(
                    load(LANES, 0, 32) < known - column, load(plane, row + column, 32), at(plane, row + known - 1)
                )
                store(border, start + 4 + line * across + column, samples)
                column += 32
        if block.x == 0:
            for index in range(0, 3 * height, 32):
                store(border, left + index, splat(at(plane, corner - STRIDE), 32))
    if block.x:
        lowest = min(height + block.down, canvas.height - block.y) - 1
        for row in range(height + (height >> 1)):
            store(border, left + 2 * row, load(plane, corner + min(row, lowest) * STRIDE - 2, 2))
    sums = splat(np.int32(0), 16)
    for index in range(0, length, 32):
        sums += multiply_pairs(load(border, start + index, 32), load(ADJACENT, block.shape * BORDER_STRIDE + index, 32))
    count = height + width
    mean = wide(np.uint32(total(sums) + count * 8192 + (count >> 1)) // np.uint32(count)) - 8192
    for index in range(0, length, 32):
        store(
            border, start + index, where(load(LANES, 0, 32) < length - index, load(border, start + index, 32) - mean, 0)
        )
    return mean


@routine
def prepare(canvas: Record, block: Block, guided: bool) -> int:
    """Set the first border and offsets and, if `guided`, the second too. Returns the guide's share, if so."""
    area, length = 1 << at(LOG_AREA, block.shape), border_length(block.shape)
    mean = _gather_border(canvas, canvas.decoded, block, 0)
    for index in range(0, area, 32):
        store(canvas.offsets, index, splat(np.int16(mean), 32))
    if not guided:
        return 0
    guide_mean = _gather_border(canvas, canvas.guide, block, BORDER_STRIDE)
    products = squares = splat(np.int64(0), 16)
    for index in range(0, length, 32):
        guide = load(canvas.border, BORDER_STRIDE + index, 32)
        products += convert(multiply_pairs(guide, load(canvas.border, index, 32)), np.int64)
        squares += convert(multiply_pairs(guide, guide), np.int64)
    damping = 1 + (length << 2 * canvas.guide_precision >> 3)
    share = max(-32767, min((total(products) << SHARE_BITS) // (total(squares) + damping), 32767))
    for index in range(0, length, 16):
        own = convert(load(canvas.border, index, 16), np.int32)
        rest = own - _share_of(load(canvas.border, BORDER_STRIDE + index, 16), share)
        store(canvas.border, BORDER_STRIDE + index, _clamp(rest, 2 * MAX_SAMPLE))
    height, width = at(HEIGHT, block.shape), at(WIDTH, block.shape)
    copy_rows(canvas.guide, corner_of(block), STRIDE, canvas.offsets, BLOCK_STRIDE, width, height, width)
    for index in range(BLOCK_STRIDE, BLOCK_STRIDE + area, 16):
        offset = _share_of(load(canvas.offsets, index, 16) - guide_mean, share) + mean
        store(canvas.offsets, index, _clamp(offset, MAX_SAMPLE))
    return share


@inline
def _share_of(guide: Lanes, share: int) -> Lanes:
    return (convert(guide, np.int32) * share + (1 << SHARE_BITS >> 1)) >> SHARE_BITS


@inline
def _clamp(values: Lanes, limit: int) -> Lanes:
    return convert(min(max(values, -limit), limit), np.int16)


@inline
def prefetch_network(bank: Record, shape: int, network: int, last: int) -> None:
    """Ask for the first weights that `synthesize` will need: networks far outnumber what the cache holds."""
    number = 64 * shape + network
    prefetch(bank.gains, at(bank.place, number))
    prefetch(bank.shifts, at(bank.stored, number) * MAX_RANK)
    for offset, size in (
        (at(bank.probes_at, number), 16 * border_length(shape)),
        (at(bank.masks_at, number), (at(bank.rank, shape) + last) * min(1 << at(LOG_AREA, shape), 64)),
    ):
        for line in range(offset, offset + size, 256):
            for part in range(0, 256, 64):
                prefetch(bank.weights, line + part)


@routine
def synthesize(bank: Record, canvas: Record, shape: int, network: int, guided: int, start: int, last: int) -> None:
    """Fill the canvas's block: offsets, plus the network's prediction, plus masks times `last` planned outputs."""
    number, rank, length = 64 * shape + network, at(bank.rank, shape), border_length(shape)
    for feature in range(0, rank, 16):
        probes = at(bank.probes_at, number) + feature * ((length + 7) & -8)
        sums = multiply_16(bank.weights, probes, canvas.border, guided * BORDER_STRIDE, length)
        shifts = convert(load(bank.shifts, at(bank.stored, number) * MAX_RANK + feature, 16), np.int32)
        store(canvas.amplitudes, feature, _clamp((sums + (splat(np.int32(1), 16) << shifts >> 1)) >> shifts, 32767))
    shift = 15 - canvas.precision
    for output in range(0, last, 16):
        gains = convert(load(bank.gains, at(bank.place, number) + output, 16), np.int32)
        sums = convert(load(canvas.plan, start + output, 16), np.int32) * gains
        store(canvas.amplitudes, rank + output, _clamp((sums + (1 << shift >> 1)) >> shift, 32767))
    store(canvas.amplitudes, rank + last, 0)  # amplitudes are taken in pairs
    area, masks = 1 << at(LOG_AREA, shape), wide(at(bank.masks_at, number))
    for sample in range(0, area, 64):
        ahead = at(bank.slab, shape) if sample + 64 < area else 0
        a, b, c, d = multiply_64(bank.weights, masks, min(area, 64), canvas.amplitudes, rank + last, ahead)
        _finish(canvas, guided, sample, a)
        _finish(canvas, guided, sample + 16, b)
        _finish(canvas, guided, sample + 32, c)
        _finish(canvas, guided, sample + 48, d)
        masks += at(bank.slab, shape)


@inline
def _finish(canvas: Record, guided: int, sample: int, sums: Lanes) -> None:
    offsets = convert(load(canvas.offsets, guided * BLOCK_STRIDE + sample, 16), np.int32)
    store(canvas.block, sample, _clamp(((sums + 64) >> 7) + offsets, MAX_SAMPLE))


@inline
def place_block(canvas: Record, block: Block) -> None:
    height, width = at(HEIGHT, block.shape), at(WIDTH, block.shape)
    copy_rows(canvas.block, 0, width, canvas.decoded, corner_of(block), STRIDE, height, width)


@kernel
def reconstruct_plane(bank: Record, canvas: Record) -> None:
    """Decode the canvas's list of leaves onto it."""
    for leaf in range(canvas.leaf_count):
        coming = min(leaf + 2, canvas.leaf_count - 1)
        prefetch_network(
            bank,
            leaf_block(canvas, coming).shape,
            leaf_field(canvas, coming, NETWORK),
            leaf_field(canvas, coming, LAST),
        )
        block, network, guided = (
            leaf_block(canvas, leaf),
            leaf_field(canvas, leaf, NETWORK),
            leaf_field(canvas, leaf, GUIDED),
        )
        prepare(canvas, block, guided != 0)
        synthesize(
            bank, canvas, block.shape, network, guided, leaf_field(canvas, leaf, PLAN), leaf_field(canvas, leaf, LAST)
        )
        place_block(canvas, block)
