"""An open .pca file with its model found: all that is needed to decode any of it."""

import functools
from typing import TYPE_CHECKING

import numpy as np

from pcacodec.decoding.tiles import TileRaster
from pcacodec.format.container import Container
from pcacodec.format.data import Source, check_limit
from pcacodec.format.fields import damaged
from pcacodec.format.parts import Part, Role
from pcacodec.image.raster import byte_count
from pcacodec.image.samples import working_copy
from pcacodec.layers.guide import EarlierImage
from pcacodec.model import Model, ModelSource
from pcacodec.model.finding import Places, find_model
from pcacodec.threads import check_threads

if TYPE_CHECKING:
    from pcacodec.decoding.kept import KeptSource

_model_from_bytes = functools.lru_cache(maxsize=2)(Model.from_bytes)  # a folder's files embed the same one


class FileReader:
    _kept: "KeptSource | None" = None
    _before: EarlierImage | None = None
    _image: np.ndarray | None = None

    def __init__(
        self,
        source: Source,
        model: ModelSource | None = None,
        threads: int | None = None,
        search: Places = (),
        max_bytes: int | None = None,
        around: Source | None = None,
    ) -> None:
        """`around` is where `source` was read from, if it has been read already."""
        around = source if around is None else around
        self.file = file = Container(source)
        self.threads, self.max_bytes = threads, max_bytes
        check_threads(threads)
        if file.header and file.header.metadata_sizes:
            file.check_unpacked("metadata", sum(size for _, size in file.header.metadata_sizes), max_bytes)
        self.model = None if file.model_id is None else self._find_model(file.model_id, model, search, around)

    def raster(self, part: Part) -> TileRaster:
        return TileRaster(self.file, part, self.model, self.threads, self._before)

    def hold_image(self, before: EarlierImage | None) -> EarlierImage:
        """Decode the one page of a file in a series, given the image before, and keep it for restoring the source."""
        if (part := self.file.part(Role.IMAGE)) is None or part.header is None or part.header.pages > 1:
            raise damaged("it is not one page of a series")
        self._before = before
        self.check_limit("samples", byte_count(raster := self.raster(part)))
        self._image = raster[0:1, 0 : part.header.height, 0 : part.header.width]
        return EarlierImage(self.file.checksum, part.header.kind, working_copy(self._image[0]))

    @property
    def held_image(self) -> np.ndarray | None:
        """As (1, H, W, C) samples that must not be changed."""
        return self._image

    def kept(self) -> "KeptSource":
        if self._kept is None:
            from pcacodec.decoding.kept import KeptSource

            self._kept = KeptSource(self.file, self.max_bytes, self.model, self.threads, self._image)
        return self._kept

    def check_limit(self, what: str, size: int) -> None:
        check_limit(self.file.data, what, size, self.max_bytes)

    def embedded_model(self) -> Model:
        model = _model_from_bytes(self.file.embedded_model(self.max_bytes))
        if model.id != self.file.model_id:
            raise damaged("the model in it is not the one that it names")
        return model

    def _find_model(self, model_id: str, given: ModelSource | None, search: Places, around: Source) -> Model:
        if type(given) is Model and given.id == model_id:
            return given
        if self.file.embeds_model:
            return self.embedded_model()
        return find_model(model_id, given, search, around)
