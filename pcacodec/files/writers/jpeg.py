"""Writing JPEG."""

import io
import re
import struct
from collections.abc import Iterator
from typing import BinaryIO

from PIL import Image

from pcacodec.files import exif
from pcacodec.files.picture import CannotHoldError, Picture
from pcacodec.files.readers.everyday import pillow
from pcacodec.files.readers.everyday.jpeg import PHOTOSHOP, segment
from pcacodec.files.tiff.entries import LONG, UNDEFINED, Tags
from pcacodec.files.writers.pillow import image_of

LARGEST_SEGMENT = 65533
ROOM = {"exif": LARGEST_SEGMENT - 6, "xmp": LARGEST_SEGMENT - 29, "comment": LARGEST_SEGMENT}  # less their marks
START_OF_IMAGE, START_OF_SCAN, END_OF_IMAGE = b"\xff\xd8\xff", b"\xff\xda", b"\xff\xd9"
INDEX_MARK = b"MPF\0"  # of the Multi-Picture Format's index, by which viewers find gain maps and previews
PRIMARY, PREVIEW, UNDEFINED_PICTURE = 0x030000, 0x010002, 0  # the kinds of picture in it
SELF_DESCRIBING = re.compile(rb"ns\.adobe\.com/xap|urn:iso:std:iso:ts:21496")  # as gain and depth maps are


def write_jpeg(file: BinaryIO, picture: Picture, suffix: str) -> set[str]:
    picture = picture.shown()
    if picture.alpha:
        raise CannotHoldError("transparency")
    page = picture.require("uint8", "bool", channels=(1, 3, 4), colour="cmyk")[0]
    image = image_of(page, "JPEG")
    if "cmyk" in picture.colour:
        image = Image.frombytes("CMYK", image.size, page.tobytes())
    iptc, room = picture.metadata.get("iptc", b""), LARGEST_SEGMENT - len(PHOTOSHOP)
    extra = b"".join(segment(13, PHOTOSHOP + iptc[start : start + room]) for start in range(0, len(iptc), room))
    extra += picture.metadata.get("jpeg", b"")
    trailer = picture.metadata.get("trailer", b"")
    index = _index(0, 0, trailer)
    fitting = {name: value for name, value in picture.metadata.items() if len(value) <= ROOM.get(name, len(value))}
    image.save(main := io.BytesIO(), "JPEG", quality=95, subsampling=0, extra=extra + index, **pillow.info_of(fitting))
    data = main.getvalue()
    start = data.index(extra + index) + len(extra)
    file.writelines([data[:start], _index(start, len(data), trailer), data[start + len(index) :], trailer])
    return fitting.keys() & {"icc", "exif", "xmp", "dpi", "comment", "iptc", "jpeg", "trailer", "colour"}


def _index(position: int, main_size: int, trailer: bytes) -> bytes:
    """A segment, to lie at `position`, that lists the main picture and those in the trailer, if there are any."""
    origin = position + len(segment(2, INDEX_MARK))  # its offsets count from its own TIFF header
    entries = [(PRIMARY, main_size, 0)]
    for start, end in _pictures(trailer):
        kind = UNDEFINED_PICTURE if SELF_DESCRIBING.search(trailer, start, end) else PREVIEW
        entries.append((kind, end - start, max(main_size + start - origin, 0)))
    table = b"".join(struct.pack(">III4x", *entry) for entry in entries).decode("latin-1")
    tags: Tags = {"45056": [UNDEFINED, "0100"], "45057": [LONG, [len(entries)]], "45058": [UNDEFINED, table]}
    return segment(2, INDEX_MARK + exif.build(tags)) if entries[1:] else b""


def _pictures(trailer: bytes) -> Iterator[tuple[int, int]]:
    """Where the JPEGs at the start of a trailer lie. Padding may come between them."""
    end = 0
    while (start := trailer.find(START_OF_IMAGE, end)) >= 0 and not trailer[end:start].strip(b"\0\xff"):
        end = start + 2
        while trailer[end : end + 2] not in (START_OF_SCAN, b""):  # past segments, which may hold a thumbnail
            end += 2 + int.from_bytes(trailer[end + 2 : end + 4])
        if (end := trailer.find(END_OF_IMAGE, end) + 2) < 2:
            return
        yield start, end
