"""The steps of coding a tile that both directions share."""

import numpy as np

from pcacodec.coders.adaptive.decode.canvas import CELL_STRIDE, load_plane
from pcacodec.coders.adaptive.decode.header import TileHeader
from pcacodec.kernels.records import Record


def begin_plane(
    canvas: Record, planes: np.ndarray, width: int, header: TileHeader, plane: int, guide: np.ndarray | None = None
) -> None:
    """Set the canvas up for a plane. Those before it are decoded, in `planes`. `guide` is from `guide_planes`."""
    if plane == 0:
        canvas["height"], canvas["width"], canvas["guide_precision"] = planes.shape[1], width, header.precisions[0]
        canvas["least_edge"] = 4 if header.strengths else 16
        canvas["has_guide"], canvas["steps_vary"] = guide is not None, False
    elif plane == 1:
        load_plane(planes[0], planes.shape[1], width, canvas["guides"][0])
    if guide is not None:
        for version, target in zip(guide[plane], canvas["guides"][1:], strict=True):
            load_plane(version, planes.shape[1], width, target)
    canvas["plane"], canvas["precision"] = plane, header.precisions[plane]


def first_cells(canvas: Record) -> np.ndarray:
    """A copy of the first plane's cells, before the third plane's take their place."""
    return canvas["cells"][0, : (canvas["height"] // 4 + 2) * CELL_STRIDE].copy()
