"""Checks of a TIFF's structure. tifffile only logs damage, and returns the pages before it or loops for ever."""

import json
import math
import re
import struct
from typing import BinaryIO

import tifffile

from pcacodec.errors import PcaCodecError
from pcacodec.files.claims import size_of

STK_PLANES = 33629  # MetaMorph's tag with an entry for each plane
MOST_TAGS = 4096  # in a directory: tifffile and libtiff both stop at more
# Without these, samples would be misread: size, depth, compression, colour, strips, tiles, palette and format.
VITAL_TAGS = {256, 257, 258, 259, 262, 266, 273, 277, 278, 279, 284, 317, 320, 322, 323, 324, 325, 338, 339, 347}


def check_chain(file: BinaryIO) -> None:
    """Refuse a file whose chain of directories leaves it or loops. Ask this before tifffile opens it."""
    file.seek(0)
    start, size = file.read(16), size_of(file)
    order, is_big = "<" if start[:2] == b"II" else ">", b"+" in start[2:4]
    count, link, entry_size = ("Q", "Q", 20) if is_big else ("H", "I", 12)

    def number(kind: str, position: int) -> int:
        if position + struct.calcsize(kind) > size:
            raise PcaCodecError(f"this TIFF file is damaged or cut short, at page {len(seen) or 1}")
        file.seek(position)
        return int(struct.unpack(order + kind, file.read(struct.calcsize(kind)))[0])

    seen = set[int]()
    offset = number(link, 8 if is_big else 4)
    while offset:
        if offset in seen:
            raise PcaCodecError(f"this TIFF file is damaged: after page {len(seen)}, its pages form a loop")
        seen.add(offset)
        if (tags := number(count, offset)) > MOST_TAGS:
            raise PcaCodecError(f"this TIFF file is damaged: page {len(seen)} claims {tags} tags")
        offset = number(link, offset + struct.calcsize(count) + tags * entry_size)
    if not seen:
        raise PcaCodecError("this TIFF file has no pages")
    file.seek(0)


def check_page(page: tifffile.TiffPage, number: int) -> None:
    """Refuse a page whose strips or tiles are not all in the file, or listed as holes."""
    if lost := unreadable_tags(page) & VITAL_TAGS:
        raise PcaCodecError(f"this TIFF file is damaged or cut short, in tag {min(lost)} of page {number}")
    if page.dtype is None or not page.size:
        raise PcaCodecError(f"page {number} of this TIFF file is empty, or has samples of an unknown kind")
    listed, needed = min(len(page.dataoffsets), len(page.databytecounts)), math.prod(page.chunked)
    if listed < needed:
        raise PcaCodecError(f"this TIFF file is damaged: page {number} has {listed} of its {needed} strips or tiles")
    if max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=False))) > page.parent.filehandle.size:
        raise PcaCodecError(f"this TIFF file is cut short, in page {number}")


def planes_from(page: tifffile.TiffPage) -> int:
    """How many planes lie in a row from a page's own on: ImageJ, MetaMorph and tifffile may list only the first."""
    count, images = 1, re.search(r"^images=(\d+)", page.description, re.MULTILINE)
    if page.is_imagej and images and page.is_final and not page.parent.pages.is_multipage:
        count = int(images[1])
    elif page.is_stk and STK_PLANES in page.tags:
        count = page.tags[STK_PLANES].count
    elif page.is_shaped and '"truncated": true' in page.description:
        count = math.prod(json.loads(page.description)["shape"]) // page.size
    if count > 1 and not (page.is_final and page.dataoffsets[0] + count * page.nbytes <= page.parent.filehandle.size):
        raise PcaCodecError(f"this TIFF file is cut short, or does not hold the {count} plain planes that it describes")
    return max(count, 1)


def unreadable_tags(page: tifffile.TiffPage) -> set[int]:
    """Those in a page's directory that tifffile has passed over, as their values lie outside the file."""
    form, handle = page.parent.tiff, page.parent.filehandle
    handle.seek(page.offset)
    (count,) = struct.unpack(form.tagnoformat, handle.read(form.tagnosize))
    entries = struct.iter_unpack(f"{form.byteorder}H{form.tagsize - 2}x", handle.read(count * form.tagsize))
    return {code for (code,) in entries if code not in page.tags}
