"""What the readers share: arrays that lie in one run or are decoded by pages, and dissecting a file at its spans."""

import contextlib
import functools
import io
import math
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, BinaryIO, cast

import numpy as np

from pcacodec.errors import PcaCodecError
from pcacodec.files.assembly.lazy_bytes import BLOCK, LazyBytes
from pcacodec.files.assembly.packing import MIRRORED, Packing
from pcacodec.files.assembly.parts import Parts
from pcacodec.files.assembly.sample_layout import COLUMNS, ROWS, SAMPLES, SampleLayout, grid_of, stored_dimensions
from pcacodec.files.assembly.spans import Spans, Store
from pcacodec.files.assembly.stored import Extents, Plain, Stored, can_lay_out
from pcacodec.files.contents import Array, Contents, Dissection, JpegGroup, KeptAsBytesError, given_axes, no_samples
from pcacodec.files.picture import Picture
from pcacodec.files.readers.claims import check_claim
from pcacodec.files.readers.rasters import PlainRaster, SegmentRaster, WholeRaster
from pcacodec.format.header import TYPES

JPEG_GROUP_BYTES = 3 << 19  # enough for the coder to adapt, and little enough for a region to decode quickly
_SHORT_AXIS = 64  # a last axis of up to this many samples is always read whole

_warnings_lock = threading.RLock()


def check_type(dtype: np.dtype) -> None:
    if dtype.str[1:] not in TYPES:
        raise PcaCodecError(f"an image is an array of bools, integers or floats of up to 64 bits, not of {dtype}")


@contextlib.contextmanager
def without_warnings() -> Iterator[None]:
    """Libraries warn of every quirk in a header, which is kept as it is. The filters are the whole process's."""
    with _warnings_lock, warnings.catch_warnings(action="ignore"):
        yield


def contiguous(
    source: LazyBytes,
    offset: int,
    blank: Picture,
    axes: str | None = None,
    packing: Packing | None = None,
    reverse: bool = False,
) -> Array:
    """An uncompressed array in one run, with its last axis varying fastest, or its first if `reverse`. The `axes` that
    a user gave replace those of `blank`. Without a `packing`, the type of `blank` has the file's byte order."""
    shape, dtype = blank.samples.shape, blank.samples.dtype
    if not math.prod(shape):
        raise PcaCodecError(f"the image is empty: its shape is {shape}")
    if axes is not None:
        blank = replace(blank, axes=given_axes(axes, len(shape)))
    shape, order = (shape[::-1], blank.axes[::-1]) if reverse else (shape, blank.axes)
    letters, sides = stored_dimensions(shape, order, interleaved=order[-1] == "C" or shape[-1] <= _SHORT_AXIS)
    packing = packing or Packing(big_endian=dtype.str[0] == ">")
    sheet_bytes = sides[ROWS] * packing.row_bytes(sides[COLUMNS], sides[SAMPLES], dtype)
    check_claim(blank.samples.nbytes, len(source), ratio=1)
    if offset + sides[0] * sides[1] * sheet_bytes > len(source):
        raise PcaCodecError("the file is cut short")
    offsets = offset + sheet_bytes * np.arange(sides[0] * sides[1]).reshape(-1, 1, 1)
    layout = SampleLayout(letters, sides, dtype, packing, (sides[ROWS], sides[COLUMNS]), offsets)
    return Array(blank, PlainRaster(source, layout))


def measurements(
    source: LazyBytes,
    offset: int,
    sides: Sequence[int],
    dtype: np.dtype,
    axes: str | None,
    signed: bool = False,
    **fields: Any,
) -> Array:
    """An instrument's (pages, height, width, channels) in one run, of this type in the file and native once read."""
    check_type(dtype)
    blank = Picture.from_pages(no_samples(sides, dtype.name), {}, measured=True, **fields)
    array = contiguous(source, offset, blank, axes, Packing(big_endian=dtype.str[0] == ">", signed=signed))
    if array.blank.alpha and not blank.alpha:
        array.blank.metadata["colour"] = b"bands"
    return array


def with_spare_bits(source: LazyBytes, layout: SampleLayout) -> SampleLayout:
    """Writers fill the last byte of a row of narrow samples with zeros or with ones. The first row tells which."""
    columns = layout.sides[COLUMNS] % layout.tile[1] or layout.tile[1]
    spare, end = (
        -columns * layout.sides[SAMPLES] * layout.packing.bits % 8,
        int(layout.offsets[0, 0, -1]) + layout.bytes_of(columns),
    )
    if not spare or not layout.offsets[0, 0, -1]:
        return layout
    last = source[end - 1 : end][0]
    ones = int(MIRRORED[last] if layout.packing.low_bit_first else last) & (1 << spare) - 1
    return replace(layout, packing=layout.packing._replace(spare_ones=ones))


