"""What stays exact in an image whatever the rate, and the step for the rest. Encode, train and compare share it."""

import statistics
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pcacodec.encoding.inspection import content, ranges
from pcacodec.encoding.inspection.content import SMALL_PIXELS, Content
from pcacodec.encoding.inspection.ranges import Range
from pcacodec.encoding.layers.lossless import dictionary_layer
from pcacodec.encoding.options import DEFAULT_QUALITY
from pcacodec.image.axes import as_pages
from pcacodec.image.metrics import has_alpha
from pcacodec.image.raster import Raster, bands_of, pages_of, windows
from pcacodec.image.samples import working_copy

# Qualities, and the number of steps that the range in use is cut into at each.
_QUALITIES = (0, 25, 50, 75, 90, 100)
_LOG_STEPS = np.log([1.5, 4, 8, 15, 36, 256])
_MOST_RATIO = 2  # a page's range counts as at most this many times its weakest channel's
_SAMPLED_PAGES = 16
_FREE_PIXELS_A_BYTE = 64  # a channel that takes an eighth of a bit a pixel exact is not worth any loss
_NO_RANGE = Range()


class Plan(NamedTuple):
    exact_channels: tuple[int, ...]  # those that get a layer of their own
    contents: list[Content]  # of each page's other channels
    used: Range = _NO_RANGE
    spans: tuple[float, ...] = ()  # for each page, the range to which a quality is relative
    why_exact: str | None = None  # why all of the image is exact: "" if that was asked for, None if it is not

    def steps(self, quality: float = DEFAULT_QUALITY) -> list[float]:
        """Each page's step, in sample units. It is 0 for one that is nearly constant."""
        count = float(np.exp(np.interp(quality, _QUALITIES, _LOG_STEPS)))
        return [span / count for span in self.spans]

    @property
    def default_step(self) -> float:
        """That of the middling page, or 0 if all stay exact."""
        steps = [step for step, kind in zip(self.steps(), self.contents, strict=False) if kind is not Content.LABELS]
        return statistics.median_low(steps or [0])


def default_step(
    image: np.ndarray, *, axes: str | None = None, alpha: bool | None = None, nodata: float | None = None
) -> float:
    pages = as_pages(image, axes)
    return plan_lossy(pages, has_alpha(pages.shape[3], alpha), nodata).default_step


def plan_exact(raster: Raster, alpha: bool, why: str = "") -> Plan:
    """Flat alpha costs less in a layer of its own. A busy last channel is better predicted from the others."""
    apart = alpha and raster.dtype.kind != "c"
    apart = apart and content.glance(raster[next(windows(raster))][0, ..., -1:]) is not Content.NATURAL
    return Plan((raster.shape[3] - 1,) * apart, [Content.LABELS] * raster.shape[0], why_exact=why)


def plan_lossy(
    raster: Raster,
    alpha: bool,
    nodata: float | None,
    exact: Sequence[int] = (),  # the channels that the caller wants exact
    find_masks: bool = True,
    for_quality: bool = True,
) -> Plan:
    count, height, width, depth = raster.shape
    if raster.dtype.kind in "bc":
        return plan_exact(raster, alpha, f"{raster.dtype.name} samples")
    channels = [channel for channel in range(depth - alpha) if channel not in exact]
    if not channels:
        return plan_exact(raster, alpha, "every channel")
    if find_masks and len(channels) > 1 and not (channels := sorted({*channels} - {*_masks(raster, channels)})):
        return plan_exact(raster, alpha, "few-valued image")

    # The range also finds outliers, for which bytes have no room.
    needs_range = for_quality or raster.dtype.itemsize > 1
    grids: list[np.ndarray] = []
    contents, weakest = [], []
    for number, page in enumerate(pages_of(raster)):
        contents.append(_content(page, channels))
        if needs_range and contents[-1] is not Content.LABELS:
            grid = ranges.sample_grid(page, channels)
            if not grids or number % -(-count // _SAMPLED_PAGES) == 0:
                grids.append(grid)
            has_rivals = count > 1 or (len(channels) > 1 and not ranges.is_colour(grid))
            weakest.append(ranges.weakest_span(page, grid, channels, nodata) if for_quality and has_rivals else np.inf)
        else:
            weakest.append(np.inf)
    if contents.count(Content.LABELS) == count:
        return plan_exact(raster, alpha, "few-valued image")
    used = ranges.used_range(grids, height * width, nodata) if needs_range else _NO_RANGE
    spans = tuple(min(used.span, _MOST_RATIO * span) for span in weakest) if for_quality else ()
    kept = tuple(sorted({*range(depth)} - {*channels})) if len(channels) < depth else ()
    return Plan(kept, contents, used, spans)


def _content(page: Raster, channels: list[int]) -> Content:
    """A page is labels if all of its bands are, and natural if half of them are."""
    kinds = [content.classify(_select(band, channels), page.shape[1] * page.shape[2]) for band in bands_of(page)]
    if kinds.count(kinds[0]) == len(kinds):
        return kinds[0]
    return Content.NATURAL if 2 * kinds.count(Content.NATURAL) >= len(kinds) else Content.FLAT


def _masks(raster: Raster, channels: list[int]) -> list[int]:
    """The channels that are masks on every page, beside those that are a picture."""
    pixels = raster.shape[0] * raster.shape[1] * raster.shape[2]
    for band in (band for page in pages_of(raster) for band in bands_of(page)):
        plain = set(content.plain_channels(band))
        if not (channels := [c for c in channels if c in plain and _is_mask(band[..., c : c + 1], pixels)]):
            break
    return channels


def _is_mask(channel: np.ndarray, pixels: int) -> bool:
    """Whether it holds labels, or a trial shows that it costs next to nothing exact, as a sparse stain does."""
    if (kind := content.classify(channel, pixels)) is Content.FLAT:
        return dictionary_layer(working_copy(channel), "fast").size * _FREE_PIXELS_A_BYTE <= channel.size
    # A layer of its own for a coarse band that only shades would be a large share of a small file.
    return kind is Content.LABELS and (pixels >= SMALL_PIXELS or not content.is_shading(channel))


def _select(band: np.ndarray, channels: list[int]) -> np.ndarray:
    """Some channels of a band: a view, if they are adjacent."""
    if len(channels) == band.shape[2]:
        return band
    adjacent = channels[-1] - channels[0] == len(channels) - 1
    return band[..., channels[0] : channels[-1] + 1] if adjacent else band.take(channels, axis=2)
