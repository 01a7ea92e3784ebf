"""Encoding a tile exactly, or to within a bound."""

import numpy as np

from pcacodec.coders.exact.fit import choose_predictor
from pcacodec.coders.exact.grid import MIDDLE, TAPS, values_of
from pcacodec.coders.exact.levels import choose_levels
from pcacodec.coders.exact.numbers import Channel
from pcacodec.coders.exact.parameters import SOURCES, Parameters, builtin_parameters, trained_parameters
from pcacodec.coders.exact.tile import PlaneHeader, Tile
from pcacodec.kernels.entropy import pack
from pcacodec.model import PICTURE, Model

_FITTED = {"fast": 8192, "default": 32768, "best": 131072}  # the most samples to which a predictor is fitted
_GUIDED_THRIFT = 3  # the fit takes that much longer a sample with a guide's taps
_NO_DATA = np.empty(0, np.uint8)


def encode_tile(
    samples: np.ndarray,
    bound: int,
    effort: str,
    model: Model | None,
    decoded: np.ndarray | None = None,
    guide: np.ndarray | None = None,
) -> bytes:
    """Code (H, W, C) uint8 or uint16 samples so that none is off by more than `bound`.

    `decoded`, if given, is filled with what the decoder will give. A `guide` has the shape and type of the samples.
    """
    trained, sources = trained_parameters(model), {}
    was_guided = model is not None and PICTURE in model.arrays  # in training
    if (
        trained is not None
        and was_guided == (guide is not None)
        and trained.kind == (samples.shape[2], samples.itemsize)
    ):
        sources["trained"] = trained
    if effort == "best" or not sources:
        builtin = effort if guide is None else f"guided-{effort}"
        sources[builtin] = builtin_parameters(builtin)
    smallest = b""
    for source, parameters in sources.items():
        out = np.empty_like(samples) if smallest and decoded is not None else decoded
        payload = bytes([SOURCES.index(source)]) + encode_with(parameters, samples, bound, effort, out, guide)
        if not smallest or len(payload) < len(smallest):
            smallest = payload
            if decoded is not None and out is not decoded:
                decoded[:] = out
    return smallest


def encode_with(
    parameters: Parameters,
    samples: np.ndarray,
    bound: int,
    effort: str,
    decoded: np.ndarray | None = None,
    guide: np.ndarray | None = None,
) -> bytes:
    """A payload without its first byte."""
    tile = open_tile(parameters, samples, bound, guide)
    for index in range(samples.shape[2]):
        tile.code_plane(index, write_header(tile, samples, index, effort), decoded)
    return pack(tile.channel.symbols[: tile.channel.cursor[1]]).tobytes()


def open_tile(parameters: Parameters, samples: np.ndarray, bound: int, guide: np.ndarray | None = None) -> Tile:
    # A sample takes at most a flag, a residual and a level. Pages that stay untouched take no memory.
    symbols = np.empty(3 * samples.size + (TAPS + 8) * samples.shape[2], np.int64)
    tables = parameters.starts.copy(), parameters.counts.copy(), np.zeros_like(parameters.counts)
    channel = Channel(True, np.zeros(2, np.int64), symbols, _NO_DATA, *tables)
    return Tile(channel, parameters, samples, min(bound, 65535), guide)


def write_header(tile: Tile, samples: np.ndarray, index: int, effort: str) -> PlaneHeader:
    """Put channel `index` in the tile's view, choose how to code it, and write that."""
    channel = samples[:, :, index].astype(np.uint16)
    if index and all(np.array_equal(channel[rows], samples[rows, :, index - 1]) for rows in (0, slice(None))):
        return tile.code_header(index, PlaneHeader(stride=0))
    header, values = choose_levels(channel, tile.bound)
    if header.has_plane:
        tile.lay_guide(index, header)
        values_of(tile.view)[:] = (values ^ MIDDLE).view(np.int16)
        default = tile.parameters.predictor(index)
        choose_predictor(
            tile.view,
            header,
            header.bound(tile.bound),
            default,
            _FITTED[effort] // (_GUIDED_THRIFT if tile.has_guide else 1),
        )
    return tile.code_header(index, header)
