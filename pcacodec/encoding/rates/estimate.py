"""How size and error will vary with the step, estimated from the cosine spectrum of a few blocks."""

import functools
from typing import NamedTuple

import numpy as np

from pcacodec.encoding.layers.tile import Settings
from pcacodec.image.raster import Raster, byte_count, windows
from pcacodec.image.samples import is_valid
from pcacodec.learn.cosines import cosines

_SIDE = 8
_BINS_PER_OCTAVE = 8
_KNEE_SHARPNESS = 8  # of the turn from outputs that are dropped to those that cost a bit for each doubling
_LEAST_BITS = 1e-5  # so that a blank image's size has a logarithm


class BytesCurve(NamedTuple):
    knee: float  # in steps, the magnitude from which an output costs bits
    factor: float
    power: float


class ErrorCurve(NamedTuple):
    knee: float  # in squared steps, the magnitude from which an output's error stops growing
    floor: float
    factor: float
    power: float


# Fitted to the adaptive coder's results on training images: python -m tools.estimate_constants.
BYTES_CURVE = BytesCurve(0.239, 0.95, 1.095)
ERROR_CURVE = ErrorCurve(0.0476, 0.0227, 0.109, 1.287)
# What each effort makes of the default's bytes and squared error, at one step.
BYTES_FACTORS = {"fast": 1.1, "default": 1.0, "scout": 0.965, "best": 0.955}
ERROR_FACTORS = {"fast": 1.1, "default": 1.0, "scout": 0.96, "best": 0.935}


@functools.cache
def _cosines(size: int) -> np.ndarray:
    """The orthonormal cosine transform, a basis vector to a column."""
    basis = cosines(size).T.copy()
    return (basis / np.linalg.norm(basis, axis=0)).astype(np.float32)


def _sample_blocks(pages: np.ndarray, channels: list[int], share: float) -> np.ndarray:
    """(N, C, H, W) blocks from all over (P, H, W, C) samples, which are this share of an image."""
    count, height, width, depth = pages.shape
    rows, columns = min(_SIDE, height), min(_SIDE, width)
    grid = (count, height // rows, width // columns)
    total = grid[0] * grid[1] * grid[2]
    wanted = min(total, max(16, int((1 << 17) * share) // (rows * columns * depth)))
    # One block from each equal stretch, at a place in it that follows no pattern of the image's.
    places = (np.arange(wanted) + np.arange(wanted) * 0.618034 % 1) * (total / wanted)
    page, row, column = np.unravel_index(places.astype(np.int64), grid)
    views = np.lib.stride_tricks.sliding_window_view(pages, (rows, columns), axis=(1, 2))
    return views[page, row * rows, column * columns][:, channels]


class Estimate:
    """Bytes and squared error per sample at the default effort. Both are off by a slowly changing factor."""

    def __init__(self, raster: Raster, channels: list[int], settings: Settings, span: float) -> None:
        parts = (raster[window] for window in windows(raster))
        sampled = [_sample_blocks(part, channels, part.nbytes / byte_count(raster)) for part in parts]
        blocks = np.concatenate([some for some in sampled if some.shape[2] == sampled[0].shape[2]])
        valid = is_valid(blocks, settings.nodata)
        self._span = span
        with np.errstate(all="ignore"):
            values: np.ndarray = blocks.astype(np.float32 if blocks.itemsize < 4 else np.float64)
            values = ((values - values[:, :, :1, :1]) / span).clip(-256, 256).astype(np.float32)
        if valid is not None:
            values[~valid.all(axis=(2, 3))] = 0
        if settings.used.padding is not None:
            values[(blocks == settings.used.padding).any(axis=(2, 3))] = 0
        count, depth, rows, columns = values.shape
        outputs = values.reshape(-1, rows * columns) @ np.kron(_cosines(rows), _cosines(columns))
        outputs = _cosines(depth).T @ outputs.reshape(count, depth, -1)
        octaves = np.log2(np.clip(np.nan_to_num(np.abs(outputs)), 2.0**-24, 2.0**8)) + 24
        self._shares = np.bincount(np.rint(octaves * _BINS_PER_OCTAVE).astype(np.intp).ravel()) / outputs.size
        self._magnitudes = 2.0 ** (np.arange(len(self._shares)) / _BINS_PER_OCTAVE - 24)

    def bytes(self, step: float, curve: BytesCurve = BYTES_CURVE) -> float:
        steps = self._magnitudes * (self._span / step)
        bits = float(self._shares @ np.log2(1 + (steps / curve.knee) ** _KNEE_SHARPNESS)) / _KNEE_SHARPNESS
        return curve.factor * (bits + _LEAST_BITS) ** curve.power / 8

    def squared_error(self, step: float, curve: ErrorCurve = ERROR_CURVE) -> float:
        steps = self._magnitudes * (self._span / step)
        share = float(self._shares @ np.minimum(steps**2 / curve.knee, 1))  # of the error that busy content would have
        return curve.factor * (share + curve.floor) ** curve.power * step**2
