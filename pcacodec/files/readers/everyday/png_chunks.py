"""A PNG file's chunks, and its pixels with no other chunk to alter them. libpng codes the pixels."""

import logging
import zlib
from collections.abc import Iterator

import imagecodecs
import numpy as np

from pcacodec.errors import PcaCodecError
from pcacodec.files.assembly.png import END, SIGNATURE, Chunk, PngHeader, pieces
from pcacodec.files.readers.claims import check_claim

FRAMING = 12  # bytes around a chunk's content: its length, type and checksum
DEFLATE_RATIO = 1032  # the most that it can reach

# libpng says this of every interlaced file, which it reads correctly.
logging.getLogger("imagecodecs").addFilter(lambda record: "Interlace handling should be" not in record.getMessage())


def split(data: bytes | memoryview) -> Iterator[Chunk]:
    view, position = memoryview(data), 0
    while position < len(view):
        end = position + 8 + int.from_bytes(view[position : position + 4])
        if end + 4 > len(view):
            raise PcaCodecError("this PNG file is cut short")
        kind = bytes(view[position + 4 : position + 8])
        if zlib.crc32(view[position + 4 : end]) != int.from_bytes(view[end : end + 4]):
            raise PcaCodecError(f"this PNG file is damaged: its {kind.decode('latin-1')} chunk fails its checksum")
        if kind == b"IEND":
            return
        yield kind, view[position + 8 : end]
        position = end + 4


def decode_pixels(header: PngHeader, chunks: list[Chunk]) -> np.ndarray:
    """(H, W, C), from IDAT and any PLTE and tRNS. Grey of under 8 bits is stretched to 8, and tRNS becomes alpha."""
    size = sum(len(content) for _, content in chunks)
    check_claim(header.decoded_size, size, DEFLATE_RATIO * (8 if header.depth < 8 else 1))
    pixels = imagecodecs.png_decode(b"".join([SIGNATURE, *pieces([header.chunk(), *chunks]), END]))
    return pixels.reshape(header.height, header.width, -1)
