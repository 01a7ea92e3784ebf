"""Finds where a bounded layer's errors lean to one side, and the shifts that centre them.

Where noise is narrower than the bound, a coder settles on any value within it, and a whole region errs the same way.
Errors here are in bounds.
"""

from typing import Any

import numpy as np

from pcacodec.coders.exact.encoder import encode_tile
from pcacodec.decoding.levelling import CELL_SIDE, FULL_SHIFT, GAP_TYPE, cells_of, in_whole_cells, moved, moves_of
from pcacodec.encoding.layers.tile import Candidate, LossyTile
from pcacodec.format.fields import chunk, number
from pcacodec.image.metrics import distances
from pcacodec.layers import filters
from pcacodec.layers.corrections import promised_bound
from pcacodec.layers.mapping import GRID, Mapping, float_rounding, write_scale

# Windows' sides, in cells, and the most bias that each may have. That is under a tenth, as a region shares cells with
# its neighbours. A wide window can tell a slighter bias from chance.
_WINDOWS = ((3, 0.09), (7, 0.06))
# In standard errors, how far a mean must be from 0 not to be chance. Errors that fill the bound then pass as they are.
_WINDOW_SURENESS, _CELL_SURENESS = 4, 3
_ROUNDS = 6  # exempt and clamped samples leave a shift short, so what is left is measured again


class CellErrors:
    """The sums of the errors, of their squares and of the samples that count, by (channels, rows, columns) of cells."""

    def __init__(self, samples: np.ndarray, decoded: np.ndarray, counted: np.ndarray | None, bound: float) -> None:
        errors = _errors(samples, decoded, counted, bound)
        self.sums, self.squares = _cell_sums(errors), _cell_sums(np.square(errors, out=errors))
        self.counts = _cell_sums(np.ones((*samples.shape[:2], 1), bool) if counted is None else counted)

    def update(self, cells: np.ndarray, errors: np.ndarray) -> None:
        self.sums[cells], self.squares[cells] = errors.sum(axis=(1, 2)), np.einsum("nyx,nyx->n", errors, errors)

    def in_biased_windows(self) -> np.ndarray:
        found, scatter = np.zeros(self.sums.shape, bool), self._scatter()
        for side, most in _WINDOWS:
            sums, variances, counts = (_window_sums(part, side) for part in (self.sums, scatter, self.counts))
            biased = (np.abs(sums) > most * counts) & (sums**2 > _WINDOW_SURENESS**2 * variances)
            if biased.any():
                found |= _window_sums(biased, side) > 0
        return found

    def biases(self) -> np.ndarray:
        """Each cell's mean error or, where that may be chance, the mean over such cells around it."""
        unsure = np.abs(self.sums) <= _CELL_SURENESS * np.sqrt(self._scatter())
        pooled = _window_sums(self.sums * unsure, 3) / _window_sums(self.counts * unsure, 3).clip(1)
        return np.where(unsure, pooled, self.sums / self.counts.clip(1)) * (self.counts > 0)

    def _scatter(self) -> np.ndarray:
        return (self.squares - self.sums**2 / self.counts.clip(1)).clip(0)


