"""The small-network trainer: layers with hand-written gradients, and Adam. Everything is float32 numpy."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

Loss = Callable[[np.ndarray, np.ndarray], tuple[float, np.ndarray]]  # outputs, targets -> loss, its gradient


class NetworkLayer:
    """`backward` takes the gradient at the output of the latest `forward` and fills `gradients`."""

    parameters: Sequence[np.ndarray] = ()
    gradients: Sequence[np.ndarray] = ()

    def forward(self, inputs: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def backward(self, gradient: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def backward_to_parameters(self, gradient: np.ndarray) -> None:
        """`backward` for a first layer, whose inputs need no gradient."""
        self.backward(gradient)


class Dense(NetworkLayer):
    """inputs @ weights + bias, on the last axis."""

    def __init__(self, weights: np.ndarray, bias: np.ndarray | None = None) -> None:
        self.weights = np.array(weights, np.float32)
        self.bias = None if bias is None else np.array(bias, np.float32)
        self.parameters = [self.weights] if self.bias is None else [self.weights, self.bias]

    @classmethod
    def random(cls, inputs: int, outputs: int, rng: np.random.Generator, gain: float = 1.0) -> "Dense":
        return cls(rng.normal(0, gain / np.sqrt(inputs), (inputs, outputs)), np.zeros(outputs))

    def forward(self, inputs: np.ndarray) -> np.ndarray:
        self._inputs = inputs.reshape(-1, inputs.shape[-1])
        outputs = self._inputs @ self.weights
        if self.bias is not None:
            outputs += self.bias
        return outputs.reshape(*inputs.shape[:-1], -1)

    def backward_to_parameters(self, gradient: np.ndarray) -> None:
        rows = gradient.reshape(len(self._inputs), -1)
        self.gradients = [self._inputs.T @ rows, np.ones(len(rows), np.float32) @ rows][: len(self.parameters)]

    def backward(self, gradient: np.ndarray) -> np.ndarray:
        self.backward_to_parameters(gradient)
        return (gradient.reshape(len(self._inputs), -1) @ self.weights.T).reshape(*gradient.shape[:-1], -1)


class Relu(NetworkLayer):
    def forward(self, inputs: np.ndarray) -> np.ndarray:
        self._on = inputs > 0
        return np.maximum(inputs, 0)

    def backward(self, gradient: np.ndarray) -> np.ndarray:
        return gradient * self._on


class Tanh(NetworkLayer):
    def forward(self, inputs: np.ndarray) -> np.ndarray:
        self._outputs = np.tanh(inputs)
        return self._outputs

    def backward(self, gradient: np.ndarray) -> np.ndarray:
        return gradient * (1 - self._outputs**2)


class Network(NetworkLayer):
    """Layers, one after another."""

    def __init__(self, *layers: NetworkLayer) -> None:
        self.layers = layers
        self.parameters = [parameter for layer in layers for parameter in layer.parameters]

    def forward(self, inputs: np.ndarray) -> np.ndarray:
        for layer in self.layers:
            inputs = layer.forward(inputs)
        return inputs

    def backward(self, gradient: np.ndarray) -> np.ndarray:
        gradient = self.layers[0].backward(self._backward_to_first(gradient))
        self._collect()
        return gradient

    def backward_to_parameters(self, gradient: np.ndarray) -> None:
        self.layers[0].backward_to_parameters(self._backward_to_first(gradient))
        self._collect()

    def _backward_to_first(self, gradient: np.ndarray) -> np.ndarray:
        for layer in self.layers[:0:-1]:
            gradient = layer.backward(gradient)
        return gradient

    def _collect(self) -> None:
        self.gradients = [gradient for layer in self.layers for gradient in layer.gradients]


def squared_error(outputs: np.ndarray, targets: np.ndarray) -> tuple[float, np.ndarray]:
    """The mean squared error."""
    error = outputs - targets
    return float(np.vdot(error, error)) / error.size, error * np.float32(2 / error.size)


def softmax(logits: np.ndarray) -> np.ndarray:
    odds = np.exp(logits - logits.max(-1, keepdims=True))
    return odds / odds.sum(-1, keepdims=True)


def cross_entropy(logits: np.ndarray, targets: np.ndarray) -> tuple[float, np.ndarray]:
    """Nats a row, against target probabilities. A row's sum is its weight."""
    probabilities = softmax(logits)
    loss = -float(np.vdot(targets, np.log(probabilities + np.float32(1e-30))))
    return loss / len(logits), (probabilities * targets.sum(-1, keepdims=True) - targets) / np.float32(len(logits))


class _Moments:
    """Adam's running means for one parameter."""

    def __init__(self, parameter: np.ndarray) -> None:
        self._mean, self._square = np.zeros_like(parameter), np.zeros_like(parameter)

    def direction(self, gradient: np.ndarray, step: int) -> np.ndarray:
        self._mean += 0.1 * (gradient - self._mean)
        return self._scaled(self._mean, gradient)

    def _scaled(self, mean: np.ndarray, gradient: np.ndarray) -> np.ndarray:
        self._square += 0.01 * (gradient * gradient + 1e-24 - self._square)  # the floor avoids slow denormal numbers
        return mean / np.sqrt(self._square)


class _RotatedMoments(_Moments):
    """Adam along the principal axes of a matrix's gradients, which undoes the correlation of its inputs and outputs."""

    def __init__(self, parameter: np.ndarray) -> None:
        super().__init__(parameter)
        self._covariances = [np.zeros((length, length), np.float32) for length in parameter.shape]

    def direction(self, gradient: np.ndarray, step: int) -> np.ndarray:
        self._mean += 0.1 * (gradient - self._mean)
        if step < 100 or step % 4 == 0:
            for covariance, rows in zip(self._covariances, (gradient, gradient.T), strict=True):
                covariance += 0.01 * (rows @ rows.T - covariance)
        if step % 200 == 0 or step in (1, 4, 16, 64):
            self._axes = [np.linalg.eigh(covariance)[1] for covariance in self._covariances]
        left, right = self._axes
        return left @ self._scaled(left.T @ self._mean @ right, left.T @ gradient @ right).clip(-3, 3) @ right.T


def fit(
    network: NetworkLayer,
    batches: Iterable[tuple[np.ndarray, np.ndarray]],
    loss: Loss,
    *,
    steps: int,
    rate: float,
    rotate: bool = False,
) -> list[float]:
    """Train by Adam on the first `steps` batches of (inputs, targets), and return each one's loss.

    The learning rate rises quickly to `rate` and then falls evenly to zero. `rotate` makes steps dearer and far better.
    """
    moments = [(_RotatedMoments if rotate and array.ndim == 2 else _Moments)(array) for array in network.parameters]
    losses = []
    for step, (inputs, targets) in zip(range(1, steps + 1), batches, strict=False):
        value, gradient = loss(network.forward(inputs), targets)
        network.backward_to_parameters(gradient)
        losses.append(value)
        schedule = min(step / (0.02 * steps + 1), 1 - (step - 1) / steps)
        size = np.float32(rate * schedule * np.sqrt(1 - 0.99**step) / (1 - 0.9**step))
        for parameter, slope, moment in zip(network.parameters, network.gradients, moments, strict=True):
            parameter -= size * moment.direction(slope, step)
    return losses
