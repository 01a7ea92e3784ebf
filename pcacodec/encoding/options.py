"""Checking what `encode` is given."""

import math
import numbers
import os
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from pcacodec.errors import PcaCodecError
from pcacodec.format.header import TYPES

EFFORTS = ("fast", "default", "best")


class Rate(NamedTuple):
    option: str  # the keyword, or "" when none was given
    value: float = 0


def checked_image(image: Any) -> np.ndarray:
    if type(image) is not np.ndarray:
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
    if image.dtype.str[1:] not in TYPES:
        raise PcaCodecError(f"an image is an array of bools, integers or floats of up to 64 bits, not of {image.dtype}")
    if not image.size:
        raise PcaCodecError(f"the image is empty: its shape is {image.shape}")
    return image


def checked_rate(lossless: bool, **options: float | None) -> Rate:
    given = [name for name, value in options.items() if value is not None] + ["lossless"] * bool(lossless)
    if len(given) > 1:
        raise PcaCodecError(f"give at most one rate option, not {' and '.join(given)}")
    if not given or lossless:
        return Rate("".join(given))
    name = given[0]
    value = checked_number(name, options[name], may_be_zero=name in ("quality", "max_error"))
    if name == "quality" and value > 100:
        raise PcaCodecError(f"quality must be from 0 to 100, not {value:g}")
    return Rate("lossless") if name == "max_error" and value == 0 else Rate(name, value)


def checked_number(name: str, value: Any, may_be_zero: bool = False) -> float:
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value < 1e300:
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
                    return value
        elif math.isfinite(nodata) and (value := math.floor(nodata)) == nodata:
            value = int(nodata) if isinstance(nodata, numbers.Integral) else value
            if np.iinfo(dtype).min <= value <= np.iinfo(dtype).max:
                return value
    raise PcaCodecError(f"nodata {nodata!r} is not a value that {dtype.name} samples can have")


def checked_channels(channels: Sequence[int], count: int) -> set[int]:
    if not all(isinstance(channel, numbers.Integral) and -count <= channel < count for channel in channels):
        raise PcaCodecError(f"exact_channels must be among the image's {count} channels, not {channels!r}")
    return {int(channel) % count for channel in channels}
