"""From planes back to channels, by the masks across channels, in integers."""

import functools

import numpy as np

from pcacodec.coders.adaptive.decode.header import Rotation
from pcacodec.coders.adaptive.model.layout import MAX_CHANNELS, QUANTUM_PER_STEP
from pcacodec.errors import DamagedFileError
from pcacodec.kernels.jit import kernel
from pcacodec.kernels.vector import at, convert, load, splat, store, wide
from pcacodec.model import Model
from pcacodec.model.arrays import checked, require

MASK_BITS = 20  # channel masks are in 1 / 2**20
QUANTUM = round(256 * QUANTUM_PER_STEP)  # in 1/256 of the step


def new_planes(height: int, width: int, channels: int) -> np.ndarray:
    """Room for a tile's planes, with rows of whole vectors."""
    return np.empty((channels, height, (width + 31) & -32), np.int16)


def model_masks(model: Model) -> np.ndarray | None:
    """The (planes, channels) masks that the model was trained with, if any."""
    if "adaptive.channels" not in model.arrays:
        return None
    masks = checked(model.arrays, "adaptive.channels", "i4", *[range(2, MAX_CHANNELS + 1)] * 2)
    require(masks.shape[0] == masks.shape[1], "its channel masks are not square")
    require(masks.min() >= -(1 << MASK_BITS) and masks.max() <= 1 << MASK_BITS, "a channel mask is out of range")
    return masks


@functools.lru_cache(4)
def _identity(channels: int) -> np.ndarray:
    return np.eye(channels, dtype=np.int64) << MASK_BITS


def masks_of(rotation: Rotation, channels: int, model: Model) -> np.ndarray:
    """The (planes, channels) masks that a header describes. The caller must not change them."""
    masks = _identity(channels)
    if rotation.from_model:
        if (trained := model.derived(model_masks)) is None or len(trained) != channels:
            raise DamagedFileError("a tile asks for channel masks that its model does not have")
        masks = trained.astype(np.int64)
    if rotation.reflections:
        masks = masks.copy()
    for first, reflection in enumerate(rotation.reflections):
        _reflect(masks[first:], np.array((1 << rotation.bits, *reflection), np.int64))
    return masks


@kernel
def _reflect(masks: np.ndarray, axis: np.ndarray) -> None:
    """Turn the masks half a turn about an axis: an orthogonal change, however coarsely the axis is given."""
    length = 0
    for component in axis:
        length += component * component
    for channel in range(masks.shape[1]):
        along = 0
        for plane in range(len(axis)):
            along += axis[plane] * masks[plane, channel]
        along = (along << 12) // length
        for plane in range(len(axis)):
            masks[plane, channel] = ((along * axis[plane] + 1024) >> 11) - masks[plane, channel]


@kernel
def to_samples(planes: np.ndarray, masks: np.ndarray, scales: np.ndarray, step: int, out: np.ndarray) -> None:
    """Sums are in 1 / 2**20 of an 8-bit sample and 1 / 2**14 of a 16-bit one."""
    quantum = step * QUANTUM  # in 1 / 2**16 of a sample
    (height, width, channels), pitch = out.shape, planes.shape[2]
    point, least, largest = 20 if out.itemsize == 1 else 14, np.iinfo(out.dtype).min, np.iinfo(out.dtype).max
    factors, biases = np.empty((channels, channels), np.int32), np.empty(channels, np.int32)
    for channel in range(channels):
        offset = 0
        for plane in range(channels):
            shift = MASK_BITS + 16 - point + scales[0, plane]
            factors[channel, plane] = (masks[plane, channel] * quantum + (1 << shift >> 1)) >> shift
            offset += 4 * scales[1, plane] * masks[plane, channel]
        biases[channel] = ((offset * quantum) >> (MASK_BITS + 16 - point)) + (1 << point >> 1)
    row = np.empty((channels, pitch), out.dtype)
    for y in range(height):
        for x in range(0, width, 32):
            for channel in range(channels):
                sums = splat(at(biases, channel), 32)
                for plane in range(channels):
                    values = convert(load(planes, (plane * height + y) * pitch + x, 32), np.int32)
                    sums += values * at(factors, channel * channels + plane)
                store(row, channel * pitch + x, convert(min(max(sums >> point, least), largest), out.dtype.type))
        start = y * width * channels
        if channels == 3:  # with a constant stride the compiler vectorizes the loop
            for x in range(width):
                for channel in range(3):
                    store(out, start + 3 * x + channel, at(row, channel * pitch + x))
        else:
            for channel in range(channels):
                for x in range(width):
                    store(out, start + x * channels + channel, wide(at(row, channel * pitch + x)))
