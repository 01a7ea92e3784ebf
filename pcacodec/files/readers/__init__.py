"""One reader for each format. It says what a file holds and where, and reads samples only when they are asked for."""

from collections.abc import Callable
from typing import BinaryIO

from pcacodec.files.assembly.lazy_bytes import LazyBytes, as_file
from pcacodec.files.contents import Contents
from pcacodec.files.formats import Name
from pcacodec.files.picture import Picture

ReadContents = Callable[[LazyBytes, str | None], Contents]  # from a file's content, and any axes that the user gave

READ_WHOLE = ("WebP", "AVIF", "GIF")  # only decoding tells their shape, and their samples never leave them


def reader_for(name: Name) -> ReadContents:
    """Each is imported only for a file in its format, as the libraries are slow to start."""
    match name:
        case "PNG":
            from pcacodec.files.readers.everyday.png import read_png as read
        case "TIFF":
            from pcacodec.files.readers.tiff.read import read_tiff as read
        case "JPEG":
            from pcacodec.files.readers.everyday.jpeg import read_jpeg as read
        case "BMP":
            from pcacodec.files.readers.everyday.bmp import read_bmp as read
        case "PNM":
            from pcacodec.files.readers.everyday.pnm import read_pnm as read
        case "NPY":
            from pcacodec.files.readers.npy import read_npy as read
        case "NPZ":
            from pcacodec.files.readers.archives import read_npz as read
        case "DICOM":
            from pcacodec.files.readers.dicom import read_dicom as read
        case "NIfTI":
            from pcacodec.files.readers.nifti import read_nifti as read
        case "MRC":
            from pcacodec.files.readers.mrc import read_mrc as read
        case "FITS":
            from pcacodec.files.readers.fits import read_fits as read
        case "WebP":
            from pcacodec.files.readers.everyday.pillow import read_webp

            return _whole(read_webp)
        case "AVIF":
            from pcacodec.files.readers.everyday.avif import read_avif

            return _whole(read_avif)
        case "GIF":
            from pcacodec.files.readers.everyday.gif import read_gif

            return _whole(read_gif)
    return read


def _whole(read: Callable[[BinaryIO], Picture]) -> ReadContents:
    return lambda source, axes: Contents.of_picture(read(as_file(source[:])), "it can only be read whole")
