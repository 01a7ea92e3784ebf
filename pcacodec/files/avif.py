"""AVIF. Pillow reads its metadata but would cut 10- and 12-bit samples to 8, so imagecodecs codes the pixels."""

import re
from typing import BinaryIO

import imagecodecs
import numpy as np
from PIL import ImageSequence

from pcacodec.files import pillow, png_chunks
from pcacodec.files.picture import Picture, to_json

# Neither library reports these two boxes, which come before the pixels.
DEPTH_FLAGS = re.compile(rb"av1C\x81.(.)", re.DOTALL)
COLOUR_CODES = re.compile(rb"colrnclx\0(.)\0(.)", re.DOTALL)  # primaries and transfer curve, as PNG's cICP has them
TWELVE_BITS = 0x20
AS_SRGB = re.compile(rb"[\x01\x02][\x01\x02\x06\x0d]")


def read_avif(file: BinaryIO) -> Picture:
    samples = imagecodecs.avif_decode(data := file.read())
    image = pillow.open_image(file, "Avif")
    metadata = pillow.read_metadata(image)
    if (count := getattr(image, "n_frames", 1)) > 1:
        durations = [frame.copy().info["duration"] for frame in ImageSequence.Iterator(image)]
        metadata["frames"] = to_json({"durations": durations, "loop": 0})
    pages = samples.reshape(count, image.height, image.width, -1)
    return Picture.from_pages(pages, metadata | _how_to_show(data, pages, bool(metadata["icc"])), lossy=True)


def _how_to_show(data: bytes, pages: np.ndarray, has_profile: bool) -> dict[str, bytes]:
    """The depth and colour space, as chunks for the PNG that the image will decode to."""
    metadata, chunks, channels = {}, list[png_chunks.Chunk](), pages.shape[3]
    if pages.dtype == np.uint16 and (flags := DEPTH_FLAGS.search(data)):
        bits = 12 if flags[1][0] & TWELVE_BITS else 10
        metadata["maxval"] = to_json(2**bits - 1)
        chunks.append((b"sBIT", bytes([bits] * channels)))
    if not has_profile and (codes := COLOUR_CODES.search(data)) and not AS_SRGB.match(codes[1] + codes[2]):
        chunks.append((b"cICP", codes[1] + codes[2] + b"\0\1"))  # RGB, full range
    if chunks:
        metadata["png"] = bytes([8 * pages.itemsize, png_chunks.COLOUR_TYPES[channels]]) + png_chunks.join(chunks)
    return metadata
