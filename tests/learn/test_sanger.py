import numpy as np
import pytest

from pcacodec.learn.sanger import learn_masks, random_masks, refine_masks


def covariance_with(spectrum, seed=0):
    axes = np.linalg.qr(np.random.default_rng(seed).standard_normal((len(spectrum),) * 2))[0]
    return axes * spectrum @ axes.T


def test_a_sweep_is_the_rule_as_written():
    covariance = covariance_with(0.5 ** np.arange(12))
    start = np.linalg.eigh(covariance)[1].T[::-1][:7] + 0.1 * random_masks(7, 12, 1)
    start /= np.linalg.norm(start, axis=1, keepdims=True)
    plain = start.copy()
    for j, mask in enumerate(plain):
        pull = covariance @ mask
        mask += (pull - (plain[: j + 1] @ pull) @ plain[: j + 1]) / (mask @ pull)
        mask /= np.linalg.norm(mask)
    np.testing.assert_allclose(refine_masks(start, lambda masks: masks @ covariance, 1)[0], plain, atol=1e-12)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("scale", [1e-25, 1, 1e25])
def test_masks_converge_to_the_eigenvectors(dtype, scale):
    covariance = covariance_with(scale * 0.6 ** np.arange(40))
    values, vectors = np.linalg.eigh(covariance)
    masks, variances = learn_masks(covariance.astype(dtype), 10)
    assert masks.dtype == dtype
    np.testing.assert_allclose(np.abs(masks @ vectors[:, :-11:-1]), np.eye(10), atol=1e-3)
    np.testing.assert_allclose(variances, values[:-11:-1], rtol=1e-3)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("rank", [0, 1, 5])
@pytest.mark.parametrize("start", [random_masks(33, 33, 0), np.zeros((33, 33)), np.ones((33, 33))])
def test_masks_stay_orthonormal_without_variance(dtype, rank, start):
    covariance = covariance_with(4e9 * (np.arange(33) < rank)).astype(dtype)
    masks, variances = refine_masks(start.astype(dtype), lambda masks: masks @ covariance, 5)
    np.testing.assert_allclose(masks @ masks.T, np.eye(33), atol=1e-5)
    np.testing.assert_allclose(variances, 4e9 * (np.arange(33) < rank), atol=4e5)


def test_a_warm_start_survives_a_zero_covariance():
    start = np.linalg.qr(random_masks(9, 9, 0))[0][:4]
    np.testing.assert_allclose(refine_masks(start, np.zeros_like, 3)[0], start, atol=1e-12)
