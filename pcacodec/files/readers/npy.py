"""NumPy's .npy files."""

from dataclasses import replace
from functools import partial

import numpy as np

from pcacodec.errors import PcaCodecError
from pcacodec.files.assembly.lazy_bytes import LazyBytes, as_file
from pcacodec.files.contents import Array, Contents, no_samples
from pcacodec.files.picture import Picture
from pcacodec.files.readers.locating import check_type, contiguous, dissect_plain


def read_npy(source: LazyBytes, axes: str | None) -> Contents:
    array = find_array(source, axes)
    if axes is None and (others := likelier_axes(array.blank)):
        channels = array.blank.samples.shape[-1]
        note = f"its last axis was taken as {channels} channels; if not, give --axes {' or '.join(others)}"
        array = array._replace(blank=replace(array.blank, notes=(note,)))
    return Contents([array], partial(dissect_plain, source))


def find_array(source: LazyBytes, axes: str | None) -> Array:
    file = as_file(source)
    version = np.lib.format.read_magic(file)
    read_header = np.lib.format.read_array_header_1_0 if version == (1, 0) else np.lib.format.read_array_header_2_0
    shape, is_fortran, dtype = read_header(file)
    check_type(dtype)
    blank = Picture.from_array(no_samples(shape, dtype))
    if file.tell() + blank.samples.nbytes < len(source):
        raise PcaCodecError("more data follows the array in this .npy file; save each array to a file of its own")
    return contiguous(source, file.tell(), blank, axes, reverse=is_fortran)


def likelier_axes(picture: Picture) -> tuple[str, ...]:
    """For an array that looks as if its channels or pages come first: taking it otherwise costs far more bytes."""
    if picture.axes not in ("YXC", "PYXC"):
        return ()
    height, width, channels = picture.samples.shape[-3:]
    if channels > 4 and (height <= 4 or height != width == channels):
        return ("CYX", "PYX") if picture.axes == "YXC" else ("PCYX",)
    return ()
