import numpy as np
import pytest

from pcacodec.encoding.rates.estimate import BYTES_CURVE, ERROR_CURVE
from tests.images import photo
from tools.estimate_constants import effort_factors, fitted, misses, trials_of


@pytest.fixture(scope="module")
def trials():
    return [trial for part in np.hsplit(photo(128, 256), 2) for trial in trials_of(part)]


@pytest.mark.parametrize("curve", [BYTES_CURVE, ERROR_CURVE])
def test_a_fit_from_a_poor_start_matches_the_constants_in_use(trials, curve):
    found = fitted(trials, curve._replace(factor=3 * curve.factor, power=1))
    assert np.linalg.norm(misses(trials, found)) < np.linalg.norm(misses(trials, curve)) < 0.3 * len(trials) ** 0.5


def test_more_effort_gives_less_error(trials):
    factors = effort_factors(trials, 1)
    assert factors["best"] < factors["default"] == 1 < factors["fast"]
