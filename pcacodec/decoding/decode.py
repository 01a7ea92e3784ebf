"""A .pca file to an array."""

from collections.abc import Sequence
from typing import BinaryIO, cast

import numpy as np

from pcacodec.decoding import small
from pcacodec.decoding.images import main_image
from pcacodec.decoding.reader import FileReader
from pcacodec.format.container import check_intact
from pcacodec.format.data import Source, as_data
from pcacodec.format.pack import is_pack
from pcacodec.format.parts import Role
from pcacodec.image.raster import byte_count
from pcacodec.model import ModelSource
from pcacodec.model.finding import Places, find_model
from pcacodec.threads import check_threads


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
    content = data if type(data) is bytes else as_data(data)
    is_whole = region is None and page is None and max_bytes is None
    if is_whole and type(content) is bytes and len(content) <= small.MOST_BYTES:
        beginning, start = small.read_beginning(content, None)
        if beginning:
            check_intact(content, start, start)
            check_threads(threads)
            return small.decode_rest(content, start, beginning, find_model(beginning.model_id, model, search, data))
    return decode_image(FileReader(content, model, threads, search, max_bytes, around=data), region, page)


def decode_image(reader: FileReader, region: Sequence[int] | None = None, page: int | None = None) -> np.ndarray:
    part, header = reader.file.part(Role.IMAGE), reader.file.header
    if region is None and page is None and part and header and header.is_one_picture:
        # The general way would add a quarter to a thumbnail's time.
        reader.check_limit("samples", header.pixels * header.channels * header.dtype.itemsize)
        samples = np.empty((header.height, header.width, header.channels), header.dtype)
        reader.raster(part).decode_tile(0, samples)
        return samples if header.axes == "YXC" else samples.reshape(header.height, header.width)
    image = main_image(reader)
    pages, rows, columns = (range(part.start, part.stop) for part in image.window(region, page))
    return image.read(pages, rows, columns, image.axes if page is None else image.axes.replace("P", ""))


def verify(
    data: Source,
    *,
    model: ModelSource | None = None,
    threads: int | None = None,
    search: Places = (),
    max_bytes: int | None = None,
) -> None:
    """Decode all of a file, restore its source if it has one, and raise PcaCodecError if anything is wrong."""
    if is_pack(as_data(data)):
        from pcacodec.decoding.packs.pack import Pack

        Pack(data, model, threads, search, max_bytes).verify()
    else:
        verify_file(FileReader(data, model, threads, search, max_bytes))


def verify_file(reader: FileReader) -> None:
    rasters = [reader.raster(part) for part in reader.file.parts if part.header]
    reader.check_limit("samples", sum(map(byte_count, rasters)))
    reader.file.metadata(reader.max_bytes)
    if reader.file.embeds_model:
        reader.embedded_model()  # which a given model may have stood in for
    if reader.file.is_restorable:
        from pcacodec.files.spool import Spool

        with Spool() as scratch:
            reader.kept().restore(cast(BinaryIO, scratch), is_trial=True)
    else:
        for raster in rasters:
            raster.check()
