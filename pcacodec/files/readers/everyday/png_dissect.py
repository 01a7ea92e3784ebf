"""Taking a still PNG apart."""

import io
import itertools
import zlib
from collections.abc import Callable

import imagecodecs
import numpy as np

from pcacodec.files.assembly.parts import Parts
from pcacodec.files.assembly.png import CHANNELS, END, SIGNATURE, Chunk, PngHeader, PngRecipe
from pcacodec.files.contents import Contents, Dissection, KeptAsBytesError
from pcacodec.files.readers.everyday.png_chunks import FRAMING, split

HEADER_END = 33  # the signature and the IHDR chunk
FIRST_ROWS = 1 << 18  # bytes


def dissect_png(
    content: bytes,
    header: PngHeader,
    chunks: list[Chunk],
    decode: Callable[[list[Chunk]], np.ndarray],
    contents: Contents,
) -> Dissection:
    """`chunks` are those between the header and the end, and `decode` gives the samples of such a list."""
    edges = list(itertools.accumulate((FRAMING + len(data) for _, data in chunks), initial=HEADER_END))
    places, raster = [place for place, (kind, _) in enumerate(chunks) if kind == b"IDAT"], contents.main.raster
    if places[-1] - places[0] >= len(places):
        raise KeptAsBytesError("other chunks lie within its image data")
    head, tail, own_end = content[: edges[places[0]]], content[edges[places[-1] + 1] :], content[edges[-1] :] != END
    unfiltered = _is_unfiltered(chunks[places[0]][1], header)
    recipe = PngRecipe(
        header, len(head) - HEADER_END, own_end, unfiltered, is_usual=header == PngRecipe.usual_header(raster)
    )

    def check(parsed: PngRecipe, parts: Parts) -> None:
        parsed.write(parts, sink := io.BytesIO(), 1, hasty=True)
        copy, pixels = sink.getvalue(), raster[0:1, 0 : header.height, 0 : header.width][0]
        if not (
            copy.startswith(head)
            and copy.endswith(tail)
            and np.array_equal(decode(list(split(memoryview(copy)[len(SIGNATURE) :]))), pixels)
            and _holds_only_pixels(b"".join(chunks[place][1] for place in places), header)
        ):
            raise KeptAsBytesError("it would not come back the same")

    remainder = head[HEADER_END:] + (tail if own_end else tail.removesuffix(END))
    has_key = raster.shape[3] > CHANNELS[header.colour_type]  # which lossy colours could move onto or off
    return Dissection(recipe, remainder, check, contents.arrays, identical=False, can_take_loss=not has_key)


def _is_unfiltered(data: bytes | memoryview, header: PngHeader) -> bool:
    """Judged by the first rows, whose first bytes name their filters."""
    filters = zlib.decompressobj().decompress(data, FIRST_ROWS)[:: header.inflated_size // header.height]
    return len(header.passes) == 1 and len(filters) > 2 and not any(filters)


def _holds_only_pixels(stream: bytes, header: PngHeader) -> bool:
    """libpng would pass over anything more."""
    try:
        return zlib.adler32(imagecodecs.deflate_decode(stream, out=header.inflated_size)).to_bytes(4) == stream[-4:]
    except imagecodecs.DeflateError:
        return False
