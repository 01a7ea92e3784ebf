"""Learning a tile's masks across channels, as far as they pay."""

import functools
import math

import numpy as np

from pcacodec.coders.adaptive.decode.header import MAX_REFLECTIONS, Rotation
from pcacodec.coders.adaptive.decode.planes import MASK_BITS, model_masks
from pcacodec.kernels.jit import kernel, routine
from pcacodec.kernels.vector import at, store
from pcacodec.learn.cosines import cosines
from pcacodec.learn.sanger import refine_masks
from pcacodec.model import Model

_PAIRS = 2048
# In squared quanta, the variance of differences below which a plane is nearly free. It is far below 1 because a plane
# that is quiet on average still has its edges.
_FREE_VARIANCE = 1 / 15
_PATIENCE = 3  # reflections that do not pay, after which no more are tried

_cosines = functools.lru_cache(4)(cosines)


def sample_pixels(samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Some pixels, evenly spread, and their differences from pixels two rows and two columns on, in turn."""
    pixels, others = samples.reshape(-1, samples.shape[2]).take(_pairs(*samples.shape), 0).astype(np.float64)
    return pixels, others - pixels


@functools.lru_cache(8)
def _pairs(height: int, width: int, channels: int) -> np.ndarray:
    count = min(_PAIRS * (1 + channels // 32), height * width)
    order = np.arange(count)
    places = (order + order * 0.618034 % 1) * (height * width / count)
    rows, columns = np.divmod(places.astype(np.intp), width)
    others = np.minimum(rows + 2 * (order & 1), height - 1) * width + np.minimum(columns + 2 * (~order & 1), width - 1)
    return np.array([rows * width + columns, others])


def covariance_of(differences: np.ndarray, quantum: float) -> np.ndarray:
    """In squared quanta, with large differences weighted down so that a few edges or hot pixels do not decide."""
    sizes = np.sqrt(np.einsum("ij,ij->i", differences, differences) / differences.shape[1]) / quantum
    weights = 1 / (sizes + (0.5 + sizes.sum() / len(sizes) / 2))
    return (differences.T * weights) @ differences / (weights.sum() * quantum**2)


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
    channels = len(covariance)
    # Rounding leaks about 4**-bits of the first plane into each other, and bits are worth more on more pixels.
    leak = np.trace(covariance) / (np.median(covariance.diagonal()) / channels + _FREE_VARIANCE) if channels > 4 else 16
    bits = int(min(max(math.log2(1 + leak * pixels / 32) / 2, 4), 12 if channels > 4 else 7))
    start = _cosines(channels, min(channels - 1, MAX_REFLECTIONS))
    components = refine_masks(np.eye(*start.shape) if from_model else start, lambda masks: masks @ covariance, 6)[0]
    cost, count = _reflect_in_turn(covariance.copy(), components, bits, pixels, axes := np.zeros(start.shape))
    reflections = tuple(tuple(axis[first + 1 :]) for first, axis in enumerate(axes[:count].astype(int).tolist()))
    return cost, Rotation(from_model, bits if count else 0, reflections)


@kernel
def _reflect_in_turn(
    covariance: np.ndarray, components: np.ndarray, bits: int, pixels: int, axes: np.ndarray
) -> tuple[float, int]:
    """Fill the axes, and use up the other arrays. Returns the fewest bits, and how many reflections give them."""
    channels, unit = len(covariance), 1 << bits
    best, count, side_bits = pixels * _bits_a_pixel(covariance), 0, 8
    for first in range(len(components)):
        start, squares = first * channels, 0.0
        for index in range(start + first, start + channels):
            squares += at(components, index) * at(components, index)
        own = at(components, start + first)
        scale = unit / (math.copysign(math.sqrt(squares), own) + own) if squares else 0.0
        store(axes, start + first, unit)
        for index in range(start + first + 1, start + channels):
            store(axes, index, min(max(np.rint(at(components, index) * scale), -unit), unit - 1))
        _turn(covariance, channels, channels, 1, axes, first)
        _turn(covariance, channels, 1, channels, axes, first)
        _turn(components, len(components), channels, 1, axes, first)
        side_bits += (channels - first - 1) * (bits + 1)
        cost = pixels * _bits_a_pixel(covariance) + side_bits
        if cost < best:
            best, count = cost, first + 1
        elif first >= count + _PATIENCE:
            break
    return best, count


@routine
def _turn(vectors: np.ndarray, count: int, apart: int, stride: int, axes: np.ndarray, first: int) -> None:
    """Turn the rows or columns of a matrix half a turn about an axis, which starts at element `first`."""
    channels, squares = axes.shape[1], 0.0
    for channel in range(first, channels):
        squares += at(axes, first * channels + channel) * at(axes, first * channels + channel)
    for vector in range(count):
        along = 0.0
        for channel in range(first, channels):
            along += at(axes, first * channels + channel) * at(vectors, vector * apart + channel * stride)
        for channel in range(first, channels):
            index = vector * apart + channel * stride
            store(vectors, index, 2 * along / squares * at(axes, first * channels + channel) - at(vectors, index))


@routine
def _bits_a_pixel(covariance: np.ndarray) -> float:
    bits = 0.0
    for index in range(0, covariance.size, len(covariance) + 1):
        bits += math.log2(1 + max(at(covariance, index), 0.0) / _FREE_VARIANCE) / 4
    return bits
