"""Pillow's plug-in for .pca files."""

import contextlib
from collections.abc import Iterator
from typing import IO

from PIL import Image, ImageFile

import pcacodec
from pcacodec.errors import PcaCodecError
from pcacodec.files.readers.everyday.pillow import info_of
from pcacodec.model import ModelSource
from pcacodec.plugins import FORMAT, pillow_modes


class PillowError(PcaCodecError, OSError):
    """Programs that use Pillow expect an OSError for a bad file."""


class PcaImageFile(ImageFile.ImageFile):
    """Pages are frames. Set `model` before loading if the file's own is not where `decode` looks for it."""

    format = FORMAT
    format_description = "pcacodec"
    model: ModelSource | None = None
    _frame = _loaded = 0  # for an unpickled image, which has its pixels and no file

    def _open(self) -> None:
        assert self.fp is not None
        with _as_os_errors():
            self._header, self._metadata = pillow_modes.read_front(self.fp)
            self._mode = pillow_modes.mode_of(self._header, self._metadata)
        self._size = self._header.width, self._header.height
        self.info.update(info_of(self._metadata))
        self.palette = pillow_modes.palette_of(self._metadata) if self.mode in ("P", "PA") else None
        self.n_frames = self._header.pages
        self.is_animated = self.n_frames > 1
        self._search = pillow_modes.places_around(self.filename)
        self._frames: list[Image.Image] = []
        self._frame, self._loaded = 0, -1

    def tell(self) -> int:
        return self._frame

    def seek(self, frame: int) -> None:
        if frame != self._frame:
            if not 0 <= frame < self.n_frames:
                raise EOFError("attempt to seek outside sequence")
            self._frame, self._loaded = frame, -1
            self._size = self._header.width, self._header.height  # thumbnail() changes it in place

    def verify(self) -> None:
        with _as_os_errors():
            pcacodec.verify(self._read(), model=self.model, search=self._search)
        super().verify()

    def load(self) -> "Image.core.PixelAccess | None":
        if self._loaded != self._frame:
            if not self._frames:
                self._decode()
            self.im = (self._frames[self._frame].copy() if self.is_animated else self._frames.pop()).im
            self._loaded = self._frame
            if self.palette:
                self.palette.dirty = 1
        return Image.Image.load(self)

    def _read(self) -> bytes:
        if self.fp is None:
            raise ValueError("Operation on closed image")
        self.fp.seek(0)
        return self.fp.read()

    def _decode(self) -> None:
        with _as_os_errors():
            self._frames = pillow_modes.decode(self._read(), self.mode, self._metadata, self.model, self._search)
        if self.fp and self._exclusive_fp:
            self.fp.close()
        self.fp = None


@contextlib.contextmanager
def _as_os_errors() -> Iterator[None]:
    try:
        yield
    except PcaCodecError as error:
        raise PillowError(str(error)) from error


def save(image: Image.Image, file: IO[bytes], name: str | bytes, every_frame: bool) -> None:
    with _as_os_errors():
        file.write(pillow_modes.encode(image, image.encoderinfo, every_frame, name))
