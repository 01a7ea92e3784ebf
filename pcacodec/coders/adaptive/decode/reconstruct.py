"""From a block's decoded border and its outputs to its samples. The encoder's search calls the same code."""

import numpy as np

from pcacodec.coders.adaptive.decode.canvas import (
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
    guide_start,
    leaf_block,
    leaf_field,
)
from pcacodec.coders.adaptive.decode.steps import scale_of, varied_amplitudes
from pcacodec.coders.adaptive.model.layout import (
    FIRST_PLANE,
    HEIGHT,
    LOG_AREA,
    MAX_RANK,
    MAX_SAMPLE,
    ROOT_SIDE,
    SHAPE_STRIDE,
    UNGUIDED,
    WIDTH,
)
from pcacodec.kernels.jit import inline, routine
from pcacodec.kernels.matrix import multiply_16, multiply_64
from pcacodec.kernels.records import Record
from pcacodec.kernels.vector import Lanes, at, convert, load, multiply_pairs, prefetch, splat, store, total, where, wide

SHARE_BITS = 12  # the guide's share is in 1/4096
_MOST_OUTSIDE_SHARE = 3 << SHARE_BITS >> 1  # pages differ in brightness by less


@inline
def border_length(shape: int) -> int:
    return 3 * (at(HEIGHT, shape) + at(WIDTH, shape)) + 4


