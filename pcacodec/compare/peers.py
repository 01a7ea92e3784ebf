"""The other codecs, each on one thread and set for its best PSNR, or for the eye, as far as its library allows."""

import inspect
import io
import math
from collections.abc import Callable, Sequence
from typing import Any

import imagecodecs
import numpy as np
from PIL import Image

INTEGERS = ("bool", "uint8", "int8", "uint16", "int16")


class Peer:
    """A codec for (H, W) or (H, W, C) arrays of unsigned samples, none of them above `top`."""

    title: str
    tuning: str  # how it is set, for the reader of the results
    knob: str  # what a level is called
    levels: Sequence[float]  # every level worth trying, from the smallest file to the largest
    curve: Sequence[float]  # a few of them, which span the useful qualities
    deep_curve: Sequence[float] = ()  # more, for samples of over 8 bits
    types: Sequence[str] = ("uint8",)
    takes_alpha = True
    takes_bands = False  # channels that are neither grey nor RGB
    keeps_hidden = True  # the colour under transparent pixels, when lossy
    has_lossless = True
    has_bound = False  # its level is the largest error of a sample
    largest_side = 1 << 30

    def encode(self, image: np.ndarray, level: float, top: int) -> bytes:
        raise NotImplementedError

    def encode_lossless(self, image: np.ndarray) -> bytes:
        raise NotImplementedError

    def decode(self, data: bytes, like: np.ndarray, top: int | None) -> np.ndarray:
        """`like` gives the shape that was coded, and `top` is None for a lossless file."""
        raise NotImplementedError

    def levels_for(self, dtype: np.dtype) -> Sequence[float]:
        return self.levels

    def holds_together(self, channels: int, alpha: bool, lossless: bool) -> bool:
        """Whether the channels go into one file, rather than one file each."""
        return True


def _save(image: np.ndarray, file_format: str, **options: Any) -> bytes:
    out = io.BytesIO()
    Image.fromarray(image).save(out, file_format, **options)
    return out.getvalue()


class Jpeg(Peer):
    title, knob = "JPEG", "step"
    tuning = "libjpeg-turbo, 4:4:4, flat quantization tables, optimized Huffman codes"
    levels: Sequence[float] = np.geomspace(255, 1, 400).round(2).tolist()
    curve: Sequence[float] = (100, 60, 35, 20, 12, 7, 4)
    takes_alpha = has_lossless = False
    largest_side = 65500

    def encode(self, image: np.ndarray, level: float, top: int) -> bytes:
        table = [int(level + place / 64) for place in range(64)]  # mixing two whole steps gives the sizes between them
        return _save(image, "JPEG", qtables=[table], subsampling="4:4:4", optimize=True)

    def decode(self, data: bytes, like: np.ndarray, top: int | None) -> np.ndarray:
        return imagecodecs.jpeg8_decode(data)


class EyeJpeg(Jpeg):
    knob = "quality"
    tuning = "libjpeg-turbo, the standard tables, 4:2:0 below quality 90 and 4:4:4 from it, optimized Huffman codes"
    levels = range(1, 101)
    curve = (20, 40, 60, 78, 90, 96)

    def encode(self, image: np.ndarray, level: float, top: int) -> bytes:
        return _save(image, "JPEG", quality=int(level), subsampling="4:2:0" if level < 90 else "4:4:4", optimize=True)


class WebP(Peer):
    title, knob = "WebP", "quality"
    tuning = "libwebp, method 4; lossy WebP is always 4:2:0, and Pillow offers no tuning for PSNR"
    levels = np.linspace(0, 100, 201).tolist()
    curve = (3, 20, 50, 78, 89, 96)
    largest_side = 16383

    def encode(self, image: np.ndarray, level: float, top: int) -> bytes:
        return _save(image, "WEBP", quality=level, method=4, exact=True)

    def encode_lossless(self, image: np.ndarray) -> bytes:
        return _save(image, "WEBP", lossless=True, method=4, exact=True)

    def decode(self, data: bytes, like: np.ndarray, top: int | None) -> np.ndarray:
        return imagecodecs.webp_decode(data)


class Avif(Peer):
    title, knob = "AVIF", "quality"
    levels = range(100)
    curve = (20, 35, 50, 64, 78, 89)
    largest_side = 16384

    def __init__(self, speed: int = 6, tune: str = "psnr") -> None:
        self.speed, self.tune = speed, tune
        self.tuning = f"libaom, speed {speed}, 4:4:4 or monochrome, tune={tune}"

    def encode(self, image: np.ndarray, level: float, top: int) -> bytes:
        is_grey = image.ndim == 2 or image.shape[2] == 2
        options = {"subsampling": "4:0:0" if is_grey else "4:4:4", "advanced": {"tune": self.tune}}
        return _save(image, "AVIF", quality=int(level), speed=self.speed, max_threads=1, **options)

    def encode_lossless(self, image: np.ndarray) -> bytes:
        return bytes(imagecodecs.avif_encode(image, level=100, speed=self.speed, numthreads=1))

    def decode(self, data: bytes, like: np.ndarray, top: int | None) -> np.ndarray:
        return imagecodecs.avif_decode(data, numthreads=1)


