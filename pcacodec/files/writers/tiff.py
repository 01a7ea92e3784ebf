"""Writing a TIFF a window at a time: all of its strips, and then its directories.

tifffile cannot write a palette beside alpha or of few bits, a colour table on deep grey, 1-bit bands or EXIF, nor
give pages their own tags while their samples lie in one run, as ImageJ needs.
"""

from dataclasses import replace
from typing import BinaryIO, Literal, NamedTuple

import imagecodecs
import numpy as np

from pcacodec.files.picture import Picture
from pcacodec.files.tiff import layout
from pcacodec.files.tiff.descriptions import is_imagej_of
from pcacodec.files.tiff.entries import LONG, LONG8, SHORT, Dialect, Tags, pack_directory
from pcacodec.files.writers.lazy import LazyPicture
from pcacodec.files.writers.tiff_tags import PageTags

CLASSIC_LIMIT = 2**32 - 2**27  # bytes of samples and tags that leave room for data that deflate enlarges
DIRECTORY_BYTES = 256  # about what a page's layout takes
STRIP_BYTES = 1 << 18
DATA_START = 16  # past either header
NONE, DEFLATE = 1, 8
DEFLATE_LEVEL = 3  # half the time of the default, for files of about the same size
PLANES_IN_ORDER = {"PYX", "CYX", "PCYX"}
SAMPLE_FORMATS = {"b": 1, "u": 1, "i": 2, "f": 3, "c": 6}


