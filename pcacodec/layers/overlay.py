"""Samples stored exactly over a layer: nodata, NaN, infinities, padding and hot pixels (docs/format/container.md)."""

import numpy as np

from pcacodec.format.fields import Reader, damaged
from pcacodec.image.samples import as_bits
from pcacodec.layers import filters
from pcacodec.layers.outline import read_outline, write_outline

_ONE_PLANE, _ONE_VALUE, _AT_GAPS = 1, 2, 4


def write_overlay(samples: np.ndarray, holes: np.ndarray) -> bytes:
    """Store `samples[holes]`, which is not empty."""
    one_plane = bool((holes == holes[..., :1]).all())
    mask = holes[..., :1] if one_plane else holes
    outline = write_outline(mask.transpose(2, 0, 1).reshape(-1, mask.shape[1]))
    return _written(_ONE_PLANE * one_plane, outline, as_bits(samples)[holes])


def write_gaps(samples: np.ndarray, gaps: np.ndarray) -> bytes:
    """As `write_overlay`, where a scaled layer's codes tell which samples they are."""
    return _written(_AT_GAPS, b"", as_bits(samples)[gaps])


def _written(flags: int, outline: bytes, values: np.ndarray) -> bytes:
    one_value = bool((values == values[0]).all())
    stored = filters.pack_array(values[: 1 if one_value else None].reshape(1, -1, 1), filters.PLANES)
    return bytes([flags | _ONE_VALUE * one_value]) + outline + stored


def apply_overlay(overlay: bytes, out: np.ndarray, gaps: np.ndarray | None = None) -> None:
    reader, bits, (height, width, channels) = Reader(overlay), as_bits(out), out.shape
    if (flags := reader.byte()) <= _ONE_PLANE | _ONE_VALUE:
        mask = read_outline(reader, height * (1 if flags & _ONE_PLANE else channels), width)
        holes = np.broadcast_to(mask.reshape(-1, height, width).transpose(1, 2, 0), out.shape)
    elif flags & ~_ONE_VALUE == _AT_GAPS and gaps is not None:
        holes = gaps
    else:
        raise damaged("an overlay is invalid")
    if not (count := int(np.count_nonzero(holes))):
        raise damaged("an overlay is empty")
    shape = (1, 1 if flags & _ONE_VALUE else count, 1)
    bits[holes] = filters.unpack_array(reader.rest(), filters.PLANES, shape, bits.dtype).ravel()


def avoid(out: np.ndarray, nodata: float) -> None:
    """Move samples that equal `nodata` to the next value up, or down if there is none."""
    value = out.dtype.type(nodata)
    if out.dtype.kind == "f":
        largest = np.finfo(out.dtype).max
        neighbour = np.nextafter(value, largest if value < largest else -largest)
    else:
        neighbour = value + 1 if value < np.iinfo(out.dtype).max else value - 1
    out[out == value] = neighbour


def fill_holes(codes: np.ndarray, holes: np.ndarray) -> None:
    """Continue the surroundings into the holes, so that the coder sees no edge there to smear or spend bits on."""
    for channel in range(codes.shape[2]):
        plane, missing = codes[..., channel], holes[..., channel]
        if missing.any() and not missing.all():
            weights = (~missing).astype(np.float32)
            np.copyto(plane, _local_means(plane * weights, weights) + 0.5, "unsafe", where=missing)


def _local_means(sums: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """sums / weights; where there is no weight, that of the smallest aligned square around that has some."""
    if weights.all():
        return sums / weights
    coarse = _local_means(_halved(sums), _halved(weights))
    means = coarse.repeat(2, axis=0).repeat(2, axis=1)[: sums.shape[0], : sums.shape[1]]
    return np.divide(sums, weights, out=means, where=weights > 0)


def _halved(plane: np.ndarray) -> np.ndarray:
    """The sums of 2 x 2 squares."""
    sums = plane[::2, ::2].copy()
    for part in (plane[1::2, ::2], plane[::2, 1::2], plane[1::2, 1::2]):
        sums[: part.shape[0], : part.shape[1]] += part
    return sums
