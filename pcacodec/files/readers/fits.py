"""FITS images. Tables, and so tile-compressed images, stay in the remainder."""

import math
from functools import partial
from typing import Any

import numpy as np

from pcacodec.errors import PcaCodecError
from pcacodec.files.assembly.lazy_bytes import LazyBytes, as_file
from pcacodec.files.contents import Array, Contents
from pcacodec.files.readers.locating import dissect_plain, measurements, without_warnings
from pcacodec.format.parts import Role

TYPES = {8: "u1", 16: ">i2", 32: ">i4", 64: ">i8", -32: ">f4", -64: ">f8"}  # by BITPIX


def read_fits(source: LazyBytes, axes: str | None) -> Contents:
    """The first of the largest images is the main one. The others, such as variances and flags, always stay exact."""
    try:
        from astropy.io import fits
    except ImportError:
        raise PcaCodecError("reading FITS needs astropy: pip install 'pcacodec[fits]'") from None

    with without_warnings(), fits.open(as_file(source), memmap=False, disable_image_compression=True) as file:
        units = [(unit.header, unit.fileinfo()["datLoc"]) for unit in file if _is_image(unit.header) and unit.size]
    images = sorted((unit for unit in units if len(_shape(unit[0])) > 1), key=lambda unit: -math.prod(_shape(unit[0])))
    if not images:
        raise PcaCodecError("this FITS file holds no uncompressed image")
    arrays = [
        _array(source, *images[0], axes),
        *(_array(source, *unit)._replace(role=Role.OTHER) for unit in images[1:]),
    ]
    left_out = [f"only the largest of its {len(arrays)} images was read"] * (len(arrays) > 1)
    return Contents(arrays, partial(dissect_plain, source), None, left_out)


def _is_image(header: Any) -> bool:
    return header.get("XTENSION", "IMAGE") == "IMAGE" and not header.get("GROUPS")


def _shape(header: Any) -> list[int]:
    return [header[f"NAXIS{axis}"] for axis in range(header["NAXIS"], 0, -1)]


def _array(source: LazyBytes, header: Any, offset: int, axes: str | None = None) -> Array:
    """FITS has no wide unsigned types: it stores them as signed ones, with half their range as BZERO."""
    (*pages, height, width), bits = _shape(header), header["BITPIX"]
    is_unsigned = bits > 8 and (header.get("BSCALE", 1), header.get("BZERO")) == (1, 2 ** (bits - 1))
    dtype = np.dtype(TYPES[bits].replace("i", "u") if is_unsigned else TYPES[bits])
    blank = header.get("BLANK") if bits > 0 else None
    nodata = blank + 2 ** (bits - 1) * is_unsigned if type(blank) is int else None
    if nodata is not None and not np.iinfo(dtype).min <= nodata <= np.iinfo(dtype).max:
        nodata = None
    return measurements(
        source, offset, (math.prod(pages), height, width, 1), dtype, axes, signed=is_unsigned, nodata=nodata
    )
