"""Levelling: a shift for each small cell, which takes the bias out of a bounded layer's errors."""

from typing import Any

import numpy as np

from pcacodec.coders.exact.decoder import decode_tile
from pcacodec.format.fields import Reader, damaged
from pcacodec.image.samples import as_bits
from pcacodec.layers import filters
from pcacodec.layers.layer import LARGEST_BOUND
from pcacodec.layers.mapping import DIRECT, Mapping, is_valid_scale, read_scale

CELL_SIDE = 8
FULL_SHIFT = 8  # shifts run from minus this to this
GAP_TYPE = np.dtype(np.uint32)
# A shift of a part of a quantum moves that part of the samples. Every row and column has each threshold once.
THRESHOLDS = np.add.outer(3 * np.arange(CELL_SIDE), 5 * np.arange(CELL_SIDE)).astype(np.int32) % FULL_SHIFT


def in_whole_cells(samples: np.ndarray) -> np.ndarray:
    """(H, W, C) samples, padded with zeros if they need it."""
    rows, columns = (-side % CELL_SIDE for side in samples.shape[:2])
    return np.pad(samples, [(0, rows), (0, columns), (0, 0)]) if rows or columns else samples


def cells_of(whole: np.ndarray) -> np.ndarray:
    """A view of contiguous samples, as (channels, rows, columns) of cells."""
    height, width, channels = whole.shape
    return whole.reshape(height // CELL_SIDE, CELL_SIDE, width // CELL_SIDE, CELL_SIDE, channels).transpose(
        4, 0, 2, 1, 3
    )


def moves_of(shifts: np.ndarray, reach: int) -> np.ndarray:
    """For each sample of cells with these shifts, its move in quanta. A full shift is `reach` quanta."""
    return (shifts.astype(np.int32)[:, None, None] * reach + THRESHOLDS) // FULL_SHIFT


def moved(samples: np.ndarray, moves: np.ndarray, quantum: Any, mapping: Mapping) -> np.ndarray:
    """The samples after their moves, within the mapping's range."""
    dtype = samples.dtype
    low, high = (0, np.iinfo(dtype).max) if mapping.kind == DIRECT else (mapping.low, mapping.high)
    if dtype.kind == "f":
        return np.where(moves, (moves * quantum + samples).clip(low, high).astype(dtype), samples)
    above = as_bits(samples - dtype.type(low)).astype(np.int64) + moves * np.int64(quantum)
    return above.clip(0, high - low).astype(dtype) + dtype.type(low)  # both may wrap, and the sum is right


def apply_levelling(levelling: bytes, mapping: Mapping, out: np.ndarray) -> None:
    reader, whole = Reader(levelling), in_whole_cells(out)
    cells, quantum, reach = cells_of(whole), read_scale(reader, out.dtype), reader.number()
    shifts = np.empty(cells.shape[:3], np.uint8)
    decode_tile(reader.chunk(), shifts.reshape(-1, cells.shape[2], 1), 0, None)
    _require(reach <= LARGEST_BOUND and is_valid_scale(reach * quantum) and shifts.max() <= 2 * FULL_SHIFT)
    shifted = shifts != FULL_SHIFT
    moves = moves_of(shifts[shifted].view(np.int8) - FULL_SHIFT, reach)
    moving, count = np.flatnonzero(moves), reader.number()
    _require(count <= len(moving))
    gaps = filters.unpack_array(reader.rest(), filters.PLANES, (1, count, 1), GAP_TYPE)
    exempt = np.cumsum(gaps.astype(np.int64) + 1) - 1
    _require((exempt < len(moving)).all())
    moves.flat[moving[exempt]] = 0
    cells[shifted] = moved(cells[shifted], moves, quantum, mapping)
    out[...] = whole[: out.shape[0], : out.shape[1]]


def _require(valid: bool | np.bool_) -> None:
    if not valid:
        raise damaged("a layer's levelling is invalid")
