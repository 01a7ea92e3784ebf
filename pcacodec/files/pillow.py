"""WebP, GIF and BMP, and what else the formats that go through Pillow share."""

import importlib
import json
import struct
import threading
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, BinaryIO

import numpy as np
from PIL import Image, ImageFile, ImageSequence, UnidentifiedImageError

from pcacodec.files.picture import CannotHoldError, Picture, to_json

LARGEST_SIDE = {"WebP": 16383, "GIF": 65535, "JPEG": 65500}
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


def image_of(samples: np.ndarray, name: str) -> Image.Image:
    if max(samples.shape[:2]) > LARGEST_SIDE.get(name, 2**31 - 1):
        raise CannotHoldError(f"a side of more than {LARGEST_SIDE[name]} pixels")
    return Image.fromarray(samples[..., 0] if samples.shape[2] == 1 else samples)


def read_webp(file: BinaryIO) -> Picture:
    return _read(open_image(file, "WebP"))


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


def write_webp(file: BinaryIO, picture: Picture, suffix: str) -> None:
    pages = picture.shown().require("uint8", "bool", channels=(1, 2, 3, 4), pages="frames" in picture.metadata)
    frames = [image_of(page, "WebP") for page in pages]
    timing = picture.json("frames")
    options = {"duration": _durations(timing), "loop": timing["loop"]} if timing else {}
    frames[0].save(
        file, "WEBP", append_images=frames[1:], lossless=True, exact=True, **options, **info_of(picture.metadata)
    )
    _check(read_webp(file), picture)


def write_bmp(file: BinaryIO, picture: Picture, suffix: str) -> None:
    shown = picture.shown()
    if shown.alpha:
        raise CannotHoldError("transparency")
    image = image_of(shown.require("uint8", "bool", channels=(1, 3))[0], "BMP")
    if picture.palette is not None and len(picture.palette) <= 256:
        image = _indexed(picture.pages[0].astype(np.uint8), picture.palette, "BMP")
    image.save(file, "BMP", **info_of(picture.metadata))
    _check(read_bmp(file), picture)


def write_gif(file: BinaryIO, picture: Picture, suffix: str) -> None:
    shown = picture.shown()
    pages = shown.require("uint8", "bool", channels=(1, 2, 3, 4), pages="frames" in picture.metadata)
    if (palette := picture.palette) is not None and len(palette) <= 256 and picture.samples.ndim == 2:
        frames = [_indexed(picture.pages[0].astype(np.uint8), palette, "GIF")]
    else:
        frames = [_indexed(*_index_colours(page), "GIF") for page in pages]
    options = info_of(picture.metadata)
    if timing := picture.json("frames"):
        options |= {"duration": _durations(timing), "disposal": 2 if shown.alpha else 1}
        options |= {} if timing["loop"] == 1 else {"loop": max(timing["loop"] - 1, 0)}
    frames[0].save(file, "GIF", append_images=frames[1:], optimize=False, **options)
    _check(read_gif(file), picture)


def _durations(timing: dict[str, Any]) -> list[int]:
    return [round(duration or 0) for duration in timing["durations"]]


def _rgba(page: np.ndarray) -> np.ndarray:
    return np.asarray(image_of(page, "").convert("RGBA"))


def _index_colours(page: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    colours, indices = np.unique(_rgba(page).view(np.uint32), return_inverse=True)
    if len(colours) > 256:
        raise CannotHoldError(f"{len(colours)} colours")
    return indices.astype(np.uint8), colours.view(np.uint8).reshape(-1, 4)


def _indexed(indices: np.ndarray, palette: np.ndarray, name: str) -> Image.Image:
    image = image_of(indices, name)
    image.putpalette(palette[:, :3].tobytes())
    if palette[:, 3].min() == 0:
        image.info["transparency"] = int(palette[:, 3].argmin())
    return image


def _check(written: Picture, picture: Picture) -> None:
    """Pillow merges equal frames and simplifies transparency as it sees fit, so only reading back can tell."""
    found, wanted = written.shown().pages, picture.shown().pages
    if len(found) != len(wanted):
        raise CannotHoldError("frames that repeat")
    if not all(np.array_equal(_rgba(one), _rgba(other)) for one, other in zip(found, wanted, strict=True)):
        raise CannotHoldError("this image's transparency exactly")
