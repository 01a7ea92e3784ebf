"""Views of samples that encoding and decoding both need."""

from collections.abc import Iterator

import numpy as np

_STRIP_SAMPLES = 1 << 17  # a strip's temporaries stay in the cache


def working_type(dtype: np.dtype) -> np.dtype:
    """The native type that layers hold: a bool is a byte, and a complex sample is two channels."""
    if dtype.kind in "bc":
        return np.dtype("u1" if dtype.kind == "b" else f"f{dtype.itemsize // 2}")
    return dtype if dtype.isnative else dtype.newbyteorder("=")


def has_codes_type(dtype: np.dtype) -> bool:
    """Whether the tile coders take such samples as they are: uint8 and uint16."""
    return dtype.char in "BH"


def working_copy(samples: np.ndarray) -> np.ndarray:
    """Contiguous, writable samples of the working type: the array itself if it is that already."""
    if samples.dtype.kind == "b":
        return samples.astype(np.uint8, order="C")
    if not (samples.flags.carray and samples.dtype.isnative):
        samples = samples.astype(samples.dtype.newbyteorder("="), order="C")
    return samples.view(working_type(samples.dtype)) if samples.dtype.kind == "c" else samples


def as_bits(samples: np.ndarray) -> np.ndarray:
    """Native samples as unsigned integers, which tell -0 from 0 and one NaN from another."""
    return samples if samples.dtype.kind == "u" else samples.view(f"u{samples.itemsize}")


def pixel_keys(samples: np.ndarray) -> np.ndarray:
    """One number for each pixel: its channels side by side if they fit in 64 bits, else a hash of them."""
    bits, channels = as_bits(samples), samples.shape[-1]
    if channels == 1:
        return bits[..., 0]
    if channels * bits.itemsize > 8:
        return bits @ np.cumprod(np.full(channels, 0x9E3779B97F4A7C15, np.uint64))
    keys: np.ndarray = bits[..., 0].astype(np.uint32 if channels * bits.itemsize <= 4 else np.uint64)
    for channel in range(1, channels):
        keys <<= 8 * bits.itemsize
        keys |= bits[..., channel]
    return keys


def distinct(values: np.ndarray) -> np.ndarray:
    """As np.unique, which hashes, and is several times slower at these sizes."""
    if values.dtype == np.uint8:
        return np.bincount(values.ravel()).nonzero()[0].astype(np.uint8)
    values = np.sort(values, axis=None)
    return np.concatenate([values[:1], values[1:][values[1:] != values[:-1]]])


def is_valid(samples: np.ndarray, nodata: float | None) -> np.ndarray | None:
    """Where samples are neither nodata, NaN nor infinite, or None if that is everywhere."""
    valid = np.isfinite(samples) if samples.dtype.kind == "f" else None
    if nodata is not None:
        valid = samples != nodata if valid is None else valid & (samples != nodata)
    return None if valid is None or valid.all() else valid


def strips(image: np.ndarray, overlap: int = 0) -> Iterator[np.ndarray]:
    """Slices of an array that are small enough to convert. Each shares `overlap` rows with the next."""
    if image.size <= _STRIP_SAMPLES:
        yield image
    elif image.ndim == 4 and image[0].size > _STRIP_SAMPLES:
        for page in image:
            yield from strips(page)
    else:
        rows = max(1, _STRIP_SAMPLES * len(image) // image.size)
        for start in range(0, max(1, len(image) - overlap), rows):
            yield image[start : start + rows + overlap]
