import numpy as np
import pytest

from pcacodec.coders.adaptive.decoder import decode_tile
from pcacodec.coders.adaptive.encoder import encode_tile
from pcacodec.coders.adaptive.model import layout
from pcacodec.coders.adaptive.model.networks import describe, read_bank, weights_of
from pcacodec.learn.network import Dense, Network, Relu, Tanh, cross_entropy, fit, squared_error
from pcacodec.model import Model, builtin_model
from pcacodec.training.adaptive import train_adaptive
from pcacodec.training.adaptive.masks import kernel_covariance, solve_network
from pcacodec.training.adaptive.tables import TokenTable, table_terms
from pcacodec.training.adaptive.tracker import Tracked, fit_tracker
from pcacodec.training.adaptive.trial import Trial
from pcacodec.training.crops import Codes
from tests.images import photo
from tools.photo_model import restoring
from tools.photo_model.tables import codes_of
from tools.photo_model.untrained import cosine_masks

RNG = np.random.default_rng(0)


def cost(samples, model, effort="default", step=16):
    """Squared error plus the bits at their going price."""
    payload, decoded = encode_tile(samples, 256 * step, effort, model), np.empty_like(samples)
    decode_tile(payload, decoded, 256 * step, model)
    return np.square(decoded - samples.astype(float)).sum() + 0.11 * step**2 * 8 * len(payload)


@pytest.mark.parametrize("shape", [(4, 8), (8, 8)])
def test_a_network_leaves_what_least_squares_and_eigh_would(shape):
    covariance, border = kernel_covariance(shape, 0.4, 6, 1.1), layout.border_size(*shape)
    own, cross, block = covariance[:border, :border], covariance[:border, border:], covariance[border:, border:]
    ideal = np.linalg.eigvalsh(block - cross.T @ np.linalg.lstsq(own.astype(float), cross, rcond=1e-7)[0])[::-1]
    solved = solve_network(covariance, shape, cosine_masks(shape, 12), 16, None, sweeps=30)
    assert solved.variances == pytest.approx(ideal[:12], rel=0.05)
    masks = solved.masks * (solved.gains[:, None] / 2**22)
    assert masks @ masks.T == pytest.approx(np.eye(12), abs=0.02)


def test_a_table_keeps_its_odds():
    odds = RNG.uniform(0.001, 1, (5, 9))
    weights = weights_of(codes_of(odds))
    assert weights / weights.sum(1, keepdims=True) == pytest.approx(odds / odds.sum(1, keepdims=True), rel=0.06)


def test_what_a_tables_rows_share_is_stored_once_and_noise_not_at_all():
    codes, odds = np.full((200, 4), 255, np.uint8), np.array([0.7, 0.2, 0.05, 0.05])
    skewed, even = (
        table_terms(TokenTable("t", codes, RNG.multinomial(30, p, 200), np.array(True), (1,), ((0,),)), worth=1)
        for p in (odds, [0.25] * 4)
    )
    assert not even and sum(term.values.size for term in skewed) == 1 + 4
    weights = weights_of((255 + sum(step * values for step, values in skewed)).clip(0, 255))[0]
    assert weights / weights.sum() == pytest.approx(odds, rel=0.25)


def test_the_tracker_finds_the_output_that_predicts_another():
    networks = read_bank(builtin_model().arrays, 1).networks[4, 4]
    magnitudes = RNG.poisson(3, (4000, 16)).astype(np.uint8)
    magnitudes[:, 9] = RNG.choice([0, 40], 4000)
    magnitudes[:, 2] = RNG.poisson(0.1 + magnitudes[:, 9] / 2)
    facts, count = np.tile([16, 0, 0], (4000, 1)), len(networks.gains)
    for _ in range(6):
        networks = fit_tracker(networks, [Tracked(magnitudes, facts)] * count, trust=5)
    assert networks.taps[:, 9, 6] / 256 == pytest.approx([0.5] * count, abs=0.05)


@pytest.mark.parametrize(
    ("make", "shape", "loss"),
    [
        (lambda: Network(Dense.random(5, 7, RNG), Tanh(), Dense.random(7, 3, RNG)), (9, 5), squared_error),
        (lambda: Network(Dense.random(5, 7, RNG), Relu(), Dense.random(7, 3, RNG)), (9, 5), cross_entropy),
        (
            lambda: Network(
                *(restoring._Convolution(RNG.normal(size=(3, s, s, 3)) / 4, np.ones(3)) for s in (3, 1, 3))
            ),
            (2, 4, 5, 3),
            squared_error,
        ),
    ],
)
def test_gradients_match_finite_differences(make, shape, loss):
    network, inputs = make(), RNG.normal(size=shape).astype(np.float32)
    targets = RNG.uniform(size=network.forward(inputs).shape).astype(np.float32)
    network.backward_to_parameters(loss(network.forward(inputs), targets)[1])
    for parameter, gradient in zip(network.parameters, network.gradients, strict=True):
        nudge, losses = 1e-3 * np.sign(gradient), []
        for change in (nudge, -2 * nudge, nudge):
            parameter += change
            losses.append(loss(network.forward(inputs), targets)[0])
        assert (losses[0] - losses[1]) / 2 == pytest.approx(np.vdot(gradient, nudge), rel=0.03)


def test_rotating_speeds_learning_from_correlated_inputs():
    inputs = RNG.normal(size=(512, 12)).cumsum(1).cumsum(1).astype(np.float32)
    batch, losses = (inputs, np.diff(inputs, 2)), []
    for rotate in (False, True):
        network = Dense(np.zeros((12, 10)))
        losses.append(fit(network, [batch] * 300, squared_error, steps=300, rate=0.05, rotate=rotate)[-1])
    assert losses[1] < losses[0] / 4


def test_caps_hold_and_training_repeats():
    crops = [np.ascontiguousarray(photo(48, 48))]
    examples = [Codes(crops[0], 16)]
    options = {"block": 8, "masks": 10, "seed": 3, "progress": lambda _: None}
    first, second = (Model.from_changes(train_adaptive(examples, Trial(examples, 1e7), **options)) for _ in "ab")
    assert first.id == second.id
    sizes = {(row.height, row.width): row.masks.shape[1] for row in describe(first)}
    assert sizes == {(4, 4): 16, (4, 8): 10, (8, 8): 10}
    assert cost(crops[0], first) < 1.3 * cost(crops[0], builtin_model())
