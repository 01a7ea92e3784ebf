"""A layer at a step, within a bound or within a budget. What must stay exact goes into its overlay."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np

from pcacodec.decoding.reconstruction import coder_module, finish_layer
from pcacodec.encoding.lossless import dictionary_layer, encode_lossless, layer_size
from pcacodec.encoding.survey import SMALL_PIXELS, Range
from pcacodec.errors import PcaCodecError
from pcacodec.image.metrics import distances
from pcacodec.image.samples import is_valid
from pcacodec.layers import mapping as mappings
from pcacodec.layers.corrections import write_corrections
from pcacodec.layers.layer import ADAPTIVE, CLASSIC, EXACT, LARGEST_BOUND, Layer, step_code, step_of
from pcacodec.layers.mapping import CLAMPED, DIRECT, GRID, Mapping
from pcacodec.layers.overlay import fill_holes, write_overlay
from pcacodec.model import Model, builtin_model

Kept = TypeVar("Kept")

_NEARLY_LOSSLESS_STEP = 2.5  # in codes: below it, lossless may be the smaller
_SMALLEST_CORRECTED_BOUND = 2
_LARGEST_CORRECTED_RATE = 1.3  # bits a sample: above it, the exact coder is the smaller
_GRID_BOUND = 15  # codes to a bound on a grid: enough that rounding to it costs nothing


class Settings(NamedTuple):
    effort: str
    model: Model | None  # None for the built-in one, which is loaded only if it is needed
    nodata: float | None
    used: Range


class Result(NamedTuple):
    layer: Layer
    decoded: np.ndarray | None = None  # None if it is lossless, or was not asked for


class LossyTile:
    """Contiguous (H, W, C) samples of the working type, ready to be coded at any rate."""

    def __init__(self, samples: np.ndarray, settings: Settings, flat: bool) -> None:
        self.samples, self.settings, self.flat = samples, settings, flat
        self.holes, values = _find_holes(samples, settings)
        self.low: Any = values.min().item() if values.size else 0
        self.high: Any = values.max().item() if values.size else 0
        self.is_constant = self.low == self.high
        self.exact_mapping = None if self.is_constant else mappings.exact_mapping(values, self.low, self.high)
        self._kept: dict[object, Any] = {}

    def lossless(self) -> Result:
        return Result(self._once(encode_lossless, self.samples, self.settings.effort, self.settings.model))

    def without_payload(self) -> Result:
        """What the tile takes at any step, beside the adaptive coder's bytes."""
        mapping = self._finest_mapping()
        return self.lossless() if mapping is None else self._finish(Layer(ADAPTIVE, 0, b"", mapping), None)

    def at_step(self, step: float, reconstruct: bool, effort: str | None = None) -> Result:
        """`effort` overrides the settings for the adaptive coder."""
        mapping = self._finest_mapping()
        if mapping is None or step < mapping.scale:
            return self.lossless()
        codes = self._once(LossyTile._codes, self, mapping)
        result = self._adaptive(mapping, codes, step / mapping.scale, reconstruct, effort=effort)
        if result is None:
            return self.within(step / 2, try_adaptive=False)
        if mapping.kind != GRID and step < _NEARLY_LOSSLESS_STEP * mapping.scale:
            return _smallest(self.lossless(), result)
        return self._or_dictionary(result)

    def within(self, max_error: float, try_adaptive: bool = True) -> Result:
        mapping, bound = self._bounded_mapping(max_error)
        if mapping is None or (bound == 0 and mapping.kind != GRID):
            return self.lossless()
        codes = self._codes(mapping)
        decoded = np.empty_like(codes)
        payload = coder_module("exact.encoder").encode_tile(
            codes, bound, self.settings.effort, self.settings.model, decoded
        )
        result = self._finish(Layer(EXACT, bound, payload, mapping), decoded)
        if (
            try_adaptive
            and bound >= _SMALLEST_CORRECTED_BOUND
            and 8 * len(payload) / codes.size < _LARGEST_CORRECTED_RATE
        ):
            result = _smallest(result, self._adaptive(mapping, codes, 2 * bound + 1, True, bound))
        return self._or_dictionary(self._checked(result, max_error))

    def classic(self, budget: int | None, reconstruct: bool) -> Result:
        """The payload takes at most `budget` bytes. With None it is left out, to show what the rest takes."""
        # A classic model has learned the mean of samples as they are.
        mapping = mappings.IDENTITY if self.samples.dtype.char in "BH" else self._finest_mapping()
        if mapping is None and not self.is_constant:
            raise PcaCodecError("the range of these samples is beyond the classic coder: use an adaptive model")
        if mapping is None:
            return self.lossless()
        if budget is None:
            return self._finish(Layer(CLASSIC, 0, b"", mapping), None)
        codes = self._codes(mapping)
        decoded = np.empty_like(codes) if reconstruct else None
        payload = coder_module("classic").encode_tile(codes, budget, self.settings.model, decoded)
        return self._finish(Layer(CLASSIC, 0, payload, mapping), decoded)

    def _once(self, function: Callable[..., Kept], *arguments: Any) -> Kept:
        """Call a function whose arguments are the same in every pass."""
        if function not in self._kept:
            self._kept[function] = function(*arguments)
        return self._kept[function]

    def _finest_mapping(self) -> Mapping | None:
        low, high, mapping = self.low, self.high, self.exact_mapping
        if mapping is None:
            return None if self.is_constant else mappings.grid_mapping(low, high, mappings.finest_scale(low, high))
        if mapping.kind == DIRECT:
            height, width, _ = self.samples.shape
            if self.samples.itemsize > 1 or (high - low < 255 and height * width >= SMALL_PIXELS):
                return Mapping(CLAMPED, low, high)  # so that 12-bit data stays 12-bit, and saturation stays flat
        return mapping

    def _bounded_mapping(self, max_error: float) -> tuple[Mapping | None, int]:
        """A mapping, and the bound on codes that keeps samples within `max_error`."""
        finest = self._finest_mapping()
        if finest is None:
            return None, 0
        max_error = min(max_error, self.high - self.low)
        if finest.kind != GRID:
            return finest, min(int(max_error // finest.scale), LARGEST_BOUND)
        if self.samples.dtype.kind == "f":
            rounding = mappings.float_rounding(self.low, self.high, self.samples.dtype)
            cell: float = 2 * (max_error - rounding) * (1 - 1e-9)
        else:
            cell = 2 * math.floor(max_error) + 1
        if cell < finest.scale:
            return None, 0
        bound = int(min((cell / finest.scale - 1) / 2, _GRID_BOUND))
        scale = cell / (2 * bound + 1) if isinstance(cell, float) else cell // (2 * bound + 1)
        return mappings.grid_mapping(self.low, self.high, scale), bound

    def _codes(self, mapping: Mapping) -> np.ndarray:
        if self.holes is None:
            return mappings.to_codes(mapping, self.samples)
        codes = mappings.to_codes(mapping, np.where(self.holes, self.samples.dtype.type(self.low), self.samples))
        fill_holes(codes, self.holes)
        return codes

    def _adaptive(
        self,
        mapping: Mapping,
        codes: np.ndarray,
        step: float,
        reconstruct: bool,
        bound: int | None = None,
        effort: str | None = None,
    ) -> Result | None:
        code, decoded = step_code(step), np.empty_like(codes) if reconstruct else None
        payload = coder_module("adaptive.encoder").encode_tile(
            codes, step_of(code), effort or self.settings.effort, self.settings.model or builtin_model(), decoded
        )
        if payload is None:
            return None
        corrections = b""
        if bound is not None and decoded is not None:
            wanted = codes if self.holes is None else np.where(self.holes, decoded, codes)
            corrections = write_corrections(wanted, decoded, bound)
        return self._finish(Layer(ADAPTIVE, code, payload, mapping, corrections), decoded)

    def _finish(self, layer: Layer, codes: np.ndarray | None) -> Result:
        if self.holes is not None:
            layer = layer._replace(overlay=self._once(write_overlay, self.samples, self.holes))
        if codes is None:
            return Result(layer)
        decoded = codes if layer.mapping.kind <= CLAMPED else np.empty_like(self.samples)
        finish_layer(layer, codes, decoded, self.settings.nodata)
        return Result(layer, decoded)

    def _checked(self, result: Result, max_error: float) -> Result:
        """Test the bound on the reconstruction. A sample beyond it, as one moved off nodata may be, is stored."""
        assert result.decoded is not None
        distance = distances(self.samples, result.decoded)
        if distance.max().item() <= max_error:
            return result
        beyond = distance > (max_error if distance.dtype.kind == "f" else math.floor(max_error))
        overlay = write_overlay(self.samples, beyond if self.holes is None else beyond | self.holes)
        return Result(result.layer._replace(overlay=overlay), np.where(beyond, self.samples, result.decoded))

    def _or_dictionary(self, result: Result) -> Result:
        if self.flat or layer_size(result.layer) >= self.samples.nbytes:
            return _smallest(Result(self._once(dictionary_layer, self.samples, self.settings.effort)), result)
        return result


def _smallest(first: Result, second: Result | None) -> Result:
    return first if second is None or layer_size(first.layer) <= layer_size(second.layer) else second


def _find_holes(samples: np.ndarray, settings: Settings) -> tuple[np.ndarray | None, np.ndarray]:
    """Where the samples that stay exact are, if there are any; and the other samples."""
    valid, (low, high, padding) = is_valid(samples, settings.nodata), settings.used
    if padding is not None:
        valid = samples != padding if valid is None else valid & (samples != padding)
    values = samples if valid is None else samples[valid]
    # A few samples far outside the range would cost the others their precision.
    floor, ceiling = low - 4 * (high - low), high + 4 * (high - low)
    if low < high and values.size and (values.min().item() < floor or values.max().item() > ceiling):
        with np.errstate(over="ignore"):
            usual = (samples >= floor) & (samples <= ceiling)
        usual = usual if valid is None else usual & valid
        if values.size - np.count_nonzero(usual) <= samples.shape[2] + samples.size // 1000:
            valid, values = usual, samples[usual]
    return (None, samples) if valid is None or values.size == samples.size else (~valid, values)
