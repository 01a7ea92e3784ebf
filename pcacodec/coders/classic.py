"""The classic coder: one network, bits in proportion to log variance, fixed-length codes (docs/format-classic.md)."""

from collections.abc import Sequence

import numpy as np

from pcacodec.coders import classic_layout as layout
from pcacodec.coders.classic_layout import Header, Network
from pcacodec.errors import DamagedFileError, PcaCodecError, TargetError
from pcacodec.model import Model

_OUTPUT_UNIT = 2**layout.OUTPUT_FRACTION_BITS
_SUM_UNIT = _OUTPUT_UNIT * 2**layout.WEIGHT_FRACTION_BITS


def encode_tile(samples: np.ndarray, budget: int, model: Model, decoded: np.ndarray | None = None) -> bytes:
    """Code (H, W, C) samples in at most `budget` bytes. Fills `decoded`, if given, with what the decoder will give."""
    if budget < (smallest := smallest_size(samples.shape, model)):
        raise TargetError(f"a classic tile of this size needs at least {smallest} bytes, not {budget}")
    network = model.derived(layout.unpack_model)
    outputs = network.analysis.T @ (to_blocks(samples, network.block, network.channels) - network.mean).T
    variances = outputs.var(axis=1, dtype=np.float64)
    bits = _bits_within(budget, variances, blocks=outputs.shape[1])
    outputs = outputs[: len(bits)] * np.float32(_OUTPUT_UNIT)
    header = Header(variances, bits, *_best_quantizers(outputs, bits))
    codes = _quantize(outputs - header.centres[:, None], header.half_steps, bits).astype(np.int64)
    if decoded is not None:
        _reconstruct(codes, header, network, decoded)
    return layout.write_header(header) + _pack(codes, bits)


