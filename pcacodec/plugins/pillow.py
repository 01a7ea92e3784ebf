"""Pillow's plug-in for .pca files."""

import contextlib
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import IO, TYPE_CHECKING

from PIL import Image, ImageFile

import pcacodec
from pcacodec.errors import PcaCodecError
from pcacodec.files.readers.everyday.pillow import info_of
from pcacodec.model import ModelSource
from pcacodec.model.finding import folders_above
from pcacodec.plugins import FORMAT, pillow_opening, pillow_saving

if TYPE_CHECKING:
    from pcacodec.decoding.lazy import LazyArray


class PillowError(PcaCodecError, OSError):
    """Programs that use Pillow expect an OSError for a bad file."""


class PcaImageFile(ImageFile.ImageFile):
    """Pages are frames. Set `model` before loading if the file's own is not where `decode` looks for it."""

    format = FORMAT
    format_description = "pcacodec"
    model: ModelSource | None = None
    _frame = _loaded = 0  # for an unpickled image, which has its pixels and no file

    def _open(self) -> None:
        path = Path(os.fsdecode(self.filename))
        with _as_os_errors():
            source = path if path.is_file() else self._read()
            self._header, self._metadata = pillow_opening.header_of(source), pcacodec.metadata(source)
            self._mode = pillow_opening.mode_of(self._header, self._metadata)
        self.info.update(info_of(self._metadata))
        if self.mode in ("P", "PA"):
            self.palette, transparency = pillow_opening.palette_of(self._metadata, self.mode)
            self.info.update(transparency)
        self.n_frames = self._header.pages
        self.is_animated = self.n_frames > 1
        self._timing = json.loads(self._metadata.get("frames", b"{}"))
        if self._timing.get("loop", 1) != 1:  # as for a GIF, there is none if it plays once
            self.info["loop"] = self._timing["loop"]
        self._search = folders_above(path) if self.filename else []
        self._array: LazyArray | None = None
        self._go_to(0)

    def tell(self) -> int:
        return self._frame

    def seek(self, frame: int) -> None:
        if frame != self._frame:
            if not 0 <= frame < self.n_frames:
                raise EOFError("attempt to seek outside sequence")
            self._go_to(frame)

    def _go_to(self, frame: int) -> None:
        self._frame, self._loaded = frame, -1
        self._size = self._header.width, self._header.height  # thumbnail() changes it in place
        if self._timing:
            self.info["duration"] = self._timing["durations"][frame] or 0

    def verify(self) -> None:
        with _as_os_errors():
            pcacodec.verify(self._read(), model=self.model, search=self._search)
        super().verify()

    def load(self) -> "Image.core.PixelAccess | None":
        if self._loaded != self._frame:
            with _as_os_errors():
                array = self._array if self._array is not None else self._open_array()
                self.im = pillow_opening.frame_of(array, self._frame, self.mode, self._metadata).im
            self._array, self._loaded = array if self.is_animated else None, self._frame
            if self.fp and self._exclusive_fp:
                self.fp.close()
            self.fp = None
            if self.palette:
                self.palette.dirty = 1
        return Image.Image.load(self)

    def _open_array(self) -> "LazyArray":
        """On the file's bytes and not its path, as saving the image under its own name empties the file first."""
        return pcacodec.open(self._read(), model=self.model, search=self._search)

    def _read(self) -> bytes:
        if self.fp is None:
            raise ValueError("Operation on closed image")
        self.fp.seek(0)
        return self.fp.read()


@contextlib.contextmanager
def _as_os_errors() -> Iterator[None]:
    try:
        yield
    except PcaCodecError as error:
        raise PillowError(str(error)) from error


def save(image: Image.Image, file: IO[bytes], name: str | bytes, every_frame: bool) -> None:
    with _as_os_errors():
        file.write(pillow_saving.encode(image, image.encoderinfo, every_frame, name))
