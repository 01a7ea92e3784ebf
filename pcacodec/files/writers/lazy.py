"""A picture whose samples are read a window at a time, so that converting it does not hold it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from pcacodec.files.contents import no_samples
from pcacodec.files.picture import Picture
from pcacodec.image.axes import ORDER, in_axes
from pcacodec.image.raster import Raster, windows


@dataclass(frozen=True)
class LazyPicture:
    outline: Picture  # of its samples, only the shape and type count
    raster: Raster
    changes: tuple[Callable[[Picture], Picture], ...] = ()  # made to each window as it is read
    source: Picture | None = None  # the outline before them

    @classmethod
    def of(cls, raster: Raster, axes: str, metadata: dict[str, bytes], nodata: float | None = None) -> "LazyPicture":
        return cls(
            Picture(in_axes(no_samples(raster.shape, raster.dtype), axes), axes, metadata, nodata=nodata), raster
        )

    def within_maxval(self) -> "LazyPicture":
        return replace(self, changes=(*self.changes, Picture.within_maxval))

    def shown(self) -> "LazyPicture":
        pixel = no_samples((1, 1, 1, self.raster.shape[3]), self.raster.dtype)
        shown = replace(self.outline, samples=in_axes(pixel, self.outline.axes)).shown()
        axes = "P" * (self.raster.shape[0] > 1) + shown.axes.removeprefix("P")
        samples = in_axes(no_samples((*self.raster.shape[:3], shown.pages.shape[3]), shown.samples.dtype), axes)
        outline = replace(shown, samples=samples, axes=axes)
        return LazyPicture(outline, self.raster, (*self.changes, Picture.shown), self.source or self.outline)

    def windows(self, rows_together: int = 1) -> Iterator[tuple[int, int, np.ndarray]]:
        """In reading order: the first page, the first row, and the samples of whole pages or of whole rows."""
        for pages, rows, _ in windows(self.outline.pages, rows_together):
            yield pages.start, rows.start, self._read(pages, rows)

    def whole(self) -> Picture:
        pages = self._read(slice(0, self.raster.shape[0]), slice(0, self.raster.shape[1]))
        return replace(self.outline, samples=in_axes(pages, self.outline.axes))

    def _read(self, pages: slice, rows: slice) -> np.ndarray:
        samples = self.raster[pages, rows, slice(0, self.raster.shape[2])]
        window = replace(self.source or self.outline, samples=samples, axes=ORDER)
        for change in self.changes:
            window = change(window)
        return window.pages
