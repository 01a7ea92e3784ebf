"""An adaptive model's arrays: their names, types and limits. A bank holds the networks for a run of planes."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from pcacodec.coders.adaptive.model import layout
from pcacodec.model import Model
from pcacodec.model.arrays import checked, require

Arrays = Mapping[str, np.ndarray]
MAX_BANKS = 8


class Networks(NamedTuple):
    """The K stored networks of one shape: N samples, a border of B, a predictor of rank R, M masks, T last tokens.

    Tables hold codes that `weights_of` turns into weights.
    """

    probes: np.ndarray  # (K, R, B): border to features
    shifts: np.ndarray  # (K, R): a feature is its sum, shifted right by this
    patterns: np.ndarray  # (K, R, N): features to prediction
    masks: np.ndarray  # (K, M, N)
    gains: np.ndarray  # (K, M): GAIN_UNIT over the mask's length
    variances: np.ndarray  # (K, M), in squared quanta; only training and pictures use them
    taps: np.ndarray  # (K, M, TAPS): what an output's magnitude adds to the scale of each lower one, in 1/256
    slopes: np.ndarray  # (K, 3, M): scale from nothing, from the neighbours' level and from the previous plane's
    bases: np.ndarray  # (T, M): scale from the last token
    families: np.ndarray  # (K, 2): as stored, and transposed
    lasts: np.ndarray  # (K, LAST_CONTEXTS, T)
    choices: np.ndarray  # (NETWORK_CONTEXTS, K, 2): as stored, and transposed


class Bank(NamedTuple):
    networks: dict[tuple[int, int], Networks]  # by stored shape; one that is missing cannot be a leaf
    splits: np.ndarray  # (shapes, SPLIT_CONTEXTS, 4)
    guided: np.ndarray  # (shapes, GUIDED_CONTEXTS, 2)
    indices: np.ndarray  # (QUANTIZERS, BANDS, SCALES, TOKENS)
    ramps: np.ndarray  # (EDGE_CLASSES, EDGE_TAPS): the edge filter, in 1/128 of the jump


def weights_of(codes: np.ndarray) -> np.ndarray:
    """A table's weights: each byte is a four-bit exponent and a four-bit mantissa."""
    return (16 + (codes & 15)).astype(np.int32) << (codes >> 4)


def last_tokens(outputs: int) -> int:
    return int(layout.LAST_TOKEN[outputs]) + 1


def shape_prefix(bank: int, shape: tuple[int, int]) -> str:
    return f"adaptive.{bank}.{shape[0]}x{shape[1]}."


def first_planes(arrays: Arrays) -> list[int]:
    """The first plane that each bank codes."""
    planes = checked(arrays, "adaptive.planes", "u2", range(1, MAX_BANKS + 1)).tolist()
    require(planes[0] == 0 and planes == sorted(set(planes)), "its banks' planes do not rise from 0")
    return planes


def read_bank(arrays: Arrays, bank: int) -> Bank:
    shapes = [
        shape for shape in layout.STORED_SHAPES if shape == (4, 4) or shape_prefix(bank, shape) + "masks" in arrays
    ]
    prefix = f"adaptive.{bank}."
    networks = {shape: _read_networks(arrays, shape_prefix(bank, shape), *shape) for shape in shapes}
    weights = sum(
        (one.shifts.size + one.gains.size) * (one.masks.shape[2] + one.probes.shape[2]) for one in networks.values()
    )
    require(weights <= layout.MAX_STORED_WEIGHTS, "it has too many weights")
    return Bank(
        networks,
        checked(arrays, prefix + "splits", "u1", len(layout.SHAPES), layout.SPLIT_CONTEXTS, 4),
        checked(arrays, prefix + "guided", "u1", len(layout.SHAPES), layout.GUIDED_CONTEXTS, 2),
        checked(arrays, prefix + "indices", "u1", layout.QUANTIZERS, layout.BANDS, layout.SCALES, layout.TOKENS),
        checked(arrays, prefix + "ramps", "i1", layout.EDGE_CLASSES, layout.EDGE_TAPS),
    )


def _read_networks(arrays: Arrays, prefix: str, height: int, width: int) -> Networks:
    area, most = height * width, layout.MAX_NETWORKS // (2 if height == width else 1)
    masks = checked(
        arrays, prefix + "masks", "i1", range(1, most + 1), range(1, min(area, layout.MAX_OUTPUTS) + 1), area
    )
    count, outputs, _ = masks.shape
    shifts = checked(arrays, prefix + "shifts", "u1", count, range(2, layout.MAX_RANK + 1, 2))
    families = checked(arrays, prefix + "families", "u1", count, 2)
    require(shifts.max() < 31 and families.max() < layout.FAMILIES, f"a value of {prefix}* is out of range")
    rank, tokens = shifts.shape[1], last_tokens(outputs)
    return Networks(
        checked(arrays, prefix + "probes", "i1", count, rank, layout.border_size(height, width)),
        shifts,
        checked(arrays, prefix + "patterns", "i1", count, rank, area),
        masks,
        checked(arrays, prefix + "gains", "u2", count, outputs),
        checked(arrays, prefix + "variances", "f2", count, outputs),
        checked(arrays, prefix + "taps", "u1", count, outputs, layout.TAPS),
        checked(arrays, prefix + "slopes", "u2", count, 3, outputs),
        checked(arrays, prefix + "bases", "u2", tokens, outputs),
        families,
        checked(arrays, prefix + "lasts", "u1", count, layout.LAST_CONTEXTS, tokens),
        checked(arrays, prefix + "choices", "u1", layout.NETWORK_CONTEXTS, count, 2),
    )


def bank_arrays(number: int, bank: Bank) -> dict[str, np.ndarray]:
    """What `read_bank` reads."""
    arrays = {f"adaptive.{number}.{name}": getattr(bank, name) for name in Bank._fields[1:]}
    for shape, networks in bank.networks.items():
        arrays |= {shape_prefix(number, shape) + name: array for name, array in networks._asdict().items()}
    return arrays


class Description(NamedTuple):
    bank: int
    height: int
    width: int
    masks: np.ndarray  # (K, M, height, width), of unit length
    variances: np.ndarray  # (K, M), in squared steps
    shares: np.ndarray  # (K,): roughly how often each is chosen for this shape


def describe(model: Model) -> list[Description]:
    """Every stored network, for pictures."""
    return [row for bank in range(len(first_planes(model.arrays))) for row in _describe_bank(model.arrays, bank)]


def _describe_bank(arrays: Arrays, bank: int) -> Iterator[Description]:
    for shape, networks in read_bank(arrays, bank).networks.items():
        masks = (networks.masks * (networks.gains[..., None] / layout.GAIN_UNIT)).reshape(*networks.gains.shape, *shape)
        weights = weights_of(networks.choices).sum(2)
        shares = (weights / weights.sum(1, keepdims=True)).mean(0)
        yield Description(bank, *shape, masks, networks.variances.astype(float) * layout.QUANTUM_PER_STEP**2, shares)
