"""The safe defaults: which channels and pages of an image stay exact whatever the rate."""

from typing import NamedTuple

import numpy as np

from pcacodec.encoding import survey
from pcacodec.encoding.options import Rate
from pcacodec.encoding.survey import Content, Range
from pcacodec.format.header import Header


class Plan(NamedTuple):
    header: Header  # with its exact channels
    contents: list[Content]  # of each page
    used: Range
    why_exact: str | None  # why all of the image is exact: "" if that was asked for, None if it is not


def make_plan(pages: np.ndarray, header: Header, exact: set[int], rate: Rate, is_classic: bool) -> Plan:
    """`exact` holds the channels that the caller wants exact."""
    kind = pages.dtype.kind
    if rate.option == "lossless":
        return _all_exact(pages, header, "")
    if kind in "bc" or (kind in "ui" and pages.itemsize > 2 and not rate.option):
        return _all_exact(pages, header, f"{pages.dtype.name} samples")
    if header.alpha:
        exact = exact | {header.channels - 1}
    if len(exact) == header.channels:
        return _all_exact(pages, header, "every channel")
    if not is_classic:  # whose model is for one number of channels
        exact = exact.union(survey.label_channels(pages))
    channels = [channel for channel in range(header.channels) if channel not in exact]
    contents = [survey.classify(_select(page, channels)) for page in pages] if channels else []
    if all(content is Content.LABELS for content in contents):
        return _all_exact(pages, header, "few-valued image")
    # The range sets the step for a quality, and finds outliers, for which bytes have no room.
    needs_range = pages.itemsize > 1 or rate.option in ("", "quality")
    used = survey.used_range(pages, channels, header.nodata) if needs_range else Range()
    return Plan(header._replace(exact_channels=tuple(sorted(exact))), contents, used, None)


def _all_exact(pages: np.ndarray, header: Header, why: str) -> Plan:
    """Flat alpha costs less in a layer of its own. A busy last channel is better predicted from the others."""
    if header.alpha and pages.dtype.kind != "c" and survey.glance(pages[0, ..., -1:]) is not Content.NATURAL:
        header = header._replace(exact_channels=(header.channels - 1,))
    return Plan(header, [Content.LABELS] * header.pages, Range(), why)


def _select(page: np.ndarray, channels: list[int]) -> np.ndarray:
    """Some channels of a page: a view, if they are adjacent."""
    adjacent = channels[-1] - channels[0] == len(channels) - 1
    return page[..., channels[0] : channels[-1] + 1] if adjacent else page.take(channels, axis=2)
