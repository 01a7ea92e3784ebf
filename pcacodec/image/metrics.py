"""PSNR, its peak and the largest error, as the rate options define them."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from pcacodec.errors import PcaCodecError
from pcacodec.image.axes import as_pages
from pcacodec.image.samples import as_bits, is_valid, strips


class Error(NamedTuple):
    squares: float = 0.0
    largest: float = 0


class Extent(NamedTuple):
    """The range and the number of the samples that are neither nodata, NaN nor infinite."""

    low: Any
    high: Any
    samples: int


class Score(NamedTuple):
    psnr: float | None  # None when no sample that counts differs
    peak: float
    max_error: float  # alpha included
    squares: float  # the sum of squared errors over...
    samples: int  # ...this many samples


def has_alpha(channels: int, alpha: bool | None = None) -> bool:
    """Whether the last channel is alpha. Unless the caller knows, it is when there are two or four."""
    return channels in (2, 4) if alpha is None else bool(alpha) and channels > 1


def without_alpha(pages: np.ndarray, alpha: bool | None = None) -> np.ndarray:
    return pages[..., :-1] if has_alpha(pages.shape[-1], alpha) else pages


def extent(samples: np.ndarray, nodata: float | None = None) -> Extent:
    if samples.dtype.kind in "bc" or (samples.dtype.kind != "f" and nodata is None):
        return Extent(samples.real.min().item(), samples.real.max().item(), samples.size)
    return joined(_valid_extent(strip, nodata) for strip in strips(samples))


def _valid_extent(strip: np.ndarray, nodata: float | None) -> Extent:
    values = strip if (valid := is_valid(strip, nodata)) is None else strip[valid]
    return Extent(values.min().item(), values.max().item(), values.size) if values.size else Extent(0, 0, 0)


def joined(parts: Iterable[Extent]) -> Extent:
    lows, highs, counts = zip(*[part for part in parts if part.samples] or [Extent(0, 0, 0)], strict=True)
    return Extent(min(lows), max(highs), sum(counts))


def default_peak(dtype: np.dtype, found: Extent) -> float:
    """255 for 8-bit data, 2**b - 1 for the fewest bits that hold a deeper range, and the range itself for floats."""
    if dtype.kind in "fc":
        return found.high - found.low if 0 < found.high - found.low < math.inf else 1.0
    if dtype.itemsize == 1:
        return 1 if dtype.kind == "b" else 255
    return 2 ** max(1, (found.high - found.low).bit_length()) - 1


def peak(
    image: np.ndarray, *, axes: str | None = None, alpha: bool | None = None, nodata: float | None = None
) -> float:
    """The peak of an image's PSNR when none is given."""
    return default_peak(image.dtype, extent(without_alpha(as_pages(image, axes), alpha), nodata))


def distances(original: np.ndarray, decoded: np.ndarray) -> np.ndarray:
    """|original - decoded|: exact for integers of one type, and infinite where only one of a pair is finite."""
    if original.dtype == decoded.dtype and original.dtype.kind in "ui":
        return as_bits(np.maximum(original, decoded) - np.minimum(original, decoded))
    with np.errstate(all="ignore"):
        result = np.abs(np.subtract(original, decoded, dtype=np.result_type(original, decoded, np.float64)))
        if (unknown := np.isnan(result)).any():
            a, b = (one[unknown] for one in np.broadcast_arrays(original, decoded))
            result[unknown] = np.where((a == b) | (np.isnan(a) & np.isnan(b)), 0, np.inf)
    return result


def error(original: np.ndarray, decoded: np.ndarray, nodata: float | None = None) -> Error:
    """The error over the samples that are not nodata in `original`."""
    parts = []
    for a, b in zip(strips(original), strips(decoded), strict=True):
        distance = distances(a, b).reshape(-1) if nodata is None else distances(a, b)[a != nodata]
        if distance.dtype == np.uint8:  # whose squares fit in 16 bits
            squares = float(np.square(distance, dtype=np.uint16).sum(dtype=np.uint64))
        else:
            wide = distance.astype(np.float64, copy=False)
            squares = float(np.einsum("i,i", wide, wide))
        parts.append(Error(squares, distance.max(initial=0).item()))
    return total(parts)


def total(errors: Iterable[Error]) -> Error:
    squares, largest = zip(*errors, strict=True)
    return Error(sum(squares), max(largest))


def psnr(squares: float, samples: int, peak: float) -> float | None:
    """Decibels from a sum of squared errors, or None if it is zero."""
    return 20 * math.log10(peak) - 10 * (math.log10(squares) - math.log10(max(samples, 1))) if squares else None


def score(
    original: np.ndarray,
    decoded: np.ndarray,
    *,
    axes: str | None = None,
    alpha: bool | None = None,
    nodata: float | None = None,
    peak: float | None = None,
) -> Score:
    """Compare two images. PSNR is over all channels together, without alpha and nodata."""
    if original.shape != decoded.shape:
        raise PcaCodecError(f"cannot compare images of shapes {original.shape} and {decoded.shape}")
    original, decoded = as_pages(original, axes), as_pages(decoded, axes)
    counted = without_alpha(original, alpha)
    found = extent(counted, nodata)
    squares, largest = error(counted, without_alpha(decoded, alpha), nodata)
    if counted.shape != original.shape:
        largest = max(largest, error(original[..., -1:], decoded[..., -1:]).largest)
    peak = peak or default_peak(original.dtype, found)
    return Score(psnr(squares, found.samples, peak), peak, largest, squares, found.samples)
