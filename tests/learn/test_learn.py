import subprocess
import sys

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from pcacodec import learn
from pcacodec.errors import PcaCodecError

RNG = np.random.default_rng(0)
X = RNG.standard_normal((2000, 10)) * 0.65 ** np.arange(10) @ np.linalg.qr(RNG.standard_normal((10, 10)))[0] + 5
TOLERANCE = {"sanger": 1e-4, "eig": 1e-9, "svd": 1e-9, "ppca": 1e-9}


@pytest.mark.parametrize("name", [name for name in learn.LEARNERS if name != "fa"])
@pytest.mark.parametrize("standardize", [False, True])
def test_each_learner_agrees_with_scikit_learn(name, standardize):
    samples = X * 10.0 ** np.arange(10) if standardize else X
    scaler = StandardScaler(with_std=standardize).fit(samples)
    theirs, tolerance = PCA(3).fit(scaler.transform(samples)), TOLERANCE.get(name, 0.03)
    ours = learn.by_name(name)(3, standardize=standardize).fit(samples)
    np.testing.assert_allclose(np.abs(ours.components_ @ theirs.components_.T), np.eye(3), atol=tolerance)
    np.testing.assert_allclose(ours.explained_variance_, theirs.explained_variance_, rtol=tolerance)
    np.testing.assert_allclose(ours.explained_variance_ratio_, theirs.explained_variance_ratio_, rtol=tolerance)
    rebuilt = theirs.inverse_transform(theirs.transform(scaler.transform(samples)))
    assert np.std(scaler.transform(ours.inverse_transform(ours.transform(samples))) - rebuilt) < tolerance


AWKWARD = {
    "constant": np.full((50, 6), 0.1),
    "some constant": np.hstack([X[:50, :2], np.full((50, 4), 0.1)]),
    "few samples": X[:3],
    "one sample": X[:1],
    "16 bits": RNG.integers(0, 65536, (200, 6)).astype(np.uint16),
    "hot pixel": np.vstack([X[:200], np.full((1, 10), 65535)]),
}


@pytest.mark.parametrize("name", learn.LEARNERS)
@pytest.mark.parametrize("case", AWKWARD)
@pytest.mark.filterwarnings("error")
def test_awkward_samples_give_finite_orthonormal_masks(name, case):
    samples, options = AWKWARD[case], {"steps": 500} if name == "autoassociator" else {}
    options |= {"passes": 50} if name in ("oja", "sanger-online") else {}
    for standardize in (False, True):
        fitted = learn.by_name(name)(5, standardize=standardize, **options).fit(samples)
        exact = learn.Eig(5, standardize=standardize).fit(samples)
        np.testing.assert_allclose(fitted.components_ @ fitted.components_.T, np.eye(5), atol=1e-9)
        assert name == "fa" or fitted.explained_variance_.sum() >= 0.98 * exact.explained_variance_.sum()
        assert np.isfinite(fitted.inverse_transform(fitted.transform(samples))).all()
        assert name not in ("ppca", "fa") or np.isfinite(fitted.score_samples(samples)).all()


def test_the_local_form_equals_the_plain_one():
    network = learn.OnlineSanger(4, rate=0.01).partial_fit(X[:1])
    plain = network.weights_.copy()
    network.partial_fit(X[1:300])
    for x in X[1:300] - network.mean_:
        y = plain @ x
        plain += 0.01 * (np.outer(y, x) - np.tril(np.outer(y, y)) @ plain)
    np.testing.assert_allclose(network.weights_, plain, atol=1e-12)


def test_partial_fit_converges_on_a_stream():
    network, exact = learn.OnlineSanger(3), learn.Eig(3).fit(1000 * X)
    for batch in [X[:1], X[1:2], *np.split(np.tile(X, (20, 1)), 400)]:
        network.partial_fit(1000 * batch)
    np.testing.assert_allclose(np.abs(network.components_ @ exact.components_.T), np.eye(3), atol=0.05)
    np.testing.assert_allclose(network.explained_variance_, exact.explained_variance_, rtol=0.1)
    np.testing.assert_allclose(network.mean_, exact.mean_, rtol=1e-3)


