"""Whether a stack's pages are a series, and how many pages back "the page before" is."""

import math

import numpy as np

from pcacodec.encoding.guiding import resembles, saving
from pcacodec.encoding.layers.choice import Goal, choose_lossless, choose_lossy
from pcacodec.encoding.layers.tile import Candidate, LossyTile, Settings
from pcacodec.format import tiling
from pcacodec.format.header import GROUP_PAGES, Header
from pcacodec.image.raster import WINDOW_BYTES, Cropped, Raster, windows
from pcacodec.image.samples import working_copy
from pcacodec.layers.guide import NO_GUIDE, Guide, GuideSource

_MOST_LAG = 256
_COMPARED_PAGES, _COMPARED_SAMPLES = 8, 4096
_NEARER = 0.9  # a longer lag must bring pages this much nearer, as it costs memory and begins more groups
_FEW_PAGES = 128  # a trial of the whole stack would cost more than its groups' own trials can waste
_PAGES_A_TRIAL, _TRIALS = 48, range(3, 17)
_TRIAL_SIDE = 512
_LEAST_GAIN, _SURE_GAIN = 0.02, 0.05  # for many pages to form groups; and to pay for smaller tiles too
_PARALLEL_CHAINS = 4  # a window should hold this many, for threads to share


def as_series(raster: Raster, header: Header, settings: Settings, goal: Goal | None) -> Header:
    """The header with a lag, unless the pages should stay apart. `goal` is near the one that they will be coded to."""
    page_bytes = header.height * header.width * header.channels * header.dtype.itemsize
    most = min(header.pages // 2, _MOST_LAG, tiling.MOST_LAG_BYTES // page_bytes)
    if not most or header.dtype.kind == "b":
        return header
    series = header._replace(lag=_nearest_lag(raster, most))
    is_serial = header.tiles == header.pages and _PARALLEL_CHAINS * GROUP_PAGES * page_bytes > WINDOW_BYTES
    if header.pages <= _FEW_PAGES and not is_serial:
        return series
    gain = _tried_gain(raster, series, settings, goal)
    if is_serial and gain > _SURE_GAIN:
        return series._replace(
            tile_rows=1 + (header.height > tiling.CELL), tile_columns=1 + (header.width > tiling.CELL)
        )
    return series if header.pages <= _FEW_PAGES or gain > _LEAST_GAIN else header


def _nearest_lag(raster: Raster, most: int) -> int:
    """A hyperstack interleaves its channels or depths, so the page most like one may be several back."""
    if most == 1:
        return 1
    pages, height, width, channels = raster.shape
    count = min(pages, most + _COMPARED_PAGES)
    first, rows = (pages - count) // 2, _middle(height)
    run = Cropped(raster, (slice(first, first + count), rows, slice(0, width)))
    stride = math.ceil(math.sqrt((rows.stop - rows.start) * width * channels / _COMPARED_SAMPLES))
    with np.errstate(all="ignore"):
        parts = [run[window][:, ::stride, ::stride].real.astype(np.float32).ravel() for window in windows(run)]
        grids = np.nan_to_num(np.concatenate(parts), posinf=0, neginf=0).reshape(count, -1)
        distances = np.array([np.abs(grids[most:] - grids[most - lag : -lag]).mean() for lag in range(1, most + 1)])
    return 1 + int(np.argmax(_NEARER * distances <= distances.min()))


def _tried_gain(raster: Raster, header: Header, settings: Settings, goal: Goal | None) -> float:
    """The share of their bytes that the page before saves the middles of a few pages."""
    rows, columns = _middle(header.height), _middle(header.width)

    def crop(page: int) -> np.ndarray:
        return header.main_channels(working_copy(raster[page : page + 1, rows, columns][0]))

    def code(samples: np.ndarray, guide: Guide) -> Candidate:
        if goal is None:
            return Candidate(choose_lossless(samples, settings.effort, settings.model, guide))
        return choose_lossy(LossyTile(samples, settings), goal, True, guide)

    count = min(max(header.pages // _PAGES_A_TRIAL, _TRIALS[0]), _TRIALS[-1], header.pages // GROUP_PAGES + 1)
    saved = size = 0.0
    for trial in range(count):
        first = (header.pages - header.lag) * (2 * trial + 1) // (2 * count)
        before, samples = crop(first), crop(first + header.lag)
        if goal is not None and (decoded := code(before, NO_GUIDE).decoded) is not None:
            before = decoded
        alone = code(samples, NO_GUIDE)
        if resembles(samples, before):
            saved += saving(samples, alone, code(samples, Guide(GuideSource.PAGE, before)))
        size += alone.layer.size
    return saved / max(size, 1)


def _middle(length: int) -> slice:
    start = max(length - _TRIAL_SIDE, 0) // 2
    return slice(start, min(start + _TRIAL_SIDE, length))
