"""PNG of every kind, with its chunks."""

import struct
import zlib
from functools import partial

import numpy as np

from pcacodec.errors import PcaCodecError
from pcacodec.files.assembly.lazy_bytes import LazyBytes
from pcacodec.files.assembly.png import (
    CHANNELS,
    GREY,
    PALETTE,
    RGB,
    SIGNATURE,
    Chunk,
    PngHeader,
    join,
    stretch,
)
from pcacodec.files.contents import Contents, no_samples
from pcacodec.files.picture import Picture, to_json
from pcacodec.files.readers.everyday.png_chunks import decode_pixels, split
from pcacodec.files.readers.everyday.png_dissect import dissect_png
from pcacodec.files.readers.locating import by_pages

COLOUR_SPACE = (b"gAMA", b"cHRM", b"sRGB", b"cICP", b"mDCV", b"cLLI")
PER_CHANNEL = (b"sBIT", b"PLTE", b"tRNS", b"bKGD", b"hIST")  # in the order that a file must have them
# A chunk whose last letter is a capital may depend on the file's layout, so only these known ones are carried.
CARRIED = (*COLOUR_SPACE, *PER_CHANNEL, b"iCCP", b"tIME", b"sPLT", b"sCAL", b"pCAL", b"sTER")
XMP_KEYWORD = b"XML:com.adobe.xmp\0"
RAW_PROFILES = {
    b"Raw profile type " + kind: name
    for kind, name in {
        b"exif": "exif",
        b"APP1": "exif",
        b"xmp": "xmp",
        b"icc": "icc",
        b"icm": "icc",
        b"8bim": "iptc",
    }.items()
}
DEPTHS = (1, 2, 4, 8, 16)
LARGEST_INFLATED = 1 << 28
INCH = 0.0254  # metres


def read_png(source: LazyBytes, axes: str | None) -> Contents:
    content = source[:]
    first, *chunks = split(memoryview(content)[len(SIGNATURE) :])
    header, kinds = PngHeader.parse(first[1]), dict(chunks)
    if first[0] != b"IHDR" or header.colour_type not in CHANNELS or header.depth not in DEPTHS or not all(header[:2]):
        raise PcaCodecError("this PNG file's header is damaged")
    if b"IDAT" not in kinds:
        raise PcaCodecError("this PNG file has no image data")
    if unknown := [kind for kind in kinds if kind[:1].isupper() and kind not in (b"PLTE", b"IDAT")]:
        raise PcaCodecError(f"this PNG file needs its non-standard {unknown[0].decode('latin-1')} chunk to be read")
    is_indexed, channels = header.colour_type == PALETTE, CHANNELS[header.colour_type]
    is_exact = is_indexed or header.depth < 8
    if b"acTL" in kinds:
        from pcacodec.files.readers.everyday.apng import read_frames

        pages, timing = read_frames(header, chunks)
        metadata = _read_metadata(header, chunks, leave_out=PER_CHANNEL) | {"frames": to_json(timing)}
        return Contents.of_picture(Picture.from_pages(pages, metadata, exact=is_exact), "it is an animation")
    is_keyed = header.colour_type in (GREY, RGB) and len(kinds.get(b"tRNS", b"")) == 2 * channels
    metadata = _read_metadata(header, chunks, leave_out=(b"PLTE", b"tRNS") * is_indexed)
    metadata["palette"] = _read_palette(kinds) if is_indexed else b""
    dtype = "u2" if header.depth > 8 else "?" if header.depth == 1 and not (is_indexed or is_keyed) else "u1"
    sides = (1, header.height, header.width, channels + is_keyed)
    blank = Picture.from_pages(no_samples(sides, dtype), metadata, exact=is_exact)
    decode = partial(_decode, header, blank)
    return Contents(
        [by_pages("PNG", blank, lambda _: decode(chunks))], partial(dissect_png, content, header, chunks, decode)
    )


def _decode(header: PngHeader, blank: Picture, chunks: list[Chunk]) -> np.ndarray:
    is_keyed = blank.pages.shape[3] > CHANNELS[header.colour_type]
    data = [(b"tRNS", dict(chunks)[b"tRNS"])] if is_keyed else []
    data += [chunk for chunk in chunks if chunk[0] == b"IDAT"]
    if header.colour_type != PALETTE:
        return decode_pixels(header, data).astype(blank.samples.dtype, copy=False)
    indices = decode_pixels(header._replace(colour_type=GREY), data) // stretch(header.depth)
    if indices.max() >= (colours := len(blank.metadata.get("palette", b"")) // 4):
        raise PcaCodecError(f"this PNG file uses colour {indices.max()} of a palette of {colours}")
    return indices


def _read_palette(kinds: dict[bytes, bytes | memoryview]) -> bytes:
    colours = np.frombuffer(kinds.get(b"PLTE", b""), np.uint8).reshape(-1, 3)
    opacity = bytes(kinds.get(b"tRNS", b"")).ljust(len(colours), b"\xff")[: len(colours)]
    return np.column_stack([colours, np.frombuffer(opacity, np.uint8)]).tobytes()


def _read_metadata(header: PngHeader, chunks: list[Chunk], leave_out: tuple[bytes, ...] = ()) -> dict[str, bytes]:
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
    for chunk in others.copy():
        if (profile := raw_profile(chunk)) and profile[0] not in metadata:
            metadata.update([profile])
            others.remove(chunk)
    if others or header.depth in (2, 4):
        metadata["png"] = bytes([header.depth, header.colour_type]) + join(others)
    return metadata


def raw_profile(chunk: Chunk) -> tuple[str, bytes] | None:
    """The metadata that ImageMagick, GIMP and ExifTool keep in a text chunk as hex digits, and its name."""
    kind, content = chunk[0], bytes(chunk[1])
    keyword, _, text = content.partition(b"\0")
    if kind not in (b"tEXt", b"zTXt", b"iTXt") or keyword not in RAW_PROFILES:
        return None
    try:
        if kind == b"iTXt":
            text = _inflate(text[2:].split(b"\0", 2)[2]) if text[0] else text[2:].split(b"\0", 2)[2]
        elif kind == b"zTXt":
            text = _inflate(text[1:])
        profile = bytes.fromhex(text.split(b"\n", 3)[3].decode())  # past its name and length
    except (ValueError, IndexError, zlib.error):  # then it is only text
        return None
    if keyword.endswith(b"APP1") and not profile.startswith(b"Exif\0\0"):
        return None
    return RAW_PROFILES[keyword], profile.removeprefix(b"Exif\0\0")


def _inflate(data: bytes) -> bytes:
    inflater = zlib.decompressobj()
    content = inflater.decompress(data, LARGEST_INFLATED)
    if not inflater.eof:
        raise PcaCodecError("this PNG file's profile or text is cut short, or larger than 256 MB")
    return content
