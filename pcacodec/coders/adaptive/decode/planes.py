"""From planes back to channels, by the masks across channels, in integers."""

import functools

import numpy as np

from pcacodec.coders.adaptive.decode.header import Rotation
from pcacodec.coders.adaptive.model.layout import MAX_CHANNELS, QUANTUM_PER_STEP
from pcacodec.errors import DamagedFileError
from pcacodec.kernels.jit import inline, kernel
from pcacodec.kernels.vector import Lanes, at, convert, load, splat, store, wide
from pcacodec.model import Model
from pcacodec.model.arrays import checked, require

MASK_BITS = 20  # channel masks are in 1 / 2**20
SHALLOW_POINT, DEEP_POINT = 20, 14  # the fractional bits of sums for 8-bit and for 16-bit samples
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


@inline
def largest_of(codes: np.ndarray) -> int:
    """Of their unsigned type. A kernel that used np.iinfo would import SciPy each time that it was loaded."""
    return (1 << 8 * codes.itemsize) - 1


@inline
def set_mixing(masks: np.ndarray, scales: np.ndarray, step: int, point: int, mixing: np.ndarray) -> None:
    """Fill each channel's row of int32 with a factor for each plane and a bias, for sums in 1 / 2**point."""
    channels, quantum = len(masks), step * QUANTUM  # in 1 / 2**16 of a sample
    for channel in range(channels):
        offset = 0
        for plane in range(channels):
            mask, shift = at(masks, plane * channels + channel), MASK_BITS + 16 - point + at(scales, plane)
            store(mixing, channel * (channels + 1) + plane, (mask * quantum + (1 << shift >> 1)) >> shift)
            offset += 4 * at(scales, channels + plane) * mask
        bias = ((offset * quantum) >> (MASK_BITS + 16 - point)) + (1 << point >> 1)
        store(mixing, channel * (channels + 1) + channels, bias)


@inline
def mixed(planes: np.ndarray, mixing: np.ndarray, channel: int, place: int) -> Lanes:
    """A channel's sums for 32 pixels, from this place in each plane."""
    channels, height, pitch = planes.shape
    sums = splat(at(mixing, channel * (channels + 1) + channels), 32)
    for plane in range(channels):
        values = convert(load(planes, plane * height * pitch + place, 32), np.int32)
        sums += values * at(mixing, channel * (channels + 1) + plane)
    return sums


@kernel
def to_samples(planes: np.ndarray, masks: np.ndarray, scales: np.ndarray, step: int, out: np.ndarray) -> None:
    (height, width, channels), pitch = out.shape, planes.shape[2]
    point, largest = SHALLOW_POINT if out.itemsize == 1 else DEEP_POINT, largest_of(out)
    mixing, row = np.empty((channels, channels + 1), np.int32), np.empty((channels, pitch), out.dtype)
    set_mixing(masks, scales, step, point, mixing)
    for y in range(height):
        for x in range(0, width, 32):
            for channel in range(channels):
                sums = mixed(planes, mixing, channel, y * pitch + x)
                store(row, channel * pitch + x, convert(min(max(sums >> point, 0), largest), out.dtype.type))
        start = y * width * channels
        if channels == 3:  # with a constant stride the compiler vectorizes the loop
            for x in range(width):
                for channel in range(3):
                    store(out, start + 3 * x + channel, at(row, channel * pitch + x))
        elif channels == 1:
            for x in range(width):
                store(out, start + x, at(row, x))
        else:
            for channel in range(channels):
                for x in range(width):
                    store(out, start + x * channels + channel, wide(at(row, channel * pitch + x)))
