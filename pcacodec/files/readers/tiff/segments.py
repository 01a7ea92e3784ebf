"""A TIFF page's samples, a strip or tile at a time, as libtiff and GDAL give them where tifffile differs."""

import math
from decimal import Decimal, InvalidOperation

import imagecodecs
import numpy as np
import tifffile

from pcacodec.errors import PcaCodecError
from pcacodec.files.tiff import layout

JPEG, LERC = 7, 34887
AS_STORED = {1: "GRAYSCALE", 3: "RGB", 4: "CMYK"}  # by components: libjpeg converts nothing from a space to itself


def decode_segment(page: tifffile.TiffPage, data: bytes, index: int) -> np.ndarray:
    """The (rows, columns, channels) of a strip or tile that lie inside the page."""
    _, (_, _, y, x, _), (_, *shape) = page.decode(None, index)
    if page.compression == LERC:
        samples = _decode_lerc(page, data, shape[2])
    elif page.compression == JPEG and page.photometric != layout.YCBCR and not page.is_jfif:
        space = AS_STORED.get(shape[2])
        samples = np.atleast_3d(
            imagecodecs.jpeg_decode(data, tables=page.jpegtables, colorspace=space, outcolorspace=space)
        )
    else:
        decoded = page.decode(data, index, jpegtables=page.jpegtables, jpegheader=page.jpegheader)[0]
        assert decoded is not None
        samples = decoded[0]
    inside = (min(shape[0], page.imagelength - y), min(shape[1], page.imagewidth - x), shape[2])
    samples = samples[: inside[0], : inside[1]]
    if samples.shape != inside:
        raise PcaCodecError(f"this TIFF file is damaged: a strip or tile of {inside} samples holds {samples.shape}")
    return samples.astype(page.dtype, copy=False)


def _decode_lerc(page: tifffile.TiffPage, data: bytes, channels: int) -> np.ndarray:
    """LERC has a mask beside its values, which stands for NaN, or for an alpha band that is left out."""
    values, valid = imagecodecs.lerc_decode(data, masks=True)
    if valid is not None and valid.ndim == 3:  # a blob and a mask for each band
        values, valid = np.moveaxis(values, 0, 2), np.moveaxis(valid, 0, 2)
    elif values.ndim == 3 and values.shape[2] not in (channels, channels - 1):
        values = np.moveaxis(values, 0, 2)
    values = np.atleast_3d(values)
    valid = np.ones((*values.shape[:2], 1), bool) if valid is None else np.atleast_3d(valid)
    if values.shape[2] == channels - 1:
        return np.dstack([values, valid * np.uint8(255)])
    if valid.all():
        return values
    if (hole := math.nan if values.dtype.kind == "f" else gdal_nodata(page)) is None:
        raise PcaCodecError("this TIFF file has holes in its integer LERC data, and no nodata value to stand for them")
    return np.where(valid, values, np.array(hole, values.dtype))


def gdal_nodata(page: tifffile.TiffPage) -> float | None:
    """The value in GDAL's tag, unless no sample could have it. For integer samples it is an int, exact to 64 bits."""
    try:
        value = Decimal(page.tags.valueof(int(layout.NODATA)).replace(",", "."))
    except (InvalidOperation, AttributeError, TypeError):
        return None
    assert page.dtype is not None
    if page.dtype.kind in "fc":
        largest = float(np.finfo(page.dtype).max)  # the tag's decimals may round to just beyond it
        number = max(-largest, min(float(value), largest)) if value.is_finite() else float(value)
        return float(page.dtype.type(number).real)
    least, most = (0, 1) if page.dtype == bool else (np.iinfo(page.dtype).min, np.iinfo(page.dtype).max)
    return int(value) if value.is_finite() and least <= value <= most and value == int(value) else None
