"""An array in a .pca file as a raster: a read decodes the tiles under it, and no others."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pcacodec.decoding.reconstruction import decode_layer
from pcacodec.errors import DamagedFileError
from pcacodec.format import tiling
from pcacodec.format.container import Container
from pcacodec.format.fields import damaged
from pcacodec.format.parts import Part
from pcacodec.image.raster import Window
from pcacodec.image.samples import working_type
from pcacodec.layers.layer import read_tile, sample_checksum
from pcacodec.model import Model
from pcacodec.threads import map_in_threads

_MOST_KEPT_BYTES = 2 * tiling.MOST_ROW_BYTES


class _Overlap(NamedTuple):
    """Along one side, where a tile meets what is wanted."""

    tile: int
    length: int  # of the tile
    source: slice  # in the tile
    target: slice  # in the result
    is_whole: bool


class TileRaster:
    """Safe in threads. It keeps the tiles that the last window cut, as the next one is likely to want the rest."""

    def __init__(self, file: Container, part: Part, model: Model | None, threads: int | None) -> None:
        assert part.header is not None
        self.header = header = part.header
        self.shape: tuple[int, ...] = (header.pages, header.height, header.width, header.channels)
        self.dtype = header.dtype
        self._file, self._first, self._model, self._threads = file, part.first_block, model, threads
        self._kept: dict[int, np.ndarray] = {}

    def __getitem__(self, window: Window) -> np.ndarray:
        """The slices may have positive steps."""
        pages, rows, columns = (range(*part.indices(side)) for part, side in zip(window, self.shape, strict=False))
        out = np.empty((len(pages), len(rows), len(columns), self.shape[3]), self.dtype)
        if out.size:
            self.fill(out, pages, rows, columns)
        return out

    def fill(self, out: np.ndarray, pages: range, rows: range, columns: range) -> None:
        """Decode into a (pages, rows, columns, channels) array."""
        is_one_tile = len(pages) == 1 and self.header.tiles == self.shape[0] and out.shape[1:] == self.shape[1:]
        if is_one_tile and out.flags.c_contiguous:  # for a thumbnail, the general way would be much of the time
            self.decode_tile(pages[0], out[0])
            return
        header, earlier, kept = self.header, self._kept, dict[int, np.ndarray]()
        most_kept = _MOST_KEPT_BYTES // (math.prod(header.longest_tile) * header.channels * self.dtype.itemsize)
        downs = list(_overlaps(header.tile_rows, header.height, rows))
        acrosses = list(_overlaps(header.tile_columns, header.width, columns))

        def place(number: int) -> None:
            rest, column = divmod(number, len(acrosses))
            page, row = divmod(rest, len(downs))
            down, across = downs[row], acrosses[column]
            index = (pages[page] * header.tile_rows + down.tile) * header.tile_columns + across.tile
            target, is_whole = out[page, down.target, across.target], down.is_whole and across.is_whole
            if (tile := earlier.get(index)) is None:
                in_place = is_whole and target.flags.c_contiguous
                tile = target if in_place else np.empty((down.length, across.length, header.channels), self.dtype)
                self.decode_tile(index, tile)
            if tile is not target:
                target[...] = tile[down.source, across.source]
            if not is_whole and down is downs[-1] and len(kept) < most_kept:
                kept[index] = tile

        map_in_threads(place, range(len(pages) * len(downs) * len(acrosses)), self._threads)
        self._kept = kept

    def check(self) -> None:
        """Decode every tile, and keep none."""

        def check_tile(index: int) -> None:
            self.decode_tile(index, np.empty((*self.header.tile_sides(index), self.shape[3]), self.dtype))

        map_in_threads(check_tile, range(self.header.tiles), self._threads)

    def decode_tile(self, index: int, out: np.ndarray) -> None:
        """Fill `out`, a contiguous (H, W, C) array of the file's type."""
        dtype = working_type(out.dtype)
        samples = out if dtype is out.dtype else out.view(dtype)
        try:
            self._decode_samples(index, samples)
        except DamagedFileError as error:
            if self.header.tiles == 1:
                raise
            raise DamagedFileError(self._naming_tile(error, index)) from error
        if out.dtype.kind == "b":
            np.minimum(samples, 1, out=samples)
        elif not out.dtype.isnative:
            samples.byteswap(inplace=True)

    def _decode_samples(self, index: int, samples: np.ndarray) -> None:
        header, block = self.header, self._file.block(self._first + index)
        layers, checksum = read_tile(block, samples.dtype, bool(header.exact_channels), self._file.version)
        if not header.exact_channels:
            decode_layer(layers[0], samples, self._model, header.nodata)
        else:
            for channels, layer in zip(header.layers, layers, strict=True):
                decoded = np.empty((*samples.shape[:2], len(channels)), samples.dtype)
                decode_layer(layer, decoded, self._model, header.nodata)
                for place, channel in enumerate(channels):
                    samples[..., channel] = decoded[..., place]
        if checksum is not None and checksum != sample_checksum(samples):
            raise damaged("its samples do not match their checksum")

    def _naming_tile(self, error: DamagedFileError, index: int) -> str:
        page, rows, columns = self.header.tile(index)
        region = f"region {columns.start},{rows.start},{columns.stop - columns.start},{rows.stop - rows.start}"
        place = f"page {page}, {region}" if self.header.pages > 1 else region
        return f"tile {index} of {self.header.tiles} is damaged ({place}): {str(error).removeprefix(str(damaged('')))}"


def _overlaps(count: int, length: int, wanted: range) -> Iterator[_Overlap]:
    """For a side that is cut into `count` parts."""
    for tile in tiling.overlapping(count, length, wanted[0], wanted[-1] + 1):
        span = tiling.span(tile, count, length)
        first, stop = (len(range(wanted.start, min(end, wanted.stop), wanted.step)) for end in (span.start, span.stop))
        if first < stop:
            source = slice(wanted[first] - span.start, wanted[stop - 1] - span.start + 1, wanted.step)
            size = span.stop - span.start
            yield _Overlap(tile, size, source, slice(first, stop), stop - first == size)
