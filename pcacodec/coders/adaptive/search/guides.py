"""Which guide a block is tried with, in a tile that has one from outside: the one that leaves the least roughness."""

import numpy as np

from pcacodec.coders.adaptive.decode.canvas import LANES, STRIDE, Block, corner_of, guide_start
from pcacodec.coders.adaptive.model.layout import BLURRED, HEIGHT, MAX_SAMPLE, ROOT_SIDE, SHARP, UNGUIDED, WIDTH
from pcacodec.coders.adaptive.search.shortlist import sum_textures, texture_of
from pcacodec.coders.adaptive.search.trellis import ZERO
from pcacodec.kernels.jit import inline, routine
from pcacodec.kernels.records import Record
from pcacodec.kernels.vector import at, convert, load, multiply_pairs, splat, store, total, where

# In quanta and squared quanta: differences far below these are lost in quantizing anyway.
_LEAST_TEXTURE, _LEAST_VARIANCE = np.float32(0.3), np.float32(0.08)
# The blurred guide has less of the noise that a leaf would pay to undo, so a near tie goes to it.
_SHARP_HANDICAP = np.float32(1.15)


@inline
def sum_guided_textures(canvas: Record, search: Record, root: Block) -> None:
    """Tabulate the textures of what the guide, and its blurred copy, leave of a root."""
    corner = corner_of(root)
    for guide in range(SHARP, BLURRED + 1):
        for row in range(0, (ROOT_SIDE + 1) * STRIDE, STRIDE):
            for index in range(row, row + ROOT_SIDE + 1, 32):
                own = load(search.source, corner + index, 32)
                rest = own - load(canvas.guides, guide_start(guide) + corner + index, 32)
                store(search.rest, index, min(max(rest, -MAX_SAMPLE), MAX_SAMPLE))
        sum_textures(search, search.rest, 0, guide)


@routine
def _roughness(canvas: Record, search: Record, block: Block, guide: int) -> float:
    """Of what a guide leaves of a block. Its fine texture counts for far more than its variance, as it does in bits."""
    height, width = at(HEIGHT, block.shape), at(WIDTH, block.shape)
    sums, squares, ones = splat(np.int32(0), 8), splat(ZERO, 8), splat(np.int16(1), 16)
    for column in range(0, width, 16):
        within, index = load(LANES, 0, 16) < width - column, corner_of(block) + column
        for _ in range(height):
            rest = load(search.source, index, 16)
            if guide != UNGUIDED:
                rest -= load(canvas.guides, guide_start(guide) + index, 16)
            rest = where(within, rest, 0)
            sums, squares = sums + multiply_pairs(rest, ones), squares + convert(multiply_pairs(rest, rest), np.float32)
            index += STRIDE
    share = search.per_quantum / np.float32(height * width)
    mean = np.float32(total(sums)) * share
    variance = max(total(squares) * share * search.per_quantum - mean * mean, ZERO)
    texture = np.float32(texture_of(search, block, guide)) * share / np.float32(4) + _LEAST_TEXTURE
    return texture * texture * texture * texture * (variance + _LEAST_VARIANCE)


@inline
def best_guide(canvas: Record, search: Record, block: Block) -> tuple[int, float]:
    """SHARP or BLURRED, and the roughness that it leaves over the block's own."""
    sharp, blurred = _roughness(canvas, search, block, SHARP), _roughness(canvas, search, block, BLURRED)
    guide = SHARP if sharp * _SHARP_HANDICAP < blurred else BLURRED
    return guide, min(sharp, blurred) / _roughness(canvas, search, block, UNGUIDED)
