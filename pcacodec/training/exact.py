"""Training the exact coder: default predictors by least squares, the network by Adam, first tables by counting."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from pcacodec.coders.exact.encoder import encode_with, open_tile, write_header
from pcacodec.coders.exact.grid import LANES, SKEW, TAPS
from pcacodec.coders.exact.network import INPUTS, NETWORK_BITS
from pcacodec.coders.exact.parameters import Parameters, builtin_parameters
from pcacodec.coders.exact.predict import LOG_UNIT_INPUT, PREDICTOR_BITS, PREDICTOR_LIMIT
from pcacodec.coders.exact.samples import TRACE_ROWS
from pcacodec.coders.exact.search.fit import take_sample
from pcacodec.coders.exact.stream.numbers import ROWS
from pcacodec.kernels.adapting import TOKENS
from pcacodec.kernels.entropy import ROW, cumulative
from pcacodec.learn.network import Dense, Network, Relu, fit
from pcacodec.training.progress import Progress

Arrays = dict[str, np.ndarray]

_BIAS_ROWS = 16  # channels that may have biases of their own
_BATCH = 1024
_MOST_SAMPLES, _MOST_PLANES = 8_000_000, 2400  # of a collection, for each pass


class _Stage(NamedTuple):
    begins: float  # the share of the work that is done before it
    share: float  # of the examples and the steps
    least_gain: float  # on held-back pieces, or training ends with nothing


_TRACED, _STEPS = 1_500_000, 10_000
_STAGES = (_Stage(0.15, 0.2, 0.0), _Stage(0.35, 1.0, 0.003))


class Example(NamedTuple):
    samples: np.ndarray  # (H, W, C)
    bound: int
    guide: np.ndarray | None = None


class Findings(NamedTuple):
    """What coding some examples showed."""

    moments: np.ndarray  # (channels, TAPS + 1, TAPS + 1): summed over planes
    inputs: np.ndarray  # (n, INPUTS) int16
    channels: np.ndarray  # (n,)
    targets: np.ndarray  # (n, 2) float32: the linear prediction's error and the unit, both in steps
    tally: np.ndarray  # (ROWS, ROW)


def train_exact(
    crops: Sequence[np.ndarray], progress: Progress = lambda done: None, guides: Sequence[np.ndarray] = ()
) -> Arrays:
    """Arrays for the commonest kind among (H, W, C) crops, or none if they do not beat the built-in ones.

    With `guides`, one like each crop, they are for tiles that have a guide.
    """
    kinds = [(crop.shape[2], crop.itemsize) for crop in crops]
    kind = max(sorted(set(kinds)), key=kinds.count, default=(1, 1))
    rng = np.random.default_rng(0)
    pieces = [
        Example(crop[window], 0, guides[index][window] if guides else None)
        for index, crop in enumerate(crops)
        if kinds[index] == kind
        for window in _windows(*crop.shape)
    ]
    pieces = [pieces[i] for i in rng.permutation(len(pieces))[: _MOST_PLANES // kind[0]]]
    pieces = pieces[: np.searchsorted(np.cumsum([piece.samples.size for piece in pieces]), _MOST_SAMPLES)]
    held, used = pieces[: len(pieces) // 6 + 1], pieces[len(pieces) // 6 + 1 :]
    if not used:
        return {}
    builtin = builtin_parameters("guided-default" if guides else "default")
    examples = [piece._replace(bound=2 * kind[1] if i % 8 == 7 else 0) for i, piece in enumerate(used)]
    arrays = builtin.arrays | {"exact.kind": np.array(kind, np.int16)}

    def size(parameters: Parameters) -> int:
        return sum(len(encode_with(parameters, samples, 0, "default", guide=guide)[1]) for samples, _, guide in held)

    before, arrays = size(builtin), learn_predictors(arrays, examples, kind[0])
    for stage in _STAGES:
        progress(stage.begins)
        some = examples[: math.ceil(stage.share * len(examples))]
        traced, steps = int(stage.share * _TRACED), int(stage.share * _STEPS)
        arrays = learn_tables(learn_network(arrays, some, min(kind[0], _BIAS_ROWS), traced, steps, 0.004, rng), some)
        if size(Parameters(arrays)) >= (1 - stage.least_gain) * before:
            return {}
    return arrays | {"exact.tables": _coarse(arrays["exact.tables"])}


def _coarse(widths: np.ndarray) -> np.ndarray:
    """Tables that pack smaller: each width keeps three bits, and a row's widest takes up the difference."""
    unit = 2.0 ** np.maximum(np.frexp(widths)[1] - 3, 0)
    rounded = ((widths / unit).round() * unit).astype(np.int64)
    rounded[np.arange(len(widths)), widths.argmax(1)] += widths.sum(1) - rounded.sum(1)
    return np.where(rounded.min(1, keepdims=True) > 0, rounded, widths).astype(np.int16)


