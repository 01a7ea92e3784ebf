"""Samples as a few hidden factors plus noise: factor analysis, and its special case, probabilistic PCA."""

import numpy as np
from numpy.typing import ArrayLike

from pcacodec.learn.algebra import fewest_rows, singular_axes
from pcacodec.learn.base import Learner, Watcher, orthonormal, uncorrelated

_LEAST_NOISE = 1e-12  # as a share of the variance: it keeps densities finite
_SETTLED = 1e-6  # the share by which no feature's noise changes any more
_PASSES, _MOST_WORK = (10, 1000), 1e10  # multiply-adds


class FactorAnalysis(Learner):
    """The likeliest Gaussian of covariance W Wᵀ + Ψ, where Ψ is diagonal: each feature has noise of its own.

    W is `loadings_`, of shape (features, n_components), and Ψ's diagonal is `noise_variance_`. `components_` spans W,
    and `transform` projects on it as the other learners do; `posterior_mean` is the model's own estimate.
    """

    _ddof = 0

    def get_covariance(self) -> np.ndarray:
        """W Wᵀ + Ψ, in the samples' own units."""
        covariance = self._fitted().loadings_ @ self.loadings_.T + self.noise_variance_ * np.eye(len(self.mean_))
        return covariance * np.outer(self.scale_, self.scale_)

    def posterior_mean(self, X: ArrayLike) -> np.ndarray:
        """The expected factors, (I + Wᵀ Ψ⁻¹ W)⁻¹ Wᵀ Ψ⁻¹ x. They shrink toward 0 as the noise grows."""
        return self._centred(X) / self.noise_variance_ @ self.loadings_ / self._variances

    def score_samples(self, X: ArrayLike) -> np.ndarray:
        """Each sample's log-likelihood."""
        samples, deviations = self._centred(X), np.sqrt(self.noise_variance_)
        outputs = samples / deviations @ self._axes.T
        left = samples / deviations - outputs @ self._axes
        distances = (outputs**2 / self._variances).sum(axis=1) + (left**2).sum(axis=1)
        log_volume = np.log(self._variances).sum() + np.log(2 * np.pi * (deviations * self.scale_) ** 2).sum()
        return -0.5 * (distances + log_volume)

    def score(self, X: ArrayLike, y: object = None) -> float:
        """The mean log-likelihood."""
        return float(self.score_samples(X).mean())

    def _learn(self, samples: np.ndarray, watch: Watcher) -> np.ndarray:
        root = fewest_rows(samples) / np.sqrt(max(len(samples) - self._ddof, 1))  # rootᵀ root is the covariance
        masks = self._fit_loadings(root, self._likeliest_noise(root, watch))
        watch(masks, 1)
        return masks

    def _fit_loadings(self, root: np.ndarray, noise: np.ndarray | float) -> np.ndarray:
        """The likeliest W for this noise: PCA, in units of the noise, of what exceeds it. Returns masks that span W."""
        axes, variances = singular_axes(root / np.sqrt(noise), self.n_components)
        self.noise_variance_, self._axes, self._variances = noise, orthonormal(axes), np.maximum(variances, 1)
        directions = self._axes * np.sqrt(noise)
        self.loadings_ = directions.T * np.sqrt(self._variances - 1)
        return uncorrelated(directions, root)

    def _likeliest_noise(self, root: np.ndarray, watch: Watcher) -> np.ndarray | float:
        """By turns: fit W to the noise, and take what W leaves of each feature's variance as its noise."""
        variances = np.square(root).sum(axis=0)
        least = _LEAST_NOISE * np.where(variances > 0, variances, variances.max() or 1)
        noise, passes = np.maximum(variances, least), int(np.clip(_MOST_WORK / (root.size * len(root)), *_PASSES))
        for done in range(passes):
            watch(self._fit_loadings(root, noise), done / passes)
            before, noise = noise, np.maximum(variances - np.square(self.loadings_).sum(axis=1), least)
            if np.all(np.abs(noise - before) <= _SETTLED * before + least):
                break
        return noise


class PPCA(FactorAnalysis):
    """Probabilistic PCA: factor analysis with the same noise, σ², in every feature. W then spans the components."""

    _ddof = 1  # as in `explained_variance_`

    def _likeliest_noise(self, root: np.ndarray, watch: Watcher) -> float:
        """Tipping and Bishop's closed form: the mean variance that the components leave."""
        variances = np.linalg.svd(root, compute_uv=False) ** 2
        left = variances[self.n_components :].sum() / max(root.shape[1] - self.n_components, 1)
        return float(max(left, _LEAST_NOISE * (variances.sum() or 1)))
