"""An error bound for chunks that may be written again.

A partial write decodes a chunk, changes some samples and codes them all afresh, so a lossy coder's errors would add up.
Here each sample is rounded once, to a grid that starts at 0, and the chunk is coded losslessly from then on.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from pcacodec.decoding.levelling import CELL_SIDE, FULL_SHIFT, THRESHOLDS
from pcacodec.encoding.inspection.content import Content
from pcacodec.encoding.layers.levelling import CellErrors
from pcacodec.encoding.plan import plan_lossy
from pcacodec.image.metrics import distances
from pcacodec.image.samples import working_copy

_STEP_BITS = 4  # of a float step's mantissa. With so few, its multiples are exact and their low bytes are zeros.
_MOST_STEPS = 2 ** (52 - _STEP_BITS)  # beyond it they are not, even in float64


def round_pages(pages: np.ndarray, new: np.ndarray | None, bound: float, alpha: bool, nodata: Any, fill: Any) -> None:
    """Round (P, H, W, C) samples in place, but for those that `encode` keeps exact, and the fill value.

    `new` says which samples have not been rounded before. Without it, those that are on the grid stay.
    """
    plan = plan_lossy(pages, alpha, nodata, for_quality=False)
    for number, kind in enumerate(plan.contents):
        if kind is Content.LABELS or (new is not None and not new[number].any()):
            continue
        page = working_copy(pages[number])
        movable = np.isfinite(page) & ~_is_any(page, [nodata, fill, plan.used.padding])
        movable[..., list(plan.exact_channels)] = False
        is_fresh = new is not None and new[number][movable].all()
        if new is not None:
            movable &= new[number]
        rounded = _nearest(page, movable, bound, nodata) if is_fresh else None
        pages[number] = _dithered(page, movable, bound, nodata) if rounded is None else rounded


def _nearest(page: np.ndarray, movable: np.ndarray, bound: float, nodata: Any) -> np.ndarray | None:
    """On the coarsest grid that the bound allows, or None if that would shift the mean of a flat region."""
    step = _step(page.dtype, bound)
    below, above, share = _neighbours(page, 2 * step - (page.dtype.kind != "f"))
    nearest = np.where(share < 0.5, below, above)
    rounded = np.where(movable & _is_allowed(page, nearest, bound, nodata), nearest, page)
    return None if CellErrors(page, rounded, movable, bound).in_biased_windows().any() else rounded


def _dithered(page: np.ndarray, movable: np.ndarray, bound: float, nodata: Any) -> np.ndarray:
    """On a grid so fine that both neighbours are within the bound: the mix of the two then keeps the mean."""
    below, above, share = _neighbours(page, _step(page.dtype, bound))
    rows, columns = (np.arange(side) % CELL_SIDE for side in page.shape[:2])
    goes_up = share * FULL_SHIFT > THRESHOLDS[rows[:, None], columns, None] + 0.5
    is_free = movable & _is_allowed(page, below, bound, nodata) & _is_allowed(page, above, bound, nodata)
    return np.where(is_free & (share > 0), np.where(goes_up, above, below), page)


def _step(dtype: np.dtype, bound: float) -> Any:
    """The widest spacing at which a sample between two points is within the bound of both."""
    if dtype.kind != "f":
        return int(min(bound, np.iinfo(dtype).max // 4)) + 1
    mantissa, exponent = math.frexp(bound)
    return math.ldexp(math.floor(mantissa * 2**_STEP_BITS), exponent - _STEP_BITS)


def _neighbours(page: np.ndarray, step: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The multiples of the step on each side of each sample, and its share of the way up. They may overflow."""
    with np.errstate(all="ignore"):
        if page.dtype.kind != "f":
            past = page % step
            return page - past, page - past + step, past / step
        count, past = np.divmod(page, step, dtype=np.float64)
        below, above = (((count + more) * step).astype(page.dtype) for more in (0, 1))
        # A point that was rounded to the type must not move again at the next write.
        stays = (page == below) | (page == above) | (np.abs(count) >= _MOST_STEPS)
        return np.where(stays, page, below), np.where(stays, page, above), past / step


def _is_allowed(page: np.ndarray, points: np.ndarray, bound: float, nodata: Any) -> np.ndarray:
    limit = bound if page.dtype.kind == "f" else _step(page.dtype, bound) - 1
    return (distances(page, points) <= limit) & ~_is_any(points, [nodata])


def _is_any(page: np.ndarray, values: Sequence[Any]) -> np.ndarray:
    found = np.zeros(page.shape, bool)
    for value in values:
        if value is not None:
            found |= page == value
    return found
