"""WebP, GIF and BMP, and what else the formats that go through Pillow share."""

import importlib
import json
import os
import struct
import threading
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, BinaryIO

import numpy as np
from PIL import Image, ImageFile, ImageSequence, UnidentifiedImageError

from pcacodec.files.picture import Picture, to_json

BMP_V5 = 124  # the size of the header that has room for a profile

_limit_lock = threading.Lock()


def open_image(file: BinaryIO, format: str) -> ImageFile.ImageFile:
    """Without Pillow's limit on size, which real scans and scenes exceed. The limit is lifted only for the header."""
    importlib.import_module(f"PIL.{format}ImagePlugin")  # or Pillow would import every plug-in
    with _limit_lock:
        limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
        try:
            return Image.open(file, formats=[format])
        except UnidentifiedImageError:
            raise ValueError("its header is damaged, or of an unsupported kind") from None
        finally:
            Image.MAX_IMAGE_PIXELS = limit


def read_metadata(image: Image.Image) -> dict[str, bytes]:
    dpi = [round(float(dots), 4) for dots in image.info.get("dpi", ())]
    return {
        "icc": image.info.get("icc_profile") or b"",
        "exif": image.info.get("exif", b"").removeprefix(b"Exif\0\0"),
        "xmp": image.info.get("xmp", b""),
        "comment": image.info.get("comment", b""),
        "dpi": to_json(dpi) if dpi and all(dots > 0 for dots in dpi) else b"",
        "colour": b"cmyk" if image.mode == "CMYK" else b"",
    }


def info_of(metadata: Mapping[str, bytes]) -> dict[str, Any]:
    """Under Pillow's names, for `Image.info` and for `save`, which drops whatever it is not given."""
    options: dict[str, Any] = {
        "icc_profile": metadata.get("icc"),
        "exif": b"Exif\0\0" + metadata["exif"] if "exif" in metadata else None,
        "xmp": metadata.get("xmp"),
        "comment": metadata.get("comment"),
        "dpi": tuple(json.loads(metadata.get("dpi", b"[]"))),
    }
    return {name: value for name, value in options.items() if value}


def samples_of(image: Image.Image) -> np.ndarray:
    """(H, W, C). Pillow's 1-bit images hold 255 in a bool, which is not a valid True."""
    samples = np.atleast_3d(np.asarray(image))
    return samples.view(np.uint8) != 0 if image.mode == "1" else samples


def read_webp(file: BinaryIO) -> Picture:
    picture = _read(open_image(file, "WebP"))
    return replace(picture, lossy=b"VP8L" not in _riff_chunks(file))


def _riff_chunks(file: BinaryIO) -> Iterator[bytes]:
    file.seek(12)
    while len(header := file.read(8)) == 8:
        yield header[:4]
        size = int.from_bytes(header[4:], "little")
        file.seek(size + size % 2, os.SEEK_CUR)


def read_gif(file: BinaryIO) -> Picture:
    return _read(open_image(file, "Gif"), exact=True)


def read_bmp(file: BinaryIO) -> Picture:
    """With what Pillow passes over: an embedded profile, and alpha that the header does not declare."""
    image: Any = open_image(file, "Bmp")
    _, _, start, (layout, *_, direction) = image.tile[0]
    picture = _read(image)
    file.seek(0)
    data = file.read()
    if data[14] == BMP_V5 and data[70:74] == b"DEBM":  # "MBED", as a little-endian number
        offset, size = struct.unpack_from("<II", data, 126)
        picture.metadata["icc"] = data[14 + offset : 14 + offset + size]
    if layout == "BGRX":
        pixels = np.frombuffer(data, np.uint8, 4 * image.height * image.width, start)
        alpha = pixels[3::4].reshape(image.height, image.width)[::direction]
        if alpha.any() and alpha.min() < 255:  # else the byte is padding
            return replace(picture, samples=np.dstack([picture.samples, alpha]))
    return picture


def _read(image: Image.Image, exact: bool = False) -> Picture:
    metadata = read_metadata(image)
    if getattr(image, "n_frames", 1) > 1:
        frames, durations = [], []
        for frame in ImageSequence.Iterator(image):
            frames.append(np.asarray(frame.convert("RGBA")))
            durations.append(frame.info.get("duration", 0))
        pages = np.stack(frames)
        loop = image.info.get("loop")
        plays = 1 if loop is None else loop + 1 if loop and image.format == "GIF" else loop  # GIF counts repeats
        metadata["frames"] = to_json({"durations": durations, "loop": plays})
        return Picture.from_pages(pages[..., :3] if pages[..., 3].min() == 255 else pages, metadata, exact=exact)
    if image.mode == "L" and "transparency" in image.info:
        image.putpalette(bytes(np.arange(256, dtype=np.uint8).repeat(3)))
    samples = samples_of(image)
    if image.mode == "P":
        colours = np.array(image.getpalette("RGBA"), np.uint8).reshape(-1, 4)
        transparent = image.info.get("transparency")
        palette = np.full((max(len(colours), int(samples.max()) + 1, (transparent or 0) + 1), 4), (0, 0, 0, 255), "u1")
        palette[: len(colours)] = colours
        if transparent is not None:
            palette[transparent, 3] = 0
        metadata["palette"] = palette.tobytes()
    return Picture.from_pages(samples[None], metadata, exact=exact or image.mode == "P")
