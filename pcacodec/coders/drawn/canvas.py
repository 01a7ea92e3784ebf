"""All that the coding of one tile holds, as one record. Its pixels are one run of int32, row after row."""

import functools
from pathlib import Path

import numpy as np

from pcacodec.format.tiling import LARGEST_SIDE
from pcacodec.kernels.jit import kernel
from pcacodec.kernels.records import Pool, Record, layout
from pcacodec.kernels.vector import at, load, reinterpret, splat, store, wide

MOST_BYTES = 4  # of a pixel
COMMON_BITS, COLOUR_BITS, SIGHTING_BITS, SHADE_BITS = 14, 15, 16, 14  # of the hashes that index each table
COMMON_SLOTS = 1 << COMMON_BITS
FRESH_VARIANCE = 1 << 13  # of a slot that has learned nothing
# Where each kind of tally begins.
SPAN_TALLY, BREAK_TALLY, TRUSTED_TALLY, GUESS_TALLY, TALLIES = 0, 96, 144, 400, 656

_ROWS_ABOVE = 4  # of zeros, which the first rows' neighbours and their copies lie in
_SLACK = 32  # pixels that a vector may reach past either end
_MOST_PIXELS = (LARGEST_SIDE + _ROWS_ABOVE) * LARGEST_SIDE + 2 * _SLACK

# A repeat is a distance back to a pixel from which another may be copied.
CANVAS = layout(
    writing=np.bool_,
    state=np.int64,  # the entropy coder's
    position=np.int64,  # of its next symbol or byte
    width=np.int64,
    depth=np.int64,  # bytes a pixel
    first=np.int64,  # the place of the first pixel
    end=np.int64,
    guesses=np.int64,  # whether each of the last three guesses at a byte was right
    row=(np.int32, 16),  # room to put vectors together
    repeats=(np.int32, LARGEST_SIDE + _SLACK),  # for column x, at x + 1: the repeat last chosen there
    trust=(np.int32, LARGEST_SIDE + _SLACK),  # alike: how far the column's last pixel was from any surprise
    tallies=(np.int32, TALLIES),
    shades=(np.int16, 1 << SHADE_BITS),  # by a colour's first bytes: 256 plus the byte that last followed them
    sightings=(np.int32, 1 << SIGHTING_BITS),  # by a neighbourhood: the place where it was last seen
    slots=(np.int64, COMMON_SLOTS + (1 << COLOUR_BITS)),
    pixels=(np.int32, _MOST_PIXELS),  # zero until they are coded
    source=(np.int32, _MOST_PIXELS),  # when writing
)
CANVASES = Pool(CANVAS)

Prior = tuple[np.ndarray, np.ndarray]  # the common slots and the tallies with which a tile begins


@functools.cache
def builtin_prior() -> Prior:
    with np.load(Path(__file__).with_name("builtin.npz")) as arrays:
        return as_slots(arrays["weights"], arrays["variances"]), arrays["tallies"]


def as_slots(weights: np.ndarray, variances: np.ndarray) -> np.ndarray:
    return weights.astype(np.int64) << 32 | variances


def fits(codes: np.ndarray) -> bool:
    return codes.shape[2] * codes.itemsize <= MOST_BYTES


def clear(canvas: Record, like: np.ndarray, prior: Prior, writing: bool) -> None:
    """Make ready for a tile of this shape and type."""
    height, width, channels = like.shape
    first = _ROWS_ABOVE * width + _SLACK
    end = first + height * width
    canvas["writing"], canvas["width"], canvas["depth"] = writing, width, channels * like.itemsize
    canvas["first"], canvas["end"], canvas["repeats"] = first, end, width
    for name in ("position", "guesses", "trust", "shades", "sightings"):
        canvas[name].fill(0)
    canvas["slots"][:COMMON_SLOTS], canvas["tallies"] = prior
    canvas["slots"][COMMON_SLOTS:] = FRESH_VARIANCE
    canvas["pixels"][: end + _SLACK] = 0


@kernel
def copy_bytes(record: Record, data: np.ndarray) -> None:
    """Fill the source from a tile's bytes when writing, and the bytes from the pixels when reading."""
    canvas = record[()]
    depth, place = canvas.depth, canvas.first
    for start in range(0, data.size, depth):
        if start + MOST_BYTES > data.size:  # too near the end for a whole word
            break
        if canvas.writing:
            word = reinterpret(load(data, start, MOST_BYTES), np.int32)[0]
            store(canvas.source, place, word & ((1 << 8 * depth) - 1))
        else:
            store(data, start, reinterpret(splat(at(canvas.pixels, place), 1), np.uint8))
        place += 1
    for last in range(place, canvas.end):
        pixel = 0
        for index in range(depth):
            byte = (last - canvas.first) * depth + index
            if not canvas.writing:
                store(data, byte, at(canvas.pixels, last) >> 8 * index)
            pixel |= wide(at(data, byte)) << 8 * index
        store(canvas.source, last, pixel)
