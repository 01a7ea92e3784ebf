"""NIfTI-1 and NIfTI-2 volumes, in one file."""

import math
from functools import partial

import nibabel

from pcacodec.files.assembly.lazy_bytes import LazyBytes
from pcacodec.files.contents import Contents
from pcacodec.files.readers.locating import dissect_plain, measurements

LABEL_INTENTS = (1002, 1003)  # each value names a structure
_FIRST_SIZE, _SECOND_SIZE, _EXTENSION_FLAGS = 348, 540, 4


def read_nifti(source: LazyBytes, axes: str | None) -> Contents:
    """The first axis varies fastest, so it is X. The slices of all volumes are pages."""
    header: nibabel.Nifti1Header
    if source[4:7] == b"n+2":
        header = nibabel.Nifti2Header(source[:_SECOND_SIZE], check=False)
    else:
        header = nibabel.Nifti1Header(source[:_FIRST_SIZE], check=False)
    width, height, *rest = (*(side for side in header.get_data_shape() if side != 1), 1, 1)
    dtype, channels = header.get_data_dtype(), 1
    if dtype.names:  # RGB or RGBA
        dtype, channels = dtype[0], len(dtype.names)
    offset = max(header.get_data_offset(), len(header.binaryblock) + _EXTENSION_FLAGS)
    is_labels = int(header["intent_code"]) in LABEL_INTENTS
    array = measurements(source, offset, (math.prod(rest), height, width, channels), dtype, axes, exact=is_labels)
    return Contents([array], partial(dissect_plain, source))
