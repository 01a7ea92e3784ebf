"""Records of fixed size: a kernel passes all its state as one pointer, and knows every offset when it is compiled."""

from typing import Any

import numpy as np

# In Python a record is a structured array of no dimensions, which numba takes far more quickly than its one element.
# A kernel opens it with `record[()]`.
Record = Any

_LINE = 64


def layout(**fields: Any) -> np.dtype:
    """A record type whose arrays, given as (type, length), each start on a cache line."""
    formats = [np.dtype(field) for field in fields.values()]
    offsets, end = [], 0
    for kind in formats:
        offsets.append(end + -end % (_LINE if kind.shape else kind.itemsize))
        end = offsets[-1] + kind.itemsize
    return np.dtype({"names": list(fields), "formats": formats, "offsets": offsets, "itemsize": end + -end % _LINE})


def allocate(kind: np.dtype) -> Record:
    """A record of zeros. Pages that are never touched take no memory."""
    spare = np.zeros(kind.itemsize + _LINE, np.uint8)
    return spare[-spare.ctypes.data % _LINE :][: kind.itemsize].view(kind).reshape(())


class Pool:
    """Lends scratch records, so that no call pays to set one up. They are as the last borrower left them.

    One that is not given back, as after an error, is simply freed.
    """

    def __init__(self, kind: np.dtype, **fields: Any) -> None:
        """Every record begins with these values."""
        self._kind, self._fields = kind, fields
        self._free: list[Record] = []

    def take(self) -> Record:
        try:
            return self._free.pop()
        except IndexError:
            record = allocate(self._kind)
        for name, value in self._fields.items():
            record[name] = value
        return record

    def give_back(self, record: Record) -> None:
        self._free.append(record)
