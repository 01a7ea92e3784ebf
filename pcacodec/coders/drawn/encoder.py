"""Encoding a drawn tile."""

from collections.abc import Callable

import numpy as np

from pcacodec.coders.drawn.canvas import CANVASES, Prior, builtin_prior, clear, copy_bytes
from pcacodec.coders.drawn.decisions import Stream
from pcacodec.coders.drawn.decoder import Window
from pcacodec.coders.drawn.insets import find_insets
from pcacodec.coders.drawn.rows import MOST_DECISIONS, code_pixels
from pcacodec.format.fields import chunk, number
from pcacodec.image.samples import working_copy
from pcacodec.kernels.entropy import pack
from pcacodec.kernels.records import Record

# For each byte of a tile. With two, it decodes no slower than it would from the exact coder.
_DECISIONS = {"default": 2, "best": 6}
_NO_DATA = np.empty(0, np.uint8)


def encode_tile(
    codes: np.ndarray, effort: str, is_photo: Callable[[np.ndarray], bool], with_insets: bool
) -> bytes | None:
    """Code contiguous (H, W, C) uint8 or uint16 codes that `fit`. None if too little of them is drawn.

    `is_photo` has the last word on each part that might be an inset.
    """
    height, width, _ = codes.shape
    canvas = CANVASES.take()
    lay_out(canvas, codes, builtin_prior())
    windows = [window for window in find_insets(canvas, height, width) if is_photo(codes[window])]
    covered = sum(codes[window].size for window in windows)
    source = canvas["source"][canvas["first"] : canvas["end"]].reshape(height, width)
    for rows, columns in windows:  # what lies under an inset is never seen, so it is made cheap
        source[rows, columns] = source[max(rows.start - 1, 0), max(columns.start - 1, 0)]
    stream = (
        None if covered > 0.9 * codes.size * with_insets else write_pixels(canvas, _DECISIONS[effort] * codes.nbytes)
    )
    CANVASES.give_back(canvas)
    if stream is None or len(stream) < covered // 500:  # a photo on a plain background is all the exact coder's
        return None
    return b"".join([bytes([len(windows)]), *(_inset(codes, window, effort) for window in windows), stream])


def lay_out(canvas: Record, codes: np.ndarray, prior: Prior) -> None:
    clear(canvas, codes, prior, writing=True)
    copy_bytes(canvas, working_copy(codes).reshape(-1).view(np.uint8))


def write_pixels(canvas: Record, most_decisions: int) -> bytes | None:
    symbols = np.empty(most_decisions + MOST_DECISIONS * int(canvas["width"]), np.int64)
    is_whole = code_pixels(canvas, Stream(symbols, _NO_DATA))
    return pack(symbols[: canvas["position"]]).tobytes() if is_whole else None


def _inset(codes: np.ndarray, window: Window, effort: str) -> bytes:
    from pcacodec.coders.exact import encoder as exact

    edges = (edge for span in window for edge in (span.start, span.stop))
    return b"".join(map(number, edges)) + chunk(exact.encode_tile(codes[window], 0, effort, None))
