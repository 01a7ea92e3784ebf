"""Where in a file an array's samples lie.

A file stores an array with five dimensions: pages, planes, rows, columns and the samples of a pixel. Each plane of each
page is a *sheet*, which is cut into *segments* of one size: TIFF's strips and tiles, or the rows of a BMP.
"""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pcacodec.files.assembly.packing import Packing
from pcacodec.image.axes import ORDER
from pcacodec.image.raster import WINDOW_BYTES, Raster, Window

Box = tuple[slice, ...]  # a start and a stop in each of the five dimensions
UNUSED = "-"  # the letter of a dimension of size 1 that the array has no axis for
ROWS, COLUMNS, SAMPLES = 2, 3, 4
_LEAST_ROW_BYTES = 32  # what the offset of a row costs, so that a window of short rows is not too many of them


@dataclass(frozen=True, eq=False)
class SampleLayout:
    letters: str  # the axis of the raster that each dimension is
    sides: tuple[int, ...]
    dtype: np.dtype
    packing: Packing
    tile: tuple[int, int]  # the rows and columns of a segment
    offsets: np.ndarray  # (sheets, down, across). A segment at 0 is one that the file leaves out.

    @property
    def shape(self) -> tuple[int, ...]:
        """The raster's."""
        return tuple(self.sides[self.letters.index(letter)] if letter in self.letters else 1 for letter in ORDER)

    @cached_property
    def row_bytes(self) -> int:
        """Of a segment, with its padding."""
        return self.packing.row_bytes(self.tile[1], self.sides[SAMPLES], self.dtype)

    @property
    def segment_bytes(self) -> int:
        return self.tile[0] * self.row_bytes

    def bytes_of(self, pixels: int) -> int:
        return self.packing.row_bytes(pixels, self.sides[SAMPLES], self.dtype)

    def box_of(self, window: Window) -> Box:
        spans = dict(zip(ORDER, window, strict=False))
        return tuple(
            slice(*spans.get(letter, slice(None)).indices(side)[:2])
            for letter, side in zip(self.letters, self.sides, strict=True)
        )

    def as_window(self, stored: np.ndarray) -> np.ndarray:
        """A view of samples in the five stored dimensions, in a raster's four."""
        used = [self.letters.index(letter) for letter in ORDER if letter in self.letters]
        unused = [place for place, letter in enumerate(self.letters) if letter == UNUSED]
        sides = [stored.shape[self.letters.index(letter)] if letter in self.letters else 1 for letter in ORDER]
        return stored.transpose(used + unused).reshape(sides)

    def read(self, raster: Raster, box: Box) -> np.ndarray:
        """A box of the raster, in the five stored dimensions."""
        spans = dict(zip(self.letters, box, strict=True))
        window = raster[spans.get("P", slice(0, 1)), spans["Y"], spans["X"]]
        order = sorted(range(4), key=lambda axis: self.letters.find(ORDER[axis]))
        return self.packing.limited(window).transpose(order).reshape([span.stop - span.start for span in box])

    def boxes(self, whole_segments: bool) -> Iterator[Box]:
        """Boxes that cover the array in the raster's reading order, each with all channels and of a window's size."""
        is_whole = whole_segments or self.packing.bits
        grains = [1, 1, self.tile[0] if whole_segments else 1, self.tile[1] if is_whole else 1, self.sides[SAMPLES]]
        steps, room = list(self.sides), WINDOW_BYTES // self.dtype.itemsize
        room //= max(1, _LEAST_ROW_BYTES // self.row_bytes)
        for place in (self.letters.index(letter) for letter in "PYX" if letter in self.letters):
            most = room // (math.prod(steps) // steps[place])
            steps[place] = min(steps[place], max(1, most // grains[place]) * grains[place])
        places = sorted(range(5), key=lambda place: ORDER.find(self.letters[place]))
        for corner in itertools.product(*(range(0, self.sides[place], steps[place]) for place in places)):
            starts = dict(zip(places, corner, strict=True))
            yield tuple(slice(starts[i], min(starts[i] + steps[i], self.sides[i])) for i in range(5))

    def sheets(self, box: Box) -> np.ndarray:
        """(pages, planes) numbers."""
        return np.add.outer(np.arange(box[0].start, box[0].stop) * self.sides[1], np.arange(box[1].start, box[1].stop))

    def cut(self, span: slice, dimension: int) -> Iterator[tuple[int, slice, slice]]:
        """For each segment that a span of rows or columns meets: its place, and the overlap within it and the span."""
        side = self.tile[dimension - ROWS]
        for place in range(span.start // side, -(-span.stop // side)):
            start, stop = max(span.start, place * side), min(span.stop, (place + 1) * side)
            yield place, slice(start - place * side, stop - place * side), slice(start - span.start, stop - span.start)

    def runs(self, box: Box, across: int, columns: slice) -> Iterator[tuple[int, int, int]]:
        """Where a box's rows lie, in one column of uncompressed segments: each run's offset, and its start and stop
        among those rows' bytes. `columns` are within the segment, and start on a byte."""
        skip, length = self.bytes_of(columns.start), self.bytes_of(columns.stop - columns.start)
        rows, height = box[ROWS], self.tile[0]
        numbers = np.arange(rows.start, rows.stop)
        if length == self.row_bytes and rows.start // height == (rows.stop - 1) // height:
            numbers, length = numbers[:1], length * len(numbers)
        segments = self.offsets[self.sheets(box).reshape(-1, 1), numbers // height, across]
        starts = np.where(segments > 0, segments + (numbers % height * self.row_bytes + skip), -1).ravel()
        edges = [0, *(np.flatnonzero((starts[1:] != starts[:-1] + length) | (starts[:-1] < 0)) + 1).tolist()]
        for offset, first, last in zip(starts[edges].tolist(), edges, [*edges[1:], len(starts)], strict=True):
            if offset >= 0:
                yield offset, first * length, last * length

    def extents(self) -> tuple[np.ndarray, np.ndarray]:
        """The offsets and lengths of an uncompressed array's samples. Padding lies between them."""
        (height, width), rows = self.tile, np.arange(self.sides[ROWS])
        full, rest = divmod(self.sides[COLUMNS], width)
        offsets = self.offsets[..., :full]
        heights = np.minimum(height, len(rows) - rows[::height])[:, None]
        lengths = np.broadcast_to(heights * self.row_bytes, offsets.shape)[offsets > 0]
        if not rest:
            return offsets[offsets > 0], lengths
        last = self.offsets[:, rows // height, full]
        edge = (last + rows % height * self.row_bytes)[last > 0]
        return np.append(offsets[offsets > 0], edge), np.append(lengths, np.full(len(edge), self.bytes_of(rest)))


def grid_of(sides: tuple[int, ...], tile: tuple[int, int]) -> tuple[int, int, int]:
    """The shape of `SampleLayout.offsets`."""
    return sides[0] * sides[1], -(-sides[ROWS] // tile[0]), -(-sides[COLUMNS] // tile[1])


def stored_dimensions(shape: tuple[int, ...], axes: str, interleaved: bool) -> tuple[str, tuple[int, ...]]:
    """The letters and sides of an array in C order, whose last axis is a pixel's samples if it is `interleaved`."""
    letters, sides = (axes, shape) if interleaved else (axes + UNUSED, (*shape, 1))
    return letters.rjust(5, UNUSED), (1,) * (5 - len(sides)) + tuple(sides)
