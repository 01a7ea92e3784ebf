import numpy as np
import pytest
from sklearn import decomposition

from pcacodec import learn


def factors_and_noise(deviations, count=3000):
    rng = np.random.default_rng(0)
    loadings = rng.standard_normal((3, len(deviations)))
    return rng.standard_normal((count, 3)) @ loadings + rng.normal(5, deviations, (count, len(deviations)))


DEVIATIONS = np.geomspace(0.3, 3, 12)
X = factors_and_noise(DEVIATIONS)


@pytest.mark.parametrize("samples", [X, factors_and_noise(np.geomspace(0.5, 2, 60), count=40)], ids=["tall", "wide"])
def test_it_agrees_with_scikit_learn(samples):
    ours = learn.FactorAnalysis(3).fit(samples)
    theirs = decomposition.FactorAnalysis(3, tol=1e-9, max_iter=10_000, svd_method="lapack").fit(samples)
    signs = np.sign(np.sum(ours.loadings_.T * theirs.components_, axis=1))
    np.testing.assert_allclose(ours.noise_variance_, theirs.noise_variance_, rtol=1e-3)
    np.testing.assert_allclose(ours.loadings_ * signs, theirs.components_.T, atol=1e-3)
    np.testing.assert_allclose(ours.get_covariance(), theirs.get_covariance(), atol=1e-3)
    np.testing.assert_allclose(ours.posterior_mean(samples) * signs, theirs.transform(samples), atol=1e-3)
    np.testing.assert_allclose(ours.score_samples(samples), theirs.score_samples(samples), rtol=1e-4)


def test_it_finds_each_features_noise_where_ppca_cannot():
    analysis = learn.FactorAnalysis(3).fit(factors_and_noise(DEVIATIONS, count=200_000))
    np.testing.assert_allclose(np.sqrt(analysis.noise_variance_), DEVIATIONS, rtol=0.15)
    assert analysis.score(X) > learn.PPCA(3).fit(X).score(X) + 1


def test_with_equal_noise_it_is_ppca():
    samples = factors_and_noise(np.ones(12), count=50_000)
    analysis, ppca = learn.FactorAnalysis(3).fit(samples), learn.PPCA(3).fit(samples)
    np.testing.assert_allclose(analysis.noise_variance_, ppca.noise_variance_, rtol=0.05)
    np.testing.assert_allclose(analysis.components_, ppca.components_, atol=0.01)


@pytest.mark.parametrize("standardize", [False, True])
def test_units_and_constant_features_change_nothing(standardize):
    units = 10.0 ** np.arange(-6, 6)
    other = learn.FactorAnalysis(3, standardize=standardize).fit(np.hstack([X * units, np.ones((len(X), 5))]))
    covariance = other.get_covariance()[:12, :12] / np.outer(units, units)
    np.testing.assert_allclose(covariance, learn.FactorAnalysis(3).fit(X).get_covariance(), atol=1e-4)


def test_its_masks_span_the_loadings_and_give_uncorrelated_outputs():
    analysis = learn.FactorAnalysis(3).fit(X)
    masks, loadings = analysis.components_, analysis.loadings_
    np.testing.assert_allclose(masks.T @ masks @ loadings, loadings, atol=1e-9)
    np.testing.assert_allclose(np.cov(analysis.transform(X).T), np.diag(analysis.explained_variance_), atol=1e-9)
