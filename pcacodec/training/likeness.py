"""Whether crops from the same place in different images show the same things."""

import collections
from collections.abc import Iterable

import numpy as np

from pcacodec.training.crops import Crop, PageKind

Place = tuple[PageKind, tuple[int, int], tuple[int, ...]]  # the page, and a crop's corner and shape in it

_PAIRS = 200
_POOLED_SIDE = 64  # crops are averaged down to about this, which leaves their noise out
_SEQUENCE_LIKENESS = 0.5  # unrelated photos have about 0, and centred objects of one kind about 0.3


def by_place(crops: Iterable[Crop]) -> dict[Place, list[Crop]]:
    """Each place's crops, in the order of their images."""
    places = collections.defaultdict(list)
    for crop in sorted(crops, key=lambda crop: (crop.source, crop.page)):
        places[crop.kind, crop.corner, crop.samples.shape].append(crop)
    return places


def is_sequence(crops: list[Crop]) -> bool:
    """Whether most images have much of the detail of the one before."""
    pairs = [(one, run[index]) for run in by_place(crops).values() for index, one in enumerate(run[1:])]
    likenesses = [likeness(a.samples, b.samples) for a, b in pairs[:: len(pairs) // _PAIRS + 1]]
    return bool(likenesses) and bool(np.median(likenesses) > _SEQUENCE_LIKENESS)


def likeness(first: np.ndarray, second: np.ndarray) -> float:
    """The correlation of two crops' edges."""
    a, b = _edges(first), _edges(second)
    return float(a @ b / (np.linalg.norm(a) * np.linalg.norm(b) or 1))


def _edges(samples: np.ndarray) -> np.ndarray:
    factor = max(1, min(samples.shape[:2]) // _POOLED_SIDE)
    rows, columns = (length // factor for length in samples.shape[:2])
    finite = np.nan_to_num(samples[: rows * factor, : columns * factor].astype(np.float64), posinf=0, neginf=0)
    pooled = finite.clip(-1e30, 1e30).reshape(rows, factor, columns, -1).mean((1, 3))
    return np.concatenate([np.diff(pooled, axis=axis).ravel() for axis in (0, 1)])
