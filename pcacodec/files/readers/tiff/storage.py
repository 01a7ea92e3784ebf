"""How a series of pages is stored: reading it by windows, and what it takes to write it back."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import tifffile

from pcacodec.files.assembly.lazy_bytes import LazyBytes
from pcacodec.files.assembly.packing import Packing
from pcacodec.files.assembly.sample_layout import COLUMNS, ROWS, SampleLayout, grid_of, stored_dimensions
from pcacodec.files.picture import Picture
from pcacodec.files.readers.claims import check_claim
from pcacodec.files.readers.locating import with_spare_bits
from pcacodec.files.readers.rasters import PlainRaster, SegmentRaster
from pcacodec.files.readers.tiff.directories import Page
from pcacodec.files.readers.tiff.segments import decode_segment, gdal_nodata
from pcacodec.files.readers.tiff.series import storage_of

UNCOMPRESSED, COMPLEX_INTEGERS = 1, 5


@dataclass(frozen=True, eq=False)
class Storage:
    source: LazyBytes
    pages: Sequence[Page]
    blank: Picture

    @property
    def key(self) -> tifffile.TiffPage:
        return self.pages[0].key

    @cached_property
    def keys(self) -> list[tifffile.TiffPage]:
        return list({id(page.key): page.key for page in self.pages}.values())

    @cached_property
    def is_uniform(self) -> bool:
        return len({storage_of(key) for key in self.keys}) == 1

    @cached_property
    def packing(self) -> Packing | None:
        """None for samples that only tifffile unpacks, such as 24-bit floats and subsampled colours."""
        key, dtype = self.key, self.blank.samples.dtype
        bits, is_paired = key.bitspersample, key.sampleformat == COMPLEX_INTEGERS
        if not (self.is_uniform and isinstance(bits, int)) or key.is_subsampled:
            return None
        narrow = bits * (bits * (1 + is_paired) != 8 * dtype.itemsize)
        packing = Packing(key.parent.byteorder == ">", narrow, low_bit_first=key.fillorder == 2, whole_parts=is_paired)
        return packing if packing.suits(dtype) and (not narrow or narrow % 8) else None

    @cached_property
    def lengths(self) -> np.ndarray:
        """Of the segments, flat, with 0 for a hole."""
        return np.array([page.lengths for page in self.pages], np.int64).ravel() * (self.layout.offsets.ravel() > 0)

    @cached_property
    def layout(self) -> SampleLayout:
        """Pages that are not stored alike are a segment each."""
        key, samples = self.key, self.blank.samples
        letters, sides = stored_dimensions(samples.shape, self.blank.axes, interleaved=key.axes.endswith("S"))
        if not self.is_uniform:
            tile = sides[ROWS], sides[COLUMNS]
            return SampleLayout(
                letters, sides, samples.dtype, Packing(), tile, np.zeros(grid_of(sides, tile), np.int64)
            )
        tile = (key.tilelength, key.tilewidth) if key.is_tiled else (key.rowsperstrip, key.imagewidth)
        offsets = np.array([page.offsets for page in self.pages], np.int64).reshape(grid_of(sides, tile))
        return SampleLayout(letters, sides, samples.dtype, self.packing or Packing(), tile, offsets)

    @cached_property
    def raster(self) -> PlainRaster | SegmentRaster:
        fill = gdal_nodata(self.key) or 0
        if plain := self._plain_layout():
            return PlainRaster(self.source, with_spare_bits(self.source, plain), fill)
        return SegmentRaster("TIFF", self.layout, self.segment if self.is_uniform else self._sheet, fill)

    def _plain_layout(self) -> SampleLayout | None:
        """With strips that follow each other taken as one."""
        key, layout = self.key, self.layout
        if self.packing is None or (key.compression, key.predictor) != (UNCOMPRESSED, 1):
            return None
        lengths, (height, _), rows = self.lengths.reshape(layout.offsets.shape), layout.tile, layout.sides[ROWS]
        needed = (
            np.minimum(height, rows if key.is_tiled else rows - np.arange(0, rows, height))[..., None]
            * layout.row_bytes
        )
        is_one_strip = lengths.shape[1:] == (1, 1)  # whose length is often wrong, and never needed
        if np.any((lengths > 0) & (layout.offsets + needed > len(self.source) if is_one_strip else lengths < needed)):
            return None
        offsets = layout.offsets * (lengths > 0)
        if not key.is_tiled and offsets.all() and (np.diff(offsets, axis=1) == layout.segment_bytes).all():
            return replace(layout, tile=(rows, layout.tile[1]), offsets=offsets[:, :1])
        return replace(layout, offsets=offsets)

    def segment(self, number: int, data: bytes | None = None) -> np.ndarray | None:
        """The samples of a segment, or what other data would give in its place."""
        place, index = divmod(number, len(self.pages[0].offsets))
        page = self.pages[place]
        if data is None:
            check_claim(self.layout.segment_bytes, len(self.source))
            data = self.source[(start := int(page.offsets[index])) : start + int(self.lengths[number])]
        return decode_segment(page.key, data, index) if data else None

    def _sheet(self, number: int) -> np.ndarray:
        place, plane = divmod(number, self.key.shaped[0])
        page = self.pages[place]
        axes = page.key.axes.replace("S", "C")
        blank = Picture(np.broadcast_to(self.blank.samples.flat[0], page.key.shape), axes)
        pixels = Storage(self.source, [page], blank).raster[0:1, 0 : page.key.imagelength, 0 : page.key.imagewidth][0]
        return pixels[..., plane : plane + 1] if axes.startswith("C") else pixels