def _windows(height: int, width: int, channels: int) -> list[tuple[slice, ...]]:
    """Pieces of at most about half a million samples, so that one deep crop can be both learned from and held out."""
    side = max(48, math.isqrt(2**19 // channels))
    edges = (np.linspace(0, length, math.ceil(length / side) + 1).astype(int) for length in (height, width))
    return list(itertools.product(*([slice(*ends) for ends in itertools.pairwise(one)] for one in edges)))


def code_examples(arrays: Arrays, examples: Sequence[Example], channels: int = 0, traced: int = 0) -> Findings:
    """Code the examples. Gather moments for so many `channels`, and the network's inputs at about `traced` samples."""
    parameters = Parameters(arrays)
    moments, tally = np.zeros((channels, TAPS + 1, TAPS + 1)), np.zeros((ROWS, ROW), np.int64)
    spacing = sum(example.samples.size for example in examples) // max(traced, 1) + 1
    traces: list[tuple[np.ndarray, ...]]
    traces = [(np.empty((0, INPUTS), np.int16), np.empty(0, np.int16), np.empty((0, 2), np.float32))]
    for samples, bound, guide in examples:
        tile = open_tile(parameters, samples, bound, guide)
        height, width, depth = samples.shape
        for index in range(depth):
            header, view = write_header(tile, samples, index, "default"), tile.view
            if not header.has_plane:
                continue
            if channels:
                default, present = parameters.predictor(index), np.r_[: view.taps, -1]
                plane = take_sample(view, header.start, header.bound(bound), default, 4096, share=1).moments
                plane = plane[: len(present), : len(present)]
                moments[min(index, channels - 1)][np.ix_(present, present)] += plane * min(height * width, 4096)
            runs = (height * width // LANES + width + SKEW * height) // spacing + 1 if traced else 0
            trace = np.zeros((runs, TRACE_ROWS, LANES), np.int32)
            tile.code_plane(index, header, None, trace, spacing)
            rows = trace.transpose(0, 2, 1)[trace[:, -1] > 0]
            targets = rows[:, -3:-1].astype(np.float32) / (16 * (2 * header.bound(bound) + 1))
            traces.append((rows[:, :-3].copy().view(np.int16), np.full(len(rows), index, np.int16), targets))
        tally += tile.channel.tally
    inputs, indices, targets = map(np.concatenate, zip(*traces, strict=True))
    return Findings(moments, inputs, indices, targets, tally)


def learn_predictors(arrays: Arrays, examples: Sequence[Example], channels: int) -> Arrays:
    """Fit a default predictor to each of so many channels. The last also serves any that follow."""
    parameters, predictors = Parameters(arrays), []
    for index, moments in enumerate(code_examples(arrays, examples, channels=channels).moments):
        old = parameters.predictor(index)
        new = np.rint(_solve(moments, old / 2**PREDICTOR_BITS) * 2**PREDICTOR_BITS)
        predictors.append(new if np.abs(new).sum() < PREDICTOR_LIMIT else old)
    return arrays | {"exact.predictors": np.array(predictors, np.int16)}


def _solve(moments: np.ndarray, guess: np.ndarray) -> np.ndarray:
    """The best weights, drawn toward `guess` where the samples say little."""
    products = moments[:-1, :-1]
    ridge = np.diag(30 + 1e-5 * products.diagonal())
    return guess + np.linalg.solve(products + ridge, moments[:-1, -1] - products @ guess)


def learn_tables(arrays: Arrays, examples: Sequence[Example]) -> Arrays:
    """Recount the first tables. The old ones count for 32 numbers a row."""
    old = np.pad(arrays["exact.tables"], ((0, 0), (0, ROW - TOKENS)))
    weights = (code_examples(arrays, examples).tally << 10) + old
    return arrays | {"exact.tables": np.diff(cumulative(weights)).astype(np.int16)}


def learn_network(
    arrays: Arrays,
    examples: Sequence[Example],
    channels: int,
    traced: int,
    steps: int,
    rate: float,
    rng: np.random.Generator,
) -> Arrays:
    """Go on training the network, with first biases for each of so many channels."""
    seen = code_examples(arrays, examples, traced=traced)
    if len(seen.inputs) < 8 * _BATCH:
        return arrays
    weights = [arrays[f"exact.weights{layer}"] / 2**NETWORK_BITS for layer in range(3)]
    biases = arrays["exact.biases"][np.minimum(np.arange(channels), len(arrays["exact.biases"]) - 1)] / 64
    first, second, third = np.split(biases, np.cumsum([len(weights[1]), len(weights[2])]), axis=1)
    # The first biases are the weights of extra inputs, of which the one for the sample's channel is 1.
    layers = Dense(np.vstack([weights[0], first])), Dense(weights[1], second[0]), Dense(weights[2], third[0])
    steps = min(steps, 20 * len(seen.inputs) // _BATCH)
    network = Network(layers[0], Relu(), layers[1], Relu(), layers[2])
    fit(network, _batches(seen, channels, rng), code_length, steps=steps, rate=rate)
    shared = np.tile(np.concatenate([layer.parameters[1] for layer in layers[1:]]), (channels, 1))
    learned = {"exact.biases": _fixed(64 * np.hstack([layers[0].weights[INPUTS:], shared]), 32767)}
    for index, layer in enumerate(layers):
        learned[f"exact.weights{index}"] = _fixed(layer.weights[: len(weights[index])] * 2**NETWORK_BITS, 4095)
    return arrays | learned


def _fixed(numbers: np.ndarray, limit: int) -> np.ndarray:
    return np.rint(numbers).clip(-limit, limit).astype(np.int16)


def _batches(seen: Findings, channels: int, rng: np.random.Generator) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    order = rng.permutation(len(seen.inputs))
    inputs = np.hstack([seen.inputs, 64 * np.eye(channels, dtype=np.int16)[np.minimum(seen.channels, channels - 1)]])
    inputs, targets = (
        inputs[order],
        np.column_stack([seen.targets, seen.inputs[:, LOG_UNIT_INPUT] / np.float32(32)])[order],
    )
    while True:
        start = rng.integers(len(inputs) - _BATCH)
        yield inputs[start : start + _BATCH] * np.float32(1 / 64), targets[start : start + _BATCH]


def code_length(outputs: np.ndarray, targets: np.ndarray) -> tuple[float, np.ndarray]:
    """Nats a sample under a logistic distribution, whose tails are lifted as the adaptive tables lift them."""
    error, unit, log_unit = targets.T
    sharpness = np.exp2(-(log_unit + outputs[:, 1]).clip(-5, 14))
    miss = error - outputs[:, 0] * unit
    distance, likelihood = np.abs(miss), np.full_like(miss, 1e-12)
    by_mean = by_scale = np.zeros_like(miss)
    for share, narrowing in ((0.98, 1.0), (0.02, 0.25)):
        edges = (np.array([[0.5], [-0.5]], np.float32) - distance) * (sharpness * narrowing)
        below = 1 / (1 + np.exp(-edges.clip(-40, 40)))
        density = share * below * (1 - below)
        likelihood = likelihood + share * (below[0] - below[1])
        by_mean = by_mean + (density[0] - density[1]) * narrowing
        by_scale = by_scale + density[0] * edges[0] - density[1] * edges[1]
    gradient = np.column_stack([-by_mean * sharpness * unit * np.sign(miss), by_scale * np.float32(np.log(2))])
    gradient = (gradient / likelihood[:, None]).clip(-16, 16)
    return -float(np.log(likelihood).mean()), gradient / len(outputs)
