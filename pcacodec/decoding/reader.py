"""An open .pca file with its model found: all that is needed to decode any of it."""

import functools
import os
from typing import TYPE_CHECKING

from pcacodec.decoding.tiles import TileRaster
from pcacodec.format.container import Container
from pcacodec.format.data import Source, check_limit
from pcacodec.format.fields import damaged
from pcacodec.format.parts import Part
from pcacodec.model import Model, ModelSource
from pcacodec.model.finding import Places, find_model, folders_above
from pcacodec.threads import check_threads

if TYPE_CHECKING:
    from pcacodec.decoding.kept import KeptSource

_model_from_bytes = functools.lru_cache(maxsize=2)(Model.from_bytes)  # a folder's files embed the same one


class FileReader:
    __slots__ = ("_kept", "file", "max_bytes", "model", "threads")

    def __init__(
        self,
        source: Source,
        model: ModelSource | None = None,
        threads: int | None = None,
        search: Places = (),
        max_bytes: int | None = None,
    ) -> None:
        self.file, self.threads, self.max_bytes = Container(source), threads, max_bytes
        self._kept: KeptSource | None = None
        check_threads(threads)
        if self.file.header and self.file.header.metadata_sizes:
            self.file.check_unpacked("metadata", sum(size for _, size in self.file.header.metadata_sizes), max_bytes)
        self.model = self._find_model(model, search, source)

    def raster(self, part: Part) -> TileRaster:
        return TileRaster(self.file, part, self.model, self.threads)

    def kept(self) -> "KeptSource":
        if self._kept is None:
            from pcacodec.decoding.kept import KeptSource

            self._kept = KeptSource(self.file, self.max_bytes, self.model, self.threads)
        return self._kept

    def check_limit(self, what: str, size: int) -> None:
        check_limit(self.file.data, what, size, self.max_bytes)

    def embedded_model(self) -> Model:
        model = _model_from_bytes(self.file.embedded_model(self.max_bytes))
        if model.id != self.file.model_id:
            raise damaged("the model in it is not the one that it names")
        return model

    def _find_model(self, given: ModelSource | None, search: Places, source: Source) -> Model | None:
        if (model_id := self.file.model_id) is None:
            return None
        if type(given) is Model and given.id == model_id:
            return given
        if self.file.embeds_model:
            return self.embedded_model()
        if isinstance(search, str | os.PathLike):
            search = [search]
        if type(source) is not bytes and isinstance(source, str | os.PathLike):
            search = [*search, *folders_above(source)]
        return find_model(model_id, given, search)
