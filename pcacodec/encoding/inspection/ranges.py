"""The range that an image really uses, to which a quality is relative."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from pcacodec.encoding.inspection.content import FEW_VALUES, SMALL_PIXELS, sample_strides
from pcacodec.image import metrics
from pcacodec.image.raster import Raster, bands_of
from pcacodec.image.samples import is_valid, working_copy

_PARTS = 8  # a speck lies within this many of a page's 8 x 8 parts...
_SPECK_SHARE = 50  # ...or is scattered, and at most one sample in this many
_FEW_CHANNELS = 8  # more are a spectrum, whose weakest quarter may hold only noise
_SPOT_RATIO = 3  # noise does not reach this many times its trimmed range


class Range(NamedTuple):
    """The range of the samples, less specks, hot pixels, nodata and padding."""

    low: Any = 0
    high: Any = 0
    padding: Any = None  # a common value far outside the range, as around a CT slice

    @property
    def span(self) -> float:
        return self.high - self.low


def sample_grid(page: Raster, channels: list[int]) -> np.ndarray:
    """Some channels of evenly spread pixels, as a small (H, W, C) picture."""
    _, height, width, _ = page.shape
    rows, columns = sample_strides(height, width, max(128, min(4096, 65536 // len(channels))))
    top, parts = 0, []
    for band in bands_of(page):
        parts.append(band[-top % rows :: rows, ::columns].take(channels, axis=2))
        top += len(band)
    return working_copy(np.concatenate(parts) if len(parts) > 1 else parts[0])


def is_colour(grid: np.ndarray) -> bool:
    """The channels of a colour picture count as one, and its highlights are no specks."""
    return grid.itemsize == 1 and grid.shape[2] == 3


def used_range(grids: Sequence[np.ndarray], page_pixels: int, nodata: float | None) -> Range:
    """The range in the sample grids of some pages, less the outer thousandth at each end."""
    samples, channels = np.concatenate(grids) if len(grids) > 1 else grids[0], grids[0].shape[2]
    valid, is_large = is_valid(samples, nodata), page_pixels >= SMALL_PIXELS
    values = samples if valid is None else samples[valid]
    if not len(values := np.sort(values, axis=None, kind="stable" if values.itemsize == 1 else None)):
        return Range()
    values, padding = _without_padding(values, channels)
    if not is_colour(samples):
        if is_large:
            floors, ceilings = zip(*(_speck_limits(grid, values[0], values[-1], nodata) for grid in grids), strict=True)
            values = values[(values >= min(floors)) & (values <= max(ceilings))]
        values = _without_far_ends(values)
    # Bytes have no edge so high, and small images none so long, that a mask of the padding would cost less.
    padding_pays = samples.dtype.kind == "f" or (samples.itemsize > 1 and is_large)
    return Range(*_trimmed(values, channels), padding if padding_pays else None)


def weakest_span(page: Raster, grid: np.ndarray, channels: list[int], nodata: float | None) -> float:
    """The least range among a page's channels, but for those that hold nothing."""
    pixels = page.shape[1] * page.shape[2]
    groups = [slice(0, 3)] if is_colour(grid) else [slice(place, place + 1) for place in range(len(channels))]
    spans = [used_range([grid[..., group]], pixels, nodata).span for group in groups]
    least_signal = sorted(spans)[len(spans) // 4] if len(spans) > _FEW_CHANNELS else 0
    for place, (group, span) in enumerate(zip(groups, spans, strict=True)):
        if span == 0 or span < least_signal:  # it may yet hold a few spots, which a sample misses
            whole = metrics.joined(metrics.extent(band[..., channels[group]], nodata) for band in bands_of(page))
            spans[place] = whole.high - whole.low if whole.high - whole.low > _SPOT_RATIO * span else np.inf
    return min(spans)


def _trimmed(values: np.ndarray, channels: int) -> tuple[Any, Any]:
    trim = min(max(len(values) // 1000, channels), len(values) // 16)
    return values[trim].item(), values[-1 - trim].item()


def _without_padding(values: np.ndarray, channels: int) -> tuple[np.ndarray, Any]:
    """Sorted values without one at either end that lies far from the rest; and that one, or None."""
    low, high = _trimmed(values, channels)
    above, below = values.searchsorted(values.dtype.type(low), "right"), values.searchsorted(values.dtype.type(high))
    for value, rest in ((low, values[above:]), (high, values[:below])):
        if len(rest) > FEW_VALUES:
            bottom, top = _trimmed(rest, channels)
            if max(bottom - value, value - top) > (top - bottom) / 2 > 0:
                return rest, value
    return values, None


def _speck_limits(grid: np.ndarray, low: Any, high: Any, nodata: float | None) -> tuple[float, float]:
    """The extremes of a page, without the few parts of it that reach twice as far as all the others."""
    counts = (grid >= low) & (grid <= high) if nodata is None else (grid >= low) & (grid <= high) & (grid != nodata)
    samples, extremes = np.where(counts, np.where(counts, grid, low).astype(np.float64), np.nan), []
    rows, columns = (np.arange(_PARTS) * side // _PARTS for side in grid.shape[:2])
    for extreme in (np.fmin, np.fmax):
        parts = extreme.reduce(extreme.reduceat(extreme.reduceat(samples, rows), columns, axis=1), axis=2)
        extremes.append(np.sort(parts[~np.isnan(parts)]))
    lows, highs = extremes
    if len(lows) <= 2 * _PARTS or not (span := highs[-1 - _PARTS].item() - lows[_PARTS].item()) > 0:
        return -np.inf, np.inf
    return lows[lows >= lows[_PARTS].item() - span][0], highs[highs <= highs[-1 - _PARTS].item() + span][-1]


def _without_far_ends(values: np.ndarray) -> np.ndarray:
    """Sorted values without the few that lie beyond a gap wider than the range of the others."""
    end = len(values) // _SPECK_SHARE
    low, high = values[end].item(), values[-1 - end].item()
    if low == high or max(low - values[0].item(), values[-1].item() - high) <= high - low:
        return values
    gaps = np.flatnonzero(metrics.distances(values[1:], values[:-1]) > high - low) + 1
    return values[gaps[gaps <= end].max(initial=0) : gaps[gaps > end].min(initial=len(values))]
