"""A tile made ready for lossy coding: its samples as codes, and the holes that stay exact in an overlay."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np

from pcacodec.decoding.reconstruction import finish_layer
from pcacodec.encoding.inspection.content import SMALL_PIXELS
from pcacodec.encoding.inspection.ranges import Range
from pcacodec.image.samples import has_codes_type, is_valid
from pcacodec.layers import mapping as mappings
from pcacodec.layers.layer import Layer
from pcacodec.layers.mapping import CLAMPED, DIRECT, GRID, Mapping
from pcacodec.layers.overlay import fill_holes, write_overlay
from pcacodec.layers.viewing import Viewing
from pcacodec.model import Model, builtin_model

Kept = TypeVar("Kept")

_OUTLYING_RANGES = 4  # a few samples this many ranges outside the range would cost the others their precision


class Settings(NamedTuple):
    effort: str
    model: Model | None  # None for the built-in one, which is loaded only if it is needed
    nodata: float | None
    used: Range
    for_viewing: bool = False  # an ordinary picture, whose seams are worth some bytes to hide
    for_eye: bool = False
    threads: int | None = 1  # for each tile

    def adaptive_model(self) -> Model:
        return self.model or builtin_model(self.effort)


class Candidate(NamedTuple):
    layer: Layer
    decoded: np.ndarray | None = None  # None if it is lossless, or was not asked for


class LossyTile:
    """Contiguous (H, W, C) samples of the working type, ready to be coded at any rate."""

    def __init__(
        self, samples: np.ndarray, settings: Settings, flat: bool = False, hems: Viewing = Viewing.PLAIN
    ) -> None:
        self.samples, self.settings, self.flat = samples, settings, flat
        self.viewing = hems | Viewing.EYE if settings.for_eye else hems
        self.holes, values = _find_holes(samples, settings)
        self.low: Any = values.item(values.argmin()) if values.size else 0  # far quicker than min on a few samples
        self.high: Any = values.item(values.argmax()) if values.size else 0
        self.is_constant = self.low == self.high
        self.finest = None if self.is_constant else self._finest_mapping(values)  # None if no codes can hold it
        self._kept: dict[object, Any] = {}

    @property
    def needs_rounding(self) -> bool:
        """Whether 16-bit codes cannot hold its samples exactly."""
        return not self.is_constant and (self.finest is None or self.finest.kind == GRID)

    @property
    def classic_mapping(self) -> Mapping | None:
        """A classic model has learned the mean of samples as they are."""
        return mappings.IDENTITY if has_codes_type(self.samples.dtype) else self.finest

    def codes(self, mapping: Mapping) -> np.ndarray:
        if self.holes is None:
            return mappings.to_codes(mapping, self.samples)
        codes = mappings.to_codes(mapping, np.where(self.holes, self.samples.dtype.type(self.low), self.samples))
        fill_holes(codes, self.holes)
        return codes

    def finish(self, layer: Layer, codes: np.ndarray | None) -> Candidate:
        """Add the overlay, and turn the coder's decoded codes, if there are any, into samples."""
        if self.holes is not None:
            layer = layer._replace(overlay=self.once(write_overlay, self.samples, self.holes))
        if codes is None:
            return Candidate(layer)
        decoded = codes if layer.mapping.kind <= CLAMPED else np.empty_like(self.samples)
        finish_layer(layer, codes, decoded, self.settings.nodata)
        return Candidate(layer, decoded)

    def once(self, function: Callable[..., Kept], *arguments: Any) -> Kept:
        """Call a function whose arguments are the same in every pass."""
        if function not in self._kept:
            self._kept[function] = function(*arguments)
        return self._kept[function]

    def _finest_mapping(self, values: np.ndarray) -> Mapping | None:
        low, high, (height, width, _) = self.low, self.high, self.samples.shape
        # Perceptual colours are made from the samples as they are.
        mapping = mappings.IDENTITY if self.settings.for_eye else mappings.exact_mapping(values, low, high)
        if mapping is None:
            return mappings.grid_mapping(low, high, mappings.finest_scale(low, high))
        if mapping.kind == DIRECT and (values.itemsize > 1 or (high - low < 255 and height * width >= SMALL_PIXELS)):
            return Mapping(CLAMPED, low, high)  # so that 12-bit data stays 12-bit, and saturation stays flat
        return mapping


def _find_holes(samples: np.ndarray, settings: Settings) -> tuple[np.ndarray | None, np.ndarray]:
    """Where the samples that stay exact are, if there are any; and the other samples."""
    valid, (low, high, padding) = is_valid(samples, settings.nodata), settings.used
    if padding is not None:
        valid = samples != padding if valid is None else valid & (samples != padding)
    values = samples if valid is None else samples[valid]
    floor, ceiling = low - _OUTLYING_RANGES * (high - low), high + _OUTLYING_RANGES * (high - low)
    if low < high and values.size and (values.min().item() < floor or values.max().item() > ceiling):
        with np.errstate(over="ignore"):
            usual = (samples >= floor) & (samples <= ceiling)
        usual = usual if valid is None else usual & valid
        if values.size - np.count_nonzero(usual) <= samples.shape[2] + samples.size // 1000:
            valid, values = usual, samples[usual]
    return (None, samples) if valid is None or values.size == samples.size else (~valid, values)
