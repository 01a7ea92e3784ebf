"""Arrays through the dictionary coder, with the filters that help it."""

import math

import numpy as np

from pcacodec.format import fields
from pcacodec.image.samples import as_bits

# PLANES and DIFFERENCES are flags. BITS stands alone, and is for samples that are all 0 or 1.
NONE, PLANES, DIFFERENCES, BITS = 0, 1, 2, 4


def pack_array(samples: np.ndarray, filters: int, effort: str = "default") -> bytes:
    """Compress (H, W, C) samples of any working type."""
    bits = as_bits(samples)
    if filters == BITS:
        return fields.pack(np.packbits(bits.transpose(2, 0, 1), axis=2).tobytes(), effort)
    if filters & DIFFERENCES:
        bits = np.diff(bits, axis=1, prepend=bits.dtype.type(0))
    data = fields.little_endian(bits, bits.dtype)
    if filters & PLANES:
        data = np.frombuffer(data, np.uint8).reshape(-1, bits.shape[2] * bits.itemsize).T.tobytes()
    return fields.pack(data, effort)


def unpack_array(payload: bytes, filters: int, shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """The samples, perhaps read-only."""
    height, width, channels = shape
    unsigned = np.dtype(f"u{dtype.itemsize}")
    if filters == BITS:
        rows = np.frombuffer(fields.unpack(payload, channels * height * -(-width // 8)), np.uint8)
        planes = np.unpackbits(rows.reshape(channels, height, -1), axis=2, count=width)
        return planes.transpose(1, 2, 0).astype(unsigned, copy=False).view(dtype)
    data = np.frombuffer(fields.unpack(payload, math.prod(shape) * dtype.itemsize), np.uint8)
    if filters & PLANES:
        data = data.reshape(channels * dtype.itemsize, -1).T.ravel()
    bits = data.view(unsigned.newbyteorder("<")).astype(unsigned, copy=False).reshape(shape)
    return (np.cumsum(bits, axis=1, dtype=unsigned) if filters & DIFFERENCES else bits).view(dtype)
