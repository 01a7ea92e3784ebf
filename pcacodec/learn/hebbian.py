"""The Hebbian learners: Sanger's rule over a batch and sample by sample, and Oja's rule."""

import dataclasses
from collections.abc import Iterator
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from pcacodec.errors import PcaCodecError
from pcacodec.kernels.jit import kernel
from pcacodec.learn.base import Learner, Watcher, mean_of, orthonormal
from pcacodec.learn.sanger import multiply_add, random_masks, refine_masks

# A unit's rate is this over (its variance x the samples seen). It then separates, at the best order of convergence,
# variances that differ by more than 1 / (2 x this).
_GAIN = 20.0
_LEAST_UPDATES = 200_000
_MOST_BATCH_WORK = 1e12  # multiply-adds


@dataclasses.dataclass(eq=False, kw_only=True)
class _Iterative(Learner):
    passes: int | None = None

    def _passes(self, automatic: float) -> int:
        if self.passes is not None and not (isinstance(self.passes, int | np.integer) and self.passes >= 1):
            raise PcaCodecError(f"passes must be a whole number from 1 up, not {self.passes!r}")
        return self.passes or int(automatic)


class Sanger(_Iterative):
    """Sanger's rule, averaged over all the samples. It stops when the variances settle, or after `passes`."""

    def _learn(self, samples: np.ndarray, watch: Watcher) -> np.ndarray:
        count, features = samples.shape
        factors = [samples.T, samples] if 2 * count < features else [samples.T @ samples]
        work = self.n_components * features * (min(2 * count, features) + 2 * self.n_components)
        passes = self._passes(np.clip(_MOST_BATCH_WORK / work, 10, 500))
        masks, variances = random_masks(self.n_components, features, self.seed), np.zeros(self.n_components)
        for done in range(1, passes + 1):
            before = variances
            masks, variances = refine_masks(masks, lambda masks: np.linalg.multi_dot([masks, *factors]), 1)
            watch(masks, done / passes)
            if np.allclose(before, variances, rtol=1e-11, atol=1e-14 * variances[0]):
                break
        return masks


@dataclasses.dataclass(eq=False, kw_only=True)
class _Online(_Iterative):
    rate: float | None = None
    decay: bool = True

    def _start(self, features: int) -> None:
        self.weights_ = orthonormal(random_masks(self.n_components, features, self.seed))
        self._variances = np.zeros(self.n_components)

    def _update(self, samples: np.ndarray, seen: int, units: slice) -> None:
        if self.rate is not None and not self.rate > 0:
            raise PcaCodecError(f"rate must be above 0, not {self.rate!r}")
        _learn_each(self.weights_[units], self._variances[units], samples, seen, float(self.rate or 0), self.decay)
        if not np.isfinite(self.weights_).all():
            cure = "lower the rate, or leave it out" if self.decay else "nothing bounds them without the decay term"
            raise PcaCodecError(f"the weights overflowed: {cure}")

    def _run_passes(self, samples: np.ndarray, units: slice) -> Iterator[float]:
        """Show the units all the samples, in a new order each pass. Yields the share that is done."""
        passes = self._passes(np.clip(_LEAST_UPDATES / len(samples), 8, 2000))
        rng = np.random.default_rng(self.seed)
        for done in range(passes):
            order = rng.permutation(len(samples))
            for first in range(0, len(order), 1024):
                self._update(samples[order[first : first + 1024]], done * len(order) + first, units)
            self._updates = (done + 1) * len(order)
            yield (done + 1) / passes


class OnlineSanger(_Online):
    """Sanger's rule, sample by sample, in its local form. `weights_` holds the weights as the rule left them.

    By default each unit's rate follows its own variance and falls with time, so there is nothing to tune.
    `rate` fixes it instead. With `decay=False` the rule is plain Hebbian learning, which diverges.
    """

    def _learn(self, samples: np.ndarray, watch: Watcher) -> np.ndarray:
        self._start(samples.shape[1])
        self.n_samples_seen_, self._squares = len(samples), np.square(samples).sum(axis=0) * self.scale_**2
        for done in self._run_passes(samples, slice(None)):
            watch(self.weights_.copy(), done)
        return self.weights_

    def partial_fit(self, X: ArrayLike, y: object = None) -> Self:
        """Learn from these samples once each, in order. The mean, the scale and the variances are running ones."""
        started = hasattr(self, "weights_")
        samples = self._checked_for_fitting(X, len(self.mean_) if started else None)
        mean = mean_of(samples)
        if not started:
            self._start(len(mean))
            self.mean_, self._squares, self.n_samples_seen_, self._updates = mean, np.zeros(len(mean)), 0, 0
        shift, share = mean - self.mean_, len(samples) / (self.n_samples_seen_ + len(samples))
        self._squares += np.square(samples - mean).sum(axis=0) + shift**2 * share * self.n_samples_seen_
        self.n_samples_seen_ += len(samples)
        self.mean_ = self.mean_ + share * shift
        variances = self._squares / self.n_samples_seen_
        self.scale_ = self._scale(variances)
        self._update((samples - self.mean_) / self.scale_, self._updates, slice(None))
        self._updates += len(samples)
        self._keep(orthonormal(self.weights_), self._variances, (variances / self.scale_**2).sum())
        return self


class Oja(_Online):
    """Oja's rule, Δw = η y (x - y w): one unit, which learns the first component. Its options are OnlineSanger's.

    For more components, one unit after another learns from what the earlier ones leave.
    """

    def _learn(self, samples: np.ndarray, watch: Watcher) -> np.ndarray:
        self._start(samples.shape[1])
        for unit in range(self.n_components):
            for done in self._run_passes(samples, slice(unit, unit + 1)):
                watch(self.weights_[: unit + 1].copy(), (unit + done) / self.n_components)
            mask = orthonormal(self.weights_[: unit + 1])[unit]
            samples = samples - np.outer(samples @ mask, mask)
        return self.weights_


@kernel
def _learn_each(
    weights: np.ndarray, variances: np.ndarray, samples: np.ndarray, seen: int, fixed_rate: float, decay: bool
) -> None:
    """Update (M, N) weights and their outputs' running variances by each sample, after `seen` earlier ones."""
    residual = np.empty(weights.shape[1])  # the sample, less what the units so far rebuild of it
    for row in range(len(samples)):
        sample = samples[row]
        recency = _GAIN / (seen + row + _GAIN)
        for i in range(len(sample)):
            residual[i] = sample[i]
        for unit in range(len(weights)):
            mask = weights[unit]
            output = energy = 0.0
            for i in range(len(sample)):
                output = multiply_add(mask[i], sample[i], output)
                energy = multiply_add(residual[i], residual[i], energy)
            variances[unit] += recency * (output * output - variances[unit])
            # The residual's energy caps the rate, so that no one sample can throw the weights far.
            rate = fixed_rate or recency / (variances[unit] + recency * energy + 1e-300)
            rebuilt = output if decay else 0.0
            for i in range(len(sample)):
                residual[i] -= rebuilt * mask[i]
                mask[i] += rate * output * residual[i]