def test_without_the_decay_term_the_weights_grow_without_bound():
    def lengths(decay):
        return np.array(
            [np.linalg.norm(learn.Oja(rate=0.002, decay=decay, passes=n).fit(X).weights_) for n in (2, 4, 8)]
        )

    np.testing.assert_allclose(lengths(decay=True), 1, atol=0.01)
    assert np.all(lengths(decay=False) > [1e2, 1e5, 1e11])
    with pytest.raises(PcaCodecError, match="decay term"):
        learn.Oja(rate=0.1, decay=False).fit(X)


def test_ppca_scores_as_scikit_learn_does():
    ours, theirs = learn.PPCA(3).fit(X), PCA(3).fit(X)
    np.testing.assert_allclose(ours.noise_variance_, theirs.noise_variance_)
    np.testing.assert_allclose(ours.get_covariance(), theirs.get_covariance(), atol=1e-12)
    np.testing.assert_allclose(ours.score_samples(X[:50]), theirs.score_samples(X[:50]))
    doubled = learn.PPCA(3, standardize=True).fit(2 * X).score(2 * X)
    np.testing.assert_allclose(doubled, learn.PPCA(3, standardize=True).fit(X).score(X) - 10 * np.log(2))


def test_ppca_tends_to_pca_as_the_noise_vanishes():
    def gap(noise):
        samples = X[:, :3] @ np.eye(3, 10) + noise * np.random.default_rng(1).standard_normal(X.shape)
        ppca, pca = learn.PPCA(3).fit(samples), learn.Eig(3).fit(samples)
        return np.abs(ppca.posterior_mean(samples) @ ppca.loadings_.T - pca.transform(samples) @ pca.components_).max()

    assert gap(1e-1) > 50 * gap(1e-2) > 2500 * gap(1e-3)


def test_an_auto_associator_finds_the_subspace_on_oblique_axes():
    axes = learn.AutoAssociator(3).fit(X).decoder_.weights
    axes = axes / np.linalg.norm(axes, axis=1, keepdims=True)
    np.testing.assert_allclose(np.linalg.norm(axes @ learn.Eig(3).fit(X).components_.T, axis=1), 1, atol=1e-3)
    assert np.abs(axes @ axes.T - np.eye(3)).max() > 0.05


@pytest.mark.parametrize("units", ["linear", "tanh"])
def test_an_auto_associator_learns_from_noisy_copies(units):
    noisy = X + 0.2 * np.random.default_rng(1).standard_normal(X.shape)
    network = learn.AutoAssociator(5, units=units, noise=0.5, steps=1500).fit(X)
    assert np.std(network.inverse_transform(network.transform(noisy)) - X) < 0.16


def test_learners_work_in_a_scikit_learn_pipeline():
    labels = X @ learn.Eig().fit(X).components_[0] > np.median(X @ learn.Eig().fit(X).components_[0])
    pipeline = clone(make_pipeline(learn.Sanger(1), LogisticRegression())).set_params(sanger__n_components=2)
    assert pipeline.fit(X, labels).score(X, labels) > 0.98
    assert pipeline[:1].transform(X).shape == (2000, 2)


@pytest.mark.parametrize(
    "misuse",
    [
        lambda: learn.Sanger(11).fit(X),
        lambda: learn.Sanger(0).fit(X),
        lambda: learn.Sanger(passes=0).fit(X),
        lambda: learn.Oja(rate=-1).fit(X),
        lambda: learn.Eig().fit(X[0]),
        lambda: learn.Eig().fit(X * np.nan),
        lambda: learn.Eig().fit([["a"]]),
        lambda: learn.Eig().transform(X),
        lambda: learn.Eig().fit(X).transform(X[:, :4]),
        lambda: learn.AutoAssociator(units="relu").fit(X),
        lambda: learn.by_name("ica"),
    ],
)
def test_misuse_is_one_clear_error(misuse):
    with pytest.raises(PcaCodecError):
        misuse()


def test_the_package_is_lazy():
    code = "import sys, pcacodec.learn as learn; learn.Eig; sys.exit('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
