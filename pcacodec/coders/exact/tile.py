"""The syntax of a tile: for each channel a header, then its samples. It is the same for writing and reading."""

import threading
from dataclasses import dataclass, field

import numpy as np

from pcacodec.coders.exact.brisk import code_briskly
from pcacodec.coders.exact.grid import MIDDLE, View, grid_cells, values_of, view_of
from pcacodec.coders.exact.guide import fill_layers
from pcacodec.coders.exact.parameters import BriskParameters, Parameters
from pcacodec.coders.exact.predict import PREDICTOR_LIMIT
from pcacodec.coders.exact.samples import Plane, code_samples
from pcacodec.coders.exact.stream.favours import NO_FAVOURS, Favours
from pcacodec.coders.exact.stream.lists import SCRATCH_SIZE
from pcacodec.coders.exact.stream.numbers import FIELD_ROW, GAP_ROW, WEIGHT_ROW, Channel, code_numbers
from pcacodec.errors import DamagedFileError
from pcacodec.model.file import aligned_buffer

COARSEST = 8  # the largest `grain`
_NO_TRACE, _NO_BRISK_TRACE = np.empty((0, 0, 0), np.int32), np.empty((0, 0, 0), np.int16)
_NOTHING = np.empty(0, np.int64)


@dataclass
class PlaneHeader:
    """What precedes a channel's samples. Value v of its plane stands for the sample offset + stride * level v."""

    stride: int = 1  # 0 if the channel repeats the one before
    offset: int = 0
    levels: np.ndarray = field(default_factory=lambda: _NOTHING)  # rising from 0; empty if every value is a level
    start: int = 0
    background: int = -1
    grain: int = 0  # 0 for the default predictor; else it is changed by `changes` times 2**(grain - 1)
    shift: int = 0  # raw bits of each change
    changes: np.ndarray = field(default_factory=lambda: _NOTHING)

    @property
    def has_plane(self) -> bool:
        """False for a channel that is constant or repeated."""
        return self.stride > 0 and self.levels.size != 1

    def top(self, largest: int) -> int:
        """The largest value of the plane, given that of the sample type."""
        return self.levels.size - 1 if self.levels.size else (largest - self.offset) // self.stride

    def bound(self, sample_bound: int) -> int:
        """The largest error of a value."""
        return 0 if self.levels.size else sample_bound // self.stride


class _Scratch(threading.local):
    """Each thread keeps one, which a small tile would take long to set up. It holds nothing from plane to plane."""

    def __init__(self) -> None:
        self.lists = aligned_buffer(4 * SCRATCH_SIZE).view(np.int32)


_scratch = _Scratch()


