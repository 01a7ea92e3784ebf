"""A .pca file to an array."""

import math
import operator
from collections.abc import Sequence

import numpy as np

from pcacodec.decoding.reader import FileReader
from pcacodec.errors import LimitError, PcaCodecError
from pcacodec.format.data import Source
from pcacodec.format.parts import Role
from pcacodec.image.axes import as_pages, shape_in
from pcacodec.image.raster import Raster, Window, byte_count
from pcacodec.model import ModelSource
from pcacodec.model.finding import Places


def decode(
    data: Source,
    *,
    model: ModelSource | None = None,
    region: Sequence[int] | None = None,
    page: int | None = None,
    threads: int | None = None,
    search: Places = (),
    max_bytes: int | None = None,
) -> np.ndarray:
    """The image in a .pca file, given as bytes or as a path, with the shape and type that it had.

    `region` is (x, y, width, height), and `page` counts from 0; only the tiles under them are read. Without `model`,
    the one that the file names is looked for in the file, among the built-in ones, in `search`, around the path, and
    in PCACODEC_MODELS. `max_bytes` is the largest array to allocate.
    """
    reader = FileReader(data, model, threads, search, max_bytes)
    part = reader.file.part(Role.IMAGE)
    assert part is not None
    raster = reader.raster(part)
    axes = raster.header.axes
    if region is None and page is None and raster.header.tiles == 1 and axes in ("YX", "YXC"):
        reader.check_limit("samples", byte_count(raster))
        raster.decode_tile(0, samples := np.empty(raster.shape[1:], raster.dtype))
        return samples if axes == "YXC" else samples.reshape(raster.shape[1:3])
    pages, rows, columns = (range(part.start, part.stop) for part in checked_window(raster, region, page))
    axes = axes if page is None else axes.replace("P", "")
    image = allocate(reader, shape_in(axes, (len(pages), len(rows), len(columns), raster.shape[3])), raster.dtype)
    raster.fill(as_pages(image, axes), pages, rows, columns)
    return image


def verify(
    data: Source,
    *,
    model: ModelSource | None = None,
    threads: int | None = None,
    search: Places = (),
    max_bytes: int | None = None,
) -> None:
    """Decode all of a file, a few tiles at a time, and raise PcaCodecError if anything is wrong with it."""
    reader = FileReader(data, model, threads, search, max_bytes)
    rasters = [reader.raster(part) for part in reader.file.parts if part.header]
    reader.check_limit("samples", sum(map(byte_count, rasters)))
    reader.file.metadata(max_bytes)
    if reader.file.embeds_model:
        reader.embedded_model()  # which a given model may have stood in for
    for raster in rasters:
        raster.check()


def checked_window(raster: Raster, region: Sequence[int] | None, page: int | None) -> Window:
    count, height, width, _ = raster.shape
    if page is not None and not (isinstance(page, int | np.integer) and 0 <= page < count):
        raise PcaCodecError(f"there is no page {page!r}: the pages are numbered from 0 to {count - 1}")
    try:
        x, y, across, down = (0, 0, width, height) if region is None else map(operator.index, region)
    except (TypeError, ValueError):
        raise PcaCodecError(f"a region is four whole numbers (x, y, width, height), not {region!r}") from None
    if not (0 <= x < x + across <= width and 0 <= y < y + down <= height):
        raise PcaCodecError(f"the region {x},{y},{across},{down} is empty or not inside the {width} x {height} image")
    return slice(0, count) if page is None else slice(page, page + 1), slice(y, y + down), slice(x, x + across)


def allocate(reader: FileReader, shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    reader.check_limit("samples", size := math.prod(shape) * dtype.itemsize)
    try:
        return np.empty(shape, dtype)
    except MemoryError:
        raise LimitError(f"the image's {size:,} bytes do not fit in memory: decode a region (--region)") from None
