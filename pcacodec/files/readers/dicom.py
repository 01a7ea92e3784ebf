"""DICOM. The samples are the stored values, with no rescaling to Hounsfield units or window."""

import struct
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from typing import Any

import imagecodecs
import numpy as np
import pydicom
from pydicom import encaps, pixels, uid

from pcacodec.errors import PcaCodecError
from pcacodec.files.assembly.lazy_bytes import Excerpt, LazyBytes, as_file
from pcacodec.files.assembly.packing import Packing
from pcacodec.files.contents import Contents, Dissection, KeptAsBytesError, kept_as_bytes, no_samples
from pcacodec.files.picture import Picture
from pcacodec.files.readers.claims import check_claim
from pcacodec.files.readers.locating import by_pages, contiguous, dissect_plain, dissect_spans, without_warnings

PIXEL_ELEMENTS = (0x7FE00010, 0x7FE00008, 0x7FE00009)  # integers, floats and doubles
COLOURS = {"MONOCHROME1": b"inverted", "MONOCHROME2": b"", "RGB": b"", "PALETTE COLOR": b"other"}
ITEM = b"\xfe\xff\0\xe0"
UNDEFINED_LENGTH = 0xFFFFFFFF
DCT_SYNTAXES = (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit)
_LONGEST_READ = 1024  # bytes: longer values are only located
# pydicom decodes these only through plug-ins that may not be installed.
DECODERS: dict[str, Callable[[bytes], np.ndarray]] = {
    uid.JPEGExtended12Bit: imagecodecs.jpeg_decode,
    uid.JPEGLossless: imagecodecs.jpeg_decode,
    uid.JPEGLosslessSV1: imagecodecs.jpeg_decode,
    **dict.fromkeys(uid.JPEGLSTransferSyntaxes, imagecodecs.jpegls_decode),
    **dict.fromkeys(uid.JPEG2000TransferSyntaxes, imagecodecs.jpeg2k_decode),
}


def read_dicom(source: LazyBytes, axes: str | None) -> Contents:
    with without_warnings():
        dataset = pydicom.dcmread(as_file(source), force=True, defer_size=_LONGEST_READ)
        if (tag := next((tag for tag in PIXEL_ELEMENTS if tag in dataset), None)) is None:
            raise PcaCodecError("this DICOM file holds no image")
        element: Any = dataset.get_item(tag, keep_deferred=True)
        syntax, colour = dataset.file_meta.get("TransferSyntaxUID"), dataset.get("PhotometricInterpretation", "RGB")
        kind = "f" if tag != PIXEL_ELEMENTS[0] else "i" if dataset.get("PixelRepresentation") else "u"
        bits, is_planar = dataset.BitsAllocated, dataset.get("PlanarConfiguration") == 1
        sides = (
            int(dataset.get("NumberOfFrames") or 1),
            dataset.Rows,
            dataset.Columns,
            dataset.get("SamplesPerPixel", 1),
        )
    dtype = np.dtype("u1" if bits == 1 else f"{kind}{bits // 8}")
    blank = Picture.from_pages(no_samples(sides, dtype), {}, exact=colour == "PALETTE COLOR", measured=True)
    is_deflated = syntax == uid.DeflatedExplicitVRLittleEndian
    is_packed = bits == 1 or colour.endswith("_422") or (bits, element.VR, element.is_little_endian) == (8, "OW", False)
    is_plain = element.length != UNDEFINED_LENGTH and not is_deflated and not is_packed
    if words := COLOURS.get(colour, b"other" * is_plain):  # pydicom gives the others as RGB
        blank.metadata["colour"] = words
    if not is_plain:
        return _encoded(source, blank, dataset, element)
    if element.length < blank.samples.nbytes:
        raise PcaCodecError("this DICOM file has fewer samples than its header promises")
    if is_planar and sides[3] > 1:
        blank = replace(blank, samples=np.moveaxis(blank.samples, -1, -3), axes=blank.axes.replace("YXC", "CYX"))
    packing = Packing(big_endian=not element.is_little_endian)
    return Contents([contiguous(source, element.value_tell, blank, axes, packing)], partial(dissect_plain, source))


def _encoded(source: LazyBytes, blank: Picture, dataset: pydicom.FileDataset, element: Any) -> Contents:
    frames, syntax = len(blank.pages), dataset.file_meta.TransferSyntaxUID
    is_encapsulated = element.length == UNDEFINED_LENGTH
    whole = cache(lambda: pydicom.dcmread(as_file(source), force=True))

    def decode(frame: int) -> np.ndarray:
        check_claim(blank.samples.nbytes, len(source))
        items = as_file(Excerpt(source, element.value_tell, len(source)))
        with without_warnings():
            if syntax in DECODERS:
                samples = DECODERS[syntax](encaps.get_frame(items, frame, number_of_frames=frames))
                spare = dataset.BitsAllocated - dataset.BitsStored  # the codecs know of no sign to extend
                samples = samples.astype(blank.samples.dtype) << spare >> spare
            elif is_encapsulated:
                options = pixels.as_pixel_options(dataset)
                samples, _ = pixels.get_decoder(syntax).as_array(items, index=frame, **options)
            else:
                samples = pixels.pixel_array(whole(), index=frame)
        return np.atleast_3d(samples).astype(blank.samples.dtype, copy=False)

    def dissect(contents: Contents) -> Dissection:
        offsets, lengths, position = list[int](), list[int](), element.value_tell
        while (header := source[position : position + 8]).startswith(ITEM):
            offsets.append(position + 8)
            lengths += struct.unpack("<4xI", header)
            position += 8 + lengths[-1]
        if len(offsets) != 1 + frames:  # the first item is a table of the others
            raise KeptAsBytesError("its JPEG frames are cut into fragments")
        return dissect_spans(source, [], [], [(b"", (np.array(offsets[1:]), np.array(lengths[1:])))])

    reason = f"its samples are stored as {syntax.name if is_encapsulated else 'packed or deflated data'}"
    return Contents([by_pages("DICOM", blank, decode)], dissect if syntax in DCT_SYNTAXES else kept_as_bytes(reason))
