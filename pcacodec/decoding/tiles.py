"""An array in a .pca file as a raster: a read decodes the tiles under it, and those that they lean on."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from pcacodec.decoding.guides import picture_for
from pcacodec.decoding.reconstruction import decode_layer
from pcacodec.errors import DamagedFileError
from pcacodec.format import tiling
from pcacodec.format.container import Container
from pcacodec.format.fields import damaged
from pcacodec.format.parts import Part
from pcacodec.image.raster import Window
from pcacodec.image.samples import working_copy, working_type
from pcacodec.layers.guide import NO_GUIDE, EarlierImage, Guide, GuideSource
from pcacodec.layers.layer import read_tile, sample_checksum
from pcacodec.model import Model
from pcacodec.threads import map_in_threads

_Reach = Callable[[int], np.ndarray]

_MOST_KEPT_BYTES = max(2 * tiling.MOST_ROW_BYTES, tiling.MOST_LAG_BYTES * 5 // 4)  # counted in the longest tiles
_LEANING = "; page "


class _DamagedTileError(DamagedFileError):
    """Its message names the tile."""


class _Overlap(NamedTuple):
    """Along one side, where a tile meets what is wanted."""

    tile: int
    length: int  # of the tile
    source: slice  # in the tile
    target: slice  # in the result
    is_whole: bool


class TileRaster:
    """Safe in threads. It keeps what the next window is likely to want: the tiles that this one cut, and guides."""

    def __init__(
        self, file: Container, part: Part, model: Model | None, threads: int | None, before: EarlierImage | None = None
    ) -> None:
        assert part.header is not None
        self.header = header = part.header
        self.shape: tuple[int, ...] = (header.pages, header.height, header.width, header.channels)
        self.dtype = header.dtype
        self._file, self._first, self._model, self._threads = file, part.first_block, model, threads
        self._before = before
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
        if is_one_tile and not self.header.lag and out.flags.c_contiguous:  # the general way is slow for a thumbnail
            self.decode_tile(pages[0], out[0])
            return
        header, earlier, kept, spent = self.header, self._kept, dict[int, np.ndarray](), set[int]()
        most_kept = _MOST_KEPT_BYTES // (math.prod(header.longest_tile) * header.channels * self.dtype.itemsize)
        downs = {down.tile: down for down in _overlaps(header.tile_rows, header.height, rows)}
        acrosses = {across.tile: across for across in _overlaps(header.tile_columns, header.width, columns)}
        last_row = max(downs)

        def place(chain: list[int]) -> None:
            decoded: dict[int, np.ndarray] = {}  # the chain's latest tile, and those that were only leaned on
            for index in chain:
                rest, column = divmod(index, header.tile_columns)
                page, row = divmod(rest, header.tile_rows)
                down, across = downs[row], acrosses[column]
                target, is_whole = out[pages.index(page), down.target, across.target], down.is_whole and across.is_whole
                if is_whole and not header.lag and target.flags.c_contiguous and index not in earlier:
                    self.decode_tile(index, target)
                    continue
                target[...] = self._reach(index, decoded, earlier)[down.source, across.source]
                if is_whole or row < last_row:  # no later window wants more of it, so it is needed only as a guide
                    before = header.tile_before(index)
                    if before is not None and index not in earlier and (before in earlier or before in chain):
                        spent.add(before)
                        decoded.pop(before, None)
                    if not header.lag:
                        del decoded[index]
            if len(kept) < most_kept:
                kept.update(decoded)

        firsts = ((page * header.tile_rows + row) * header.tile_columns for page in pages for row in downs)
        map_in_threads(
            place, header.in_chains(first + column for first in firsts for column in acrosses), self._threads
        )
        if header.lag:  # the pages of other groups may lie between this read and the next of its own
            older = [(index, tile) for index, tile in earlier.items() if index not in spent and index not in kept]
            kept = dict([*older, *kept.items()][-most_kept:])
        self._kept = kept

    def check(self) -> None:
        """Decode every tile, and keep none."""

        def check_chain(chain: list[int]) -> None:
            latest: dict[int, np.ndarray] = {}
            for index in chain:
                latest = {index: self._reach(index, latest, {})}

        map_in_threads(check_chain, self.header.in_chains(range(self.header.tiles)), self._threads)

    def _reach(self, index: int, decoded: dict[int, np.ndarray], earlier: dict[int, np.ndarray]) -> np.ndarray:
        """A tile, which is put in `decoded` with any that it leans on and that neither holds."""
        if index not in decoded:
            if (tile := earlier.get(index)) is None:
                tile = np.empty((*self.header.tile_sides(index), self.shape[3]), self.dtype)
                self.decode_tile(index, tile, lambda before: self._reach(before, decoded, earlier))
            decoded[index] = tile
        return decoded[index]

    def decode_tile(self, index: int, out: np.ndarray, reach: _Reach | None = None) -> None:
        """Fill `out`, a contiguous (H, W, C) array of the file's type. With a lag, `reach` gives other tiles."""
        dtype = working_type(out.dtype)
        samples = out if dtype is out.dtype else out.view(dtype)
        try:
            self._decode_samples(index, samples, reach)
        except _DamagedTileError as error:
            first = str(error).partition(_LEANING)[0]
            raise _DamagedTileError(f"{first}{_LEANING}{self.header.tile(index)[0]} leans on it") from error
        except DamagedFileError as error:
            if self.header.tiles == 1:
                raise
            raise _DamagedTileError(self._naming_tile(error, index)) from error
        if out.dtype.kind == "b":
            np.minimum(samples, 1, out=samples)
        elif not out.dtype.isnative:
            samples.byteswap(inplace=True)

    def _decode_samples(self, index: int, samples: np.ndarray, reach: _Reach | None) -> None:
        header, block = self.header, self._file.block(self._first + index)
        layers, checksum = read_tile(block, samples.dtype, bool(header.exact_channels), self._file.version)
        guide = self._guide(index, layers[0].guide, reach) if layers[0].guide else NO_GUIDE
        if not header.exact_channels:
            decode_layer(layers[0], samples, self._model, header.nodata, guide)
        elif layers[1].guide:
            raise damaged("its exact channels have a guide")
        else:
            for channels, layer, own_guide in zip(header.layers, layers, (guide, NO_GUIDE), strict=True):
                decoded = np.empty((*samples.shape[:2], len(channels)), samples.dtype)
                decode_layer(layer, decoded, self._model, header.nodata, own_guide)
                for place, channel in enumerate(channels):
                    samples[..., channel] = decoded[..., place]
        if checksum is not None and checksum != sample_checksum(samples):
            raise damaged("its samples do not match their checksum")

    def _guide(self, index: int, source: GuideSource, reach: _Reach | None) -> Guide:
        header = self.header
        if source == GuideSource.PICTURE and (picture := picture_for(header, self._model)) is not None:
            return Guide(source, header.main_channels(picture[header.tile(index)[1:]]))
        if source == GuideSource.PAGE and reach and (before := header.tile_before(index)) is not None:
            return Guide(source, header.main_channels(working_copy(reach(before))))
        if (
            source == GuideSource.FILE
            and (image := self._before)
            and (image.checksum, image.kind) == (header.follows, header.kind)
        ):
            return Guide(source, header.main_channels(image.samples[header.tile(index)[1:]]))
        raise damaged("it leans on a guide that is not there")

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
