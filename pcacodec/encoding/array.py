"""One array into a file, at the rate that was asked for."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pcacodec.encoding.inspection.content import Content
from pcacodec.encoding.layers.choice import Bound, Goal, Step
from pcacodec.encoding.layers.tile import Settings
from pcacodec.encoding.options import LOSSLESS, Options, Rate, checked_channels, checked_nodata
from pcacodec.encoding.passes import Pass, Passes, lossless
from pcacodec.encoding.plan import Plan, plan_exact, plan_lossy
from pcacodec.encoding.rates import targets
from pcacodec.encoding.rates.estimate import Estimate
from pcacodec.encoding.rates.looks import step_for_look
from pcacodec.encoding.series import as_series
from pcacodec.errors import PcaCodecError
from pcacodec.format import tiling
from pcacodec.format.header import Header
from pcacodec.format.parts import Role
from pcacodec.format.writer import ArrayWriter
from pcacodec.image import metrics
from pcacodec.image.raster import Raster, loaded_if_small, windows
from pcacodec.model import Model
from pcacodec.threads import threads_each

_USUAL_STEPS = 15  # in the range in use, as at the default quality


class Loss(NamedTuple):
    """What coding cost an array."""

    model: Model | None = None  # the model that decoding needs
    coders: tuple[str, ...] = ()  # their names
    max_error: float = 0  # 0 when every sample is exact
    psnr: float | None = None  # None when every sample is exact
    peak: float = 0
    kept_exact: tuple[str, ...] = ()  # what stayed exact without being asked, such as "alpha" or "nodata"


def array_header(
    raster: Raster, axes: str, alpha: bool | None, nodata: float | None, exact_channels: Sequence[int]
) -> Header:
    """With the channels that the caller wants exact, to which a plan may add."""
    count, height, width, channels = raster.shape
    if channels > tiling.MOST_CHANNELS:
        raise PcaCodecError(
            f"an image has at most {tiling.MOST_CHANNELS} channels, not {channels}: if they come first, give axes CYX"
        )
    return Header(
        *(raster.dtype, axes, count, height, width, channels),
        *tiling.choose(height, width, channels, raster.dtype.itemsize),
        alpha=metrics.has_alpha(channels, alpha),
        exact_channels=checked_channels(exact_channels, channels),
        nodata=checked_nodata(nodata, raster.dtype),
    )


def looks_ordinary(header: Header) -> bool:
    """One page of 8-bit grey or RGB. Only measurements have nodata."""
    is_grey_or_rgb = header.dtype == np.uint8 and header.channels - header.alpha in (1, 3)
    return is_grey_or_rgb and header.pages == 1 and header.nodata is None


def _has_all_colours(header: Header) -> bool:
    """Whether no channel but alpha is kept exact."""
    return set(header.exact_channels) <= ({header.channels - 1} if header.alpha else set())


def _likely_goal(rate: Rate, plan: Plan) -> Goal | None:
    """One that stands for the rate, before any pass has shown what a target needs."""
    if plan.why_exact is not None:
        return None
    if rate.option == "max_error":
        return Bound(rate.value)
    return Step(rate.value if rate.option == "step" else plan.default_step or (plan.used.span or 255) / _USUAL_STEPS)


class ArrayEncoder:
    def __init__(
        self, raster: Raster, header: Header, options: Options, rate: Rate, writer: ArrayWriter, for_viewing: bool
    ) -> None:
        raster, self._options, self._rate, self._writer = loaded_if_small(raster), options, rate, writer
        for_eye = options.for_eye and for_viewing and _has_all_colours(header)
        if rate == LOSSLESS:
            plan = plan_exact(raster, header.alpha)
        else:
            # A classic model is for one number of channels, as perceptual colours are, so no mask may leave them.
            find_masks, for_quality = not (options.is_classic or for_eye), rate.option == "quality" and not for_eye
            plan = plan_lossy(raster, header.alpha, header.nodata, header.exact_channels, find_masks, for_quality)
        if plan.exact_channels != header.exact_channels:
            header = header._replace(exact_channels=plan.exact_channels)
        settings = Settings(
            options.effort, options.model, header.nodata, plan.used, for_viewing, for_eye, options.threads
        )
        if header.pages > 1 and not options.is_classic:
            header = as_series(raster, header, settings, _likely_goal(rate, plan))
        if header.tiles > 1:
            settings = settings._replace(threads=threads_each(header.chains, options.threads))
        succession = None if options.is_classic else options.succession
        self._plan, self._passes = (
            plan,
            Passes(raster, header, plan.contents, settings, writer, options.threads, succession),
        )
        self._found: metrics.Extent | None = None

    def write(self, role: Role, reconstruct: bool) -> Pass:
        """Its error is measured only with `reconstruct`."""
        written = self._write(reconstruct)
        self._writer.end_array(written.header, role)
        if self._options.succession:
            self._options.succession.exact = self._passes.raster if written.lossless else None
        return written

    def _write(self, reconstruct: bool) -> Pass:
        passes, plan, rate = self._passes, self._plan, self._rate
        if rate.is_size:
            if plan.why_exact is not None:
                reason = f", as what it keeps exact ({plan.why_exact}) takes more"
                return passes.keep(targets.check_size(passes, rate, passes.attempt(lossless), reason))
            if self._options.is_classic:
                return passes.keep(targets.meet_classic_size(passes, rate, reconstruct))
            return passes.keep(targets.meet_size(passes, rate, self._extent(), reconstruct))
        if plan.why_exact is not None:
            return passes.write(lossless, reconstruct)
        if rate.option == "psnr":
            return passes.keep(targets.meet_psnr(passes, rate.value, self._peak(), self._extent()))
        if rate.option == "max_error":
            return passes.write(lambda _: Bound(rate.value), reconstruct)
        if rate.option == "step":
            return passes.write(lambda _: Step(rate.value), reconstruct)
        if passes.settings.for_eye:
            step = step_for_look(Estimate(passes.raster, passes.header.layers[0], passes.settings, 255), rate.value)
            return passes.write(lambda _: Step(step), reconstruct)
        steps, page_tiles = plan.steps(rate.value), passes.header.tile_rows * passes.header.tile_columns
        return passes.write(lambda index: Step(steps[index // page_tiles]), reconstruct)

    def loss(self, written: Pass) -> Loss:
        coders = tuple(map(str, sorted({tile.layer.coder for tile in written.tiles})))
        if self._plan.why_exact is not None:
            return Loss(written.model, coders, kept_exact=(self._plan.why_exact,) if self._plan.why_exact else ())
        squares, largest = written.error
        psnr = metrics.psnr(squares, self._extent().samples, self._peak())
        return Loss(written.model, coders, largest, psnr, self._peak(), self._kept_exact(written))

    def _extent(self) -> metrics.Extent:
        raster, header = self._passes.raster, self._passes.header
        bands = (metrics.without_alpha(raster[window], header.alpha) for window in windows(raster))
        self._found = self._found or metrics.joined(metrics.extent(band, header.nodata) for band in bands)
        return self._found

    def _peak(self) -> float:
        return self._options.peak or metrics.default_peak(self._passes.header.dtype, self._extent())

    def _kept_exact(self, written: Pass) -> tuple[str, ...]:
        header = written.header
        kept = ["alpha" if header.alpha and c == header.channels - 1 else f"channel {c}" for c in header.exact_channels]
        kept += ["few-valued pages"] * (Content.LABELS in self._plan.contents)
        if any(tile.layer.overlay for tile in written.tiles):
            has_gaps = self._extent().samples < header.pixels * (header.channels - header.alpha)
            kept.append(
                "outlying values" if not has_gaps else "NaN and infinities" if header.nodata is None else "nodata"
            )
        return tuple(kept)
