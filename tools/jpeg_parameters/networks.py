"""Training the network for one kind of plane, on what the coder itself saw while it coded examples."""

from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np

from pcacodec.coders.jpeg.bands import encode_band
from pcacodec.coders.jpeg.blocks.evidence import CIRCUMSTANCES, GUIDE_SIZES
from pcacodec.coders.jpeg.blocks.network import GAINS, WEIGHT_BITS
from pcacodec.coders.jpeg.blocks.plane import TRACE_ROWS, TRACED_TARGETS, TRACED_TERMS
from pcacodec.coders.jpeg.blocks.workspace import LANES
from pcacodec.coders.jpeg.parameters import KINDS, JpegParameters
from pcacodec.coders.jpeg.stacks import Band
from pcacodec.learn.network import Network, NetworkLayer, Relu, fit
from tools.jpeg_parameters.distribution import code_length

Arrays = dict[str, np.ndarray]
Samples = list[tuple[np.ndarray, np.ndarray]]  # for each index: int16 inputs, and targets without their weight

_BATCH = 64  # for each index
BANDS, TURNS = 240, 20  # a round traces so many turns of each plane of so many bands
_WHITENED = 2000  # samples of each index, from which the whitening is found
_ROUND = 2500  # steps
_OWN = np.float32(0.3)  # an index's own weights learn more slowly than the shared ones


class ByIndex(NetworkLayer):
    """A dense layer on (64, batch, inputs). Each index has its own biases and, if `varied`, its own weights."""

    def __init__(self, inputs: int, units: int, varied: bool, gain: float, rng: np.random.Generator) -> None:
        self.shared = rng.normal(0, gain / inputs**0.5, (inputs, units)).astype(np.float32)
        self.bias, self._biases = np.zeros(units, np.float32), np.zeros((64, 1, units), np.float32)
        self._own = [np.zeros((64, inputs, units), np.float32)] * varied
        self.parameters = [self.shared, self.bias, self._biases, *self._own]

    def affine(self) -> tuple[np.ndarray, np.ndarray]:
        return self.shared + _OWN * self._own[0] if self._own else self.shared[None], self.bias + _OWN * self._biases

    def forward(self, inputs: np.ndarray) -> np.ndarray:
        self._inputs, (self._weights, biases) = inputs, self.affine()
        outputs = inputs @ self._weights
        outputs += biases
        return outputs

    def backward_to_parameters(self, gradient: np.ndarray) -> None:
        weights, biases = self._inputs.swapaxes(1, 2) @ gradient, np.ones((1, _BATCH), np.float32) @ gradient
        self.gradients = [weights.sum(0), biases.sum((0, 1)), biases, weights][: len(self.parameters)]

    def backward(self, gradient: np.ndarray) -> np.ndarray:
        self.backward_to_parameters(gradient)
        return gradient @ self._weights.swapaxes(1, 2)


class Pupil:
    """A network in floats. It sees its inputs whitened, which is folded into the first layer's integers."""

    def __init__(self, kind: str, design: Arrays, hidden: tuple[int, ...], rng: np.random.Generator) -> None:
        cues, filters = len(design[f"{kind}.cues"]), design[f"{kind}.filters"].shape[1]
        self.kind, self._rng, self._terms = kind, rng, 2 + cues + filters
        self._inputs = int(design["sizes"]) + GUIDE_SIZES * KINDS.index(kind) + CIRCUMSTANCES + 2 * cues
        widths = pairwise((self._inputs, *hidden))
        self._layers = [ByIndex(*pair, layer == 0, 1, rng) for layer, pair in enumerate(widths)]
        self._layers.append(ByIndex(hidden[-1], GAINS + self._terms, True, 0.05, rng))
        self._layers[-1].bias[GAINS:] = [1, 1] + [0.2] * cues + [0] * filters
        self._centres = np.zeros((64, 1, self._inputs), np.float32)
        self._whitening = np.eye(self._inputs, dtype=np.float32)

    def arrays(self) -> Arrays:
        arrays = {}
        for number, layer in enumerate(self._layers):
            weights, biases = layer.affine()
            if number == 0:
                weights = self._whitening @ weights
            weights = np.rint(weights * 2 ** (WEIGHT_BITS - 2)) * 4  # coarser weights pack smaller
            if number == 0:
                biases = biases - self._centres @ weights / 2**WEIGHT_BITS
            arrays[f"{self.kind}.weights{number}"] = np.ascontiguousarray(weights.swapaxes(1, 2), np.int16)
            arrays[f"{self.kind}.biases{number}"] = np.rint(256 * biases[:, 0]).astype(np.int16)
        return arrays

    def train(self, others: Arrays, draw: Callable[[], Band], steps: int, rate: float) -> list[float]:
        samples = self._observe(others, draw)
        inputs = np.stack([rows[self._rng.integers(len(rows), size=_WHITENED)] for rows, _ in samples]) / 256
        self._centres = inputs.mean(1, keepdims=True).astype(np.float32)
        variances, axes = np.linalg.eigh(np.cov((inputs - self._centres).reshape(-1, self._inputs).T))
        self._whitening = (axes / np.sqrt(variances + 0.01) @ axes.T).astype(np.float32)
        network = Network(*[part for layer in self._layers for part in (layer, Relu())][:-1])
        return fit(network, self._batches(others, draw), code_length, steps=steps, rate=rate, rotate=True)

    def _batches(self, others: Arrays, draw: Callable[[], Band]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Examples are coded afresh each round, because the inputs include the network's own earlier misses."""
        while True:
            samples = self._observe(others, draw)
            counts = np.array([len(rows) for rows, _ in samples])
            starts, weights = counts.cumsum() - counts, np.repeat(counts / counts.mean(), counts).astype(np.float32)
            inputs, targets = map(np.concatenate, zip(*samples, strict=True))
            targets = np.column_stack([targets, weights])
            for _ in range(_ROUND):
                chosen = starts[:, None] + self._rng.integers(counts[:, None], size=(64, _BATCH))
                centred = inputs.take(chosen, 0) * np.float32(1 / 256) - self._centres
                yield centred @ self._whitening, targets.take(chosen, 0)

    def _observe(self, others: Arrays, draw: Callable[[], Band]) -> Samples:
        parameters, first, traces = JpegParameters(others | self.arrays()), self.kind == KINDS[0], []
        wanted = np.r_[: self._inputs // 2, TRACED_TERMS : TRACED_TERMS + self._terms, TRACED_TARGETS:TRACE_ROWS]
        for _ in range(BANDS):
            band = draw()[: 1 if first else None]
            turns = [TURNS * (first or index > 0) for index in range(len(band))]
            rooms = [np.zeros((count, 64, TRACE_ROWS, LANES), np.int32) for count in turns]
            encode_band(band, parameters, rooms)
            traces += [room[:, :, wanted] for room in rooms]
        return [self._samples(np.concatenate([trace[:, index] for trace in traces])) for index in range(64)]

    def _samples(self, trace: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rows = trace.swapaxes(1, 2)[trace[:, -1] > 0]
        targets = rows[:, self._inputs // 2 : -1].astype(np.float32)
        targets[:, :-1] /= 16 * rows[:, -1:]
        targets[:, -1] /= 64
        return np.ascontiguousarray(rows[:, : self._inputs // 2]).view(np.int16), targets
