"""Tries changes on held-back crops, and weighs what they would save on the collection against their own bytes."""

import copy
import itertools
from typing import NamedTuple

import numpy as np

from pcacodec.coders.adaptive.encoder import encode_tile, quantum_of
from pcacodec.coders.adaptive.search.effort import BIT_COST
from pcacodec.model import Model, builtin_model, packing
from pcacodec.model.changes import Changes, apply_changes
from pcacodec.threads import map_in_threads
from pcacodec.training.crops import Codes

_LEAST_GAIN = 0.002  # a smaller share of the bytes is noise
_LEVELS = 3  # steps, from the finest to the coarsest that the images are likely to be given
_FINEST, _COARSEST = 0.5, (2, 12)  # times the default step; the least and the most
_LEAST_STEPS_IN_RANGE = 7
_MOST_SAMPLES = 1_500_000


class Draft(NamedTuple):
    start: Changes  # what its parts build on
    parts: dict[str, Changes]
    model: Model
    size: int
    coded: float  # the collection's bytes
    cost: float  # the same, with its squared error at the going price in bytes

    @property
    def changes(self) -> Changes:
        return _merged(self.start, self.parts)

    @property
    def total(self) -> float:
        return self.size + self.cost


class Trial:
    """Each level of step counts alike, as in a BD-rate, and bytes are those of the middle one."""

    def __init__(self, held: list[Codes], planned_samples: float) -> None:
        """`planned_samples` are those of the whole collection, over which a change must earn its bytes."""
        self.planned_samples, self.coarsest, self._held = planned_samples, _coarsest(held), held
        self._cases = _cases(held)
        levels = np.array([level for _, level in self._cases])
        results = self._code(builtin_model(), [one._replace(guide=None) for one in held])
        sizes = np.bincount(levels, results[:, 0]) + 1
        rates = sizes / np.bincount(levels, [held[index].samples.size for index, _ in self._cases])
        self._weights = (planned_samples * np.exp(np.log(rates).mean()) / _LEVELS / sizes)[levels]
        self.builtin = self._draft({}, {}, builtin_model(), results)

    def guided(self, guides: list[np.ndarray | None]) -> "Trial":
        """The same trial, with one of these guides for each crop."""
        trial = copy.copy(self)
        trial._held = [one._replace(guide=guide) for one, guide in zip(self._held, guides, strict=True)]
        return trial

    def run(self, start: Changes, parts: dict[str, Changes]) -> Draft:
        parts = {name: part for name, part in parts.items() if part}
        changes = _merged(start, parts)
        model = Model("adaptive", apply_changes(builtin_model().arrays, changes)) if changes else builtin_model()
        return self._draft(start, parts, model, self._code(model, self._held))

    def _code(self, model: Model, held: list[Codes]) -> np.ndarray:
        factors = np.geomspace(_FINEST, self.coarsest, _LEVELS)
        cases = [held[index]._replace(step=max(held[index].step * factors[level], 1)) for index, level in self._cases]
        return np.array(map_in_threads(lambda case: _bytes_and_error(case, model), cases, None))

    def _draft(self, start: Changes, parts: dict[str, Changes], model: Model, results: np.ndarray) -> Draft:
        coded, error = self._weights @ results
        return Draft(start, parts, model, packing.packed_size(_merged(start, parts)), coded, coded + error)

    def pruned(self, draft: Draft) -> Draft:
        """Without each part that does not earn its bytes. The last ones are tried first."""
        for name in reversed(draft.parts):
            without = self.run(draft.start, {key: part for key, part in draft.parts.items() if key != name})
            if without.total - draft.total <= _LEAST_GAIN * draft.coded:
                draft = without
        return draft


def _coarsest(held: list[Codes]) -> float:
    """The default step follows most samples. Images with a few bright objects are often given far coarser ones."""
    spans = [np.ptp(np.percentile(one.samples, [0.1, 99.9])) / one.step for one in held]
    return float(np.clip(np.quantile(spans, 0.75) / _LEAST_STEPS_IN_RANGE, *_COARSEST))


def _cases(held: list[Codes]) -> list[tuple[int, int]]:
    """Which crops are coded, and at which levels: as many different ones as there is time for."""
    cases, samples = [], 0
    for turn, index in itertools.product(range(_LEVELS), range(len(held))):
        cases.append((index, (turn + index) % _LEVELS))
        if (samples := samples + held[index].samples.size) > _MOST_SAMPLES and len(
            {level for _, level in cases}
        ) == _LEVELS:
            break
    return cases


def _merged(start: Changes, parts: dict[str, Changes]) -> Changes:
    return start | {name: change for part in parts.values() for name, change in part.items()}


def _bytes_and_error(example: Codes, model: Model) -> tuple[int, float]:
    """Its bytes, and the bytes that its squared error is worth. One that this coder cannot take counts for nothing."""
    (example, moves), decoded = example.aligned(), np.empty_like(example.samples)
    if (
        payload := encode_tile(example.samples, round(256 * example.step), "default", model, decoded, example.guide)
    ) is None:
        return 0, 0.0
    errors = np.subtract(decoded, example.samples, dtype=np.float64).ravel()
    return moves + len(payload), float(errors @ errors) / (8 * float(BIT_COST) * quantum_of(example.step) ** 2)
