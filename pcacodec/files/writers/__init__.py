"""Conversions: a picture is written whole, or refused, and any metadata that is left behind is named."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

from pcacodec.atomic import write_atomically
from pcacodec.errors import PcaCodecError, describe_error
from pcacodec.files.formats import SUFFIXES, Format
from pcacodec.files.picture import CannotHoldError, Picture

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


def write_image(path: str | os.PathLike[str], picture: Picture, *, replace: bool = False) -> list[str]:
    """Write in the format that the name's suffix stands for. Returns what the user should be told about it."""
    suffix, notes = Path(path).suffix, []
    write_atomically(path, lambda file: notes.extend(write_to(file, picture, suffix)), replace)
    return notes


def write_to(file: BinaryIO, picture: Picture, suffix: str) -> list[str]:
    """As `write_image`, to an empty, seekable file. A format that would drop a page, band or bit is refused."""
    if (format := SUFFIXES.get(suffix := suffix.lower())) is None:
        raise PcaCodecError(f"{suffix!r} is not the suffix of a supported format ({' '.join(SUFFIXES)})")
    write, keeps = _writer(format)
    try:
        write(file, picture.within_maxval(), suffix)
    except CannotHoldError as error:
        name = suffix[1:].upper() if format.name == "PNM" else format.name
        raise CannotHoldError(f"{name} cannot hold {error}; TIFF can (--format tiff)") from None
    except (PcaCodecError, OSError):
        raise
    except Exception as error:
        raise PcaCodecError(f"cannot write this image as {format.name}: {describe_error(error)}") from error
    notes = ["JPEG adds loss of its own; PNG and TIFF add none"] if format.name == "JPEG" else []
    left = [words for name, words in METADATA_NAMES.items() if name in picture.metadata.keys() - keeps.split()]
    return (
        [*notes, f"left in the .pca file, as {format.name} has no place for it: {', '.join(left)}"] if left else notes
    )


def _writer(format: Format) -> tuple[Callable[[BinaryIO, Picture, str], None], str]:
    """A format's writer, imported only when it is needed, and the metadata that it has room for."""
    match format.name:
        case "PNG":
            from pcacodec.files.writers.png import write_png

            return write_png, "icc exif xmp dpi comment iptc png frames"
        case "TIFF":
            from pcacodec.files.writers.tiff import write_tiff

            return write_tiff, "icc exif xmp dpi comment iptc tiff"
        case "JPEG":
            from pcacodec.files.writers.jpeg import write_jpeg

            return write_jpeg, "icc exif xmp dpi comment iptc jpeg trailer"
        case "WebP":
            from pcacodec.files.writers.pillow import write_webp

            return write_webp, "icc exif xmp frames"
        case "AVIF":
            from pcacodec.files.writers.avif import write_avif

            return write_avif, ""
        case "BMP":
            from pcacodec.files.writers.pillow import write_bmp

            return write_bmp, "dpi"
        case "GIF":
            from pcacodec.files.writers.pillow import write_gif

            return write_gif, "comment frames"
        case "PNM":
            from pcacodec.files.writers.pnm import write_pnm

            return write_pnm, "comment"
        case "NPY":
            from pcacodec.files.writers.npy import write_npy

            return write_npy, ""
