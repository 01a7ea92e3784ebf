"""Writing NumPy's .npy files, a window at a time."""

from typing import BinaryIO

import numpy as np

from pcacodec.files.writers.lazy import LazyPicture
from pcacodec.image.axes import in_axes


def write_npy(file: BinaryIO, lazy: LazyPicture) -> set[str]:
    """With no place for a palette, the indices alone would not be the picture."""
    if "palette" in lazy.outline.metadata:
        lazy = lazy.shown()
    axes, shape, dtype = lazy.outline.axes, lazy.outline.samples.shape, lazy.outline.samples.dtype
    np.lib.format.write_array_header_1_0(file, {"descr": dtype.str, "fortran_order": False, "shape": shape})
    start = file.tell()
    for page, row, pages in lazy.windows():
        window = in_axes(pages, axes)
        corner = [{"P": page, "Y": row}.get(name, 0) for name in axes]
        # From the last axis that the window covers only in part, its samples lie in one run in the file.
        run_axis = max((axis for axis in range(len(axes)) if window.shape[axis] < shape[axis]), default=0)
        for index in np.ndindex(window.shape[:run_axis]):
            first = np.add(corner, index + (0,) * (len(axes) - run_axis))
            file.seek(start + int(np.ravel_multi_index(tuple(first), shape)) * dtype.itemsize)
            file.write(np.ascontiguousarray(window[index], dtype).reshape(-1).view(np.uint8).data)
    return set()
