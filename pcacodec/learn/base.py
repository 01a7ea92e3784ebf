"""What all the learners share: checks, centring, scaling and scikit-learn's interface."""

import dataclasses
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from pcacodec.errors import PcaCodecError

# Called after each pass with the masks so far (as many as have begun to learn), and the share of the work that is done.
Watcher = Callable[[np.ndarray, float], object]


@dataclasses.dataclass(eq=False)
class Learner:
    """Learns `n_components` masks from the rows of a (samples, features) array.

    After `fit`, `components_` holds them as orthonormal rows and `explained_variance_` their outputs' variances,
    largest first. They apply to (X - mean_) / scale_, where `scale_` is 1 unless `standardize` is set.
    """

    n_components: int = 1
    _: dataclasses.KW_ONLY
    standardize: bool = False
    seed: int = 0

    def fit(self, X: ArrayLike, y: object = None, *, watch: Watcher | None = None) -> Self:
        """Learn from X. `y` is ignored. `watch(masks, share done)` is called after each pass."""
        samples = self._checked_for_fitting(X)
        self.mean_ = mean_of(samples)
        samples = samples - self.mean_
        self.scale_ = self._scale(np.einsum("sf,sf->f", samples, samples) / len(samples))
        samples /= self.scale_
        masks = orthonormal(self._learn(samples, watch or (lambda masks, done: None)))
        divisor = max(len(samples) - 1, 1)
        self._keep(masks, np.square(samples @ masks.T).sum(axis=0) / divisor, np.vdot(samples, samples) / divisor)
        return self

    def transform(self, X: ArrayLike) -> np.ndarray:
        """The (samples, n_components) outputs."""
        return self._centred(X) @ self.components_.T

    def inverse_transform(self, X: ArrayLike) -> np.ndarray:
        """The samples that these outputs stand for."""
        return as_rows(X, len(self._fitted().components_)) @ self.components_ * self.scale_ + self.mean_

    def fit_transform(self, X: ArrayLike, y: object = None) -> np.ndarray:
        return self.fit(X).transform(X)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return dataclasses.asdict(self)

    def set_params(self, **parameters: Any) -> Self:
        vars(self).update(dataclasses.replace(self, **parameters).get_params())
        return self

    def __sklearn_tags__(self) -> Any:
        """Only scikit-learn calls this, so only then is it imported."""
        from sklearn.utils import Tags, TargetTags, TransformerTags

        return Tags(None, TargetTags(required=False), TransformerTags())

    def _learn(self, samples: np.ndarray, watch: Watcher) -> np.ndarray:
        """(n_components, features) masks for centred, scaled float64 samples."""
        raise NotImplementedError

    def _keep(self, masks: np.ndarray, variances: np.ndarray, total_variance: float) -> None:
        order = np.argsort(-variances, kind="stable")
        self.components_, self.explained_variance_ = masks[order], variances[order]
        self.total_variance_ = float(total_variance)
        self.explained_variance_ratio_ = self.explained_variance_ / (total_variance or 1)

    def _scale(self, variances: np.ndarray) -> np.ndarray:
        if not self.standardize:
            return np.ones(len(variances))
        return np.sqrt(np.where(variances > 0, variances, variances.max() or 1))

    def _checked_for_fitting(self, X: ArrayLike, features: int | None = None) -> np.ndarray:
        samples = as_rows(X, features)
        if not isinstance(self.n_components, int | np.integer) or not 1 <= self.n_components <= samples.shape[1]:
            raise PcaCodecError(
                f"n_components must be from 1 to the {samples.shape[1]} features, not {self.n_components!r}"
            )
        return samples

    def _fitted(self) -> Self:
        if not hasattr(self, "components_"):
            raise PcaCodecError(f"this {type(self).__name__} has learned nothing yet: call fit first")
        return self

    def _centred(self, X: ArrayLike) -> np.ndarray:
        return (as_rows(X, len(self._fitted().mean_)) - self.mean_) / self.scale_


def as_rows(X: ArrayLike, columns: int | None = None) -> np.ndarray:
    """X as a finite float64 matrix."""
    try:
        rows = np.asarray(X).astype(np.float64, order="C", casting="same_kind", copy=False)
    except (TypeError, ValueError) as error:
        raise PcaCodecError("expected a (samples, features) array of real numbers") from error
    if rows.ndim != 2 or not rows.size or columns not in (None, rows.shape[1]):
        raise PcaCodecError(f"expected an array of shape (samples, {columns or 'features'}), not {rows.shape}")
    if not np.isfinite(rows).all():
        raise PcaCodecError("the samples hold NaN or infinity")
    return rows


def mean_of(samples: np.ndarray) -> np.ndarray:
    """Exact for a constant feature, whose rounding error would otherwise be standardized into a signal."""
    return np.clip(samples.mean(axis=0), samples.min(axis=0), samples.max(axis=0))


def orthonormal(masks: np.ndarray) -> np.ndarray:
    """Each mask less its parts along the earlier ones, of unit length, and with its largest weight positive."""
    masks = np.linalg.qr(masks.T)[0].T
    return masks * np.sign(masks[np.arange(len(masks)), np.abs(masks).argmax(axis=1)])[:, None]


def uncorrelated(masks: np.ndarray, samples: np.ndarray) -> np.ndarray:
    """Orthonormal masks with the same span, whose outputs on centred samples are uncorrelated, largest first."""
    basis = orthonormal(masks.astype(np.float64))
    outputs = samples @ basis.T.astype(samples.dtype)
    return np.linalg.eigh(outputs.T @ outputs)[1].T[::-1] @ basis