class _Leveller:
    """A candidate's cells under trial shifts. No sample is moved beyond the bound, nor onto nodata."""

    def __init__(self, tile: LossyTile, mapping: Mapping, decoded: np.ndarray, bound: Any) -> None:
        self._mapping, self._bound, self._nodata = mapping, bound, tile.settings.nodata
        counted = np.ones(decoded.shape, bool) if tile.holes is None else ~tile.holes
        self._cells = [cells_of(in_whole_cells(part)) for part in (tile.samples, decoded, counted)]
        self._exempt = np.zeros(self._cells[0].shape, bool)
        self.result = in_whole_cells(decoded).copy()
        self.shifts = np.zeros(self._exempt.shape[:3], np.int8)
        if decoded.dtype.kind == "f":
            rounding = float_rounding(mapping.low, mapping.high, decoded.dtype) if mapping.kind == GRID else 0
            self._quantum = max(bound / FULL_SHIFT, rounding)
        else:  # samples that lie on a lattice stay on it
            self._quantum = max(bound // FULL_SHIFT, 1) if mapping.is_rounded else mapping.scale
        self._reach = int(bound / self._quantum)

    def take_away(self, biases: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Change the shifts. Returns which cells that changed, and their errors."""
        changes = np.rint(biases * (FULL_SHIFT * self._bound / (self._reach * self._quantum)))
        shifts = (self.shifts - changes).clip(-FULL_SHIFT, FULL_SHIFT).astype(np.int8)
        changed, self.shifts = shifts != self.shifts, shifts
        samples, before, counted = (cells[changed] for cells in self._cells)
        with np.errstate(invalid="ignore"):  # holes may be NaN
            after = moved(before, moves_of(shifts[changed], self._reach), self._quantum, self._mapping)
        exempt = counted & ((distances(samples, after) > self._bound) | (after == self._nodata))
        np.copyto(after, before, where=exempt | ~counted)
        self._exempt[changed], cells_of(self.result)[changed] = exempt, after
        return changed, _errors(samples, after, counted, self._bound)

    def written(self) -> bytes:
        shifted, plane = (
            self.shifts != 0,
            (self.shifts + FULL_SHIFT).view(np.uint8).reshape(-1, self.shifts.shape[2], 1),
        )
        exempt = np.flatnonzero(self._exempt[shifted][moves_of(self.shifts[shifted], self._reach) != 0])
        gaps = (np.diff(exempt, prepend=-1) - 1).astype(GAP_TYPE).reshape(1, -1, 1)
        fields = [write_scale(self._quantum), number(self._reach), chunk(encode_tile(plane, 0, "default", None))]
        return b"".join([*fields, number(len(exempt)), filters.pack_array(gaps, filters.PLANES)])


def levelled(tile: LossyTile, candidate: Candidate) -> Candidate:
    """A bounded candidate, with levelling if it needs any."""
    (layer, decoded), (height, width, _) = candidate, tile.samples.shape
    bound = promised_bound(layer, tile.samples.dtype)
    assert decoded is not None and bound is not None
    if not bound:
        return candidate
    errors = CellErrors(tile.samples, decoded, None if tile.holes is None else ~tile.holes, bound)
    if not (biased := errors.in_biased_windows()).any():
        return candidate
    leveller = _Leveller(tile, layer.mapping, decoded, bound)
    for _ in range(_ROUNDS):
        errors.update(*leveller.take_away(errors.biases() * biased))
        if not (biased := errors.in_biased_windows()).any():
            break
    if not leveller.shifts.any():
        return candidate
    return Candidate(layer._replace(levelling=leveller.written()), leveller.result[:height, :width].copy())


def _errors(samples: np.ndarray, decoded: np.ndarray, counted: np.ndarray | None, bound: float) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        if samples.dtype.kind != "f" and samples.itemsize == 8:  # too wide for any float
            errors = (decoded - samples).view(np.int64) / bound
        else:
            errors = np.subtract(decoded, samples, dtype=np.float32 if samples.itemsize <= 2 else np.float64)
            errors /= bound
    return errors if counted is None else np.where(counted, errors, 0)


def _cell_sums(values: np.ndarray) -> np.ndarray:
    whole = in_whole_cells(values)
    height, width, channels = whole.shape
    strips = whole.reshape(height // CELL_SIDE, CELL_SIDE, width, channels).sum(axis=1, dtype=np.float32)
    return np.einsum("rcxk->krc", strips.reshape(len(strips), -1, CELL_SIDE, channels), order="C")


def _window_sums(cells: np.ndarray, side: int) -> np.ndarray:
    """Over the square of cells that has each at its centre."""
    for axis in (1, 2):
        parts = cells.swapaxes(0, axis)
        sums = parts.astype(np.float32)
        for distance in range(1, side // 2 + 1):
            sums[distance:] += parts[:-distance]
            sums[:-distance] += parts[distance:]
        cells = sums.swapaxes(0, axis)
    return cells
