"""Coding a band: its planes one after another, in one stream."""

from collections.abc import Sequence

import numpy as np

from pcacodec.coders.jpeg.blocks.guides import as_guide
from pcacodec.coders.jpeg.blocks.neighbours import new_line
from pcacodec.coders.jpeg.blocks.plane import TRACE_ROWS, code_plane
from pcacodec.coders.jpeg.blocks.symbols import Stream, first_reach_counts
from pcacodec.coders.jpeg.blocks.workspace import LANES, WORKSPACE
from pcacodec.coders.jpeg.parameters import JpegParameters
from pcacodec.coders.jpeg.stacks import Band
from pcacodec.kernels.entropy import open_stream, pack
from pcacodec.kernels.jit import kernel
from pcacodec.kernels.records import allocate

_NO_TRACES = (np.empty((0, 64, TRACE_ROWS, LANES), np.int32),) * 4


def encode_band(band: Band, parameters: JpegParameters, traces: Sequence[np.ndarray] = _NO_TRACES) -> bytes:
    """Training passes a trace for each plane."""
    # A symbol for each coefficient and, at most, LANES turns for each block. Untouched pages take no memory.
    symbols = np.empty(sum(plane.blocks.size // 64 * (64 + LANES) for plane in band), np.int64)
    stream = Stream(True, np.zeros(2, np.int64), symbols, np.empty(0, np.uint8), parameters.starts, parameters.slopes)
    _code_planes(stream, band, parameters, traces)
    return pack(symbols[: stream.cursor[1]]).tobytes()


def decode_band(payload: bytes, band: Band, parameters: JpegParameters) -> None:
    """Fill the band's zeros. Any payload gives coefficients."""
    data = np.frombuffer(payload, np.uint8).copy()
    cursor = np.array(_open(data), np.int64)
    stream = Stream(False, cursor, np.empty(0, np.int64), data, parameters.starts, parameters.slopes)
    _code_planes(stream, band, parameters, _NO_TRACES)


@kernel
def _open(data: np.ndarray) -> tuple[int, int]:
    return open_stream(data)


def _code_planes(stream: Stream, band: Band, parameters: JpegParameters, traces: Sequence[np.ndarray]) -> None:
    first = band[0]
    for index, plane in enumerate(band):
        if first.blocks.shape != plane.blocks.shape:
            first = as_guide(band[0], plane)
        previous = as_guide(band[index - 1], plane) if index > 1 else plane._replace(steps=0 * plane.steps)
        workspace = allocate(WORKSPACE)
        workspace["reach_counts"] = first_reach_counts()
        planes = plane, first, previous
        code_plane(workspace, stream, planes, parameters.predictor(index), new_line(plane), traces[index])
