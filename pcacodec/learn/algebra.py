"""The learners that have a closed form."""

import numpy as np
from numpy.typing import ArrayLike

from pcacodec.learn.base import Learner, Watcher


class Eig(Learner):
    """The eigenvectors of the covariance."""

    def _learn(self, samples: np.ndarray, watch: Watcher) -> np.ndarray:
        masks = np.linalg.eigh(samples.T @ samples)[1].T[::-1][: self.n_components]
        watch(masks, 1)
        return masks


class SVD(Learner):
    """The right singular vectors of the centred samples. It never forms the covariance."""

    def _learn(self, samples: np.ndarray, watch: Watcher) -> np.ndarray:
        if len(samples) > samples.shape[1]:  # R has the same right singular vectors, and is square
            samples = np.asarray(np.linalg.qr(samples, mode="r"))
        masks = np.linalg.svd(samples, full_matrices=len(samples) < self.n_components)[2][: self.n_components]
        watch(masks, 1)
        return masks


class PPCA(SVD):
    """Probabilistic PCA: a Gaussian of covariance W Wᵀ + σ² I, by Tipping and Bishop's closed form.

    σ² is `noise_variance_`, the mean variance that the components leave, and W is `loadings_`.
    `transform` projects as the other learners do; `posterior_mean` is the model's own estimate, which shrinks.
    """

    def _keep(self, masks: np.ndarray, variances: np.ndarray, total_variance: float) -> None:
        super()._keep(masks, variances, total_variance)
        left = (total_variance - variances.sum()) / max(masks.shape[1] - len(masks), 1)
        self.noise_variance_ = float(max(left, 1e-12 * (total_variance or 1)))  # the floor keeps densities finite

    @property
    def loadings_(self) -> np.ndarray:
        """W, of shape (features, n_components)."""
        return self.components_.T * np.sqrt(self._variances() - self.noise_variance_)

    def get_covariance(self) -> np.ndarray:
        """W Wᵀ + σ² I, in the samples' own units."""
        covariance = self._fitted().loadings_ @ self.loadings_.T + self.noise_variance_ * np.eye(len(self.mean_))
        return covariance * np.outer(self.scale_, self.scale_)

    def posterior_mean(self, X: ArrayLike) -> np.ndarray:
        """The expected latent variables (WᵀW + σ² I)⁻¹ Wᵀ x. As σ² goes to 0, they become the whitened outputs."""
        return self._centred(X) @ self.loadings_ / self._variances()

    def score_samples(self, X: ArrayLike) -> np.ndarray:
        """Each sample's log-likelihood."""
        centred, variances = self._centred(X), self._variances()
        outputs = centred @ self.components_.T
        left = np.square(centred - outputs @ self.components_).sum(axis=1)
        distances = (outputs**2 / variances).sum(axis=1) + left / self.noise_variance_
        log_volume = np.log(variances).sum() + (len(self.mean_) - len(variances)) * np.log(self.noise_variance_)
        return -0.5 * (distances + log_volume + len(self.mean_) * np.log(2 * np.pi)) - np.log(self.scale_).sum()

    def score(self, X: ArrayLike, y: object = None) -> float:
        """The mean log-likelihood."""
        return float(self.score_samples(X).mean())

    def _variances(self) -> np.ndarray:
        return np.maximum(self.explained_variance_, self.noise_variance_)
