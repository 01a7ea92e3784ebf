"""A bank that is refitted whole after each round."""

from collections import defaultdict

import numpy as np

from pcacodec.coders.adaptive.model.layout import HEIGHT, SHAPES, STORED_SHAPES, WIDTH
from pcacodec.coders.adaptive.model.networks import Bank, Networks
from pcacodec.coders.adaptive.search.analysis import Shortlister
from pcacodec.training.adaptive.evidence import Evidence, Shape
from pcacodec.training.adaptive.tracker import fit_tracker
from tools.photo_model.shortlisters import fit_shortlister, transposed_entries
from tools.photo_model.tables import flattened, recount
from tools.photo_model.watch import WatchedPlane

_LOGGED_VALUES = 40_000_000  # for each shape
_LOGGED_ENTRIES = 150_000
_LEAST_ENTRIES = 500


class BankTrainer:
    def __init__(self, start: Bank, shortlisters: dict[Shape, Shortlister], trust: float) -> None:
        self.bank, self.shortlisters, self._evidence = start, shortlisters, Evidence(start, trust)
        self.visits = np.zeros(len(SHAPES))
        self._logged: dict[int, list[np.ndarray]] = defaultdict(list)

    def add(self, plane: WatchedPlane) -> None:
        self.visits += plane.visits
        self._evidence.add(plane.observed)
        for shape, entry in plane.logged:
            self._logged[shape].append(entry)

    def update(self, *, tables: bool, masks: bool, sharpness: float, keep: float) -> None:
        """Refit all but the shortlisters, and keep this share of the sums for the next round."""
        evidence = self._evidence
        evidence.fold()
        if tables:
            networks = {shape: self._refit(shape, masks) for shape in self.bank.networks}
            refitted = self.bank._replace(networks=networks, ramps=evidence.ramps())
            self.bank = recount(refitted, evidence.start, evidence.counts, 38 + 20 * evidence.trust)
            self.bank = flattened(self.bank, sharpness) if sharpness < 1 else self.bank
        evidence.fade(keep)

    def _refit(self, shape: Shape, masks: bool) -> Networks:
        networks = fit_tracker(self.bank.networks[shape], self._evidence.tracked(shape), 5 + 10 * self._evidence.trust)
        return self._evidence.solved(shape, networks, range(len(networks.gains))) if masks else networks

    def update_shortlisters(self, steps: int, rate: float, rng: np.random.Generator) -> None:
        """Train on the latest entries of the search log."""
        for shape, entries in self._logged.items():
            del entries[
                : -min(_LOGGED_VALUES // len(entries[0]), _LOGGED_ENTRIES // (1 + (HEIGHT[shape] != WIDTH[shape])))
            ]
        for stored in STORED_SHAPES:
            plain, turned = (self._logged.get(SHAPES.index(size)) for size in (stored, stored[::-1]))
            if plain and turned and len(plain) + len(turned) >= _LEAST_ENTRIES:
                both = np.vstack([plain, transposed_entries(np.array(turned), stored[::-1])])
                passes = min(steps, len(both) // 12)  # few entries would be learned by heart
                self.shortlisters[stored] = fit_shortlister(self.shortlisters[stored], both, passes, rate, rng)
