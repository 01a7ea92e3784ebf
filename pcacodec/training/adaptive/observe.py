"""Codes one crop with the model as it is, and takes from the result what training learns from."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pcacodec.coders.adaptive.decode.canvas import (
    BLOCK_STRIDE,
    BORDER_STRIDE,
    GUIDED,
    LAST,
    LEAF_FIELDS,
    NETWORK,
    ORIGIN,
    PLAN,
    STRIDE,
    Block,
    cell_index,
    copy_rows,
    corner_of,
)
from pcacodec.coders.adaptive.decode.contexts import shape_of
from pcacodec.coders.adaptive.decode.edges import REACH, edge_class, jumps_down
from pcacodec.coders.adaptive.decode.guide import guide_planes
from pcacodec.coders.adaptive.decode.reconstruct import border_length, predict, prepare
from pcacodec.coders.adaptive.encoder import CodedPlane, code_planes, quantum_of
from pcacodec.coders.adaptive.model import layout
from pcacodec.coders.adaptive.model.bank import bank_number, unpacked
from pcacodec.coders.adaptive.model.layout import EDGE_CLASSES, EDGE_TAPS, HEIGHT, LOG_AREA, WIDTH
from pcacodec.coders.adaptive.search.channels import to_planes
from pcacodec.coders.adaptive.search.costs import set_residual
from pcacodec.coders.adaptive.search.effort import Effort
from pcacodec.kernels.jit import inline, kernel
from pcacodec.kernels.records import Record
from pcacodec.kernels.vector import at, store, wide
from pcacodec.model import Model
from pcacodec.training.crops import Codes

SHAPE = LEAF_FIELDS.index("shape")
SAMPLE_COUNTS = np.array([layout.border_size(height, width) + height * width for height, width in layout.SHAPES])
_QUIET = 0.11  # squared quanta: leaves that leave less than this are not weighted any higher


class PlaneObservation(NamedTuple):
    bank: int
    leaves: np.ndarray  # (count, LEAF_SIZE), as the canvas lists them
    magnitudes: np.ndarray  # of each leaf's first `last` outputs, one leaf after another
    weights: np.ndarray  # one over the mean squared residual, which minimizes the sum of log variances; 0 if unwanted
    samples: np.ndarray  # each wanted leaf's [border, block] in quanta, times the root of its weight
    entries: np.ndarray  # each token, as a place among the bank's rows
    edge_sums: np.ndarray  # for each class of edge: jump times the error at each tap, then jump squared


def observe(example: Codes, effort: Effort, model: Model, wanted: Sequence[np.ndarray]) -> list[PlaneObservation]:
    """`wanted` is for each bank, as `observe_plane` takes it."""
    if (converted := to_planes(example.samples, quantum_of(example.step), model)) is None:
        return []
    (planes, header, masks), observed = converted, []
    guide = None if example.guide is None else guide_planes(example.guide, header, masks, round(256 * example.step))
    for coded in code_planes(planes, example.samples.shape[1], header, effort, model, finish=False, guide=guide):
        bank = bank_number(model, coded.number)
        observed.append(observe_plane(coded, model, bank, wanted[bank]))
    return observed


def observe_plane(coded: CodedPlane, model: Model, bank: int, wanted: np.ndarray) -> PlaneObservation:
    """`wanted` says, by shape and network, whose leaves' samples to take."""
    leaves = coded.canvas["leaves"][: coded.canvas["leaf_count"]].copy()
    edge_sums = np.zeros((EDGE_CLASSES, EDGE_TAPS + 1))
    _sum_edges(coded.canvas, coded.search, edge_sums)
    replayed = _replay(unpacked(model, bank), coded.canvas, coded.search, leaves, wanted)
    return PlaneObservation(bank, leaves, *replayed, coded.entries.astype(np.int32), edge_sums)


@kernel
def _replay(
    bank: Record, canvas: Record, search: Record, leaves: np.ndarray, wanted: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    bank, canvas, search = bank[()], canvas[()], search[()]
    outputs = values = 0
    for leaf in leaves:
        outputs += leaf[LAST]
        values += at(SAMPLE_COUNTS, leaf[SHAPE]) * wanted[leaf[SHAPE], leaf[NETWORK]]
    magnitudes, weights, samples = np.empty(outputs, np.uint8), np.zeros(len(leaves)), np.empty(values, np.float32)
    outputs = values = 0
    for row, leaf in enumerate(leaves):
        for output in range(leaf[LAST]):
            magnitudes[outputs + output] = min(abs(at(canvas.plan, leaf[PLAN] + output)), 255)
        outputs += leaf[LAST]
        if not wanted[leaf[SHAPE], leaf[NETWORK]]:
            continue
        block = Block(wide(leaf[0]), wide(leaf[1]), wide(leaf[2]), wide(leaf[3]), wide(leaf[4]))
        guided, length, area = wide(leaf[GUIDED] > 0), border_length(block.shape), 1 << at(LOG_AREA, block.shape)
        _set_target(canvas, search, block, wide(leaf[GUIDED]))
        predict(bank, canvas, block.shape, wide(leaf[NETWORK]), guided)
        weights[row] = 1 / (set_residual(canvas, search, guided, area) / area + _QUIET)
        scale = np.float32(np.sqrt(weights[row])) * search.per_quantum
        for index in range(length):
            store(samples, values + index, at(canvas.border, guided * BORDER_STRIDE + index) * scale)
        for index in range(area):
            store(samples, values + length + index, at(search.target, guided * BLOCK_STRIDE + index) * scale)
        values += length + area
    return magnitudes, weights, samples


@inline
def _set_target(canvas: Record, search: Record, block: Block, guide: int) -> None:
    """As the search had it for the guide that the leaf took."""
    prepare(canvas, block, guide)
    height, width, start = at(HEIGHT, block.shape), at(WIDTH, block.shape), (guide > 0) * BLOCK_STRIDE
    copy_rows(search.source, corner_of(block), STRIDE, search.residual, 0, width, height, width)
    for index in range(height * width):
        store(search.target, start + index, at(search.residual, index) - at(canvas.offsets, start + index))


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
