"""The step at which a picture that is tuned for the eye should reach a quality: that quality as its SSIMULACRA 2."""

import math

import numpy as np

from pcacodec.encoding.rates.estimate import Estimate

# What a score falls short of 100 by, as the weights of `terms`. Fitted: python -m tools.look_constants.
LOG_SHORTFALL = (1.864, 0.97, 0.329)
_LOG_STEPS = math.log(0.99), math.log(256)  # from one that is lossless
_HALVINGS = 14


def terms(estimate: Estimate, step: float) -> tuple[float, float, float]:
    """The last is how much of the picture is busy enough to err by a whole step. Smooth parts look right anyway."""
    return 1, math.log(step), math.log(estimate.squared_error(step) / step**2)


def step_for_look(estimate: Estimate, quality: float) -> float:
    fine, coarse = _LOG_STEPS
    for _ in range(_HALVINGS):
        middle = (fine + coarse) / 2
        score = 100 - math.exp(np.dot(LOG_SHORTFALL, terms(estimate, math.exp(middle))))
        fine, coarse = (middle, coarse) if score > quality else (fine, middle)
    return math.exp(fine)
