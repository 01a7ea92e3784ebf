"""An array to a .pca file."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from pcacodec.model import Model, ModelSource


class Encoded(NamedTuple):
    """A file, and what coding it cost the image."""

    data: bytes
    model: Model | None  # the model that decoding needs
    coders: tuple[str, ...]  # of "adaptive", "classic", "exact" and "dictionary"
    max_error: float  # 0 when every sample is exact
    psnr: float | None  # None when every sample is exact
    peak: float
    kept_exact: tuple[str, ...]  # what stayed exact without being asked, such as "alpha" or "nodata"


def encode(
    image: np.ndarray,
    *,
    model: ModelSource | None = None,
    effort: str = "default",
    threads: int | None = None,
    nodata: float | None = None,
    axes: str | None = None,
    peak: float | None = None,
    quality: float | None = None,
    step: float | None = None,
    psnr: float | None = None,
    bpp: float | None = None,
    size: int | None = None,
    max_error: float | None = None,
    lossless: bool = False,
    alpha: bool | None = None,  # is the last channel alpha? None: yes, if there are 2 or 4
    exact_channels: Sequence[int] = (),  # such as (0,) for palette indices
    metadata: Mapping[str, bytes] | None = None,
    embed_model: bool = False,
) -> bytes:
    raise NotImplementedError


def encode_with_report(image: np.ndarray, **options: Any) -> Encoded:
    raise NotImplementedError
