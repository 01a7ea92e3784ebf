"""PBM, PGM, PPM and PAM. netpbmfile reads one header or plain image, but passes over whatever else the file holds."""

import codecs
import io
import re
from functools import partial

import netpbmfile
import numpy as np

from pcacodec.errors import PcaCodecError
from pcacodec.files.assembly.lazy_bytes import LazyBytes
from pcacodec.files.assembly.packing import Packing
from pcacodec.files.assembly.sample_layout import SampleLayout
from pcacodec.files.contents import Array, Contents, no_samples
from pcacodec.files.picture import Picture, to_json
from pcacodec.files.readers.locating import dissect_plain, with_spare_bits
from pcacodec.files.readers.rasters import PlainRaster

COMMENT = re.compile(rb"#([^\r\n]*)")
NEXT_IMAGE = re.compile(rb"\s*(?=P[1-7]\s)")
NUMBER = rb"(?:(?:\s|#[^\r\n]*+)++\d++)"
HEADER = re.compile(rb"(?:P[14]%b{2}|P[2356]%b{3})(?:#[^\r\n]*)?\s|P7\s(?s:.*?)\nENDHDR\s" % (NUMBER, NUMBER))
NEARBY = 1 << 10  # bytes: most headers are within this, as is the space between two images
LONGEST_HEADER = 1 << 24


def read_pnm(source: LazyBytes, axes: str | None) -> Contents:
    start = len(codecs.BOM_UTF8) * (source[:3] == codecs.BOM_UTF8)
    if source[start : start + 1] != b"P":
        raise PcaCodecError("this PNM file was saved as UTF-16 text, as PowerShell's > does; save it as ASCII")
    header, text = _header(source, start)
    start, dtype, sides = start + len(text), np.dtype(header.dtype.name), (header.height, header.width, header.depth)
    maxval = 0 if dtype.kind == "b" or header.maxval == np.iinfo(dtype).max else header.maxval
    metadata = {
        "comment": b"\n".join(line.strip() for line in COMMENT.findall(text)),
        "maxval": to_json(maxval) if maxval else b"",
        "colour": b"inverted" if dtype.kind == "b" else _pam_colour(header),
    }
    if header.magicnumber < "P4":
        pages = _read_plain(header, source[start:]).reshape(1, *sides).astype(dtype, copy=False)
        return Contents.of_picture(Picture.from_pages(pages, metadata), "its samples are text")
    packing = Packing(big_endian=1, bits=int(header.magicnumber == "P4"), maxval=maxval)
    size = header.height * packing.row_bytes(header.width, header.depth, dtype)
    offsets = np.array(_raw_pages(source, header, text, start, size)).reshape(-1, 1, 1)
    layout = with_spare_bits(
        source, SampleLayout("P-YXC", (len(offsets), 1, *sides), dtype, packing, sides[:2], offsets)
    )
    blank = Picture.from_pages(no_samples(layout.shape, dtype), metadata)
    return Contents([Array(blank, PlainRaster(source, layout))], partial(dissect_plain, source))


def _header(source: LazyBytes, start: int) -> tuple[netpbmfile.NetpbmFile, bytes]:
    """Parsed, and as written. netpbmfile gets it without comments, which it accepts only in some places."""
    match = HEADER.match(source[start : start + NEARBY]) or HEADER.match(source[start : start + LONGEST_HEADER])
    if not match:
        raise PcaCodecError("this PNM file's header is not a width, a height and (but for PBM) a maximum")
    bare = COMMENT.sub(b"", match[0])
    bare = bare if bare.startswith(b"P7") else b" ".join(bare.split()) + b"\n"
    return netpbmfile.NetpbmFile(io.BytesIO(bare)), match[0]


def _pam_colour(header: netpbmfile.NetpbmFile) -> bytes:
    if header.tupltype.startswith("CMYK"):
        return b"cmyk alpha" if header.tupltype.endswith("ALPHA") else b"cmyk"
    return b"bands" if header.depth in (2, 4) and not header.tupltype.endswith("ALPHA") else b""


def _read_plain(header: netpbmfile.NetpbmFile, raster: bytes) -> np.ndarray:
    """A plain file holds one image, which must be as many whole numbers as the header says."""
    text = COMMENT.sub(b"", raster)
    if odd := re.search(rb"[^01\s]" if header.magicnumber == "P1" else rb"[^\d\s]", text):
        word = re.findall(rb"\S*\Z", text[max(odd.start() - 20, 0) : odd.start()])[0] + text[odd.start() :].split()[0]
        raise PcaCodecError(f"this PNM file has {word[:40].decode(errors='replace')!r} among its samples")
    found = len(b"".join(text.split()) if header.magicnumber == "P1" else text.split())
    if found != (expected := header.height * header.width * header.depth):
        raise PcaCodecError(f"this PNM file has {found} samples, and its header promises {expected}")
    samples: np.ndarray = netpbmfile.imread(io.BytesIO(header.header.encode() + raster))
    if samples.max() > header.maxval:
        raise PcaCodecError(f"this PNM file has a sample of {samples.max()}, above its maximum of {header.maxval}")
    return samples


def _raw_pages(source: LazyBytes, first: netpbmfile.NetpbmFile, text: bytes, start: int, size: int) -> list[int]:
    """Where each image's samples start. `text` is the first header, which ends at `start`."""
    starts = list[int]()
    while True:
        if (left := len(source) - start) < size or not size:
            raise PcaCodecError("this PNM file is cut short")
        if left > size and source[start - 1 : start + 1] == b"\r\n":
            raise PcaCodecError(
                "this binary PNM file has Windows line ends, which shift its samples; write it in binary mode"
            )
        if not (following := NEXT_IMAGE.match(source[start + size : start + size + NEARBY])):
            break
        starts.append(start)
        start += size + following.end()
        if source[start : start + len(text)] != text:
            header, text = _header(source, start)
            if (header.magicnumber, header.shape, header.maxval) != (first.magicnumber, first.shape, first.maxval):
                raise PcaCodecError(
                    "the images in this PNM file differ in size or kind; save each to a file of its own"
                )
        start += len(text)
    if left % size and (left - size > NEARBY or source[start + size :].strip()):
        raise PcaCodecError(f"this PNM file has {left - size} more bytes than its header promises")
    return [*starts, *(range(start, len(source), size) if left % size == 0 else [start])]  # netpbmfile writes stacks so
