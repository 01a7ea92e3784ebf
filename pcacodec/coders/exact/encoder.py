"""Encoding a tile exactly, or to within a bound."""

from typing import TYPE_CHECKING

import numpy as np

from pcacodec.coders.exact.fit import choose_predictor
from pcacodec.coders.exact.grid import MIDDLE, TAPS, values_of
from pcacodec.coders.exact.levels import choose_levels
from pcacodec.coders.exact.numbers import Channel
from pcacodec.coders.exact.parameters import SOURCES, Parameters, builtin_parameters, trained_parameters
from pcacodec.coders.exact.tile import Header, Tile
from pcacodec.kernels.entropy import pack

if TYPE_CHECKING:
    from pcacodec.model import Model

_FITS = {"fast": (4096, 1), "default": (16384, 2), "best": (65536, 3)}  # samples and rounds for each predictor
_NO_DATA = np.empty(0, np.uint8)


def encode_tile(
    samples: np.ndarray, bound: int, effort: str, model: "Model | None", decoded: np.ndarray | None = None
) -> bytes:
    """Code (H, W, C) uint8 or uint16 samples so that none is off by more than `bound`.

    `decoded`, if given, is filled with what the decoder will give.
    """
    trained = trained_parameters(model)
    if trained is not None and trained.kind == (samples.shape[2], samples.itemsize):
        return bytes([SOURCES.index("trained")]) + encode_with(trained, samples, bound, effort, decoded)
    return bytes([SOURCES.index(effort)]) + encode_with(builtin_parameters(effort), samples, bound, effort, decoded)


def encode_with(
    parameters: Parameters, samples: np.ndarray, bound: int, effort: str, decoded: np.ndarray | None = None
) -> bytes:
    """A payload without its first byte."""
    tile = open_tile(parameters, samples, bound)
    for index in range(samples.shape[2]):
        tile.code_plane(index, write_header(tile, samples, index, effort), decoded)
    return pack(tile.channel.symbols[: tile.channel.cursor[1]]).tobytes()


def open_tile(parameters: Parameters, samples: np.ndarray, bound: int) -> Tile:
    # A sample takes at most a flag, a residual and a level. Pages that stay untouched take no memory.
    symbols = np.empty(3 * samples.size + (TAPS + 8) * samples.shape[2], np.int64)
    tables = parameters.starts.copy(), parameters.counts.copy(), np.zeros_like(parameters.counts)
    channel = Channel(True, np.zeros(2, np.int64), symbols, _NO_DATA, *tables)
    return Tile(channel, parameters, samples, min(bound, 65535))


def write_header(tile: Tile, samples: np.ndarray, index: int, effort: str) -> Header:
    """Put channel `index` in the tile's view, choose how to code it, and write that."""
    header, values = choose_levels(samples[:, :, index].astype(np.uint16), tile.bound)
    if header.levels.size != 1:
        values_of(tile.view)[:] = (values ^ MIDDLE).view(np.int16)
        default = tile.parameters.predictor(index)
        choose_predictor(tile.view, header, header.bound(tile.bound), default, *_FITS[effort])
    return tile.code_header(header)
