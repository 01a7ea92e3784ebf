"""Decoding a drawn tile: its pixels, and then the insets that cover some of them."""

import numpy as np

from pcacodec.coders.drawn.canvas import CANVASES, builtin_prior, clear, copy_bytes, fits
from pcacodec.coders.drawn.decisions import Stream
from pcacodec.coders.drawn.rows import code_pixels
from pcacodec.format.fields import Reader, damaged

MOST_INSETS = 64
Window = tuple[slice, slice]

_NO_SYMBOLS = np.empty(0, np.int64)


def decode_tile(payload: bytes, out: np.ndarray) -> None:
    """Fill the contiguous (H, W, C) uint8 or uint16 `out`. Any payload gives samples or DamagedFileError."""
    if not fits(out):
        raise damaged("a drawn tile's pixels are too wide")
    reader = Reader(payload)
    insets = _read_insets(reader, *out.shape[:2])
    stream = Stream(_NO_SYMBOLS, np.frombuffer(reader.rest(), np.uint8).copy())
    canvas = CANVASES.take()
    clear(canvas, out, builtin_prior(), writing=False)
    code_pixels(canvas, stream)
    copy_bytes(canvas, out.reshape(-1).view(np.uint8))
    CANVASES.give_back(canvas)
    for window, inset in insets:
        from pcacodec.coders.exact import decoder as exact

        exact.decode_tile(inset, out[window], 0, None)


def _read_insets(reader: Reader, height: int, width: int) -> list[tuple[Window, bytes]]:
    if (count := reader.byte()) > MOST_INSETS:
        raise damaged("a drawn tile has too many insets")
    insets, uncovered = [], height * width
    for _ in range(count):
        top, bottom, left, right = (reader.number() for _ in range(4))
        uncovered -= (bottom - top) * (right - left)
        if not (top < bottom <= height and left < right <= width and uncovered >= 0):
            raise damaged("a drawn tile's inset does not fit it")
        insets.append(((slice(top, bottom), slice(left, right)), reader.chunk()))
    return insets