def by_pages(format: str, blank: Picture, decode: Callable[[int], np.ndarray]) -> Array:
    """An image whose library decodes one whole page at a time, to (height, width, channels)."""
    shape, dtype = blank.pages.shape, blank.samples.dtype

    def checked(page: int = 0) -> np.ndarray:
        if (pixels := decode(page)).shape != shape[1:]:
            raise PcaCodecError(f"this {format} file holds {pixels.shape} samples, and promises {shape[1:]}")
        return pixels

    if shape[0] == 1:
        return Array(blank, WholeRaster(format, shape, dtype, checked))
    sides, tile = (shape[0], 1, *shape[1:]), (shape[1], shape[2])
    layout = SampleLayout("P-YXC", sides, dtype, Packing(), tile, np.zeros(grid_of(sides, tile), np.int64))
    return Array(blank, SegmentRaster(format, layout, checked))


def limited(layout: SampleLayout, nodata: float | None) -> SampleLayout:
    """So that lossy samples go back within the file's largest value."""
    packing = layout.packing
    maxval = packing.maxval or (2**packing.bits - 1) * (layout.dtype.kind == "u")
    return replace(layout, packing=packing._replace(maxval=maxval, below_maxval=0 < maxval == nodata))


def dissect_plain(source: LazyBytes, contents: Contents) -> Dissection:
    """For a file whose arrays are all uncompressed."""
    rasters = [cast(PlainRaster, array.raster) for array in contents.arrays]
    stored = [
        Plain(limited(raster.layout, array.blank.nodata))
        for raster, array in zip(rasters, contents.arrays, strict=True)
    ]
    return dissect_spans(source, contents.arrays, stored)


def dissect_spans(
    source: LazyBytes,
    arrays: Sequence[Array],
    stored: Sequence[Stored],
    jpegs: Sequence[tuple[bytes, Extents]] = (),
    store: Callable[[Spans], Store] | None = None,
) -> Dissection:
    """`jpegs` are the tables and blobs of each image, in reading order. `store` checks compressed segments."""
    groups = [(tables, group) for tables, blobs in jpegs for group in _grouped(*blobs)]
    spans = Spans(stored, [group for _, group in groups])
    if not all(can_lay_out(array.layout.sides, array.layout.tile, array.layout.segment_bytes) for array in stored):
        raise KeptAsBytesError("it has too many strips or tiles, or too large ones")
    if not spans.fit(len(source)):
        raise KeptAsBytesError("its image data overlaps itself, or runs past its end")

    def check(parsed: Spans, parts: Parts) -> None:
        with Comparer(source) as sink:
            parsed.write(parts, sink, 1, store(parsed) if store else None)

    def blobs(offsets: np.ndarray, lengths: np.ndarray) -> list[bytes]:
        return [source[start:stop] for start, stop in zip(offsets.tolist(), (offsets + lengths).tolist(), strict=True)]

    found = [JpegGroup(tables, functools.partial(blobs, *group)) for tables, group in groups]
    return Dissection(spans, spans.remainder_of(source), check, arrays, found, identical=not spans.compressed)


def _grouped(offsets: np.ndarray, lengths: np.ndarray) -> list[Extents]:
    """In groups of about equal size."""
    before, total = np.cumsum(lengths) - lengths, int(lengths.sum())
    edges = np.flatnonzero(np.diff(before // -(-total // max(1, total // JPEG_GROUP_BYTES)))) + 1
    return list(zip(np.split(offsets, edges), np.split(lengths, edges), strict=True))


class Comparer(io.RawIOBase):
    """A sink that holds nothing: whatever is written to it must be what the source has there, and must cover it."""

    def __init__(self, source: LazyBytes) -> None:
        self.source, self.position, self.written = source, 0, 0

    def __enter__(self) -> Any:
        return cast(BinaryIO, self)

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is None and self.written < len(self.source):
            raise KeptAsBytesError("part of it would not come back")

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self.position = int(offset) + (0, self.position, len(self.source))[whence]
        return self.position

    def read(self, size: int = -1) -> bytes:
        return self.source[self.position : self.seek(size, io.SEEK_CUR)]

    def write(self, data: Any) -> int:
        for start in range(0, len(data), BLOCK):
            if (block := bytes(data[start : start + BLOCK])) != self.read(len(block)):
                raise KeptAsBytesError("it would not come back the same")
        self.written += len(data)
        return len(data)
