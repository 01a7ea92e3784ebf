"""Reading a TIFF's pages."""

import contextlib
import logging
import math
import re
import threading
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, BinaryIO

import numpy as np
import tifffile

from pcacodec.errors import PcaCodecError
from pcacodec.files.picture import Picture, to_json
from pcacodec.files.tiff import layout
from pcacodec.files.tiff.tags import (
    AS_TEXT,
    POINTING_TAGS,
    describe,
    gdal_nodata,
    read_exif,
    shared_metadata,
    with_a_directory_each,
    with_tags_of_thumbnail,
)

# None, CCITT, LZW, deflate, PackBits, LZMA, zstd and PNG. The others do not say whether they have lost anything.
EXACT_COMPRESSIONS = (1, 2, 3, 4, 5, 8, 32946, 50013, 32773, 34925, 34926, 50000, 34933)

_handlers_lock = threading.Lock()


def read_tiff(file: BinaryIO) -> Picture:
    with contextlib.ExitStack() as closing:
        with _refusing_damage():
            # The file alone: an OME description may name others, which are inputs in their own right.
            tiff = closing.enter_context(tifffile.TiffFile(file, name="input.tif", _multifile=False))
            pages, overviews = _main_pages(tiff)
            described = [describe(page, page.offset == tiff.pages.first.offset) for page in pages]
            samples = _read_samples(tiff, pages)
        first = pages[0]
        if first.offset != tiff.pages.first.offset:
            described[0] = with_tags_of_thumbnail(described[0], tiff.pages.first)
        if samples.size > first.size * len(pages):
            described = with_a_directory_each(described[0])
        metadata = shared_metadata(described[0], first) | {"exif": read_exif(tiff, tiff.pages.first, file)}
        stack, big_endian = _stack(tiff, first, samples.size // first.size), tiff.byteorder == ">"
    notes = ["its reduced copies (overviews) were left out"] * bool(overviews)
    if any(code in first.tags for code in POINTING_TAGS):
        notes.append(f"its microscope's own tags are kept as JSON text, in tag {AS_TEXT}")
    axes = "P" * (samples.ndim > first.ndim) + first.axes.replace("S", "C")
    extras = described[0]["extrasamples"]
    picture = Picture(
        samples,
        axes,
        {name: value for name, value in metadata.items() if value},
        exact=any(page["photometric"] == layout.PALETTE for page in described),
        nodata=gdal_nodata(described[0]["tags"], samples.dtype),
        alpha_channels=tuple(first.samplesperpixel - len(extras) + i for i, kind in enumerate(extras[:-1]) if kind),
        lossy=any(page.compression not in EXACT_COMPRESSIONS for page in pages),
        notes=tuple(notes),
    )
    usual = layout.usual_page(picture)
    described = [{key: value for key, value in page.items() if value != usual.get(key, {})} for page in described]
    if described == [{}] and "P" not in axes and not stack and "maxval" not in metadata:
        return picture
    while len(described) > 1 and described[-1] == described[-2]:
        described.pop()
    carried = {"pages": described, "axes": axes, "big_endian": big_endian, "stack": stack}
    return replace(picture, metadata=picture.metadata | {"tiff": to_json({k: v for k, v in carried.items() if v})})


@contextlib.contextmanager
def _refusing_damage() -> Iterator[None]:
    """tifffile only logs that a file is cut short, and returns the pages before the cut."""
    errors, thread = list[str](), threading.get_ident()

    class Catcher(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            message = record.getMessage()
            is_damage = record.levelno >= logging.ERROR or "corrupted file" in message  # newer versions only warn
            if record.thread == thread and is_damage and "TiffTag" not in message:
                errors.append(message.rpartition("> ")[2])

    logger, catcher = logging.getLogger("tifffile"), Catcher()
    with _handlers_lock:
        logger.handlers = [*logger.handlers, catcher]  # a new list, as other threads may be going through the old
    try:
        yield
    finally:
        with _handlers_lock:
            logger.handlers = [handler for handler in logger.handlers if handler is not catcher]
    if errors:
        raise PcaCodecError(f"this TIFF file is damaged or cut short: {errors[0]}")


def _main_pages(tiff: tifffile.TiffFile) -> tuple[list[tifffile.TiffPage], int]:
    """The pages at full size, and how many reduced copies there are besides."""
    everything = []
    for page in [page.aspage() for page in tiff.pages]:
        everything += [page, *(below.aspage() for below in page.pages or ())]
    if not everything:
        raise PcaCodecError("this TIFF file has no pages, or is cut short")
    main = max(everything, key=lambda page: page.imagewidth * page.imagelength)
    pages = [page for page in everything if not _is_overview(page, main)]
    for number, page in enumerate(pages, 1):
        if page.imagedepth > 1:
            raise PcaCodecError("volumetric TIFF (the ImageDepth tag) is not supported; save its slices as pages")
        if (page.shape, page.axes, page.dtype) != (pages[0].shape, pages[0].axes, pages[0].dtype):
            role = "a mask, " if page.is_mask else "a thumbnail or label, " * page.is_reduced
            raise PcaCodecError(
                f"page {number} is {role}{page.shape} {page.dtype}, but page 1 is {pages[0].shape} {pages[0].dtype}, "
                "and the pages of a .pca file are all alike; split the file first, as with tiffsplit"
            )
        if any(
            offset + size > tiff.filehandle.size
            for offset, size in zip(page.dataoffsets, page.databytecounts, strict=False)
        ):
            raise PcaCodecError(f"this TIFF file is cut short, in page {number}")
    return pages, len(everything) - len(pages)


def _is_overview(page: tifffile.TiffPage, main: tifffile.TiffPage) -> bool:
    """A slide's label and its photo of the whole glass are also marked as reduced, but are other pictures."""
    if re.search(r"^(label|macro)\b", page.description, re.IGNORECASE | re.MULTILINE):
        return False
    shrunk_height = main.imagelength * page.imagewidth / main.imagewidth
    same_shape = abs(page.imagelength - shrunk_height) <= 1 + main.imagelength / main.imagewidth
    return page.is_reduced and not page.is_mask and page.shape != main.shape and same_shape


def _read_samples(tiff: tifffile.TiffFile, pages: list[tifffile.TiffPage]) -> np.ndarray:
    first = pages[0]
    may_run_on = first.is_imagej or first.is_stk or '"truncated": true' in first.description
    if may_run_on and any(series.is_truncated for series in tiff.series):  # planes with no directories of their own
        runs = [series.asarray().reshape(-1, *first.shape) for series in tiff.series]
        return runs[0] if len(runs) == 1 else np.concatenate(runs)
    samples = np.empty((len(pages), *first.shape), first.dtype)
    for page, out in zip(pages, samples, strict=True):
        page.asarray(out=out, maxworkers=1)
    return samples[0] if len(pages) == 1 else samples


def _stack(tiff: tifffile.TiffFile, first: tifffile.TiffPage, count: int) -> dict[str, Any] | None:
    """The axes that the pages are a flattening of, such as time and depth, unless they are plainly one axis."""
    if not (first.is_shaped or first.is_imagej or first.is_ome):
        return None
    try:
        series = tiff.series[0]
    except Exception:  # editors copy descriptions that are no longer true; the pages are what counts
        return None
    leading = series.shape[: max(series.ndim - first.ndim, 0)]
    if math.prod(leading) == count and (len(leading) > 1 or leading == (1,)):
        return {"shape": leading, "axes": series.axes[: len(leading)]}
    return None