@routine
def gather_border(canvas: Record, plane: np.ndarray, corner: int, block: Block, start: int) -> int:
    """Put the block's border, less its mean and followed by zeros, at `start` in the canvas's. Returns the mean."""
    border = canvas.border
    height, width = at(HEIGHT, block.shape), at(WIDTH, block.shape)
    across, above, left = width + (width >> 1), corner - STRIDE, start + 4 + 3 * width
    known = min(width + block.right, across, canvas.width - block.x)
    lowest = min(height + block.down, canvas.height - block.y) - 1
    fill = wide(at(plane, corner - 1) if block.x else at(plane, above) if block.y else 0)  # for what is outside
    # The mean comes first, as reading back a vector that was stored piecemeal is slow.
    whole = 0 if block.x else height * fill
    for row in range(0, height if block.x else 0, 4):
        for part in range(4):
            whole += at(plane, corner + min(row + part, lowest) * STRIDE - 1)
    for column in range(0, width, 32):
        samples = where(load(LANES, 0, 32) < width - column, _line(plane, above, column, known), 0)
        whole += total(convert(samples, np.int32)) if block.y else min(width, 32) * fill
    count = height + width
    mean = wide(np.uint32(whole + count * 8192 + (count >> 1)) // np.uint32(count)) - 8192
    outside = splat(np.int16(fill - mean), 2)
    for line in range(2):
        store(
            border,
            start + 2 * line,
            load(plane, above - line * STRIDE - 2, 2) - mean if block.x and block.y else outside,
        )
    for line in range(2):
        for column in range(0, across, 32):
            samples = _line(plane, above - line * STRIDE, column, known) if block.y else splat(np.int16(fill), 32)
            store(border, start + 4 + line * across + column, samples - mean)
    for row in range(0, height + (height >> 1), 2):
        for part in range(2):
            pair = load(plane, corner + min(row + part, lowest) * STRIDE - 2, 2) - mean if block.x else outside
            store(border, left + 2 * (row + part), pair)
    store(border, left + 3 * height, splat(np.int16(0), 32))
    return mean


@inline
def _line(plane: np.ndarray, start: int, column: int, known: int) -> Lanes:
    """32 samples of a row, of which those past the known ones repeat the last."""
    return where(load(LANES, 0, 32) < known - column, load(plane, start + column, 32), at(plane, start + known - 1))


@routine
def prepare(canvas: Record, block: Block, guide: int) -> int:
    """Set the first border and offsets and, with a guide, the second too. Returns the guide's share, if so."""
    area, length = 1 << at(LOG_AREA, block.shape), border_length(block.shape)
    if canvas.steps_vary:
        canvas.scale = scale_of(canvas, block)
    mean = gather_border(canvas, canvas.decoded, corner_of(block), block, 0)
    for index in range(0, area, 32):
        store(canvas.offsets, index, splat(np.int16(mean), 32))
    if guide == UNGUIDED:
        return 0
    corner = guide_start(guide) + corner_of(block)
    guide_mean = gather_border(canvas, canvas.guides, corner, block, BORDER_STRIDE)
    products = squares = splat(np.int64(0), 16)
    for index in range(0, length, 32):
        theirs = load(canvas.border, BORDER_STRIDE + index, 32)
        products += convert(multiply_pairs(theirs, load(canvas.border, index, 32)), np.int64)
        squares += convert(multiply_pairs(theirs, theirs), np.int64)
    share = _share(canvas, guide, total(products), total(squares), length)
    for index in range(0, length, 16):
        own = convert(load(canvas.border, index, 16), np.int32)
        rest = own - _share_of(load(canvas.border, BORDER_STRIDE + index, 16), share)
        store(canvas.border, BORDER_STRIDE + index, _clamp(rest, 2 * MAX_SAMPLE))
    height, width = at(HEIGHT, block.shape), at(WIDTH, block.shape)
    copy_rows(canvas.guides, corner, STRIDE, canvas.offsets, BLOCK_STRIDE, width, height, width)
    for index in range(BLOCK_STRIDE, BLOCK_STRIDE + area, 16):
        offset = _share_of(load(canvas.offsets, index, 16) - guide_mean, share) + mean
        store(canvas.offsets, index, _clamp(offset, MAX_SAMPLE))
    return share


@inline
def _share(canvas: Record, guide: int, products: int, squares: int, length: int) -> int:
    """By least squares on the border. A flat border gives none of the first plane, and all of an outside guide."""
    if guide == FIRST_PLANE:
        damping = 1 + (length << 2 * canvas.guide_precision >> 3)
        return max(-32767, min((products << SHARE_BITS) // (squares + damping), 32767))
    damping = length << 2 * canvas.precision
    return max(0, min(((products + damping) << SHARE_BITS) // (squares + damping), _MOST_OUTSIDE_SHARE))


@inline
def _share_of(guide: Lanes, share: int) -> Lanes:
    return (convert(guide, np.int32) * share + (1 << SHARE_BITS >> 1)) >> SHARE_BITS


@inline
def _clamp(values: Lanes, limit: int) -> Lanes:
    return convert(min(max(values, -limit), limit), np.int16)


@inline
def prefetch_network(bank: Record, shape: int, network: int, last: int) -> None:
    """Ask for the first weights that `synthesize` will need: networks far outnumber what the cache holds."""
    number = SHAPE_STRIDE * shape + network
    prefetch(bank.gains, at(bank.place, number))
    prefetch(bank.shifts, at(bank.stored, number) * MAX_RANK)
    for offset, size in (
        (at(bank.probes_at, number), 16 * border_length(shape)),
        (at(bank.masks_at, number), (at(bank.rank, shape) + last) * min(1 << at(LOG_AREA, shape), 64)),
    ):
        for line in range(offset, offset + size, 256):
            for part in range(0, 256, 64):
                prefetch(bank.weights, line + part)


@inline
def synthesize(bank: Record, canvas: Record, shape: int, network: int, guided: int, start: int, last: int) -> None:
    """Fill the canvas's block: offsets, plus the network's prediction, plus masks times `last` planned outputs."""
    _sum_masks(bank, canvas, shape, network, guided, start, last, MAX_SAMPLE)


@inline
def predict(bank: Record, canvas: Record, shape: int, network: int, guided: int) -> None:
    """Fill it with the prediction alone. Where that overshoots a plane's range, the outputs must make up for it."""
    _sum_masks(bank, canvas, shape, network, guided, 0, 0, 3 * MAX_SAMPLE)


@routine
def _sum_masks(
    bank: Record, canvas: Record, shape: int, network: int, guided: int, start: int, last: int, limit: int
) -> None:
    number, rank, length = SHAPE_STRIDE * shape + network, at(bank.rank, shape), border_length(shape)
    for feature in range(0, rank, 16):
        probes = at(bank.probes_at, number) + feature * ((length + 7) & -8)
        sums = multiply_16(bank.weights, probes, canvas.border, guided * BORDER_STRIDE, length)
        shifts = convert(load(bank.shifts, at(bank.stored, number) * MAX_RANK + feature, 16), np.int32)
        store(canvas.amplitudes, feature, _clamp((sums + (splat(np.int32(1), 16) << shifts >> 1)) >> shifts, 32767))
    shift = 15 - canvas.precision
    for output in range(0, last, 16):
        gains = convert(load(bank.gains, at(bank.place, number) + output, 16), np.int32)
        sums = convert(load(canvas.plan, start + output, 16), np.int32) * gains
        if canvas.steps_vary:
            amplitudes = _clamp(varied_amplitudes(canvas, at(bank.place, number) + output, sums), 32767)
        else:
            amplitudes = _clamp((sums + (1 << shift >> 1)) >> shift, 32767)
        store(canvas.amplitudes, rank + output, amplitudes)
    store(canvas.amplitudes, rank + last, 0)  # amplitudes are taken in pairs
    area, masks = 1 << at(LOG_AREA, shape), wide(at(bank.masks_at, number))
    for sample in range(0, area, 64):
        ahead = at(bank.slab, shape) if sample + 64 < area else 0
        a, b, c, d = multiply_64(bank.weights, masks, min(area, 64), canvas.amplitudes, rank + last, ahead)
        _finish(canvas, guided, sample, a, limit)
        _finish(canvas, guided, sample + 16, b, limit)
        _finish(canvas, guided, sample + 32, c, limit)
        _finish(canvas, guided, sample + 48, d, limit)
        masks += at(bank.slab, shape)


@inline
def _finish(canvas: Record, guided: int, sample: int, sums: Lanes, limit: int) -> None:
    offsets = convert(load(canvas.offsets, guided * BLOCK_STRIDE + sample, 16), np.int32)
    store(canvas.block, sample, _clamp(((sums + 64) >> 7) + offsets, limit))


@inline
def place_block(canvas: Record, block: Block) -> None:
    height, width = at(HEIGHT, block.shape), at(WIDTH, block.shape)
    copy_rows(canvas.block, 0, width, canvas.decoded, corner_of(block), STRIDE, height, width)


@inline
def _prefetch_next_root(canvas: Record, block: Block) -> None:
    """Its rows lie too far apart for the processor to foresee."""
    corner = corner_of(block) + (ROOT_SIDE if block.x + ROOT_SIDE < canvas.width else ROOT_SIDE * STRIDE - block.x)
    for index in range(corner, corner + ROOT_SIDE * STRIDE, STRIDE):
        for half in (0, 32):
            prefetch(canvas.decoded, index + half)
            if canvas.plane:
                prefetch(canvas.guides, index + half)


@inline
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
        reconstruct_leaf(bank, canvas, leaf)


@inline
def reconstruct_leaf(bank: Record, canvas: Record, leaf: int) -> None:
    block, network, guide = (
        leaf_block(canvas, leaf),
        leaf_field(canvas, leaf, NETWORK),
        leaf_field(canvas, leaf, GUIDED),
    )
    if (block.x | block.y) & (ROOT_SIDE - 1) == 0 and max(canvas.height, canvas.width) > ROOT_SIDE:
        _prefetch_next_root(canvas, block)
    prepare(canvas, block, guide)
    start, last = leaf_field(canvas, leaf, PLAN), leaf_field(canvas, leaf, LAST)
    synthesize(bank, canvas, block.shape, network, wide(guide != UNGUIDED), start, last)
    place_block(canvas, block)
