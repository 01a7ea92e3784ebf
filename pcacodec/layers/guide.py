"""A guide: samples from outside a tile, which both sides have, for its coder to lean on (docs/format/container.md)."""

import enum
from typing import NamedTuple

import numpy as np

from pcacodec.layers.mapping import CLAMPED, SCALED, VALUE_TABLE, Mapping, table_of, to_codes
from pcacodec.layers.scaling import codes_of, numbers_of


class GuideSource(enum.IntEnum):
    """By their numbers in a file."""

    NONE = 0
    PAGE = 1  # the same tile of the page before, decoded
    PICTURE = 2  # the same part of the model's picture
    FILE = 3  # the same part of the image before, in a pack


class EarlierImage(NamedTuple):
    """The one page of the file before, decoded."""

    checksum: bytes  # of that file, by which the next names it
    kind: tuple[object, ...]  # as its header gives it
    samples: np.ndarray  # (H, W, C) of the working type


class Guide(NamedTuple):
    source: GuideSource
    samples: np.ndarray | None  # contiguous (H, W, C) of the working type, like the layer's own

    def codes(self, mapping: Mapping) -> np.ndarray | None:
        """The codes nearest to its samples under a layer's mapping, which is not a pixel table."""
        samples = self.samples
        if samples is None or mapping.kind <= CLAMPED:
            return samples
        if mapping.kind == SCALED:
            return codes_of(mapping.scaling, numbers_of(mapping.scaling, samples))
        with np.errstate(invalid="ignore"):  # a signalling NaN
            if mapping.kind == VALUE_TABLE:
                entries = np.sort(table_of(mapping, samples.shape, samples.dtype)[:, 0])
                return entries[:-1].searchsorted(samples).astype(mapping.code_type)
            low, high = samples.dtype.type(mapping.low), samples.dtype.type(mapping.high)
            within = samples.clip(low, high)
            return to_codes(mapping, np.where(np.isnan(within), low, within) if within.dtype.kind == "f" else within)


NO_GUIDE = Guide(GuideSource.NONE, None)
