"""The tags that describe each page of a TIFF being written: those it came with, and any format's metadata."""

import json
from fractions import Fraction
from typing import Any, Literal

import numpy as np

from pcacodec.files import exif
from pcacodec.files.picture import Picture
from pcacodec.files.tiff import layout
from pcacodec.files.tiff.entries import ASCII, BYTE, LONG8, RATIONAL, SHORT, UNDEFINED, UTF8, Tags

PHOTOMETRIC, EXTRA_SAMPLES = "262", "338"
SHARED_TYPES = {"icc": UNDEFINED, "xmp": BYTE, "iptc": BYTE}
RESOLUTION = (layout.X_RESOLUTION, layout.Y_RESOLUTION, layout.RESOLUTION_UNIT)
NO_RESOLUTION: Tags = dict(zip(RESOLUTION, ([RATIONAL, [1, 1]], [RATIONAL, [1, 1]], [SHORT, [1]]), strict=True))
# Readers assume that YCbCr is subsampled, and need to be told its ranges.
WHOLE_YCBCR: Tags = {"530": [SHORT, [1, 1]], "532": [RATIONAL, [0, 1, 255, 1, 128, 1, 255, 1, 128, 1, 255, 1]]}
DEEPEST_PALETTE = 16  # bits


class PageTags:
    def __init__(self, picture: Picture) -> None:
        carried, block = picture.json("tiff", {}), picture.metadata.get("exif", b"")
        self._pages: list[dict[str, Any]] = [layout.usual_page(picture) | page for page in carried.get("pages", [{}])]
        self._first = _first_tags(picture)
        self._shared = {code: tag for code, tag in self._first.items() if code in layout.NEEDED}
        if "stack" in carried:
            self._first[layout.DESCRIPTION] = [ASCII, _stack_description(picture, carried["stack"])]
        # ImageJ's blocks, a maker's note and a UTF-16 comment are in the byte order of their source.
        has_directories = any(code in self._first for code in exif.DIRECTORIES)
        is_big_endian = carried.get("big_endian") or (has_directories and block.startswith(b"MM"))
        self.order: Literal["<", ">"] = ">" if is_big_endian else "<"
        own = [tag for page in self._pages for tag in page.get("tags", {}).values()]
        self.needs_bigtiff = any(kind in (LONG8, LONG8 + 1) for kind, _ in own)
        self.size_of_a_page = len(json.dumps([self._shared, self._pages[-1]])) * 2  # at most
        comment = picture.metadata.get("comment", b"").decode("latin-1")
        self.kept = {"icc", "xmp", "iptc", "dpi", "tiff", "colour"}
        self.kept |= {"exif"} if exif.parse(block) else set()
        self.kept |= {"comment"} if layout.text_of(self._first, layout.DESCRIPTION) == comment else set()

    def of_page(self, index: int, bits: int) -> Tags:
        page = self._pages[min(index, len(self._pages) - 1)]
        tags: Tags = (self._shared if index else self._first) | page.get("tags", {})
        tags = {code: tag for code, tag in tags.items() if len(tag[1]) or tag[0] == ASCII}
        tags[PHOTOMETRIC] = [SHORT, [page["photometric"]]]
        if page["extrasamples"]:
            tags[EXTRA_SAMPLES] = [SHORT, page["extrasamples"]]
        if page["photometric"] == layout.PALETTE and bits <= DEEPEST_PALETTE:
            tags[layout.COLOUR_MAP] = [SHORT, _whole_colour_map(tags[layout.COLOUR_MAP][1], 2**bits)]
        if layout.X_RESOLUTION not in tags:
            tags |= NO_RESOLUTION
        return WHOLE_YCBCR | tags if page["photometric"] == layout.YCBCR else tags


def _first_tags(picture: Picture) -> Tags:
    metadata = picture.metadata
    tags: Tags = {}
    wanted = exif.DIRECTORIES if "tiff" in metadata else (*exif.DIRECTORIES, *exif.MAIN_TAGS, *RESOLUTION)
    for code, (kind, value) in exif.parse(metadata.get("exif", b"")).items():
        if code in wanted:
            tags[code] = [ASCII if kind == UTF8 else kind, value]  # libtiff does not know EXIF 3's type
    for name, code in layout.SHARED.items():
        if name in metadata:
            tags[code] = [SHARED_TYPES[name], metadata[name].decode("latin-1")]
    if "comment" in metadata and not layout.text_of(tags, layout.DESCRIPTION).strip():
        tags[layout.DESCRIPTION] = [ASCII, metadata["comment"].decode("latin-1")]
    if "dpi" in metadata and "tiff" not in metadata:
        ratios = [
            [RATIONAL, Fraction(dots).limit_denominator(10_000).as_integer_ratio()] for dots in picture.json("dpi")
        ]
        tags |= dict(zip(RESOLUTION, [*ratios, [SHORT, [2]]], strict=True))
    if picture.nodata is not None:
        tags[layout.NODATA] = [ASCII, str(picture.nodata).removesuffix(".0")]
    if (palette := picture.palette) is not None:
        tags[layout.COLOUR_MAP] = [SHORT, (palette[:, :3].T.ravel() * np.uint16(257)).tolist()]
    return tags


def _whole_colour_map(values: list[int] | str, entries: int) -> np.ndarray:
    """libtiff takes only one with a colour for every possible index."""
    numbers = np.array([257 * ord(letter) for letter in values] if isinstance(values, str) else values)
    colours = numbers[: len(numbers) // 3 * 3].reshape(3, -1)[:, :entries]
    return np.pad(colours, [(0, 0), (0, entries - colours.shape[1])]).ravel()


def _stack_description(picture: Picture, stack: dict[str, Any]) -> str:
    """Keeps a hyperstack's shape when its own description is gone."""
    axes = picture.axes.removeprefix("P").replace("C", "S")
    shape = picture.samples.shape[-len(axes) :]
    return json.dumps({"shape": [*stack["shape"], *shape], "axes": stack["axes"] + axes})
