"""Small pictures for the report: the same crop of each codec's result, and where it is wrong."""

import base64
import io
from collections.abc import Callable

import numpy as np
from PIL import Image

from pcacodec.files import Picture

SIDE = 88
_FAINT = 0.012  # of the range: texture like skin's or a wall's, which codecs are quick to smooth away
HEAT = np.array([(0, 0, 4), (87, 16, 110), (188, 55, 84), (249, 142, 9), (252, 255, 164)])  # from no error to the most


class CloseUp:
    """The square of a picture's middle page that has the most `interest`, chosen from the original alone."""

    def __init__(self, picture: Picture, interest: Callable[[np.ndarray], float]) -> None:
        count, height, width, channels = picture.pages.shape
        self.page = count // 2
        self.bands = slice(0, 3) if channels - picture.alpha == 3 else _middle(channels - picture.alpha)
        plane = picture.pages[self.page, :, :, self.bands.start]
        corners = [(y, x) for y in _starts(height) for x in _starts(width)]
        squares = np.nan_to_num(np.array([plane[y:, x:][:SIDE, :SIDE] for y, x in corners], float), posinf=0, neginf=0)
        span = 255 if plane.dtype == np.uint8 else np.ptp(np.percentile(squares, [0.5, 99.5])) or 1
        self.top, self.left = corners[np.argmax([interest(square / span) for square in squares])]
        self.original = self._cut(picture.pages)
        shown = self.original[..., self.bands]
        valid = shown[np.isfinite(shown) & (shown != picture.nodata)]
        self.black, self.white = 0.0, 255.0
        if (picture.samples.dtype != np.uint8 or picture.exact) and valid.size:
            self.black, self.white = np.percentile(valid, [0.5, 99.5])
        self.caption = f"x {self.left}, y {self.top}" + (f", page {self.page + 1}" if count > 1 else "")
        if channels - picture.alpha not in (1, 3):
            self.caption += f", band {self.bands.stop}"

    def picture(self, pages: np.ndarray) -> str:
        scaled = (self._cut(pages)[..., self.bands] - self.black) * 255 / ((self.white - self.black) or 1)
        return _data_url(np.nan_to_num(scaled).clip(0, 255))

    def errors(self, pages: np.ndarray) -> np.ndarray:
        """The largest error over each pixel's channels."""
        with np.errstate(invalid="ignore"):  # infinity less itself
            return np.nan_to_num(np.abs(self._cut(pages) - self.original)).max(axis=2)

    def _cut(self, pages: np.ndarray) -> np.ndarray:
        return pages[self.page, self.top : self.top + SIDE, self.left : self.left + SIDE].astype(float)


def error_map(errors: np.ndarray, brightest: float) -> str:
    stops = np.linspace(0, brightest or 1, len(HEAT))
    return _data_url(np.stack([np.interp(errors, stops, colour) for colour in HEAT.T], axis=2))


def _middle(channels: int) -> slice:
    return slice(channels // 2, channels // 2 + 1)


def _starts(length: int) -> list[int]:
    return sorted(set(np.linspace(0, max(0, length - SIDE), 16).astype(int).tolist()))


def _gradients(square: np.ndarray) -> np.ndarray:
    return np.abs(np.concatenate([np.diff(square, axis=axis).ravel() for axis in (0, 1)]))


def detail(square: np.ndarray) -> float:
    """The root of the gradient, which prefers texture throughout to one strong edge."""
    return float(np.sqrt(_gradients(square)).sum())


def faint_texture(square: np.ndarray) -> float:
    """Gradients count most where they are faint, and not at all where they are strong or absent."""
    gradients = _gradients(square) / _FAINT
    return float((gradients * np.exp(-gradients)).sum())


def _data_url(pixels: np.ndarray) -> str:
    out = io.BytesIO()
    Image.fromarray(np.broadcast_to(pixels, (*pixels.shape[:2], 3)).round().astype(np.uint8)).save(out, "PNG")
    return "data:image/png;base64," + base64.b64encode(out.getvalue()).decode()
