"""Writing WebP, GIF and BMP."""

from typing import Any, BinaryIO

import numpy as np
from PIL import Image

from pcacodec.files.picture import CannotHoldError, Picture
from pcacodec.files.readers.everyday.pillow import info_of
from pcacodec.files.source import read_from

PROFILE_SPACE = slice(16, 20)  # in an ICC profile's header
LARGEST_SIDE = {"WebP": 16383, "GIF": 65535, "JPEG": 65500}


def image_of(samples: np.ndarray, name: str) -> Image.Image:
    if max(samples.shape[:2]) > LARGEST_SIDE.get(name, 2**31 - 1):
        raise CannotHoldError(f"a side of more than {LARGEST_SIDE[name]} pixels")
    return Image.fromarray(samples[..., 0] if samples.shape[2] == 1 else samples)


def write_webp(file: BinaryIO, picture: Picture, suffix: str) -> set[str]:
    pages = picture.shown().require("uint8", "bool", channels=(1, 2, 3, 4), pages="frames" in picture.metadata)
    frames = [image_of(page, "WebP") for page in pages]
    timing = picture.json("frames")
    options = {"duration": _durations(timing), "loop": timing["loop"]} if timing else {}
    is_grey_profile = picture.metadata.get("icc", b"")[PROFILE_SPACE] == b"GRAY"  # and a WebP is always RGB
    kept = {"exif", "xmp", "frames", "colour"} | (set() if is_grey_profile else {"icc"})
    options |= info_of({name: value for name, value in picture.metadata.items() if name in kept})
    frames[0].save(file, "WEBP", append_images=frames[1:], lossless=True, exact=True, **options)
    _check(read_from(file), picture)
    return kept


def write_bmp(file: BinaryIO, picture: Picture, suffix: str) -> set[str]:
    shown = picture.shown()
    if shown.alpha:
        raise CannotHoldError("transparency")
    image = image_of(shown.require("uint8", "bool", channels=(1, 3))[0], "BMP")
    if picture.palette is not None and len(picture.palette) <= 256:
        image = _indexed(picture.pages[0].astype(np.uint8), picture.palette, "BMP")
    image.save(file, "BMP", **info_of(picture.metadata))
    _check(read_from(file), picture)
    return {"dpi", "colour"}


def write_gif(file: BinaryIO, picture: Picture, suffix: str) -> set[str]:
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
    file.seek(0)
    _check(read_from(file), picture)
    return {"comment", "frames", "colour"}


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
