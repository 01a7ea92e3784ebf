"""AVIF. Pillow reads its metadata but would cut 10- and 12-bit samples to 8, so imagecodecs codes the pixels."""

import re
import struct
from typing import Any, BinaryIO

import imagecodecs
import numpy as np

from pcacodec.files.assembly.png import COLOUR_TYPES, Chunk, join
from pcacodec.files.picture import Picture, to_json
from pcacodec.files.readers.everyday import pillow

# Neither library reports these two boxes, which come before the pixels.
DEPTH_FLAGS = re.compile(rb"av1C\x81.(.)", re.DOTALL)
COLOUR_CODES = re.compile(rb"colrnclx\0(.)\0(.)", re.DOTALL)  # primaries and transfer curve, as PNG's cICP has them
TWELVE_BITS = 0x20
REPEATS = 1  # among an edit list's flags
AS_SRGB = re.compile(rb"[\x01\x02][\x01\x02\x06\x0d]")


def read_avif(file: BinaryIO) -> Picture:
    image = pillow.open_image(file, "Avif")
    pillow.check_size(image, file.seek(0, 2))
    file.seek(0)
    samples = imagecodecs.avif_decode(data := file.read())
    metadata = pillow.read_metadata(image)
    if (count := getattr(image, "n_frames", 1)) > 1:
        metadata["frames"] = to_json(_timing(_box(memoryview(data), b"moov", b"trak")))
    pages = samples.reshape(count, image.height, image.width, -1)
    return Picture.from_pages(pages, metadata | _how_to_show(data, pages, bool(metadata["icc"])), lossy=True)


def _timing(track: memoryview) -> dict[str, Any]:
    """From the track's boxes: neither library says how often it plays, and Pillow decodes a frame to time it."""
    media, edits, header = _box(track, b"mdia", b"mdhd"), _box(track, b"edts", b"elst"), _box(track, b"tkhd")
    (ticks_a_second,) = struct.unpack_from(">20xI" if media[0] else ">12xI", media)  # the first byte is a box's version
    runs = struct.iter_unpack(">II", _box(track, b"mdia", b"minf", b"stbl", b"stts")[8:])
    durations = [round(1000 * ticks / ticks_a_second) for count, ticks in runs for _ in range(min(count, len(track)))]
    if not edits or not edits[3] & REPEATS:
        return {"durations": durations, "loop": 1 if edits else 0}  # with no edit list, browsers play it for ever
    (whole,) = struct.unpack_from(">28xq" if header[0] else ">20xi", header)  # -1 is for ever
    (once,) = struct.unpack_from(">8xQ" if edits[0] else ">8xI", edits)
    plays = -(-whole // once) if whole > 0 and once else 0
    return {"durations": durations, "loop": plays if plays < 2**31 else 0}


def _box(data: memoryview, *path: bytes) -> memoryview:
    """The content of the first box of a type, inside the first of the type before. It is empty if there is none."""
    while path and len(data) >= 8:
        size, kind = struct.unpack_from(">I4s", data)
        start, end = (16, int.from_bytes(data[8:16])) if size == 1 else (8, size or len(data))
        data, path = (data[start:end], path[1:]) if kind == path[0] else (data[max(end, start) :], path)
    return data[:0] if path else data


def _how_to_show(data: bytes, pages: np.ndarray, has_profile: bool) -> dict[str, bytes]:
    """The depth and colour space, as chunks for the PNG that the image will decode to."""
    metadata, chunks, channels = {}, list[Chunk](), pages.shape[3]
    if pages.dtype == np.uint16 and (flags := DEPTH_FLAGS.search(data)):
        bits = 12 if flags[1][0] & TWELVE_BITS else 10
        metadata["maxval"] = to_json(2**bits - 1)
        chunks.append((b"sBIT", bytes([bits] * channels)))
    if not has_profile and (codes := COLOUR_CODES.search(data)) and not AS_SRGB.match(codes[1] + codes[2]):
        chunks.append((b"cICP", codes[1] + codes[2] + b"\0\1"))  # RGB, full range
    if chunks:
        metadata["png"] = bytes([8 * pages.itemsize, COLOUR_TYPES[channels]]) + join(chunks)
    return metadata
