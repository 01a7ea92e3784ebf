"""Writing PNG, still or animated, in the depth and with the chunks that the picture came with."""

import struct
import zlib
from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np

from pcacodec.files.assembly.png import (
    COLOUR_TYPES,
    END,
    SIGNATURE,
    Chunk,
    PngHeader,
    image_data,
    join,
    pieces,
    stretch,
)
from pcacodec.files.calibration import PNG_CALIBRATION
from pcacodec.files.picture import Picture
from pcacodec.files.readers.everyday.apng import FRAME_CONTROL
from pcacodec.files.readers.everyday.png import COLOUR_SPACE, INCH, PER_CHANNEL, XMP_KEYWORD
from pcacodec.files.readers.everyday.png_chunks import split

NEEDED = (*COLOUR_SPACE, *PER_CHANNEL, *PNG_CALIBRATION, b"pHYs", b"oFFs", b"sTER")


def without_description(carried: bytes) -> bytes:
    """The "png" metadata with only what affects how the image looks, and its calibration."""
    kept = [chunk for chunk in split(carried[2:]) if chunk[0] in NEEDED]
    return carried[:2] + join(kept) if kept or carried[0] in (2, 4) else b""


def write_png(file: BinaryIO, picture: Picture, suffix: str) -> set[str]:
    palette = picture.palette
    if palette is None or len(palette) > 256 or picture.samples.ndim > 2 or picture.samples.dtype != np.uint8:
        picture, palette = picture.shown(), None
    pages = picture.require("bool", "uint8", "uint16", channels=(1, 2, 3, 4), pages="frames" in picture.metadata)
    if spare := spare_bits(picture):
        pages = pages << spare | pages >> (16 - 2 * spare)
    carried = picture.metadata.get("png", b"\0\0")
    chunks = list(split(carried[2:]))
    if palette is not None:
        depth, colour_type = (
            next(depth for depth in (1, 2, 4, 8) if len(palette) <= 2**depth and depth >= carried[0]),
            3,
        )
        chunks += [(b"PLTE", palette[:, :3].tobytes()), (b"tRNS", palette[:, 3].tobytes().rstrip(b"\xff"))]
    else:
        pages, depth = _as_stored(pages, carried[0], dict(chunks).get(b"tRNS"))
        colour_type = COLOUR_TYPES[pages.shape[3]]
        if (depth, colour_type) != tuple(carried[:2]):
            chunks = [chunk for chunk in chunks if chunk[0] not in PER_CHANNEL]
    chunks.sort(key=lambda chunk: PER_CHANNEL.index(chunk[0]) if chunk[0] in PER_CHANNEL else -1)
    chunks = [*_metadata_chunks(picture), *(chunk for chunk in chunks if chunk != (b"tRNS", b""))]
    header = PngHeader(pages.shape[2], pages.shape[1], depth, colour_type)
    if timing := picture.json("frames"):
        chunks += _frame_chunks(pages, header, timing)
    else:
        chunks += [(b"IDAT", content) for content in image_data(header, pages[0])]
    file.writelines([SIGNATURE, *pieces([header.chunk(), *chunks]), END])
    kept = {"icc", "exif", "xmp", "dpi", "comment", "iptc", "png", "frames", "colour"}
    return kept | {"maxval"} if spare else kept


def spare_bits(picture: Picture) -> int:
    """How far a 10- or 12-bit AVIF's samples move up in a PNG, whose white is always its largest value."""
    is_deep_avif = "png" in picture.metadata and "maxval" in picture.metadata
    return 16 - picture.json("maxval").bit_length() if is_deep_avif else 0


def _as_stored(pages: np.ndarray, depth: int, key: bytes | memoryview | None) -> tuple[np.ndarray, int]:
    """The samples and their depth: with the source's colour key and low depth again, where these still fit."""
    if pages.dtype == bool:
        return (pages, 1) if pages.shape[3] == 1 else (pages * np.uint8(255), 8)
    if key is not None and len(key) == 2 * (pages.shape[3] - 1):
        keyed = (pages[..., :-1] == np.frombuffer(key, ">u2") * stretch(depth)).all(axis=3)
        if np.array_equal(keyed, pages[..., -1] == 0):  # lossy coding may have moved colours onto or off the key
            pages = pages[..., :-1]
    if 0 < depth < 8 and pages.shape[3] == 1 and not (pages % stretch(depth)).any():
        return pages // stretch(depth), depth
    return pages, 8 * pages.itemsize


def _metadata_chunks(picture: Picture) -> list[Chunk]:
    chunks, metadata = list[Chunk](), picture.metadata
    if icc := metadata.get("icc"):
        chunks.append((b"iCCP", b"ICC profile\0\0" + zlib.compress(icc)))
    if exif := metadata.get("exif"):
        chunks.append((b"eXIf", exif))
    if xmp := metadata.get("xmp"):
        chunks.append((b"iTXt", XMP_KEYWORD + b"\0\0\0\0" + xmp))
    if dpi := picture.json("dpi"):
        chunks.append((b"pHYs", struct.pack(">IIB", *(min(round(dots / INCH), 2**31 - 1) for dots in dpi), 1)))
    if comment := metadata.get("comment", b"").rstrip(b"\0"):
        is_utf8 = not comment.isascii() and comment.decode(errors="ignore").encode() == comment
        chunks.append((b"iTXt", b"Comment\0\0\0\0\0" + comment) if is_utf8 else (b"tEXt", b"Comment\0" + comment))
    if iptc := metadata.get("iptc"):  # as ImageMagick and ExifTool keep it
        profile = f"\n8bim\n{len(iptc):8}\n{iptc.hex()}\n".encode()
        chunks.append((b"zTXt", b"Raw profile type 8bim\0\0" + zlib.compress(profile)))
    return chunks


def _frame_chunks(frames: np.ndarray, header: PngHeader, timing: dict[str, Any]) -> Iterator[Chunk]:
    """Each frame whole, replacing the one before."""
    durations = timing["durations"]
    yield b"acTL", struct.pack(">II", len(durations) - durations.count(None), timing["loop"])
    sequence = 0
    for index, (frame, duration) in enumerate(zip(frames, durations, strict=True)):
        if duration is not None:
            delay = (round(duration), 1000) if duration < 65535 else (min(round(duration / 1000), 65535), 1)
            yield b"fcTL", FRAME_CONTROL.pack(sequence, frame.shape[1], frame.shape[0], 0, 0, *delay, 0, 0)
            sequence += 1
        for content in image_data(header, frame):
            yield (b"fdAT", sequence.to_bytes(4) + content) if index else (b"IDAT", content)
            sequence += index > 0
