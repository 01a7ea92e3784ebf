"""A bank's adviser: its arrays in a model, and the record that kernels read (docs/format/advice.md)."""

from typing import NamedTuple

import numpy as np

from pcacodec.coders.adaptive.model.bank import bank_number, for_bank
from pcacodec.coders.adaptive.model.layout import SHAPES
from pcacodec.coders.adaptive.model.networks import Arrays
from pcacodec.kernels import records
from pcacodec.kernels.matrix import slabs
from pcacodec.kernels.records import Record
from pcacodec.model import Model
from pcacodec.model.arrays import checked

ADVISED_PLANES = 3  # more would be slow to decode, and are not what an adviser learns from
LOG_BITS = 9  # advice is in 1/512 of an octave; inside the network, 512 is 1
WEIGHT_BITS = 10
MAX_UNITS = 128
FIRST_PLANE_INPUTS, MAX_INPUTS = 112, 160
# Where the advice on each topic's tokens begins, and where it all ends.
ON_SPLIT, ON_GUIDED, ON_LAST, ON_NETWORK, ADVICE = 0, 8, 16, 48, 112


class Adviser(NamedTuple):
    """Three layers, with U and V hidden units. Shapes share the weights of the first two."""

    first: np.ndarray  # (U, inputs); any further inputs are not used
    first_biases: np.ndarray  # (shapes, U)
    second: np.ndarray  # (V, U)
    second_biases: np.ndarray  # (shapes, V)
    third: np.ndarray  # (shapes, ADVICE, V)
    third_biases: np.ndarray  # (shapes, ADVICE)


ADVISER = records.layout(
    inputs="i8",
    first_units="i8",
    second_units="i8",
    first=("i2", MAX_UNITS * MAX_INPUTS),
    first_biases=("i4", len(SHAPES) * MAX_UNITS),
    second=("i2", MAX_UNITS * MAX_UNITS),
    second_biases=("i4", len(SHAPES) * MAX_UNITS),
    third=("i2", len(SHAPES) * ADVICE * MAX_UNITS),
    third_biases=("i4", len(SHAPES) * ADVICE),
)


def adviser_prefix(bank: int) -> str:
    return f"adaptive.{bank}.adviser."


def read_adviser(arrays: Arrays, bank: int) -> Adviser | None:
    prefix, shapes, units = adviser_prefix(bank), len(SHAPES), range(16, MAX_UNITS + 1, 16)
    if prefix + "first" not in arrays:
        return None
    first = checked(arrays, prefix + "first", "i2", units, range(8, MAX_INPUTS + 1, 8))
    second = checked(arrays, prefix + "second", "i2", units, len(first))
    return Adviser(
        first,
        checked(arrays, prefix + "first_biases", "i2", shapes, len(first)),
        second,
        checked(arrays, prefix + "second_biases", "i2", shapes, len(second)),
        checked(arrays, prefix + "third", "i2", shapes, ADVICE, len(second)),
        checked(arrays, prefix + "third_biases", "i2", shapes, ADVICE),
    )


def adviser_of(model: Model, plane: int) -> Record | None:
    """The ADVISER record for a plane, if it has one. A tile with a guide from outside uses none."""
    if plane >= ADVISED_PLANES:
        return None
    return model.derived(for_bank(_unpack, bank_number(model, plane)))


def _unpack(arrays: Arrays, number: int) -> Record | None:
    if (adviser := read_adviser(arrays, number)) is None:
        return None
    record = records.allocate(ADVISER)
    record["inputs"] = adviser.first.shape[1]
    record["second_units"], record["first_units"] = adviser.second.shape
    for name, array in adviser._asdict().items():
        record[name][: array.size] = (array if name.endswith("biases") else slabs(array, 16, 8)).ravel()
    return record
