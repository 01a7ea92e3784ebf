"""PNG of every kind, with its chunks."""

import struct
import zlib
from typing import BinaryIO

import numpy as np

from pcacodec.errors import PcaCodecError
from pcacodec.files import png_chunks
from pcacodec.files.picture import Picture, to_json
from pcacodec.files.png_chunks import COLOUR_TYPES, GREY, PALETTE, SIGNATURE, Chunk, Header

COLOUR_SPACE = (b"gAMA", b"cHRM", b"sRGB", b"cICP", b"mDCV", b"cLLI")
PER_CHANNEL = (b"sBIT", b"PLTE", b"tRNS", b"bKGD", b"hIST")  # in the order that a file must have them
# A chunk whose last letter is a capital may depend on the file's layout, so only these known ones are carried.
CARRIED = (*COLOUR_SPACE, *PER_CHANNEL, b"iCCP", b"tIME", b"sPLT", b"sCAL", b"pCAL", b"sTER")
XMP_KEYWORD = b"XML:com.adobe.xmp\0"
LARGEST_INFLATED = 1 << 28
INCH = 0.0254  # metres


def read_png(file: BinaryIO) -> Picture:
    first, *chunks = png_chunks.split(memoryview(file.read())[len(SIGNATURE) :])
    header, kinds = Header.parse(first[1]), dict(chunks)
    if b"IDAT" not in kinds:
        raise PcaCodecError("this PNG file has no image data")
    if unknown := [kind for kind in kinds if kind[:1].isupper() and kind not in (b"PLTE", b"IDAT")]:
        raise PcaCodecError(f"this PNG file needs its non-standard {unknown[0].decode('latin-1')} chunk to be read")
    data = [chunk for chunk in chunks if chunk[0] == b"IDAT"]
    if b"acTL" in kinds:
        from pcacodec.files.apng import read_frames

        pages, timing = read_frames(header, chunks)
        metadata = _read_metadata(header, chunks, leave_out=PER_CHANNEL) | {"frames": to_json(timing)}
    elif header.colour_type == PALETTE:
        pages = png_chunks.decode_pixels(header._replace(colour_type=GREY), data)[None] // _stretch(header.depth)
        metadata = _read_metadata(header, chunks, leave_out=(b"PLTE", b"tRNS"))
        metadata["palette"] = _read_palette(kinds, int(pages.max()))
    else:
        pages = png_chunks.decode_pixels(header, [chunk for chunk in chunks if chunk[0] == b"tRNS"] + data)[None]
        if header.depth == 1 and pages.shape[3] == 1:
            pages = pages != 0
        metadata = _read_metadata(header, chunks)
    return Picture.from_pages(pages, metadata, exact=header.colour_type == PALETTE or header.depth < 8)


def _stretch(depth: int) -> int:
    """What samples of this depth are multiplied by as they are read."""
    return 255 // (2**depth - 1) if depth < 8 else 1


def _read_palette(kinds: dict[bytes, bytes | memoryview], largest_index: int) -> bytes:
    colours = np.frombuffer(kinds.get(b"PLTE", b""), np.uint8).reshape(-1, 3)
    if largest_index >= len(colours):
        raise PcaCodecError(f"this PNG file uses colour {largest_index} of a palette of {len(colours)}")
    opacity = bytes(kinds.get(b"tRNS", b"")).ljust(len(colours), b"\xff")[: len(colours)]
    return np.column_stack([colours, np.frombuffer(opacity, np.uint8)]).tobytes()


def _read_metadata(header: Header, chunks: list[Chunk], leave_out: tuple[bytes, ...] = ()) -> dict[str, bytes]:
    metadata, others = {}, list[Chunk]()
    for kind, view in chunks:
        if kind in leave_out or not (kind in CARRIED or kind[3:].islower()):
            continue
        content = bytes(view)
        if kind == b"iCCP":
            metadata["icc"] = _inflate(content[content.index(0) + 2 :])
        elif kind == b"eXIf":
            metadata["exif"] = content.removeprefix(b"Exif\0\0")
        elif kind == b"iTXt" and content.startswith(XMP_KEYWORD):
            text = content[len(XMP_KEYWORD) + 2 :].split(b"\0", 2)[2]
            metadata["xmp"] = _inflate(text) if content[len(XMP_KEYWORD)] else text
        elif kind == b"pHYs" and content[8:] == b"\1":
            metadata["dpi"] = to_json([round(dots * INCH, 4) for dots in struct.unpack(">II", content[:8])])
        else:
            others.append((kind, content))
    if others or header.depth in (2, 4):
        metadata["png"] = bytes([header.depth, header.colour_type]) + png_chunks.join(others)
    return metadata


def _inflate(data: bytes) -> bytes:
    inflater = zlib.decompressobj()
    content = inflater.decompress(data, LARGEST_INFLATED)
    if not inflater.eof:
        raise PcaCodecError("this PNG file's profile or XMP packet is cut short, or larger than 256 MB")
    return content


def without_description(carried: bytes) -> bytes:
    """The "png" metadata with only what affects how the image looks."""
    kept = [chunk for chunk in png_chunks.split(carried[2:]) if chunk[0] in (*COLOUR_SPACE, *PER_CHANNEL, b"pHYs")]
    return carried[:2] + png_chunks.join(kept) if kept or carried[0] in (2, 4) else b""


def write_png(file: BinaryIO, picture: Picture, suffix: str) -> None:
    palette = picture.palette
    if palette is None or len(palette) > 256 or picture.samples.ndim > 2 or picture.samples.dtype != np.uint8:
        picture, palette = picture.shown(), None
    pages = picture.require("bool", "uint8", "uint16", channels=(1, 2, 3, 4), pages="frames" in picture.metadata)
    if spare := spare_bits(picture):
        pages = pages << spare | pages >> (16 - 2 * spare)
    carried = picture.metadata.get("png", b"\0\0")
    chunks = list(png_chunks.split(carried[2:]))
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
    if timing := picture.json("frames"):
        from pcacodec.files.apng import frame_chunks

        chunks += frame_chunks(pages, depth, timing)
    else:
        chunks += [(b"IDAT", content) for content in png_chunks.encode_pixels(pages[0], depth)]
    header = Header(pages.shape[2], pages.shape[1], depth, colour_type)
    file.writelines([SIGNATURE, *png_chunks.pieces([header.chunk(), *chunks, (b"IEND", b"")])])


def spare_bits(picture: Picture) -> int:
    """How far a 10- or 12-bit AVIF's samples move up in a PNG, whose white is always its largest value."""
    is_deep_avif = "png" in picture.metadata and "maxval" in picture.metadata
    return 16 - picture.json("maxval").bit_length() if is_deep_avif else 0


def _as_stored(pages: np.ndarray, depth: int, key: bytes | memoryview | None) -> tuple[np.ndarray, int]:
    """The samples and their depth: with the source's colour key and low depth again, where these still fit."""
    if pages.dtype == bool:
        return (pages, 1) if pages.shape[3] == 1 else (pages * np.uint8(255), 8)
    if key is not None and len(key) == 2 * (pages.shape[3] - 1):
        keyed = (pages[..., :-1] == np.frombuffer(key, ">u2") * _stretch(depth)).all(axis=3)
        if np.array_equal(keyed, pages[..., -1] == 0):  # lossy coding may have moved colours onto or off the key
            pages = pages[..., :-1]
    if 0 < depth < 8 and pages.shape[3] == 1 and not (pages % _stretch(depth)).any():
        return pages // _stretch(depth), depth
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
