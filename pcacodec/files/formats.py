"""The image formats, and telling which of them a file is in."""

import contextlib
import os
import re
import zlib
from pathlib import Path
from typing import Literal, NamedTuple

from pcacodec.files.assembly.lazy_bytes import LazyBytes

Name = Literal[
    "PNG", "TIFF", "JPEG", "WebP", "AVIF", "BMP", "GIF", "PNM", "NPY", "NPZ", "DICOM", "NIfTI", "MRC", "FITS"
]

GZIP = b"\x1f\x8b\x08"
_START = 512  # bytes that hold any signature
_GZIP_START = 1 << 13  # bytes that hold a gzip header with its file name, and those first bytes


class Format(NamedTuple):
    name: Name
    signature: bytes  # a regular expression for the file's first bytes
    suffixes: str = ""  # those that a picture can be written under
    read_suffixes: str = ""  # those that are only read
    lossy: bool = False

    @property
    def all_suffixes(self) -> list[str]:
        return f"{self.suffixes} {self.read_suffixes}".split()


_TIFF_DIALECTS = ".tf2 .tf8 .svs .ndpi .scn .bif .qptiff .ptif .lsm .stk"
FORMATS = [
    # First, as its preamble may be a TIFF's header. Old files start with their first element.
    Format(
        "DICOM", rb".{128}DICM|\x02\0[\0\1]\0(UL|OB)|\x08\0[\0\1\5\x08\x12\x16]\0([A-Z]{2}|.\0\0\0)", "", ".dcm .dicom"
    ),
    Format("PNG", rb"\x89PNG\r\n\x1a\n", ".png .apng"),
    Format("TIFF", rb"II[*+]\0|MM\0[*+]", ".tif .tiff .btf", _TIFF_DIALECTS),
    Format("JPEG", rb"\xff\xd8\xff", ".jpg .jpeg .jpe .jfif .mpo", lossy=True),
    Format("WebP", rb"RIFF....WEBP", ".webp", lossy=True),
    Format("AVIF", rb"....ftyp(avi[fs]|.{8,40}avi[fs])", ".avif", lossy=True),
    Format("GIF", rb"GIF8[79]a", ".gif"),
    Format("NPY", rb"\x93NUMPY", ".npy"),
    Format("NPZ", rb"PK\x03\x04.{26}[^\0]*\.npy", "", ".npz"),
    Format("FITS", rb"SIMPLE  =", "", ".fits .fit .fts"),
    Format("NIfTI", rb".{344}n\+1\0|.{4}n\+2\0", "", ".nii"),
    Format("MRC", rb".{208}MAP[ \0]", "", ".mrc .mrcs"),
    Format("BMP", rb"BM", ".bmp"),
    Format("PNM", rb"(\xef\xbb\xbf)?P[1-7][\s#]|\xff\xfeP\0[1-3]", ".pnm .pbm .pgm .ppm .pam"),
]
SUFFIXES = {suffix: format for format in FORMATS for suffix in format.suffixes.split()}  # of the formats written
IMAGE_SUFFIXES = {suffix for format in FORMATS for suffix in format.all_suffixes}
_SIGNATURES = [(re.compile(format.signature, re.DOTALL), format) for format in FORMATS]
INSTRUMENT_FORMATS = ("DICOM", "NIfTI", "MRC", "FITS")  # their files often have no suffix, an odd one, or .gz


def format_of(content: LazyBytes) -> Format | None:
    """By the content alone. For a gzip file, that of the file inside."""
    start = content[:_START]
    if start.startswith(GZIP):
        with contextlib.suppress(zlib.error):
            start = zlib.decompressobj(zlib.MAX_WBITS | 16).decompress(content[:_GZIP_START], _START)
    return next((format for signature, format in _SIGNATURES if signature.match(start)), None)


def is_image(path: str | os.PathLike[str]) -> bool:
    """Whether a regular file in a folder is taken for an image: by its suffix, or else by its first bytes."""
    if os.path.splitext(path)[1].lower() in IMAGE_SUFFIXES:  # noqa: PTH122 (several times faster than pathlib)
        return True
    try:
        with Path(path).open("rb") as file:
            format = format_of(file.read(_GZIP_START))
    except OSError:
        return False
    return format is not None and format.name in INSTRUMENT_FORMATS
