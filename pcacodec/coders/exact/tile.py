"""The syntax of a tile: for each channel a header, then its samples. It is the same for writing and reading."""

from dataclasses import dataclass, field

import numpy as np

from pcacodec.coders.exact.grid import MIDDLE, View, grid_cells, values_of, view_of
from pcacodec.coders.exact.numbers import FIELD_ROW, GAP_ROW, WEIGHT_ROW, Channel, code_numbers
from pcacodec.coders.exact.parameters import Parameters
from pcacodec.coders.exact.predict import PREDICTOR_LIMIT
from pcacodec.coders.exact.samples import SCRATCH_SIZE, Plane, code_samples
from pcacodec.errors import DamagedFileError
from pcacodec.model.file import aligned_buffer

COARSEST = 8  # the largest `grain`
NO_TRACE = np.empty((0, 0, 0), np.int32)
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


class Tile:
    """A tile on its way out or in, channel by channel."""

    def __init__(self, channel: Channel, parameters: Parameters, like: np.ndarray, bound: int) -> None:
        self.channel, self.parameters, self.bound = channel, parameters, bound
        self._shape, self._largest = like.shape, (1 << 8 * like.itemsize) - 1
        self._cells = grid_cells(*like.shape)
        self._scratch = aligned_buffer(4 * SCRATCH_SIZE).view(np.int32)
        self._planes = 0
        self.view = self._next_view()

    def code_header(self, index: int, header: PlaneHeader) -> PlaneHeader:
        """Write the header of channel `index`, or read it in place of a blank one."""
        fields = [header.stride, header.offset, header.levels.size, header.start, header.background + 1]
        numbers = np.array([*fields, header.grain, header.shift])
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
        if grain:
            folded = self._code_list((header.changes << 1) ^ (header.changes >> 63), self.view.taps, WEIGHT_ROW, shift)
            coded.changes = (folded >> 1) ^ -(folded & 1)
        _require(max(coded.start, coded.background) <= coded.top(self._largest))
        return coded

    def code_plane(
        self, index: int, header: PlaneHeader, out: np.ndarray | None, trace: np.ndarray = NO_TRACE, spacing: int = 1
    ) -> None:
        """Code channel `index`, whose values a writer has put in the view. Its samples go to the (H, W, C) `out`."""
        view = self.view
        if header.has_plane:
            top, predictor = header.top(self._largest), self.parameters.predictor(index)
            if header.grain:
                changed = predictor[: view.taps] + (header.changes << (header.grain - 1))
                _require(np.abs(changed).sum() <= PREDICTOR_LIMIT)
                predictor = changed.astype(np.int32)
            plane = Plane(predictor, top, min(header.bound(self.bound), top), header.start, header.background)
            code_samples(self.channel, view, plane, self.parameters.layers(index), self._scratch, trace, spacing)
            self._planes += 1
            self.view = self._next_view()
            if out is not None:
                out[:, :, index] = _samples_of(view, header)
        elif out is not None:
            out[:, :, index] = header.offset if header.stride else out[:, :, index - 1]

    def _next_view(self) -> View:
        height, width, channels = self._shape
        return view_of(self._cells, height, width, channels, self._planes)

    def _code_list(self, numbers: np.ndarray, count: int, row: int, shift: int) -> np.ndarray:
        numbers = numbers if self.channel.writing else np.zeros(count, np.int64)
        code_numbers(self.channel, numbers, row, 0, shift)
        return numbers


def _samples_of(view: View, header: PlaneHeader) -> np.ndarray:
    values = np.bitwise_xor(values_of(view).view(np.uint16), MIDDLE, order="C")
    if header.levels.size:
        return (header.offset + header.stride * header.levels).astype(np.uint16).take(values)
    return values * header.stride + header.offset if header.stride > 1 or header.offset else values


def _require(valid: bool | np.bool_) -> None:
    if not valid:
        raise DamagedFileError("the file is damaged: an exactly coded tile has an invalid header")
