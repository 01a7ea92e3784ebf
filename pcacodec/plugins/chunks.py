"""What the zarr and numcodecs codecs share: their configuration, and coding a chunk of any shape as an image."""

import functools
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

import pcacodec
from pcacodec.encoding.options import RATES, checked_image, checked_nodata, checked_rate
from pcacodec.errors import PcaCodecError
from pcacodec.image.axes import as_pages
from pcacodec.model import Model
from pcacodec.model.finding import COPY_NAME, as_model, file_name, find_model, folders_above

OPTIONS = (*RATES, "lossless", "effort", "model", "axes", "nodata", "peak", "alpha", "write_once")
MOST_LEADING_CHANNELS = 32  # a longer first axis is more likely a stack of images than their bands
_MOST_COLOURS = 4
_TRIED_SIDE = 64  # at most half of a chunk's, so that two trials take at most half as long as the chunk


class ChunkCoder:
    """A checked configuration. A chunk is not an ordinary picture, so without a rate it is lossless."""

    def __init__(self, configuration: Mapping[str, Any]) -> None:
        if unknown := sorted(set(configuration) - set(OPTIONS)):
            raise PcaCodecError(f"pcacodec has no option {unknown[0]!r}; it takes {', '.join(OPTIONS)}")
        self.configuration = {
            name: value.item() if isinstance(value, np.generic) else value  # it is stored as JSON
            for name, value in configuration.items()
            if value is not None
        }
        rates: dict[str, Any] = {name: self.configuration.get(name) for name in (*RATES, "lossless")}
        self._rate = checked_rate(**rates)
        if not isinstance(self.configuration.get("write_once", False), bool):
            raise PcaCodecError("write_once must be true or false")
        if (model := self.configuration.get("model")) is not None:
            if not isinstance(model, str | os.PathLike):
                raise PcaCodecError("an array cannot hold a model: save it, and give its path or its id")
            self.configuration["model"] = model if _is_id(model) else os.fspath(Path(model).absolute())

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return ChunkCoder, (self.configuration,)  # without the model, which would travel with every task

    @functools.cached_property
    def model(self) -> Model | None:
        if (name := self.configuration.get("model")) is None:
            return None
        # A codec is never told where its array is stored, so the working folder stands in for the file's.
        return find_model(name, search=folders_above("chunk")) if _is_id(name) else as_model(name)

    @property
    def is_lossy(self) -> bool:
        if self._rate.option:
            return self._rate.option != "lossless"
        return self.model is not None and self.model.coder == "classic"

    @property
    def has_lasting_bound(self) -> bool:
        """Whether there is an error bound that must outlast partial writes."""
        return self._rate.option == "max_error" and not self.configuration.get("write_once")

    def layout(self, shape: tuple[int, ...]) -> tuple[tuple[int, ...], str]:
        """The shape and axes of the image that a chunk is coded as. Axes before the named ones become pages."""
        shape = (1,) * (2 - len(shape)) + shape
        axes = self.configuration.get("axes", "").upper() or _likely_axes(shape)
        if len(shape) <= len(axes):
            return shape, axes
        kept = axes.removeprefix("P")
        return (int(np.prod(shape[: -len(kept)])), *shape[-len(kept) :]), "P" + kept

    def encode(self, image: np.ndarray, axes: str, metadata: Mapping[str, bytes], **changes: Any) -> bytes:
        """At the configured rate. A lasting bound allows that only for samples that were never coded before."""
        options = {"alpha": False, **self.configuration, "model": self.model, "axes": axes, **changes}
        options.pop("write_once", None)
        options |= {"ordinary": False, "threads": 1}  # zarr has threads
        if axes == "CYX" and not (self.configuration.get("axes") or options["alpha"]) and _is_stack(image, options):
            options["axes"] = "PYX"
        return pcacodec.encode(image, **options, metadata=metadata)

    def encode_again(
        self,
        image: np.ndarray,
        axes: str,
        metadata: Mapping[str, bytes],
        new: np.ndarray | None = None,
        fill: Any = None,
    ) -> bytes:
        """Code a chunk that may hold decoded samples. `new` marks the others, if it is known which they are."""
        if not self.has_lasting_bound:
            return self.encode(image, axes, metadata)
        from pcacodec.plugins.rounding import round_pages

        image, alpha = checked_image(image).copy(), bool(self.configuration.get("alpha"))
        nodata, new = (
            checked_nodata(self.configuration.get("nodata"), image.dtype),
            None if new is None else as_pages(new, axes),
        )
        round_pages(as_pages(image, axes), new, self._rate.value, alpha, nodata, fill)
        return self.encode(image, axes, metadata, max_error=0)

    def decode(self, data: bytes) -> np.ndarray:
        name = self.configuration.get("model")
        if name is None or _is_id(name):
            return pcacodec.decode(data, model=self.model, threads=1)
        # The chunk names its model, which may have moved since.
        return pcacodec.decode(data, search=[name, *folders_above("chunk")], threads=1)


def _is_stack(image: np.ndarray, options: dict[str, Any]) -> bool:
    """Whether the middle of a chunk is smaller with its first axis as pages, which can follow motion, than as bands."""
    count, height, width = image.shape
    if count <= _MOST_COLOURS or min(height, width) < 2 * _TRIED_SIDE or options.keys() & {"bpp", "size", "psnr"}:
        return False
    middle = image[:, (height - _TRIED_SIDE) // 2 :, (width - _TRIED_SIDE) // 2 :][:, :_TRIED_SIDE, :_TRIED_SIDE]
    as_stack: dict[str, Any] = options | {"axes": "PYX"}
    return len(pcacodec.encode(middle, **as_stack)) < len(pcacodec.encode(middle, **options))


def _is_id(model: str | os.PathLike[str]) -> bool:
    return isinstance(model, str) and COPY_NAME.fullmatch(file_name(model)) is not None


def _likely_axes(shape: tuple[int, ...]) -> str:
    """Rows and columns are usually of one length, or the longest. A wrong guess costs bytes and nothing else."""
    if len(shape) == 2:
        return "YX"
    first, middle, last = shape[-3:]
    if middle != last and (last < min(first, middle) or first == middle > 1):
        return "YXC"
    return "CYX" if first <= MOST_LEADING_CHANNELS else "PYX"
