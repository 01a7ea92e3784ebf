"""Sorting a TIFF's pages into the main image, its reduced copies, and others, such as masks and labels."""

import re
from collections import defaultdict
from collections.abc import Hashable
from typing import NamedTuple

import tifffile

from pcacodec.errors import PcaCodecError
from pcacodec.files.readers.tiff.directories import Page, checked
from pcacodec.format.parts import Role


class Series(NamedTuple):
    role: Role
    pages: list[Page]  # alike in size and type


def sort_pages(pages: list[Page]) -> tuple[list[Series], int]:
    """The series in the order of `Contents.arrays`, and how many more could not be followed.

    The main image is every page that is like the largest one.
    """
    keys = {id(page.key): page.key for page in pages}
    main = max(keys.values(), key=lambda key: (not key.is_mask, key.imagewidth * key.imagelength))
    kinds = {identity: _kind(key, main) for identity, key in keys.items()}
    groups = defaultdict[tuple[Role, Hashable], list[Page]](list)
    for page in pages:
        groups[kinds[id(page.key)]].append(page)
    found = [Series(Role.IMAGE, checked(groups.pop(kinds[id(main)])))]
    for (role, _), group in groups.items():
        try:
            group = checked(group)
        except PcaCodecError:
            continue
        is_partial = role == Role.LEVEL and len(group) != len(found[0].pages)
        found.append(Series(Role.OTHER if is_partial else role, group))
    found.sort(key=lambda series: (series.role, -series.pages[0].key.size * (series.role == Role.LEVEL)))
    return found, len(groups) + 1 - len(found)


def storage_of(page: tifffile.TiffPage) -> Hashable:
    """Pages of one shape that agree in this are cut and packed alike."""
    return (
        page.chunks,
        page.is_tiled,
        page.compression,
        page.predictor,
        page.bitspersample,
        page.fillorder,
        page.sampleformat,
    )


def _kind(page: tifffile.TiffPage, main: tifffile.TiffPage) -> tuple[Role, Hashable]:
    form = page.shape, page.axes, page.dtype
    if (form, page.is_mask) == ((main.shape, main.axes, main.dtype), main.is_mask):
        return Role.IMAGE, form
    return (Role.LEVEL, form) if _is_level(page, main) else (Role.OTHER, (form, storage_of(page)))


def _is_level(page: tifffile.TiffPage, main: tifffile.TiffPage) -> bool:
    """A slide's levels are not marked as reduced, but are tiled. Its label and its photo of the glass are marked,
    as are an LSM file's thumbnails."""
    if (
        page.is_mask
        or main.parent.is_lsm
        or re.search(r"^(label|macro)\b", page.description, re.IGNORECASE | re.MULTILINE)
    ):
        return False
    if (page.axes, page.dtype, page.samplesperpixel) != (main.axes, main.dtype, main.samplesperpixel):
        return False
    slack = 1 + main.imagelength / main.imagewidth
    if main.parent.is_philips:  # which pads each level to whole tiles
        slack *= max(page.tilelength, page.tilewidth)
    is_in_proportion = abs(page.imagelength - main.imagelength * page.imagewidth / main.imagewidth) <= slack
    is_slide = page.is_ndpi or (page.is_tiled and main.is_tiled and not (main.parent.is_ome or page.is_shaped))
    return is_in_proportion and (page.is_reduced or is_slide)
