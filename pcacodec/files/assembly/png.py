"""The recipe of a PNG: its header and image data are written afresh, and the remainder is all else."""

import struct
import zlib
from collections.abc import Iterable, Iterator
from typing import BinaryIO, NamedTuple

import numpy as np

from pcacodec.files.assembly.lazy_bytes import Excerpt, LazyBytes, blocks, joined
from pcacodec.files.assembly.packing import Packing
from pcacodec.files.assembly.parts import Parts
from pcacodec.format.fields import Reader, damaged, number
from pcacodec.image.raster import Raster

KIND = 2
SIGNATURE = b"\x89PNG\r\n\x1a\n"
END = b"\0\0\0\0IEND\xaeB`\x82"
GREY, RGB, PALETTE, GREY_ALPHA, RGBA = 0, 2, 3, 4, 6
COLOUR_TYPES = {1: GREY, 2: GREY_ALPHA, 3: RGB, 4: RGBA}  # by the number of channels
CHANNELS = {PALETTE: 1} | {kind: channels for channels, kind in COLOUR_TYPES.items()}
_DEPTHS = {"b1": (1,), "u1": (8, 4, 2, 1), "u2": (16,)}  # the usual one first
_ADAM7 = (
    (0, 0, 8, 8),
    (0, 4, 8, 8),
    (4, 0, 8, 4),
    (0, 2, 4, 4),
    (2, 0, 4, 2),
    (0, 1, 2, 2),
    (1, 0, 2, 1),
)  # y, x, steps
_IDAT_BYTES = 1 << 20
_FRAME_BYTES = 57  # the signature, and the chunks IHDR, IDAT and IEND with no image data
_INTERLACED, _OWN_END, _UNFILTERED = 1, 2, 4

Chunk = tuple[bytes, bytes | memoryview]  # type, content


