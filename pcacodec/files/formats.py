"""The image formats, and reading whichever of them a file is in."""

import importlib
import io
import os
import re
import sys
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO, Literal, NamedTuple

from pcacodec.errors import PcaCodecError, describe_error
from pcacodec.files.edit import with_axes, with_doubt_about_axes
from pcacodec.files.picture import Picture


class Format(NamedTuple):
    name: Literal["PNG", "TIFF", "JPEG", "WebP", "AVIF", "BMP", "GIF", "PNM", "NPY"]
    suffixes: str
    signature: bytes  # a regular expression for the file's first bytes
    module: str  # has read_<name>, and is imported only for a file in this format
    lossy: bool = False

    def read(self, file: BinaryIO) -> Picture:
        module = importlib.import_module(f"pcacodec.files.{self.module}")
        picture: Picture = getattr(module, f"read_{self.name.lower()}")(file)
        return picture


FORMATS = [
    Format("PNG", ".png .apng", rb"\x89PNG\r\n\x1a\n", "png"),
    Format("TIFF", ".tif .tiff .btf", rb"II[*+]\0|MM\0[*+]", "tiff.read"),
    Format("JPEG", ".jpg .jpeg .jpe .jfif .mpo", rb"\xff\xd8\xff", "jpeg", True),
    Format("WebP", ".webp", rb"RIFF....WEBP", "pillow", True),
    Format("AVIF", ".avif", rb"....ftyp(avi[fs]|.{8,40}avi[fs])", "avif", True),
    Format("BMP", ".bmp", rb"BM", "pillow"),
    Format("GIF", ".gif", rb"GIF8[79]a", "gif"),
    Format("PNM", ".pnm .pbm .pgm .ppm .pam", rb"(\xef\xbb\xbf)?P[1-7][\s#]|\xff\xfeP\0[1-3]", "pnm"),
    Format("NPY", ".npy", rb"\x93NUMPY", "npy"),
]
SUFFIXES = {suffix: format for format in FORMATS for suffix in format.suffixes.split()}
# Passing over these as "not images" would let a folder look fully archived.
UNSUPPORTED = (
    ".heic .heif .jxl .jp2 .j2k .jls .exr .hdr .psd .tga .pfm .dcm .nii .fits .mrc .czi .nd2 .lif .lsm .stk .svs "
    ".ndpi .scn .qptiff .dng .cr2 .cr3 .nef .arw .raf .orf .rw2"
)


def open_source(path: Path) -> BinaryIO:
    """A file, or standard input for "-". Always seekable."""
    if str(path) == "-":
        return io.BytesIO(sys.stdin.buffer.read())
    file = path.open("rb")
    if file.seekable():
        return file
    with file:
        return io.BytesIO(file.read())


def read_image(path: str | os.PathLike[str], *, axes: str | None = None, nodata: float | None = None) -> Picture:
    """Read an image file exactly. `axes` and `nodata` override what the file says. Errors name the file."""
    try:
        with open_source(Path(path)) as file:
            return read_from(file, axes=axes, nodata=nodata)
    except OSError as error:
        raise PcaCodecError(f"{path}: {error.strerror}") from error
    except PcaCodecError as error:
        raise PcaCodecError(f"{path}: {error}") from error


def read_from(file: BinaryIO, *, axes: str | None = None, nodata: float | None = None) -> Picture:
    """As `read_image`, from a seekable file. Its content decides the format, not its name."""
    start = file.read(64)
    file.seek(0)
    format = next((format for format in FORMATS if re.match(format.signature, start, re.DOTALL)), None)
    if format is None:
        names = ", ".join(format.name for format in FORMATS)
        raise PcaCodecError(f"not an image in a supported format ({names})" if start else "the file is empty")
    try:
        picture = format.read(file)
    except PcaCodecError:
        raise
    except Exception as error:  # each library has its own errors for damaged files, and lets others through
        raise PcaCodecError(f"cannot read this {format.name} file: {describe_error(error)}") from error
    if axes is not None:
        picture = with_axes(picture, axes, format.name)
    elif format.name == "NPY":
        picture = with_doubt_about_axes(picture)
    return picture if nodata is None else replace(picture, nodata=nodata)
