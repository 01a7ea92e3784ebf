"""Meeting a target for PSNR or size, in about two passes."""

import bisect
import itertools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from pcacodec.coders import Coder
from pcacodec.encoding.layers.choice import Budget, NoPayload, Step
from pcacodec.encoding.options import Rate
from pcacodec.encoding.passes import CodedTile, Pass, Passes, lossless
from pcacodec.encoding.rates.estimate import BYTES_FACTORS, ERROR_FACTORS, Estimate
from pcacodec.errors import TargetError
from pcacodec.format.header import GROUP_PAGES
from pcacodec.image import metrics
from pcacodec.layers.guide import GuideSource

_PSNR_WINDOW_DB = 0.1
_LEAST_SIZE_SHARE = 0.98
_TINY = 1e-300
_TILE_STEP_SPREAD = 0.1  # in the log of the step: too little to see, or to cost bytes


class _Search(NamedTuple):
    """A search for the step at which a measure, size or squared error, is between `least` and `most`."""

    passes: Passes
    reconstruct: bool
    measure: Callable[[Pass], float]
    share: Callable[[CodedTile], float]  # one tile's part of it
    predict: Callable[[float], float]  # the measure less `fixed`
    fixed: float  # the part of the measure that no step changes
    least: float
    most: float
    safest: float  # the log of the step at which the measure is least...
    boldest: float  # ...and most
    offset: float = 0  # corrects the log of `predict`

    @property
    def aim(self) -> float:
        return (self.least + self.most) / 2

    def predicted(self, place: float) -> float:
        """The log of the measure less `fixed`, at a log step."""
        return self.offset + math.log(max(self.predict(math.exp(place)), _TINY))

    def attempt(self, place: float, effort: str | None = None, last: Sequence[CodedTile] = ()) -> Pass:
        """A pass at a log step."""
        return self.passes.attempt(lambda _: Step(math.exp(place), effort), self.reconstruct, last)


def meet_psnr(passes: Passes, psnr: float, peak: float, found: metrics.Extent) -> Pass:
    most = found.samples * (peak * 10 ** (-psnr / 20)) ** 2 * (1 - 1e-9) if peak < 1e150 else 0
    steps = _log_step_range(passes, found)
    if steps is None or most <= 0:
        return passes.attempt(lossless)
    estimate, samples = _estimate(passes, found)
    search = _Search(
        passes,
        reconstruct=True,
        measure=lambda result: result.error.squares,
        share=lambda tile: tile.error.squares,
        predict=lambda step: estimate.squared_error(step) * samples,
        fixed=0,
        least=most * 10 ** (-0.999 * _PSNR_WINDOW_DB / 10),
        most=most,
        safest=steps[0],
        boldest=steps[1],
    )
    result = _run(_calibrated(search, ERROR_FACTORS))
    return result if result.error.squares <= most else passes.attempt(lossless)


def meet_size(passes: Passes, rate: Rate, found: metrics.Extent, reconstruct: bool) -> Pass:
    budget, steps = _budget(passes, rate), _log_step_range(passes, found)
    if steps is None:
        return check_size(passes, rate, passes.attempt(lossless))
    estimate, samples = _estimate(passes, found)
    search = _Search(
        passes,
        reconstruct,
        measure=passes.file_size,
        share=lambda tile: tile.size,
        predict=lambda step: estimate.bytes(step) * samples,
        fixed=passes.file_size(passes.attempt(lambda _: NoPayload(Coder.ADAPTIVE))),
        least=_LEAST_SIZE_SHARE * budget,
        most=budget,
        safest=steps[1],
        boldest=steps[0],
    )
    return check_size(passes, rate, _run(_calibrated(search, BYTES_FACTORS)))


