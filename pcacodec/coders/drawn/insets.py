"""Finding the photos in a drawing: rectangles where nothing repeats, which the exact coder does better and faster."""

import numpy as np

from pcacodec.coders.drawn.decisions import scramble
from pcacodec.coders.drawn.decoder import MOST_INSETS, Window
from pcacodec.kernels.jit import kernel
from pcacodec.kernels.records import Record
from pcacodec.kernels.vector import at, bitmask, load, store, wide

_CELL = 8
_SEEN_BITS = 18
# What a pixel gains in an inset, roughly in quarters of a bit. A flat one loses only time.
_NOVEL, _REPEATED, _FLAT = 4, -12, -1
_LEAST_GAIN = 64 * 64 * _NOVEL  # less does not repay a second payload, and text comes near it


@kernel
def _weigh_cells(record: Record, seen: np.ndarray, gains: np.ndarray) -> None:
    """Add each pixel's gain to its cell. A pixel is repeated if it was seen before with the same five neighbours."""
    canvas = record[()]
    source, width = canvas.source, canvas.width
    for y in range(1, (canvas.end - canvas.first) // width):
        for cell in range(gains.shape[1]):
            start, gain = canvas.first + y * width + cell * _CELL, 0
            here = load(source, start, _CELL)
            busy = bitmask((here != load(source, start - 1, _CELL)) | (here != load(source, start - width, _CELL)))
            for x in range(min(_CELL, width - cell * _CELL) if busy else 0):
                key = wide(0)
                for back in (wide(0), wide(1), wide(2), width - 1, width, width + 1):
                    key = key * 0x2F0B4C47 + at(source, start + x - back)
                key = scramble(key)
                is_repeated = at(seen, key >> (32 - _SEEN_BITS)) == key
                store(seen, key >> (32 - _SEEN_BITS), key)
                gain += _FLAT if not busy >> x & 1 else _REPEATED if is_repeated else _NOVEL
            index = y // _CELL * gains.shape[1] + cell
            store(gains, index, at(gains, index) + (gain if busy else _CELL * _FLAT))


@kernel
def _best_rectangle(sums: np.ndarray) -> tuple[int, int, int, int, int]:
    """The greatest gain of a rectangle of cells, and its top, bottom, left and right. `sums` run down each column."""
    rows, columns = sums.shape
    best = (0, 0, 0, 0, 0)
    for top in range(rows):
        for bottom in range(top + 1, rows):
            gain = left = 0
            for column in range(columns):
                if gain <= 0:
                    gain, left = 0, column
                gain += at(sums, bottom * columns + column) - at(sums, top * columns + column)
                if gain > best[0]:
                    best = (gain, top, bottom, left, column + 1)
    return best


def find_insets(canvas: Record, height: int, width: int) -> list[Window]:
    """Windows on the canvas's source that do not overlap."""
    if height * width * _NOVEL < _LEAST_GAIN:
        return []
    gains = np.zeros((-(-height // _CELL), -(-width // _CELL)), np.int64)
    _weigh_cells(canvas, np.zeros(1 << _SEEN_BITS, np.uint32), gains)
    windows: list[Window] = []
    while len(windows) < MOST_INSETS and gains[gains > 0].sum() >= _LEAST_GAIN:
        gain, top, bottom, left, right = _best_rectangle(np.pad(gains.cumsum(0), ((1, 0), (0, 0))))
        if gain < _LEAST_GAIN:
            break
        gains[top:bottom, left:right] = -height * width * _NOVEL
        windows.append(
            (slice(top * _CELL, min(bottom * _CELL, height)), slice(left * _CELL, min(right * _CELL, width)))
        )
    return windows
