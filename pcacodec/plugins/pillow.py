"""Pillow's plug-in for .pca files. `import pcacodec` registers it, so all else is imported only when it is used."""

import contextlib
from collections.abc import Iterator
from typing import IO, Any

from PIL import Image, ImageFile

from pcacodec.errors import PcaCodecError

FORMAT = "PCA"


class PillowError(PcaCodecError, OSError):
    """Programs that use Pillow expect an OSError for a bad file."""


class PcaImageFile(ImageFile.ImageFile):
    """Pages are frames. Set `model` before loading if the file's own is not where `decode` looks for it."""

    format = FORMAT
    format_description = "pcacodec"
    model: Any = None

    def _open(self) -> None:
        from pcacodec.plugins import pillow_modes

        assert self.fp is not None
        with _as_os_errors():
            self._header, self._metadata = pillow_modes.read_front(self.fp)
            self._mode = pillow_modes.mode_of(self._header, self._metadata)
        self._size = self._header.width, self._header.height
        self.info.update(pillow_modes.info_of(self._metadata))
        self.palette = pillow_modes.palette_of(self._metadata) if self.mode in ("P", "PA") else None
        self.n_frames = self._header.pages
        self.is_animated = self.n_frames > 1
        self._search = pillow_modes.places_around(self.filename)
        self._frames: list[Image.Image] = []
        self._frame, self._loaded = 0, -1

    def tell(self) -> int:
        return self._frame

    def seek(self, frame: int) -> None:
        if self._seek_check(frame):
            self._frame = frame

    def load(self) -> "Image.core.PixelAccess | None":
        if self._loaded != self._frame:
            if not self._frames:
                self._decode()
            self.im = (self._frames[self._frame].copy() if self.is_animated else self._frames.pop()).im
            self._loaded = self._frame
            if self.palette:
                self.palette.dirty = 1
        return Image.Image.load(self)

    def _decode(self) -> None:
        from pcacodec.plugins import pillow_modes

        if self.fp is None:
            raise ValueError("Operation on closed image")
        self.fp.seek(0)
        with _as_os_errors():
            self._frames = pillow_modes.decode(self.fp.read(), self.mode, self._metadata, self.model, self._search)
        if self._exclusive_fp:
            self.fp.close()
        self.fp = None


@contextlib.contextmanager
def _as_os_errors() -> Iterator[None]:
    try:
        yield
    except PcaCodecError as error:
        raise PillowError(str(error)) from error


def _accept(start: bytes) -> bool:
    return len(start) >= 2 and start[0] == 0x9C and start[1] >> 4 == 0xA  # stream.header.is_pca, without numpy


def _save(image: Image.Image, file: IO[bytes], name: str | bytes, every_frame: bool = False) -> None:
    from pcacodec.plugins import pillow_modes

    with _as_os_errors():
        file.write(pillow_modes.encode(image, image.encoderinfo, every_frame, name))


Image.register_open(FORMAT, PcaImageFile, _accept)
Image.register_save(FORMAT, _save)
Image.register_save_all(FORMAT, lambda image, file, name: _save(image, file, name, every_frame=True))
Image.register_extension(FORMAT, ".pca")
Image.register_mime(FORMAT, "image/x-pcacodec")
