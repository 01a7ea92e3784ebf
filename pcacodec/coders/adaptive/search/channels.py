"""From channels to planes: turns a tile by its masks across channels, and scales each plane to 14 bits."""

import numpy as np

from pcacodec.coders.adaptive.decode.header import UNTURNED, TileHeader
from pcacodec.coders.adaptive.decode.planes import MASK_BITS, largest_of, masks_of, new_planes
from pcacodec.coders.adaptive.model.layout import FINEST, MAX_SAMPLE, ROOT_SIDE
from pcacodec.coders.adaptive.search.rotation import choose_rotation, covariance_of, sample_pixels
from pcacodec.kernels.jit import inline, kernel, routine
from pcacodec.kernels.vector import Lanes, at, bit_length, convert, least, load, splat, store, wide
from pcacodec.model import Model

_SAFE_SAMPLE = 5800  # beyond it, a block that swings between the extremes can overflow a mask's amplitude
_OVERSHOOT = 0.5  # quanta past its limit that a saturated background is coded at
_MOST_ROUNDING = 0.1  # the planes' mean squared unit, in squared quanta: more would add a few percent of error


def to_planes(
    samples: np.ndarray, quantum: float, model: Model, is_guided: bool = False, rotate: bool = True
) -> tuple[np.ndarray, TileHeader, np.ndarray] | None:
    """A tile's planes, header and masks, or None if its range is too many quanta for 14 bits."""
    height, width, channels = samples.shape
    rotation = UNTURNED
    if channels > 1 and rotate:
        rotation = choose_rotation(covariance_of(sample_pixels(samples)[1], quantum), height * width, model)
    masks, planes = masks_of(rotation, channels, model), new_planes(height, width, channels)
    scales, is_grey = np.empty((2, channels), np.int64), channels == 1 and samples.dtype.kind == "u"
    if not _to_planes(samples, masks, quantum, is_guided, is_grey, planes, scales):
        return None
    precisions, offsets = scales.tolist()
    return planes, TileHeader(rotation, tuple(precisions), tuple(offsets)), masks


@kernel
def _to_planes(
    samples: np.ndarray,
    masks: np.ndarray,
    quantum: float,
    is_guided: bool,
    is_grey: bool,
    planes: np.ndarray,
    scales: np.ndarray,
) -> bool:
    """Fill the planes and their scales, unless they do not fit."""
    (height, width, channels), pitch = samples.shape, planes.shape[2]
    row, factors = np.empty((channels, pitch), np.float32), np.empty((channels, channels), np.float32)
    extremes, levels = np.empty((channels, 2), np.float32), np.empty(channels)
    # The first block is predicted from the offsets. A small picture's is a large share of it, and shows its background.
    is_small = height * width <= ROOT_SIDE * ROOT_SIDE
    rows, columns, stride = (min(height, 2), min(width, 2), 1) if is_small else (height, width, 4)
    _set_means(samples, rows, columns, stride, levels)
    for plane in range(channels):
        level = 0.0
        for channel in range(channels):
            factor = at(masks, plane * channels + channel) / (quantum * (1 << MASK_BITS))
            store(factors, plane * channels + channel, factor)
            level += factor * at(levels, channel)
        store(scales, plane, FINEST)
        store(scales, channels + plane, 0 if is_guided else np.rint(level / 4))  # a guide gives the level at no cost
    reach, background = _OVERSHOOT * quantum * (is_small and is_grey and not is_guided), at(levels, 0)
    overshoots = reach * (background < reach), reach * (background > largest_of(samples) - reach)
    _project(samples, overshoots, factors, scales, row, extremes, planes)
    if not _make_room(extremes, scales):
        return True
    rounding = 0.0
    for plane in range(channels):
        rounding += 1 / (1 << 2 * at(scales, plane)) if at(scales, plane) >= 0 else np.inf
    if rounding > _MOST_ROUNDING * channels:
        return False
    _project(samples, overshoots, factors, scales, row, extremes, planes)
    return True


