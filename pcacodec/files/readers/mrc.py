"""MRC and CCP4 maps, micrographs and tomograms."""

import math
from functools import partial

import numpy as np
from mrcfile import dtypes, utils

from pcacodec.files.assembly.lazy_bytes import LazyBytes
from pcacodec.files.contents import Contents
from pcacodec.files.readers.locating import dissect_plain, measurements

_MODE = slice(12, 16)


def read_mrc(source: LazyBytes, axes: str | None) -> Contents:
    """Sections are pages. The mode is a small number, and tells the byte order where the machine stamp is wrong."""
    is_big_endian = source[_MODE][:2] == b"\0\0" and (any(source[_MODE]) or source[212:213] == b"\x11")
    layout = dtypes.HEADER_DTYPE.newbyteorder(">" if is_big_endian else "<")
    header = np.frombuffer(source[: layout.itemsize], layout).reshape(()).view(np.recarray)
    *sections, height, width = utils.data_shape_from_header(header)
    offset, dtype = layout.itemsize + max(int(header.nsymbt), 0), utils.data_dtype_from_header(header)
    array = measurements(source, offset, (math.prod(sections), height, width, 1), dtype, axes)
    return Contents([array], partial(dissect_plain, source))
