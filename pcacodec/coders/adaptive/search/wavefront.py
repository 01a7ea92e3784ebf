"""Searching one plane in several threads, for the same plan as in one.

A root depends only on the one to its left and the three above. So each row of roots has a thread and a canvas to
itself, and follows two roots behind the row above. They pass what they decode through the plane's own canvas.
"""

import threading
from collections.abc import Callable
from queue import SimpleQueue

import numpy as np

from pcacodec.coders.adaptive.decode.canvas import (
    CELL_STRIDE,
    STRIDE,
    canvases,
    cell_index,
    copy_rows,
    corner_of,
    root_at,
)
from pcacodec.coders.adaptive.model.layout import ROOT_SIDE
from pcacodec.coders.adaptive.search.effort import ROOT_CELLS
from pcacodec.coders.adaptive.search.splits import search_roots
from pcacodec.kernels.jit import kernel
from pcacodec.kernels.records import Pool, Record
from pcacodec.threads import default_threads, map_in_threads

_LAG = 2
_LEAST_ROOTS = 16  # with fewer, starting threads takes about what they save


def useful_threads(rows: int, columns: int, threads: int | None) -> int:
    """For a plane of so many roots."""
    if rows * columns < _LEAST_ROOTS:
        return 1
    return max(1, min(threads or default_threads(), rows, columns // _LAG))


def search_in_threads(
    bank: Record,
    analysis: Record,
    adviser: Record | None,
    board: Record,
    searches: Pool,
    prepare: Callable[[Record, Record], None],
    threads: int,
) -> int:
    """As `search_roots` over all of `board`. `prepare` sets another canvas and a search up for its plane."""
    rows, columns = (-(-int(board[side]) // ROOT_SIDE) for side in ("height", "width"))
    workspaces: dict[int, tuple[Record, Record]] = {}  # by thread
    finished = [SimpleQueue[None]() for _ in range(rows)]  # an item for each root of a row

    def search_row(row: int) -> tuple[np.ndarray, int]:
        try:
            if (thread := threading.get_ident()) not in workspaces:
                workspaces[thread] = canvases.take(), searches.take()
                prepare(*workspaces[thread])
            (canvas, search), error = workspaces[thread], 0
            canvas["planned"] = 0
            for column in range(1 - _LAG, columns):
                if row and (ahead := column + _LAG - 1) < columns:
                    finished[row - 1].get()
                    _copy_root(board, canvas, row - 1, ahead)
                if column >= 0:
                    _copy_root(board, canvas, row, column)  # for the previous plane's cells
                    error += search_roots(bank, analysis, adviser, canvas, search, row * columns + column, 1)
                    _copy_root(canvas, board, row, column)
                    finished[row].put(None)
            return canvas["plan"][: canvas["planned"]].copy(), error
        finally:
            for _ in range(columns):  # if this row fails, the next must not wait for ever
                finished[row].put(None)

    plans, errors = zip(*map_in_threads(search_row, range(rows), threads), strict=True)
    board["planned"] = length = sum(map(len, plans))
    np.concatenate(plans, out=board["plan"][:length])
    for canvas, search in workspaces.values():
        canvases.give_back(canvas)
        searches.give_back(search)
    return sum(errors)


@kernel
def _copy_root(source: Record, target: Record, row: int, column: int) -> None:
    """Its samples, and its cells of both planes."""
    source, target, root = source[()], target[()], root_at(column * ROOT_SIDE, row * ROOT_SIDE)
    copy_rows(source.decoded, corner_of(root), STRIDE, target.decoded, corner_of(root), STRIDE, ROOT_SIDE, ROOT_SIDE)
    for plane in range(2):
        cell = cell_index(plane, root.x, root.y)
        copy_rows(source.cells, cell, CELL_STRIDE, target.cells, cell, CELL_STRIDE, ROOT_CELLS, ROOT_CELLS)
