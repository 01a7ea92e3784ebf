"""Writing AVIF, without loss."""

from typing import BinaryIO

import imagecodecs
import numpy as np

from pcacodec.files.picture import CannotHoldError, Picture


def write_avif(file: BinaryIO, picture: Picture, suffix: str) -> None:
    page = picture.shown().require("uint8", "uint16", channels=(1, 2, 3, 4))[0]
    bits = 8 if page.dtype == np.uint8 else max(picture.json("maxval", int(page.max())).bit_length(), 10)
    if bits > 12:
        raise CannotHoldError(f"samples of {bits} bits")
    samples = np.ascontiguousarray(page[..., 0] if page.shape[2] == 1 else page)
    data = imagecodecs.avif_encode(samples, level=100, speed=8, bitspersample=bits + bits % 2)  # 100 is lossless
    if not np.array_equal(imagecodecs.avif_decode(data), samples):
        raise CannotHoldError("this image exactly")
    file.write(data)
