"""Samples stored exactly over a layer: nodata, NaN, infinities, padding and hot pixels (docs/format/container.md)."""

import numpy as np

from pcacodec.format.fields import Reader, damaged
from pcacodec.image.samples import as_bits
from pcacodec.layers import filters
from pcacodec.layers.outline import read_outline, write_outline

_ONE_PLANE, _ONE_VALUE = 1, 2


def write_overlay(samples: np.ndarray, holes: np.ndarray) -> bytes:
    """Store `samples[holes]`, which is not empty."""
    values = as_bits(samples)[holes]
    one_plane, one_value = bool((holes == holes[..., :1]).all()), bool((values == values[0]).all())
    mask = holes[..., :1] if one_plane else holes
    return (
        bytes([_ONE_PLANE * one_plane | _ONE_VALUE * one_value])
        + write_outline(mask.transpose(2, 0, 1).reshape(-1, mask.shape[1]))
        + filters.pack_array(values[: 1 if one_value else None].reshape(1, -1, 1), filters.PLANES)
    )


def apply_overlay(overlay: bytes, out: np.ndarray) -> None:
    reader, bits = Reader(overlay), as_bits(out)
    if (flags := reader.byte()) > _ONE_PLANE | _ONE_VALUE:
        raise damaged("an overlay is invalid")
    height, width, channels = out.shape
    mask = read_outline(reader, height * (1 if flags & _ONE_PLANE else channels), width)
    holes = np.broadcast_to(mask.reshape(-1, height, width).transpose(1, 2, 0), out.shape)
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
