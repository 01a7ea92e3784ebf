"""The images in a .pca file, whether the tile coders hold their samples or a kept source does."""

import math
import operator
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from pcacodec.decoding.reader import FileReader
from pcacodec.decoding.tiles import TileRaster
from pcacodec.errors import LimitError, PcaCodecError
from pcacodec.format.parts import Role
from pcacodec.image.axes import as_pages, shape_in
from pcacodec.image.raster import WINDOW_BYTES, Raster, Window

if TYPE_CHECKING:
    from pcacodec.files.contents import Array


class StoredImage(NamedTuple):
    reader: FileReader
    raster: Raster
    axes: str
    nodata: float | None

    def window(self, region: Sequence[int] | None, page: int | None) -> Window:
        count, height, width, _ = self.raster.shape
        if page is not None and not (isinstance(page, int | np.integer) and 0 <= page < count):
            raise PcaCodecError(f"there is no page {page!r}: the pages are numbered from 0 to {count - 1}")
        try:
            x, y, across, down = (0, 0, width, height) if region is None else map(operator.index, region)
        except (TypeError, ValueError):
            raise PcaCodecError(f"a region is four whole numbers (x, y, width, height), not {region!r}") from None
        if not (0 <= x < x + across <= width and 0 <= y < y + down <= height):
            raise PcaCodecError(
                f"the region {x},{y},{across},{down} is empty or not inside the {width} x {height} image"
            )
        return slice(0, count) if page is None else slice(page, page + 1), slice(y, y + down), slice(x, x + across)

    def read(self, pages: range, rows: range, columns: range, axes: str) -> np.ndarray:
        """A new array with these axes, of the samples at these rising places."""
        shape = shape_in(axes, (len(pages), len(rows), len(columns), self.raster.shape[3]))
        self.reader.check_limit("samples", size := math.prod(shape) * self.raster.dtype.itemsize)
        try:
            image = np.empty(shape, self.raster.dtype)
        except MemoryError:
            raise LimitError(f"the image's {size:,} bytes do not fit in memory: decode a region (--region)") from None
        if size and isinstance(self.raster, TileRaster):
            self.raster.fill(as_pages(image, axes), pages, rows, columns)
        elif size:
            _fill(as_pages(image, axes), self.raster, pages, rows, columns)
        return image


def main_image(reader: FileReader) -> StoredImage:
    if (part := reader.file.part(Role.IMAGE)) is None:
        return _kept_image(reader, reader.kept().contents().main)
    raster, held = reader.raster(part), reader.held_image
    return StoredImage(reader, raster if held is None else held, raster.header.axes, raster.header.nodata)


def pyramid(reader: FileReader) -> list[StoredImage]:
    """The main image and its smaller copies, from the largest down."""
    rasters = [reader.raster(part) for part in reader.file.parts if part.role == Role.LEVEL]
    levels = {r.shape: StoredImage(reader, r, r.header.axes, r.header.nodata) for r in rasters}
    if reader.file.header is None or reader.file.part(Role.JPEG):
        kept = [array for array in reader.kept().contents().arrays if array.role == Role.LEVEL]
        levels = {array.raster.shape: _kept_image(reader, array) for array in kept} | levels
    return [main_image(reader), *sorted(levels.values(), key=lambda level: -math.prod(level.raster.shape))]


def _kept_image(reader: FileReader, array: "Array") -> StoredImage:
    return StoredImage(reader, array.raster, array.blank.axes, array.blank.nodata)


def _fill(out: np.ndarray, raster: Raster, pages: range, rows: range, columns: range) -> None:
    """A band at a time, as a raster reads all that lies between the places."""
    across = slice(columns[0], columns[-1] + 1)
    row_bytes = (across.stop - across.start) * raster.shape[3] * raster.dtype.itemsize
    count = max(1, WINDOW_BYTES // (row_bytes * rows.step))
    for place, page in enumerate(pages):
        for start in range(0, len(rows), count):
            some = rows[start : start + count]
            band = raster[page : page + 1, some[0] : some[-1] + 1, across]
            out[place, start : start + count] = band[0, :: rows.step, :: columns.step]