@inline
def _set_means(samples: np.ndarray, height: int, width: int, stride: int, means: np.ndarray) -> None:
    """Of each channel, in the first rows and columns."""
    for channel in range(len(means)):
        whole = count = 0
        for y in range(0, height, stride):
            for pixel in range(y * samples.shape[1], y * samples.shape[1] + width, stride):
                whole, count = whole + wide(at(samples, pixel * len(means) + channel)), count + 1
        store(means, channel, whole / count)


@inline
def _overshot(values: Lanes, overshoots: tuple[float, float], largest: int) -> Lanes:
    """Samples at a limit, pushed past it, and those near it less far. The decoder's clamp removes their error there."""
    return values + min(values - overshoots[0], 0) + max(values - (largest - overshoots[1]), 0)


@inline
def _make_room(extremes: np.ndarray, scales: np.ndarray) -> bool:
    """Centre each plane that swings too far, and lower its precision, to -1 if none will do. False if all fit."""
    channels, is_changed = scales.shape[1], False
    for plane in range(channels):
        low, high = at(extremes, 2 * plane), at(extremes, 2 * plane + 1)
        if max(high, -low) * (1 << FINEST) > _SAFE_SAMPLE:
            move, is_changed = np.rint((low + high) / 8), True
            reach = max(high - 4 * move, 4 * move - low, 1)
            safe, most = bit_length(int(_SAFE_SAMPLE / reach)) - 1, bit_length(int(MAX_SAMPLE / reach)) - 1
            store(scales, plane, min(safe if safe >= 2 else most, FINEST))
            store(scales, channels + plane, at(scales, channels + plane) + int(move))
    return is_changed


@routine
def _project(
    samples: np.ndarray,
    overshoots: tuple[float, float],
    factors: np.ndarray,
    scales: np.ndarray,
    row: np.ndarray,
    extremes: np.ndarray,
    planes: np.ndarray,
) -> None:
    """Fill the planes, clamped. `extremes` get each one's least and greatest value, in quanta."""
    (height, width, channels), pitch = samples.shape, planes.shape[2]
    for index in range(extremes.size):
        store(extremes, index, -np.inf if index & 1 else np.inf)
    for y in range(height):
        start = y * width * channels
        if channels == 3:  # with a constant stride the compiler vectorizes the loop
            for x in range(width):
                for channel in range(3):
                    store(row, channel * pitch + x, at(samples, start + 3 * x + channel))
        elif channels == 1:
            for x in range(width):
                store(row, x, at(samples, start + x))
        for channel in range(channels):
            for x in range(width if channels in (1, 3) else 0, pitch):
                store(row, channel * pitch + x, at(samples, start + min(x, width - 1) * channels + channel))
        for x in range(0, pitch if overshoots[0] or overshoots[1] else 0, 16):
            store(row, x, _overshot(load(row, x, 16), overshoots, largest_of(samples)))
        for plane in range(channels):
            low, high = _project_row(row, factors, scales, plane, y, planes)
            store(extremes, 2 * plane, min(at(extremes, 2 * plane), low))
            store(extremes, 2 * plane + 1, max(at(extremes, 2 * plane + 1), high))


@inline
def _project_row(
    row: np.ndarray, factors: np.ndarray, scales: np.ndarray, plane: int, y: int, planes: np.ndarray
) -> tuple[float, float]:
    """Returns its extremes. Kept in memory, they would compile to masked stores, which are slow on AMD's processors."""
    channels, height, pitch = planes.shape
    offset, unit = np.float32(-4 * at(scales, channels + plane)), np.float32(1 << at(scales, plane))
    lows, highs = splat(np.float32(np.inf), 16), splat(np.float32(-np.inf), 16)
    for x in range(0, pitch, 16):
        sums = splat(offset, 16)
        for channel in range(channels):
            sums += load(row, channel * pitch + x, 16) * at(factors, plane * channels + channel)
        lows, highs = min(lows, sums), max(highs, sums)
        rounded = convert(min(max(sums * unit, -MAX_SAMPLE), MAX_SAMPLE) + (MAX_SAMPLE + 0.5), np.int32) - MAX_SAMPLE
        store(planes, (plane * height + y) * pitch + x, convert(rounded, np.int16))
    return least(lows), -least(highs * -1)
