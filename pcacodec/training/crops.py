"""An image cut into crops, and a crop as the tile coders will see it."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pcacodec.encoding.layers.alignment import aligned
from pcacodec.encoding.layers.tile import LossyTile, Settings
from pcacodec.encoding.options import checked_nodata
from pcacodec.encoding.plan import plan_lossy
from pcacodec.files import Picture
from pcacodec.image.metrics import without_alpha
from pcacodec.image.samples import has_codes_type, working_copy
from pcacodec.layers.guide import Guide, GuideSource
from pcacodec.layers.mapping import IDENTITY
from pcacodec.model import fingerprint

_SIDE, _LARGEST_CROP = 256, 1 << 20  # pixels; samples
_PLANNED_PAGES = 256  # they show a stack's step as well as all would


class Codes(NamedTuple):
    """A crop as a tile coder takes it."""

    samples: np.ndarray  # (H, W, C) uint8 or uint16
    step: float  # in their units
    guide: np.ndarray | None = None  # like the samples

    def aligned(self) -> tuple["Codes", int]:
        """With the guide moved into line, as the encoder would, and the bytes that saying so takes."""
        guide, moves = aligned(Guide(GuideSource.PICTURE, self.guide), self.samples, IDENTITY, self.step)
        return self._replace(guide=guide), len(moves)


class PageKind(NamedTuple):
    height: int
    width: int
    channels: int  # with alpha
    dtype: np.dtype


class Crop(NamedTuple):
    samples: np.ndarray  # (H, W, C), without alpha
    settings: Settings  # of its whole image
    lossy_channels: list[int] | None  # if others hold labels, which the adaptive coder never sees
    source: int  # which file or array it is from
    page: int
    kind: PageKind
    corner: tuple[int, int]  # its first row and column in that page
    fingerprints: tuple[int, int]  # of the source and of the page
    step: float  # the default quality's, in sample units

    @property
    def page_size(self) -> int:
        """The samples in its page."""
        return self.kind.height * self.kind.width * int(self.samples.shape[2])

    @property
    def window(self) -> tuple[slice, ...]:
        """Where it lies in its (H, W, C) page."""
        return tuple(slice(start, start + n) for start, n in zip((*self.corner, 0), self.samples.shape, strict=True))

    def codes(self, classic: bool = False, behind: np.ndarray | None = None) -> Codes:
        """What a lossy coder is given. `behind` is a guide like its samples."""
        channels = slice(None) if classic or not self.lossy_channels else self.lossy_channels
        samples = np.ascontiguousarray(self.samples[..., channels])
        tile = LossyTile(samples, self.settings)
        if (mapping := tile.classic_mapping if classic or tile.is_constant else tile.finest) is None:
            return Codes(np.zeros(samples.shape, np.uint8), float(np.clip(self.step, 1, 255)))
        codes = tile.codes(mapping)
        guide = Guide(GuideSource.PICTURE, None if behind is None else np.ascontiguousarray(behind[..., channels]))
        return Codes(
            codes, float(np.clip(self.step / mapping.scale, 1, np.iinfo(codes.dtype).max)), guide.codes(mapping)
        )

    def exact_codes(self, behind: np.ndarray | None = None) -> Codes:
        return Codes(self.samples, 1, behind) if has_codes_type(self.samples.dtype) else self.codes(True, behind)


def cut(picture: Picture, source: int, rng: np.random.Generator) -> Iterator[Crop]:
    """Crops that cover every page once, in a random order. They are made only as they are asked for."""
    pages = without_alpha(picture.pages, picture.alpha)
    count, height, width, channels = pages.shape
    kind = PageKind(height, width, picture.pages.shape[3], pages.dtype.newbyteorder("="))
    nodata = checked_nodata(picture.nodata, pages.dtype)
    plan = plan_lossy(pages[:: -(-count // _PLANNED_PAGES)], False, nodata)
    lossy = (
        [channel for channel in range(channels) if channel not in plan.exact_channels] if plan.exact_channels else None
    )
    settings, step = Settings("default", None, nodata, plan.used), plan.default_step or 1.0
    side = _SIDE
    while side > 64 and side * side * channels > _LARGEST_CROP:
        side //= 2
    rows, columns = _spans(height, side), _spans(width, side)
    whole = fingerprint(picture.samples)
    page_prints = {0: whole} if count == 1 else {}
    for index in rng.permutation(count * len(rows) * len(columns)):
        page, row, column = map(int, np.unravel_index(index, (count, len(rows), len(columns))))
        if page not in page_prints:
            page_prints[page] = fingerprint(picture.pages[page])
        samples = working_copy(np.array(pages[page, rows[row], columns[column]], order="C"))
        corner = rows[row].start, columns[column].start
        yield Crop(samples, settings, lossy, source, page, kind, corner, (whole, page_prints[page]), step)


def _spans(length: int, side: int) -> list[slice]:
    """Pieces of `side`; the last takes what is left, up to half a side more."""
    starts = range(0, max(1, length - side // 2), side)
    return [slice(*ends) for ends in itertools.pairwise([*starts, length])]


def count_images(crops: list[Crop]) -> int:
    return len({(crop.source, crop.page) for crop in crops})


def count_samples(crops: list[Crop]) -> int:
    return sum(crop.samples.size for crop in crops)
