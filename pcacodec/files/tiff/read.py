"""Reading a TIFF's pages."""

import math
import re
from dataclasses import replace
from typing import Any, BinaryIO

import numpy as np
import tifffile

from pcacodec.errors import PcaCodecError
from pcacodec.files.claims import check_claim
from pcacodec.files.picture import Picture, to_json
from pcacodec.files.tiff import layout
from pcacodec.files.tiff.directories import check_chain, check_page, planes_from, unreadable_tags
from pcacodec.files.tiff.segments import gdal_nodata, read_page
from pcacodec.files.tiff.tags import (
    AS_TEXT,
    POINTING_TAGS,
    describe,
    read_exif,
    shared_metadata,
    with_a_directory_each,
    with_tags_of_thumbnail,
)

# None, CCITT, LZW, deflate, PackBits, LZMA, zstd and PNG. The others do not say whether they have lost anything.
EXACT_COMPRESSIONS = (1, 2, 3, 4, 5, 8, 32946, 50013, 32773, 34925, 34926, 50000, 34933)


def read_tiff(file: BinaryIO) -> Picture:
    check_chain(file)
    # The file alone: an OME description may name others, which are inputs in their own right.
    with tifffile.TiffFile(file, name="input.tif", _multifile=False) as tiff:
        pages, overviews = _main_pages(tiff)
        first = pages[0]
        described = [describe(page, page.offset == tiff.pages.first.offset) for page in pages]
        samples, nodata = _read_samples(tiff, pages), gdal_nodata(first)
        if first.offset != tiff.pages.first.offset:
            described[0] = with_tags_of_thumbnail(described[0], tiff.pages.first)
        if samples.size > first.size * len(pages):
            described = with_a_directory_each(described[0])
        metadata = shared_metadata(described, first) | {"exif": read_exif(tiff, tiff.pages.first, file)}
        stack, big_endian = _stack(tiff, first, samples.size // first.size), tiff.byteorder == ">"
        damaged = sorted(set[int]().union(*map(unreadable_tags, pages)))
    notes = ["its reduced copies (overviews) were left out"] * bool(overviews)
    if damaged:
        notes.append(f"its damaged tags were left out: {', '.join(map(str, damaged))}")
    if any(code in first.tags for code in POINTING_TAGS):
        notes.append(f"its microscope's own tags are kept as JSON text, in tag {AS_TEXT}")
    axes = "P" * (samples.ndim > first.ndim) + first.axes.replace("S", "C")
    extras = described[0]["extrasamples"]
    picture = Picture(
        samples,
        axes,
        {name: value for name, value in metadata.items() if value},
        exact=any(page["photometric"] == layout.PALETTE for page in described),
        nodata=nodata if nodata is None or math.isfinite(nodata) else None,  # NaN and infinity always stay exact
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


def _main_pages(tiff: tifffile.TiffFile) -> tuple[list[tifffile.TiffPage], int]:
    """The pages at full size, and how many reduced copies there are besides."""
    everything = []
    for page in [page.aspage() for page in tiff.pages]:
        everything += [page, *(below.aspage() for below in page.pages or ())]
    main = max(everything, key=lambda page: page.imagewidth * page.imagelength)
    pages = [page for page in everything if not _is_overview(page, main)]
    for number, page in enumerate(pages, 1):
        check_page(page, number)
        if page.imagedepth > 1:
            raise PcaCodecError("volumetric TIFF (the ImageDepth tag) is not supported; save its slices as pages")
        if (page.shape, page.axes, page.dtype) != (pages[0].shape, pages[0].axes, pages[0].dtype):
            role = "a mask, " if page.is_mask else "a thumbnail or label, " * page.is_reduced
            raise PcaCodecError(
                f"page {number} is {role}{page.shape} {page.dtype}, but page 1 is {pages[0].shape} {pages[0].dtype}, "
                "and the pages of a .pca file are all alike; split the file first, as with tiffsplit"
            )
    return pages, len(everything) - len(pages)


def _is_overview(page: tifffile.TiffPage, main: tifffile.TiffPage) -> bool:
    """A slide's label and its photo of the whole glass are also marked as reduced, but are other pictures."""
    if re.search(r"^(label|macro)\b", page.description, re.IGNORECASE | re.MULTILINE):
        return False
    shrunk_height = main.imagelength * page.imagewidth / main.imagewidth
    same_shape = abs(page.imagelength - shrunk_height) <= 1 + main.imagelength / main.imagewidth
    return page.is_reduced and not page.is_mask and page.shape != main.shape and same_shape


def _read_samples(tiff: tifffile.TiffFile, pages: list[tifffile.TiffPage]) -> np.ndarray:
    first, handle, counts = pages[0], tiff.filehandle, [planes_from(page) for page in pages]
    check_claim(sum(counts) * first.nbytes, handle.size)
    samples = np.empty((sum(counts), *first.shape), first.dtype)
    for page, run in zip(pages, np.split(samples, np.cumsum(counts)[:-1]), strict=True):
        if len(run) == 1:
            read_page(page, run[0])
        else:
            handle.seek(page.dataoffsets[0])
            handle.read_array(samples.dtype.newbyteorder(tiff.byteorder), run.size, out=run)
    return samples[0] if len(samples) == 1 else samples


def _stack(tiff: tifffile.TiffFile, first: tifffile.TiffPage, count: int) -> dict[str, Any] | None:
    """The axes that the pages are a flattening of, such as time and depth, unless they are plainly one axis."""
    if not (first.is_shaped or first.is_imagej or first.is_ome):
        return None
    stated = [int(size) for size in re.findall(r"""\bSize[ZT]=["'](\d+)""", first.description)[:2]]
    if first.is_ome and math.prod(stated) > count:  # tifffile would list every plane that is claimed
        return None
    try:
        series = tiff.series[0]
    except Exception:  # editors copy descriptions that are no longer true; the pages are what counts
        return None
    leading = series.shape[: max(series.ndim - first.ndim, 0)]
    if math.prod(leading) == count and (len(leading) > 1 or leading == (1,)):
        return {"shape": leading, "axes": series.axes[: len(leading)]}
    return None
