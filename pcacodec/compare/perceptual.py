"""SSIMULACRA 2, a score of how alike two pictures look: 50 is fair, 70 good, and 90 hard to tell apart."""

import io
from collections.abc import Callable

import numpy as np
from PIL import Image

from pcacodec.errors import PcaCodecError
from pcacodec.files import Picture

_LEAST_SIDE = 8  # the metric gives anything smaller full marks
_PART_SIDE = 1024  # the package holds about 500 bytes for each pixel
_BACKGROUND = 128


def scorer() -> Callable[[io.BytesIO, io.BytesIO], float]:
    try:
        from ssimulacra2 import compute_ssimulacra2
    except ImportError:
        raise PcaCodecError("scores for the eye need an extra: pip install 'pcacodec[eye]'") from None
    return compute_ssimulacra2


def can_score(picture: Picture) -> bool:
    return picture.for_viewing and min(picture.pages.shape[1:3]) >= _LEAST_SIDE


def ssimulacra2(picture: Picture, pages: np.ndarray) -> float | None:
    """Of a decoded copy; None unless it is a picture for viewing. A large one's score is the mean over equal parts."""
    if not can_score(picture):
        return None
    originals, copies = (_parts(version[0]) for version in (picture.pages, pages))
    return float(np.mean([scorer()(*map(_as_file, pair)) for pair in zip(originals, copies, strict=True)]))


def _parts(page: np.ndarray) -> list[np.ndarray]:
    down, across = (-(-length // _PART_SIDE) for length in page.shape[:2])
    return [part for band in np.array_split(page, down) for part in np.array_split(band, across, axis=1)]


def _as_file(part: np.ndarray) -> io.BytesIO:
    """As it would be shown over grey. The package reads only files."""
    shown = Image.fromarray(np.squeeze(part).clip(0, 255).astype(np.uint8)).convert("RGBA")
    background = Image.new("RGBA", shown.size, (_BACKGROUND,) * 3)
    Image.alpha_composite(background, shown).convert("RGB").save(file := io.BytesIO(), "BMP")
    return file
