"""Train the exact coder's parameters for brisk planes, as the built-in ones were, on folders of 8-bit photos."""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.inputs import read_folder
from pcacodec.coders.exact.brisk import COARSER, HIDDEN, INPUTS, LOG_UNIT_INPUT, MOST_CHANNELS, OWN_INPUTS, TRACE_ROWS
from pcacodec.coders.exact.encoder import open_tile, write_header
from pcacodec.coders.exact.grid import LANES
from pcacodec.coders.exact.parameters import BriskParameters, builtin_parameters
from pcacodec.kernels.entropy import cumulative
from pcacodec.learn.network import Dense, Network, Relu, fit
from pcacodec.training.exact import Arrays, code_length
from tools import write_weights

_SIDE, _SPACING, _BATCH = 256, 5, 1024
_ROUNDS = ((0.1, 0.02), (0.45, 0.01), (0.45, 0.003))  # the share of the work, and the learning rate


def train_brisk(images: list[np.ndarray], steps: int = 50_000, crops: int = 1200) -> Arrays:
    """Train in rounds, because the networks' inputs include their own earlier errors."""
    rng, fast = np.random.default_rng(0), builtin_parameters("fast").arrays
    arrays = {name: fast[name] for name in ("exact.kind", "exact.tables")}
    arrays["exact.predictors"] = (fast["exact.predictors"] + (1 << COARSER - 1)) >> COARSER << COARSER
    layers = [(Dense.random(INPUTS, HIDDEN, rng), Dense.random(HIDDEN, 2, rng, 0.1)) for _ in range(MOST_CHANNELS)]
    for share, rate in _ROUNDS:
        traces, _ = _code(arrays | _fixed(layers), _crops(images, int(share * crops) + 1, rng))
        for (hidden, outputs), trace in zip(layers, traces, strict=True):
            network, batches = Network(hidden, Relu(), outputs), _batches(trace, rng)
            fit(network, batches, code_length, steps=int(share * steps), rate=rate, rotate=True)
    arrays |= _fixed(layers)
    tally = _code(arrays, _crops(images, crops // 3 + 1, rng))[1]
    widths = np.diff(cumulative((tally << 10) + np.pad(arrays["exact.tables"], ((0, 0), (0, 1)))))
    return arrays | {"exact.tables": widths.astype(np.int16)}


def _crops(images: list[np.ndarray], count: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    for index in rng.integers(len(images), size=count):
        y, x = (rng.integers(max(1, length - _SIDE)) for length in images[index].shape[:2])
        yield np.rot90(images[index][y : y + _SIDE, x : x + _SIDE, :MOST_CHANNELS], int(rng.integers(4)))


def _code(arrays: Arrays, crops: Iterator[np.ndarray]) -> tuple[list[np.ndarray], np.ndarray]:
    """For each plane, rows of what its network saw and should have said; and how often each token was used."""
    parameters, tally = BriskParameters(arrays), np.zeros(1, np.int64)
    traces: list[list[np.ndarray]] = [[] for _ in range(MOST_CHANNELS)]
    for crop in crops:
        tile = open_tile(parameters, crop, 0)
        for index in range(crop.shape[2]):
            plane, trace = tile.planes, np.zeros((_SIDE**2 // LANES // _SPACING, TRACE_ROWS, LANES), np.int16)
            tile.code_plane(index, write_header(tile, crop, index, "fast"), None, trace, _SPACING)
            traces[plane].append(trace.transpose(0, 2, 1)[trace[:, -1] > 0])
        tally = tally + tile.channel.tally
    return [np.concatenate(rows) for rows in traces], tally


def _batches(trace: np.ndarray, rng: np.random.Generator) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    trace = trace[rng.permutation(len(trace))]
    columns, scales = [INPUTS, INPUTS + 1, LOG_UNIT_INPUT], np.array([1 / 16, 1 / 16, 1 / 1024], np.float32)
    while True:
        rows = trace[(start := rng.integers(len(trace) - _BATCH)) : start + _BATCH]
        yield rows[:, :INPUTS] * np.float32(1 / 2048), rows[:, columns] * scales


def _fixed(layers: list[tuple[Dense, Dense]]) -> Arrays:
    """Every product rounds down, so a bias makes up half a unit for each. Scaling a unit keeps its weights in range."""
    hiddens, outputs = [], []
    for (hidden, output), products in zip(layers, (OWN_INPUTS, INPUTS - 2, INPUTS), strict=True):
        scale = np.minimum(3.99 / np.abs(hidden.weights).max(0), 1)
        hiddens.append(np.vstack([hidden.weights * scale * 8192, hidden.parameters[1] * scale * 256 + products / 2]))
        outputs.append(np.vstack([output.weights / scale[:, None] * 8192, output.parameters[1] * 256 + HIDDEN / 4]))
    arrays = {"exact.hidden": hiddens, "exact.outputs": outputs}
    return {name: np.rint(array).clip(-32767, 32767).astype(np.int16) for name, array in arrays.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    write_weights(parser, lambda args: train_brisk([image for folder in args.folders for image in read_folder(folder)]))


if __name__ == "__main__":
    main()
