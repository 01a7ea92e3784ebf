"""Perceptual colours, in integers both ways: 8-bit sRGB codes to and from signed 16-bit opponent channels.

They are JPEG XL's XYB: the cube roots of the three cones' responses, as lightness, red less green, and blue less
lightness. Each is scaled so that an error of one unit shows about equally. Grey has lightness alone.
"""

import functools

import numpy as np

from pcacodec.coders.adaptive.decode.planes import DEEP_POINT, mixed, set_mixing
from pcacodec.errors import DamagedFileError
from pcacodec.kernels.jit import inline, kernel
from pcacodec.kernels.vector import Lanes, at, convert, load, splat, store, wide

STEP_FACTOR = 48  # a layer's step, in opponent units: so that it gives files of about the size that it does in codes
_WHITE = 1 << 16  # in linear light; its cube root is 2**15
_GLARE = 249  # added to each cone's response, or the cube root would be infinitely steep at black
_MIDDLE = 1 << 14  # taken from lightness. In the others, grey is 0, which planes hold exactly, so it takes no tint
_LARGEST_ROOT = 36000  # well past white; its cube times FROM_CONES fits 32 bits
_LANES = 16

# From red, green and blue to the cones in 1 / 2**14, and back in 1 / 2**10. Rows add up to 1, so grey stays grey.
TO_CONES = np.array([[4915, 10191, 1278], [3768, 11338, 1278], [3988, 3355, 9041]], np.int32)
FROM_CONES = np.array([[11296, -10103, -169], [-3332, 4525, -169], [-3747, 2778, 1993]], np.int32)


@functools.cache
def _lights() -> np.ndarray:
    """Of each code. Neither these nor the roots lie near enough to a half for any machine to round them otherwise."""
    shares = np.arange(256) / 255
    lights = np.where(shares <= 0.04045, shares / 12.92, ((shares + 0.055) / 1.055) ** 2.4)
    return np.rint(_WHITE * lights).astype(np.int32)


@functools.cache
def _roots() -> np.ndarray:
    return np.rint(np.cbrt((np.arange(_WHITE + 1) + _GLARE) * 2.0**29)).astype(np.int32)


@functools.cache
def _codes() -> np.ndarray:
    """The nearest to each fourth light."""
    return np.searchsorted(_lights()[:-1] + _lights()[1:], 8 * np.arange(_WHITE // 4 + 1) + 3).astype(np.uint8)


def check_codes(codes: np.ndarray) -> None:
    if codes.dtype != np.uint8 or codes.shape[2] not in (1, 3):
        raise DamagedFileError("a tile has perceptual colours, but is not 8-bit grey or RGB")


def to_opponents(codes: np.ndarray) -> np.ndarray:
    if codes.shape[2] == 1:
        return (_roots()[_lights()] - _MIDDLE).astype(np.int16).take(codes)
    opponents = np.empty(codes.shape, np.int16)
    _to_opponents(np.require(codes, requirements=["C", "W"]), _lights(), _roots(), opponents)
    return opponents


def to_codes(planes: np.ndarray, masks: np.ndarray, scales: np.ndarray, step: int, codes: np.ndarray) -> None:
    """As `to_samples`, for planes of opponents."""
    _to_codes(planes, masks, scales, step, _codes(), codes)


@inline
def _root(roots: np.ndarray, cone: int, red: int, green: int, blue: int) -> int:
    light = at(TO_CONES, 3 * cone) * red + at(TO_CONES, 3 * cone + 1) * green + at(TO_CONES, 3 * cone + 2) * blue
    return wide(at(roots, (light + (1 << 13)) >> 14))


@kernel
def _to_opponents(codes: np.ndarray, lights: np.ndarray, roots: np.ndarray, opponents: np.ndarray) -> None:
    for index in range(0, codes.size, 3):
        red, green = at(lights, at(codes, index)), at(lights, at(codes, index + 1))
        blue = at(lights, at(codes, index + 2))
        long, middle = _root(roots, wide(0), red, green, blue), _root(roots, wide(1), red, green, blue)
        lightness = (long + middle) >> 1
        store(opponents, index, lightness - _MIDDLE)
        store(opponents, index + 1, 4 * (long - middle))
        store(opponents, index + 2, _root(roots, wide(2), red, green, blue) - lightness)


@inline
def _cubed(roots: Lanes) -> Lanes:
    roots = min(max(roots, 0), _LARGEST_ROOT)
    return (((roots * roots + (1 << 14)) >> 15) * roots + (1 << 13)) >> 14


@inline
def _opponent(planes: np.ndarray, mixing: np.ndarray, channel: int, place: int) -> Lanes:
    if channel >= len(planes):
        return splat(np.int32(0), 32)
    return min(max(mixed(planes, mixing, channel, place) >> DEEP_POINT, -32768), 32767)


@kernel
def _to_codes(
    planes: np.ndarray, masks: np.ndarray, scales: np.ndarray, step: int, nearest: np.ndarray, codes: np.ndarray
) -> None:
    (height, width, channels), pitch = codes.shape, planes.shape[2]
    mixing, opponents = np.empty((channels, channels + 1), np.int32), np.empty((3, pitch), np.int32)
    places = np.empty((3, pitch), np.uint16)  # in `nearest`
    set_mixing(masks, scales, step, DEEP_POINT, mixing)
    for y in range(height):
        for channel in range(3):
            for x in range(0, width, 32):
                store(opponents, channel * pitch + x, _opponent(planes, mixing, channel, y * pitch + x))
        for x in range(0, width, _LANES):
            lightness, redness = load(opponents, x, _LANES) + _MIDDLE, (load(opponents, pitch + x, _LANES) + 4) >> 3
            long, middle = _cubed(lightness + redness), _cubed(lightness - redness)
            short = _cubed(lightness + load(opponents, 2 * pitch + x, _LANES))
            grey = ((middle - _GLARE) << 10) + 512  # as each row adds up to 1, two products are enough
            for channel in range(3):
                lights = grey + (long - middle) * at(FROM_CONES, 3 * channel)
                lights += (short - middle) * at(FROM_CONES, 3 * channel + 2)
                store(places, channel * pitch + x, convert(min(max(lights >> 12, 0), _WHITE >> 2), np.uint16))
        for x in range(width if channels == 1 else 0):
            store(codes, y * width + x, at(nearest, at(places, x)))
        for x in range(width if channels == 3 else 0):
            for channel in range(3):
                store(codes, 3 * (y * width + x) + channel, at(nearest, at(places, channel * pitch + x)))
