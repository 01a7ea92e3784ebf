"""The image formats: reading whichever of them a file is in, and writing one that holds a picture whole."""

import importlib
import io
import os
import re
import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO, NamedTuple

from pcacodec.atomic import write_atomically
from pcacodec.errors import PcaCodecError, describe_error
from pcacodec.files.edit import with_axes, with_doubt_about_axes
from pcacodec.files.picture import CannotHoldError, Picture


class Format(NamedTuple):
    name: str
    suffixes: str
    signature: bytes  # a regular expression for the file's first bytes
    module: str  # has read_<name> and write_<name>, and is imported only for a file in this format
    keeps: str  # the metadata that it has room for
    lossy: bool = False

    def function(self, verb: str) -> Callable[..., Picture]:
        return getattr(importlib.import_module(f"pcacodec.files.{self.module}"), f"{verb}_{self.name.lower()}")


FORMATS = [
    Format("PNG", ".png .apng", rb"\x89PNG\r\n\x1a\n", "png", "icc exif xmp dpi comment iptc png frames"),
    Format("TIFF", ".tif .tiff .btf", rb"II[*+]\0|MM\0[*+]", "tiff", "icc exif xmp dpi comment iptc tiff"),
    Format(
        "JPEG", ".jpg .jpeg .jpe .jfif", rb"\xff\xd8\xff", "jpeg", "icc exif xmp dpi comment iptc jpeg trailer", True
    ),
    Format("WebP", ".webp", rb"RIFF....WEBP", "pillow", "icc exif xmp frames", True),
    Format("AVIF", ".avif", rb"....ftyp(avi[fs]|.{8,40}avi[fs])", "avif", "", True),
    Format("BMP", ".bmp", rb"BM", "pillow", "dpi"),
    Format("GIF", ".gif", rb"GIF8[79]a", "pillow", "comment frames"),
    Format("PNM", ".pnm .pbm .pgm .ppm .pam", rb"(\xef\xbb\xbf)?P[1-7][\s#]|\xff\xfeP\0[1-3]", "pnm", "comment"),
    Format("NPY", ".npy", rb"\x93NUMPY", "npy", ""),
]
SUFFIXES = {suffix: format for format in FORMATS for suffix in format.suffixes.split()}
# Passing over these as "not images" would let a folder look fully archived.
UNSUPPORTED = (
    ".heic .heif .jxl .jp2 .j2k .jls .exr .hdr .psd .tga .pfm .mpo .dcm .nii .fits .mrc .czi .nd2 .lif .lsm .stk .svs "
    ".ndpi .scn .qptiff .dng .cr2 .cr3 .nef .arw .raf .orf .rw2"
)
METADATA_NAMES = {
    "icc": "ICC profile",
    "exif": "EXIF",
    "xmp": "XMP",
    "dpi": "resolution",
    "comment": "comment",
    "iptc": "IPTC record",
    "frames": "frame timing",
    "png": "text and colour-space chunks",
    "tiff": "TIFF tags",
    "jpeg": "JPEG application segments",
    "trailer": "data appended to the JPEG",
}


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
        picture = format.function("read")(file)
    except PcaCodecError:
        raise
    except Exception as error:  # each library has its own errors for damaged files, and lets others through
        raise PcaCodecError(f"cannot read this {format.name} file: {describe_error(error)}") from error
    if axes is not None:
        picture = with_axes(picture, axes, format.name)
    elif format.name == "NPY":
        picture = with_doubt_about_axes(picture)
    return picture if nodata is None else replace(picture, nodata=nodata)


def write_image(path: str | os.PathLike[str], picture: Picture, *, replace: bool = False) -> list[str]:
    """Write in the format that the name's suffix stands for. Returns what the user should be told about it."""
    suffix, notes = Path(path).suffix, []
    write_atomically(path, lambda file: notes.extend(write_to(file, picture, suffix)), replace)
    return notes


def write_to(file: BinaryIO, picture: Picture, suffix: str) -> list[str]:
    """As `write_image`, to an empty, seekable file. A format that would drop a page, band or bit is refused."""
    if (format := SUFFIXES.get(suffix := suffix.lower())) is None:
        raise PcaCodecError(f"{suffix!r} is not the suffix of a supported format ({' '.join(SUFFIXES)})")
    try:
        format.function("write")(file, picture.within_maxval(), suffix)
    except CannotHoldError as error:
        name = suffix[1:].upper() if format.name == "PNM" else format.name
        raise CannotHoldError(f"{name} cannot hold {error}; TIFF can (--format tiff)") from None
    except (PcaCodecError, OSError):
        raise
    except Exception as error:
        raise PcaCodecError(f"cannot write this image as {format.name}: {describe_error(error)}") from error
    notes = ["JPEG adds loss of its own; PNG and TIFF add none"] if format.name == "JPEG" else []
    left = [words for name, words in METADATA_NAMES.items() if name in picture.metadata.keys() - format.keeps.split()]
    return (
        [*notes, f"left in the .pca file, as {format.name} has no place for it: {', '.join(left)}"] if left else notes
    )
