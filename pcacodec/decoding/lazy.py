"""`pcacodec.open`: an array that decodes only what is indexed."""

import functools
import math
import operator
import os
from pathlib import Path
from typing import Any

import numpy as np

from pcacodec.decoding.images import StoredImage, main_image, pyramid
from pcacodec.decoding.packs.pack import Pack
from pcacodec.decoding.reader import FileReader
from pcacodec.decoding.tiles import TileRaster
from pcacodec.errors import PcaCodecError
from pcacodec.format import tiling
from pcacodec.format.data import Source, as_data
from pcacodec.format.pack import is_pack
from pcacodec.image.axes import shape_in
from pcacodec.model import ModelSource
from pcacodec.model.finding import Places

_WHOLE, _BACKWARDS = slice(None), slice(None, None, -1)


def open(
    data: Source,
    *,
    model: ModelSource | None = None,
    threads: int | None = None,
    search: Places = (),
    max_bytes: int | None = None,
) -> Any:
    """The image in a .pca file as a LazyArray, or a pack as a Pack. The keywords are those of `decode`."""
    search = (search,) if isinstance(search, str | os.PathLike) else tuple(search)
    if is_pack(as_data(data)):
        return Pack(data, model, threads, search, max_bytes).warn_if_incomplete()
    reader = FileReader(data, model, threads, search, max_bytes)
    source = Path(data).absolute() if isinstance(data, str | os.PathLike) else reader.file.data[:]
    return LazyArray(main_image(reader), ((source, model, threads, search, max_bytes), reader.file.checksum))


def _reopened(arguments: tuple[Any, ...], checksum: bytes, level: int) -> "LazyArray":
    reader = FileReader(*arguments)
    if reader.file.checksum != checksum:
        raise PcaCodecError(f"{arguments[0]} has changed since it was opened")
    return LazyArray(pyramid(reader)[level] if level else main_image(reader), (arguments, checksum), level)


class LazyArray:
    """It pickles as its path, and is safe in threads and in forked workers."""

    def __init__(self, image: StoredImage, opening: tuple[tuple[Any, ...], bytes], level: int = 0) -> None:
        self._image, self._opening, self._level = image, opening, level
        self.axes, self.dtype, self.nodata = image.axes, image.raster.dtype, image.nodata
        self.shape = shape_in(image.axes, image.raster.shape)
        self.ndim, self.size = len(self.shape), math.prod(self.shape)
        self.nbytes = self.size * self.dtype.itemsize

    @functools.cached_property
    def levels(self) -> list["LazyArray"]:
        """A pyramid's arrays from this one down. Any other image has itself alone."""
        levels = enumerate(pyramid(self._image.reader))
        return [self, *(LazyArray(image, self._opening, level) for level, image in levels if level > self._level)]

    @property
    def chunks(self) -> tuple[tuple[int, ...], ...] | None:
        """The lengths of the tiles along each axis, by which Dask cuts its own chunks."""
        if not isinstance(raster := self._image.raster, TileRaster):
            return None
        header = raster.header
        lengths = {"P": (1,) * header.pages, "C": (header.channels,)}
        for name, count, side in (("Y", header.tile_rows, header.height), ("X", header.tile_columns, header.width)):
            spans = (tiling.span(place, count, side) for place in range(count))
            lengths[name] = tuple(span.stop - span.start for span in spans)
        return tuple(lengths[name] for name in self.axes)

    def __getitem__(self, key: Any) -> Any:
        wanted, afterwards, axes = {"P": range(1)}, list[Any](), zip(self.axes, self.shape, strict=True)
        for index in self._one_for_each_axis(key):
            name, length = ("C", 0) if index is None else next(axes)
            if name == "C":  # a tile holds every channel
                afterwards.append(index)
            elif type(index) is slice:
                places = range(length)[index]
                wanted[name] = places if places.step > 0 else places[::-1]
                afterwards.append(_WHOLE if places.step > 0 else _BACKWARDS)
            elif -length <= index < length:
                wanted[name] = range(index % length, index % length + 1)
                afterwards.append(0)
            else:
                raise IndexError(f"index {index} is out of bounds for an axis of size {length}")
        samples = self._image.read(wanted["P"], wanted["Y"], wanted["X"], self.axes)[tuple(afterwards)]
        return samples if samples.flags.c_contiguous else samples.copy()

    def _one_for_each_axis(self, key: Any) -> list[Any]:
        indices = [_basic(index) for index in (key if type(key) is tuple else (key,))]
        missing = self.ndim - len(indices) + indices.count(None) + indices.count(...)
        if missing < 0 or indices.count(...) > 1:
            raise IndexError(f"too many indices for an array of {self.ndim} dimensions")
        place = indices.index(...) if ... in indices else len(indices)
        indices[place : place + 1] = [_WHOLE] * missing
        return indices

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        if copy is False:
            raise ValueError("the samples must be decoded, so there is no array without a copy")
        return np.asarray(self[...], dtype)

    def __len__(self) -> int:
        return self.shape[0]

    def __reduce__(self) -> tuple[Any, ...]:
        return _reopened, (*self._opening, self._level)

    def __repr__(self) -> str:
        return f"<pcacodec array {self.axes} {self.shape} {self.dtype}>"


def _basic(index: Any) -> Any:
    if type(index) in (int, slice) or index is None or index is ...:
        return index
    if isinstance(index, bool) or not hasattr(index, "__index__") or np.ndim(index):
        raise IndexError("only integers, slices, ... and None index a .pca array: for more, use numpy.asarray first")
    return operator.index(index)
