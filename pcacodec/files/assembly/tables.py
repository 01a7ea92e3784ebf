"""Tables of whole numbers in a recipe. Runs of one value cost nothing, as most files are laid out evenly."""

import numpy as np

from pcacodec.format.fields import Reader, chunk, damaged

LARGEST = 1 << 56  # no offset or size reaches this, so sums of a few of them fit 64 bits
MOST_ROWS = 1 << 24  # bounds the memory that a forged recipe can claim
_SHIFTS = np.arange(0, 63, 7)


def table(values: np.ndarray) -> bytes:
    values = np.asarray(values, np.int64).ravel()
    firsts = np.flatnonzero(np.concatenate([[len(values) > 0], values[1:] != values[:-1]]))
    zigzag = values[firsts] << 1 ^ values[firsts] >> 63
    return chunk(_numbers(np.concatenate([zigzag, np.diff(firsts) - 1])))


def read_table(reader: Reader, rows: int) -> np.ndarray:
    numbers = _read_numbers(reader.chunk())
    if not rows and not len(numbers):
        return numbers
    zigzag, runs = numbers[: len(numbers) // 2 + 1], numbers[len(numbers) // 2 + 1 :] + 1
    if len(numbers) % 2 == 0 or rows > MOST_ROWS or runs.sum(dtype=float) >= rows:
        raise damaged("a table in its recipe has the wrong length")
    return np.repeat(zigzag >> 1 ^ -(zigzag & 1), np.append(runs, rows - runs.sum()))


def offset_table(offsets: np.ndarray, lengths: np.ndarray | int = 0) -> bytes:
    """Each offset as its distance from the end of the span before."""
    offsets = offsets.ravel()
    return table(offsets - np.concatenate([[0], offsets + np.ravel(lengths)])[:-1])


def read_offset_table(reader: Reader, rows: int, lengths: np.ndarray | int = 0) -> np.ndarray:
    offsets = np.cumsum(read_table(reader, rows) + lengths) - lengths
    if rows and not (0 <= offsets.min() <= offsets.max() < LARGEST and np.min(lengths) >= 0):
        raise damaged("its recipe places data outside the file")
    return offsets


def _numbers(values: np.ndarray) -> bytes:
    """As `fields.number` writes each."""
    rests = values[:, None] >> _SHIFTS
    digits = rests & 127 | (rests > 127) << 7
    return digits[(rests > 0) | (_SHIFTS == 0)].astype(np.uint8).tobytes()


def _read_numbers(data: bytes) -> np.ndarray:
    digits = np.frombuffer(data, np.uint8).astype(np.int64)
    if not data:
        return digits
    edges = np.concatenate([[0], np.flatnonzero(digits < 128) + 1])
    if edges[-1] != len(data) or (lengths := np.diff(edges)).max() >= len(_SHIFTS):
        raise damaged("a number is too long")
    places = np.arange(len(data)) - np.repeat(edges[:-1], lengths)
    numbers: np.ndarray = np.add.reduceat((digits & 127) << 7 * places, edges[:-1])
    return numbers
