"""A guide from outside the tile. Each of its channels goes into the grid as if it were the plane before."""

import numpy as np

from pcacodec.coders.exact.grid import LANES, MIDDLE, SKEW, VALUES, View, rows_of
from pcacodec.coders.exact.predict import cell, lane_numbers, local_unit, measure_errors, predict_linearly, with_bases
from pcacodec.coders.exact.samples import pad_corners, pad_diagonals, remember
from pcacodec.kernels.jit import kernel

# Of the north, north-east and north-west taps, in 1024ths. The guide's errors need only show where it is surprising.
_WEIGHTS = np.array([640, 128, -384])
_PREDICTOR = with_bases(_WEIGHTS)


def fill_layers(view: View, top: int, start: int) -> None:
    """Give the values that are in the view the residuals, surprises and details that a coded plane has."""
    _fill_layers(view._replace(taps=len(_WEIGHTS)), _PREDICTOR, top, start)


@kernel
def _fill_layers(view: View, predictor: np.ndarray, top: int, start: int) -> None:
    pad_corners(view, start)
    for diagonal in range(view.width + SKEW * (view.height - 1)):
        first, end = rows_of(view, diagonal)
        for row in range(first, end, LANES):
            position = diagonal * view.pitch + row
            near, activity = measure_errors(view, position, np.int32)
            unit, _, reciprocal = local_unit(near, activity, 1)
            value = cell(view, VALUES, position) + MIDDLE
            residual = value - ((predict_linearly(view, position, predictor, top) + 8) >> 4)
            remember(view, position, lane_numbers() < end - row, value, residual, activity, unit, reciprocal)
        pad_diagonals(view, diagonal)
