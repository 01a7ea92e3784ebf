"""A plain decoder for JPEG payloads, written from docs/format/jpeg.md. It shares no code with the package."""

import zlib

import numpy as np

from tests.reference.container import Fields, packed_bytes
from tests.reference.entropy import Stream
from tests.reference.jpeg.frames import BUILTIN, PRIMER, find_frames
from tests.reference.jpeg.planes import read_stacks
from tests.reference.jpeg.scans import write_scan


def decode(payload):
    fields = Fields(payload)
    kind, checksum, sizes = fields.unsigned(1), fields.unsigned(4), (fields.number(), fields.number())
    plain = fields.chunk()
    plain = zlib.decompressobj(-15, PRIMER).decompress(plain) if kind & 4 else packed_bytes(plain, sum(sizes))
    streams = (Stream(fields.chunk()) for _ in range(fields.number()))
    described, remainder = Fields(plain[: sizes[0]]), Fields(plain[sizes[0] :])
    tables, blobs, coded = described.chunk(), [], []
    for _ in range(described.number()):
        blob, spans = bytearray(), {}
        for _ in range(described.number()):
            blob += remainder.take(described.number())
            size = described.number()
            spans[len(blob)] = size, described.chunk()
            blob += bytes(size)
        blob += remainder.take(described.number())
        blobs.append(blob)
        frames = find_frames(bytes(blob), tables, 0, len(blob))
        coded += [(frame, blob, spans) for frame in frames if all(scan.start in spans for scan in frame.scans)]
    arrays = {**np.load(BUILTIN / "common.npz"), **np.load(BUILTIN / f"{('fast', 'default', 'best')[kind & 3]}.npz")}
    read_stacks([frame for frame, _, _ in coded], streams, arrays, 2 ** (15, 16, 18)[kind & 3])
    for frame, blob, spans in coded:
        for scan in frame.scans:
            size, quirks = spans[scan.start]
            blob[scan.start : scan.start + size] = write_scan(frame, scan, quirks)[:size]
    assert zlib.crc32(b"".join(blobs)) == checksum
    return list(map(bytes, blobs))
