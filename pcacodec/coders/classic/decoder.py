"""Decoding a classic tile: masks times outputs, in whole numbers."""

import numpy as np

from pcacodec.coders.classic import layout
from pcacodec.coders.classic.blocks import count_blocks, from_blocks
from pcacodec.coders.classic.layout import ClassicHeader, ClassicNetwork
from pcacodec.errors import DamagedFileError
from pcacodec.model import Model

_SUM_UNIT = 2 ** (layout.OUTPUT_FRACTION_BITS + layout.WEIGHT_FRACTION_BITS)


def decode_tile(payload: bytes | memoryview, out: np.ndarray, model: Model) -> None:
    """Fill the (H, W, C) array `out`."""
    network, header = model.derived(layout.unpack_model), layout.read_header(payload)
    blocks = count_blocks(out.shape, network)
    start = layout.header_size(len(header.variances), len(header.bits))
    if len(header.variances) != len(network.synthesis) or len(payload) != start - (-blocks * header.bits.sum() // 8):
        raise DamagedFileError("the file is damaged: a classic tile does not fit its header or its model")
    reconstruct(_unpack(payload[start:], header.bits, blocks), header, network, out)


def reconstruct(codes: np.ndarray, header: ClassicHeader, network: ClassicNetwork, out: np.ndarray) -> None:
    """Whole numbers throughout: those in float64 are too small to round, so any order of summing gives the same."""
    half_steps = np.minimum(header.half_steps, layout.LARGEST_OUTPUT)
    outputs = header.centres[:, None] + (2 * codes + 1 - (1 << header.bits)[:, None]) * half_steps[:, None]
    outputs = np.clip(outputs, -layout.LARGEST_OUTPUT, layout.LARGEST_OUTPUT).astype(np.float64)
    sums = outputs.T @ network.synthesis[: len(outputs)]
    sums += np.rint(network.mean.astype(np.float64) * _SUM_UNIT) + _SUM_UNIT // 2
    sums *= 1 / _SUM_UNIT
    from_blocks(np.clip(sums, 0, np.iinfo(out.dtype).max, out=sums).astype(out.dtype), network, out)


def bit_places(bits: np.ndarray) -> list[tuple[int, int]]:
    """For each bit of a block's code, in order: its output, and its place in that output's code."""
    return [(output, place) for output, count in enumerate(bits.tolist()) for place in reversed(range(count))]


def _unpack(data: bytes | memoryview, bits: np.ndarray, blocks: int) -> np.ndarray:
    places = bit_places(bits)
    planes = np.unpackbits(np.frombuffer(data, np.uint8), count=blocks * len(places)).reshape(blocks, len(places)).T
    codes = np.zeros((len(bits), blocks), np.int64)
    for plane, (output, place) in zip(planes, places, strict=True):
        codes[output] |= plane.astype(np.int64) << place
    return codes
