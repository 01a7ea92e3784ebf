"""Sanger's rule averaged over a batch: the trainer of every mask that the codec uses.

With C the covariance and g = C w_j, the mean update of unit j at the rate 1 / variance_j is

    w_j += (g - sum over k <= j of (w_k . g) w_k) / (w_j . g)

The term k = j cancels the old w_j, so the new one is g less its parts along the earlier masks, normalized.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba.extending import intrinsic

from pcacodec.kernels.jit import kernel, routine

# Below this share of its length, what deflation leaves of a vector is rounding error, in units of the type's epsilon.
_NOISE_EPSILONS = 4.0


def refine_masks(
    masks: np.ndarray, apply: Callable[[np.ndarray], np.ndarray], sweeps: int
) -> tuple[np.ndarray, np.ndarray]:
    """Move (M, N) float masks toward the principal components; `apply(masks)` must give masks @ covariance.

    Returns new orthonormal masks and their variances as the last sweep measured them, largest first.
    A unit with no variance left to learn from keeps its direction. `apply` is called once a sweep.
    """
    masks = np.array(masks, order="C")
    variances = np.zeros(len(masks), masks.dtype)
    for _ in range(sweeps):
        _sweep(masks, np.require(apply(masks), masks.dtype, ["C", "W"]), variances, float(np.finfo(masks.dtype).eps))
    order = np.argsort(-variances, kind="stable")
    return masks[order], variances[order]


def learn_masks(covariance: np.ndarray, count: int, sweeps: int = 40, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """The first `count` principal components of a covariance and their variances, from a random start."""
    start = random_masks(count, len(covariance), seed).astype(covariance.dtype)
    return refine_masks(start, lambda masks: masks @ covariance, sweeps)


def random_masks(count: int, inputs: int, seed: int) -> np.ndarray:
    """The (count, inputs) unit-length weights that an untrained network starts from."""
    masks = np.random.default_rng(seed).standard_normal((count, inputs))
    return masks / np.linalg.norm(masks, axis=1, keepdims=True)


@kernel
def _sweep(masks: np.ndarray, pulls: np.ndarray, variances: np.ndarray, epsilon: float) -> None:
    update_units(masks, pulls, variances, epsilon)


@routine
def update_units(masks: np.ndarray, pulls: np.ndarray, variances: np.ndarray, epsilon: float) -> None:
    """One sweep, in place, for M <= N. `pulls` holds masks @ covariance and is used up; `epsilon` is their type's."""
    inputs = masks.shape[1]
    for unit in range(len(masks)):
        pull = pulls[unit]
        variances[unit] = length = _deflate(pull, masks, unit, epsilon)
        axis = -1
        while length == 0 and axis < inputs:  # nothing to learn: keep the old mask, or else take the first free axis
            for i in range(inputs):
                pull[i] = masks[unit, i] if axis < 0 else 1.0 if i == axis else 0.0
            length = _deflate(pull, masks, unit, epsilon)
            axis += 1
        for i in range(inputs):
            masks[unit, i] = pull[i]


@routine
def _deflate(vector: np.ndarray, masks: np.ndarray, count: int, epsilon: float) -> float:
    """Make `vector` a unit vector orthogonal to the first `count` masks. Returns the length that it had left, or 0."""
    whole = _normalize(vector)
    share = 1.0
    while whole > 0 and share > _NOISE_EPSILONS * epsilon:
        _subtract_projections(vector, masks, count)
        kept = _normalize(vector)
        share *= kept
        if kept > 0.5:  # after more cancellation than this, rounding has left parts along the masks: go again
            return whole * share
    return 0.0


@routine
def _normalize(vector: np.ndarray) -> float:
    squares = 0.0
    for i in range(len(vector)):
        squares = multiply_add(np.float64(vector[i]), np.float64(vector[i]), squares)
    if not 0 < squares < np.inf:
        return 0.0
    length = np.sqrt(squares)
    scale = 1 / length
    for i in range(len(vector)):
        vector[i] *= scale
    return length


@routine
def _subtract_projections(vector: np.ndarray, masks: np.ndarray, count: int) -> None:
    zero = vector.dtype.type(0)
    for k in range(0, count - 3, 4):  # four masks at a time, to load and store the vector a quarter as often
        a = b = c = d = zero
        for i in range(len(vector)):
            a = multiply_add(masks[k, i], vector[i], a)
            b = multiply_add(masks[k + 1, i], vector[i], b)
            c = multiply_add(masks[k + 2, i], vector[i], c)
            d = multiply_add(masks[k + 3, i], vector[i], d)
        for i in range(len(vector)):
            vector[i] -= a * masks[k, i] + b * masks[k + 1, i] + c * masks[k + 2, i] + d * masks[k + 3, i]
    for k in range(count - count % 4, count):
        a = zero
        for i in range(len(vector)):
            a = multiply_add(masks[k, i], vector[i], a)
        for i in range(len(vector)):
            vector[i] -= a * masks[k, i]


@intrinsic
def multiply_add(typing_context: Any, left: Any, right: Any, total: Any) -> Any:
    """left * right + total, with leave to reorder the sum, without which a loop of them is not vectorized."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        flags = ("reassoc", "contract")
        return builder.fadd(builder.fmul(arguments[0], arguments[1], flags=flags), arguments[2], flags=flags)

    return total(total, total, total), generate
