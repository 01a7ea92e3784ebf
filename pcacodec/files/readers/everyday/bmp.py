"""BMP. Pillow reads the header, and whatever is not plain rows of indices or of 8-bit colours."""

import struct
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from pcacodec.errors import PcaCodecError
from pcacodec.files.assembly.lazy_bytes import LazyBytes, as_file
from pcacodec.files.assembly.packing import Packing
from pcacodec.files.assembly.sample_layout import SampleLayout
from pcacodec.files.contents import Array, Contents, no_samples
from pcacodec.files.picture import Picture, to_json
from pcacodec.files.readers.everyday import pillow
from pcacodec.files.readers.locating import dissect_plain, with_spare_bits
from pcacodec.files.readers.rasters import PlainRaster

RUN_RATIO = 128  # two bytes of a run stand for at most 255 pixels
OLDEST, V5 = 12, 124  # the sizes of headers. Only the latter has room for a profile.
PLAIN_BITS = {"1": (1,), "L": (8,), "P": (1, 4, 8), "BGR": (24,), "BGRX": (32,), "BGRA": (32,)}  # by Pillow's modes


def read_bmp(source: LazyBytes, axes: str | None) -> Contents:
    """With what Pillow passes over: an embedded profile, and alpha that the header does not declare."""
    image: Any = pillow.open_image(as_file(source), "Bmp")
    header, metadata = source[:138], pillow.read_metadata(image)
    if header[14] == V5 and header[70:74] == b"DEBM":  # "MBED", as a little-endian number
        offset, size = struct.unpack_from("<II", header, 126)
        metadata["icc"] = source[14 + offset : 14 + offset + size]
    decoder, _, start, (mode, stride, direction) = image.tile[0]
    mode, bits = mode if image.mode.startswith("RGB") else image.mode, header[24 if header[14] == OLDEST else 28]
    if decoder != "raw" or bits not in PLAIN_BITS.get(mode, ()):
        pillow.check_size(image, len(source), RUN_RATIO)
        return Contents.of_picture(
            pillow.read_still(image, metadata), "its rows are run-length coded, or its pixels packed in an unusual way"
        )
    if start + stride * (image.height - 1) + -(-image.width * bits // 8) > len(source):
        raise PcaCodecError("this BMP file is cut short")
    sides, dtype = (1, 1, image.height, image.width, -(-bits // 8)), np.dtype(bool if mode == "1" else np.uint8)
    rows = start + stride * np.arange(image.height)[::direction].reshape(1, -1, 1)
    packing = Packing(bits=bits % 8, reversed_colours=bits > 8)
    layout = with_spare_bits(source, SampleLayout("--YXC", sides, dtype, packing, (1, image.width), rows))
    if mode == "BGRX":
        layout = _without_filler(PlainRaster(source, layout))
    if mode == "L" and header[14] != OLDEST and (greys := int.from_bytes(header[46:50], "little")) in range(2, 256):
        metadata["maxval"], layout = to_json(greys - 1), replace(layout, packing=packing._replace(maxval=greys - 1))
    if mode == "P":
        metadata["palette"] = _palette(image.palette.rawmode, image.palette.palette, 2**bits)
    blank = Picture.from_pages(no_samples(layout.shape, dtype), metadata, exact=mode == "P")
    return Contents([Array(blank, PlainRaster(source, layout))], partial(dissect_plain, source))


def _without_filler(raster: PlainRaster) -> SampleLayout:
    """A fourth byte is alpha, unless it is all 0 or all 255."""
    layout, fillers = raster.layout, {0, 255}
    for box in layout.boxes(whole_segments=False):
        fourth = layout.read(raster, box)[..., 3]
        if not (fillers := {value for value in fillers if (fourth == value).all()}):
            return layout
    return replace(layout, sides=(*layout.sides[:4], 3), packing=layout.packing._replace(filler=fillers.pop() + 1))


def _palette(mode: str, data: bytes, size: int) -> bytes:
    """An index past the file's own colours is black."""
    colours = np.frombuffer(data, np.uint8, len(data) // len(mode) * len(mode)).reshape(-1, len(mode))[:size]
    palette = np.full((size, 4), (0, 0, 0, 255), np.uint8)
    palette[: len(colours), :3] = colours[:, 2::-1]
    return palette.tobytes()
