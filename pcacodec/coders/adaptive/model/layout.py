"""The format's fixed numbers: block shapes, the ways to split them, tokens and the sizes of contexts."""

import math

import numpy as np

MAX_SIDE = 1024  # of a tile
ROOT_SIDE = 64
MAX_NETWORKS = 60  # for one shape
SHAPE_STRIDE = 64  # MAX_NETWORKS, padded: in arrays by shape and network, a shape takes this many places
MAX_OUTPUTS = 256
MAX_RANK = 32
MAX_STORED_WEIGHTS = 1 << 23  # in one bank
GAIN_UNIT = 1 << 22  # a mask times its gain has this length
MAX_CHANNELS = 2048
MAX_SAMPLE = 8191  # in a plane; the difference of two, doubled, fits 16 bits
FINEST = 7  # a plane's quantum is 2**precision of its units, and precision is at most this
QUANTUM_PER_STEP = 152 / 256  # trellis quantization with this spacing errs as much as rounding to the step would

# (height, width). A model stores the networks of these; the others are their transposes.
STORED_SHAPES = ((4, 4), (4, 8), (8, 8), (4, 16), (8, 16), (16, 16), (8, 32), (16, 32), (32, 32), (64, 64))
SHAPES = STORED_SHAPES + tuple((width, height) for height, width in STORED_SHAPES if height != width)
SMALLEST, ROOT = SHAPES.index((4, 4)), SHAPES.index((ROOT_SIDE, ROOT_SIDE))
HEIGHT, WIDTH = np.array(SHAPES).T.copy()
LOG_AREA = np.log2(HEIGHT * WIDTH).astype(np.int64)

LEAF, ROWS, COLUMNS, QUARTERS = range(4)  # how a block is split: not, top and bottom, left and right, or in four


def _child(height: int, width: int, split: int) -> int:
    shape = (height // 2 if split & ROWS else height, width // 2 if split & COLUMNS else width)
    return SHAPES.index(shape) if shape in SHAPES and (split != QUARTERS or height == width) else -1


CHILD = np.array([[_child(*shape, split) for split in range(4)] for shape in SHAPES])  # -1: no such split

# What a leaf leans on. The last two are a guide from outside the tile, and a blurred copy of it.
UNGUIDED, FIRST_PLANE, SHARP, BLURRED = range(4)
# Their weights in a tile that has such a guide: in its first plane and in later ones, by how many neighbours use it.
GUIDE_WEIGHTS = np.array([[[36, 0, 6, 6], [8, 0, 6, 6], [2, 0, 6, 6]], [[24, 12, 6, 6], [6, 3, 6, 6], [2, 1, 6, 6]]])

# A token stands for the values from its edge up to the next; raw bits say which.
TOKENS = 31
LAST_EDGES = np.array([*range(18), 21, 25, 29, 33, 41, 49, 57, 65, 81, 97, 113, 129, 193, 257])
INDEX_EDGES = np.array([*range(13), *(base << shift for shift in range(3, 11) for base in (2, 3)), 4096, 8192, 16384])
LAST_BITS, INDEX_BITS = (np.log2(np.diff(edges)).astype(np.int64) for edges in (LAST_EDGES, INDEX_EDGES))
LAST_TOKEN, INDEX_TOKEN = (np.arange(TOKENS, dtype=np.uint8).repeat(np.diff(e)) for e in (LAST_EDGES, INDEX_EDGES))

FAMILIES = 16  # a network's family stands for it in its neighbours' contexts; family 0 is outside the tile
SPLIT_CLASSES = (9, 6, 4)  # of the neighbours' sizes, their busyness, and a hint from the edge or the previous plane
LAST_CLASSES = (12, 4)  # of their busyness, and a hint from their sizes or the previous plane
SPLIT_CONTEXTS, LAST_CONTEXTS = math.prod(SPLIT_CLASSES), math.prod(LAST_CLASSES)
NETWORK_CONTEXTS = FAMILIES * FAMILIES
GUIDED_CONTEXTS = 3
SCALES = 48  # quarter octaves of an output's expected magnitude
QUANTIZERS = 3  # even multiples of the quantum, odd ones and zero, and the last output's, which is not zero
BANDS = 3  # outputs 0 to 2, 3 to 11, and the rest
TAPS = 32  # how many outputs back the variance tracker looks
EDGE_CLASSES = 32
EDGE_TAPS = 16


def border_size(height: int, width: int) -> int:
    return 3 * (height + width) + 4


def coordinates(height: int, width: int) -> np.ndarray:
    """The (row, column) of each sample of a block's border, in order, and then of the block's own."""
    corner = [(row, column) for row in (-1, -2) for column in (-2, -1)]
    above = [(row, column) for row in (-1, -2) for column in range(3 * width // 2)]
    left = [(row, column) for row in range(3 * height // 2) for column in (-2, -1)]
    return np.vstack([corner + above + left, np.indices((height, width)).reshape(2, -1).T])


def transposition(height: int, width: int) -> np.ndarray:
    """For each sample of the transposed shape's border and block, its index in this shape's."""
    places = np.zeros((2 * height + 2, 2 * width + 2), np.intp)
    rows, columns = coordinates(height, width).T
    places[rows, columns] = np.arange(len(rows))
    columns, rows = coordinates(width, height).T
    return places[rows, columns]


def adjacent(height: int, width: int) -> np.ndarray:
    """Which samples of the border touch the block's top or left side. Their mean is removed."""
    rows, columns = coordinates(height, width)[: border_size(height, width)].T
    return ((rows == -1) & (columns >= 0) & (columns < width)) | ((columns == -1) & (rows >= 0) & (rows < height))
