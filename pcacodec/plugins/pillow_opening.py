"""A .pca file's pages as Pillow's images."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import Image, ImagePalette

import pcacodec
from pcacodec.errors import PcaCodecError
from pcacodec.files.picture import Picture
from pcacodec.format.container import Container
from pcacodec.format.data import Source
from pcacodec.format.header import Header

if TYPE_CHECKING:
    from pcacodec.decoding.lazy import LazyArray

GREY_MODES = {"bool": "1", "uint8": "L", "uint16": "I;16", "int8": "I", "int16": "I", "int32": "I"}
GREY_MODES |= {"float16": "F", "float32": "F"}


def header_of(source: Source) -> Header:
    """Without the model, which may be named only after the image is open."""
    if header := Container(source).header:
        return header
    if (info := pcacodec.info(source))["shape"] is None:
        raise PcaCodecError("this .pca file holds a file that is no image: restore it with pcacodec.decode_file")
    sides = (info[name] for name in ("pages", "height", "width", "channels"))
    return Header(np.dtype(info["dtype"]), info["axes"], *sides)._replace(alpha=info["alpha"])


def mode_of(header: Header, metadata: Mapping[str, bytes]) -> str:
    """The mode that holds every sample. Where there is none, nothing is dropped to make the image fit."""
    colour = set(metadata.get("colour", b"").split()) - {b"alpha", b"inverted"}
    modes = {1: GREY_MODES.get(header.dtype.name)}
    if "palette" in metadata:
        modes = (
            {1: "P", 2: "PA"} if header.dtype.name in ("bool", "uint8") and len(metadata["palette"]) <= 4 * 256 else {}
        )
    elif header.dtype == np.uint8 and colour == {b"cmyk"}:
        modes = {4: "CMYK"}
    elif header.dtype == np.uint8 and not colour:
        modes |= {3: "RGB", **({2: "LA", 4: "RGBA"} if header.alpha else {})}
    if (mode := modes.get(header.channels)) is None:
        raise PcaCodecError(
            f"Pillow has no mode for this image's {header.channels} x {header.dtype.name} channels: use pcacodec.decode"
        )
    return mode


def palette_of(metadata: Mapping[str, bytes], mode: str) -> tuple[ImagePalette.ImagePalette, dict[str, Any]]:
    """And its opacity as an entry for `Image.info`, where Pillow's writers look for it, in the form of a PNG's."""
    colours = np.frombuffer(metadata["palette"], np.uint8).reshape(-1, 4)
    palette, see_through = (
        ImagePalette.ImagePalette("RGB", colours[:, :3].tobytes()),
        np.flatnonzero(colours[:, 3] < 255),
    )
    if mode == "PA" or not len(see_through):
        return palette, {}
    is_one_key = len(see_through) == 1 and colours[see_through[0], 3] == 0
    return palette, {"transparency": int(see_through[0]) if is_one_key else colours[:, 3].tobytes()}


def frame_of(array: "LazyArray", frame: int, mode: str, metadata: dict[str, bytes]) -> Image.Image:
    samples = array[tuple(frame if axis == "P" else slice(None) for axis in array.axes)]
    picture = Picture(samples, array.axes.replace("P", ""), metadata, nodata=array.nodata)
    (page,) = (picture if "palette" in metadata else picture.within_maxval().shown()).pages
    page = np.ascontiguousarray(page, {"I": "=i4", "F": "=f4", "I;16": "<u2"}.get(mode, "u1"))
    return Image.frombytes(mode, (page.shape[1], page.shape[0]), page.data, "raw", "1;8" if mode == "1" else mode)
