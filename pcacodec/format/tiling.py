"""How a page is cut into tiles."""

import math

CELL = 64  # tiles meet on multiples of this
LARGEST_SIDE = 1024
MOST_CHANNELS = 4096
MOST_TILE_SAMPLES = CELL * CELL * MOST_CHANNELS
MOST_ROW_BYTES = 1 << 26  # a very wide image gets lower tiles, as it is read and written by rows of them
MOST_LAG_BYTES = 1 << 27  # the encoder leans no further back, as both sides hold the pages between
_USUAL_SIDE = 768
_USUAL_TILE_SAMPLES = 1 << 23


def _ceil_div(a: int, b: int) -> int:
    return -(-a // b)


def choose(height: int, width: int, channels: int, sample_bytes: int) -> tuple[int, int]:
    """The rows and columns of tiles for a page."""
    if max(height, width) <= LARGEST_SIDE and height * width * channels <= _USUAL_TILE_SAMPLES:
        return 1, 1
    side = max(1, min(_USUAL_SIDE, math.isqrt(_USUAL_TILE_SAMPLES // channels)) // CELL) * CELL
    rows = min(side, max(1, MOST_ROW_BYTES // (width * channels * sample_bytes * CELL)) * CELL)
    return _ceil_div(height, rows), _ceil_div(width, side)


def span(index: int, count: int, length: int) -> slice:
    """Part `index` of `count`. The cells are dealt evenly, so no part is a sliver."""
    cells = _ceil_div(length, CELL)
    return slice(index * cells // count * CELL, min((index + 1) * cells // count * CELL, length))


def longest_span(count: int, length: int) -> int:
    """No part is longer than this."""
    return min(length, _ceil_div(length, CELL * count) * CELL)


def overlapping(count: int, length: int, start: int, stop: int) -> range:
    """The parts that hold any of start..stop - 1."""
    cells = _ceil_div(length, CELL)
    first, last = (((place // CELL + 1) * count - 1) // cells for place in (start, stop - 1))
    return range(first, last + 1)


def is_valid(height: int, width: int, channels: int, rows: int, columns: int) -> bool:
    if not (0 < channels <= MOST_CHANNELS and 0 <= (rows - 1) * CELL < height and 0 <= (columns - 1) * CELL < width):
        return False
    if rows > 1 or columns > 1:
        height, width = longest_span(rows, height), longest_span(columns, width)
    return height <= LARGEST_SIDE >= width and height * width * channels <= MOST_TILE_SAMPLES