class Strips(NamedTuple):
    shape: tuple[int, ...]  # pages, height, width, channels
    dtype: np.dtype  # in the file's byte order
    bits: int
    planes: int  # 1, or one for each channel
    compressed: bool
    strip_rows: int

    @property
    def has_predictor(self) -> bool:
        return self.compressed and self.dtype.kind in "iu" and self.bits == 8 * self.dtype.itemsize <= 32

    @property
    def row_bytes(self) -> int:
        return -(-self.shape[2] * self.shape[3] // self.planes * self.bits // 8)


def write_tiff(file: BinaryIO, lazy: LazyPicture) -> set[str]:
    if (palette := lazy.outline.palette) is not None and palette[:, 3].min() < 255:  # a TIFF's palette has no opacity
        lazy = lazy.shown()
    picture = _as_stored(lazy.outline)
    if picture.axes != lazy.outline.axes and not {picture.axes, lazy.outline.axes} <= PLANES_IN_ORDER:
        picture = _as_stored(lazy.whole())
        lazy = LazyPicture(picture, picture.pages)
    described = PageTags(picture)
    storage = _storage(picture, described.order)
    pages = storage.shape[0]
    size = lazy.outline.samples.nbytes + pages * (DIRECTORY_BYTES + described.size_of_a_page)
    dialect = Dialect(described.order, size > CLASSIC_LIMIT or described.needs_bigtiff)
    file.write(bytes(DATA_START))
    # Its planes may be read as channels and stored as pages, or the other way round.
    shape = lazy.outline.pages.shape
    as_read = storage if shape == storage.shape else storage._replace(shape=shape, planes=shape[3])
    offsets, sizes = _write_strips(file, lazy, as_read).reshape(2, pages, -1)
    file.write(bytes(file.seek(0, 2) % 2))  # a directory starts on a word boundary
    header, kind = dialect.header(file.tell()), LONG8 if dialect.big else LONG
    for page in range(pages):
        tags = described.of_page(page, storage.bits) | _layout_tags(storage)
        tags |= {"273": [kind, offsets[page]], "279": [kind, sizes[page]]}
        file.write(pack_directory(tags, file.tell(), dialect, is_last=page == pages - 1))
    file.seek(0)
    file.write(header)
    file.seek(0, 2)
    return described.kept | ({"maxval"} if storage.bits < 8 * storage.dtype.itemsize else set())


def _as_stored(picture: Picture) -> Picture:
    """With the axes of its source: --axes changes how an array is coded, and not how it is stored."""
    if (axes := picture.json("tiff", {}).get("axes", picture.axes)) == picture.axes:
        return picture
    page_shape = picture.samples.shape[-len(axes.removeprefix("P")) :]
    return replace(picture, samples=picture.samples.reshape((-1,) * axes.count("P") + page_shape), axes=axes)


def _storage(picture: Picture, order: Literal["<", ">"]) -> Strips:
    shape, dtype = picture.pages.shape, picture.samples.dtype
    bits = 1 if dtype.kind == "b" else 8 * dtype.itemsize
    if "maxval" in picture.metadata and "tiff" in picture.metadata:
        bits = picture.json("maxval").bit_length()
    planar = shape[3] > 1 and picture.axes.index("C") < picture.axes.index("Y")
    first = next(iter(layout.tags_of_pages(picture)), {})
    is_imagej = is_imagej_of(layout.text_of(first, layout.DESCRIPTION), shape[0])  # it reads one run of plain samples
    rows = min(max(STRIP_BYTES // (shape[2] * shape[3] * dtype.itemsize), 1), shape[1])
    return Strips(shape, dtype.newbyteorder(order), bits, shape[3] if planar else 1, not is_imagej, rows)


def _write_strips(file: BinaryIO, lazy: LazyPicture, storage: Strips) -> np.ndarray:
    """Returns their offsets and sizes, by page, plane and strip."""
    (pages, height, _, _), rows = storage.shape, storage.strip_rows
    offsets, sizes = table = np.zeros((2, pages, storage.planes, -(-height // rows)), np.int64)
    for first_page, first_row, window in lazy.windows(rows):
        for page, plane, strip in np.ndindex(len(window), storage.planes, -(-window.shape[1] // rows)):
            samples = window[page, strip * rows : (strip + 1) * rows, :, plane :: storage.planes]
            index = (first_page + page, plane, first_row // rows + strip)
            if not storage.compressed:  # in order, however the windows come
                file.seek(
                    DATA_START + ((index[0] * storage.planes + plane) * height + index[2] * rows) * storage.row_bytes
                )
            offsets[index] = file.tell()
            sizes[index] = file.write(_encode_strip(samples, storage))
    return table


def _encode_strip(samples: np.ndarray, storage: Strips) -> bytes:
    if storage.has_predictor:
        samples = np.diff(samples, axis=1, prepend=np.zeros_like(samples[:, :1]))
    if storage.bits == 1:
        data = np.packbits(samples.reshape(len(samples), -1), axis=1).tobytes()
    elif storage.bits < 8 * storage.dtype.itemsize:
        whole = np.ascontiguousarray(samples, storage.dtype.newbyteorder(">")).reshape(len(samples), -1, 1)
        bits = np.unpackbits(whole.view(np.uint8), axis=2)[..., -storage.bits :]
        data = np.packbits(bits.reshape(len(samples), -1), axis=1).tobytes()
    else:
        data = samples.astype(storage.dtype, copy=False).tobytes()
    return bytes(imagecodecs.deflate_encode(data, DEFLATE_LEVEL)) if storage.compressed else data


def _layout_tags(storage: Strips) -> Tags:
    _, height, width, channels = storage.shape
    tags: Tags = {
        "256": [LONG, [width]],
        "257": [LONG, [height]],
        "258": [SHORT, [storage.bits] * channels],
        "259": [SHORT, [DEFLATE if storage.compressed else NONE]],
        "277": [SHORT, [channels]],
        "278": [LONG, [storage.strip_rows]],
        "284": [SHORT, [2 if storage.planes > 1 else 1]],  # PlanarConfiguration
    }
    if storage.has_predictor:
        tags["317"] = [SHORT, [2]]  # differences along each row
    if (sample_format := SAMPLE_FORMATS[storage.dtype.kind]) != 1:
        tags["339"] = [SHORT, [sample_format] * channels]
    return tags
