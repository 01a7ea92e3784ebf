"""How much an error shows at each place in a picture, and the steps that follow from it. Texture hides errors."""

import numpy as np

from pcacodec.coders.adaptive.decode.canvas import REGION_SIDE
from pcacodec.coders.adaptive.decode.steps import COARSEST, TILT_UNIT, Steps
from pcacodec.coders.adaptive.search.seen import Sight
from pcacodec.kernels.jit import kernel
from pcacodec.kernels.vector import at, store, wide

# Chosen on training photos for SSIMULACRA 2 and Butteraugli together. The first alone would blur fine detail more.
TILTS = (round(1.3 * TILT_UNIT), round(2.5 * TILT_UNIT))
_FAINT = 280.0**2  # the variance of lightness, some two codes', from which texture begins to hide errors
_HIDING = 0.4  # a squared error counts as variance to the minus this
_COARSE_SHARE = 0.5  # of the variance between nearby cells, beside that within them
_CELL = 4
_REGION_CELLS = REGION_SIDE // _CELL


def sight_of(opponents: np.ndarray) -> Sight:
    """It depends on nearby samples alone, so that a picture's tiles are treated alike."""
    rows, columns = (-(-length // REGION_SIDE) for length in opponents.shape[:2])
    means, variances = moments = np.empty((2, rows * _REGION_CELLS, columns * _REGION_CELLS))
    _cell_moments(opponents, moments)
    between = (_blurred(means * means) - _blurred(means) ** 2).clip(0)
    # Weights are averaged, not variances, so that a smooth patch beside an edge is still kept clean.
    weights = _blurred((1 + (variances + _COARSE_SHARE * between) / _FAINT).astype(np.float32) ** -_HIDING)
    regions = weights.reshape(rows, _REGION_CELLS, -1).mean(1).reshape(rows, columns, _REGION_CELLS).mean(2)
    coarseness = np.rint(-2 * np.log2(regions)).clip(0, COARSEST).astype(np.uint8)  # a step goes as weight**-0.5
    return Sight(Steps(TILTS, coarseness), weights)


def _blurred(cells: np.ndarray) -> np.ndarray:
    cells = np.pad(cells, 1, "edge")
    cells = cells[:-2] + 2 * cells[1:-1] + cells[2:]
    return (cells[:, :-2] + 2 * cells[:, 1:-1] + cells[:, 2:]) / 16


@kernel
def _cell_moments(opponents: np.ndarray, moments: np.ndarray) -> None:
    """The mean and variance of each cell's lightness. The tile's edges repeat outward."""
    (height, width, channels), (_, rows, columns) = opponents.shape, moments.shape
    for row in range(rows):
        for column in range(columns):
            whole = squares = 0
            for down in range(_CELL):
                start = min(_CELL * row + down, height - 1) * width
                for across in range(_CELL):
                    value = wide(at(opponents, (start + min(_CELL * column + across, width - 1)) * channels))
                    whole, squares = whole + value, squares + value * value
            mean = whole / _CELL**2
            store(moments, row * columns + column, mean)
            store(moments, (rows + row) * columns + column, squares / _CELL**2 - mean * mean)
