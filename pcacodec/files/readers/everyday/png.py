"""PNG of every kind, with its chunks."""

import io
import itertools
import struct
import zlib
from functools import partial

import imagecodecs
import numpy as np

from pcacodec.errors import PcaCodecError
from pcacodec.files.assembly.lazy_bytes import LazyBytes
from pcacodec.files.assembly.parts import Parts
from pcacodec.files.assembly.png import (
    CHANNELS,
    END,
    GREY,
    PALETTE,
    RGB,
    SIGNATURE,
    Chunk,
    Png,
    PngHeader,
    join,
    stretch,
)
from pcacodec.files.contents import Contents, Dissection, KeptAsBytesError, no_samples
from pcacodec.files.picture import Picture, to_json
from pcacodec.files.readers.everyday.png_chunks import FRAMING, decode_pixels, split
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
HEADER_END = 33  # the signature and the IHDR chunk
FIRST_ROWS = 1 << 18  # bytes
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
    data = [chunk for chunk in chunks if chunk[0] == b"IDAT" or (is_keyed and chunk[0] == b"tRNS")]
    return Contents(
        [by_pages("PNG", blank, lambda _: _decode(header, data, blank))], partial(_dissect, content, header, chunks)
    )


def _decode(header: PngHeader, data: list[Chunk], blank: Picture) -> np.ndarray:
    data = sorted(data, key=lambda chunk: chunk[0] == b"IDAT")
    if header.colour_type != PALETTE:
        return decode_pixels(header, data).astype(blank.samples.dtype, copy=False)
    indices, colours = (
        decode_pixels(header._replace(colour_type=GREY), data) // stretch(header.depth),
        len(blank.metadata.get("palette", b"")) // 4,
    )
    if indices.max() >= colours:
        raise PcaCodecError(f"this PNG file uses colour {indices.max()} of a palette of {colours}")
    return indices


def _dissect(content: bytes, header: PngHeader, chunks: list[Chunk], contents: Contents) -> Dissection:
    """Lossy colours could move onto or off a colour key, so such a file takes no loss."""
    edges = list(itertools.accumulate((FRAMING + len(data) for _, data in chunks), initial=HEADER_END))
    places, raster = [place for place, (kind, _) in enumerate(chunks) if kind == b"IDAT"], contents.main.raster
    if places[-1] - places[0] >= len(places):
        raise KeptAsBytesError("other chunks lie within its image data")
    before, after = content[HEADER_END : edges[places[0]]], content[edges[places[-1] + 1] :]
    own_end = content[edges[-1] :] != END
    recipe = Png(
        header,
        len(before),
        own_end,
        _is_unfiltered(chunks[places[0]][1], header),
        is_usual=header == Png.usual_header(raster),
    )

    def check(parsed: Png, parts: Parts) -> None:
        window = np.s_[0:1, 0 : header.height, 0 : header.width]
        pixels, stream = raster[window], b"".join(chunks[place][1] for place in places)
        parsed.write(parts, sink := io.BytesIO(), 1, hasty=True)
        copy = sink.getvalue()
        is_same = copy.startswith(content[: edges[places[0]]]) and copy.endswith(after)
        if not (
            is_same and np.array_equal(read_png(copy, None).main.raster[window], pixels) and _is_all(stream, header)
        ):
            raise KeptAsBytesError("it would not come back the same")

    remainder = before + (after if own_end else after.removesuffix(END))
    return Dissection(
        recipe,
        remainder,
        check,
        contents.arrays,
        identical=False,
        can_take_loss=raster.shape[3] == CHANNELS[header.colour_type],
    )


def _is_unfiltered(data: bytes | memoryview, header: PngHeader) -> bool:
    """Judged by the first rows, whose first bytes name their filters."""
    filters = zlib.decompressobj().decompress(data, FIRST_ROWS)[:: header.inflated_size // header.height]
    return len(header.passes) == 1 and len(filters) > 2 and not any(filters)


def _is_all(stream: bytes, header: PngHeader) -> bool:
    """Whether the image data holds the pixels and nothing else, which libpng would pass over."""
    try:
        return zlib.adler32(imagecodecs.deflate_decode(stream, out=header.inflated_size)).to_bytes(4) == stream[-4:]
    except imagecodecs.DeflateError:
        return False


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