class Tile:
    """A tile on its way out or in, channel by channel."""

    def __init__(
        self,
        channel: Channel,
        parameters: Parameters,
        like: np.ndarray,
        bound: int,
        guide: np.ndarray | None = None,
        favours: Favours = NO_FAVOURS,
    ) -> None:
        self.channel, self.parameters, self.bound, self._guide = channel, parameters, bound, guide
        self.favours = favours
        height, width, channels = like.shape
        self._shape = height, width, channels if guide is None else 2 * channels
        self._largest = (1 << 8 * like.itemsize) - 1
        self._cells = grid_cells(*self._shape)
        self.planes = 0
        self.view = view_of(self._cells, *self._shape, 0)

    @property
    def has_guide(self) -> bool:
        return self._guide is not None

    def code_header(self, index: int, header: PlaneHeader) -> PlaneHeader:
        """Write the header of channel `index`, or read it in place of a blank one."""
        fields = [header.stride, header.offset, header.levels.size, header.start, header.background + 1]
        numbers = np.array([*fields, header.grain, header.shift], np.int64)
        code_numbers(self.channel, numbers, FIELD_ROW, 1, 0)
        stride, offset, count, start, background, grain, shift = numbers.tolist()
        if stride == 0:
            _require(index > 0 and not numbers.any())
            return PlaneHeader(0)
        _require(max(stride, offset, count - 1) <= self._largest and max(grain, shift) <= COARSEST)
        _require(count <= self.view.height * self.view.width)
        coded = PlaneHeader(stride, offset, _NOTHING, start, background - 1, grain, shift)
        if count:
            gaps = self._code_list(np.diff(header.levels) - 1, count - 1, GAP_ROW, 0)
            coded.levels = np.append(0, np.cumsum(gaps + 1))
            _require(offset + coded.stride * int(coded.levels[-1]) <= self._largest)
        _require(max(coded.start, coded.background) <= coded.top(self._largest))
        if coded.has_plane and not self.channel.writing:
            self.lay_guide(index, coded)
        if grain:
            folded = self._code_list((header.changes << 1) ^ (header.changes >> 63), self.view.taps, WEIGHT_ROW, shift)
            coded.changes = (folded >> 1) ^ -(folded & 1)
        return coded

    def lay_guide(self, index: int, header: PlaneHeader) -> None:
        """Make the guide's channel `index`, if there is a guide, the plane before the one that the header is for."""
        if self._guide is not None:
            top = header.top(self._largest)
            values_of(self.view)[:] = (_values_of(self._guide[:, :, index], header, top) ^ MIDDLE).view(np.int16)
            fill_layers(self.view, top, header.start)
            self._next_plane()

    def code_plane(
        self, index: int, header: PlaneHeader, out: np.ndarray | None, trace: np.ndarray | None = None, spacing: int = 1
    ) -> None:
        """Code channel `index`, whose values a writer has put in the view. Its samples go to the (H, W, C) `out`."""
        view = self.view
        if header.has_plane:
            self._code_values(index, header, trace, spacing)
            self._next_plane()
            if out is not None:
                _copy_samples(view, header, out[:, :, index])
        elif out is not None:
            out[:, :, index] = header.offset if header.stride else out[:, :, index - 1]

    def _code_values(self, index: int, header: PlaneHeader, trace: np.ndarray | None, spacing: int) -> None:
        channel, parameters, view, scratch = self.channel, self.parameters, self.view, _scratch.lists
        top = header.top(self._largest)
        if header.grain:
            weights = parameters.predictor(index)[: view.taps] + (header.changes << (header.grain - 1))
            _require(np.abs(weights).sum() <= PREDICTOR_LIMIT)
        predictor = parameters.pack_predictor(weights) if header.grain else parameters.packed_default(index, view.taps)
        limits = top, min(header.bound(self.bound), top), header.start, header.background
        if isinstance(parameters, BriskParameters):
            plane, network = Plane(predictor, *limits, 0), parameters.networks[self.planes]
            code_briskly(channel, view, plane, network, scratch, _NO_BRISK_TRACE if trace is None else trace, spacing)
        else:
            plane = Plane(predictor, *limits, self.planes if self.favours.entries.size and not self.bound else 0)
            trace = _NO_TRACE if trace is None else trace
            code_samples(channel, self.favours, view, plane, parameters.layers(index), scratch, trace, spacing)

    def _next_plane(self) -> None:
        self.planes += 1
        self.view = view_of(self._cells, *self._shape, self.planes)

    def _code_list(self, numbers: np.ndarray, count: int, row: int, shift: int) -> np.ndarray:
        numbers = numbers if self.channel.writing else np.zeros(count, np.int64)
        code_numbers(self.channel, numbers, row, 0, shift)
        return numbers


def _values_of(samples: np.ndarray, header: PlaneHeader, top: int) -> np.ndarray:
    """For each sample, the last value that stands for no more than it; or the first, if all do."""
    values = samples.astype(np.uint16)
    if header.offset or header.stride > 1:
        values = (np.maximum(values, header.offset) - header.offset) // header.stride
    if header.levels.size:
        gaps = np.append(np.diff(header.levels), 1)
        return np.arange(top + 1, dtype=np.uint16).repeat(gaps).take(values, mode="clip")
    return values


def _copy_samples(view: View, header: PlaneHeader, out: np.ndarray) -> None:
    held = values_of(view).view(np.uint16)
    if header.levels.size:
        out[:] = (header.offset + header.stride * header.levels).astype(out.dtype).take(held ^ MIDDLE)
    elif header.stride > 1 or header.offset:
        out[:] = (held ^ MIDDLE) * header.stride + header.offset
    else:
        out[:] = held if out.itemsize == 1 else held ^ MIDDLE  # MIDDLE has no bit in the low byte


def _require(valid: bool | np.bool_) -> None:
    if not valid:
        raise DamagedFileError("the file is damaged: an exactly coded tile has an invalid header")
