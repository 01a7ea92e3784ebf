"""A .pca file's image, or a part of it, written anew in a format of the user's choice."""

from collections.abc import Sequence
from dataclasses import replace
from typing import BinaryIO

from pcacodec.decoding.images import main_image
from pcacodec.decoding.info import metadata_of
from pcacodec.decoding.reader import FileReader
from pcacodec.files.edit import as_page, as_region
from pcacodec.files.writers import write_lazily
from pcacodec.files.writers.lazy import LazyPicture
from pcacodec.image.raster import Cropped, byte_count


def convert(
    reader: FileReader, sink: BinaryIO, suffix: str, region: Sequence[int] | None = None, page: int | None = None
) -> list[str]:
    """Write to an empty, seekable sink. Returns what the user should be told about it."""
    image = main_image(reader)
    window, axes = image.window(region, page), image.axes if page is None else image.axes.replace("P", "")
    raster = Cropped(image.raster, window)
    reader.check_limit("samples", byte_count(raster))
    lazy = LazyPicture.of(raster, axes, metadata_of(reader.file, reader.max_bytes), image.nodata)
    if page is not None and "P" in image.axes:
        lazy = replace(lazy, outline=as_page(lazy.outline, page))
    if region is not None:
        lazy = replace(lazy, outline=as_region(lazy.outline, window[2].start, window[1].start))
    left_out = reader.kept().description().left_out if reader.file.is_restorable else ()
    return [*left_out, *write_lazily(sink, lazy, suffix)]
