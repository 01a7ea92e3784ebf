"""PBM, PGM, PPM and PAM. netpbmfile reads one image exactly, but passes over whatever else the file holds."""

import codecs
import io
import re
from typing import BinaryIO

import netpbmfile
import numpy as np

from pcacodec.errors import PcaCodecError
from pcacodec.files.picture import Picture, to_json

COMMENT = re.compile(rb"#([^\r\n]*)")
NEXT_IMAGE = re.compile(rb"\s*(?=P[1-7]\s)")
NUMBER = rb"(?:(?:\s|#[^\r\n]*+)++\d++)"
HEADER = re.compile(rb"(?:P[14]%b{2}|P[2356]%b{3})(?:#[^\r\n]*)?\s|P7\s(?s:.*?)\nENDHDR\s" % (NUMBER, NUMBER))


def read_pnm(file: BinaryIO) -> Picture:
    data = file.read().removeprefix(codecs.BOM_UTF8)
    if not data.startswith(b"P"):
        raise PcaCodecError("this PNM file was saved as UTF-16 text, as PowerShell's > does; save it as ASCII")
    first, text = _header(data, 0)
    start, pages = 0, []
    while start < len(data):
        header, header_text = _header(data, start)
        if (header.shape, header.maxval) != (first.shape, first.maxval):
            raise PcaCodecError("the images in this PNM file differ in size or kind; save each to a file of its own")
        start += len(header_text)
        end = _plain_end(header, data, start) if header.magicnumber < "P4" else _raw_end(header, data, start)
        pages.append(netpbmfile.imread(io.BytesIO(header.header.encode() + data[start:end])))
        following = NEXT_IMAGE.match(data, end)
        start = following.end() if following else len(data)
    stack = np.concatenate([page.reshape(-1, first.height, first.width, first.depth) for page in pages])
    if stack.max() > first.maxval:
        raise PcaCodecError(f"this PNM file has a sample of {stack.max()}, above its maximum of {first.maxval}")
    is_whole_range = stack.dtype == bool or first.maxval == np.iinfo(stack.dtype).max
    metadata = {
        "comment": b"\n".join(line.strip() for line in COMMENT.findall(text)),
        "maxval": b"" if is_whole_range else to_json(first.maxval),
        "colour": b"inverted" if stack.dtype == bool else _pam_colour(first),
    }
    return Picture.from_pages(stack.astype(stack.dtype.name, copy=False), metadata)


def _header(data: bytes, start: int) -> tuple[netpbmfile.NetpbmFile, bytes]:
    """Parsed, and as written. netpbmfile gets it without comments, which it accepts only in some places."""
    if not (match := HEADER.match(data, start)):
        raise PcaCodecError("this PNM file's header is not a width, a height and (but for PBM) a maximum")
    bare = COMMENT.sub(b"", match[0])
    bare = bare if bare.startswith(b"P7") else b" ".join(bare.split()) + b"\n"
    return netpbmfile.NetpbmFile(io.BytesIO(bare)), match[0]


def _pam_colour(header: netpbmfile.NetpbmFile) -> bytes:
    if header.tupltype.startswith("CMYK"):
        return b"cmyk alpha" if header.tupltype.endswith("ALPHA") else b"cmyk"
    return b"bands" if header.depth in (2, 4) and not header.tupltype.endswith("ALPHA") else b""


def _plain_end(header: netpbmfile.NetpbmFile, data: bytes, raster: int) -> int:
    """A plain file holds one image, which must be as many whole numbers as the header says."""
    text = COMMENT.sub(b"", data[raster:])
    if odd := re.search(rb"[^01\s]" if header.magicnumber == "P1" else rb"[^\d\s]", text):
        word = re.findall(rb"\S*\Z", text[max(odd.start() - 20, 0) : odd.start()])[0] + text[odd.start() :].split()[0]
        raise PcaCodecError(f"this PNM file has {word[:40].decode(errors='replace')!r} among its samples")
    found = len(b"".join(text.split()) if header.magicnumber == "P1" else text.split())
    if found != (expected := header.height * header.width * header.depth):
        raise PcaCodecError(f"this PNM file has {found} samples, and its header promises {expected}")
    return len(data)


def _raw_end(header: netpbmfile.NetpbmFile, data: bytes, raster: int) -> int:
    row = -(-header.width // 8) if header.magicnumber == "P4" else header.width * header.depth * header.dtype.itemsize
    size, left = row * header.height, len(data) - raster
    if left < size or not size:
        raise PcaCodecError("this PNM file is cut short")
    if left > size and data[raster - 1 : raster + 1] == b"\r\n":
        raise PcaCodecError(
            "this binary PNM file has Windows line ends, which shift its samples; write it in binary mode"
        )
    if NEXT_IMAGE.match(data, raster + size):
        return raster + size
    if left % size == 0:  # netpbmfile writes stacks under a single header
        return len(data)
    if data[raster + size :].strip():
        raise PcaCodecError(f"this PNM file has {left - size} more bytes than its header promises")
    return raster + size
