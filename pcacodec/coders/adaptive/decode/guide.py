"""A guide from outside the tile, as planes: through the tile's own masks and scales, in integers."""

import numpy as np

from pcacodec.coders.adaptive.decode.header import TileHeader
from pcacodec.coders.adaptive.decode.planes import MASK_BITS, QUANTUM, new_planes
from pcacodec.coders.adaptive.model.layout import MAX_SAMPLE
from pcacodec.kernels.jit import inline, kernel, routine
from pcacodec.kernels.vector import at, convert, load, store


def guide_planes(guide: np.ndarray, header: TileHeader, masks: np.ndarray, step: int) -> np.ndarray:
    """For each plane, the (H, W, C) guide's and a blurred copy of it. `step` is in 1/256 of a sample."""
    height, width, channels = guide.shape
    planes = new_planes(height, width, 2 * channels).reshape(channels, 2, height, -1)
    _project(np.ascontiguousarray(guide), masks, header.scales(), step * QUANTUM, planes)
    return planes


@kernel
def _project(guide: np.ndarray, masks: np.ndarray, scales: np.ndarray, quantum: int, planes: np.ndarray) -> None:
    """`quantum` is in 1 / 2**16 of a code; sums are in 1 / 2**20 of a plane's unit."""
    (height, width, channels), pitch = guide.shape, planes.shape[3]
    factors = np.empty(channels, np.int64)
    columns, once = np.empty(pitch + 32, np.int16), np.empty((height, pitch), np.int16)
    for plane in range(channels):
        precision, offset, sharp = at(scales, plane), at(scales, channels + plane), 2 * plane * height * pitch
        for channel in range(channels):
            store(factors, channel, (at(masks, plane * channels + channel) << precision + 16) // quantum)
        bias, factor = (1 << MASK_BITS >> 1) - (4 * offset << precision + MASK_BITS), at(factors, 0)
        for y in range(height):
            start, place = y * width * channels, sharp + y * pitch
            if channels == 1:  # with a constant stride the compiler vectorizes the loop
                for x in range(width):
                    store(planes, place + x, _sample(bias + factor * at(guide, start + x)))
            for x in range(width if channels > 1 else 0):
                sums = bias
                for channel in range(channels):
                    sums += at(factors, channel) * at(guide, start + x * channels + channel)
                store(planes, place + x, _sample(sums))
        _blur(planes[plane, 0], width, columns, once)
        _blur(once, width, columns, planes[plane, 1])


@inline
def _sample(sums: int) -> int:
    return min(max(sums >> MASK_BITS, -MAX_SAMPLE), MAX_SAMPLE)


@routine
def _blur(plane: np.ndarray, width: int, columns: np.ndarray, out: np.ndarray) -> None:
    """By 1 2 1, down and then across. `columns` is room for a row."""
    height, pitch = plane.shape
    for y in range(height):
        above, below = max(y - 1, 0) * pitch, min(y + 1, height - 1) * pitch
        for x in range(0, pitch, 16):
            middle = load(plane, y * pitch + x, 16)
            store(columns, x + 1, load(plane, above + x, 16) + middle + middle + load(plane, below + x, 16))
        store(columns, 0, at(columns, 1))
        store(columns, width + 1, at(columns, width))
        for x in range(0, pitch, 16):
            sides = convert(load(columns, x, 16), np.int32) + convert(load(columns, x + 2, 16), np.int32)
            blurred = (sides + convert(load(columns, x + 1, 16), np.int32) * 2 + 8) >> 4
            store(out, y * pitch + x, convert(blurred, np.int16))
