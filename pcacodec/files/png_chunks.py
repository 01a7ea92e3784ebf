"""A PNG file's chunks, and its pixels with no other chunk to alter them. libpng codes the pixels."""

import struct
import zlib
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import imagecodecs
import numpy as np

from pcacodec.errors import PcaCodecError
from pcacodec.files.claims import check_claim

SIGNATURE = b"\x89PNG\r\n\x1a\n"
GREY, RGB, PALETTE, GREY_ALPHA, RGBA = 0, 2, 3, 4, 6
COLOUR_TYPES = {1: GREY, 2: GREY_ALPHA, 3: RGB, 4: RGBA}  # by the number of channels
CHANNELS = {kind: channels for channels, kind in COLOUR_TYPES.items()} | {PALETTE: 1}
FRAMING = 12  # bytes around a chunk's content: its length, type and checksum
DEFLATE_RATIO = 1032  # the most that it can reach

Chunk = tuple[bytes, bytes | memoryview]  # type, content


class Header(NamedTuple):
    width: int
    height: int
    depth: int
    colour_type: int
    methods: bytes = b"\0\0\0"  # compression, filter, interlace

    @classmethod
    def parse(cls, content: bytes | memoryview) -> "Header":
        return cls(*struct.unpack(">IIBB3s", content))

    @property
    def decoded_size(self) -> int:
        return self.height * self.width * CHANNELS.get(self.colour_type, 1) * (2 if self.depth > 8 else 1)

    def chunk(self) -> Chunk:
        return b"IHDR", struct.pack(">IIBB3s", *self)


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


def pieces(chunks: Iterable[Chunk]) -> Iterator[bytes | memoryview]:
    for kind, content in chunks:
        yield from (len(content).to_bytes(4), kind, content, zlib.crc32(content, zlib.crc32(kind)).to_bytes(4))


def join(chunks: Iterable[Chunk]) -> bytes:
    return b"".join(pieces(chunks))


def decode_pixels(header: Header, chunks: list[Chunk]) -> np.ndarray:
    """(H, W, C), from IDAT and any PLTE and tRNS. Grey of under 8 bits is stretched to 8, and tRNS becomes alpha."""
    size = sum(len(content) for _, content in chunks)
    check_claim(header.decoded_size, size, DEFLATE_RATIO * (8 if header.depth < 8 else 1))
    pixels = imagecodecs.png_decode(b"".join([SIGNATURE, *pieces([header.chunk(), *chunks, (b"IEND", b"")])]))
    return pixels.reshape(header.height, header.width, -1)
