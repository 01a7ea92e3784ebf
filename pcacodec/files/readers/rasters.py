"""A file's samples, read a window at a time."""

import itertools
import threading
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from pcacodec.errors import PcaCodecError
from pcacodec.files.assembly.lazy_bytes import BLOCK, LazyBytes
from pcacodec.files.assembly.sample_layout import COLUMNS, ROWS, SAMPLES, Box, SampleLayout
from pcacodec.files.contents import reading
from pcacodec.image.raster import WINDOW_BYTES, Window

_KEPT_BYTES = WINDOW_BYTES  # of decoded segments, as the next window often needs the same ones


@dataclass(frozen=True, eq=False)
class PlainRaster:
    """Uncompressed samples. They are read, not mapped, so that those which have been used take no memory."""

    source: LazyBytes
    layout: SampleLayout
    fill: float = 0  # of the segments that the file leaves out

    @property
    def shape(self) -> tuple[int, ...]:
        return self.layout.shape

    @property
    def dtype(self) -> np.dtype:
        return self.layout.dtype

    def __getitem__(self, window: Window) -> np.ndarray:
        layout = self.layout
        box = layout.box_of(window)
        stored = np.empty(sides := [span.stop - span.start for span in box], self.dtype)
        for across, columns, part in layout.cut(box[COLUMNS], COLUMNS):
            row_bytes = layout.bytes_of(columns.stop if layout.packing.bits else columns.stop - columns.start)
            rows = max(1, min(sides[ROWS], BLOCK // (sides[1] * row_bytes)))
            pages = max(1, BLOCK // (sides[1] * rows * row_bytes))
            for page, row in itertools.product(range(0, sides[0], pages), range(0, sides[ROWS], rows)):
                piece = (_within(box[0], page, pages), box[1], _within(box[ROWS], row, rows), *box[COLUMNS:])
                self._read(piece, across, columns, stored[page : page + pages, :, row : row + rows, part])
        return layout.as_window(stored)

    def _read(self, box: Box, across: int, columns: slice, out: np.ndarray) -> None:
        layout, start = self.layout, 0 if self.layout.packing.bits else columns.start
        data = np.zeros((*out.shape[:COLUMNS], layout.bytes_of(columns.stop - start)), np.uint8)
        flat, filled = data.data.cast("B"), 0
        for offset, first, last in layout.runs(box, across, slice(start, columns.stop)):
            flat[first:last] = self.source[offset : offset + last - first]
            filled += last - first
        pixels = layout.packing.unpack(data, columns.stop - start, layout.sides[SAMPLES], self.dtype)
        out[...] = pixels[..., columns.start - start :, box[SAMPLES]]
        if (maxval := layout.packing.maxval) and out.max() > maxval:
            raise PcaCodecError(f"this file has a sample of {out.max()}, above its maximum of {maxval}")
        if filled < data.size:
            downs = np.arange(box[ROWS].start, box[ROWS].stop) // layout.tile[0]
            out[layout.offsets[layout.sheets(box)[..., None], downs, across] == 0] = self.fill


def _within(span: slice, start: int, length: int) -> slice:
    return slice(span.start + start, min(span.start + start + length, span.stop))


@dataclass(frozen=True, eq=False)
class SegmentRaster:
    """Samples that a library decodes a segment at a time: a TIFF's strips or tiles, or a DICOM's frames."""

    format: str
    layout: SampleLayout  # its packing and the values of its offsets play no part
    decode: Callable[[int], np.ndarray | None]  # the (rows, columns, samples) of a segment, unless it is left out
    fill: float = 0
    _kept: OrderedDict[int, np.ndarray | None] = field(default_factory=OrderedDict)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.layout.shape

    @property
    def dtype(self) -> np.dtype:
        return self.layout.dtype

    def __getitem__(self, window: Window) -> np.ndarray:
        layout = self.layout
        box, (_, high, wide) = layout.box_of(window), layout.offsets.shape
        places = list(itertools.product(layout.cut(box[ROWS], ROWS), layout.cut(box[COLUMNS], COLUMNS)))
        with reading(self.format):
            stored = np.empty([span.stop - span.start for span in box], self.dtype)
            for where, sheet in np.ndenumerate(layout.sheets(box)):
                for (down, rows, to_rows), (across, columns, to_columns) in places:
                    pixels = self._segment((int(sheet) * high + down) * wide + across)
                    stored[where][to_rows, to_columns] = (
                        self.fill if pixels is None else pixels[rows, columns, box[SAMPLES]]
                    )
        return layout.as_window(stored)

    def _segment(self, number: int) -> np.ndarray | None:
        with self._lock:
            if number in self._kept:
                self._kept.move_to_end(number)
                return self._kept[number]
        pixels, (rows, columns) = self.decode(number), self.layout.tile
        most = max(_KEPT_BYTES // (rows * columns * self.layout.sides[SAMPLES] * self.dtype.itemsize + 1024), 1)
        with self._lock:
            self._kept[number] = pixels
            if len(self._kept) > most:
                self._kept.popitem(last=False)
        return pixels


@dataclass(eq=False)
class WholeRaster:
    """One page that a library decodes whole, when it is first needed."""

    format: str
    shape: tuple[int, ...]
    dtype: np.dtype
    decode: Callable[[], np.ndarray]
    _samples: np.ndarray | None = None

    def __getitem__(self, window: Window) -> np.ndarray:
        if self._samples is None:
            with reading(self.format):
                self._samples = self.decode()[None]
        return self._samples[window]
