"""The restoring filter: a small convolutional network that predicts the error of the first three decoded planes.

It works on 2 x 2 patches. A patch's inputs are its samples in each plane, less their surroundings' mean, and four
facts about the first plane's leaf there. Inside the network ONE is 1, and weights are in 1/1024.
"""

from typing import NamedTuple

import numpy as np

from pcacodec.coders.adaptive.decode.canvas import CELL_STRIDE
from pcacodec.coders.adaptive.decode.contexts import density_of, shape_of
from pcacodec.coders.adaptive.decode.header import RESTORED_PLANES, TileHeader
from pcacodec.coders.adaptive.filters.convolve import (
    BATCH,
    MOST_WEIGHTS,
    SCRATCH,
    UNITS,
    Convolution,
    convolve,
    laid_out,
)
from pcacodec.coders.adaptive.model.layout import FINEST, HEIGHT, LOG_AREA, MAX_SAMPLE, WIDTH
from pcacodec.coders.adaptive.model.networks import Arrays
from pcacodec.errors import DamagedFileError
from pcacodec.kernels.jit import inline, kernel, routine
from pcacodec.kernels.vector import (
    at,
    bit_length,
    convert,
    load,
    pick,
    splat,
    store,
    total,
    wide,
)
from pcacodec.model import Model
from pcacodec.model.arrays import checked, require

INPUTS = 16
MAX_LAYERS = 8
MAX_INPUT = 2047  # in 1/128 of a quantum
ONE = 512
ERROR_BITS = 5  # the outputs are errors in 1/128 of a quantum, with this many more bits
_MIDDLES = (1, 2, 5, 6)


class Filter(NamedTuple):
    sides: np.ndarray  # of each layer's window, as `laid_out` gives it
    weights: np.ndarray  # (layers, MOST_WEIGHTS), as slabs
    biases: np.ndarray  # (layers, UNITS)


def read_layers(arrays: Arrays) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each layer's (UNITS, side, side, inputs) weights and its biases. A model without the filter has none."""
    layers: list[tuple[np.ndarray, np.ndarray]] = []
    while len(layers) < MAX_LAYERS and (prefix := f"adaptive.restore.{len(layers)}.") + "weights" in arrays:
        sides = range(1, 4, 2)
        weights = checked(arrays, prefix + "weights", "i2", UNITS, sides, sides, UNITS if layers else INPUTS)
        require(weights.shape[1] == weights.shape[2], "a window of its restoring filter is not square")
        layers.append((weights, checked(arrays, prefix + "biases", "i4", UNITS)))
    return layers


def filter_of(model: Model) -> Filter | None:
    if not (layers := read_layers(model.arrays)):
        return None
    sides, weights, biases = zip(*(laid_out(*layer) for layer in layers), strict=True)
    return Filter(
        np.array(sides), np.array([np.pad(one, (0, MOST_WEIGHTS - one.size)) for one in weights]), np.array(biases)
    )


def restore(planes: np.ndarray, width: int, cells: np.ndarray, header: TileHeader, model: Model) -> None:
    """Filter the first planes in place, with the header's strengths. `cells` are the first plane's."""
    if (network := model.derived(filter_of)) is None:
        raise DamagedFileError("a tile asks for a restoring filter that its model does not have")
    if not any(header.strengths):
        return
    precisions = np.array(header.precisions[:RESTORED_PLANES])
    inputs = patch_inputs(planes, width, cells, precisions)
    _run(inputs, *network, precisions, np.array(header.strengths), planes)


