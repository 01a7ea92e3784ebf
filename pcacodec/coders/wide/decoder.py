"""Decoding a tile of wide numbers."""

import numpy as np

from pcacodec.coders.wide.header import HEADER_SIZE
from pcacodec.coders.wide.relief import node_shape, resampled
from pcacodec.coders.wide.samples import NO_GUIDE, code_tile
from pcacodec.coders.wide.stream import stream_for_reading
from pcacodec.format.fields import Reader


def decode_tile(payload: bytes, out: np.ndarray, guide: np.ndarray | None = None) -> None:
    """Fill the (H, W, C) float64 `out`. Any payload gives numbers and gaps, or DamagedFileError."""
    headers = np.zeros((out.shape[2], HEADER_SIZE))
    code_tile(tuple(stream_for_reading(payload)), headers, out, NO_GUIDE if guide is None else guide)


def decode_with_relief(payload: bytes, out: np.ndarray, spread: int, guide: np.ndarray | None) -> None:
    """As `decode_tile`, for a payload that begins with nodes. Only they have the guide."""
    reader, nodes = Reader(payload), np.empty(node_shape(out.shape, spread))
    decode_tile(reader.chunk(), nodes, None if guide is None else resampled(guide, nodes.shape))
    decode_tile(reader.rest(), out)
    out += resampled(nodes, out.shape)
