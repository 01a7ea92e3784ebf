"""Trains an adviser: from a block's inputs, how the odds of the bank's tables should change."""

from collections.abc import Iterator, Sequence

import numpy as np

from pcacodec.coders.adaptive.model import advisers
from pcacodec.coders.adaptive.model.advisers import ADVICE, LOG_BITS, WEIGHT_BITS, Adviser
from pcacodec.coders.adaptive.model.bank import NETWORK_ROW, SHORT_ROW
from pcacodec.coders.adaptive.model.layout import SHAPES
from pcacodec.kernels.entropy import ROW
from pcacodec.learn.network import Network, NetworkLayer, Relu, fit
from tools.photo_model.second.lessons import UNCODED, Lessons

_ONE = 1 << LOG_BITS
_OCTAVES_A_NAT = 1 / np.log(2)
_STARTS = np.array([advisers.ON_SPLIT, advisers.ON_GUIDED, advisers.ON_LAST, advisers.ON_NETWORK])
_LENGTHS = np.array([SHORT_ROW, SHORT_ROW, ROW, NETWORK_ROW])
_TOPIC_OF_OUTPUT = np.arange(len(_LENGTHS)).repeat(_LENGTHS)
_IS_OF_TOPIC = np.eye(len(_LENGTHS), dtype=np.float32)[_TOPIC_OF_OUTPUT]
_BATCH = 4096


class _ByShape(NetworkLayer):
    """A layer with biases for each shape, and weights for each or for all. `parts` says which rows have each shape."""

    parts: Sequence[slice] = ()

    def __init__(self, weights: np.ndarray) -> None:
        self.weights = weights.astype(np.float32)
        self.biases = np.zeros((len(SHAPES), weights.shape[-1]), np.float32)
        self.parameters = [self.biases.ravel(), *self.weights]

    def _groups(self) -> Iterator[tuple[slice, np.ndarray]]:
        return zip(self.parts if len(self.weights) > 1 else [slice(None)], self.weights, strict=True)

    def forward(self, inputs: np.ndarray) -> np.ndarray:
        self._inputs = inputs
        outputs = np.vstack([inputs[rows] @ weights for rows, weights in self._groups()])
        for rows, biases in zip(self.parts, self.biases, strict=True):
            outputs[rows] += biases
        return outputs

    def backward_to_parameters(self, gradient: np.ndarray) -> None:
        ones = np.ones(len(gradient), np.float32)
        by_bias = np.concatenate([ones[rows] @ gradient[rows] for rows in self.parts])
        self.gradients = [by_bias, *(self._inputs[rows].T @ gradient[rows] for rows, _ in self._groups())]

    def backward(self, gradient: np.ndarray) -> np.ndarray:
        self.backward_to_parameters(gradient)
        return np.vstack([gradient[rows] @ weights.T for rows, weights in self._groups()])


class Student:
    """An adviser in floats, for a bank with these rows. It takes its inputs less their means."""

    def __init__(self, rows: np.ndarray, lessons: Lessons, units: tuple[int, int], rng: np.random.Generator) -> None:
        self._odds = np.diff(rows.astype(np.float32), append=0).clip(0)
        self._means = lessons.inputs.mean(0).astype(np.float32)
        sizes = ((len(self._means), units[0]), units)
        self._layers = [_ByShape(rng.normal(0, size[0] ** -0.5, (1, *size))) for size in sizes]
        self._layers.append(_ByShape(np.zeros((len(SHAPES), units[1], ADVICE))))
        self._network = Network(self._layers[0], Relu(), self._layers[1], Relu(), self._layers[2])

    def learn(self, lessons: Lessons, steps: int, rate: float, rng: np.random.Generator) -> None:
        batches = (self._batch(lessons, rng.integers(len(lessons.shapes), size=_BATCH)) for _ in range(steps))
        fit(self._network, batches, self._loss, steps=steps, rate=rate, rotate=True)

    def _batch(self, lessons: Lessons, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        chosen = chosen[lessons.shapes[chosen].argsort(kind="stable")]
        bounds = np.searchsorted(lessons.shapes[chosen], np.arange(len(SHAPES) + 1))
        for layer in self._layers:
            layer.parts = list(map(slice, bounds[:-1], bounds[1:]))
        inputs = (lessons.inputs.take(chosen, 0) - self._means) * np.float32(1 / _ONE)
        return inputs, lessons.entries.take(chosen, 0)

    def _loss(self, advice: np.ndarray, entries: np.ndarray) -> tuple[float, np.ndarray]:
        """Nats a block, for all of its tokens."""
        is_coded = entries != UNCODED
        rows, tokens = np.divmod(entries * is_coded, _LENGTHS)
        odds = np.hstack(
            [self._odds.reshape(-1, length).take(rows[:, topic], 0) for topic, length in enumerate(_LENGTHS)]
        )
        odds *= np.exp(advice.clip(-20, 20))
        odds *= (is_coded / (odds @ _IS_OF_TOPIC)).astype(np.float32) @ _IS_OF_TOPIC.T
        came = np.nonzero(is_coded)[0], (tokens + _STARTS)[is_coded]
        loss = -float(np.log(odds[came]).sum()) / len(odds)
        odds[came] -= 1
        return loss, odds * np.float32(1 / len(odds))

    def adviser(self, boldness: float = 1.0) -> Adviser:
        """With its advice multiplied by `boldness`."""
        arrays: list[np.ndarray] = []
        for layer, unit in zip(self._layers, (1, 1, boldness * _OCTAVES_A_NAT), strict=True):
            weights, biases = (
                _stored(layer.weights.swapaxes(1, 2) * unit * (1 << WEIGHT_BITS)),
                layer.biases * unit * _ONE,
            )
            if not arrays:
                biases -= weights[0] @ self._means / (1 << WEIGHT_BITS)
            arrays += [weights if len(weights) > 1 else weights[0], _stored(biases)]
        return Adviser._make(arrays)


def _stored(values: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(values.round().clip(-32767, 32767), np.int16)
