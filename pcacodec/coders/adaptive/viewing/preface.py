"""What a payload begins with if its layer is for viewing: how its steps vary, and its hems."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pcacodec.coders.adaptive.decode.canvas import REGION_SIDE
from pcacodec.coders.adaptive.decode.steps import COARSEST, Steps
from pcacodec.coders.adaptive.viewing.hems import HEMMED_PLANES, knot_count
from pcacodec.format.fields import Reader, chunk
from pcacodec.kernels.jit import kernel
from pcacodec.kernels.runs import read_runs, write_runs
from pcacodec.kernels.vector import at, store, wide
from pcacodec.layers.viewing import Viewing


class Preface(NamedTuple):
    steps: Steps | None = None
    hems: Sequence[np.ndarray] = ()  # the knots of each of the first planes


NO_PREFACE = Preface()


def write_preface(preface: Preface) -> bytes:
    tilts, runs = b"", list(preface.hems)
    if preface.steps:
        tilts, coarseness = bytes(preface.steps.tilts), preface.steps.coarseness
        runs.insert(0, misses := np.empty(coarseness.size, np.int64))
        _code_regions(coarseness, misses, True)
    return tilts + chunk(write_runs(runs)) if runs else b""


def read_preface(payload: bytes, shape: tuple[int, ...], viewing: Viewing) -> tuple[Preface, bytes]:
    """With the rest of the payload. A layer that is not for viewing has none."""
    (height, width, channels), reader = shape, Reader(payload)
    knots = knot_count(height, width, viewing)
    lengths = [knots] * min(channels, HEMMED_PLANES) if knots else []
    if Viewing.EYE not in viewing:
        return Preface(None, read_runs(reader.chunk(), lengths)), reader.rest()
    tilts = reader.byte(), reader.byte()
    coarseness = np.empty((-(-height // REGION_SIDE), -(-width // REGION_SIDE)), np.uint8)
    misses, *hems = read_runs(reader.chunk(), [coarseness.size, *lengths])
    _code_regions(coarseness, misses, False)
    return Preface(Steps(tilts, coarseness), hems), reader.rest()


@kernel
def _code_regions(coarseness: np.ndarray, misses: np.ndarray, writing: bool) -> None:
    """Fill one from the other. A region's guess is the mean of those left of it and above it."""
    columns = coarseness.shape[1]
    for region in range(coarseness.size):
        above = wide(at(coarseness, region - columns)) if region >= columns else 0
        left = wide(at(coarseness, region - 1)) if region % columns else above
        guess = (left + above) >> 1 if region >= columns else left
        if writing:
            store(misses, region, at(coarseness, region) - guess)
        else:
            store(coarseness, region, (guess + at(misses, region)) & COARSEST)
