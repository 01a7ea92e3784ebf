"""Bands to learn from: pieces of cameras' JPEGs, and JPEGs made from photos in many ways."""

import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from PIL import Image

from pcacodec.coders.jpeg.blocks.workspace import ZIGZAG
from pcacodec.coders.jpeg.encoder import take_apart
from pcacodec.coders.jpeg.payload import first_tables
from pcacodec.coders.jpeg.stacks import Band, BlockPlane

Choice = TypeVar("Choice")

_SIDE = 512
_QUALITIES = (30, 50, 60, 70, 75, 75, 80, 80, 85, 85, 90, 90, 92, 95, 95, 98, 100)
_TRANSPOSED = np.argsort(ZIGZAG)[ZIGZAG % 8 * 8 + ZIGZAG // 8]
_MIRRORED = (1 - 2 * (ZIGZAG % 2)).astype(np.int16)


def bands_of(jpeg: bytes) -> list[Band]:
    return take_apart([jpeg], first_tables(b""), "best", 1)[1]


class Examples:
    def __init__(self, cameras: list[Path], photos: list[Path], rng: np.random.Generator) -> None:
        self._rng = rng
        self._bands = [
            [band for band in bands_of(path.read_bytes()) if band[0].blocks.shape[1] > 64] for path in cameras
        ]
        self._shots, self._photos = ([Image.open(path).convert("RGB") for path in paths] for paths in (cameras, photos))

    def draw(self) -> Band:
        kind = self._rng.random()
        if kind < 0.4:
            return self._piece(self._choose(self._choose(self._bands)))
        return bands_of(self._saved(self._cropped(self._choose(self._shots if kind < 0.55 else self._photos))))[0]

    def _choose(self, choices: Sequence[Choice]) -> Choice:
        return choices[int(self._rng.integers(len(choices)))]

    def _piece(self, band: Band) -> Band:
        """Cut, mirrored and transposed without leaving the DCT."""
        units = np.array(band[-1].blocks.shape[:2])
        size = np.minimum(units, _SIDE // 8 * units // band[0].blocks.shape[:2])
        corner, pieces = self._rng.integers(units - size + 1), []
        mirrorings = self._rng.integers(2, size=self._rng.integers(2, 4))  # each is followed by a transposition
        for blocks, steps, _ in band:
            (y, x), (height, width) = (each * blocks.shape[:2] // units for each in (corner, size))
            blocks = blocks[y : y + height, x : x + width]
            for mirrored in mirrorings:
                blocks = blocks[:, ::-1] * _MIRRORED if mirrored else blocks
                blocks, steps = blocks.swapaxes(0, 1)[..., _TRANSPOSED], steps[_TRANSPOSED]
            pieces.append(BlockPlane(np.ascontiguousarray(blocks), steps, np.arange(len(blocks)) == 0))
        return pieces

    def _cropped(self, image: Image.Image) -> Image.Image:
        """Some are enlarged, as a lens or a microscope blurs, and some reduced, as for the web."""
        side = min(*image.size, round(_SIDE * self._choose([0.4, 0.7, 1, 1, 1, 1, 1.5, 3])))
        x, y = (int(self._rng.integers(length - side + 1)) for length in image.size)
        crop = image.crop((x, y, x + side, y + side)).resize((_SIDE, _SIDE), Image.Resampling.LANCZOS)
        return crop.transpose(self._choose(list(Image.Transpose))) if self._rng.random() < 0.7 else crop

    def _saved(self, image: Image.Image) -> bytes:
        options: dict[str, Any] = {"quality": self._choose(_QUALITIES), "subsampling": self._choose([0, 1, 2, 2, 2])}
        kind = self._rng.random()
        if kind < 0.1:  # as in slides
            options |= {"keep_rgb": True, "subsampling": 0, "quality": int(self._rng.integers(25, 92))}
        elif kind < 0.3:  # other encoders' tables rise more or less steeply
            frequency = np.hypot(*np.mgrid[:8, :8]).ravel() / 10
            table = 2 ** self._rng.uniform(0, 4) * (
                1 + self._rng.uniform(0, 12) * frequency ** self._rng.uniform(1, 2.5)
            )
            tables = [np.rint(table * gain).clip(1, 255).astype(int).tolist() for gain in (1, self._rng.uniform(1, 2))]
            options = {"qtables": tables, "subsampling": options["subsampling"]}
        elif kind < 0.32:
            image = image.convert("CMYK")
        image.save(file := io.BytesIO(), "JPEG", **options)
        return file.getvalue()
