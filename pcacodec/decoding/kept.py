"""A source file that was kept whole: its parts as the assembler takes them, and what its remainder says."""

import functools
import hashlib
from typing import BinaryIO

from pcacodec.decoding.tiles import TileRaster
from pcacodec.errors import PcaCodecError
from pcacodec.files.assembly import Parts, assemble, hollow, largest_size, rehearse
from pcacodec.files.assembly.lazy_bytes import FileBytes, LazyBytes, Patchwork, blocks
from pcacodec.files.contents import Contents
from pcacodec.files.source import SourceFile
from pcacodec.format.container import Container
from pcacodec.format.data import check_limit, limit_for
from pcacodec.format.fields import damaged
from pcacodec.format.parts import BLOCK_BYTES, DIGEST_BYTES, Fate, Role
from pcacodec.image.raster import Raster
from pcacodec.model import Model

_KEPT_BLOCKS = 4  # of the remainder, and of JPEG groups: readers go back and forth
_JPEG_START = b"\xff\xd8\xff"


def source_digest(file: BinaryIO) -> bytes:
    digest = hashlib.sha256()
    for block in blocks(FileBytes(file)):
        digest.update(block)
    return digest.digest()[:DIGEST_BYTES]


class KeptSource:
    """Without the model it still gives all but its arrays' samples."""

    def __init__(
        self,
        file: Container,
        max_bytes: int | None,
        model: Model | None = None,
        threads: int | None = None,
        image: Raster | None = None,
    ) -> None:
        """`image` is the main one, if it has been decoded already."""
        self._file, self._max_bytes, self._threads = file, max_bytes, threads
        self._recipe = file.contents(Role.RECIPE, max_bytes)
        rasters = [
            image if image is not None and part.role == Role.IMAGE else TileRaster(file, part, model, threads)
            for part in reversed(file.parts)
            if part.header
        ]
        jpegs = functools.lru_cache(_KEPT_BLOCKS)(functools.partial(_jpegs, file, max_bytes, threads))
        self._parts = Parts(self._remainder(), rasters, jpegs)

    def restore(self, sink: BinaryIO, is_trial: bool = False) -> None:
        """Write the source again, into an empty sink that can seek and be read. A trial's may be less compressed."""
        check_limit(self._file.data, "a source file", largest_size(self._recipe, self._parts), self._max_bytes)
        origin = self._file.origin
        digest = origin.digest if origin and origin.fate == Fate.BYTE_FOR_BYTE else None
        (rehearse if is_trial and digest is None else assemble)(self._recipe, self._parts, sink, self._threads)
        if digest is not None and source_digest(sink) != digest:
            raise damaged("what it gives is not the file that it was made from")

    def contents(self) -> Contents:
        """What the source's reader finds. Only the arrays that were not taken out have their samples."""
        return self._read(self._parts)

    def description(self) -> Contents:
        """As `contents`, but quickly: no samples at all, and a JPEG's previews are blank."""
        return self._read(self._parts._replace(jpegs=functools.partial(_skeletons, self._file, self._max_bytes)))

    def metadata(self) -> dict[str, bytes]:
        entries = self.description().metadata()
        has_previews = self._file.part(Role.JPEG) and any(_JPEG_START in value for value in entries.values())
        return self.contents().metadata() if has_previews else entries

    def _read(self, parts: Parts) -> Contents:
        try:
            header = self._file.header  # its axes may be the user's
            return SourceFile(hollow(self._recipe, parts), header.axes if header else None).contents
        except PcaCodecError as error:
            if type(error) is not PcaCodecError:
                raise
            raise PcaCodecError(f"the file in it can be restored, but not read as an image: {error}") from error

    def _remainder(self) -> LazyBytes:
        if (part := self._file.part(Role.REMAINDER)) is None:
            return b""
        piece = functools.lru_cache(_KEPT_BLOCKS)(functools.partial(self._file.piece, part))
        lengths = [min(BLOCK_BYTES, part.size - start) for start in range(0, part.size, BLOCK_BYTES)]
        return Patchwork(lengths, lambda number, start, stop: piece(number)[start:stop])


# Not methods: a reference cycle would keep every decoded file in memory until the collector next ran.
def _jpegs(file: Container, max_bytes: int | None, threads: int | None, group: int) -> list[bytes]:
    from pcacodec.coders.jpeg.decoder import decode_jpegs

    return decode_jpegs(_jpeg_payload(file, group), threads, limit_for(file.data, max_bytes))


def _skeletons(file: Container, max_bytes: int | None, group: int) -> list[bytes]:
    from pcacodec.coders.jpeg.payload import skeletons

    return skeletons(_jpeg_payload(file, group), limit_for(file.data, max_bytes))


def _jpeg_payload(file: Container, group: int) -> bytes:
    if (part := file.part(Role.JPEG)) is None or group >= part.size:
        raise damaged("its recipe names JPEG data that it does not hold")
    return file.block(part.blocks[group])
