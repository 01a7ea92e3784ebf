"""Checking a model's arrays before a coder trusts them: a file can match its hash and still be nonsense."""

from collections.abc import Mapping

import numpy as np

from pcacodec.errors import DamagedModelError

ANY_LENGTH = range(1, 1 << 62)


def checked(arrays: Mapping[str, np.ndarray], name: str, kind: str, *shape: int | range) -> np.ndarray:
    """The array of that name, if it has this type and each length is, or is within, the one given."""
    array = arrays.get(name)
    if array is None or array.dtype.str[1:] != kind or array.ndim != len(shape):
        raise DamagedModelError(f"the model is damaged: its array {name} is missing or of the wrong type")
    fits = all(n in (s if isinstance(s, range) else (s,)) for n, s in zip(array.shape, shape, strict=True))
    require(fits, f"its array {name} has the wrong shape")
    return array


def require(condition: bool | np.bool_, what: str) -> None:
    if not condition:
        raise DamagedModelError(f"the model is damaged: {what}")
