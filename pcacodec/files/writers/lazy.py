"""A picture whose samples are read a window at a time, so that converting it does not hold it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from pcacodec.files.picture import Picture
from pcacodec.image.axes import ORDER
from pcacodec.image.raster import WINDOW_BYTES, Raster


@dataclass(frozen=True)
class LazyPicture:
    outline: Picture  # of its samples, only the shape and type count
    raster: Raster
    changes: tuple[Callable[[Picture], Picture], ...] = ()  # made to each window as it is read
    source: Picture | None = None  # the outline before them

    @classmethod
    def of(cls, raster: Raster, axes: str, metadata: dict[str, bytes], nodata: float | None = None) -> "LazyPicture":
        return cls(Picture(_blank(raster.shape, raster.dtype, axes), axes, metadata, nodata=nodata), raster)

    def within_maxval(self) -> "LazyPicture":
        return replace(self, changes=(*self.changes, Picture.within_maxval))

    def shown(self) -> "LazyPicture":
        pixel = replace(
            self.outline, samples=_blank((1, 1, 1, self.raster.shape[3]), self.raster.dtype, self.outline.axes)
        )
        shown = pixel.shown()
        axes = "P" * (self.raster.shape[0] > 1) + shown.axes.removeprefix("P")
        samples = _blank((*self.raster.shape[:3], shown.pages.shape[3]), shown.samples.dtype, axes)
        outline = replace(shown, samples=samples, axes=axes)
        return LazyPicture(outline, self.raster, (*self.changes, Picture.shown), self.source or self.outline)

    def windows(self, rows_together: int = 1) -> Iterator[tuple[int, int, np.ndarray]]:
        """In reading order: the first page, the first row, and the samples of whole pages or of whole rows."""
        pages, height, width, _ = shape = self.outline.pages.shape
        rows = (
            max(WINDOW_BYTES // (width * shape[3] * self.outline.samples.itemsize) // rows_together, 1) * rows_together
        )
        together = max(rows // height, 1)
        for page in range(0, pages, together):
            for row in range(0, height, rows):
                yield (
                    page,
                    row,
                    self._read(slice(page, min(page + together, pages)), slice(row, min(row + rows, height))),
                )

    def whole(self) -> Picture:
        pages = self._read(slice(0, self.raster.shape[0]), slice(0, self.raster.shape[1]))
        return replace(self.outline, samples=in_axes(pages, self.outline.axes))

    def _read(self, pages: slice, rows: slice) -> np.ndarray:
        samples = self.raster[pages, rows, slice(0, self.raster.shape[2])]
        window = replace(self.source or self.outline, samples=samples, axes=ORDER)
        for change in self.changes:
            window = change(window)
        return window.pages


def in_axes(pages: np.ndarray, axes: str) -> np.ndarray:
    """A view of (pages, height, width, channels) with these axes. Any others have a length of 1."""
    absent = [index for index, name in enumerate(ORDER) if name not in axes]
    return pages.transpose([*map(ORDER.index, axes), *absent]).squeeze(tuple(range(len(axes), len(ORDER))))


def _blank(shape: tuple[int, ...], dtype: np.dtype, axes: str) -> np.ndarray:
    return in_axes(np.broadcast_to(np.zeros((), dtype), shape), axes)
