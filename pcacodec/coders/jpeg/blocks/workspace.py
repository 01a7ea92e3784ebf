"""The state of coding one plane. Every array is made of rows of LANES, and each lane is another block."""

import numpy as np

from pcacodec.kernels.entropy import ROW
from pcacodec.kernels.jit import inline
from pcacodec.kernels.records import Record, layout
from pcacodec.kernels.vector import Lanes, convert, load

LANES = 16
DIAGONALS = 15  # of a block. A coefficient's diagonal is the sum of its two frequencies.
SOURCES = 3  # the plane itself and two guides
MOST_CUES, MOST_TAPS, MOST_TERMS = 8, 64, 22
MOST_OUTPUTS = 2 + MOST_TERMS
MOST_INPUTS = 30 + 2 * MOST_CUES
WIDEST = 128  # hidden layer

# Natural positions (8 times the vertical frequency plus the horizontal), in zigzag order.
ZIGZAG = np.array(sorted(range(64), key=lambda n: (n // 8 + n % 8, n // 8 if (n // 8 + n % 8) % 2 else n % 8)))
DIAGONAL_ENDS = np.cumsum(np.bincount(ZIGZAG // 8 + ZIGZAG % 8))

# A grid has a cell for each coefficient, and zeros for one cell before and four after, both ways.
ACROSS, DOWN, GRID = LANES, 12 * LANES, 160 * LANES
CELLS = (ZIGZAG // 8 + 1) * DOWN + (ZIGZAG % 8 + 1) * ACROSS
DC = DOWN + ACROSS

# A layer has three grids: for the blocks being coded, those to their west and those to their north.
WEST, NORTH, LAYER = GRID, 2 * GRID, 3 * GRID
MISSES = 0  # how far each coefficient was from its mean, dequantized, in eighths and below 2**12
ACTIVITY = LAYER  # a running mean of misses over the plane, in 64ths
VALUES = 2 * LAYER  # dequantized; one layer for each source
LAYERS = 2 + SOURCES
NEWS = LAYERS * LAYER  # values less their linear prediction, in quarters and below 2**11; one grid for each source

WORKSPACE = layout(
    cells=(np.int16, NEWS + SOURCES * GRID),
    has_west=(np.int32, LANES),  # 1 or 0
    has_north=(np.int32, LANES),
    blocks=(np.int32, LANES),  # the offset of each lane's coefficients, or -1 for an idle lane
    levels=(np.int32, SOURCES * LANES),  # the neighbours' mean DC
    recent=(np.int16, 5 * LANES),  # running means over the coefficients of this block, in 64ths
    moments=(np.int32, 2 * MOST_CUES * LANES),  # for each cue, the sums of its products with the news and itself
    sizes=(np.int16, MOST_INPUTS * LANES),
    inputs=(np.int16, MOST_INPUTS * LANES),  # like `hidden`, in rows of interleaved pairs
    terms=(np.int32, MOST_TERMS * LANES),  # of the mean, dequantized, in sixteenths
    taps=(np.int16, MOST_TAPS * LANES),
    hidden=(np.int16, 2 * WIDEST * LANES),
    outputs=(np.int32, MOST_OUTPUTS * LANES),
    rows=(np.int32, LANES),  # these three pass between the vector code and the entropy coder
    shifts=(np.int32, LANES),
    numbers=(np.int32, LANES),
    gradients=(np.int16, MOST_OUTPUTS * LANES),
    turned=(np.int16, LANES * LANES),  # LANES units of the last hidden layer, lane by lane
    reach_counts=(np.int32, DIAGONALS * DIAGONALS),
    reach_starts=(np.uint16, ROW),
)

_LANE = np.arange(LANES, dtype=np.int32)


@inline
def lane_numbers() -> Lanes:
    return load(_LANE, 0, LANES)


@inline
def cell(work: Record, index: int) -> Lanes:
    return load(work.cells, index, LANES)


@inline
def widened(lanes: Lanes) -> Lanes:
    return convert(lanes, np.int32)


@inline
def narrowed(lanes: Lanes, limit: int) -> Lanes:
    """As int16, within `limit` either way."""
    return convert(min(max(lanes, -limit), limit), np.int16)
