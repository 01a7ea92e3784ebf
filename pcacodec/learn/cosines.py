"""The cosine basis: the principal components of smooth signals, and so the masks to assume before any are learned."""

import numpy as np


def cosines(size: int, count: int | None = None) -> np.ndarray:
    """The `count` smoothest of `size` orthogonal rows. They swing between -1 and 1, so are not of unit length."""
    return np.cos(np.outer(np.arange(size)[:count], np.arange(size) + 0.5) * np.pi / size)
