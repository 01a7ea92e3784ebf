"""What a payload begins with if its layer is for viewing: how its steps vary, and its hems."""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from pcacodec.coders.adaptive.decode.canvas import REGION_SIDE
from pcacodec.coders.adaptive.decode.steps import COARSEST, Steps
from pcacodec.coders.adaptive.viewing.hems import HEMMED_PLANES, knot_count
from pcacodec.format.fields import Reader, chunk
from pcacodec.kernels.runs import read_runs, write_runs
from pcacodec.layers.viewing import Viewing


class Preface(NamedTuple):
    steps: Steps | None = None
    hems: Sequence[np.ndarray] = ()  # the knots of each of the first planes


def write_preface(preface: Preface) -> bytes:
    tilts, runs = b"", list(preface.hems)
    if preface.steps:
        tilts, grid = bytes(preface.steps.tilts), preface.steps.coarseness.tolist()
        runs.insert(0, np.array([row[column] - guess for row, column, guess in _guesses(grid)]))
    return tilts + chunk(write_runs(runs)) if runs else b""


def read_preface(payload: bytes, shape: tuple[int, ...], viewing: Viewing) -> tuple[Preface, bytes]:
    """With the rest of the payload."""
    if not viewing:
        return Preface(), payload
    (height, width, channels), reader = shape, Reader(payload)
    knots = knot_count(height, width, viewing)
    lengths = [knots] * min(channels, HEMMED_PLANES) if knots else []
    if Viewing.EYE not in viewing:
        return Preface(None, read_runs(reader.chunk(), lengths)), reader.rest()
    tilts = reader.byte(), reader.byte()
    grid = [[0] * -(-width // REGION_SIDE) for _ in range(0, height, REGION_SIDE)]
    misses, *hems = read_runs(reader.chunk(), [len(grid) * len(grid[0]), *lengths])
    for (row, column, guess), miss in zip(_guesses(grid), misses.tolist(), strict=True):
        row[column] = (guess + miss) & COARSEST
    return Preface(Steps(tilts, np.array(grid, np.uint8)), hems), reader.rest()


def _guesses(grid: list[list[int]]) -> Iterator[tuple[list[int], int, int]]:
    """Each region's row and column, and the mean of those left of it and above it, as they are when it is reached."""
    for above, row in itertools.pairwise([[], *grid]):
        for column in range(len(row)):
            left = row[column - 1] if column else above[0] if above else 0
            yield row, column, (left + above[column]) >> 1 if above else left
