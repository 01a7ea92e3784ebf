"""Reading a TIFF."""

import math
import re
import threading
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

import tifffile

from pcacodec.files.assembly.lazy_bytes import LazyBytes, as_file
from pcacodec.files.contents import Array, Contents, given_axes, no_samples
from pcacodec.files.picture import Picture, to_json
from pcacodec.files.readers.tiff.directories import DirectoryChain, Page, interpret, pages_of, unreadable_tags
from pcacodec.files.readers.tiff.dissect import dissect_tiff
from pcacodec.files.readers.tiff.segments import gdal_nodata
from pcacodec.files.readers.tiff.series import Series, sort_pages
from pcacodec.files.readers.tiff.storage import Storage
from pcacodec.files.readers.tiff.tags import (
    AS_TEXT,
    POINTING_TAGS,
    describe,
    read_exif,
    shared_metadata,
    with_a_directory_each,
    with_tags_of_thumbnail,
)
from pcacodec.files.tiff import layout
from pcacodec.format.parts import Role

# None, CCITT, LZW, deflate, PackBits, LZMA, zstd and PNG. The others do not say whether they have lost anything.
EXACT_COMPRESSIONS = (1, 2, 3, 4, 5, 8, 32946, 50013, 32773, 34925, 34926, 50000, 34933)
LEFT_OUT = {
    Role.LEVEL: "reduced copies (overviews)",
    Role.OTHER: "pages of other sizes or types, such as masks, labels and thumbnails,",
}


def read_tiff(source: LazyBytes, axes: str | None) -> Contents:
    chain = DirectoryChain(source)
    # The file alone: an OME description may name others, which are inputs in their own right.
    tiff = tifffile.TiffFile(as_file(source), name="input.tif", _multifile=False)
    found, unread = sort_pages(list(pages_of(chain, tiff)))
    main, lock = found[0].pages, threading.Lock()
    stack = cache(lambda: _stack(tiff, main[0].key, len(main)))
    arrays, storages = [], []
    for role, pages in found:
        blank = _blank(pages, [_described(tiff, pages[0].key, role == Role.IMAGE)])
        if role == Role.IMAGE:
            usual = blank
        elif role == Role.LEVEL:  # which means what the main image does, and often does not say so again
            blank = replace(usual, samples=blank.samples)
        if axes is not None and role <= Role.LEVEL:
            blank = _with_axes(blank, axes, stack() if len(axes) != blank.samples.ndim else None)
        storages.append(storage := Storage(source, pages, blank))
        arrays.append(Array(blank, storage.raster, role))

    def full_metadata() -> dict[str, bytes]:
        with lock:  # tifffile reads tags through one file position
            blank = _blank(main, _each_described(tiff, main), stack())
            exif = read_exif(tiff, tiff.pages.first, as_file(source))
        return (blank if axes is None else _with_axes(blank, axes, stack())).metadata | ({"exif": exif} if exif else {})

    return Contents(arrays, partial(dissect_tiff, chain, storages, not unread), full_metadata, _left_out(found, unread))


def _described(tiff: tifffile.TiffFile, page: tifffile.TiffPage, leads: bool) -> dict[str, Any]:
    """A page that `leads` the main image takes the tags of a thumbnail before it."""
    is_first = page.offset == tiff.pages.first.offset
    described = describe(page, is_first)
    return with_tags_of_thumbnail(described, tiff.pages.first) if leads and not is_first else described


def _each_described(tiff: tifffile.TiffFile, pages: Sequence[Page]) -> list[dict[str, Any]]:
    directories = {page.directory.offset: page.directory for page in pages}.values()
    described = [_described(tiff, interpret(tiff, each, index), not index) for index, each in enumerate(directories)]
    return described if len(described) == len(pages) else with_a_directory_each(described[0])


def _blank(pages: Sequence[Page], described: list[dict[str, Any]], stack: dict[str, Any] | None = None) -> Picture:
    """With the metadata of as many pages as are `described`."""
    first, keys = pages[0].key, {id(page.key): page.key for page in pages}.values()
    assert first.dtype is not None
    metadata, nodata, extras = shared_metadata(described, first), gdal_nodata(first), described[0]["extrasamples"]
    bits = max(key.bitspersample if isinstance(key.bitspersample, int) else 8 * first.dtype.itemsize for key in keys)
    if first.dtype.kind == "u" and bits in range(2, 8 * first.dtype.itemsize):
        metadata["maxval"] = to_json(2**bits - 1)
    axes = "P" * (len(pages) > 1) + first.axes.replace("S", "C")
    picture = Picture(
        no_samples((len(pages), *first.shape)[-len(axes) :], first.dtype),
        axes,
        {name: value for name, value in metadata.items() if value},
        exact=any(key.photometric == layout.PALETTE and int(layout.COLOUR_MAP) in key.tags for key in keys),
        nodata=nodata if nodata is None or math.isfinite(nodata) else None,  # NaN and infinity always stay exact
        alpha_channels=tuple(first.samplesperpixel - len(extras) + i for i, kind in enumerate(extras[:-1]) if kind),
        lossy=any(key.compression not in EXACT_COMPRESSIONS for key in keys),
    )
    usual = layout.usual_page(picture)
    described = [{key: value for key, value in page.items() if value != usual.get(key, {})} for page in described]
    if described == [{}] and "P" not in axes and not stack and "maxval" not in picture.metadata:
        return picture
    while len(described) > 1 and described[-1] == described[-2]:
        described.pop()
    carried = {"pages": described, "axes": axes, "big_endian": first.parent.byteorder == ">", "stack": stack}
    return replace(picture, metadata=picture.metadata | {"tiff": to_json({k: v for k, v in carried.items() if v})})


def _with_axes(picture: Picture, axes: str, stack: dict[str, Any] | None) -> Picture:
    """The user names the axes of the pages, or of the hyperstack that they are a flattening of."""
    shape, carried = picture.samples.shape, picture.json("tiff", {"pages": [{}], "axes": picture.axes})
    if stack and len(axes) != len(shape):
        shape = (*stack["shape"], *shape[picture.axes.count("P") :])
    renamed = replace(picture, samples=no_samples(shape, picture.samples.dtype), axes=given_axes(axes, len(shape)))
    if renamed.axes == picture.axes:
        return renamed
    became_channels = {"colour": b"bands"} if renamed.alpha and not picture.alpha else {}
    return replace(renamed, metadata=picture.metadata | {"tiff": to_json(carried)} | became_channels)


def _left_out(found: list[Series], unread: int) -> list[str]:
    first, roles = found[0].pages[0].key, {series.role for series in found} | ({Role.OTHER} if unread else set())
    notes = [f"its {words} were left out" for role, words in LEFT_OUT.items() if role in roles]
    if damaged := sorted(unreadable_tags(first)):
        notes.append(f"its damaged tags were left out: {', '.join(map(str, damaged))}")
    if any(code in first.tags for code in POINTING_TAGS):
        notes.append(f"its microscope's own tags are kept as JSON text, in tag {AS_TEXT}")
    return notes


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
