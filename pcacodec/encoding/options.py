"""Checking what `encode` is given."""

import math
import numbers
import os
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from pcacodec.errors import PcaCodecError
from pcacodec.format.header import TYPES
from pcacodec.image.raster import Raster
from pcacodec.layers.guide import EarlierImage
from pcacodec.model import Model, ModelSource
from pcacodec.model.finding import as_model, is_builtin
from pcacodec.threads import check_threads

EFFORTS = ("fast", "default", "best")
TUNES = ("psnr", "eye")
RATES = ("quality", "step", "psnr", "bpp", "size", "max_error")  # the rate options that take a number
DEFAULT_QUALITY = 75
_DTYPES = {np.dtype(order + name) for order in "<>" for name in TYPES}


class Rate(NamedTuple):
    option: str  # the keyword, or "" when none was given
    value: float = 0
    budget: int | None = None  # for a lesser array of a file: the length to aim at, which it may exceed

    @property
    def is_size(self) -> bool:
        return self.option in ("bpp", "size")

    def bytes_for(self, pixels: int) -> int:
        return math.floor(min(self.value * pixels / 8 if self.option == "bpp" else self.value, 2**50))


LOSSLESS = Rate("lossless")


@dataclass
class Succession:
    """What passes from file to file of a series."""

    before: EarlierImage | None = None  # for the main image to lean on
    is_trusted: bool = False  # that one leaned on its own, so no trial is needed
    exact: Raster | None = None  # set to the main image if that is coded without loss, to spare decoding it


class Options(NamedTuple):
    """The keywords of `encode` that say nothing of the image itself, checked."""

    rate: Rate
    model: Model | None
    effort: str
    threads: int | None
    peak: float | None
    embedded: Model | None  # to go into the file
    for_eye: bool
    succession: Succession | None = None

    @property
    def is_classic(self) -> bool:
        return self.model is not None and self.model.coder == "classic"

    def rate_for(self, is_ordinary: bool) -> Rate:
        """The rate that was given, or the default: only an ordinary picture is lossy unasked."""
        if self.rate.option:
            return self.rate
        if self.is_classic:
            return Rate("bpp", 1)
        return Rate("quality", DEFAULT_QUALITY) if is_ordinary else LOSSLESS


def checked_options(
    *,
    model: ModelSource | None = None,
    effort: str = "default",
    tune: str = "psnr",
    threads: int | None = None,
    peak: float | None = None,
    embed_model: bool = False,
    lossless: bool = False,
    **rates: float | None,
) -> Options:
    check_threads(threads)
    model = None if model is None else as_model(model)
    options = Options(
        checked_rate(lossless, **rates),
        model,
        checked_effort(effort),
        threads,
        None if peak is None else checked_number("peak", peak),
        model if embed_model and model and not is_builtin(model) else None,
        tune == "eye",
    )
    if tune not in TUNES:
        raise PcaCodecError(f"tune must be psnr or eye, not {tune!r}")
    if options.for_eye and options.rate.option not in ("", "quality", "bpp", "size"):
        raise PcaCodecError(f"tune eye goes with quality, bpp or size, not with {options.rate.option}")
    if options.for_eye and options.is_classic:
        raise PcaCodecError("a classic model cannot be tuned for the eye")
    if options.is_classic and options.rate.option and not options.rate.is_size:
        raise PcaCodecError(f"a classic model takes only bpp or size, not {options.rate.option}")
    return options


def checked_image(image: Any) -> Any:
    """A numpy array; or, as it is, an array that is stored in chunks and read by slicing, as zarr's and Dask's are."""
    if type(image) is not np.ndarray and not (hasattr(image, "chunks") and hasattr(image, "dtype")):
        if isinstance(image, str | os.PathLike):
            raise PcaCodecError("an image is an array, not a path: read the file with pcacodec.files.read_image")
        if hasattr(image, "mask") and np.any(image.mask):
            raise PcaCodecError("a masked array would lose its mask: pass image.filled(value) with nodata=value")
        if getattr(image, "mode", None) in ("P", "PA"):
            raise PcaCodecError("a Pillow image would lose its palette: use its save method, or convert it first")
        try:
            image = np.asarray(image)
        except (TypeError, ValueError) as error:
            raise PcaCodecError(f"the image is not an array of numbers: {error}") from error
    if np.dtype(image.dtype) not in _DTYPES:
        raise PcaCodecError(f"an image is an array of bools, integers or floats of up to 64 bits, not of {image.dtype}")
    if not math.prod(image.shape):
        raise PcaCodecError(f"the image is empty: its shape is {image.shape}")
    return image


def checked_rate(lossless: bool, **options: float | None) -> Rate:
    given = []
    for name, value in options.items():
        if name not in RATES:
            raise TypeError(f"encoding has no option {name!r}")
        if value is not None:
            given.append(name)
    given += ["lossless"] * bool(lossless)
    if len(given) > 1:
        raise PcaCodecError(f"give at most one rate option, not {' and '.join(given)}")
    if not given or lossless:
        return Rate("".join(given))
    name = given[0]
    value = checked_number(name, options[name], may_be_zero=name in ("quality", "max_error"))
    if name == "quality" and value > 100:
        raise PcaCodecError(f"quality must be from 0 to 100, not {value:g}")
    return LOSSLESS if name == "max_error" and value == 0 else Rate(name, value)


def checked_number(name: str, value: Any, may_be_zero: bool = False) -> float:
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, bool) or not isinstance(value, (int, float)) or not 0 <= value < 1e300:
        raise PcaCodecError(f"{name} must be a finite number that is not negative, not {value!r}")
    if value == 0 and not may_be_zero:
        raise PcaCodecError(f"{name} must be more than 0")
    return value


def checked_effort(effort: str) -> str:
    if effort not in EFFORTS:
        raise PcaCodecError(f"effort must be fast, default or best, not {effort!r}")
    return effort


def checked_nodata(nodata: Any, dtype: np.dtype) -> int | float | None:
    """The value as a sample of this type, or None if it needs no care: NaN and infinities are always exact."""
    if nodata is None or dtype.kind in "bc":
        return None
    if isinstance(nodata, numbers.Real):
        if dtype.kind == "f":
            if not math.isfinite(nodata):
                return None
            with np.errstate(over="ignore"):
                if math.isfinite(value := dtype.type(nodata).item()):
                    return value + 0.0  # -0.0 marks the same samples as 0.0, and so gives the same header
        elif math.isfinite(nodata) and (value := math.floor(nodata)) == nodata:
            value = int(nodata) if isinstance(nodata, numbers.Integral) else value
            if np.iinfo(dtype).min <= value <= np.iinfo(dtype).max:
                return value
    raise PcaCodecError(f"nodata {nodata!r} is not a value that {dtype.name} samples can have")


def checked_channels(channels: Iterable[int], count: int) -> tuple[int, ...]:
    """Their numbers, in rising order. Bools are refused, as a list of them could be a mask or numbers."""
    if type(channels) is tuple and not channels:
        return channels
    given = list(channels) if isinstance(channels, Iterable) else [None]
    if not all(isinstance(c, numbers.Integral) and not isinstance(c, bool) and -count <= c < count for c in given):
        raise PcaCodecError(f"exact_channels must list numbers among the image's {count} channels, not {channels!r}")
    return tuple(sorted({int(channel) % count for channel in given}))
