"""Decoding an exactly coded tile."""

import numpy as np

from pcacodec.coders.exact.brisk import may_be_brisk
from pcacodec.coders.exact.parameters import (
    HAS_FAVOURS,
    IS_DEALT,
    SOURCE_BITS,
    SOURCES,
    builtin_parameters,
    trained_parameters,
)
from pcacodec.coders.exact.stream.favours import NO_FAVOURS, new_favours
from pcacodec.coders.exact.stream.numbers import STREAMS, Channel, new_cursor
from pcacodec.coders.exact.tile import PlaneHeader, Tile
from pcacodec.errors import DamagedFileError
from pcacodec.format.fields import Reader
from pcacodec.model import Model

_NO_SYMBOLS, _NO_TALLY = np.empty(0, np.int64), np.empty((0, 0), np.int32)


def decode_tile(
    payload: bytes | memoryview, out: np.ndarray, bound: int, model: Model | None, guide: np.ndarray | None = None
) -> None:
    """Fill the (H, W, C) uint8 or uint16 `out`. Any payload gives samples or DamagedFileError."""
    if not len(payload) or payload[0] & ~(IS_DEALT | HAS_FAVOURS) >= len(SOURCES):
        raise DamagedFileError("the file is damaged: an exactly coded tile names no known parameters")
    source = SOURCES[payload[0] & SOURCE_BITS]
    parameters = trained_parameters(model) if source == "trained" else builtin_parameters(source)
    if parameters is None:
        raise DamagedFileError("the file is damaged: an exactly coded tile needs parameters that its model lacks")
    if source == "brisk" and (payload[0] & HAS_FAVOURS or not may_be_brisk(out, bound, guide)):
        raise DamagedFileError("the file is damaged: an exactly coded tile's parameters do not suit it")
    streams, lengths = _dealt_streams(bytes(payload)) if payload[0] & IS_DEALT else (payload[1:], [len(payload) - 1])
    data, cursor = np.frombuffer(bytearray(streams) + bytes(4), np.uint8), new_cursor(lengths)
    tables = parameters.starts.copy(), parameters.counts.copy()
    channel = Channel(False, len(lengths) - 1, cursor, _NO_SYMBOLS, data, *tables, _NO_TALLY)
    tile = Tile(channel, parameters, out, bound, guide, new_favours(0) if payload[0] & HAS_FAVOURS else NO_FAVOURS)
    for index in range(out.shape[2]):
        tile.code_plane(index, tile.code_header(index, PlaneHeader()), out)


def _dealt_streams(payload: bytes) -> tuple[bytes, list[int]]:
    """The streams end to end, and their lengths."""
    reader = Reader(payload, 1)
    lengths, streams = [reader.number() for _ in range(STREAMS - 1)], reader.rest()
    if sum(lengths) > len(streams):
        raise DamagedFileError("the file is damaged: an exactly coded tile's streams are cut short")
    return streams, [*lengths, len(streams) - sum(lengths)]
