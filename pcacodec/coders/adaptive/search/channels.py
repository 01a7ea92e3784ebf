"""From channels to planes: learns a tile's masks across channels where they pay, and scales each plane to 14 bits."""

import numpy as np

from pcacodec.coders.adaptive.decode.header import MAX_REFLECTIONS, UNTURNED, Rotation, TileHeader
from pcacodec.coders.adaptive.decode.planes import MASK_BITS, largest_of, masks_of, model_masks, new_planes
from pcacodec.coders.adaptive.model.layout import FINEST, MAX_SAMPLE
from pcacodec.kernels.jit import inline, kernel, routine
from pcacodec.kernels.vector import Lanes, at, bit_length, convert, least, load, splat, store, wide
from pcacodec.learn.cosines import cosines
from pcacodec.learn.sanger import refine_masks
from pcacodec.model import Model

_PAIRS = 2048
_SAFE_SAMPLE = 5800  # beyond it, a block that swings between the extremes can overflow a mask's amplitude
_OVERSHOOT = 0.5  # quanta
_MOST_ROUNDING = 0.1  # the planes' mean squared unit, in squared quanta: more would add a few percent of error
# In squared quanta, the variance of differences below which a plane is nearly free. It is far below 1 because a plane
# that is quiet on average still has its edges.
_FREE_VARIANCE = 1 / 15


