"""AVIF. Pillow reads its metadata but would cut 10- and 12-bit samples to 8, so imagecodecs codes the pixels."""

from typing import BinaryIO

import imagecodecs
import numpy as np
from PIL import ImageSequence

from pcacodec.files import pillow
from pcacodec.files.picture import CannotHoldError, Picture, to_json


def read_avif(file: BinaryIO) -> Picture:
    samples = imagecodecs.avif_decode(file.read())
    image = pillow.open_image(file, "Avif")
    metadata = pillow.read_metadata(image)
    if (count := getattr(image, "n_frames", 1)) > 1:
        durations = [frame.copy().info["duration"] for frame in ImageSequence.Iterator(image)]
        metadata["frames"] = to_json({"durations": durations, "loop": 0})
    return Picture.from_pages(samples.reshape(count, image.height, image.width, -1), metadata)


def write_avif(file: BinaryIO, picture: Picture, suffix: str) -> None:
    page = picture.shown().require("uint8", "uint16", channels=(1, 2, 3, 4))[0]
    bits = 8 if page.dtype == np.uint8 else max(int(page.max()).bit_length(), 10)
    if bits > 12:
        raise CannotHoldError(f"samples of {bits} bits")
    samples = np.ascontiguousarray(page[..., 0] if page.shape[2] == 1 else page)
    data = imagecodecs.avif_encode(samples, level=100, speed=8, bitspersample=bits + bits % 2)  # 100 is lossless
    if not np.array_equal(imagecodecs.avif_decode(data), samples):
        raise CannotHoldError("this image exactly")
    file.write(data)
