"""Samples that are read a window at a time, so that an image need not fit in memory."""

from typing import Protocol

import numpy as np

Window = tuple[slice, slice, slice]  # pages, rows and columns, each with a start and a stop inside the raster

WINDOW_BYTES = 1 << 25  # the most that is read at once, unless one tile is larger


class Raster(Protocol):
    """(pages, height, width, channels) samples. A numpy array of that shape is one."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def dtype(self) -> np.dtype: ...

    def __getitem__(self, window: Window, /) -> np.ndarray:
        """All channels of a window, in four dimensions. The result may be strided and read-only."""
