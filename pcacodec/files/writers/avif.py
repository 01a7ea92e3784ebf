"""Writing AVIF, without loss."""

from typing import BinaryIO

import imagecodecs
import numpy as np

from pcacodec.files.picture import CannotHoldError, Picture
from pcacodec.files.readers.everyday import png_chunks
from pcacodec.files.writers.heif import with_metadata

LOSSLESS = 100


def write_avif(file: BinaryIO, picture: Picture, suffix: str) -> set[str]:
    page = picture.shown().require("uint8", "uint16", channels=(1, 2, 3, 4))[0]
    bits = 8 if page.dtype == np.uint8 else max(picture.json("maxval", int(page.max())).bit_length(), 10)
    if bits > 12:
        raise CannotHoldError(f"samples of {bits} bits")
    samples = np.ascontiguousarray(page[..., 0] if page.shape[2] == 1 else page)
    chunks = dict(png_chunks.split(picture.metadata.get("png", b"")[2:]))
    primaries, transfer = chunks.get(b"cICP", (None, None))[:2]
    data = imagecodecs.avif_encode(
        samples, level=LOSSLESS, speed=8, bitspersample=bits + bits % 2, primaries=primaries, transfer=transfer
    )
    data = with_metadata(bytes(data), picture.metadata)
    if not np.array_equal(imagecodecs.avif_decode(data), samples):
        raise CannotHoldError("this image exactly")
    file.write(data)
    kept = {"icc", "exif", "xmp", "colour"} | ({"png"} if chunks.keys() <= {b"cICP", b"sBIT"} else set())
    return kept | ({"maxval"} if picture.json("maxval") == 2 ** (bits + bits % 2) - 1 else set())
