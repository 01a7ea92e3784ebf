import numpy as np
import pytest

from pcacodec.coders.exact.decoder import decode_tile
from pcacodec.coders.exact.encoder import encode_tile
from pcacodec.coders.exact.parameters import Parameters
from pcacodec.model import Model
from pcacodec.training.exact import code_length, train_exact


def collection(count, seed):
    """Small images whose second band mirrors the first, as no photo's does."""
    rng = np.random.default_rng(seed)
    first = 3000 + rng.normal(0, 30, (count, 24, 24)).cumsum(1)
    return list(np.stack([first, 6000 - first + rng.normal(0, 2, first.shape)], -1).astype(np.uint16))


def test_training_shrinks_unseen_images_and_repeats():
    crops = [*collection(30, 0), np.zeros((9, 9, 3), np.uint8)]
    arrays = train_exact(crops)
    model, (image,) = Model("adaptive", arrays), collection(1, 1)
    payload, decoded = encode_tile(image, 0, "default", model), np.empty_like(image)
    decode_tile(payload, decoded, 0, model)
    assert np.array_equal(decoded, image)
    assert len(payload) < 0.8 * len(encode_tile(image, 0, "default", None))
    assert Model("adaptive", train_exact(crops)).id == model.id


@pytest.mark.parametrize("shapes", [[], [(1, 1, 1)], [(40, 40, 3)], [(2, 2, 5000)] * 2])
def test_too_little_to_learn_from_gives_nothing(shapes):
    assert train_exact([np.full(shape, 9, np.uint8) for shape in shapes]) == {}


def test_flat_and_extreme_crops_give_valid_arrays():
    rng = np.random.default_rng(0)
    crops = [
        (65535 * (rng.random((64, 64, 1)) < share) - rng.integers(3, size=(64, 64, 1)) * (share > 0)).astype(np.uint16)
        for share in [0, 0.5] * 6
    ]
    Parameters(train_exact(crops) or pytest.fail("nothing was learned"))


def test_the_gradient_is_that_of_the_code_length():
    rng = np.random.default_rng(0)
    outputs, targets = rng.normal(0, 0.3, (50, 2)), np.column_stack([rng.normal(0, 2, 50), np.full(50, 2), np.ones(50)])
    nudge = rng.normal(0, 1e-6, outputs.shape)
    loss, gradient = code_length(outputs, targets)
    assert code_length(outputs + nudge, targets)[0] - loss == pytest.approx(np.vdot(gradient, nudge), rel=1e-3)
