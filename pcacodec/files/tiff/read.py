"""Reading a TIFF's pages and tags."""

import contextlib
import logging
import math
import threading
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, BinaryIO

import numpy as np
import tifffile

from pcacodec.errors import PcaCodecError
from pcacodec.files.picture import Picture, to_json
from pcacodec.files.tiff import layout
from pcacodec.files.tiff.layout import Tags

# Tags about how the samples were laid out or compressed. Copied, they would be false.
LAYOUT_TAGS = {*tifffile.TIFF.TAG_FILTERED, 288, 289, 292, 293, 347, *range(512, 522), 530, 531, 32995, 32996, 50674}
POINTING_TAGS = {33628, 33629, 33630, 33631, 34412}  # MetaMorph's and Zeiss's hold offsets into their file
NUMBER_TYPES = {3: "u2", 4: "u4", 5: "u4", 6: "i1", 8: "i2", 9: "i4", 10: "i4", 11: "f4", 12: "f8", 16: "u8", 17: "i8"}
IFD_TYPES = (13, 18)
JPEG_COMPRESSIONS = (6, 7, 33007, 34892)
DOTS_TO_THE_INCH = {2: 1.0, 3: 2.54}  # by ResolutionUnit

_handlers_lock = threading.Lock()


def read_tiff(file: BinaryIO) -> Picture:
    # The file alone: an OME description may name others, which are inputs in their own right.
    with _refusing_damage(), tifffile.TiffFile(file, name="input.tif", _multifile=False) as tiff:
        pages, overviews = _main_pages(tiff)
        described = [_describe(page) for page in pages]
        first = pages[0]
        notes: tuple[str, ...] = ("its reduced copies (overviews) were left out",) if overviews else ()
        if POINTING_TAGS & set(first.tags.keys()):
            notes += ("its MetaMorph or Zeiss tags were left out",)
        samples, stack = _read_samples(tiff, pages)
        metadata = _shared_metadata(described[0], first) | {"exif": _read_exif(tiff, first, file)}
        if samples.size > first.size and len(pages) == 1:
            described = _with_a_directory_each(described[0])
        big_endian = tiff.byteorder == ">"
    axes = "P" * (samples.ndim > first.ndim) + first.axes.replace("S", "C")
    extras = described[0]["extrasamples"]
    picture = Picture(
        samples,
        axes,
        {name: value for name, value in metadata.items() if value},
        exact=any(page["photometric"] == layout.PALETTE for page in described),
        nodata=_nodata(described[0]["tags"], samples.dtype),
        alpha_channels=tuple(first.samplesperpixel - len(extras) + i for i, kind in enumerate(extras[:-1]) if kind),
        notes=notes,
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
            if record.thread == thread and record.levelno >= logging.ERROR and "TiffTag" not in record.getMessage():
                errors.append(record.getMessage().rpartition("> ")[2])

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
            raise PcaCodecError(
                f"page {number} is {page.shape} {page.dtype} but page 1 is {pages[0].shape} {pages[0].dtype}, "
                "and the pages of a .pca file are all alike; save them as separate files"
            )
        if any(
            offset + size > tiff.filehandle.size
            for offset, size in zip(page.dataoffsets, page.databytecounts, strict=False)
        ):
            raise PcaCodecError(f"this TIFF file is cut short, in page {number}")
    return pages, len(everything) - len(pages)


def _is_overview(page: tifffile.TiffPage, main: tifffile.TiffPage) -> bool:
    """A slide's label is also marked as reduced, but is not the same shape."""
    shrunk_height = main.imagelength * page.imagewidth / main.imagewidth
    same_shape = abs(page.imagelength - shrunk_height) <= 1 + main.imagelength / main.imagewidth
    return page.is_reduced and not page.is_mask and page.shape != main.shape and same_shape


def _read_samples(tiff: tifffile.TiffFile, pages: list[tifffile.TiffPage]) -> tuple[np.ndarray, dict[str, Any] | None]:
    """The pages' samples, and the axes that they are a flattening of when there are several, such as time and depth."""
    first, stack = pages[0], None
    if first.is_shaped or first.is_imagej or first.is_ome or first.is_stk:
        series = tiff.series[0]
        leading = series.shape[: max(series.ndim - first.ndim, 0)]
        if series.is_truncated:  # a large stack's planes follow the first with no directories of their own
            pages = []
        if (len(leading) > 1 or leading == (1,)) and (not pages or math.prod(leading) == len(pages)):
            stack = {"shape": leading, "axes": series.axes[: len(leading)]}
        if not pages:
            return series.asarray().reshape(-1, *first.shape), stack
    samples = np.empty((len(pages), *first.shape), first.dtype)
    for page, out in zip(pages, samples, strict=True):
        page.asarray(out=out, maxworkers=1)
    return samples[0] if len(pages) == 1 else samples, stack


def _describe(page: tifffile.TiffPage) -> dict[str, Any]:
    tags: Tags = {}
    for tag in page.tags.values():
        if tag.code not in LAYOUT_TAGS and tag.code not in POINTING_TAGS and tag.dtype not in IFD_TYPES:
            tags.setdefault(str(tag.code), [int(tag.dtype), _value(tag)])
    photometric = int(page.photometric)
    if photometric == layout.YCBCR and page.compression in JPEG_COMPRESSIONS:  # which decodes to RGB
        photometric, tags = layout.RGB, {code: tag for code, tag in tags.items() if code not in ("529", "532")}
    # What tifffile writes into every file says nothing, and would be 1% of a small tile.
    if tags.get(layout.SOFTWARE) == [layout.ASCII, "tifffile.py"]:
        del tags[layout.SOFTWARE]
    if not page.parent.pages.is_multipage and page.description == f'{{"shape": {list(page.shape)}}}':
        del tags[layout.DESCRIPTION]
    resolution = (layout.X_RESOLUTION, layout.Y_RESOLUTION, layout.RESOLUTION_UNIT)
    if [tags.get(code, [0, None])[1] for code in resolution] == [[1, 1], [1, 1], [1]]:
        tags = {code: tag for code, tag in tags.items() if code not in resolution}
    base = tifffile.TIFF.PHOTOMETRIC_SAMPLES.get(photometric, 1)
    extras = [int(kind) for kind in page.extrasamples]
    if (photometric, page.samplesperpixel, extras) == (layout.RGB, 4, []):  # old writers leave alpha undeclared
        extras = [layout.STRAIGHT]
    extras += [layout.UNSPECIFIED] * (page.samplesperpixel - base - len(extras))
    return {"photometric": photometric, "extrasamples": extras, "tags": tags}


def _with_a_directory_each(first: dict[str, Any]) -> list[dict[str, Any]]:
    """The first page and the rest of a stack that had one directory, as they will be written."""
    if description := first["tags"].get(layout.DESCRIPTION):
        description[1] = description[1].replace(', "truncated": true', "")
    return [first, first | {"tags": {code: tag for code, tag in first["tags"].items() if code in layout.NEEDED}}]


def _value(tag: tifffile.TiffTag) -> str | list[float]:
    """From the file's bytes, as tifffile interprets the tags that it knows."""
    handle = tag.parent.filehandle
    handle.seek(tag.valueoffset)
    content = handle.read(tag.valuebytecount)
    if tag.dtype in (layout.BYTE, layout.ASCII, layout.UNDEFINED):
        return (content.rstrip(b"\0") if tag.dtype == layout.ASCII else content).decode("latin-1")
    return np.frombuffer(content, tag.parent.tiff.byteorder + NUMBER_TYPES[tag.dtype]).tolist()


def _shared_metadata(described: dict[str, Any], page: tifffile.TiffPage) -> dict[str, bytes]:
    """What other formats can hold too. Large items are moved out of `described`."""
    tags, photometric, extras = described["tags"], described["photometric"], described["extrasamples"]
    metadata = {
        name: tags.pop(code)[1].encode("latin-1")
        for name, code in layout.SHARED.items()
        if code in tags and isinstance(tags[code][1], str)
    }
    if layout.X_RESOLUTION in tags and page.resolutionunit in DOTS_TO_THE_INCH and min(page.resolution) > 0:
        metadata["dpi"] = to_json([round(dots * DOTS_TO_THE_INCH[page.resolutionunit], 4) for dots in page.resolution])
    if photometric == layout.PALETTE:
        colours = np.array(tags[layout.COLOUR_MAP][1]).reshape(3, -1).T
        colours >>= 8 if colours.max() > 255 else 0  # some writers store 8-bit colours
        metadata["palette"] = np.column_stack([colours, np.full(len(colours), 255)]).astype(np.uint8).tobytes()
    if page.dtype is not None and page.dtype.kind == "u" and page.bitspersample in range(2, 8 * page.dtype.itemsize):
        metadata["maxval"] = to_json(2**page.bitspersample - 1)
    plain = (layout.MIN_IS_BLACK, layout.RGB, layout.PALETTE)
    words = (
        []
        if photometric in plain
        else [{layout.MIN_IS_WHITE: "inverted", layout.CMYK: "cmyk"}.get(photometric, "other")]
    )
    if extras[-1:] == [layout.PREMULTIPLIED]:
        words.append("premultiplied")
    if extras and extras[-1] and (words or page.samplesperpixel not in (2, 4)):
        words.append("alpha")
    elif extras and not extras[-1] and page.samplesperpixel in (2, 4):
        words.append("bands")
    return metadata | {"colour": " ".join(words).encode()}


def _read_exif(tiff: tifffile.TiffFile, page: tifffile.TiffPage, file: BinaryIO) -> bytes:
    if not (34665 in page.tags or 34853 in page.tags or page.tags.valueof(274, 1) != 1):
        return b""
    from PIL import Image

    from pcacodec.files import exif

    source = Image.Exif()
    source.endian, source.bigtiff = tiff.byteorder, tiff.is_bigtiff
    source.load_from_fp(file, page.offset)
    if directories := exif.directories(source):
        return exif.build({code: source[code] for code in exif.MAIN_TAGS if code in source} | directories)
    return exif.orientation_alone(source.get(exif.ORIENTATION))


def _nodata(tags: Tags, dtype: np.dtype) -> float | None:
    """GDAL's tag, unless no sample could have that value. NaN is always kept exact."""
    try:
        value = float(tags[layout.NODATA][1].replace(",", "."))
    except (KeyError, ValueError, AttributeError):
        return None
    if dtype.kind == "f":
        largest = float(np.finfo(dtype).max)  # the tag's decimals may round to just beyond it
        return float(dtype.type(max(-largest, min(value, largest)))) if math.isfinite(value) else None
    is_possible = dtype.kind in "iu" and value.is_integer() and np.iinfo(dtype).min <= value <= np.iinfo(dtype).max
    return int(value) if is_possible else None
