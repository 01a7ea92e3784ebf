"""What the exact coder has learned: default predictors, a network and first tables, built in or from a model."""

import functools
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from pcacodec.coders.exact import brisk
from pcacodec.coders.exact.grid import TAPS
from pcacodec.coders.exact.network import FAN_OUT, INPUTS, NETWORK_BITS, NETWORK_LIMIT, WIDEST, Layers, pack_weights
from pcacodec.coders.exact.predict import PREDICTOR_LIMIT, with_bases
from pcacodec.coders.exact.stream.numbers import ROWS
from pcacodec.kernels.adapting import TOKENS, first_counts
from pcacodec.kernels.entropy import TOTAL
from pcacodec.model import Model
from pcacodec.model.arrays import ANY_LENGTH, checked, require

# A payload's first byte holds an index into SOURCES, and flags.
SOURCE_BITS, IS_DEALT, HAS_FAVOURS = 15, 16, 32
SOURCES = ("fast", "default", "best", "trained", "guided-fast", "guided-default", "guided-best", "brisk")
_HIDDEN_WIDTHS = range(8, WIDEST + 1, 8)


class Parameters:
    """The "exact.*" arrays, validated and packed for the kernels."""

    def __init__(self, arrays: Mapping[str, np.ndarray]) -> None:
        self.arrays = {name: array for name, array in arrays.items() if name.startswith("exact.")}
        self.kind = tuple(self._array("kind", 2).tolist())  # channels and bytes a sample of the images it suits
        self._predictors = self._array("predictors", ANY_LENGTH, TAPS)
        require(np.abs(self._predictors).sum(1).max() <= PREDICTOR_LIMIT, "its exact.predictors are too large")
        widths = self._array("tables", ROWS, TOKENS)
        require(widths.min() > 0 and (widths.sum(1) == TOTAL).all(), "its exact.tables do not add up")
        self.starts = np.pad(widths.cumsum(1), ((0, 0), (1, 0))).astype(np.uint16)
        self.counts = first_counts(self.starts)
        self._layers = self._pack_network()
        self._defaults: dict[tuple[int, int], np.ndarray] = {}

    def predictor(self, channel: int) -> np.ndarray:
        return self._predictors[min(channel, len(self._predictors) - 1)]

    def pack_predictor(self, weights: np.ndarray) -> np.ndarray:
        return with_bases(weights)

    def packed_default(self, channel: int, taps: int) -> np.ndarray:
        if (key := (min(channel, len(self._predictors) - 1), taps)) not in self._defaults:
            self._defaults[key] = self.pack_predictor(self.predictor(channel)[:taps])
        return self._defaults[key]

    def layers(self, channel: int) -> Layers:
        return self._layers[min(channel, len(self._layers) - 1)]

    def _array(self, name: str, *shape: int | range) -> np.ndarray:
        """An int16 array as int32."""
        return np.array(checked(self.arrays, f"exact.{name}", "i2", *shape), np.int32, order="C")

    def _pack_network(self) -> list[Layers]:
        """One network for each row of the biases. They share their weights."""
        widths, packed = [INPUTS], []
        for layer in range(3):
            weights = self._array(f"weights{layer}", widths[-1], FAN_OUT if layer == 2 else _HIDDEN_WIDTHS)
            require(np.abs(weights).sum(0).max() <= NETWORK_LIMIT, f"its exact.weights{layer} are too large")
            widths.append(weights.shape[1])
            packed.append(pack_weights(weights))
        pairs, biases = np.concatenate(packed), self._array("biases", ANY_LENGTH, sum(widths[1:]))
        return [Layers(np.array(widths), pairs, row) for row in (2 * biases + 1) << (NETWORK_BITS - 1)]


class BriskParameters(Parameters):
    """Those of brisk planes, which have a network for each count of planes before."""

    def pack_predictor(self, weights: np.ndarray) -> np.ndarray:
        return brisk.pack_predictor(weights)

    def _pack_network(self) -> list[Layers]:
        hidden, outputs = self.arrays["exact.hidden"], self.arrays["exact.outputs"]
        self.networks = [brisk.pack_network(*layers) for layers in zip(hidden, outputs, strict=True)]
        return []


@functools.cache
def builtin_parameters(source: str) -> Parameters:
    with np.load(Path(__file__).with_name("builtin") / f"{source}.npz") as arrays:
        return BriskParameters(arrays) if source == "brisk" else Parameters(arrays)


def trained_parameters(model: Model | None) -> Parameters | None:
    return None if model is None else model.derived(_unpack)


def _unpack(model: Model) -> Parameters | None:
    return Parameters(model.arrays) if any(name.startswith("exact.") for name in model.arrays) else None
