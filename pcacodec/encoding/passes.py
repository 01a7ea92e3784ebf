"""Passes over an array's tiles. A rate target takes several, and a large array is never held."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from pcacodec.coders import Coder
from pcacodec.decoding.guides import picture_for
from pcacodec.encoding.guiding import Chain
from pcacodec.encoding.inspection.content import Content
from pcacodec.encoding.layers.choice import Goal, NoPayload, Step, choose_lossless, choose_lossy
from pcacodec.encoding.layers.tile import Candidate, LossyTile, Settings
from pcacodec.encoding.options import Succession
from pcacodec.format import tiling
from pcacodec.format.header import Header
from pcacodec.format.writer import ArrayWriter
from pcacodec.image import metrics
from pcacodec.image.raster import WINDOW_BYTES, Raster, Window, byte_count
from pcacodec.image.samples import working_copy
from pcacodec.layers.guide import NO_GUIDE, Guide, GuideSource
from pcacodec.layers.layer import Layer, sample_checksum, write_layer, write_tile
from pcacodec.layers.viewing import SIDES, Viewing
from pcacodec.model import Model
from pcacodec.threads import default_threads, map_in_threads

Goals = Callable[[int], Goal | None]  # for a tile's index; None is lossless

# From pass to pass, an array up to these sizes keeps its tiles' working arrays, and their coded bytes.
_MOST_KEPT_SAMPLES_BYTES, _MOST_KEPT_CODED_BYTES = 1 << 25, 1 << 27
_THREADS_A_WINDOW = 4
_NEAR_STEPS = 1.5
_NO_ERROR = metrics.Error()


def lossless(index: int) -> None:
    """The goal of every tile in a lossless pass."""


def _are_near(a: Goal | None, b: Goal | None) -> bool:
    """Whether the guides that suit one goal will suit the other, so that a pass needs no trials of its own."""
    return isinstance(a, Step) and isinstance(b, Step) and a.step / _NEAR_STEPS < b.step < a.step * _NEAR_STEPS


def _inner_sides(header: Header, index: int) -> Viewing:
    """Those at which a tile meets another."""
    if header.tile_rows == header.tile_columns == 1:
        return Viewing.PLAIN
    _, rows, columns = header.tile(index)
    meets = columns.start > 0, columns.stop < header.width, rows.start > 0, rows.stop < header.height
    return Viewing(sum(side for side, is_inner in zip(SIDES, meets, strict=True) if is_inner))


class CodedTile(NamedTuple):
    data: bytes | None  # None if it was not kept
    size: int
    goal: Goal | None
    layer: Layer  # the main one, emptied of its bytes
    source: GuideSource  # the guide that it was offered
    needs_model: bool
    error: metrics.Error


class Pass(NamedTuple):
    tiles: list[CodedTile]
    header: Header  # with the id of...
    model: Model | None  # ...the model that decoding needs

    @property
    def lossless(self) -> bool:
        return all(tile.layer.lossless for tile in self.tiles)

    @property
    def error(self) -> metrics.Error:
        """Zero unless the pass reconstructed its tiles."""
        return metrics.total(tile.error for tile in self.tiles)


class Passes:
    def __init__(
        self,
        raster: Raster,
        header: Header,
        contents: list[Content],
        settings: Settings,
        writer: ArrayWriter,
        threads: int | None,
        succession: Succession | None = None,
    ) -> None:
        self.raster, self.header, self.settings = raster, header, settings
        self._contents, self._writer, self._threads = contents, writer, threads
        is_adaptive = settings.model is not None and settings.model.coder == "adaptive"
        self._pictures: dict[GuideSource, np.ndarray] = {}  # whole pages from outside the array, to lean on
        if is_adaptive and (picture := picture_for(header, settings.model)) is not None:
            self._pictures[GuideSource.PICTURE] = picture
        self._follows, self._trusted = None, GuideSource.NONE
        if succession and (before := succession.before) and (before.kind, 1) == (header.kind, header.pages):
            self._pictures[GuideSource.FILE], self._follows = before.samples, before.checksum
            self._trusted = GuideSource.FILE if succession.is_trusted else GuideSource.NONE
        self._exact_layers: dict[tuple[int, int], Layer] | None = None
        self._lossy_tiles: dict[int, LossyTile] | None = None
        self._tried: list[CodedTile] = []  # the last attempt that chose its own guides

    def write(self, goals: Goals, reconstruct: bool, like: Sequence[CodedTile] = ()) -> Pass:
        """Code every tile, and give it to the writer. With `like`, they take the guides that those tiles took."""
        tiles = []
        for tile in self._coded(goals, reconstruct, self.header.tiles, like):
            assert tile.data is not None
            self._writer.add_block(tile.data)
            tiles.append(tile if self.header.tiles == 1 else tile._replace(data=None))
        return self._as_pass(tiles)

    def attempt(self, goals: Goals, reconstruct: bool = False, last: Sequence[CodedTile] = ()) -> Pass:
        """Code every tile but the `last`, which are coded already and lean on none of the rest. Write nothing."""
        size = byte_count(self.raster)
        if self._exact_layers is None and size <= _MOST_KEPT_CODED_BYTES:
            self._exact_layers, self._lossy_tiles = {}, {} if size <= _MOST_KEPT_SAMPLES_BYTES else None
        like = self._tried if self._tried and _are_near(self._tried[0].goal, goals(0)) else []
        coded = self._coded(goals, reconstruct, self.header.tiles - len(last), like)
        tiles = [*(tile if size <= _MOST_KEPT_CODED_BYTES else tile._replace(data=None) for tile in coded), *last]
        self._tried = like or tiles
        return self._as_pass(tiles)

    def keep(self, attempt: Pass) -> Pass:
        """Write an attempt, coding it again if it was too large to hold."""
        if attempt.tiles[0].data is None:
            self.write(lambda index: attempt.tiles[index].goal, reconstruct=False, like=attempt.tiles)
        else:
            for tile in attempt.tiles:
                self._writer.add_block(tile.data or b"")
        return attempt

    def file_size(self, attempt: Pass) -> int:
        return self._writer.size_with(attempt.header, [tile.size for tile in attempt.tiles])

    def _as_pass(self, tiles: list[CodedTile]) -> Pass:
        header = self.header
        if header.lag and not any(tile.layer.guide == GuideSource.PAGE for tile in tiles):
            header = header._replace(lag=0)
        if self._follows and any(tile.layer.guide == GuideSource.FILE for tile in tiles):
            header = header._replace(follows=self._follows)
        if not any(tile.needs_model for tile in tiles):
            return Pass(tiles, header, None)
        model = self.settings.adaptive_model()
        return Pass(tiles, header._replace(model_id=model.id), model)

    def _coded(self, goals: Goals, reconstruct: bool, count: int, like: Sequence[CodedTile]) -> Iterator[CodedTile]:
        """The first `count` tiles."""
        header = self.header
        if header.tiles == 1:
            tile = self.raster[0:1, 0 : header.height, 0 : header.width][0]
            yield self._code(0, tile, goals(0), reconstruct, Chain(self._trusted), like)
            return
        unfinished: dict[int, Chain] = {}  # the chains that go on in a later window
        for window, indices in self._bands():
            if indices.start >= count:
                return
            band = self.raster[window]

            def code(run: list[int], band: np.ndarray = band, window: Window = window) -> list[tuple[int, CodedTile]]:
                chain, coded = unfinished.pop(header.chain_of(run[0]), None) or Chain(self._trusted), []
                for index in run:
                    (page, rows, columns), top = header.tile(index), window[1].start
                    tile = band[page - window[0].start, rows.start - top : rows.stop - top, columns]
                    coded.append((index, self._code(index, tile, goals(index), reconstruct, chain, like)))
                if header.is_leaned_on(run[-1]):
                    unfinished[header.chain_of(run[0])] = chain
                return coded

            runs = header.in_chains(range(indices.start, min(indices.stop, count)))
            yield from (tile for _, tile in sorted(itertools.chain(*map_in_threads(code, runs, self._threads))))
            del band, code  # before the next is read

    def _bands(self) -> Iterator[tuple[Window, range]]:
        """Runs of whole pages, or of a large page's rows of tiles; and the tiles in each."""
        header, across = self.header, self.header.tile_columns
        row_bytes = byte_count(self.raster) // (header.pages * header.tile_rows)
        window_bytes = WINDOW_BYTES * max(1, (self._threads or default_threads()) // _THREADS_A_WINDOW)
        rows = max(1, window_bytes // row_bytes)
        pages, rows = max(1, rows // header.tile_rows), min(rows, header.tile_rows)
        for page in range(0, header.pages, pages):
            stop = min(page + pages, header.pages)
            for row in range(0, header.tile_rows, rows):
                last = min(row + rows, header.tile_rows) - 1
                top, bottom = (tiling.span(one, header.tile_rows, header.height) for one in (row, last))
                window = slice(page, stop), slice(top.start, bottom.stop), slice(0, header.width)
                first, end = page * header.tile_rows + row, (stop - 1) * header.tile_rows + last + 1
                yield window, range(first * across, end * across)

    def _code(
        self,
        index: int,
        tile: np.ndarray,
        goal: Goal | None,
        reconstruct: bool,
        chain: Chain,
        like: Sequence[CodedTile],
    ) -> CodedTile:
        header = self.header
        content = self._contents[index // (header.tile_rows * header.tile_columns)]
        whole = working_copy(tile)
        samples, *exact = [whole.take(part, axis=2) for part in header.layers] if header.exact_channels else [whole]
        lossy = None if goal is None or content is Content.LABELS else self._lossy_tile(index, samples, content)

        def code(guide: Guide, reconstruct: bool) -> Candidate:
            if lossy and goal is not None:
                return choose_lossy(lossy, goal, reconstruct, guide)
            if guide.source:
                return Candidate(choose_lossless(samples, self.settings.effort, self.settings.model, guide))
            return Candidate(self._exact_layer(index, 0, samples))

        if (header.lag or self._pictures) and not isinstance(goal, NoPayload):
            place = header.tile(index)[1:]
            pictures = {source: header.main_channels(picture[place]) for source, picture in self._pictures.items()}
            has_next = header.is_leaned_on(index)
            if like:
                is_wanted = has_next and like[index + header.lag_tiles].source == GuideSource.PAGE
                main = chain.follow(like[index].source, samples, pictures, code, reconstruct, is_wanted)
            else:
                main = chain.choose(samples, pictures, code, reconstruct, has_next)
        else:
            main = code(NO_GUIDE, reconstruct)
        layers = [main.layer, self._exact_layer(index, 1, exact[0])] if exact else [main.layer]
        error = metrics.error(samples, main.decoded) if reconstruct and main.decoded is not None else _NO_ERROR
        data = write_tile([write_layer(layer, samples.dtype) for layer in layers])
        data += sample_checksum(whole) if main.layer.lossless else b""
        outline = main.layer if header.tiles == 1 else main.layer.emptied()
        return CodedTile(data, len(data), goal, outline, chain.source, any(map(self._needs_model, layers)), error)

    def _needs_model(self, layer: Layer) -> bool:
        if layer.guide == GuideSource.PICTURE:
            return True
        if layer.coder == Coder.EXACT and self.settings.model:
            from pcacodec.coders.exact.parameters import SOURCE_BITS, SOURCES

            return SOURCES[layer.payload[0] & SOURCE_BITS] == "trained"
        return layer.coder in (Coder.ADAPTIVE, Coder.CLASSIC)

    def _lossy_tile(self, index: int, samples: np.ndarray, content: Content) -> LossyTile:
        tiles = {} if self._lossy_tiles is None else self._lossy_tiles
        if index not in tiles:
            hems = _inner_sides(self.header, index) if self.settings.for_viewing else Viewing.PLAIN
            tiles[index] = LossyTile(samples, self.settings, content is Content.FLAT, hems)
        return tiles[index]

    def _exact_layer(self, index: int, place: int, samples: np.ndarray) -> Layer:
        layers = {} if self._exact_layers is None else self._exact_layers
        if (index, place) not in layers:
            layers[index, place] = choose_lossless(samples, self.settings.effort, self.settings.model)
        return layers[index, place]