def meet_classic_size(passes: Passes, rate: Rate, reconstruct: bool) -> Pass:
    """Give every tile the least that it needs, and its share by area of the rest."""
    from pcacodec.coders.classic.encoder import smallest_size

    assert passes.settings.model is not None
    bare, channels = passes.attempt(lambda _: NoPayload(Coder.CLASSIC)), len(passes.header.layers[0])
    shapes = {
        index: (*passes.header.tile_sides(index), channels)
        for index, tile in enumerate(bare.tiles)
        if tile.layer.coder == Coder.CLASSIC
    }
    smallest = {index: smallest_size(shape, passes.settings.model) for index, shape in shapes.items()}
    areas = {index: math.prod(shape) for index, shape in shapes.items()}
    least = passes.file_size(bare) + sum(smallest.values())
    spare, area = _budget(passes, rate) - least, sum(areas.values())
    if spare < 0:
        raise _too_small(passes, rate, least, "")
    budgets = {index: size + spare * areas[index] // area for index, size in smallest.items()}
    return passes.attempt(lambda index: Budget(budgets.get(index, 0)), reconstruct)


def check_size(passes: Passes, rate: Rate, result: Pass, reason: str = "") -> Pass:
    if rate.budget is None and (size := passes.file_size(result)) > _budget(passes, rate):
        raise _too_small(passes, rate, size, reason)
    return result


def _budget(passes: Passes, rate: Rate) -> int:
    return rate.bytes_for(passes.header.pixels) if rate.budget is None else rate.budget


def _too_small(passes: Passes, rate: Rate, least: int, reason: str) -> TargetError:
    bpp = (math.floor(8e4 * least / passes.header.pixels) + 1) / 1e4
    nearest = f"bpp {bpp:.4f} ({least} bytes)" if rate.option == "bpp" else f"size {least} bytes ({bpp:.4f} bpp)"
    return TargetError(f"{rate.option} {rate.value:g} cannot be met{reason}: the nearest that can is {nearest}")


def _estimate(passes: Passes, found: metrics.Extent) -> tuple[Estimate, int]:
    channels = passes.header.layers[0]
    return Estimate(passes.raster, channels, passes.settings, _usual_span(passes, found)), passes.header.pixels * len(
        channels
    )


def _usual_span(passes: Passes, found: metrics.Extent) -> float:
    """The range of the samples without outliers."""
    span = found.high - found.low
    return min(span, passes.settings.used.span or span)


def _log_step_range(passes: Passes, found: metrics.Extent) -> tuple[float, float] | None:
    """From a step that is lossless to one that leaves nothing, or None if the samples can only be kept exact."""
    span = found.high - found.low
    if not 1e-140 < span < 1e140:
        return None
    return math.log(_usual_span(passes, found) / 2**100 if isinstance(span, float) else 0.99), math.log(64 * span)


def _calibrated(search: _Search, factors: dict[str, float]) -> _Search:
    """Scale the estimate to the effort, and by passes at a lower one where they save more than they cost."""
    effort, tiles = search.passes.settings.effort, search.passes.header.tiles
    scouts = {"fast": [], "default": ["fast"] * (tiles > 1), "best": ["scout"] * 2}[effort]
    search = search._replace(offset=math.log(factors[effort]))
    for scout in scouts:
        place = _next_place(search, {}, search.safest, search.boldest)
        if (found := search.measure(search.attempt(place, scout)) - search.fixed) > 0:
            miss = math.log(found * factors[effort] / factors[scout]) - search.predicted(place)
            search = search._replace(offset=search.offset + miss)
    return search


def _run(search: _Search) -> Pass:
    """The pass with the largest measure up to `most`. If there is none, the pass at the safest step."""
    good, bad = search.safest, search.boldest  # log steps on either side of the answer
    best: Pass | None = None
    tried: dict[float, float] = {}  # the measure at each log step
    place = _next_place(search, tried, good, bad)
    # A small image's curve is rough, and its passes are cheap.
    for _ in range(10 if math.prod(search.passes.raster.shape) > 1 << 16 else 24):
        result = search.attempt(place)
        tried[place] = value = search.measure(result)
        if value <= search.most and (best is None or value >= search.measure(best)):
            best = result
        if search.least <= value <= search.most or (result.lossless and 0 < value <= search.most):
            return result  # on target, or within a size and beyond improving
        if value > search.most and place == search.safest:
            return result
        good, bad = (place, bad) if value < search.least else (good, place)
        if good == bad == search.boldest or (following := _next_place(search, tried, good, bad)) in tried:
            break
        if nudged := _nudged(search, result, place, following - place):
            return nudged
        place = following
    return best or search.attempt(search.safest)


def _nudged(search: _Search, near: Pass, place: float, move: float) -> Pass | None:
    """A pass on target, if moving the first few tiles' step further can stand for a small move of every tile's."""
    sums = list(itertools.accumulate(map(search.share, near.tiles)))
    count = bisect.bisect(sums, sums[-1] * abs(move) / _TILE_STEP_SPREAD) + 1
    lag = search.passes.header.lag_tiles
    if any(tile.source == GuideSource.PAGE for tile in near.tiles[count : count + lag]):
        count += -count % (GROUP_PAGES * lag)  # the rest must not lean on these
    if count >= len(sums) or sums[count - 1] > 0.75 * sums[-1]:
        return None
    move, start = move * sums[-1] / sums[count - 1], search.measure(near)
    for _ in range(2):
        result = search.attempt(place + move, last=near.tiles[count:])
        if search.least <= (value := search.measure(result)) <= search.most:
            return result
        move /= min(max((value - start) / (search.aim - start), 0.5), 2)
    return None


def _next_place(search: _Search, tried: dict[float, float], good: float, bad: float) -> float:
    """The estimate's answer, corrected by the last passes; interpolation once passes lie on both sides."""
    varying = max(search.aim - search.fixed, search.aim / 1e3, _TINY)
    wanted, predicted = math.log(varying), search.predicted
    misses = {place: math.log(max(value - search.fixed, varying / 1e3)) - wanted for place, value in tried.items()}
    if good in tried and bad in tried:
        if abs(good - bad) < 0.002:  # the curve jumps over the window here, but is rough enough to cross it nearby
            return good + (-1) ** len(tried) * 0.003 * len(tried)
        share = misses[good] / (misses[good] - misses[bad]) if misses[good] < 0 < misses[bad] else 0.5
        return good + (bad - good) * (share if len(tried) < 4 else min(max(share, 0.3), 0.7))
    if tried:
        *earlier, last = tried
        slope = 1.0  # of the misses against the estimate
        if earlier and (rise := predicted(last) - predicted(earlier[-1])):
            slope = min(max((misses[last] - misses[earlier[-1]]) / rise, 0.4), 1.5)
        # Many misses on one side show a curve that is nearly flat, so reach ever further.
        wanted = predicted(last) - misses[last] / slope * 2 ** max(0, len(tried) - 3)
    low, high = good, bad
    while abs(high - low) > 2e-4:
        middle = (low + high) / 2
        low, high = (middle, high) if predicted(middle) < wanted else (low, middle)
    return bad if high == bad and bad not in tried else low
