"""A log of what every choice would have cost for some blocks. The shortlisters are fitted to it."""

import functools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import overload_method

from pcacodec.coders.adaptive.decode.canvas import BLOCK_STRIDE, BORDER_STRIDE
from pcacodec.coders.adaptive.decode.contexts import Context
from pcacodec.coders.adaptive.decode.reconstruct import border_length
from pcacodec.coders.adaptive.model.layout import LOG_AREA, MAX_NETWORKS
from pcacodec.coders.adaptive.search.analysis import SCORES, TEXTURES, UNIT
from pcacodec.coders.adaptive.search.costs import estimate
from pcacodec.coders.adaptive.search.shortlist import prior_bits
from pcacodec.coders.adaptive.search.splits import search_observed
from pcacodec.coders.adaptive.search.trellis import INFINITE
from pcacodec.kernels.jit import kernel
from pcacodec.kernels.records import Record
from pcacodec.kernels.vector import at, convert, load, splat, store

# Where the parts of an entry begin. It opens with its length and its shape.
COSTS = 2
PRIOR_BITS = COSTS + SCORES
TEXTURE_INPUTS = PRIOR_BITS + SCORES
SAMPLE_INPUTS = TEXTURE_INPUTS + TEXTURES  # the border and the block, in quanta, if the shortlister looks at them
_ROOM = 1 << 24  # values for one plane; pages that are never touched take no memory


class SearchLog(NamedTuple):
    """An observer of the search. It has every period-th block of each shape searched in full, and logs it."""

    periods: np.ndarray
    visits: np.ndarray
    used: np.ndarray  # one number: how many of the values
    values: np.ndarray

    @classmethod
    def blank(cls, periods: np.ndarray, visits: np.ndarray) -> "SearchLog":
        return cls(periods.copy(), visits.copy(), np.zeros(1, np.int64), np.empty(_ROOM, np.float32))

    def search_plane(
        self, bank: Record, analysis: Record, adviser: None, canvas: Record, search: Record, first: int, count: int
    ) -> int:
        """Replace the entries by those of another plane."""
        self.used[0] = 0
        return _search_plane(bank, analysis, canvas, search, first, count, self)

    def entries(self) -> Iterator[tuple[int, np.ndarray]]:
        """A copy of each, with its shape."""
        start = 0
        while start < self.used[0]:
            entry = self.values[start : start + int(self.values[start])].copy()
            yield int(entry[1]), entry
            start += len(entry)


def _compiled_method(function: Callable[..., Any]) -> None:
    """Make a function a method of SearchLog in compiled code."""

    @overload_method(types.NamedTuple, function.__name__, jit_options={"_nrt": False})
    @functools.wraps(function)  # numba binds the arguments by this signature
    def implementation(log: Any, *_: Any) -> Callable[..., Any] | None:
        return function if log.instance_class is SearchLog else None


@kernel
def _search_plane(
    bank: Record, analysis: Record, canvas: Record, search: Record, first: int, count: int, log: Any
) -> int:
    return search_observed(bank[()], analysis[()], None, canvas[()], search[()], first, count, log)


@_compiled_method
def visit(
    log: SearchLog,
    bank: Record,
    analysis: Record,
    canvas: Record,
    search: Record,
    shape: int,
    context: Context,
    guided: int,
) -> int:
    """If the block is due, add its entry and return where its costs are. Those of its splits are left to fill."""
    store(log.visits, shape, at(log.visits, shape) + 1)
    entry, values, length, area = at(log.used, 0), log.values, border_length(shape), 1 << at(LOG_AREA, shape)
    if at(log.visits, shape) % at(log.periods, shape) or entry >= _ROOM - 2 * BLOCK_STRIDE:
        return 0
    for index in range(0, SCORES, 16):
        store(values, entry + COSTS + index, splat(INFINITE, 16))
        store(values, entry + PRIOR_BITS + index, prior_bits(analysis, context, index))
    for network in range(at(bank.networks, shape)):
        cost = estimate(bank, analysis, canvas, search, shape, context, network, guided, 0)
        store(values, entry + COSTS + network, cost)
    store(values, entry + TEXTURE_INPUTS, convert(load(search.features, 0, TEXTURES), np.float32) / UNIT)
    end = entry + SAMPLE_INPUTS
    if at(analysis.features, shape):
        for index in range(0, length, 16):
            border = load(canvas.border, guided * BORDER_STRIDE + index, 16)
            store(values, end + index, convert(border, np.float32) * search.per_quantum)
        for index in range(0, area, 16):
            target = load(search.target, guided * BLOCK_STRIDE + index, 16)
            store(values, end + length + index, convert(target, np.float32) * search.per_quantum)
        end += length + area
    store(values, entry, end - entry)
    store(values, entry + 1, shape)
    store(log.used, 0, end)
    return entry + COSTS


@_compiled_method
def learn_cost(log: SearchLog, costs: int, split: int, cost: float) -> None:
    store(log.values, costs + MAX_NETWORKS + split, cost)
