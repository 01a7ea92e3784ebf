"""A file to be read or encoded: its format, its contents, and how it comes apart."""

import io
import os
import sys
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

from pcacodec.errors import PcaCodecError
from pcacodec.files.assembly.lazy_bytes import FileBytes, LazyBytes
from pcacodec.files.assembly.recipes import Whole
from pcacodec.files.contents import AxesError, Contents, Dissection, given_axes, reading
from pcacodec.files.edit import has_colour, in_grey
from pcacodec.files.formats import FORMATS, GZIP, INSTRUMENT_FORMATS, format_of
from pcacodec.files.picture import Picture
from pcacodec.files.readers import READ_WHOLE, reader_for
from pcacodec.format.parts import Role

_HELD_WHOLE = 1 << 20  # bytes: a smaller file is read once, as that is quicker than a read for each field


class SourceFile:
    """`axes` and `nodata` override what the file says of its main image."""

    def __init__(self, content: LazyBytes, axes: str | None = None, nodata: float | None = None) -> None:
        self.content, self.axes, self.nodata, self.format = content, axes, nodata, format_of(content)

    @classmethod
    def of(cls, file: BinaryIO, axes: str | None = None, nodata: float | None = None) -> "SourceFile":
        """From a seekable file, which must stay open."""
        content = FileBytes(file)
        return cls(content[:] if len(content) <= _HELD_WHOLE else content, axes, nodata)

    @cached_property
    def contents(self) -> Contents:
        """Raises if the file is no image, or its reader cannot follow it."""
        if self.format is None:
            names = ", ".join(format.name for format in FORMATS)
            raise PcaCodecError(
                f"not an image in a supported format ({names})" if len(self.content) else "the file is empty"
            )
        with reading(self.format.name):
            read = reader_for(self.format.name)
            if self.content[: len(GZIP)] == GZIP:
                from pcacodec.files.readers.archives import read_gzip

                contents = read_gzip(self.content, self.axes, read)
            else:
                contents = read(self.content, self.axes)
        if self.format.name in INSTRUMENT_FORMATS:
            note = f"its {self.format.name} header, with its scale and position, was left out"
            contents = replace(contents, left_out=[*contents.left_out, note])
        own = contents.main.blank.axes
        if self.axes is not None and given_axes(self.axes, len(own)) != own:
            raise AxesError(f"this {self.format.name} file's axes are {own}, and it cannot be given others")
        if self.nodata is None:
            return contents
        arrays = [
            array._replace(blank=replace(array.blank, nodata=self.nodata)) if array.role <= Role.LEVEL else array
            for array in contents.arrays
        ]
        return replace(contents, arrays=arrays)

    @property
    def ordinary(self) -> bool:
        """Whether it may be lossy unasked: it holds an ordinary picture, and at most reduced copies besides."""
        if self.format is None or self.format.name in ("JPEG", "AVIF", "GIF"):  # lossy or exact whatever they hold
            return False
        try:
            return self.contents.main.blank.ordinary and all(array.role <= Role.LEVEL for array in self.contents.arrays)
        except PcaCodecError:
            return False

    @property
    def never_lossy(self) -> bool:
        """A DICOM file that had lost anything would have to say so, under new identifiers."""
        return self.format is not None and self.format.name == "DICOM"

    def make_grey(self) -> bool:
        """If its main image has colour, hold only that image from now on, in grey. Returns whether it had."""
        if had_colour := has_colour(self.contents.main.blank):
            self.contents = Contents.of_picture(in_grey(self.contents.picture()), "it was made grey")
        return had_colour

    def dissect(self) -> Dissection:
        """Whatever cannot be taken apart is kept as bytes. Only axes that do not fit the image are an error."""
        if self.format and self.format.name in READ_WHOLE:
            return self.as_bytes(f"{self.format.name} data cannot be written again from its samples")
        try:
            contents = self.contents
            with reading(self.format.name if self.format else ""):
                dissection = contents.dissect(contents)
        except AxesError:
            raise
        except PcaCodecError as error:
            return self.as_bytes(str(error))
        return replace(dissection, can_take_loss=False) if self.never_lossy else dissection

    def as_bytes(self, reason: str) -> Dissection:
        return Dissection(Whole(), self.content, reason=reason)


def open_source(path: Path) -> BinaryIO:
    """A file, or standard input for "-". Always seekable."""
    if str(path) == "-":
        return io.BytesIO(sys.stdin.buffer.read())
    file = path.open("rb")
    if file.seekable():
        return file
    with file:
        return io.BytesIO(file.read())


def read_image(
    path: str | os.PathLike[str], *, axes: str | None = None, nodata: float | None = None, grey: bool = False
) -> Picture:
    """Read an image file's main image exactly. `axes` and `nodata` override what it says. Errors name the file."""
    try:
        with open_source(Path(path)) as file:
            return read_from(file, axes=axes, nodata=nodata, grey=grey)
    except OSError as error:
        raise PcaCodecError(f"{path}: {error.strerror}") from error
    except PcaCodecError as error:
        raise PcaCodecError(f"{path}: {error}") from error


def read_from(file: BinaryIO, *, axes: str | None = None, nodata: float | None = None, grey: bool = False) -> Picture:
    """As `read_image`, from a seekable file. Its content decides the format, not its name."""
    source = SourceFile.of(file, axes, nodata)
    with reading(source.format.name if source.format else ""):
        if grey:
            source.make_grey()
        return source.contents.picture()
