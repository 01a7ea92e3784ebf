"""The learners that have a closed form."""

import numpy as np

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
        masks, _ = singular_axes(fewest_rows(samples), self.n_components)
        watch(masks, 1)
        return masks


def fewest_rows(samples: np.ndarray) -> np.ndarray:
    """No more rows than features, with the same XᵀX."""
    return np.asarray(np.linalg.qr(samples, mode="r")) if len(samples) > samples.shape[1] else samples


def singular_axes(rows: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The first `count` right singular vectors, and the sum of squares along each."""
    _, lengths, axes = np.linalg.svd(rows, full_matrices=len(rows) < count)
    return axes[:count], np.pad(lengths**2, (0, count))[:count]
