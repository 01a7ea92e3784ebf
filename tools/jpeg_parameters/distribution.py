"""The distribution of a coefficient: a nearly normal one and a heavy-tailed one, mixed as its shape says."""

import numpy as np

from pcacodec.coders.jpeg.blocks.symbols import FIRST_NUMBERS, FRACTIONS, SCALES, SHAPES, SHARED_SCALE, UNIT_SCALE
from pcacodec.kernels.entropy import cumulative

_POWER, _KNEE = 4.0, 1.4  # the heavy tail falls as this power, from about so many scales out
_LN2 = float(np.log(2))


def _sigmoid(x: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-x.clip(-60, 60)))


def likelihood(
    distance: np.ndarray, half_width: np.ndarray | float, log_scale: np.ndarray, shape: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The mass of an interval whose middle is `distance` from the mean, and its logarithm's three slopes.

    They are by the scale in octaves, by the shape, and by the mean, in scales toward the interval.
    """
    edges = np.stack([half_width - distance, -half_width - distance]) * np.exp2(-log_scale)
    squares, heaviness = edges * edges, _sigmoid(1.5 * shape)
    light = _sigmoid(edges * (1.6 + 0.07 * squares))
    root = np.sqrt(squares + _KNEE**2)
    heavy = _sigmoid(np.copysign(_POWER * np.log((np.abs(edges) + root) / _KNEE), edges))
    density = (1 - heaviness) * light * (1 - light) * (1.6 + 0.21 * squares) + heaviness * heavy * (
        1 - heavy
    ) * _POWER / root
    light, heavy = light[0] - light[1], heavy[0] - heavy[1]
    mass = light + heaviness * (heavy - light) + 1e-12
    by_scale = (density[1] * edges[1] - density[0] * edges[0]) * _LN2
    by_shape = (heavy - light) * 1.5 * heaviness * (1 - heaviness)
    return mass, by_scale / mass, by_shape / mass, (density[0] - density[1]) / mass


def code_length(outputs: np.ndarray, targets: np.ndarray) -> tuple[float, np.ndarray]:
    """Nats a coefficient. Targets are the terms and the value, in steps; the unit's logarithm; and a weight."""
    terms, (value, log_unit, weight) = targets[..., :-3], np.moveaxis(targets[..., -3:], -1, 0)
    log_scale = (log_unit + outputs[..., 0]).clip(-UNIT_SCALE / 8, 11)
    miss, shape = value - np.einsum("...t,...t", outputs[..., 2:], terms), outputs[..., 1]
    mass, by_scale, by_shape, by_mean = likelihood(np.abs(miss), 0.5, log_scale, shape.clip(-1.5, 1.5))
    # Beyond the tables' range an output does nothing, so it is only drawn back.
    by_shape = np.where((np.abs(shape) > 1.5) & (by_shape * shape > 0), -0.002 * shape, by_shape)
    by_scale = np.where((log_scale == -UNIT_SCALE / 8) & (by_scale < 0), 0, by_scale)
    gradient = np.empty_like(outputs)
    gradient[..., 0], gradient[..., 1] = by_scale, by_shape
    gradient[..., 2:] = terms * (by_mean * np.sign(miss) * np.exp2(-log_scale))[..., None]
    return -float(np.mean(np.log(mass) * weight)), gradient.clip(-12, 12) * (weight / -weight.size)[..., None]


def coding_tables() -> dict[str, np.ndarray]:
    """Each token's width, and its slopes in 32nds."""
    fraction, shape, scale = (axis[..., None] for axis in np.ogrid[:FRACTIONS, :SHAPES, :SCALES])
    numbers = np.arange(FIRST_NUMBERS[-1] + 1)
    values = (numbers + 1) // 2 * (numbers % 2 * 2 - 1) - fraction / 16
    shared = scale >= SHARED_SCALE  # there a number stands for a range of differences on both sides
    distance = np.where(shared, (numbers + 0.5), np.abs(values))
    distance, log_scale, shape = np.broadcast_arrays(distance, (scale - UNIT_SCALE) / 8, shape - (SHAPES - 1) / 2)
    mass, by_scale, by_shape, by_mean = likelihood(distance, 0.5, log_scale, shape)
    masses = np.add.reduceat(mass, FIRST_NUMBERS, -1)
    slopes = np.add.reduceat(np.stack([by_scale, by_shape, by_mean]) * mass, FIRST_NUMBERS, -1) / masses
    weights = np.pad(np.rint(masses * 2**30) + 1, ((0, 0),) * 3 + ((0, 1),))
    return {"widths": np.diff(cumulative(weights)), "slopes": np.rint(32 * slopes).clip(-127, 127).astype(np.int8)}
