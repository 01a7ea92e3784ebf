"""Decoding an exactly coded tile."""

import numpy as np

from pcacodec.coders.exact.numbers import Channel
from pcacodec.coders.exact.parameters import SOURCES, builtin_parameters, trained_parameters
from pcacodec.coders.exact.tile import PlaneHeader, Tile
from pcacodec.errors import DamagedFileError
from pcacodec.model import Model

_NO_SYMBOLS, _NO_TALLY = np.empty(0, np.int64), np.empty((0, 0), np.int32)


def decode_tile(
    payload: bytes | memoryview, out: np.ndarray, bound: int, model: Model | None, guide: np.ndarray | None = None
) -> None:
    """Fill the (H, W, C) uint8 or uint16 `out`. Any payload gives samples or DamagedFileError."""
    if not len(payload) or payload[0] >= len(SOURCES):
        raise DamagedFileError("the file is damaged: an exactly coded tile names no known parameters")
    source = SOURCES[payload[0]]
    parameters = trained_parameters(model) if source == "trained" else builtin_parameters(source)
    if parameters is None:
        raise DamagedFileError("the file is damaged: an exactly coded tile needs parameters that its model lacks")
    data = np.frombuffer(payload, np.uint8)[1:].copy()
    tables = parameters.starts.copy(), parameters.counts.copy()
    channel = Channel(False, np.zeros(2, np.int64), _NO_SYMBOLS, data, *tables, _NO_TALLY)
    tile = Tile(channel, parameters, out, bound, guide)
    for index in range(out.shape[2]):
        tile.code_plane(index, tile.code_header(index, PlaneHeader()), out)
