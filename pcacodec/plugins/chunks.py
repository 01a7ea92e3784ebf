"""What the zarr and numcodecs codecs share: their configuration, and coding a chunk of any shape as an image."""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

import pcacodec
from pcacodec.errors import PcaCodecError
from pcacodec.model import Model
from pcacodec.model.finding import find_model, folders_above

RATES = ("quality", "step", "psnr", "bpp", "size", "max_error", "lossless")
OPTIONS = (*RATES, "effort", "model", "axes", "nodata", "peak", "alpha")
MOST_LEADING_CHANNELS = 32  # a longer first axis is more likely a stack of images than their bands


class ChunkCoder:
    """A checked configuration. It is lossless unless that names a rate."""

    def __init__(self, configuration: Mapping[str, Any]) -> None:
        if unknown := sorted(set(configuration) - set(OPTIONS)):
            raise PcaCodecError(f"pcacodec has no option {unknown[0]!r}; it takes {', '.join(OPTIONS)}")
        self.configuration = {
            name: value.item() if isinstance(value, np.generic) else value  # it is stored as JSON
            for name, value in configuration.items()
            if value is not None
        }
        rates = [name for name in RATES if self.configuration.get(name, False) is not False]
        if len(rates) > 1:
            raise PcaCodecError(f"{' and '.join(rates)} cannot be combined: give one rate option")
        if not isinstance(self.configuration.get("model", ""), str):
            raise PcaCodecError("name the model by its id, and save it in a folder that PCACODEC_MODELS lists")
        self.lossless = rates == ["lossless"] or not (rates or "lossless" in self.configuration)

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return ChunkCoder, (self.configuration,)  # without the model, which would travel with every task

    @functools.cached_property
    def model(self) -> Model | None:
        if "model" not in self.configuration:
            return None
        # A codec is never told where its array is stored, so the working folder stands in for the file's.
        return find_model(self.configuration["model"], search=folders_above("chunk"))

    def layout(self, shape: tuple[int, ...]) -> tuple[tuple[int, ...], str]:
        """The shape and axes of the image that a chunk is coded as. Axes before the named ones become pages."""
        shape = (1,) * (2 - len(shape)) + shape
        axes = self.configuration.get("axes", "").upper() or _likely_axes(shape)
        if len(shape) <= len(axes):
            return shape, axes
        kept = axes.removeprefix("P")
        return (int(np.prod(shape[: -len(kept)])), *shape[-len(kept) :]), "P" + kept

    def encode(self, image: np.ndarray, axes: str, metadata: Mapping[str, bytes]) -> bytes:
        options = {"alpha": False, **self.configuration, "lossless": self.lossless, "model": self.model, "axes": axes}
        return pcacodec.encode(image, **options, metadata=metadata, threads=1)  # zarr runs chunks side by side

    def decode(self, data: bytes) -> np.ndarray:
        return pcacodec.decode(data, model=self.model, threads=1)


def _likely_axes(shape: tuple[int, ...]) -> str:
    """Rows and columns are usually of one length, or the longest. A wrong guess costs bytes and nothing else."""
    if len(shape) == 2:
        return "YX"
    first, middle, last = shape[-3:]
    if middle != last and (last < min(first, middle) or first == middle > 1):
        return "YXC"
    return "CYX" if first <= MOST_LEADING_CHANNELS else "PYX"
