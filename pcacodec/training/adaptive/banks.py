"""What one bank has seen so far, and the better bank that follows from it."""

from collections import defaultdict

import numpy as np

from pcacodec.coders.adaptive.model import layout
from pcacodec.coders.adaptive.model.bank import ROWS_END
from pcacodec.coders.adaptive.model.layout import EDGE_CLASSES, EDGE_TAPS, HEIGHT, SHAPES, STORED_SHAPES, WIDTH
from pcacodec.coders.adaptive.model.networks import Bank, Networks
from pcacodec.coders.adaptive.search.analysis import Shortlister
from pcacodec.training.adaptive.masks import prior_of, solve_network, unit_masks
from pcacodec.training.adaptive.observe import Leaves, PlaneObservation
from pcacodec.training.adaptive.shortlisters import fit_shortlister, transposed_entries
from pcacodec.training.adaptive.tables import flattened, recount
from pcacodec.training.adaptive.tracker import fit_tracker

Shape = tuple[int, int]

_PENDING_VALUES = 4_000_000  # of one shape, before they are folded into covariances
_TRACKED_LEAVES = 12_000  # for each network
_LOGGED_VALUES = 40_000_000  # for each shape
_LOGGED_ENTRIES = 150_000
_LEAST_ENTRIES = 500


class BankTrainer:
    """`trust` says how far to lean on the starting bank: at 1, a network counts for about a leaf for each sample."""

    def __init__(self, start: Bank, shortlisters: dict[Shape, Shortlister], trust: float) -> None:
        self.bank, self.shortlisters, self._start, self._trust = start, shortlisters, start, trust
        self.visits = np.zeros(len(SHAPES))
        self._counts = np.zeros(ROWS_END)
        self._edge_sums = np.zeros((EDGE_CLASSES, EDGE_TAPS + 1))
        self._entries: list[np.ndarray] = []
        self._pending: dict[int, list[Leaves]] = defaultdict(list)
        self._pending_values = np.zeros(len(SHAPES))
        self._covariances: dict[tuple[Shape, int], np.ndarray] = {}
        self._weights: dict[tuple[Shape, int], float] = defaultdict(float)
        self._tracked: dict[tuple[Shape, int], list[tuple[np.ndarray, np.ndarray]]] = defaultdict(list)
        self._logged: dict[int, list[np.ndarray]] = defaultdict(list)

    def add(self, plane: PlaneObservation) -> None:
        self.visits += plane.visits
        self._edge_sums += plane.edge_sums
        self._entries.append(plane.entries.astype(np.int32))
        if len(self._entries) > 200:
            self._count_entries()
        for shape, entry in plane.logged:
            self._logged[shape].append(entry)
        for shape, leaves in plane.leaves.items():
            self._pending[shape].append(leaves)
            self._pending_values[shape] += leaves.samples.size
            if self._pending_values[shape] > _PENDING_VALUES:
                self._fold(shape)

    def _count_entries(self) -> None:
        if self._entries:
            self._counts += np.bincount(np.concatenate(self._entries), minlength=ROWS_END)
        self._entries = []

    def _fold(self, shape: int) -> None:
        leaves = Leaves(*map(np.concatenate, zip(*self._pending.pop(shape), strict=True)))
        self._pending_values[shape] = 0
        height, width = SHAPES[shape]
        stored_shape, transposition = (min(height, width), max(height, width)), layout.transposition(height, width)
        numbers = leaves.networks >> (height == width)
        is_transposed = leaves.networks & 1 if height == width else np.full(len(numbers), height > width)
        for number in np.unique(numbers).tolist():
            rows, key = np.flatnonzero(numbers == number), (stored_shape, number)
            plain, turned = (leaves.samples[rows[is_transposed[rows] == side]] for side in (0, 1))
            samples = np.vstack([plain, turned.take(transposition, 1)])
            self._covariances[key] = self._covariances.get(key, 0) + samples.T @ samples
            self._weights[key] += leaves.weights[rows].sum()
            if sum(len(facts) for _, facts in self._tracked[key]) < _TRACKED_LEAVES:
                rows = rows[leaves.facts[rows, 0] > 0][:_TRACKED_LEAVES]
                self._tracked[key].append((leaves.magnitudes[rows], leaves.facts[rows]))

    def update(self, *, tables: bool, masks: bool, sharpness: float, keep: float) -> None:
        """Refit all but the shortlisters, and keep this share of the sums for the next round."""
        for shape in list(self._pending):
            self._fold(shape)
        self._count_entries()
        if tables:
            networks = {shape: self._refit(shape, masks) for shape in self.bank.networks}
            self.bank = recount(
                self.bank._replace(networks=networks, ramps=self._ramps()),
                self._start,
                self._counts,
                38 + 20 * self._trust,
            )
            self.bank = flattened(self.bank, sharpness) if sharpness < 1 else self.bank
        self._tracked.clear()
        for sums in (self._counts, self._edge_sums, *self._covariances.values()):
            sums *= keep
        for key in self._weights:
            self._weights[key] *= keep

    def _refit(self, shape: Shape, masks: bool) -> Networks:
        old = self.bank.networks[shape]
        count, outputs = old.gains.shape
        nothing = (np.zeros((0, outputs), np.uint8), np.zeros((0, 3), np.int32))
        tracked = [[nothing, *self._tracked[shape, number]] for number in range(count)]
        magnitudes, facts = ([np.concatenate([part[field] for part in parts]) for parts in tracked] for field in (0, 1))
        new = Networks(*(array.copy() for array in fit_tracker(old, magnitudes, facts, 5 + 10 * self._trust)))
        blocks = self._trust * (shape[0] * shape[1] + 128)
        for number in range(count):
            if masks and (shape, number) in self._covariances:
                prior = prior_of(self._start.networks[shape], number, blocks)
                solved = solve_network(
                    self._covariances[shape, number],
                    shape,
                    unit_masks(old, number),
                    old.shifts.shape[1],
                    prior,
                    sweeps=5,
                )
                solved = solved._replace(
                    variances=(solved.variances / (self._weights[shape, number] + blocks)).clip(max=6e4)
                )
                for name, array in solved._asdict().items():
                    getattr(new, name)[number] = array
        return new

    def _ramps(self) -> np.ndarray:
        """Least squares, over the taps that lie within the two leaves."""
        ramps = (128 * self._edge_sums[:, :-1] + 100.0 * self._start.ramps) / (self._edge_sums[:, -1:] + 100)
        classes, taps = np.indices(ramps.shape)
        within = (taps >= EDGE_TAPS // 2 - (4 << (classes >> 3))) & (taps < EDGE_TAPS // 2 + (4 << (classes >> 1 & 3)))
        return (ramps * within).round().clip(-64, 64).astype(np.int8)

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
