"""Encoding a tile exactly, or to within a bound."""

import numpy as np

from pcacodec.coders.exact.brisk import COARSER, may_be_brisk
from pcacodec.coders.exact.grid import MIDDLE, TAPS, values_of
from pcacodec.coders.exact.parameters import (
    HAS_FAVOURS,
    IS_DEALT,
    SOURCES,
    BriskParameters,
    Parameters,
    builtin_parameters,
    trained_parameters,
)
from pcacodec.coders.exact.search.fit import choose_predictor
from pcacodec.coders.exact.search.levels import choose_levels
from pcacodec.coders.exact.stream.favours import new_favours
from pcacodec.coders.exact.stream.numbers import STREAMS, Channel, new_cursor
from pcacodec.coders.exact.tile import PlaneHeader, Tile
from pcacodec.format.fields import number
from pcacodec.kernels.entropy import pack
from pcacodec.model import PICTURE, Model

_FITTED = {"fast": 16384, "default": 32768, "best": 131072}  # the most samples to which a predictor is fitted
_GUIDED_THRIFT = 3  # the fit takes that much longer a sample with a guide's taps
_DEALT_BYTES = 1 << 16  # several streams cost about 12 bytes more than one
_FAVOURED_SAMPLES = 1 << 13  # fewer do not repay the setting up of the tables
_LEAST_FAVOUR = 0.005  # bits a sample, for which it is worth decoding more slowly
_BRISK_SAMPLES = 1 << 14  # on a smaller tile, time goes elsewhere, and its edges matter more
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
        if builtin == "fast" and samples.size >= _BRISK_SAMPLES and may_be_brisk(samples, bound, guide):
            builtin = "brisk"
        sources[builtin] = builtin_parameters(builtin)
    smallest = b""
    for source, parameters in sources.items():
        out = np.empty_like(samples) if smallest and decoded is not None else decoded
        flags, streams = encode_with(parameters, samples, bound, effort, out, guide)
        payload = bytes([SOURCES.index(source) | flags]) + streams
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
) -> tuple[int, bytes]:
    """The flags of a payload's first byte, and the rest of it."""
    tile = open_tile(parameters, samples, bound, guide)
    is_colour = samples.shape[2] in (3, 4) and samples.itemsize == 1 and samples.size >= _FAVOURED_SAMPLES
    if effort == "best" and is_colour and not bound and guide is None:
        tile.favours = new_favours(len(tile.channel.symbols))
    for index in range(samples.shape[2]):
        tile.code_plane(index, write_header(tile, samples, index, effort), decoded)
    symbols, favoured = (both[: tile.channel.cursor[0]] for both in (tile.channel.symbols, tile.favours.symbols))
    if _favours_pay(symbols, favoured):
        flags, streams = _pack(np.where(favoured, favoured, symbols))
        return flags | HAS_FAVOURS, streams
    return _pack(symbols)


def _favours_pay(symbols: np.ndarray, favoured: np.ndarray) -> bool:
    if not len(changed := np.flatnonzero(favoured[::7]) * 7):
        return False
    plain_width, favoured_width = (both[changed] >> 16 & 0xFFFF for both in (symbols, favoured))
    return bool(np.log2(favoured_width / plain_width).mean() > _LEAST_FAVOUR)


def _pack(symbols: np.ndarray) -> tuple[int, bytes]:
    """One stream, or several if they cost next to nothing more."""
    if 4 * len(symbols) < _DEALT_BYTES or STREAMS * len(first := pack(symbols[::STREAMS].copy())) < _DEALT_BYTES:
        return 0, pack(symbols).tobytes()
    streams = [first, *(pack(symbols[stream::STREAMS].copy()) for stream in range(1, STREAMS))]
    return IS_DEALT, b"".join([*(number(len(stream)) for stream in streams[:-1]), *map(bytes, streams)])


def open_tile(parameters: Parameters, samples: np.ndarray, bound: int, guide: np.ndarray | None = None) -> Tile:
    # A sample takes at most a flag, a residual and a level. Pages that stay untouched take no memory.
    symbols = np.empty(3 * samples.size + (TAPS + 8) * samples.shape[2], np.int64)
    tables = parameters.starts.copy(), parameters.counts.copy(), np.zeros_like(parameters.counts)
    channel = Channel(True, 0, new_cursor(), symbols, _NO_DATA, *tables)
    return Tile(channel, parameters, samples, min(bound, 65535), guide)


def write_header(tile: Tile, samples: np.ndarray, index: int, effort: str) -> PlaneHeader:
    """Put channel `index` in the tile's view, choose how to code it, and write that."""
    channel = samples[:, :, index].astype(np.uint16, order="C")
    if index and channel[0, 0] == samples[0, 0, index - 1] and np.array_equal(channel, samples[:, :, index - 1]):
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
            COARSER if isinstance(tile.parameters, BriskParameters) else 0,
        )
    return tile.code_header(index, header)