def sample_pixels(samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Some pixels, evenly spread, and their differences from pixels two rows and two columns on, in turn."""
    height, width, channels = samples.shape
    count = min(_PAIRS * (1 + channels // 32), height * width)
    order = np.arange(count)
    places = (order + order * 0.618034 % 1) * (height * width / count)
    rows, columns = np.divmod(places.astype(np.intp), width)
    others = np.minimum(rows + 2 * (order & 1), height - 1) * width + np.minimum(columns + 2 * (~order & 1), width - 1)
    flat = samples.reshape(-1, channels)
    pixels = flat.take(rows * width + columns, 0).astype(np.float64)
    return pixels, flat.take(others, 0) - pixels


def covariance_of(differences: np.ndarray, quantum: float) -> np.ndarray:
    """In squared quanta, with large differences weighted down so that a few edges or hot pixels do not decide."""
    sizes = np.sqrt(np.einsum("ij,ij->i", differences, differences) / differences.shape[1]) / quantum
    weights = 1 / (sizes + 0.5 + sizes.mean() / 2)
    return (differences.T * (weights / (weights.sum() * quantum**2))) @ differences


def _bits_a_pixel(variances: np.ndarray) -> float:
    return float(np.log2(1 + variances.clip(0) / _FREE_VARIANCE).sum()) / 4


def choose_rotation(covariance: np.ndarray, pixels: int, model: Model) -> Rotation:
    """The masks that should give the smallest tile, their own bits included."""
    channels, trained = len(covariance), model.derived(model_masks)
    choices = [_reflect_to_components(covariance, pixels, False)]
    if trained is not None and len(trained) == channels:
        masks = trained / (1 << MASK_BITS)
        choices.append(_reflect_to_components(masks @ covariance @ masks.T, pixels, True))
    return min(choices, key=lambda choice: choice[0])[1]


def _reflect_to_components(covariance: np.ndarray, pixels: int, from_model: bool) -> tuple[float, Rotation]:
    """Reflect the principal components onto the first planes, one by one, and keep as many as pay."""
    channels, variances = len(covariance), covariance.diagonal()
    # Rounding leaks about 4**-bits of the first plane into each other, and bits are worth more on more pixels.
    leak = np.trace(covariance) / (np.median(variances) / channels + _FREE_VARIANCE) if channels > 4 else 16.0
    bits = int(np.clip(np.log2(1 + leak * pixels / 32) / 2, 4, 12 if channels > 4 else 7))
    best, side_bits, reflections = (pixels * _bits_a_pixel(variances), Rotation(from_model)), 8, []
    start = cosines(channels, min(channels - 1, MAX_REFLECTIONS))
    whole, covariance = covariance, covariance.copy()
    components = refine_masks(np.eye(*start.shape) if from_model else start, lambda masks: masks @ whole, 6)[0]
    for first in range(len(components)):
        component = components[first, first:]
        axis = component / (np.copysign(np.linalg.norm(component), component[0]) + component[0] or 1) * (1 << bits)
        axis = np.r_[1 << bits, axis[1:].round().clip(-1 << bits, (1 << bits) - 1)]
        for rows in (covariance[first:], covariance.T[first:], components.T[first:]):
            rows[:] = np.outer(axis * (2 / (axis @ axis)), axis @ rows) - rows
        reflections.append(tuple(axis[1:].astype(int).tolist()))
        side_bits += (len(axis) - 1) * (bits + 1)
        if (cost := pixels * _bits_a_pixel(covariance.diagonal()) + side_bits) < best[0]:
            best = cost, Rotation(from_model, bits, tuple(reflections))
        elif len(reflections) > len(best[1].reflections) + 3:
            break
    return best


def to_planes(
    samples: np.ndarray, quantum: float, model: Model, is_guided: bool = False, rotate: bool = True
) -> tuple[np.ndarray, TileHeader, np.ndarray] | None:
    """A tile's planes, header and masks, or None if its range is too many quanta for 14 bits."""
    height, width, channels = samples.shape
    rotation = UNTURNED
    if channels > 1 and rotate:
        rotation = choose_rotation(covariance_of(sample_pixels(samples)[1], quantum), height * width, model)
    masks, planes = masks_of(rotation, channels, model), new_planes(height, width, channels)
    scales, overshoots = (
        np.empty((2, channels), np.int64),
        channels == 1 and samples.dtype.kind == "u" and not is_guided,
    )
    if not _to_planes(samples, masks, quantum, is_guided, overshoots, planes, scales):
        return None
    precisions, offsets = scales.tolist()
    return planes, TileHeader(rotation, tuple(precisions), tuple(offsets)), masks


@kernel
def _to_planes(
    samples: np.ndarray,
    masks: np.ndarray,
    quantum: float,
    is_guided: bool,
    overshoots: bool,
    planes: np.ndarray,
    scales: np.ndarray,
) -> bool:
    """Fill the planes and their scales, unless they do not fit."""
    channels, pitch = samples.shape[2], planes.shape[2]
    row, factors = np.empty((channels, pitch), np.float32), np.empty((channels, channels), np.float32)
    extremes = np.empty((channels, 2, 32), np.float32)
    for plane in range(channels):
        level = 0.0
        for channel in range(channels):
            factors[plane, channel] = factor = masks[plane, channel] / (quantum * (1 << MASK_BITS))
            level += factor * _corner(samples, channel)
        # The first block is predicted from the offset, unless a guide gives the level at no cost.
        scales[0, plane], scales[1, plane] = FINEST, 0 if is_guided else np.rint(level / 4)
    overshoot = np.float32(_OVERSHOOT * quantum if overshoots else 0)
    _project(samples, overshoot, factors, scales, row, extremes, planes)
    if not _make_room(extremes, scales):
        return True
    rounding = 0.0
    for precision in scales[0]:
        rounding += 0.25**precision if precision >= 0 else np.inf
    if rounding > _MOST_ROUNDING * channels:
        return False
    _project(samples, overshoot, factors, scales, row, extremes, planes)
    return True


@inline
def _corner(samples: np.ndarray, channel: int) -> float:
    """The mean of a channel's first 2 x 2 samples."""
    (height, width, channels), whole = samples.shape, 0
    for row in (0, min(1, height - 1)):
        for column in (0, min(1, width - 1)):
            whole += wide(at(samples, (row * width + column) * channels + channel))
    return whole / 4


@inline
def _overshot(values: Lanes, overshoot: np.float32, largest: float) -> Lanes:
    """Samples at a limit, pushed past it, and those near it less far. The decoder's clamp removes their error there."""
    return values + min(values - overshoot, 0) + max(values - (largest - overshoot), 0)


@inline
def _make_room(extremes: np.ndarray, scales: np.ndarray) -> bool:
    """Centre each plane that swings too far, and lower its precision, to -1 if none will do. False if all fit."""
    channels, is_changed = scales.shape[1], False
    for plane in range(channels):
        low, high = least(load(extremes, 64 * plane, 32)), -least(load(extremes, 64 * plane + 32, 32))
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
    overshoot: np.float32,
    factors: np.ndarray,
    scales: np.ndarray,
    row: np.ndarray,
    extremes: np.ndarray,
    planes: np.ndarray,
) -> None:
    """Fill the planes, clamped. `extremes` get the least of each one's values and of their negatives, in quanta."""
    (height, width, channels), pitch = samples.shape, planes.shape[2]
    for index in range(extremes.size):
        store(extremes, index, np.inf)
    for y in range(height):
        start = y * width * channels
        if channels == 3:  # with a constant stride the compiler vectorizes the loop
            for x in range(width):
                for channel in range(3):
                    store(row, channel * pitch + x, at(samples, start + 3 * x + channel))
        for channel in range(channels):
            for x in range(width if channels == 3 else 0, pitch):
                store(row, channel * pitch + x, at(samples, start + min(x, width - 1) * channels + channel))
        for x in range(0, width, 32):
            if overshoot:
                store(row, x, _overshot(load(row, x, 32), overshoot, largest_of(samples)))
            for plane in range(channels):
                sums = splat(np.float32(-4 * at(scales, channels + plane)), 32)
                for channel in range(channels):
                    sums += load(row, channel * pitch + x, 32) * at(factors, plane * channels + channel)
                store(extremes, 64 * plane, min(load(extremes, 64 * plane, 32), sums))
                store(extremes, 64 * plane + 32, min(load(extremes, 64 * plane + 32, 32), sums * -1))
                scaled = min(max(sums * (1 << at(scales, plane)), -MAX_SAMPLE), MAX_SAMPLE)
                rounded = convert(scaled + (MAX_SAMPLE + 0.5), np.int32) - MAX_SAMPLE
                store(planes, (plane * height + y) * pitch + x, convert(rounded, np.int16))
