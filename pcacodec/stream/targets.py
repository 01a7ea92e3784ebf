"""Meeting a target for PSNR or size, in about two passes."""

import math
from collections.abc import Callable
from typing import NamedTuple

from pcacodec.errors import TargetError
from pcacodec.stream import metrics
from pcacodec.stream.estimate import Estimate
from pcacodec.stream.job import Job, Pass
from pcacodec.stream.layer import CLASSIC
from pcacodec.stream.lossy import LossyTile, Result
from pcacodec.stream.options import Rate
from pcacodec.stream.reconstruction import coder_module

_PSNR_WINDOW_DB = 0.1
_LEAST_SIZE_SHARE = 0.98


class _Search(NamedTuple):
    """A search for the step at which a measure, size or squared error, is between `least` and `most`."""

    attempt: Callable[[float], Pass]
    measure: Callable[[Pass], float]
    predict: Callable[[float], float]
    least: float
    most: float
    safest: float  # the log of the step at which the measure is least...
    boldest: float  # ...and most


def meet_psnr(job: Job, psnr: float, peak: float, found: metrics.Extent) -> Pass:
    most = found.samples * (peak * 10 ** (-psnr / 20)) ** 2 * (1 - 1e-9) if peak < 1e150 else 0
    steps = _log_step_range(job, found)
    if steps is None or most <= 0:
        return job.run(None)
    estimate, samples = _estimate(job, found)
    search = _Search(
        attempt=lambda step: job.run(lambda tile, _: tile.at_step(step, reconstruct=True)),
        measure=lambda result: result.error.squares,
        predict=lambda step: estimate.squared_error(step) * samples,
        least=most * 10 ** (-0.999 * _PSNR_WINDOW_DB / 10),
        most=most,
        safest=steps[0],
        boldest=steps[1],
    )
    result = _run(search, job)
    return result if result.error.squares <= most else job.run(None)


def meet_size(job: Job, rate: Rate, found: metrics.Extent, reconstruct: bool) -> Pass:
    budget, steps = _budget(job, rate), _log_step_range(job, found)
    if steps is None:
        return check_size(job, rate, job.run(None))
    estimate, samples = _estimate(job, found)
    overhead = 16 + job.header.packed_metadata_size
    search = _Search(
        attempt=lambda step: job.run(lambda tile, _: tile.at_step(step, reconstruct)),
        measure=lambda result: len(result.data),
        predict=lambda step: overhead + estimate.bytes(step) * samples,
        least=_LEAST_SIZE_SHARE * budget,
        most=budget,
        safest=steps[1],
        boldest=steps[0],
    )
    return check_size(job, rate, _run(search, job))


def meet_classic_size(job: Job, rate: Rate, reconstruct: bool) -> Pass:
    """Give every tile the least that it needs, and its share by area of the rest."""
    smallest: dict[int, int] = {}
    areas: dict[int, int] = {}

    def without_payload(tile: LossyTile, index: int) -> Result:
        result = tile.classic(None, reconstruct=False)
        if result.layer.coder == CLASSIC:
            smallest[index] = coder_module("classic").smallest_size(tile.samples.shape, job.settings.model)
            areas[index] = tile.samples.size
        return result

    least = len(job.run(without_payload).data) + sum(smallest.values())
    spare, area = _budget(job, rate) - least, sum(areas.values())
    if spare < 0:
        raise _too_small(job, rate, least, "")
    budgets = {index: size + spare * areas[index] // area for index, size in smallest.items()}
    return job.run(lambda tile, index: tile.classic(budgets.get(index), reconstruct))


def check_size(job: Job, rate: Rate, result: Pass, reason: str = "") -> Pass:
    if len(result.data) > _budget(job, rate):
        raise _too_small(job, rate, len(result.data), reason)
    return result


def _pixels(job: Job) -> int:
    return job.header.pages * job.header.height * job.header.width


def _budget(job: Job, rate: Rate) -> int:
    return math.floor(min(rate.value * _pixels(job) / 8 if rate.option == "bpp" else rate.value, 2**50))


def _too_small(job: Job, rate: Rate, least: int, reason: str) -> TargetError:
    bpp = (math.floor(8e4 * least / _pixels(job)) + 1) / 1e4
    nearest = f"bpp {bpp:.4f} ({least} bytes)" if rate.option == "bpp" else f"size {least} bytes ({bpp:.4f} bpp)"
    return TargetError(f"{rate.option} {rate.value:g} cannot be met{reason}: the nearest that can is {nearest}")


def _estimate(job: Job, found: metrics.Extent) -> tuple[Estimate, int]:
    channels = job.header.layers[0]
    return Estimate(job.pages, channels, job.settings.nodata, found.high - found.low), _pixels(job) * len(channels)


def _log_step_range(job: Job, found: metrics.Extent) -> tuple[float, float] | None:
    """From a step that is lossless to one that leaves nothing, or None if the samples can only be kept exact."""
    span = found.high - found.low
    if not 1e-140 < span < 1e140:
        return None
    used = (job.settings.used.high - job.settings.used.low) or span
    return math.log(min(span, used) / 2**20 if isinstance(span, float) else 0.99), math.log(64 * span)


def _run(search: _Search, job: Job) -> Pass:
    """The pass with the largest measure up to `most`. If there is none, the pass at the safest step."""
    aim = math.sqrt(search.least * search.most)
    good, bad = search.safest, search.boldest  # log steps on either side of the answer
    best: Pass | None = None
    tried: dict[float, float] = {}  # the measure at each log step
    for _ in range(10 if job.pages.size > 1 << 16 else 24):  # a small image's curve is rough, and its passes are cheap
        place = _next_place(search, aim, tried, good, bad)
        if place in tried:
            break
        result = search.attempt(math.exp(place))
        tried[place] = value = search.measure(result)
        if value <= search.most and (best is None or value >= search.measure(best)):
            best = result
        if search.least <= value <= search.most or (result.lossless and 0 < value <= search.most):
            return result  # on target, or within a size and beyond improving
        if value > search.most and place == search.safest:
            return result
        good, bad = (place, bad) if value < search.least else (good, place)
        if good == bad == search.boldest:
            break
    return best or search.attempt(math.exp(search.safest))


def _next_place(search: _Search, aim: float, tried: dict[float, float], good: float, bad: float) -> float:
    """The estimate's answer, scaled to agree with the last pass; interpolation once passes lie on both sides."""
    if good in tried and bad in tried:
        if abs(good - bad) < 0.002:  # the curve jumps over the window here, but is rough enough to cross it nearby
            return good + (-1) ** len(tried) * 0.003 * len(tried)
        below, above = math.log(aim / max(tried[good], aim / 1e3)), math.log(tried[bad] / aim)
        share = below / (below + above)
        return good + (bad - good) * (share if len(tried) < 4 else min(max(share, 0.3), 0.7))
    if tried:
        last, value = next(reversed(tried.items()))
        # Each further miss on the same side shows the curve to be flatter than the estimate, so reach further.
        aim = search.predict(math.exp(last)) * (aim / max(value, aim / 1e3)) ** (2 ** max(0, len(tried) - 2))
    low, high = good, bad
    for _ in range(20):
        middle = (low + high) / 2
        low, high = (middle, high) if search.predict(math.exp(middle)) < aim else (low, middle)
    return bad if high == bad and bad not in tried else low
