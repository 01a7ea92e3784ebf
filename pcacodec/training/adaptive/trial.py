"""Tries changes on held-back crops, and weighs what they would save on the collection against their own bytes."""

from typing import NamedTuple

import numpy as np

from pcacodec.coders.adaptive.encoder import encode_tile, quantum_of
from pcacodec.coders.adaptive.search.effort import BIT_COST
from pcacodec.model import Model, builtin_model, packing
from pcacodec.model.changes import Changes, apply_changes
from pcacodec.threads import map_in_threads
from pcacodec.training.adaptive.observe import Example

_LEAST_GAIN = 0.002  # a smaller share of the bytes is noise
_STEPS = (1, 0.5, 2)  # times the default step, for one example after another
_MOST_SAMPLES = 1_000_000


class Candidate(NamedTuple):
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
    def __init__(self, held: list[Example], planned_samples: float) -> None:
        """`planned_samples` are those of the whole collection, over which a change must earn its bytes."""
        self.planned_samples, self._examples = planned_samples, []
        samples = 0
        for index in range(len(held) * len(_STEPS)):
            turn, place = divmod(index, len(held))
            step = max(held[place].step * _STEPS[(turn + place) % len(_STEPS)], 1)
            self._examples.append(held[place]._replace(step=step))
            if (samples := samples + held[place].samples.size) > _MOST_SAMPLES and index >= len(_STEPS) - 1:
                break
        self._scale = planned_samples / samples

    def run(self, start: Changes, parts: dict[str, Changes]) -> Candidate:
        parts = {name: part for name, part in parts.items() if part}
        changes = _merged(start, parts)
        model = Model("adaptive", apply_changes(builtin_model().arrays, changes))
        results = map_in_threads(lambda example: _code(example, model), self._examples, None)
        coded, error = self._scale * np.sum(results, axis=0)
        return Candidate(start, parts, model, packing.packed_size(changes), coded, coded + error)

    def pruned(self, candidate: Candidate) -> Candidate:
        """Without each part that does not earn its bytes. The last ones are tried first."""
        for name in reversed(candidate.parts):
            without = self.run(candidate.start, {key: part for key, part in candidate.parts.items() if key != name})
            if without.total - candidate.total <= _LEAST_GAIN * candidate.coded:
                candidate = without
        return candidate


def _merged(start: Changes, parts: dict[str, Changes]) -> Changes:
    return start | {name: change for part in parts.values() for name, change in part.items()}


def _code(example: Example, model: Model) -> tuple[int, float]:
    """Its bytes, and the bytes that its squared error is worth. One that this coder cannot take counts for nothing."""
    decoded = np.empty_like(example.samples)
    if (payload := encode_tile(example.samples, round(256 * example.step), "default", model, decoded)) is None:
        return 0, 0.0
    errors = np.subtract(decoded, example.samples, dtype=np.float64).ravel()
    return len(payload), float(errors @ errors) / (8 * float(BIT_COST) * quantum_of(example.step) ** 2)
