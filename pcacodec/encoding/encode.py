"""An array to a .pca file."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from pcacodec.encoding import options, targets
from pcacodec.encoding.choice import Bound, Step
from pcacodec.encoding.job import Job, Pass
from pcacodec.encoding.options import Rate
from pcacodec.encoding.plan import make_plan
from pcacodec.encoding.quality import DEFAULT_QUALITY, step_for
from pcacodec.encoding.survey import Content
from pcacodec.encoding.tile import Settings
from pcacodec.encoding.weakest import page_ranges
from pcacodec.errors import PcaCodecError
from pcacodec.format import tiling
from pcacodec.format.container import pack_metadata
from pcacodec.format.header import Header
from pcacodec.image import metrics
from pcacodec.image.axes import as_pages, checked_axes
from pcacodec.model import Model, ModelSource
from pcacodec.model.finding import as_model
from pcacodec.threads import check_threads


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
    alpha: bool | None = None,
    exact_channels: Sequence[int] = (),
    metadata: Mapping[str, bytes] | None = None,
    embed_model: bool = False,
) -> bytes:
    """Compress an (H, W), (H, W, channels) or (pages, H, W, channels) array; `axes` names any other order.

    Give at most one of `quality` (0 to 100; the default is 75), `step`, `psnr`, `bpp`, `size`, `max_error` and
    `lossless`. Alpha, `exact_channels`, `nodata`, NaN, infinities and images of labels stay exact at any rate.
    The last of two or four channels is alpha unless `alpha` is False. docs/python.md has every option.
    """
    return _Request(**locals()).run(reconstruct=False).data


def encode_with_report(image: np.ndarray, **keywords: Any) -> Encoded:
    """As `encode`, and measure the loss on the encoder's own reconstruction."""
    request = _Request(image, **(encode.__kwdefaults__ or {}) | keywords)
    result = request.run(reconstruct=True)
    found, peak = request.extent_and_peak()
    coders = tuple(str(coder) for coder in sorted({layers[0] for layers in result.coders}))
    psnr = metrics.psnr(result.error.squares, found.samples, peak)
    return Encoded(result.data, result.model, coders, result.error.largest, psnr, peak, request.kept_exact(result))


class _Request:
    """The arguments of `encode`, checked, and what a look at the image adds to them."""

    def __init__(
        self,
        image: np.ndarray,
        model: ModelSource | None,
        effort: str,
        threads: int | None,
        nodata: float | None,
        axes: str | None,
        peak: float | None,
        alpha: bool | None,
        exact_channels: Sequence[int],
        metadata: Mapping[str, bytes] | None,
        embed_model: bool,
        **rates: Any,
    ) -> None:
        image = options.checked_image(image)
        pages, model = as_pages(image, axes), None if model is None else as_model(model)
        check_threads(threads)
        self.peak = None if peak is None else options.checked_number("peak", peak)
        self.is_classic = model is not None and model.coder == "classic"
        self.rate = _rate_for(options.checked_rate(**rates), self.is_classic)
        header = _header(pages, checked_axes(axes, image.ndim), alpha, nodata)
        exact = options.checked_channels(exact_channels, header.channels)
        header, contents, used, self.why_exact = make_plan(pages, header, exact, self.rate, self.is_classic)
        settings = Settings(options.checked_effort(effort), model, header.nodata, used)
        self.job = Job(pages, header, contents, settings, pack_metadata(metadata), embed_model, threads)
        self._found: metrics.Extent | None = None

    def extent_and_peak(self) -> tuple[metrics.Extent, float]:
        job = self.job
        self._found = self._found or metrics.extent(
            metrics.without_alpha(job.pages, job.header.alpha), job.header.nodata
        )
        return self._found, self.peak or metrics.default_peak(job.pages.dtype, self._found)

    def run(self, reconstruct: bool) -> Pass:
        job, (option, value) = self.job, self.rate
        if self.why_exact is not None:
            result = job.run(None)
            if option in ("bpp", "size"):
                targets.check_size(job, self.rate, result, f", as what it keeps exact ({self.why_exact}) takes more")
            return result
        if self.is_classic:
            return targets.meet_classic_size(job, self.rate if option else Rate("bpp", 1), reconstruct)
        if option == "max_error":
            return job.run(lambda _: Bound(value))
        if option == "psnr":
            found, peak = self.extent_and_peak()
            return targets.meet_psnr(job, value, peak, found)
        if option in ("bpp", "size"):
            return targets.meet_size(job, self.rate, self.extent_and_peak()[0], reconstruct)
        if option == "step":
            return job.run(lambda _: Step(value), reconstruct)
        ranges = page_ranges(job.pages, job.header.layers[0], job.settings.nodata, job.settings.used)
        steps = [step_for(value if option else DEFAULT_QUALITY, used) for used in ranges]
        return job.run(lambda index: Step(steps[job.header.tile(index)[0]]), reconstruct)

    def kept_exact(self, result: Pass) -> tuple[str, ...]:
        header = self.job.header
        if self.why_exact is not None:
            return (self.why_exact,) if self.why_exact else ()
        kept = ["alpha" if header.alpha and c == header.channels - 1 else f"channel {c}" for c in header.exact_channels]
        kept += ["few-valued pages"] * (Content.LABELS in self.job.contents)
        if result.has_overlay:
            found = self.extent_and_peak()[0]
            has_gaps = found.samples < metrics.without_alpha(self.job.pages, header.alpha).size
            kept.append(
                "outlying values" if not has_gaps else "NaN and infinities" if header.nodata is None else "nodata"
            )
        return tuple(kept)


def _rate_for(rate: Rate, is_classic: bool) -> Rate:
    if is_classic and rate.option not in ("", "bpp", "size"):
        raise PcaCodecError(f"a classic model takes only bpp or size, not {rate.option}")
    return rate


def _header(pages: np.ndarray, axes: str, alpha: bool | None, nodata: float | None) -> Header:
    count, height, width, channels = pages.shape
    if channels > tiling.MOST_CHANNELS:
        raise PcaCodecError(
            f"an image has at most {tiling.MOST_CHANNELS} channels, not {channels}: if they come first, give axes CYX"
        )
    return Header(
        *(pages.dtype, axes, count, height, width, channels, *tiling.choose(height, width, channels)),
        alpha=metrics.has_alpha(channels, alpha),
        nodata=options.checked_nodata(nodata, pages.dtype),
    )
