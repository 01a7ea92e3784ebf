"""The linear predictors, by least squares in which each block counts inversely to its neighbourhood's errors."""

import numpy as np

from pcacodec.coders.jpeg.blocks.evidence import PREDICTOR_BITS
from pcacodec.coders.jpeg.blocks.workspace import ZIGZAG
from pcacodec.coders.jpeg.stacks import BlockPlane

_BLOCKS = 600  # taken from each plane
_ROUNDS = 3


def fit_linear(planes: list[BlockPlane], rng: np.random.Generator) -> np.ndarray:
    """(64, 2, 8, 2) int16: by index; the row or the column; the place along it; this block or the neighbour."""
    own, west, north, steps = map(np.concatenate, zip(*(_sample(plane, rng) for plane in planes), strict=True))
    fitted = np.zeros((64, 32))
    for index, (v, u) in enumerate(zip(*divmod(ZIGZAG, 8), strict=True)):
        row = np.stack([own[:, v] * (np.arange(8) > u), west[:, v]], -1)
        column = np.stack([own[:, :, u] * (np.arange(8) > v), north[:, :, u]], -1)
        taps, target = np.hstack([row, column]).reshape(-1, 32).astype(float), own[:, v, u]
        floor = steps[:, index] / 2 + 0.05 * np.abs(taps).mean(1)
        for _ in range(_ROUNDS):
            spread = floor + np.abs(target - taps @ fitted[index])
            weighted = taps.T / (spread * (floor + spread.mean()))
            moments = weighted @ taps
            fitted[index] = np.linalg.solve(moments + np.diag(1e-4 * moments.diagonal() + 1e-6), weighted @ target)
    return np.rint(fitted * 2**PREDICTOR_BITS).astype(np.int16).reshape(64, 2, 8, 2)


def _sample(plane: BlockPlane, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    y, x = (rng.integers(1, length, _BLOCKS) for length in plane.blocks.shape[:2])
    own, west, north = (
        (plane.blocks[place] * plane.steps)[:, np.argsort(ZIGZAG)].reshape(-1, 8, 8).astype(np.float32)
        for place in ((y, x), (y, x - 1), (y - 1, x))
    )
    level = (west[:, 0, 0] + north[:, 0, 0]) / 2
    for blocks in (own, west, north):
        blocks[:, 0, 0] -= level
    return own, west, north, np.tile(plane.steps, (_BLOCKS, 1))
