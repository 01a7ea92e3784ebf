"""One image on its way to a file: its tiles, and the passes over them."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from pcacodec.coders import Coder
from pcacodec.encoding.choice import Goal, choose_lossless, choose_lossy
from pcacodec.encoding.survey import Content
from pcacodec.encoding.tile import Candidate, LossyTile, Settings
from pcacodec.format.container import Metadata, write_file
from pcacodec.format.header import Header
from pcacodec.image import metrics
from pcacodec.image.samples import working_copy
from pcacodec.layers.layer import Layer, write_layer, write_tile
from pcacodec.model import Model, builtin_model
from pcacodec.threads import map_in_threads

Coding = Callable[[int], Goal]  # of a tile's index

_MOST_KEPT_BYTES = 1 << 25


class CodedTile(NamedTuple):
    data: bytes
    coders: tuple[Coder, ...]  # of its layers
    lossless: bool
    has_overlay: bool
    error: metrics.Error


class Pass(NamedTuple):
    data: bytes
    model: Model | None
    tiles: list[CodedTile]
    lossless: bool
    has_overlay: bool
    error: metrics.Error  # zero unless the coding reconstructed its tiles

    @property
    def coders(self) -> list[tuple[Coder, ...]]:
        return [tile.coders for tile in self.tiles]


class Job:
    def __init__(
        self,
        pages: np.ndarray,
        header: Header,
        contents: list[Content],
        settings: Settings,
        metadata: Metadata,
        embed_model: bool,
        threads: int | None,
    ) -> None:
        self.pages, self.header, self.contents, self.settings = pages, header, contents, settings
        self._metadata, self._embed_model, self._threads = metadata, embed_model, threads
        self._exact_layers: dict[tuple[int, int], Layer] = {}  # the same in every pass
        self._tiles: dict[int, LossyTile] | None = None

    def expect_passes(self) -> None:
        """Keep what each tile works out for itself from pass to pass, if the image is small enough to hold again."""
        self._tiles = {} if self.pages.nbytes <= _MOST_KEPT_BYTES else None

    def run(self, coding: Coding | None, reconstruct: bool = False, last: Sequence[CodedTile] = ()) -> Pass:
        """Code every tile but the `last`, which are coded already: losslessly, if there is no `coding`."""
        indices = range(self.header.tiles - len(last))
        tiles = [*map_in_threads(lambda index: self._tile(index, coding, reconstruct), indices, self._threads), *last]
        model = self._model_for({coder for tile in tiles for coder in tile.coders})
        header = self.header._replace(model_id=model.id) if model else self.header
        data = write_file(header, self._metadata, model if self._embed_model else None, [tile.data for tile in tiles])
        error = metrics.total(tile.error for tile in tiles)
        lossless, has_overlay = all(tile.lossless for tile in tiles), any(tile.has_overlay for tile in tiles)
        return Pass(data, model, tiles, lossless, has_overlay, error)

    def _model_for(self, coders: set[Coder]) -> Model | None:
        model = self.settings.model
        if Coder.ADAPTIVE in coders or Coder.CLASSIC in coders:
            return model or builtin_model()
        return model if model and Coder.EXACT in coders and model.derived(_has_exact_arrays) else None

    def _tile(self, index: int, coding: Coding | None, reconstruct: bool) -> CodedTile:
        page, rows, columns = self.header.tile(index)
        tile, content = self.pages[page, rows, columns], self.contents[page]
        parts = (
            [tile.take(channels, axis=2) for channels in self.header.layers] if self.header.exact_channels else [tile]
        )
        samples, *exact = map(working_copy, parts)
        if coding is None or content is Content.LABELS:
            result = Candidate(self._exact_layer(index, 0, samples, keep=coding is not None))
        else:
            result = choose_lossy(self._lossy_tile(index, samples, content is Content.FLAT), coding(index), reconstruct)
        layers = [result.layer, *(self._exact_layer(index, 1, part, keep=coding is not None) for part in exact)]
        error = metrics.Error() if result.decoded is None else metrics.error(samples, result.decoded)
        data = write_tile([write_layer(layer, samples.dtype) for layer in layers])
        coders = tuple(layer.coder for layer in layers)
        return CodedTile(data, coders, result.layer.lossless, bool(result.layer.overlay), error)

    def _lossy_tile(self, index: int, samples: np.ndarray, flat: bool) -> LossyTile:
        tiles = {} if self._tiles is None else self._tiles
        if index not in tiles:
            tiles[index] = LossyTile(samples, self.settings, flat)
        return tiles[index]

    def _exact_layer(self, index: int, place: int, samples: np.ndarray, keep: bool) -> Layer:
        layer = self._exact_layers.get((index, place))
        if layer is None:
            layer = choose_lossless(samples, self.settings.effort, self.settings.model)
            if keep:
                self._exact_layers[index, place] = layer
        return layer


def _has_exact_arrays(model: Model) -> bool:
    return any(name.startswith("exact.") for name in model.arrays)
