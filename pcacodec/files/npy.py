"""NumPy's .npy files."""

import math
from typing import BinaryIO

import numpy as np

from pcacodec.errors import PcaCodecError
from pcacodec.files.claims import check_claim, size_of
from pcacodec.files.picture import Picture


def read_npy(file: BinaryIO) -> Picture:
    version = np.lib.format.read_magic(file)
    read_header = np.lib.format.read_array_header_1_0 if version == (1, 0) else np.lib.format.read_array_header_2_0
    shape, _, dtype = read_header(file)
    check_claim(math.prod(shape) * dtype.itemsize, size_of(file), ratio=1)
    file.seek(0)
    picture = Picture.from_array(np.load(file, allow_pickle=False))
    if file.read(1):
        raise PcaCodecError("more data follows the array in this .npy file; save each array to a file of its own")
    return picture
