"""The restoring filter: a small convolutional network that predicts the error of the first three decoded planes.

It works on 2 x 2 patches. A patch's inputs are its samples in each plane, less their surroundings' mean, and four
facts about the first plane's leaf there. Inside the network ONE is 1, and weights are in 1/1024.
"""

from typing import NamedTuple

import numpy as np

from pcacodec.coders.adaptive.decode.canvas import CELL_STRIDE
from pcacodec.coders.adaptive.decode.contexts import density_of, shape_of
from pcacodec.coders.adaptive.decode.header import RESTORED_PLANES, TileHeader
from pcacodec.coders.adaptive.model.layout import FINEST, HEIGHT, LOG_AREA, MAX_SAMPLE, WIDTH
from pcacodec.coders.adaptive.model.networks import Arrays
from pcacodec.errors import DamagedFileError
from pcacodec.kernels.jit import HAS_WIDE_REGISTERS, inline, kernel, routine
from pcacodec.kernels.matrix import slabs
from pcacodec.kernels.vector import (
    Lanes,
    at,
    bit_length,
    convert,
    load,
    multiply_pairs,
    pick,
    reinterpret,
    splat,
    store,
    total,
    wide,
)
from pcacodec.model import Model
from pcacodec.model.arrays import checked, require

INPUTS, UNITS = 16, 32
WEIGHT_BITS = 10
MAX_LAYERS = 8
MAX_INPUT = 2047  # in 1/128 of a quantum
ONE = 512
ERROR_BITS = 5  # the outputs are errors in 1/128 of a quantum, with this many more bits
_GROUP = 32 if HAS_WIDE_REGISTERS else 16  # units that are summed at once: for four patches they fill 8 registers
_PAIRED = 2 * _GROUP
_MIDDLES = (1, 2, 5, 6)


class Filter(NamedTuple):
    sides: np.ndarray  # of each layer's window: 1 or 3
    weights: np.ndarray  # (layers, 9 * UNITS * UNITS), as slabs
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
    weights = np.zeros((len(layers), 9 * UNITS * UNITS), np.int16)
    for row, (layer, _) in zip(weights, layers, strict=True):
        row[: layer.size] = slabs(layer.reshape(UNITS, -1), _GROUP, 2)
    return Filter(
        np.array([layer.shape[1] for layer, _ in layers]), weights, np.array([biases for _, biases in layers])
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
    stride = (columns + 8) * UNITS
    lines = np.zeros((layers + 1, 4, stride), np.int16)
    for first in range(rows + layers):
        for column in range(columns if first < rows else 0):
            store(
                lines,
                first % 3 * stride + (column + 1) * INPUTS,
                load(inputs, (first * columns + column) * INPUTS, INPUTS),
            )
        for layer in range(max(first - rows, 0), min(first, layers)):
            row = first - 1 - layer
            above, below = (row - 1) % 3 if row else 3, (row + 1) % 3 if row + 1 < rows else 3
            starts = ((4 * layer + above) * stride, (4 * layer + row % 3) * stride, (4 * layer + below) * stride)
            out, floor = (4 * layer + 4 + row % 3) * stride + UNITS, 0 if layer < layers - 1 else -32767
            _convolve(
                lines,
                starts,
                UNITS if layer else INPUTS,
                sides[layer],
                weights[layer],
                biases[layer],
                floor,
                out,
                columns,
            )
            if layer == layers - 1:
                _correct(lines, out, row, columns, precisions, strengths, planes)


@inline
def _pair(lines: np.ndarray, index: int) -> Lanes:
    return reinterpret(splat(reinterpret(load(lines, index, 2), np.int32)[0], _GROUP), np.int16)


@routine
def _convolve(
    lines: np.ndarray,
    starts: tuple[int, int, int],
    depth: int,
    side: int,
    weights: np.ndarray,
    biases: np.ndarray,
    floor: int,
    out: int,
    columns: int,
) -> None:
    margin = (3 - side) >> 1
    for unit in range(0, UNITS, _GROUP):
        for column in range(0, columns, 4):
            a = b = c = d = load(biases, unit, _GROUP)
            offset = unit * side * side * depth
            for line in range(margin, 3 - margin):
                index = starts[line] + (column + margin) * depth
                end = index + side * depth
                while index < end:
                    both = load(weights, offset, _PAIRED)
                    a += multiply_pairs(both, _pair(lines, index))
                    b += multiply_pairs(both, _pair(lines, index + depth))
                    c += multiply_pairs(both, _pair(lines, index + 2 * depth))
                    d += multiply_pairs(both, _pair(lines, index + 3 * depth))
                    index += 2
                    offset += _PAIRED
            store(lines, out + unit + column * UNITS, _activate(a, floor))
            store(lines, out + unit + (column + 1) * UNITS, _activate(b, floor))
            store(lines, out + unit + (column + 2) * UNITS, _activate(c, floor))
            store(lines, out + unit + (column + 3) * UNITS, _activate(d, floor))
    store(lines, out + columns * UNITS, splat(np.int16(0), UNITS))


@inline
def _activate(sums: Lanes, floor: int) -> Lanes:
    return convert(min(max(sums >> WEIGHT_BITS, floor), 32767), np.int16)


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
