"""Encoding a classic tile: bits for each output, and a quantizer to spend them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pcacodec.coders.classic import layout
from pcacodec.coders.classic.blocks import count_blocks, to_blocks
from pcacodec.coders.classic.decoder import bit_places, reconstruct
from pcacodec.coders.classic.layout import ClassicHeader
from pcacodec.errors import TargetError
from pcacodec.model import Model

_OUTPUT_UNIT = 2**layout.OUTPUT_FRACTION_BITS


class _Quantized(NamedTuple):
    codes: np.ndarray
    squared_errors: np.ndarray  # of each output


def encode_tile(samples: np.ndarray, budget: int, model: Model, decoded: np.ndarray | None = None) -> bytes:
    """Code (H, W, C) samples in at most `budget` bytes. Fills `decoded`, if given, with what the decoder will give."""
    if budget < (smallest := smallest_size(samples.shape, model)):
        raise TargetError(f"a classic tile of this size needs at least {smallest} bytes, not {budget}")
    network = model.derived(layout.unpack_model)
    outputs = network.analysis.T @ (to_blocks(samples, network.block, network.channels) - network.mean).T
    variances = outputs.var(axis=1, dtype=np.float64)
    bits = bits_within(budget, variances, blocks=outputs.shape[1])
    outputs = outputs[: len(bits)].astype(np.float32 if bits.max() <= 16 else np.float64) * _OUTPUT_UNIT
    header = ClassicHeader(variances, bits, *_best_quantizers(outputs, bits))
    codes = _quantize(outputs, bits, header.half_steps, header.centres).codes.astype(np.int64)
    if decoded is not None:
        reconstruct(codes, header, network, decoded)
    return layout.write_header(header) + _pack(codes, bits)


def smallest_size(shape: Sequence[int], model: Model) -> int:
    """The bytes of an (H, W, C) tile at one bit a block."""
    network = model.derived(layout.unpack_model)
    return layout.header_size(len(network.synthesis), 1) - (-count_blocks(shape, network) // 8)


def allocate_bits(variances: np.ndarray, total: int) -> np.ndarray:
    """Whole numbers near log2(variance) / 2 + constant, none negative, that sum to `total`."""
    return np.bincount(_order_of_bits(variances)[:total], minlength=len(variances))


def _order_of_bits(variances: np.ndarray) -> np.ndarray:
    """The output that each further bit goes to: the one with the most error left, of which a bit leaves a quarter."""
    errors = np.maximum(variances, 2.0**-16)[:, None] * 0.25 ** np.arange(layout.MOST_BITS)
    return np.argsort(-errors, axis=None, kind="stable") // layout.MOST_BITS


def bits_within(budget: int, variances: np.ndarray, blocks: int) -> np.ndarray:
    """The bits of the first K outputs, where K is as large as the allocation wants and the header's share allows."""
    coded = np.maximum.accumulate(_order_of_bits(variances)) + 1  # after each further bit
    sizes = layout.header_size(len(variances), coded) + np.arange(1, len(coded) + 1) * blocks / 8
    count = int(coded[sizes <= budget].max(initial=1))
    return allocate_bits(variances[:count], (budget - layout.header_size(len(variances), count)) * 8 // blocks)


def _quantize(outputs: np.ndarray, bits: np.ndarray, half_steps: np.ndarray, centres: np.ndarray) -> _Quantized:
    """(K, blocks) outputs in 2**bits equal cells about each centre, the outer two taking all that lies beyond."""
    top_codes = (2.0**bits - 1)[:, None].astype(outputs.dtype)
    steps = outputs - (centres - (2.0**bits - 1) * half_steps)[:, None].astype(outputs.dtype)  # above the lowest level
    steps *= (0.5 / half_steps)[:, None].astype(outputs.dtype)
    codes = np.clip(np.rint(steps), 0, top_codes)
    steps -= codes
    return _Quantized(codes, np.einsum("kb,kb->k", steps, steps) * (2.0 * half_steps) ** 2)


def _best_quantizers(outputs: np.ndarray, bits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each output's half step and centre, with the step of least error by a search from coarse to fine.

    One level lies at the output's median, which is what flat blocks give: between two levels, each of them would
    show the mask. The levels are even in number, so the centre is half a step from it, toward the heavier tail.
    """
    medians = np.partition(outputs, middle := outputs.shape[1] // 2)[:, middle]
    spread = outputs - medians[:, None]
    sides = np.where(np.einsum("kb,kb->k", spread, np.abs(spread)) < 0, -1, 1) * (bits > 0)

    def centres(half_steps: np.ndarray) -> np.ndarray:
        return layout.storable_centres(medians + sides * half_steps)

    def error(half_steps: np.ndarray) -> np.ndarray:
        return _quantize(outputs, bits, half_steps, centres(half_steps)).squared_errors

    reach = np.abs(spread).max(axis=1) + np.abs(medians - layout.storable_centres(medians))
    best = layout.storable_half_steps(1.02 * reach / np.maximum(2.0**bits - 1, 1) + 1)  # clips nothing
    least = error(best)
    for octaves in (-2, -2, -1, 1, -1 / 2, 1 / 2, -1 / 4, 1 / 4, -1 / 8, 1 / 8):
        trial = layout.storable_half_steps(best * 2.0**octaves)
        trial_error = error(trial)
        best, least = np.where(trial_error < least, trial, best), np.minimum(trial_error, least)
    return best, centres(best)


def _pack(codes: np.ndarray, bits: np.ndarray) -> bytes:
    planes = [(codes[output] >> place).astype(np.uint8) & 1 for output, place in bit_places(bits)]
    return np.packbits(np.array(planes).T.ravel()).tobytes()