@kernel
def patch_inputs(planes: np.ndarray, width: int, cells: np.ndarray, precisions: np.ndarray) -> np.ndarray:
    """The (rows, columns, INPUTS) inputs of every patch. The planes' edges repeat outward."""
    height, pitch = planes.shape[1:]
    rows, columns, stride = (height + 1) >> 1, (width + 1) >> 1, pitch + 4
    inputs, lines = np.zeros((rows, columns, INPUTS), np.int16), np.empty((4, stride), np.int16)
    for row in range(rows):
        for plane in range(len(precisions)):
            for line in range(4):
                start = (plane * height + min(max(2 * row + line - 1, 0), height - 1)) * pitch
                for x in range(0, width, 32):
                    store(lines, line * stride + 1 + x, load(planes, start + x, 32))
                store(lines, line * stride, at(planes, start))
                store(lines, line * stride + 1 + width, splat(at(planes, start + width - 1), 2))
            shift = FINEST - precisions[plane]
            for x in range(0, width, 2):
                upper, lower = load(lines, stride + x, 4), load(lines, 2 * stride + x, 4)
                sums = load(lines, x, 4) + upper + lower + load(lines, 3 * stride + x, 4)
                values = convert(pick(upper, lower, _MIDDLES), np.int32) - ((total(convert(sums, np.int32)) + 8) >> 4)
                clamped = convert(min(max(values << shift, -MAX_INPUT), MAX_INPUT), np.int16)
                stretched = clamped + min(max(clamped, -128), 128) * 3  # ringing is small beside the edge that it lines
                store(inputs, (row * columns + (x >> 1)) * INPUTS + 4 * plane, stretched)
        for column in range(columns):
            cell = wide(at(cells, ((row >> 1) + 1) * CELL_STRIDE + (column >> 1) + 1))
            facts = (row * columns + column) * INPUTS + 4 * RESTORED_PLANES
            store(inputs, facts, _side_of(column, at(WIDTH, shape_of(cell))))
            store(inputs, facts + 1, _side_of(row, at(HEIGHT, shape_of(cell))))
            store(inputs, facts + 2, ONE // 4 * (at(LOG_AREA, shape_of(cell)) - 8))
            store(inputs, facts + 3, ONE // 4 * (bit_length(density_of(cell)) - 5))
    return inputs


@inline
def _side_of(patch: int, length: int) -> int:
    """ONE for a leaf's first patch along a side, -ONE for its last, and 0 between."""
    last = (length >> 1) - 1
    return ONE * (wide(patch & last == 0) - (patch & last == last))


@kernel
def _run(
    inputs: np.ndarray,
    sides: np.ndarray,
    weights: np.ndarray,
    biases: np.ndarray,
    precisions: np.ndarray,
    strengths: np.ndarray,
    planes: np.ndarray,
) -> None:
    """Each layer runs a row behind the one before, and keeps three rows of its inputs and a fourth of zeros."""
    (rows, columns, _), layers = inputs.shape, len(sides)
    stride = (columns + BATCH + 2) * UNITS
    lines = np.zeros(SCRATCH + (layers + 1) * 4 * stride, np.int16)
    for first in range(rows + layers):
        for column in range(columns if first < rows else 0):
            store(
                lines,
                SCRATCH + first % 3 * stride + (column + 1) * INPUTS,
                load(inputs, (first * columns + column) * INPUTS, INPUTS),
            )
        for layer in range(max(first - rows, 0), min(first, layers)):
            row = first - 1 - layer
            above, below = (row - 1) % 3 if row else 3, (row + 1) % 3 if row + 1 < rows else 3
            start = SCRATCH + 4 * layer * stride
            starts = (start + above * stride, start + row % 3 * stride, start + below * stride)
            out, is_last = start + (4 + row % 3) * stride + UNITS, layer == layers - 1
            units, floor = (4 * RESTORED_PLANES, -32767) if is_last else (UNITS, 0)
            one = Convolution(sides[layer], UNITS if layer else INPUTS, units, floor, weights[layer], biases[layer])
            convolve(one, lines, starts, out, columns)
            if is_last:
                _correct(lines, out, row, columns, precisions, strengths, planes)


@routine
def _correct(
    lines: np.ndarray,
    out: int,
    row: int,
    columns: int,
    precisions: np.ndarray,
    strengths: np.ndarray,
    planes: np.ndarray,
) -> None:
    height, pitch = planes.shape[1:]
    for plane in range(len(strengths)):
        shift, strength = 3 + ERROR_BITS + FINEST - precisions[plane], strengths[plane]
        for y in range(2 * row, min(2 * row + 2, height)):
            for column in range(columns):
                index = (plane * height + y) * pitch + 2 * column
                errors = convert(load(lines, out + column * UNITS + 4 * plane + 2 * (y & 1), 2), np.int32)
                values = convert(load(planes, index, 2), np.int32) + ((errors * strength + (1 << shift >> 1)) >> shift)
                store(planes, index, convert(min(max(values, -MAX_SAMPLE), MAX_SAMPLE), np.int16))