def decode_tile(payload: bytes | memoryview, out: np.ndarray, model: Model) -> None:
    """Fill the (H, W, C) array `out`."""
    network, header = model.derived(layout.unpack_model), layout.read_header(payload)
    blocks = _count_blocks(out.shape, network)
    start = layout.header_size(len(header.variances), len(header.bits))
    if len(header.variances) != len(network.synthesis) or len(payload) != start - (-blocks * header.bits.sum() // 8):
        raise DamagedFileError("the file is damaged: a classic tile does not fit its header or its model")
    _reconstruct(_unpack(payload[start:], header.bits, blocks), header, network, out)


def smallest_size(shape: Sequence[int], model: Model) -> int:
    """The bytes of an (H, W, C) tile at one bit a block."""
    network = model.derived(layout.unpack_model)
    return layout.header_size(len(network.synthesis), 1) - (-_count_blocks(shape, network) // 8)


def allocate_bits(variances: np.ndarray, total: int) -> np.ndarray:
    """Whole numbers near log2(variance) / 2 + constant, none negative, that sum to `total`."""
    return np.bincount(_order_of_bits(variances)[:total], minlength=len(variances))


def _order_of_bits(variances: np.ndarray) -> np.ndarray:
    """The output that each further bit goes to: the one with the most error left, of which a bit leaves a quarter."""
    errors = np.maximum(variances, 2.0**-16)[:, None] * 0.25 ** np.arange(layout.MOST_BITS)
    return np.argsort(-errors, axis=None, kind="stable") // layout.MOST_BITS


def _bits_within(budget: int, variances: np.ndarray, blocks: int) -> np.ndarray:
    """The bits of the first K outputs, where K is as large as the allocation wants and the header's share allows."""
    coded = np.maximum.accumulate(_order_of_bits(variances)) + 1  # after each further bit
    sizes = layout.header_size(len(variances), coded) + np.arange(1, len(coded) + 1) * blocks / 8
    count = int(coded[sizes <= budget].max(initial=1))
    return allocate_bits(variances[:count], (budget - layout.header_size(len(variances), count)) * 8 // blocks)


def can_code(channels: int, model_channels: int) -> bool:
    """A grey model codes each channel by itself, and any model codes a grey image as equal channels."""
    return channels == model_channels or 1 in (channels, model_channels)


def _count_blocks(shape: Sequence[int], network: Network) -> int:
    height, width, channels = shape
    if not can_code(channels, network.channels):
        raise PcaCodecError(
            f"this classic model is for images of {network.channels} channels, or grey ones, and the image has "
            f"{channels}: train a model on images like it, or use the built-in one"
        )
    return -(-height // network.block) * -(-width // network.block) * max(1, channels // network.channels)


def to_blocks(samples: np.ndarray, block: int, channels: int) -> np.ndarray:
    """(H, W, C) samples as rows of block x block x `channels` inputs. Repeated edges fill the last blocks."""
    if samples.shape[0] % block or samples.shape[1] % block:
        samples = np.pad(samples, [(0, -samples.shape[0] % block), (0, -samples.shape[1] % block), (0, 0)], "edge")
    if samples.shape[2] < channels:
        samples = samples.repeat(channels, axis=2)
    grid = samples.reshape(samples.shape[0] // block, block, samples.shape[1] // block, block, -1, channels)
    return grid.transpose(0, 2, 4, 1, 3, 5).reshape(-1, block * block * channels)


def _from_blocks(blocks: np.ndarray, network: Network, out: np.ndarray) -> None:
    (height, width, channels), block = out.shape, network.block
    rows, columns = -(-height // block), -(-width // block)
    grid = blocks.reshape(rows, columns, -1, block, block, network.channels).transpose(0, 3, 1, 4, 2, 5)
    samples = grid.reshape(rows * block, columns * block, -1)[:height, :width]
    if channels < network.channels:
        samples = (samples.sum(axis=2, keepdims=True, dtype=np.uint32) + network.channels // 2) // network.channels
    out[:] = samples


def _quantize(centred: np.ndarray, half_steps: np.ndarray, bits: np.ndarray) -> np.ndarray:
    """The codes of (K, blocks) values: 2**bits equal cells about 0, the outer two taking all that lies beyond."""
    levels, half_steps = ((2.0**bits)[:, None].astype(centred.dtype), half_steps[:, None].astype(centred.dtype))
    codes = centred / (2 * half_steps) + levels / 2
    return np.clip(np.floor(codes, out=codes), 0, levels - 1, out=codes)


def _best_quantizers(outputs: np.ndarray, bits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each output's half step and centre: its mean, and the step of least error by a search from coarse to fine."""
    centres = layout.storable_centres(outputs.mean(axis=1, dtype=np.float64))
    centred = outputs - centres[:, None].astype(np.float32 if bits.max() <= 16 else np.float64)
    top_codes = (2.0**bits - 1)[:, None].astype(centred.dtype)

    def error(half_steps: np.ndarray) -> np.ndarray:
        errors = (2 * _quantize(centred, half_steps, bits) - top_codes) * half_steps[:, None].astype(centred.dtype)
        errors -= centred
        return np.einsum("kb,kb->k", errors, errors)

    best = layout.storable_half_steps(1.02 * np.abs(centred).max(axis=1) / 2.0**bits + 1)  # clips nothing
    least = error(best)
    for octaves in (-2, -2, -1, 1, -1 / 2, 1 / 2, -1 / 4, 1 / 4, -1 / 8, 1 / 8):
        trial = layout.storable_half_steps(best * 2.0**octaves)
        trial_error = error(trial)
        best, least = np.where(trial_error < least, trial, best), np.minimum(trial_error, least)
    return best, centres


def _reconstruct(codes: np.ndarray, header: Header, network: Network, out: np.ndarray) -> None:
    """Whole numbers throughout: those in float64 are too small to round, so any order of summing gives the same."""
    half_steps = np.minimum(header.half_steps, layout.LARGEST_OUTPUT)
    outputs = header.centres[:, None] + (2 * codes + 1 - (1 << header.bits)[:, None]) * half_steps[:, None]
    outputs = np.clip(outputs, -layout.LARGEST_OUTPUT, layout.LARGEST_OUTPUT).astype(np.float64)
    sums = outputs.T @ network.synthesis[: len(outputs)]
    sums += np.rint(network.mean.astype(np.float64) * _SUM_UNIT) + _SUM_UNIT // 2
    sums *= 1 / _SUM_UNIT
    _from_blocks(np.clip(sums, 0, np.iinfo(out.dtype).max, out=sums).astype(out.dtype), network, out)


def _bit_places(bits: np.ndarray) -> list[tuple[int, int]]:
    """For each bit of a block's code, in order: its output, and its place in that output's code."""
    return [(output, place) for output, count in enumerate(bits.tolist()) for place in reversed(range(count))]


def _pack(codes: np.ndarray, bits: np.ndarray) -> bytes:
    planes = [(codes[output] >> place).astype(np.uint8) & 1 for output, place in _bit_places(bits)]
    return np.packbits(np.array(planes).T.ravel()).tobytes()


def _unpack(data: bytes | memoryview, bits: np.ndarray, blocks: int) -> np.ndarray:
    places = _bit_places(bits)
    planes = np.unpackbits(np.frombuffer(data, np.uint8), count=blocks * len(places)).reshape(blocks, len(places)).T
    codes = np.zeros((len(bits), blocks), np.int64)
    for plane, (output, place) in zip(planes, places, strict=True):
        codes[output] |= plane.astype(np.int64) << place
    return codes
