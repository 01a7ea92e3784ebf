"""Encoding JPEGs. Only what has been written back from its coefficients, and compared, is kept as coefficients."""

from collections.abc import Sequence

import numpy as np

from pcacodec.coders.jpeg.bands import encode_band
from pcacodec.coders.jpeg.huffman.reading import read_scan
from pcacodec.coders.jpeg.huffman.walk import plan_walk
from pcacodec.coders.jpeg.huffman.writing import write_scan
from pcacodec.coders.jpeg.markers import Frame, Tables, find_frames
from pcacodec.coders.jpeg.parameters import builtin_parameters
from pcacodec.coders.jpeg.payload import (
    MOST_BLOCKS,
    Payload,
    Skeleton,
    Span,
    checksum,
    first_tables,
    write_payload,
)
from pcacodec.coders.jpeg.stacks import Band, Place, stack_frames
from pcacodec.threads import map_in_threads

_BLOCKS_A_SCAN_BYTE = 16  # a DC takes at least a bit, so a frame with more blocks than this is mostly missing
_MOST_GROWTH = 256  # bytes. Coefficients that take so many more than their source, as noise can, are given up.
_LEAST_PROVEN = 7 / 8  # of the bytes read. The rest is paid for twice, and with more the frame would hardly shrink.


def encode_jpegs(
    blobs: Sequence[bytes], effort: str = "default", threads: int | None = None, tables: bytes = b""
) -> bytes:
    """Code any blobs so that they come back exactly. `tables` is a TIFF's JPEGTables, for abbreviated streams."""
    found, bands = take_apart(blobs, first_tables(tables), effort, threads)
    coded = map_in_threads(lambda band: encode_band(band, builtin_parameters(effort)), bands, threads)
    streams, crc = [stream for band in coded for stream in band], checksum(blobs)
    if sum(map(len, streams)) > _MOST_GROWTH + sum(span.size for skeleton in found for span in skeleton.spans):
        found, bands, streams = [Skeleton(blob, []) for blob in blobs], [], []
    blocks = sum(plane.blocks.size for band in bands for plane in band) // 64
    return write_payload(Payload(effort, crc, tables, found, streams), blocks)


def take_apart(
    blobs: Sequence[bytes], tables: Tables, effort: str, threads: int | None
) -> tuple[list[Skeleton], list[Band]]:
    """The skeleton of each blob, and the coefficients of all."""
    frames = _affordable([(index, frame) for index, blob in enumerate(blobs) for frame in find_frames(blob, tables)])
    while True:
        places, bands = stack_frames([frame for _, frame in frames], effort)
        jobs = [(blobs[index], frame, place) for (index, frame), place in zip(frames, places, strict=True)]
        proven = map_in_threads(lambda job: _read_and_prove(*job), jobs, threads)
        if all(proven):
            break
        frames = [each for each, spans in zip(frames, proven, strict=True) if spans]
    by_blob: list[list[Span]] = [[] for _ in blobs]
    for (index, _), spans in zip(frames, proven, strict=True):
        by_blob[index] += spans
    return [_hollow(blob, spans) for blob, spans in zip(blobs, by_blob, strict=True)], bands


def _affordable(frames: list[tuple[int, Frame]]) -> list[tuple[int, Frame]]:
    """Those whose size their data bears out, as far as there is room."""
    kept, room = [], MOST_BLOCKS
    for index, frame in frames:
        if frame.blocks <= min(room, _BLOCKS_A_SCAN_BYTE * sum(scan.end - scan.start for scan in frame.scans)):
            kept.append((index, frame))
            room -= frame.blocks
    return kept


def _read_and_prove(blob: bytes, frame: Frame, place: Place) -> list[Span]:
    """Read a frame's coefficients. Returns as much of each scan as they give back, or nothing if that is too little."""
    sources = [memoryview(blob)[scan.start : scan.end] for scan in frame.scans]
    walks = [plan_walk(frame, scan, place.origins) for scan in frame.scans]
    codes = [scan.codes for scan in frame.scans]
    reads = [read_scan(*each, place.coefficients) for each in zip(sources, walks, codes, strict=True)]
    spans = []
    for scan, source, walk, (quirks, _) in zip(frame.scans, sources, walks, reads, strict=True):
        written = np.frombuffer(write_scan(place.coefficients, walk, scan.codes, quirks, len(source)), np.uint8)
        size = int(np.append(written != np.frombuffer(source, np.uint8, len(written)), True).argmax())
        spans.append(Span(scan.start, size, quirks))
    return spans if sum(span.size for span in spans) > _LEAST_PROVEN * sum(size for _, size in reads) else []


def _hollow(blob: bytes, spans: list[Span]) -> Skeleton:
    data = bytearray(blob)
    for start, size, _ in spans:
        data[start : start + size] = bytes(size)
    return Skeleton(bytes(data), sorted(spans, key=lambda span: span.start))
