"""Conversions: a picture is written whole, or refused, and any metadata that is left behind is named."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

from pcacodec.atomic import write_atomically
from pcacodec.errors import PcaCodecError, describe_error
from pcacodec.files.formats import SUFFIXES, Format
from pcacodec.files.picture import CannotHoldError, Picture
from pcacodec.files.tiff import layout
from pcacodec.files.writers.lazy import LazyPicture

METADATA_NAMES = {
    "icc": "ICC profile",
    "exif": "EXIF",
    "xmp": "XMP",
    "dpi": "resolution",
    "comment": "comment",
    "iptc": "IPTC record",
    "frames": "frame timing",
    "maxval": "largest value, which stands for white",
    "colour": "meaning of its channels",
    "png": "text and colour-space chunks",
    "tiff": "TIFF tags",
    "jpeg": "JPEG application segments",
    "trailer": "data appended to the JPEG",
}


def write_image(path: str | os.PathLike[str], picture: Picture, *, replace: bool = False) -> list[str]:
    """Write in the format that the name's suffix stands for. Returns what the user should be told about it."""
    suffix, notes = Path(path).suffix, []
    write_atomically(path, lambda file: notes.extend(write_to(file, picture, suffix)), replace)
    return notes


def write_to(file: BinaryIO, picture: Picture, suffix: str) -> list[str]:
    """As `write_image`, to an empty, seekable file. A format that would drop a page, band or bit is refused."""
    return write_lazily(file, LazyPicture(picture, picture.pages), suffix)


def write_lazily(file: BinaryIO, lazy: LazyPicture, suffix: str) -> list[str]:
    """As `write_to`. TIFF and .npy are written a window at a time; other formats' libraries need the image whole."""
    picture = lazy.outline
    if (format := SUFFIXES.get(suffix := suffix.lower())) is None:
        raise PcaCodecError(f"{suffix!r} is not the suffix of a supported format ({' '.join(SUFFIXES)})")
    try:
        kept = _write(file, lazy.within_maxval(), format, suffix)
    except CannotHoldError as error:
        name = suffix[1:].upper() if format.name == "PNM" else format.name
        raise CannotHoldError(f"{name} cannot hold {error}; TIFF can (--format tiff)") from None
    except (PcaCodecError, OSError):
        raise
    except Exception as error:
        raise PcaCodecError(f"cannot write this image as {format.name}: {describe_error(error)}") from error
    notes = [*picture.notes, *["JPEG adds loss of its own; PNG and TIFF add none"] * (format.name == "JPEG")]
    if left := _left_behind(picture, kept):
        notes.append(f"left in the .pca file, as {format.name} has no place for it: {', '.join(left)}")
    return notes


def _left_behind(picture: Picture, kept: set[str]) -> list[str]:
    kept = kept | ({"maxval"} if "palette" in picture.metadata else set())  # it is only the largest index
    left = [words for name, words in METADATA_NAMES.items() if name in picture.metadata and name not in kept]
    codes = set[str]().union(*layout.tags_of_pages(picture)) if "tiff" not in kept else set()
    left += ["position on the map"] * bool(codes & layout.POSITION)
    left += ["nodata value"] * (layout.NODATA in codes)
    return left + ["colour table"] * (layout.COLOUR_MAP in codes and "palette" not in picture.metadata)


def _write(file: BinaryIO, lazy: LazyPicture, format: Format, suffix: str) -> set[str]:
    """Returns the names of the metadata that the file now has. A writer is imported only when it is needed."""
    if format.name == "TIFF":
        from pcacodec.files.writers.tiff import write_tiff

        return write_tiff(file, lazy)
    if format.name == "NPY":
        from pcacodec.files.writers.npy import write_npy

        return write_npy(file, lazy)
    return _writer_of_whole(format)(file, lazy.whole(), suffix)


def _writer_of_whole(format: Format) -> Callable[[BinaryIO, Picture, str], set[str]]:
    match format.name:
        case "PNG":
            from pcacodec.files.writers.png import write_png

            return write_png
        case "JPEG":
            from pcacodec.files.writers.jpeg import write_jpeg

            return write_jpeg
        case "WebP":
            from pcacodec.files.writers.pillow import write_webp

            return write_webp
        case "AVIF":
            from pcacodec.files.writers.avif import write_avif

            return write_avif
        case "BMP":
            from pcacodec.files.writers.pillow import write_bmp

            return write_bmp
        case "GIF":
            from pcacodec.files.writers.pillow import write_gif

            return write_gif
        case _:
            from pcacodec.files.writers.pnm import write_pnm

            return write_pnm
