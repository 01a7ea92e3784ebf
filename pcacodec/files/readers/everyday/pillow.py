"""WebP, and what else the formats that go through Pillow share."""

import importlib
import json
import os
import threading
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, BinaryIO

import numpy as np
from PIL import Image, ImageFile, ImageSequence, UnidentifiedImageError

from pcacodec.files.picture import Picture, to_json
from pcacodec.files.readers.claims import BEST_RATIO, check_claim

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
    image = open_image(file, "WebP")
    check_size(image, file.seek(0, os.SEEK_END))
    metadata, lossy = read_metadata(image), b"VP8L" not in _riff_chunks(file)
    if getattr(image, "n_frames", 1) == 1:
        return replace(read_still(image, metadata), lossy=lossy)
    frames = [(np.asarray(frame.convert("RGBA")), frame.info["duration"]) for frame in ImageSequence.Iterator(image)]
    metadata["frames"] = to_json({"durations": [duration for _, duration in frames], "loop": image.info["loop"]})
    return Picture.from_pages(without_opaque_alpha(np.stack([pixels for pixels, _ in frames])), metadata, lossy=lossy)


def _riff_chunks(file: BinaryIO) -> Iterator[bytes]:
    file.seek(12)
    while len(header := file.read(8)) == 8:
        yield header[:4]
        size = int.from_bytes(header[4:], "little")
        file.seek(size + size % 2, os.SEEK_CUR)


def check_size(image: Image.Image, file_size: int, ratio: int = BEST_RATIO) -> None:
    samples = getattr(image, "n_frames", 1) * image.height * image.width * len(image.getbands())
    check_claim(samples, file_size, ratio)


def without_opaque_alpha(pages: np.ndarray) -> np.ndarray:
    return pages[..., :3] if pages[..., 3].min() == 255 else pages


def read_still(image: Image.Image, metadata: dict[str, bytes]) -> Picture:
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
    return Picture.from_pages(samples[None], metadata, exact=image.mode == "P")
