"""Decoding JPEGs."""

from pcacodec.coders.jpeg.bands import decode_band
from pcacodec.coders.jpeg.blocks.symbols import STREAMS
from pcacodec.coders.jpeg.huffman.walk import plan_walk
from pcacodec.coders.jpeg.huffman.writing import write_scan
from pcacodec.coders.jpeg.markers import Frame, Scan, find_frames
from pcacodec.coders.jpeg.parameters import builtin_parameters
from pcacodec.coders.jpeg.payload import (
    BLOCKS_A_BYTE,
    MAX_BYTES,
    MOST_BLOCKS,
    Span,
    checksum,
    first_tables,
    read_payload,
)
from pcacodec.coders.jpeg.stacks import Place, stack_frames
from pcacodec.format.fields import damaged
from pcacodec.threads import map_in_threads


def decode_jpegs(payload: bytes, threads: int | None = None, max_bytes: int = MAX_BYTES) -> list[bytes]:
    """The blobs. Any payload gives them or DamagedFileError, or LimitError if it claims more than `max_bytes`."""
    effort, crc, tables, skeletons, streams = read_payload(payload, max_bytes)
    first, spans = first_tables(tables), [{span.start: span for span in skeleton.spans} for skeleton in skeletons]
    frames = [
        (index, frame)
        for index, skeleton in enumerate(skeletons)
        for frame in find_frames(skeleton.data, first)
        if all(scan.start in spans[index] for scan in frame.scans)
    ]
    if sum(frame.blocks for _, frame in frames) > min(MOST_BLOCKS, BLOCKS_A_BYTE * len(payload)):
        raise damaged("its JPEG data claims more blocks than it can hold")
    places, bands = stack_frames([frame for _, frame in frames], effort)
    if STREAMS * len(bands) != len(streams):
        raise damaged("its JPEG data has the wrong number of bands")
    jobs = [(streams[STREAMS * index : STREAMS * (index + 1)], band) for index, band in enumerate(bands)]
    map_in_threads(lambda job: decode_band(*job, builtin_parameters(effort)), jobs, threads)
    buffers = [bytearray(skeleton.data) for skeleton in skeletons]
    scans = [
        (buffers[index], spans[index][scan.start], frame, scan, place)
        for (index, frame), place in zip(frames, places, strict=True)
        for scan in frame.scans
    ]
    map_in_threads(lambda job: _fill_span(*job), scans, threads)
    blobs = list(map(bytes, buffers))
    if checksum(blobs) != crc:
        raise damaged("its JPEG data does not match its checksum")
    return blobs


def _fill_span(blob: bytearray, span: Span, frame: Frame, scan: Scan, place: Place) -> None:
    walk = plan_walk(frame, scan, place.origins)
    written = write_scan(place.coefficients, walk, scan.codes, span.quirks, span.size)
    blob[span.start : span.start + len(written)] = written
