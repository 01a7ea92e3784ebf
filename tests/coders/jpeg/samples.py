"""Small JPEGs of every kind, from libjpeg and, for what it will not write, from the reference decoder's writer."""

import functools
import io
import struct

import imagecodecs
import numpy as np
from PIL import Image

from tests.images import photo
from tests.reference.jpeg.frames import find_frames
from tests.reference.jpeg.scans import write_scan

SEQUENTIAL, PROGRESSIVE = 0xC1, 0xC2


def saved(pixels=None, mode="RGB", kind="JPEG", **options):
    Image.fromarray(photo(45, 59) if pixels is None else pixels).convert(mode).save(
        file := io.BytesIO(), kind, **options
    )
    return file.getvalue()


def segment(marker, body):
    return struct.pack(">BBH", 0xFF, marker, len(body) + 2) + bytes(body)


def made(marker, samplings, scans, size=(37, 51), interval=0, largest=9, share=0.5, quirky=False):
    """Random coefficients. A scan is its components and then Ss, Se and 16 Ah + Al. Every symbol has a code."""
    rng = np.random.default_rng(0)
    sizes = (2 * largest).bit_length() + 1
    dc_table = bytes([0x00, 0, 0, 0, 0, sizes, *[0] * 11, *range(sizes)])
    ac_table = bytes([0x10, *[0] * 14, 128, 128, *range(256)])
    described = [byte for name, sampling in enumerate(samplings) for byte in (name, sampling, 0)]
    head = b"\xff\xd8" + segment(0xDB, [0, *[1, 2, 3, 4] * 16]) + segment(0xC4, dc_table + ac_table)
    head += segment(marker, struct.pack(">BHHB", 8, *size, len(samplings)) + bytes(described))
    head += segment(0xDD, interval.to_bytes(2))
    headers = [
        segment(0xDA, [len(names), *(byte for name in names for byte in (name, 0)), *band]) for names, *band in scans
    ]
    (frame,) = find_frames(empty := head + b"".join(headers), b"", 0, len(empty))
    for each in frame.components:
        shape = (frame.rows * each.down, frame.columns * each.across, 64)
        each.blocks = (rng.integers(-largest, largest + 1, shape) >> rng.integers(4, size=shape)) * (
            rng.random(shape) < share
        )
    quirks = rng.bytes(4096) if quirky else b""
    data = [header + write_scan(frame, scan, quirks) for header, scan in zip(headers, frame.scans, strict=True)]
    return head + b"".join(data) + b"\xff\xd9"


_TOGETHER, _APART = [((0, 1, 2), 0, 63, 0)], [((name,), 0, 63, 0) for name in range(3)]
_REFINED = [((0,), 0, 0, 1), ((0,), 1, 63, 2), ((0,), 1, 63, 0x21), ((0,), 0, 0, 0x10), ((0,), 1, 63, 0x10)]


@functools.cache
def whole_jpegs():
    """By name: files of which all the entropy-coded data can be kept as coefficients."""
    plain, noisy = saved(), photo(96, 96) // 2 + np.random.default_rng(0).integers(24, size=(96, 96, 1), dtype=np.uint8)
    typical_tables, scan = plain.index(b"\xff\xc4"), plain.index(b"\xff\xda")
    return {
        "plain": plain,
        "grey": saved(mode="L"),
        "cmyk": saved(mode="CMYK"),
        "rgb": saved(keep_rgb=True),
        "one pixel": saved(photo(1, 1)),
        "tall": saved(photo(290, 9), subsampling=0),
        "wide": saved(photo(140, 150), mode="L", quality=20),
        "4:2:2, optimized": saved(subsampling=1, optimize=True, quality=100),
        "restarts": saved(restart_marker_blocks=1),
        "progressive": saved(progressive=True),
        "progressive, restarts": saved(progressive=True, restart_marker_rows=1, quality=95),
        "progressive, long corrections": saved(noisy, progressive=True, quality=100),
        "16-bit steps": saved(qtables=[[300] * 64]),
        "12 bits": imagecodecs.jpeg8_encode(photo(64, 64).astype(np.uint16) * 16, 90, bitspersample=12),
        "thumbnail": plain[:2] + segment(0xE1, b"Exif\0\0" + saved(photo(16, 24))) + plain[2:],
        "two pictures": saved(kind="MPO", save_all=True, append_images=[Image.fromarray(photo(30, 20))]),
        "no end marker": plain[:-2],
        "trailer": plain + b"a video\xff\xd8\xff\xe0\xff\xff",
        "stray bytes": plain[:scan] + b"\0\0\xff\xff" + plain[scan:],
        "motion jpeg": plain[:typical_tables] + plain[scan:],
        "4:1:1": made(SEQUENTIAL, (0x41, 0x11, 0x11), _TOGETHER),
        "unlike samplings": made(SEQUENTIAL, (0x23, 0x12, 0x31), _APART),
        "thirds": made(SEQUENTIAL, (0x13, 0x11, 0x11), _TOGETHER),
        "grey, sampled 2 x 2": made(SEQUENTIAL, (0x22,), _APART[:1]),
        "separate scans": made(SEQUENTIAL, (0x22, 0x11, 0x11), _APART, interval=5),
        "odd padding": made(SEQUENTIAL, (0x21, 0x11, 0x11), _TOGETHER, interval=2, quirky=True),
        "odd runs": made(PROGRESSIVE, (0x11,), _REFINED, interval=11, share=0.01, quirky=True),
        "largest coefficients": made(SEQUENTIAL, (0x22, 0x11, 0x11), _TOGETHER, largest=32767, share=0.9),
    }


def tiles(height=32, width=48):
    """A TIFF's JPEGTables, and abbreviated streams."""
    pixels = photo(4 * height, 3 * width)
    pieces = [piece for row in np.split(pixels, 4) for piece in np.split(row, 3, axis=1)]
    return saved(quality=85, streamtype=1), [saved(piece, quality=85, streamtype=2) for piece in pieces]
