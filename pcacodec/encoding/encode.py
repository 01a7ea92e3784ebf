"""An array to a .pca file."""

import io
from collections.abc import Mapping, Sequence
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from pcacodec.encoding import small
from pcacodec.encoding.array import ArrayEncoder, Loss, array_header, looks_ordinary
from pcacodec.encoding.options import checked_image, checked_options
from pcacodec.format.parts import Role
from pcacodec.format.writer import PartsWriter, PlainWriter
from pcacodec.image.axes import checked_axes
from pcacodec.image.raster import as_raster
from pcacodec.model import ModelSource
from pcacodec.threads import one_blas_thread


class Encoded(NamedTuple):
    data: bytes
    loss: Loss


def encode(
    image: np.ndarray,
    *,
    model: ModelSource | None = None,
    effort: str = "default",
    tune: str = "psnr",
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
    alpha: bool | None = None,
    exact_channels: Sequence[int] = (),
    ordinary: bool = True,
    metadata: Mapping[str, bytes] | None = None,
    embed_model: bool = False,
) -> bytes:
    """Compress an (H, W), (H, W, channels) or (pages, H, W, channels) array; `axes` names any other order.

    Give at most one of `quality` (0 to 100), `step`, `psnr`, `bpp`, `size`, `max_error` and `lossless`. With none, one
    page of 8-bit grey or RGB gets `quality` 75 unless `ordinary` is False, and anything else is lossless.
    `tune="eye"` makes such a picture look its best, rather than measure best, at a `quality`, `bpp` or `size`.
    Alpha, `exact_channels`, `nodata`, NaN, infinities and images of labels stay exact at any rate.
    The last of two or four channels is alpha unless `alpha` is False. docs/reference/python.md has every option.
    """
    keywords = locals().copy()
    write_array(sink := io.BytesIO(), **keywords)
    return sink.getvalue()


def encode_with_report(image: np.ndarray, **keywords: Any) -> Encoded:
    """As `encode`, and measure the loss on the encoder's own reconstruction."""
    loss = write_array(sink := io.BytesIO(), image, measure=True, **keywords)
    return Encoded(sink.getvalue(), loss)


def write_array(
    sink: BinaryIO,
    image: Any,
    *,
    measure: bool = False,
    axes: str | None = None,
    alpha: bool | None = None,
    nodata: float | None = None,
    exact_channels: Sequence[int] = (),
    ordinary: bool = True,
    metadata: Mapping[str, bytes] | None = None,
    **keywords: Any,
) -> Loss:
    """The loss names only the model, unless more is asked for with `measure`."""
    image, options = checked_image(image), checked_options(**keywords)
    axes = checked_axes(axes, len(image.shape))
    raster = as_raster(image, axes)
    header = array_header(raster, axes, alpha, nodata, exact_channels)
    writer = (
        PlainWriter(sink, metadata, options.embedded)
        if header.tiles == 1
        else PartsWriter(sink, metadata, options.embedded, None)
    )
    ordinary = ordinary and looks_ordinary(header)
    rate, is_small = options.rate_for(ordinary), ordinary and header.pixels <= small.MOST_PIXELS and not measure
    if is_small and (model := small.write_small(raster, header, options, rate, writer)):
        return Loss(model)
    with one_blas_thread:
        encoder = ArrayEncoder(raster, header, options, rate, writer, ordinary)
        written = encoder.write(Role.IMAGE, reconstruct=measure)
        writer.close()
        return encoder.loss(written) if measure else Loss(written.model)