class PngHeader(NamedTuple):
    width: int
    height: int
    depth: int
    colour_type: int
    methods: bytes = b"\0\0\0"  # compression, filter, interlace

    @classmethod
    def parse(cls, content: bytes | memoryview) -> "PngHeader":
        return cls(*struct.unpack(">IIBB3s", content))

    def chunk(self) -> Chunk:
        return b"IHDR", struct.pack(">IIBB3s", *self)

    @property
    def decoded_size(self) -> int:
        return self.height * self.width * CHANNELS.get(self.colour_type, 1) * (2 if self.depth > 8 else 1)

    @property
    def passes(self) -> list[tuple[slice, slice]]:
        steps = _ADAM7 if self.methods[2] else [(0, 0, 1, 1)]
        return [np.s_[y::down, x::across] for y, x, down, across in steps if y < self.height and x < self.width]

    @property
    def inflated_size(self) -> int:
        bits = self.depth * CHANNELS[self.colour_type]
        sides = [(len(range(self.height)[rows]), len(range(self.width)[columns])) for rows, columns in self.passes]
        return sum(height * (1 + -(-width * bits // 8)) for height, width in sides)


def stretch(depth: int) -> int:
    """What grey samples of this depth are multiplied by as they are read."""
    return 255 // (2**depth - 1) if depth < 8 else 1


def pieces(chunks: Iterable[Chunk]) -> Iterator[bytes | memoryview]:
    for kind, content in chunks:
        yield from (len(content).to_bytes(4), kind, content, zlib.crc32(content, zlib.crc32(kind)).to_bytes(4))


def join(chunks: Iterable[Chunk]) -> bytes:
    return b"".join(pieces(chunks))


def image_data(header: PngHeader, pixels: np.ndarray, unfiltered: bool = False, level: int = 6) -> list[memoryview]:
    """The content of the IDAT chunks for (height, width, channels) samples as a PNG stores them."""
    import imagecodecs

    filtered = b"".join([_filtered(header, pixels[part], unfiltered) for part in header.passes])
    data = memoryview(imagecodecs.deflate_encode(filtered, level=level))
    return [data[start : start + _IDAT_BYTES] for start in range(0, len(data), _IDAT_BYTES)]


def _filtered(header: PngHeader, pixels: np.ndarray, unfiltered: bool) -> bytes | bytearray | memoryview:
    """libpng chooses each row's filter, and for palettes and low depths none is best."""
    import imagecodecs

    if unfiltered or header.depth < 8 or header.colour_type == PALETTE:
        rows = Packing(big_endian=1, bits=header.depth % 8).pack(pixels)
        return np.column_stack([np.zeros(len(rows), np.uint8), rows]).tobytes()
    samples = np.ascontiguousarray(pixels, pixels.dtype.newbyteorder("=")).ravel().reshape(pixels.shape)
    file, stream, position = memoryview(imagecodecs.png_encode(samples, level=0)), [], len(SIGNATURE)
    while position < len(file):
        length, kind = struct.unpack_from(">I4s", file, position)
        stream += [file[position + 8 : position + 8 + length]] * (kind == b"IDAT")
        position += 12 + length
    return imagecodecs.deflate_decode(b"".join(stream), out=pixels.nbytes + len(pixels))


class PngRecipe(NamedTuple):
    header: PngHeader
    before: int = 0  # bytes of the remainder that come before the image data
    own_end: bool = False  # the remainder has the IEND chunk, as more follows it
    unfiltered: bool = False  # as the source was, which suits drawings
    is_usual: bool = False  # the raster implies the header

    @staticmethod
    def usual_header(raster: Raster) -> PngHeader:
        _, height, width, channels = raster.shape
        return PngHeader(width, height, _DEPTHS[raster.dtype.str[1:]][0], COLOUR_TYPES[channels])

    def to_bytes(self) -> bytes:
        flags = _INTERLACED * self.header.methods[2] | _OWN_END * self.own_end | _UNFILTERED * self.unfiltered
        form = [] if self.is_usual and not flags else [flags, self.header.depth, self.header.colour_type]
        return b"".join(map(number, [KIND, *[self.before] * bool(self.before or form), *form]))

    @classmethod
    def parse(cls, reader: Reader, parts: Parts) -> "PngRecipe":
        if len(parts.rasters) != 1:
            raise damaged("its recipe does not fit its arrays")
        raster = parts.rasters[0]
        pages, height, width, channels = raster.shape
        if pages > 1 or max(height, width) >> 31 or channels not in COLOUR_TYPES or raster.dtype.str[1:] not in _DEPTHS:
            raise damaged("its recipe is for a PNG, which cannot hold its array")
        header, before, flags = cls.usual_header(raster), reader.number() if reader.position < reader.end else 0, 0
        if reader.position < reader.end:
            flags, depth, kind = reader.number(), reader.number(), reader.number()
            header = PngHeader(width, height, depth, kind, bytes([0, 0, flags & _INTERLACED]))
        is_keyed = (header.colour_type, channels) in ((GREY, 2), (RGB, 4))
        fits = header.depth in _DEPTHS[raster.dtype.str[1:]] and CHANNELS.get(header.colour_type) == channels - is_keyed
        if not fits or flags >> 3 or before > len(parts.remainder):
            raise damaged("its recipe does not fit its array")
        return cls(header, before, bool(flags & _OWN_END), bool(flags & _UNFILTERED))

    def largest_size(self, parts: Parts) -> int:
        return _FRAME_BYTES + len(parts.remainder) + self.header.inflated_size

    def write(self, parts: Parts, sink: BinaryIO, threads: int | None, hasty: bool = False) -> None:
        header = self.header
        pixels = parts.rasters[0][0:1, 0 : header.height, 0 : header.width][0, ..., : CHANNELS[header.colour_type]]
        if header.depth < 8 and header.colour_type != PALETTE and pixels.dtype != bool:
            pixels = pixels // stretch(header.depth)
        data = image_data(header, pixels, True, level=0) if hasty else image_data(header, pixels, self.unfiltered)
        chunks = [(b"IDAT", content) for content in data]
        for piece in self._around(join(chunks), parts.remainder):
            sink.writelines(blocks(piece))

    def hollow(self, parts: Parts) -> LazyBytes:
        return joined(self._around(join([(b"IDAT", b"")]), parts.remainder))

    def _around(self, data: bytes, remainder: LazyBytes) -> list[LazyBytes]:
        return [
            SIGNATURE + join([self.header.chunk()]),
            Excerpt(remainder, 0, self.before),
            data,
            Excerpt(remainder, self.before, len(remainder)),
            END * (not self.own_end),
        ]
