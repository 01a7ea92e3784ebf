"""A network that learns to reproduce its input through a few hidden units."""

import dataclasses
from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from pcacodec.errors import PcaCodecError
from pcacodec.learn import network
from pcacodec.learn.base import Learner, Watcher, as_rows, uncorrelated
from pcacodec.learn.sanger import random_masks

_BATCH = 256
_REPORTS = 40


@dataclasses.dataclass(eq=False, kw_only=True)
class AutoAssociator(Learner):
    """Trains inputs -> `n_components` hidden units -> inputs by backpropagation, for `steps` batches.

    `noise` is the deviation of noise added to the inputs alone, as a share of the features' RMS deviation.
    Linear units find the principal subspace, on any axes: `encoder_` and `decoder_` are the layers as trained, and
    `components_` is their subspace rotated so that the outputs are uncorrelated, as allocating bits requires.
    With `units="tanh"`, `transform` gives the hidden units' own activities, and `inverse_transform` takes those.
    """

    units: str = "linear"
    noise: float = 0.0
    steps: int = 4000

    def _learn(self, samples: np.ndarray, watch: Watcher) -> np.ndarray:
        if self.units not in ("linear", "tanh") or not self.noise >= 0 or self.steps < 1:
            raise PcaCodecError('units must be "linear" or "tanh", noise at least 0 and steps at least 1')
        features = samples.shape[1]
        self._unit = float(np.sqrt(np.vdot(samples, samples) / len(samples))) or 1.0  # the samples' RMS length
        start = 0.1 * random_masks(self.n_components, features, self.seed)
        self.encoder_, self.decoder_ = network.Dense(start.T), network.Dense(start)
        self._hidden = network.Network(self.encoder_, *[network.Tanh()] * (self.units == "tanh"))
        batches = self._batches((samples / self._unit).astype(np.float32), watch)
        whole = network.Network(self._hidden, self.decoder_)
        network.fit(whole, batches, network.squared_error, steps=self.steps, rate=0.05 / np.sqrt(features))
        masks = uncorrelated(self.decoder_.weights, samples)
        watch(masks, 1)
        return masks

    def _batches(self, samples: np.ndarray, watch: Watcher) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        rng = np.random.default_rng(self.seed)
        deviation = np.float32(self.noise / np.sqrt(samples.shape[1]))
        for step in range(self.steps):
            if step and step % -(-self.steps // _REPORTS) == 0:
                watch(uncorrelated(self.decoder_.weights, samples), step / self.steps)
            clean = samples[rng.integers(len(samples), size=_BATCH)] if len(samples) > _BATCH else samples
            yield clean + deviation * rng.standard_normal(clean.shape, np.float32) if self.noise else clean, clean

    def transform(self, X: ArrayLike) -> np.ndarray:
        if self.units == "linear":
            return super().transform(X)
        centred = self._centred(X)
        return self._hidden.forward(centred / self._unit)

    def inverse_transform(self, X: ArrayLike) -> np.ndarray:
        if self.units == "linear":
            return super().inverse_transform(X)
        hidden = as_rows(X, len(self._fitted().components_))
        return self.decoder_.forward(hidden) * self._unit * self.scale_ + self.mean_
