import numpy as np
import pytest

from pcacodec.image.curves import RatePoint, bd_rate, cost_ratio, mean_curve, pooled_psnr


def curve(factor, scores):
    return [RatePoint(factor * 2 ** (score / 6), score) for score in scores]


def test_bd_rate_of_a_known_shift():
    theirs = curve(1, (28, 33, 45))
    assert cost_ratio(curve(0.8, (44, 30, 37, np.inf)), theirs) == pytest.approx(0.8)
    assert cost_ratio(curve(0.8, (44, 50)), theirs) is None
    ours = [curve(0.5, (30, 40)), curve(0.7, (30, 40)), curve(9, (60, 70))]
    assert bd_rate(ours, [theirs] * 3) == (pytest.approx(-40), 2)


def test_a_ratio_within_a_range():
    ours, theirs = [RatePoint(1, 30), RatePoint(1, 40), RatePoint(100, 50)], [RatePoint(2, 30), RatePoint(2, 50)]
    assert cost_ratio(ours, theirs, (32, 40)) == pytest.approx(0.5)


def test_mean_curve():
    assert mean_curve([[RatePoint(1, 30), RatePoint(5, np.inf)], [RatePoint(3, 34), RatePoint(6, 50)]]) == [
        RatePoint(2, 32)
    ]


def test_pooled_psnr_is_that_of_the_mean_error():
    assert pooled_psnr([20, np.inf], [1, 9]) == pytest.approx(30)
    assert pooled_psnr([np.inf], [1]) == np.inf
