"""What has been seen of one bank's leaves, and the networks and edge filter that would suit them best."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from pcacodec.coders.adaptive.decode.canvas import LAST, LEVEL, NETWORK
from pcacodec.coders.adaptive.model import layout
from pcacodec.coders.adaptive.model.bank import ROWS_END
from pcacodec.coders.adaptive.model.layout import EDGE_CLASSES, EDGE_TAPS, MAX_NETWORKS, SHAPE_STRIDE, SHAPES
from pcacodec.coders.adaptive.model.networks import Bank, Networks
from pcacodec.training.adaptive.masks import prior_of, solve_network, unit_masks
from pcacodec.training.adaptive.observe import SAMPLE_COUNTS, SHAPE, PlaneObservation
from pcacodec.training.adaptive.tracker import Tracked

Shape = tuple[int, int]

_PENDING_VALUES = 4_000_000  # before they are folded into the sums
_TRACKED_LEAVES = 12_000  # for each network
_LEAF_BITS = 6  # roughly, for its split, network and `last`
_OUTPUT_BITS = (0.6 + 2 * np.log2(1 + np.arange(256))).astype(np.float32)  # roughly, by magnitude


class Evidence:
    """`trust` says how far to lean on the starting bank: at 1, a network counts for about a leaf for each sample."""

    def __init__(self, start: Bank, trust: float) -> None:
        self.start, self.trust = start, trust
        self.counts = np.zeros(ROWS_END)  # of tokens, laid out like the bank's rows
        # For each stored network: its leaves that have outputs, and roughly the bits of all its leaves.
        self.leaves, self.bits = ({shape: np.zeros(MAX_NETWORKS) for shape in start.networks} for _ in range(2))
        self._edge_sums = np.zeros((EDGE_CLASSES, EDGE_TAPS + 1))
        self._covariances: dict[tuple[Shape, int], np.ndarray] = {}
        self._weights: dict[tuple[Shape, int], float] = defaultdict(float)
        self._tracked: dict[tuple[Shape, int], list[Tracked]] = defaultdict(list)
        self._pending: list[PlaneObservation] = []
        self._pending_values = 0

    def add(self, plane: PlaneObservation) -> None:
        """It counts from the next `fold`."""
        self._edge_sums += plane.edge_sums
        self._pending.append(plane._replace(edge_sums=self._edge_sums))
        self._pending_values += plane.samples.size + plane.leaves.size + plane.entries.size
        if self._pending_values > _PENDING_VALUES:
            self.fold()

    def fold(self) -> None:
        if not self._pending:
            return
        _, *parts, _ = zip(*self._pending, strict=True)
        leaves, magnitudes, weights, samples, entries = map(np.concatenate, parts)
        self._pending, self._pending_values = [], 0
        self.counts += np.bincount(entries, minlength=ROWS_END)
        lasts, lengths = leaves[:, LAST], SAMPLE_COUNTS[leaves[:, SHAPE]] * (weights > 0)
        first_outputs, first_samples = lasts.cumsum() - lasts, lengths.cumsum() - lengths
        bits = _LEAF_BITS + np.bincount(np.arange(len(lasts)).repeat(lasts), _OUTPUT_BITS[magnitudes], len(lasts))
        for (shape, network), rows in _groups(leaves[:, SHAPE] * SHAPE_STRIDE + leaves[:, NETWORK]):
            height, width = SHAPES[shape]
            number, is_transposed = divmod(network, 2) if height == width else (network, height > width)
            key = (stored := (min(height, width), max(height, width))), number
            self.bits[stored][number] += bits[rows].sum()
            if weights[rows[0]]:
                order = layout.transposition(height, width) if is_transposed else np.arange(SAMPLE_COUNTS[shape])
                blocks = samples[first_samples[rows, None] + order]
                self._covariances[key] = self._covariances.get(key, 0) + blocks.T @ blocks
                self._weights[key] += weights[rows].sum()
            rows = rows[lasts[rows] > 0]
            self.leaves[stored][number] += len(rows)
            rows = rows[: _TRACKED_LEAVES - sum(len(one.facts) for one in self._tracked[key])]
            outputs = np.arange(self.start.networks[stored].gains.shape[1])
            padded = magnitudes.take(first_outputs[rows, None] + outputs, mode="clip") * (outputs < lasts[rows, None])
            self._tracked[key].append(Tracked(padded, leaves[rows][:, [LAST, LEVEL, LEVEL + 1]]))

    def fade(self, keep: float) -> None:
        """Keep this share of the sums for the next round."""
        self._tracked.clear()
        for sums in (
            self.counts,
            self._edge_sums,
            *self._covariances.values(),
            *self.leaves.values(),
            *self.bits.values(),
        ):
            sums *= keep
        for key in self._weights:
            self._weights[key] *= keep

    def tracked(self, shape: Shape) -> list[Tracked]:
        """For each network, some of its leaves since the last `fade`."""
        count, outputs = self.start.networks[shape].gains.shape
        nothing = Tracked(np.zeros((0, outputs), np.uint8), np.zeros((0, 3), np.int32))
        parts = (zip(nothing, *self._tracked[shape, number], strict=True) for number in range(count))
        return [Tracked(*map(np.concatenate, fields)) for fields in parts]

    def solved(self, shape: Shape, old: Networks, numbers: Iterable[int]) -> Networks:
        """With new predictors and masks for those of these networks whose samples have been seen."""
        new = Networks(*(array.copy() for array in old))
        blocks = self.trust * (shape[0] * shape[1] + 128)
        for number in numbers:
            if (covariance := self._covariances.get((shape, number))) is not None:
                prior = prior_of(self.start.networks[shape], number, blocks)
                solved = solve_network(covariance, shape, unit_masks(old, number), old.shifts.shape[1], prior, sweeps=5)
                variances = (solved.variances / (self._weights[shape, number] + blocks)).clip(max=6e4)
                for name, array in solved._replace(variances=variances)._asdict().items():
                    getattr(new, name)[number] = array
        return new

    def ramps(self) -> np.ndarray:
        """Least squares, over the taps that lie within the two leaves."""
        ramps = (128 * self._edge_sums[:, :-1] + 100.0 * self.start.ramps) / (self._edge_sums[:, -1:] + 100)
        classes, taps = np.indices(ramps.shape)
        within = (taps >= EDGE_TAPS // 2 - (4 << (classes >> 3))) & (taps < EDGE_TAPS // 2 + (4 << (classes >> 1 & 3)))
        return (ramps * within).round().clip(-64, 64).astype(np.int8)


def _groups(keys: np.ndarray) -> Iterable[tuple[tuple[int, int], np.ndarray]]:
    """Each shape and network among these keys, with the rows that have it."""
    order = np.argsort(keys, kind="stable")
    distinct, starts = np.unique(keys[order], return_index=True)
    return zip((divmod(key, SHAPE_STRIDE) for key in distinct.tolist()), np.split(order, starts[1:]), strict=True)
