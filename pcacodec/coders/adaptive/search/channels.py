"""From channels to planes: learns a tile's masks across channels where they pay, and scales each plane to 14 bits."""

import numpy as np

from pcacodec.coders.adaptive.decode.header import MAX_REFLECTIONS, Rotation, TileHeader
from pcacodec.coders.adaptive.decode.planes import MASK_BITS, masks_of, model_masks, new_planes
from pcacodec.coders.adaptive.model.layout import FINEST, MAX_SAMPLE
from pcacodec.kernels.jit import kernel
from pcacodec.kernels.vector import at, convert, least, load, splat, store
from pcacodec.learn.cosines import cosines
from pcacodec.learn.sanger import refine_masks
from pcacodec.model import Model

_PAIRS = 2048
_SAFE_SAMPLE = 5800  # beyond it, a block that swings between the extremes can overflow a mask's amplitude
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
    if channels == 1 or not rotate:
        rotation, pixels = Rotation(), samples[::4, ::4].reshape(-1, channels)
    else:
        pixels, differences = sample_pixels(samples)
        rotation = choose_rotation(covariance_of(differences, quantum), height * width, model)
    masks = masks_of(rotation, channels, model)
    in_quanta = masks / (quantum * (1 << MASK_BITS))
    offsets = (in_quanta @ pixels.sum(0) / (4 * len(pixels))).round()
    if is_guided and np.abs(in_quanta @ pixels.max(0)).max() * (1 << FINEST) < _SAFE_SAMPLE:
        offsets[:] = 0  # the guide gives the level, and they would be a share of such a tile's few bytes
    planes, precisions = new_planes(height, width, channels), np.full(channels, FINEST)
    low, high = _project(samples, in_quanta, offsets, precisions, planes)
    if (is_wide := np.maximum(high, -low) * (1 << FINEST) > _SAFE_SAMPLE).any():
        moves = np.where(is_wide, ((low + high) / 8).round(), 0)
        offsets, reach = offsets + moves, np.maximum(high - 4 * moves, 4 * moves - low).clip(1)
        safe, most = (np.log2(limit / reach).clip(-1, FINEST) // 1 for limit in (_SAFE_SAMPLE, MAX_SAMPLE))
        precisions = np.where(safe >= 2, safe, most)
        if precisions.min() < 0 or np.mean(4.0**-precisions) > 0.1:  # rounding would add a few percent of error
            return None
        precisions = precisions.astype(np.int64)
        _project(samples, in_quanta, offsets, precisions, planes)
    return planes, TileHeader(rotation, precisions.tolist(), offsets.astype(int).tolist(), []), masks


@kernel
def _project(
    samples: np.ndarray, masks: np.ndarray, offsets: np.ndarray, precisions: np.ndarray, planes: np.ndarray
) -> np.ndarray:
    """Fill the planes, clamped. Returns the least and the greatest value that each really has, in quanta."""
    (height, width, channels), pitch = samples.shape, planes.shape[2]
    row, factors = np.empty((channels, pitch), np.float32), np.empty((channels, channels), np.float32)
    extremes, ranges = np.empty((channels, 2, 32), np.float32), np.empty((2, channels))
    for index in range(factors.size):
        store(factors, index, at(masks, index))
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
            for plane in range(channels):
                sums = splat(np.float32(-4 * at(offsets, plane)), 32)
                for channel in range(channels):
                    sums += load(row, channel * pitch + x, 32) * at(factors, plane * channels + channel)
                store(extremes, 64 * plane, min(load(extremes, 64 * plane, 32), sums))
                store(extremes, 64 * plane + 32, min(load(extremes, 64 * plane + 32, 32), sums * -1))
                scaled = min(max(sums * (1 << at(precisions, plane)), -MAX_SAMPLE), MAX_SAMPLE)
                rounded = convert(scaled + (MAX_SAMPLE + 0.5), np.int32) - MAX_SAMPLE
                store(planes, (plane * height + y) * pitch + x, convert(rounded, np.int16))
    for plane in range(channels):
        ranges[0, plane], ranges[1, plane] = (
            least(load(extremes, 64 * plane, 32)),
            -least(load(extremes, 64 * plane + 32, 32)),
        )
    return ranges
