"""A .pca file to an array."""

import functools
import math
import operator
import os
from collections.abc import Sequence

import numpy as np

from pcacodec.decoding.reconstruction import decode_layer
from pcacodec.errors import DamagedFileError, LimitError, PcaCodecError
from pcacodec.format import tiling
from pcacodec.format.container import Container, Source
from pcacodec.format.fields import Reader, damaged
from pcacodec.format.header import Header
from pcacodec.image.axes import as_pages, shape_in
from pcacodec.image.samples import working_type
from pcacodec.layers.layer import read_layer, split_tile
from pcacodec.model import Model, ModelSource
from pcacodec.model.finding import Places, find_model, folders_above
from pcacodec.threads import check_threads, map_in_threads


def decode(
    data: Source,
    *,
    model: ModelSource | None = None,
    region: Sequence[int] | None = None,
    threads: int | None = None,
    search: Places = (),
    max_bytes: int | None = None,
) -> np.ndarray:
    """The image in a .pca file, given as bytes or as a path, with the shape and type that it had.

    `region` is (x, y, width, height); only the tiles under it are read. Without `model`, the one that the file names
    is looked for in the file, among the built-in ones, in `search`, around the path, and in PCACODEC_MODELS.
    `max_bytes` is the largest array to allocate.
    """
    file = Container(data)
    header = file.header
    check_threads(threads)
    x, y, width, height = (0, 0, header.width, header.height) if region is None else _checked_region(region, header)
    sides = (header.pages, height, width, header.channels)
    file.check_limit("samples", math.prod(sides) * header.dtype.itemsize, max_bytes)
    if header.metadata_sizes:
        file.check_metadata_size(max_bytes)
    found = _find_model(file, model, search, data)
    if region is None and header.tiles == 1 and header.axes in ("YX", "YXC"):
        samples = np.empty(sides[1:], header.dtype)
        _decode_tile(file, 0, found, samples)
        return samples if header.axes == "YXC" else samples.reshape(height, width)

    image = _allocate(shape_in(header.axes, sides), header.dtype)
    pages = as_pages(image, header.axes)

    def place(index: int) -> None:
        page, rows, columns = header.tile(index)
        top, left = max(rows.start, y), max(columns.start, x)
        target = pages[page, top - y : rows.stop - y, left - x : columns.stop - x]
        shape = _tile_shape(header, index)
        samples = target if target.shape == shape and target.flags.c_contiguous else np.empty(shape, header.dtype)
        _decode_tile(file, index, found, samples)
        if samples is not target:
            target[...] = samples[top - rows.start :, left - columns.start :][: target.shape[0], : target.shape[1]]

    map_in_threads(place, _tiles_under(header, x, y, width, height), threads)
    return image


def verify(
    data: Source,
    *,
    model: ModelSource | None = None,
    threads: int | None = None,
    search: Places = (),
    max_bytes: int | None = None,
) -> None:
    """Decode all of a file, one tile at a time, and raise PcaCodecError if anything is wrong with it."""
    file = Container(data)
    header = file.header
    check_threads(threads)
    file.check_limit("samples", math.prod(header.shape) * header.dtype.itemsize, max_bytes)
    file.metadata(max_bytes)
    found = _find_model(file, model, search, data)
    if header.embedded_model_size:
        _embedded_model(file)  # which a given model may have stood in for

    def check(index: int) -> None:
        _decode_tile(file, index, found, np.empty(_tile_shape(header, index), header.dtype))

    map_in_threads(check, range(header.tiles), threads)


def _checked_region(region: Sequence[int], header: Header) -> tuple[int, int, int, int]:
    try:
        x, y, width, height = map(operator.index, region)
    except (TypeError, ValueError):
        raise PcaCodecError(f"a region is four whole numbers (x, y, width, height), not {region!r}") from None
    if not (0 <= x < x + width <= header.width and 0 <= y < y + height <= header.height):
        raise PcaCodecError(
            f"the region {x},{y},{width},{height} is empty or not inside the {header.width} x {header.height} image"
        )
    return x, y, width, height


def _allocate(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    try:
        return np.empty(shape, dtype)
    except MemoryError:
        size = math.prod(shape) * dtype.itemsize
        raise LimitError(f"the image's {size:,} bytes do not fit in memory: decode a region (--region)") from None


def _tiles_under(header: Header, x: int, y: int, width: int, height: int) -> list[int]:
    rows = tiling.overlapping(header.tile_rows, header.height, y, y + height)
    columns = tiling.overlapping(header.tile_columns, header.width, x, x + width)
    return [
        (page * header.tile_rows + row) * header.tile_columns + column
        for page in range(header.pages)
        for row in rows
        for column in columns
    ]


def _tile_shape(header: Header, index: int) -> tuple[int, int, int]:
    _, rows, columns = header.tile(index)
    return rows.stop - rows.start, columns.stop - columns.start, header.channels


def _find_model(file: Container, given: ModelSource | None, search: Places, source: Source) -> Model | None:
    model_id = file.header.model_id
    if model_id is None:
        return None
    if type(given) is Model and given.id == model_id:
        return given
    if file.header.embedded_model_size:
        return _embedded_model(file)
    if isinstance(search, str | os.PathLike):
        search = [search]
    if type(source) is not bytes and isinstance(source, str | os.PathLike):
        search = [*search, *folders_above(source)]
    return find_model(model_id, given, search)


_model_from_bytes = functools.lru_cache(maxsize=2)(Model.from_bytes)  # a folder's files embed the same one


def _embedded_model(file: Container) -> Model:
    model = _model_from_bytes(file.embedded_model())
    if model.id != file.header.model_id:
        raise damaged("the model in it is not the one that it names")
    return model


def _decode_tile(file: Container, index: int, model: Model | None, out: np.ndarray) -> None:
    """Fill `out`, a contiguous (H, W, C) array of the file's type."""
    header, dtype = file.header, working_type(out.dtype)
    samples = out if dtype is out.dtype else out.view(dtype)
    try:
        reader = Reader(file.tile(index))
        if not header.exact_channels:
            decode_layer(read_layer(reader, dtype), samples, model, header.nodata)
        else:
            for channels, part in zip(header.layers, split_tile(reader), strict=True):
                layer = np.empty((*out.shape[:2], len(channels)), dtype)
                decode_layer(read_layer(part, dtype), layer, model, header.nodata)
                for place, channel in enumerate(channels):
                    samples[..., channel] = layer[..., place]
    except DamagedFileError as error:
        if header.tiles == 1:
            raise
        raise DamagedFileError(_naming_tile(error, header, index)) from error
    if out.dtype.kind == "b":
        np.minimum(samples, 1, out=samples)
    elif not out.dtype.isnative:
        samples.byteswap(inplace=True)


def _naming_tile(error: DamagedFileError, header: Header, index: int) -> str:
    page, rows, columns = header.tile(index)
    place = f"{columns.start},{rows.start},{columns.stop - columns.start},{rows.stop - rows.start}"
    reason = str(error).removeprefix(str(damaged("")))
    return (
        f"tile {index} of {header.tiles} is damaged ({f'page {page}, ' * (header.pages > 1)}region {place}): {reason}"
    )
