"""Trains the restoring filter: a denoising auto-associator, from decoded patches to their errors."""

from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pcacodec.coders.adaptive.filters.convolve import WEIGHT_BITS
from pcacodec.coders.adaptive.filters.restore import ERROR_BITS, ONE
from pcacodec.learn.network import Dense, Network, Relu, fit, squared_error
from tools.photo_model.watch import Patches

Layers = list[tuple[np.ndarray, np.ndarray]]  # as `restore.read_layers` gives them

_BATCH_PATCHES = 3200
_WINDOW = 20


def _neighbourhoods(images: np.ndarray, side: int) -> np.ndarray:
    """(count, rows, columns, side * side * depth), with zeros outside."""
    if side == 1:
        return images
    count, rows, columns, depth = images.shape
    padded = np.zeros((count, rows + 2, (columns + 2) * depth), np.float32)
    padded[:, 1:-1, depth:-depth] = images.reshape(count, rows, -1)
    return sliding_window_view(padded, (3, 3 * depth), (1, 2))[:, :, ::depth].reshape(count, rows, columns, -1)


class _Convolution(Dense):
    def __init__(self, weights: np.ndarray, bias: np.ndarray) -> None:
        self._side = weights.shape[1]
        super().__init__(weights.reshape(len(weights), -1).T.copy(), bias)

    def forward(self, inputs: np.ndarray) -> np.ndarray:
        return super().forward(_neighbourhoods(inputs, self._side))

    def backward(self, gradient: np.ndarray) -> np.ndarray:
        self.backward_to_parameters(gradient)
        turned = self.weights.reshape(self._side**2, -1, len(self.parameters[1]))[::-1].swapaxes(1, 2)
        windows = _neighbourhoods(gradient, self._side)
        return (windows.reshape(-1, windows.shape[-1]) @ turned.reshape(windows.shape[-1], -1)).reshape(
            *gradient.shape[:-1], -1
        )


def stored_layer(weights: np.ndarray, biases: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The half that is added to each bias makes the filter's shift round to nearest."""
    stored = (weights * 2**WEIGHT_BITS).round().clip(-32767, 32767).astype(np.int16)
    return stored, ((biases * ONE + 0.5) * 2**WEIGHT_BITS).round().astype(np.int32)


def fit_filter(layers: Layers, patches: list[Patches], steps: int, rate: float, rng: np.random.Generator) -> Layers:
    outputs = patches[0].errors.shape[-1]
    floats = [(weights / 2**WEIGHT_BITS, (biases / 2**WEIGHT_BITS - 0.5) / ONE) for weights, biases in layers]
    last = _Convolution(floats[-1][0][:outputs], floats[-1][1][:outputs])
    convolutions = [*(_Convolution(*layer) for layer in floats[:-1]), last]
    stack = [layer for convolution in convolutions for layer in (convolution, Relu())][:-1]
    fit(Network(*stack), _batches(patches, rng), squared_error, steps=steps, rate=rate, rotate=True)
    for (weights, biases), convolution in zip(floats, convolutions, strict=True):
        count = len(convolution.parameters[1])
        weights[:count], biases[:count] = (
            convolution.weights.T.reshape(count, *weights.shape[1:]),
            convolution.parameters[1],
        )
        weights[count:] = 0
    return [stored_layer(*layer) for layer in floats]


def _batches(patches: list[Patches], rng: np.random.Generator) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Windows of one size, from the crops that are large enough for it."""
    sizes = np.array([one.inputs.shape[:2] for one in patches])
    window = np.minimum(np.quantile(sizes, 0.25, axis=0, method="lower"), _WINDOW)
    usable = np.flatnonzero((sizes >= window).all(1))
    while True:
        chosen = rng.choice(usable, min(-(-_BATCH_PATCHES // window.prod()), 64))
        corners = rng.integers(sizes[chosen] - window + 1)
        cuts = [
            (patches[i], np.s_[y : y + window[0], x : x + window[1]]) for i, (y, x) in zip(chosen, corners, strict=True)
        ]
        inputs, errors = (np.array([one[part][cut] for one, cut in cuts], np.float32) / ONE for part in (0, 1))
        yield inputs, errors * (1 << ERROR_BITS)
