"""Coding a band: its planes one after another, in the same few streams."""

from collections.abc import Iterator, Sequence

import numpy as np

from pcacodec.coders.jpeg.blocks.guides import as_guide
from pcacodec.coders.jpeg.blocks.neighbours import new_line
from pcacodec.coders.jpeg.blocks.plane import TRACE_ROWS, code_plane
from pcacodec.coders.jpeg.blocks.symbols import STREAMS, Streams, first_reach_counts
from pcacodec.coders.jpeg.blocks.workspace import LANES, WORKSPACE
from pcacodec.coders.jpeg.parameters import JpegParameters
from pcacodec.coders.jpeg.stacks import Band, BlockPlane
from pcacodec.kernels.entropy import open_stream, pack
from pcacodec.kernels.jit import kernel
from pcacodec.kernels.records import allocate

_NO_TRACES = (np.empty((0, 64, TRACE_ROWS, LANES), np.int32),) * 4


def encode_band(band: Band, parameters: JpegParameters, traces: Sequence[np.ndarray] = _NO_TRACES) -> list[bytes]:
    """The band's STREAMS streams. Training passes a trace for each plane."""
    room = sum(_most_symbols(*plane.blocks.shape[:2]) for plane in band)
    symbols, cursors = np.empty(STREAMS * room, np.int64), np.zeros((STREAMS, 3), np.int64)
    cursors[:, 1] = starts = np.arange(STREAMS) * room
    streams = Streams(True, cursors, symbols, np.empty(0, np.uint8), parameters.starts, parameters.slopes)
    _code_planes(streams, band, parameters, traces)
    return [pack(symbols[start:stop]).tobytes() for start, stop in zip(starts, cursors[:, 1], strict=True)]


def _most_symbols(rows: int, columns: int) -> int:
    """Of a plane, in one stream: its rows of coefficients, and a reach for each turn."""
    return -(-rows // STREAMS) * (65 * columns + 2 * LANES)


def decode_band(packed: Sequence[bytes], band: Band, parameters: JpegParameters) -> None:
    """Fill the band's zeros. Any STREAMS streams give coefficients."""
    data, cursors, start = np.frombuffer(bytearray().join(packed), np.uint8), [], 0
    for size in map(len, packed):
        state, position = _open(data[start : start + size])
        cursors.append((state, start + position, start := start + size))
    tables = parameters.starts, parameters.slopes
    streams = Streams(False, np.array(cursors, np.int64), np.empty(0, np.int64), data, *tables)
    _code_planes(streams, band, parameters, _NO_TRACES)


@kernel
def _open(data: np.ndarray) -> tuple[int, int]:
    return open_stream(data)


def with_guides(band: Band) -> Iterator[tuple[BlockPlane, BlockPlane, BlockPlane]]:
    """Each plane, the first one and the one before. The second plane's second guide is blank."""
    first = band[0]
    for index, plane in enumerate(band):
        if first.blocks.shape != plane.blocks.shape:
            first = as_guide(band[0], plane)
        yield plane, first, as_guide(band[index - 1], plane) if index > 1 else plane._replace(steps=0 * plane.steps)


def _code_planes(streams: Streams, band: Band, parameters: JpegParameters, traces: Sequence[np.ndarray]) -> None:
    for index, planes in enumerate(with_guides(band)):
        workspace = allocate(WORKSPACE)
        workspace["reach_counts"] = first_reach_counts()
        code_plane(workspace, streams, planes, parameters.predictor(index), new_line(planes[0]), traces[index])