class Jpeg2000(Peer):
    title, knob = "JPEG 2000", "target dB"
    tuning = "OpenJPEG, bare codestream, 9/7 wavelet (5/3 when lossless), colour transform for RGB"
    levels = np.linspace(10, 100, 1801).round(2).tolist()
    curve = (27, 30, 33, 36, 40, 44)
    deep_curve = (48, 53, 58, 64)
    types = INTEGERS
    takes_bands = True

    def encode(self, image: np.ndarray, level: float, top: int) -> bytes:
        headroom = 20 * math.log10(np.iinfo(image.dtype).max / top)  # OpenJPEG's peak is that of the type
        return self._encode(image, level=level + headroom, reversible=False)

    def encode_lossless(self, image: np.ndarray) -> bytes:
        return self._encode(image, reversible=True)

    def _encode(self, image: np.ndarray, **options: Any) -> bytes:
        return bytes(imagecodecs.jpeg2k_encode(image, codecformat="j2k", planar=False, numthreads=1, **options))

    def decode(self, data: bytes, like: np.ndarray, top: int | None) -> np.ndarray:
        return imagecodecs.jpeg2k_decode(data, numthreads=1)


class JpegXl(Peer):
    title, knob = "JPEG XL", "distance"
    tuning = "libjxl, effort 7; its lossy mode is tuned for the eye, and is given deep samples as sRGB"
    levels = np.geomspace(25, 0.05, 400).round(3).tolist()
    curve = (12, 7, 4, 2, 1, 0.5)
    deep_curve = (0.25, 0.1)
    types = (*INTEGERS, "float16", "float32")
    takes_bands = True
    keeps_hidden = False
    MOST_CHANNELS = 256
    # imagecodecs gave planes back as planes until it gained an option for that.
    _KEEPS_PLANES = "planar" not in inspect.signature(imagecodecs.jpegxl_decode).parameters

    def encode(self, image: np.ndarray, level: float, top: int) -> bytes:
        # imagecodecs marks all but 8-bit samples as linear light, on whose shadows libjxl would spend its bytes.
        light = image if image.dtype == np.uint8 else _with_colours(_linear_from_srgb, image / np.float32(top))
        return bytes(imagecodecs.jpegxl_encode(light, distance=level, effort=7, numthreads=1))

    def encode_lossless(self, image: np.ndarray) -> bytes:
        if planar := self.is_planar(image):
            image = np.ascontiguousarray(np.moveaxis(image, 2, 0))
        return bytes(imagecodecs.jpegxl_encode(image, lossless=True, effort=7, planar=planar, numthreads=1))

    def decode(self, data: bytes, like: np.ndarray, top: int | None) -> np.ndarray:
        image = imagecodecs.jpegxl_decode(data, numthreads=1)
        if top is None:
            return np.moveaxis(image, 0, 2) if self._KEEPS_PLANES and self.is_planar(like) else image
        if image.dtype == np.uint8:
            return image
        return np.rint(_with_colours(_srgb_from_linear, image.clip(0, 1)) * top).astype(like.dtype)

    def is_planar(self, image: np.ndarray) -> bool:
        return image.ndim == 3 and image.shape[2] > 4  # the library would take its rows for frames

    def holds_together(self, channels: int, alpha: bool, lossless: bool) -> bool:
        # libjxl keeps extra channels exact whatever the distance.
        return channels - alpha in (1, 3) or (lossless and channels <= self.MOST_CHANNELS)


def repack_jpeg(data: bytes) -> int:
    """The size of a JPEG file as JPEG XL repacks it, once that is seen to give the same bytes back."""
    repacked = imagecodecs.jpegxl_encode_jpeg(data, numthreads=1)
    if imagecodecs.jpegxl_decode_jpeg(repacked, numthreads=1) != data:
        raise ValueError("other bytes came back")
    return len(repacked)


def _with_colours(change: Callable[[np.ndarray], np.ndarray], image: np.ndarray) -> np.ndarray:
    has_alpha = image.ndim == 3 and image.shape[2] in (2, 4)
    return np.dstack([change(image[..., :-1]), image[..., -1]]) if has_alpha else change(image)


def _linear_from_srgb(values: np.ndarray) -> np.ndarray:
    return np.where(values <= 0.04045, values / 12.92, ((values + 0.055) / 1.055) ** 2.4)


def _srgb_from_linear(light: np.ndarray) -> np.ndarray:
    return np.where(light <= 0.0031308, light * 12.92, 1.055 * light ** (1 / 2.4) - 0.055)


class JpegLs(Peer):
    title, knob = "JPEG-LS", "largest error"
    tuning = "CharLS, with no colour transform"
    levels = range(255, -1, -1)
    curve = (20, 12, 7, 4, 2, 1)
    deep_curve = (250, 120, 50)
    types = INTEGERS
    takes_bands = has_bound = True
    largest_side = 65535

    def encode(self, image: np.ndarray, level: float, top: int) -> bytes:
        room = 2 * image.nbytes + 1024  # the library's own estimate is too small for noise
        return bytes(imagecodecs.jpegls_encode(image, level=int(level), out=room))

    def encode_lossless(self, image: np.ndarray) -> bytes:
        return self.encode(image, 0, 0)

    def decode(self, data: bytes, like: np.ndarray, top: int | None) -> np.ndarray:
        return imagecodecs.jpegls_decode(data)

    def levels_for(self, dtype: np.dtype) -> Sequence[float]:
        return self.levels if dtype.itemsize > 1 else range(127, -1, -1)  # at most half of the type's range

    def holds_together(self, channels: int, alpha: bool, lossless: bool) -> bool:
        return channels in (1, 3)


PEERS: dict[str, Peer] = {
    "jpeg": Jpeg(),
    "webp": WebP(),
    "avif": Avif(),
    "jxl": JpegXl(),
    "jpeg2000": Jpeg2000(),
    "jpegls": JpegLs(),
}
# WebP and JPEG XL are tuned for the eye already, and the libraries of the last two offer no such tuning.
EYE_PEERS = PEERS | {"jpeg": EyeJpeg(), "avif": Avif(tune="iq")}
