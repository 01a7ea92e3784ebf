"""Decoding a tile of wide numbers."""

import numpy as np

from pcacodec.coders.wide.header import HEADER_SIZE
from pcacodec.coders.wide.samples import NO_GUIDE, code_tile
from pcacodec.coders.wide.stream import stream_for_reading


def decode_tile(payload: bytes, out: np.ndarray, guide: np.ndarray | None = None) -> None:
    """Fill the (H, W, C) float64 `out`. Any payload gives numbers and gaps, or DamagedFileError."""
    headers = np.zeros((out.shape[2], HEADER_SIZE))
    code_tile(tuple(stream_for_reading(payload)), headers, out, NO_GUIDE if guide is None else guide)
