"""A mask, stored as the columns at which each row turns on or off (docs/format/container.md)."""

import numpy as np

from pcacodec.format.fields import Reader, chunk, damaged
from pcacodec.layers import filters

_NUMBER = np.dtype(np.uint16)


def _references(counts: np.ndarray) -> np.ndarray:
    """The turn that each is measured from: the one above if the row above has as many, else the one before, or -1."""
    turns = np.arange(counts.sum())
    follows = np.append(False, counts[1:] == counts[:-1]).repeat(counts)
    is_first = turns == (np.cumsum(counts) - counts).repeat(counts)
    return np.where(follows, turns - counts.repeat(counts), np.where(is_first, -1, turns - 1))


def write_outline(mask: np.ndarray) -> bytes:
    """Store a (rows, width) array of bools."""
    rows, columns = np.divmod(np.flatnonzero(np.diff(mask, axis=1, prepend=False)), mask.shape[1])
    counts = np.bincount(rows, minlength=len(mask))
    moves = columns - np.append(columns, 0)[_references(counts)]
    parts = [counts, 2 * np.abs(moves) - (moves < 0)]
    packed = [filters.pack_array(part.astype(_NUMBER).reshape(1, -1, 1), filters.PLANES) for part in parts]
    return b"".join(map(chunk, packed))


def read_outline(reader: Reader, rows: int, width: int) -> np.ndarray:
    def numbers(count: int) -> np.ndarray:
        return filters.unpack_array(reader.chunk(), filters.PLANES, (1, count, 1), _NUMBER).ravel().astype(np.int64)

    counts = numbers(rows)
    if counts.max() > width:
        raise damaged("a mask is invalid")
    moves, references = numbers(int(counts.sum())), _references(counts)
    columns = np.where(moves % 2, -(moves + 1) // 2, moves // 2)
    while len(pending := np.flatnonzero(references >= 0)):  # each round doubles the length of chain that is summed
        columns[pending] += columns[references[pending]]
        references[pending] = references[references[pending]]
    if ((columns < 0) | (columns >= width)).any():
        raise damaged("a mask is invalid")
    places = np.arange(rows).repeat(counts) * width + columns
    if (places[1:] <= places[:-1]).any():
        raise damaged("a mask is invalid")
    turns = np.zeros(rows * width, bool)
    turns[places] = True
    return np.logical_xor.accumulate(turns.reshape(rows, width), axis=1)
