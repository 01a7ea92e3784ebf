"""Codes one crop with the model as it is, and takes from the result what training learns from."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pcacodec.coders.adaptive.decode.canvas import (
    BLOCK_STRIDE,
    BORDER_STRIDE,
    GUIDED,
    LAST,
    LEAF_FIELDS,
    LEVEL,
    NETWORK,
    ORIGIN,
    PLAN,
    STRIDE,
    Block,
    cell_index,
)
from pcacodec.coders.adaptive.decode.contexts import shape_of
from pcacodec.coders.adaptive.decode.edges import REACH, edge_class, jumps_down
from pcacodec.coders.adaptive.decode.header import RESTORED_PLANES
from pcacodec.coders.adaptive.decode.reconstruct import border_length, predict
from pcacodec.coders.adaptive.decode.restore import MAX_INPUT, patch_inputs
from pcacodec.coders.adaptive.decode.tile import first_cells
from pcacodec.coders.adaptive.encoder import CodedPlane, code_planes, quantum_of
from pcacodec.coders.adaptive.model import layout
from pcacodec.coders.adaptive.model.bank import bank_number, unpacked
from pcacodec.coders.adaptive.model.layout import EDGE_CLASSES, EDGE_TAPS, FINEST, LOG_AREA, WIDTH
from pcacodec.coders.adaptive.search.channels import to_planes
from pcacodec.coders.adaptive.search.costs import set_residual, set_targets
from pcacodec.coders.adaptive.search.effort import Effort
from pcacodec.kernels.jit import kernel
from pcacodec.kernels.records import Record
from pcacodec.kernels.vector import at, store, wide
from pcacodec.model import Model
from pcacodec.training.adaptive.search_log import SearchLog

_SHAPE = LEAF_FIELDS.index("shape")
_QUIET = 0.11  # squared quanta: leaves that leave less than this are not weighted any higher


class Leaves(NamedTuple):
    """Of one shape."""

    networks: np.ndarray
    samples: np.ndarray  # [border, block] in quanta, times the root of the weight
    weights: np.ndarray  # one over the mean squared residual: what minimizes the sum of log variances
    magnitudes: np.ndarray
    facts: np.ndarray  # last, level, previous level


class PlaneObservation(NamedTuple):
    bank: int
    leaves: dict[int, Leaves]
    entries: np.ndarray  # each token, as a place among the bank's rows
    logged: list[tuple[int, np.ndarray]]  # the search log's entries, with their shapes
    visits: np.ndarray  # how many blocks of each shape the search looked at
    edge_sums: np.ndarray  # for each class of edge: jump times the error at each tap, then jump squared


class Patches(NamedTuple):
    inputs: np.ndarray  # the restoring filter's
    errors: np.ndarray  # what it should give


class Observation(NamedTuple):
    planes: list[PlaneObservation]
    patches: Patches | None


def observe(crop: np.ndarray, step: float, effort: Effort, model: Model, periods: np.ndarray, seed: int) -> Observation:
    if (converted := to_planes(crop, quantum_of(step), model)) is None:
        return Observation([], None)
    planes, header = converted[0], converted[1].restored() if effort.restore else converted[1]
    originals, width = planes[:RESTORED_PLANES].copy(), crop.shape[1]
    visits = np.random.default_rng(seed).integers(1 << 30, size=len(layout.SHAPES))
    log, observed = SearchLog.blank(periods[0], visits), []
    for coded in code_planes(planes, width, header, effort, model, searcher=log.search_plane):
        number = bank_number(model, coded.number)
        edge_sums = np.zeros((EDGE_CLASSES, EDGE_TAPS + 1))
        _sum_edges(coded.canvas, coded.search, edge_sums)
        leaves, logged = dict(_leaves(coded, unpacked(model, number))), list(log.entries())
        observed.append(PlaneObservation(number, leaves, coded.entries, logged, log.visits - visits, edge_sums))
        log.periods[:], visits = periods[bank_number(model, coded.number + 1)], log.visits.copy()
        if coded.number == 0:
            cells = first_cells(coded.canvas)
    if not effort.restore:
        return Observation(observed, None)
    precisions = np.array(header.precisions[:RESTORED_PLANES])
    errors = (originals - planes[:RESTORED_PLANES])[..., :width] * 2.0 ** (FINEST - precisions)[:, None, None]
    return Observation(observed, Patches(patch_inputs(planes, width, cells, precisions), _in_patches(errors)))


def _in_patches(planes: np.ndarray) -> np.ndarray:
    count, height, width = planes.shape
    even = np.pad(
        planes.clip(-MAX_INPUT, MAX_INPUT).astype(np.int16),
        ((0, RESTORED_PLANES - count), (0, height % 2), (0, width % 2)),
    )
    rows, columns = even.shape[1] // 2, even.shape[2] // 2
    return even.reshape(-1, rows, 2, columns, 2).transpose(1, 3, 0, 2, 4).reshape(rows, columns, -1)


def _leaves(coded: CodedPlane, bank: Record) -> Iterator[tuple[int, Leaves]]:
    every = coded.canvas["leaves"][: coded.canvas["leaf_count"]]
    for shape in np.unique(every[:, _SHAPE]).tolist():
        leaves, (height, width) = every[every[:, _SHAPE] == shape], layout.SHAPES[shape]
        samples = np.empty((len(leaves), layout.border_size(height, width) + height * width), np.float32)
        weights, magnitudes = np.empty(len(leaves)), np.zeros((len(leaves), bank["outputs"][shape]), np.uint8)
        _replay(bank, coded.canvas, coded.search, leaves, samples, weights, magnitudes)
        yield shape, Leaves(leaves[:, NETWORK], samples, weights, magnitudes, leaves[:, [LAST, LEVEL, LEVEL + 1]])


@kernel
def _replay(
    bank: Record,
    canvas: Record,
    search: Record,
    leaves: np.ndarray,
    samples: np.ndarray,
    weights: np.ndarray,
    magnitudes: np.ndarray,
) -> None:
    bank, canvas, search = bank[()], canvas[()], search[()]
    for row, leaf in enumerate(leaves):
        block = Block(wide(leaf[0]), wide(leaf[1]), wide(leaf[2]), wide(leaf[3]), wide(leaf[4]))
        guided, length, area = wide(leaf[GUIDED]), border_length(block.shape), 1 << at(LOG_AREA, block.shape)
        set_targets(canvas, search, block)
        predict(bank, canvas, block.shape, wide(leaf[NETWORK]), guided)
        weights[row] = 1 / (set_residual(canvas, search, guided, area) / area + _QUIET)
        scale, start = np.float32(np.sqrt(weights[row])) * search.per_quantum, row * (length + area)
        for index in range(length):
            store(samples, start + index, at(canvas.border, guided * BORDER_STRIDE + index) * scale)
        for index in range(area):
            store(samples, start + length + index, at(search.target, guided * BLOCK_STRIDE + index) * scale)
        for output in range(leaf[LAST]):
            magnitudes[row, output] = min(abs(at(canvas.plan, leaf[PLAN] + output)), 255)


@kernel
def _sum_edges(canvas: Record, search: Record, sums: np.ndarray) -> None:
    """Vertical edges only: horizontal ones are their mirror image."""
    canvas, search = canvas[()], search[()]
    for y in range(0, canvas.height - 3, 4):
        for x in range(REACH, canvas.width - REACH, 4):
            cell, index = cell_index(canvas.plane, x, y), ORIGIN + y * STRIDE + x
            after = wide(at(canvas.cells, cell))
            if x & (at(WIDTH, shape_of(after)) - 1):
                continue
            kind, jumps = edge_class(wide(at(canvas.cells, cell - 1)), after, WIDTH), jumps_down(canvas, index)
            for row in range(4):
                jump, start = jumps[row] * search.per_quantum**2, index + row * STRIDE - REACH
                sums[kind, EDGE_TAPS] += jump * jumps[row]
                for tap in range(EDGE_TAPS):
                    sums[kind, tap] += jump * (at(search.source, start + tap) - at(canvas.decoded, start + tap))
