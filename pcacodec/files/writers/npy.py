"""Writing NumPy's .npy files."""

from typing import BinaryIO

import numpy as np

from pcacodec.files.picture import Picture


def write_npy(file: BinaryIO, picture: Picture, suffix: str) -> None:
    """With no place for a palette, the indices alone would not be the picture."""
    np.save(file, (picture if picture.palette is None else picture.shown()).samples, allow_pickle=False)
