"""NumPy's .npy files."""

from typing import BinaryIO

import numpy as np

from pcacodec.errors import PcaCodecError
from pcacodec.files.picture import Picture


def read_npy(file: BinaryIO) -> Picture:
    picture = Picture.from_array(np.load(file, allow_pickle=False))
    if file.read(1):
        raise PcaCodecError("more data follows the array in this .npy file; save each array to a file of its own")
    return picture
