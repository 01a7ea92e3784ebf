"""An array as a change to one of a built-in model's: its start, plus terms that are each repeated to its shape."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

Arrays = Mapping[str, np.ndarray]
MOST_STEP = 1 << 20  # with at most 8 terms of 40 bits, sums fit 64 bits


class Term(NamedTuple):
    step: int
    values: np.ndarray  # integers. An axis of length 1 serves the array's whole length


class Change(NamedTuple):
    dtype: np.dtype
    shape: tuple[int, ...]
    start: str | None  # the base's array whose first corner it starts from; None starts from zeros
    terms: tuple[Term, ...] = ()

    @classmethod
    def of(cls, array: np.ndarray) -> "Change":
        """An array that owes nothing to the base."""
        return cls(array.dtype, array.shape, None, (Term(1, whole_numbers(array)),))

    def applied(self, base: Arrays) -> np.ndarray:
        """The array. Sums are clamped to its type."""
        corner = tuple(map(slice, self.shape))
        start = np.zeros(self.shape, self.dtype) if self.start is None else base[self.start][corner]
        if (start.dtype, start.shape) != (self.dtype, self.shape):
            raise ValueError(f"{self.start} cannot be the start of this array")
        if not self.terms:
            return np.asarray(start, order="C")
        integers = whole_numbers(np.asarray(start))
        sums, limits = integers.astype(np.int64), np.iinfo(integers.dtype)
        for step, values in self.terms:
            sums += values * np.int64(step)
        return np.clip(sums, limits.min, limits.max, out=sums).astype(integers.dtype).view(self.dtype)


Changes = dict[str, Change | None]  # by array; None drops one of the base's


def whole_numbers(array: np.ndarray) -> np.ndarray:
    """Floats change by their bits, so that a model is the same on every machine."""
    return array.view(f"<i{array.itemsize}") if array.dtype.kind == "f" else array


def apply_changes(base: Arrays, changes: Changes) -> dict[str, np.ndarray]:
    """The base's arrays, with the changed ones in their places."""
    arrays = {name: array for name, array in base.items() if name not in changes}
    for name, change in changes.items():
        if change is not None:
            arrays[name] = change.applied(base)
            arrays[name].flags.writeable = False
    return dict(sorted(arrays.items()))
