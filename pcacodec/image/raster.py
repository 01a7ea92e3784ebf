"""Samples that are read a window at a time, so that an image need not fit in memory."""

import math
import mmap
from collections.abc import Iterable, Iterator
from typing import Any, Protocol

import numpy as np

from pcacodec.image.axes import ORDER, as_pages

Window = tuple[slice, slice, slice]  # pages, rows and columns, each with a start and a stop inside the raster

WINDOW_BYTES = 1 << 25  # the most that is read at once, unless one row of tiles is larger


class Raster(Protocol):
    """(pages, height, width, channels) samples. A numpy array of that shape is one."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def dtype(self) -> np.dtype: ...

    def __getitem__(self, window: Window, /) -> np.ndarray:
        """All channels of a window, in four dimensions. The result may be strided and read-only."""


def byte_count(raster: Raster) -> int:
    return math.prod(raster.shape) * raster.dtype.itemsize


def as_raster(array: Any, axes: str) -> Raster:
    """A numpy array, or one that is read by slicing, as zarr's and HDF5's are."""
    if isinstance(array, np.ndarray) and (array.nbytes <= WINDOW_BYTES or _shared_map(array) is None):
        return as_pages(np.asarray(array), axes)
    return _Sliced(array, axes)


def loaded_if_small(raster: Raster) -> Raster:
    """Reading it once spares each pass the work."""
    if isinstance(raster, np.ndarray) or byte_count(raster) > WINDOW_BYTES:
        return raster
    pages, height, width, _ = raster.shape
    return raster[0:pages, 0:height, 0:width]


def windows(raster: Raster, rows_together: int = 1) -> Iterator[Window]:
    """Windows that cover a raster in reading order: runs of whole pages, or bands of a large one."""
    pages, height, width, channels = raster.shape
    rows = max(1, WINDOW_BYTES // (width * channels * raster.dtype.itemsize * rows_together)) * rows_together
    count, rows = max(1, rows // height), min(rows, height)
    for page in range(0, pages, count):
        for top in range(0, height, rows):
            yield slice(page, min(page + count, pages)), slice(top, min(top + rows, height)), slice(0, width)


def pages_of(raster: Raster) -> Iterator[Raster]:
    """Each page as a raster of its own."""
    if raster.shape[0] == 1:
        yield raster
        return
    for window in windows(raster):
        if window[1].stop - window[1].start == raster.shape[1]:
            yield from raster[window][:, None]
        elif window[1].start == 0:
            yield Cropped(raster, (window[0], slice(0, raster.shape[1]), window[2]))


def bands_of(page: Raster) -> Iterable[np.ndarray]:
    """A page from top to bottom, as (rows, width, channels) arrays."""
    if type(page) is np.ndarray and page.nbytes <= WINDOW_BYTES:
        return [page[0]]
    return (page[window][0] for window in windows(page))


class Cropped:
    """A window of a raster, as a raster."""

    def __init__(self, raster: Raster, window: Window) -> None:
        self._raster, self._corner = raster, [part.start for part in window]
        self.shape, self.dtype = (*(part.stop - part.start for part in window), raster.shape[3]), raster.dtype

    def __getitem__(self, window: Window) -> np.ndarray:
        pages, rows, columns = (
            slice(a + part.start, a + part.stop) for a, part in zip(self._corner, window, strict=True)
        )
        return self._raster[pages, rows, columns]


class _Sliced:
    def __init__(self, array: Any, axes: str) -> None:
        self._array, self._axes, self._map = array, axes, _shared_map(array)
        self.shape = tuple(int(array.shape[axes.index(name)]) if name in axes else 1 for name in ORDER)
        self.dtype = np.dtype(array.dtype)

    def __getitem__(self, window: Window) -> np.ndarray:
        slices = dict(zip(ORDER, (*window, slice(None)), strict=True))
        samples = np.asarray(self._array[tuple(slices[name] for name in self._axes)])
        if self._map is not None:
            samples = samples.copy()
            release(self._map)
        return as_pages(samples, self._axes)


def release(mapped: mmap.mmap) -> None:
    """Hand a shared map's pages back to the system's cache, or all that was ever read would count as in use."""
    if hasattr(mmap, "MADV_DONTNEED"):
        mapped.madvise(mmap.MADV_DONTNEED)


def _shared_map(array: Any) -> mmap.mmap | None:
    """The file map under an array. Not a copy-on-write one: releasing that would undo its changes."""
    while isinstance(array, np.ndarray):
        if isinstance(array, np.memmap) and isinstance(array.base, mmap.mmap) and array.mode != "c":
            return array.base
        array = array.base
    return None
