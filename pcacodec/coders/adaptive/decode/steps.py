"""Steps that vary within a plane: from region to region, and with each mask's frequency."""

import math
from typing import NamedTuple

import numpy as np

from pcacodec.coders.adaptive.decode.canvas import REGION_SIDE, REGIONS, Block
from pcacodec.coders.adaptive.model.bank import for_bank
from pcacodec.coders.adaptive.model.layout import ROOT
from pcacodec.coders.adaptive.model.networks import Arrays, read_bank
from pcacodec.kernels.jit import inline, kernel
from pcacodec.kernels.matrix import padded
from pcacodec.kernels.records import Record
from pcacodec.kernels.vector import Lanes, at, convert, load, store, wide
from pcacodec.model import Model

COARSEST = 15  # a region's coarseness is in quarter octaves
SCALE_UNIT = 256
NYQUIST = 128  # the frequency of stripes one sample wide
TILT_UNIT = 32  # the tilt that doubles their step
_SCALES = np.array([scale << octave for octave in range(4) for scale in (256, 304, 362, 431)])


class Steps(NamedTuple):
    tilts: tuple[int, int]  # of the first plane, and of the others
    coarseness: np.ndarray  # of each region


def frequencies_of(model: Model, number: int) -> np.ndarray:
    """Of each mask in one of the model's banks, by its place."""
    return model.derived(for_bank(_frequencies, number))


def _frequencies(arrays: Arrays, number: int) -> np.ndarray:
    runs = []
    for (height, width), networks in read_bank(arrays, number).networks.items():
        count, outputs = networks.gains.shape
        _measure(np.array(networks.masks), height, width, frequencies := np.empty((count, outputs), np.uint8))
        runs.append(np.pad(frequencies, ((0, 0), (0, padded(outputs, 16) - outputs)), "edge").ravel())
    return np.concatenate(runs)


@kernel
def _measure(masks: np.ndarray, height: int, width: int, frequencies: np.ndarray) -> None:
    """By a mask's differences against its length. Even a flat one has the frequency of its block's size."""
    least = NYQUIST**2 // (height * height) + NYQUIST**2 // (width * width)
    for mask in range(frequencies.size):
        squares = differences = 0
        for y in range(height):
            start = (mask * height + y) * width
            for index in range(start, start + width):
                value = wide(at(masks, index))
                across = value - at(masks, max(index - 1, start))
                down = value - at(masks, index - width * (y > 0))
                squares, differences = squares + value * value, differences + across * across + down * down
        store(frequencies, mask, min(int(math.sqrt(NYQUIST**2 // 4 * differences // max(squares, 1) + least)), 255))


def set_steps(canvas: Record, steps: Steps, plane: int, frequencies: np.ndarray) -> None:
    canvas["tilt"] = steps.tilts[min(plane, 1)]
    canvas["frequencies"][: len(frequencies)] = frequencies
    rows, columns = steps.coarseness.shape
    grid = canvas["coarseness"]
    grid[:rows, :columns] = steps.coarseness
    grid[:rows, columns] = grid[:rows, columns - 1]  # a root may reach one region past the tile
    grid[rows] = grid[rows - 1]


@inline
def scale_of(canvas: Record, block: Block) -> int:
    """The block's step over the plane's, in 1/SCALE_UNIT. Only a root covers more than one region."""
    region = block.y // REGION_SIDE * REGIONS + block.x // REGION_SIDE
    coarseness = wide(at(canvas.coarseness, region))
    if block.shape == ROOT:
        for other in (region + 1, region + REGIONS, region + REGIONS + 1):
            coarseness += at(canvas.coarseness, other)
        coarseness >>= 2
    return at(_SCALES, coarseness)


@inline
def varied_amplitudes(canvas: Record, place: int, products: Lanes) -> Lanes:
    """From 16 outputs times their gains."""
    tilted = (convert(load(canvas.frequencies, place, 16), np.int32) * canvas.tilt >> 4) + SCALE_UNIT
    shift = 15 + 16 - canvas.precision  # the 16 is for two SCALE_UNITs
    return (convert(products, np.int64) * convert(tilted * canvas.scale, np.int64) + (1 << shift >> 1)) >> shift
