"""The steps of coding a tile that both directions share."""

import numpy as np

from pcacodec.coders.adaptive.decode.canvas import CELL_STRIDE, copy_plane, load_plane
from pcacodec.kernels.jit import inline
from pcacodec.kernels.records import Record
from pcacodec.kernels.vector import at

Tools = tuple[bool, bool, bool]  # whether a tile is restored, has a guide from outside, and has steps that vary


@inline
def begin_plane(canvas: Record, planes: np.ndarray, width: int, scales: np.ndarray, plane: int, tools: Tools) -> None:
    """Set the canvas up for a plane. Those before it are decoded, in `planes`."""
    is_restored, canvas.has_guide, canvas.steps_vary = tools
    canvas.height, canvas.width, canvas.plane, canvas.planned = planes.shape[1], width, plane, 0
    canvas.precision, canvas.guide_precision = at(scales, plane), at(scales, 0)
    canvas.least_edge = 4 if is_restored else 16
    if plane == 1:
        copy_plane(planes, 0, width, canvas.guides)


def set_guide(canvas: Record, versions: np.ndarray, width: int) -> None:
    """For a plane, from its part of what `guide_planes` gives."""
    for version, target in enumerate(canvas["guides"][1:]):
        load_plane(versions, version, width, target)


def first_cells(canvas: Record) -> np.ndarray:
    """A copy of the first plane's cells, before the third plane's take their place."""
    return canvas["cells"][0, : (canvas["height"] // 4 + 2) * CELL_STRIDE].copy()
