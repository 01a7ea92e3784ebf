"""What precedes a plane's numbers. Every field is clamped as it is read, so that no header is invalid."""

from typing import NamedTuple

import numpy as np

from pcacodec.coders.wide.stream import (
    FAR_ROW,
    FIELD_ROW,
    FULL_PRECISION,
    LIMIT,
    WEIGHT_ROW,
    WideStream,
    code_alone,
    settle,
)
from pcacodec.coders.wide.window import LONGEST_REACH, MOST_TAPS, TAP_COUNTS
from pcacodec.kernels.jit import inline, routine
from pcacodec.kernels.vector import at, store, wide

LARGEST_WEIGHT = 2.0**16
FINEST_WEIGHT_GRAIN = -FULL_PRECISION
MOST_RIM_EXCESS = 40
_LIKELY_FIELD, _LIKELY_WEIGHT = 2, -4  # exponents

# Places in a header, which is float64. A predictor is its grain, the weight of the middle, and those of its taps.
PRECISION, GRAIN, FIRST_ERROR, REACH, RIM_EXCESS, MIDDLE, BACKGROUND, INNER = range(8)
RIM = INNER + 2 + MOST_TAPS
HEADER_SIZE = RIM + 2 + MOST_TAPS


class PlaneSetup(NamedTuple):
    """How one plane is coded."""

    precision: int  # no number has more significant bits
    grain: int  # all are multiples of 2**grain
    first_error: int  # the exponent of the error to expect at first
    rim_excess: int  # in octaves, by which errors are larger where the inner predictor lacks a tap
    middle: float
    background: float  # NaN for none
    references: int
    taps: int  # of the inner predictor
    rim: int  # where the other's weights are in the header


@routine
def _code_field(stream: WideStream, value: float, low: int, high: int) -> int:
    return wide(min(max(code_alone(stream, FIELD_ROW, _LIKELY_FIELD, FULL_PRECISION, 0, value), low), high))


@routine
def _code_predictor(stream: WideStream, header: np.ndarray, start: int, taps: int) -> None:
    grain = _code_field(stream, at(header, start), FINEST_WEIGHT_GRAIN, 0)
    for index in range(start + 1, start + 2 + taps):
        weight = code_alone(stream, WEIGHT_ROW, _LIKELY_WEIGHT, FULL_PRECISION, grain, at(header, index))
        store(header, index, min(max(weight, -LARGEST_WEIGHT), LARGEST_WEIGHT))
        settle(stream)


@inline
def code_header(stream: WideStream, header: np.ndarray, references: int) -> PlaneSetup:
    """Write a header, or read one. The weights are left in it."""
    precision = _code_field(stream, at(header, PRECISION), 1, FULL_PRECISION)
    grain = _code_field(stream, at(header, GRAIN), -LIMIT, LIMIT - 1)
    first_error = _code_field(stream, at(header, FIRST_ERROR), grain, LIMIT - 1)
    reach = _code_field(stream, at(header, REACH), 1, LONGEST_REACH)
    rim_excess = _code_field(stream, at(header, RIM_EXCESS), 0, MOST_RIM_EXCESS)
    middle, background = code_alone(stream, FAR_ROW, first_error, precision, grain, at(header, MIDDLE)), np.nan
    if _code_field(stream, np.float64(at(header, BACKGROUND) == at(header, BACKGROUND)), 0, 1):
        background = code_alone(stream, FAR_ROW, first_error, precision, grain, at(header, BACKGROUND))
    taps = TAP_COUNTS[references, reach]
    _code_predictor(stream, header, INNER, taps)
    if reach > 1:
        _code_predictor(stream, header, RIM, TAP_COUNTS[references, 1])
    rim = RIM if reach > 1 else INNER
    return PlaneSetup(precision, grain, first_error, rim_excess, middle, background, references, taps, rim)
