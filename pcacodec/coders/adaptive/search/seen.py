"""The search for the eye. Within a leaf it weighs each output's error by that output's own step. Between ways to
split a block it goes by the error that the eye sees, which is the same measure for every shape."""

from typing import NamedTuple

import numpy as np

from pcacodec.coders.adaptive.decode.canvas import CELL_STRIDE, LANES, STRIDE, Block, corner_of
from pcacodec.coders.adaptive.decode.steps import NYQUIST, SCALE_UNIT, TILT_UNIT, Steps
from pcacodec.coders.adaptive.model.layout import HEIGHT, WIDTH
from pcacodec.coders.adaptive.search.effort import BIT_COST, ROOT_CELLS
from pcacodec.kernels.jit import inline, routine
from pcacodec.kernels.records import Record
from pcacodec.kernels.vector import Lanes, at, convert, load, pick, splat, total, where

_BESIDE, _ACROSS = (tuple(lane ^ distance for lane in range(16)) for distance in (1, 2))
_CELL_OF_LANE = tuple(lane // 4 for lane in range(16))
_BANDS = np.array([0.8, 0.4, 0.12])  # the usual frequency within 2 x 2 samples, between them in a cell, and of cells
_LEAST_BIT_COST, _MOST_BIT_COST = 0.1, 0.9  # past these, a block's step is too unlike the one that it should have
# Squared error is least when doubtful detail is left out. A charge for each cell's change of texture keeps more of it
# in the first plane, at a cost of about 0.4% by the metrics.
_TEXTURE_SHARE = 0.1


class Sight(NamedTuple):
    steps: Steps
    weights: np.ndarray  # how much the first plane's error counts in each cell; at most 1


def set_sight(canvas: Record, search: Record, sight: Sight, frequencies: np.ndarray) -> None:
    """For a plane whose steps are set."""
    is_first, tilt = canvas["plane"] == 0, canvas["tilt"] / TILT_UNIT
    shrinks = 1 / (1 + tilt * np.arange(256) / NYQUIST)
    search["shrinks"][: len(frequencies)] = shrinks.astype(np.float32).take(frequencies)
    fine, middle, coarse = (1 + tilt * _BANDS) ** -2
    # Each sum is squared in all of its lanes: 2 for 4 samples, and 4 for 16.
    search["shares"] = fine, (middle - fine) / 8, (coarse - middle) / 64, 4 * _TEXTURE_SHARE * is_first
    weights = sight.weights if is_first else np.sqrt(sight.weights)  # texture hides less of an error in colour
    weights = np.pad(weights, [(0, -length % ROOT_CELLS) for length in weights.shape], "edge")
    search["weights"][: weights.shape[0], : weights.shape[1]] = weights


@routine
def weigh_block(canvas: Record, search: Record, block: Block) -> None:
    """Set the search's units for a block whose step is its own."""
    rows, columns = at(HEIGHT, block.shape) >> 2, at(WIDTH, block.shape) >> 2
    first, weights = (block.y >> 2) * CELL_STRIDE + (block.x >> 2), splat(np.float32(0), 16)
    for row in range(rows):
        weights += load(search.weights, first + row * CELL_STRIDE, 16)
    weight = total(where(load(LANES, 0, 16) < columns, weights, 0)) / (rows * columns)
    scale = canvas.scale / SCALE_UNIT
    search.per_quantum = 1 / (scale * (1 << canvas.precision))
    search.bit_cost = min(max(BIT_COST / (weight * scale * scale), _LEAST_BIT_COST), _MOST_BIT_COST)


@inline
def _pair_sums(values: Lanes) -> Lanes:
    return values + pick(values, values, _BESIDE)


@inline
def _cell_sums(values: Lanes) -> Lanes:
    pairs = _pair_sums(values)
    return pairs + pick(pairs, pairs, _ACROSS)


@inline
def _rows(plane: np.ndarray, index: int) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    return (
        convert(load(plane, index, 16), np.float32),
        convert(load(plane, index + STRIDE, 16), np.float32),
        convert(load(plane, index + 2 * STRIDE, 16), np.float32),
        convert(load(plane, index + 3 * STRIDE, 16), np.float32),
    )


@inline
def _texture(rows: tuple[Lanes, Lanes, Lanes, Lanes]) -> Lanes:
    """Each cell's mean distance from its mean."""
    a, b, c, d = rows
    mean = _cell_sums(a + b + c + d) * (1 / 16)
    return _cell_sums(abs(a - mean) + abs(b - mean) + abs(c - mean) + abs(d - mean)) * (1 / 16)


@routine
def seen_error(canvas: Record, search: Record, block: Block) -> float:
    """In the plane's squared quanta: each cell's error at three scales, and its change of texture, by its weight."""
    height = min(at(HEIGHT, block.shape), canvas.height - block.y)
    width = min(at(WIDTH, block.shape), canvas.width - block.x)
    error, shares = splat(np.float32(0), 16), load(search.shares, 0, 4)
    for y in range(0, height, 4):
        for x in range(0, width, 16):
            index = corner_of(block) + y * STRIDE + x
            source, decoded = _rows(search.source, index), _rows(canvas.decoded, index)
            a, b, c, d = source[0] - decoded[0], source[1] - decoded[1], source[2] - decoded[2], source[3] - decoded[3]
            upper, lower, whole = _pair_sums(a + b), _pair_sums(c + d), _cell_sums(a + b + c + d)
            lost = _texture(source) - _texture(decoded)
            seen = (a * a + b * b + c * c + d * d) * shares[0] + (upper * upper + lower * lower) * shares[1]
            seen += whole * whole * shares[2] + lost * lost * shares[3]
            weights = load(search.weights, (block.y + y >> 2) * CELL_STRIDE + (block.x + x >> 2), 16)
            error += where(load(LANES, 0, 16) < width - x, seen * pick(weights, weights, _CELL_OF_LANE), 0)
    return total(error) / np.float32(1 << 2 * canvas.precision)
