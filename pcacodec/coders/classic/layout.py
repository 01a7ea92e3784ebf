"""What a classic model and a classic tile's header hold (docs/format/classic.md)."""

import struct
from typing import Any, NamedTuple

import numpy as np

from pcacodec.errors import DamagedFileError
from pcacodec.model import Model
from pcacodec.model.arrays import checked, require

SMALLEST_BLOCK, LARGEST_BLOCK = 2, 32
MOST_INPUTS = 16384
MOST_BITS = 31
OUTPUT_FRACTION_BITS = 4
WEIGHT_FRACTION_BITS = 18
# Outputs within 2**27 times a column of weights that sums to at most 2**25 stay below 2**53: exact in float64.
LARGEST_OUTPUT = 2**27
_LARGEST_COLUMN = 2**25
_SMALLEST_SCALE = 2**-24

_COUNTS = struct.Struct("<HH")
_STEP_MANTISSA_BITS, _CENTRE_MANTISSA_BITS = 6, 12


class ClassicNetwork(NamedTuple):
    """A classic model, checked and unpacked."""

    block: int
    channels: int
    mean: np.ndarray  # (N,) float32
    analysis: np.ndarray  # (N, M) float32: outputs = (inputs - mean) @ analysis
    synthesis: np.ndarray  # (M, N) whole numbers in float64, with WEIGHT_FRACTION_BITS


class ClassicHeader(NamedTuple):
    """A tile's header. All M outputs have a variance; only the first K have the rest, and are coded."""

    variances: np.ndarray
    bits: np.ndarray
    half_steps: np.ndarray  # with OUTPUT_FRACTION_BITS, as are the centres
    centres: np.ndarray


def model_arrays(
    block: int, mean: np.ndarray, scale: np.ndarray, masks: np.ndarray, variances: np.ndarray
) -> dict[str, np.ndarray]:
    """The arrays of a model whose outputs are ((inputs - mean) / scale) @ masks.T."""
    largest = scale.max()  # moved into the outputs, which then have the samples' unit
    scale = np.maximum(scale / largest, _SMALLEST_SCALE)
    floats = {"mean": mean, "scale": scale, "masks": masks, "variances": variances * largest**2}
    arrays = {f"classic.{name}": array.astype(np.float32) for name, array in floats.items()}
    return arrays | {"classic.block": np.array([block, len(mean) // block**2], np.uint16)}


def unpack_model(model: Model) -> ClassicNetwork:
    """Call it as `model.derived(unpack_model)`."""
    block, channels = checked(model.arrays, "classic.block", "u2", 2).tolist()
    inputs = block * block * channels
    require(SMALLEST_BLOCK <= block <= LARGEST_BLOCK and inputs <= MOST_INPUTS, "its blocks are of an invalid size")
    mean, scale = (checked(model.arrays, f"classic.{name}", "f4", inputs) for name in ("mean", "scale"))
    masks = checked(model.arrays, "classic.masks", "f4", range(1, inputs + 1), inputs)
    variances = checked(model.arrays, "classic.variances", "f4", len(masks))
    in_range = (mean >= 0) & (mean <= 65535) & (scale >= _SMALLEST_SCALE) & (scale <= 1) & (np.abs(masks) <= 2)
    require(in_range.all() and np.isfinite(variances).all(), "a value of classic.* is out of range")
    synthesis = np.rint(masks.astype(np.float64) * scale * 2.0**WEIGHT_FRACTION_BITS)
    require(np.abs(synthesis).sum(axis=0).max() <= _LARGEST_COLUMN, "its classic.masks are too large")
    return ClassicNetwork(block, channels, mean, (masks / scale).T, synthesis)


def header_size(outputs: int, coded: Any) -> Any:
    """Bytes, for a count of coded outputs or an array of counts."""
    return _COUNTS.size + outputs + 4 * coded


def storable_half_steps(half_steps: np.ndarray) -> np.ndarray:
    """The nearest values that a header can hold."""
    mantissas, exponents = _split(np.maximum(half_steps, 1), _STEP_MANTISSA_BITS, 31)
    return mantissas << exponents


def storable_centres(centres: np.ndarray) -> np.ndarray:
    """The nearest values that a header can hold."""
    mantissas, exponents = _split(centres, _CENTRE_MANTISSA_BITS - 1, 15)
    return mantissas << exponents


def _split(values: np.ndarray, magnitude_bits: int, largest_exponent: int) -> tuple[np.ndarray, np.ndarray]:
    exponents = np.clip(np.frexp(values)[1] - magnitude_bits, 0, largest_exponent).astype(np.int64)
    limit = 2**magnitude_bits - 1
    return np.clip(np.rint(values / 2.0**exponents), -limit, limit).astype(np.int64), exponents


def write_header(header: ClassicHeader) -> bytes:
    variance_codes = np.clip(np.rint(4 * np.log2(np.maximum(header.variances, 2.0**-16))) + 64, 0, 255)
    step, step_exponent = _split(header.half_steps, _STEP_MANTISSA_BITS, 31)
    centre, centre_exponent = _split(header.centres, _CENTRE_MANTISSA_BITS - 1, 15)
    quantizers = centre << 20 | centre_exponent << 16 | step << 10 | step_exponent << 5 | header.bits
    counts = _COUNTS.pack(len(variance_codes), len(quantizers))
    return counts + variance_codes.astype(np.uint8).tobytes() + quantizers.astype("<i4").tobytes()


def read_header(payload: bytes | memoryview) -> ClassicHeader:
    outputs, coded = _COUNTS.unpack_from(payload) if len(payload) >= _COUNTS.size else (0, 0)
    if not 1 <= coded <= outputs or len(payload) < header_size(outputs, coded):
        raise DamagedFileError("the file is damaged: a classic tile's header is invalid")
    variance_codes = np.frombuffer(payload, np.uint8, outputs, _COUNTS.size)
    quantizers = np.frombuffer(payload, "<i4", coded, _COUNTS.size + outputs).astype(np.int64)
    return ClassicHeader(
        variances=np.where(variance_codes > 0, 2.0 ** (variance_codes / 4 - 16), 0),
        bits=quantizers & 31,
        half_steps=(quantizers >> 10 & 63) << (quantizers >> 5 & 31),
        centres=quantizers >> 20 << (quantizers >> 16 & 15),
    )


def describe(payload: bytes | memoryview, model: Model | None = None) -> dict[str, Any]:
    """Each output's variance over the tile (stored to within 9%) and its bits; with the model, the block's side."""
    header = read_header(payload)
    bits = np.pad(header.bits, (0, len(header.variances) - len(header.bits))).tolist()
    outputs = [{"variance": float(f"{v:.3g}"), "bits": b} for v, b in zip(header.variances, bits, strict=True)]
    block = {} if model is None else {"block": model.derived(unpack_model).block}
    return block | {"bits_per_block": sum(bits), "outputs": outputs}
