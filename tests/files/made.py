"""Source files that no library writes in one call."""

import io
import struct

import pydicom
import tifffile
from pydicom import uid

from pcacodec.files.assembly.png import END, SIGNATURE, PngHeader, image_data, join
from tests.command_line import noise
from tests.files.apart import tiff_of, written

GHOST = b"GDAL_STRUCTURAL_METADATA_SIZE=000063 bytes\nBLOCK_LEADER=SIZE_AS_UINT4\nBLOCK_TRAILER=LAST_4_BYTES_REPEATED\n"


def opened(data):
    return tifffile.TiffFile(io.BytesIO(data))


def with_tags(data, page=0, **values):
    with tifffile.TiffFile(file := io.BytesIO(data), mode="r+b") as tiff:
        for name, value in values.items():
            tiff.pages[page].aspage().tags[name].overwrite(value)
    return file.getvalue()


def cloud_optimised(compression):
    """Directories first, then the overview's tiles and the image's, each between its length and its last bytes."""
    pages = [(noise(32, 64, top=3), {"tile": (16, 32)}), (noise(16, 32, top=3), {"tile": (16, 32), "subfiletype": 1})]
    pages = [(samples, own | {"compression": compression, "description": GHOST}) for samples, own in pages]
    source = data = tiff_of(*pages)
    for page in (1, 0):
        offsets, old = [], opened(source).pages[page].aspage()
        for offset, length in zip(old.dataoffsets, old.databytecounts, strict=True):
            offsets.append(len(data) + 4)
            data += struct.pack("<I", length) + source[offset : offset + length] + source[offset + length - 4 :][:4]
        data = with_tags(data, page, TileOffsets=offsets)
    return data


def png(samples, depth=8, colour_type=0, interlace=0, before=(), after=()):
    header = PngHeader(samples.shape[1], samples.shape[0], depth, colour_type, bytes([0, 0, interlace]))
    return SIGNATURE + join([header.chunk(), *before, (b"IDAT", *image_data(header, samples)), *after]) + END


def dicom(frames, syntax=uid.ExplicitVRLittleEndian, data=None, preamble=True, **elements):
    """From (frames, rows, columns, samples)."""
    dataset = pydicom.Dataset()
    dataset.SOPClassUID, dataset.SOPInstanceUID, dataset.PatientName = uid.CTImageStorage, "1.2.3", "Doe^Jo"
    dataset.NumberOfFrames, dataset.Rows, dataset.Columns, dataset.SamplesPerPixel = frames.shape
    dataset.BitsAllocated = dataset.BitsStored = 8 * frames.itemsize
    dataset.PixelRepresentation, dataset.PlanarConfiguration = int(frames.dtype.kind == "i"), 0
    dataset.PhotometricInterpretation = "RGB" if frames.shape[3] == 3 else "MONOCHROME2"
    dataset.add_new(
        "PixelData", "OB" if frames.itemsize == 1 or syntax.is_compressed else "OW", data or frames.tobytes()
    )
    dataset.update(elements)
    if not preamble:
        return written(pydicom.dcmwrite, dataset, implicit_vr=True, little_endian=True)
    dataset.file_meta = pydicom.FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = syntax
    return written(pydicom.dcmwrite, dataset, enforce_file_format=True)
