"""Keeps a quality from ruining a faint channel or page beside a bright one."""

import numpy as np

from pcacodec.encoding import survey

_MOST_RATIO = 2  # a step is never coarser than the one that this many times a weak part's range would give
_FEW_CHANNELS = 8  # more are a spectrum, in which some bands hold only noise


def page_ranges(pages: np.ndarray, channels: list[int], nodata: float | None, used: survey.Range) -> list[survey.Range]:
    """The range that sets each page's step: the whole image's, or less if its channels span far less."""
    is_photo = pages.itemsize == 1 and pages.shape[3] in (3, 4) and len(channels) == 3
    if len(pages) == 1 and (len(channels) == 1 or is_photo):
        return [used]
    ranges = []
    for page in pages:
        groups = [channels] if is_photo else [[channel] for channel in channels]
        spans = sorted(filter(None, (_span(page, group, nodata) for group in groups)))
        most = _MOST_RATIO * spans[len(spans) // 4 if len(channels) > _FEW_CHANNELS else 0] if spans else np.inf
        ranges.append(used if used.high - used.low <= most else survey.Range(0, most))
    return ranges


def _span(page: np.ndarray, channels: list[int], nodata: float | None) -> float:
    part = page[None, ..., channels[0] : channels[-1] + 1]
    low, high, _ = survey.used_range(part, [channel - channels[0] for channel in channels], nodata)
    return high - low
