"""One bank's changes from the built-in bank that it starts as: only those that should save more than their bytes."""

import numpy as np

from pcacodec.coders.adaptive.model.bank import sides
from pcacodec.coders.adaptive.model.layout import SHAPE_STRIDE, SHAPES
from pcacodec.coders.adaptive.model.networks import Bank, Networks, bank_arrays, last_tokens, read_bank
from pcacodec.model import builtin_model
from pcacodec.model.changes import Change, Changes, Term, whole_numbers
from pcacodec.training.adaptive.evidence import Evidence, Shape
from pcacodec.training.adaptive.tables import counted_tables, table_terms
from pcacodec.training.adaptive.tracker import fit_tracker, sensitivities

_HOPED_GAIN = 0.35  # a network is learned anew if this share of its leaves' bits would pay for it
_BITS_A_BYTE = 7  # of a network, once packed
# What `Evidence.solved` changes, and how finely that is stored. Coarser weights lose more than they save.
_STEPS = {"probes": 1, "shifts": 1, "patterns": 1, "masks": 1, "gains": 32, "variances": 512, "families": 1}
_TRACKER_STEPS = (2, 4, 8, 16, 32, 64)
_ENTRY_BITS, _ARRAY_BITS = 7, 300  # to store that an entry changes, and to list an array
_RAMP_STEP = 4


class BankChanger:
    def __init__(self, number: int, origin: int, block: int | None, masks: int | None, trust: float) -> None:
        """Bank `number`, from built-in bank `origin`, with no block longer than `block` and no more than `masks`."""
        self._number, self._prefix, self._origin = number, f"adaptive.{number}.", f"adaptive.{origin}."
        self._learned = _capped(read_bank(builtin_model().arrays, origin), block, masks)
        self.evidence = Evidence(self._learned, trust)
        self._chosen = {
            shape: np.zeros(len(networks.gains), bool) for shape, networks in self._learned.networks.items()
        }

    def start(self) -> Changes:
        """What makes it the bank that it starts as."""
        base, capped = builtin_model().arrays, bank_arrays(self._number, self.evidence.start)
        changes: Changes = {}
        for origin in (name for name in base if name.startswith(self._origin)):
            name = self._prefix + origin.removeprefix(self._origin)
            if name in capped or name.rpartition(".")[2] not in Networks._fields:
                array = capped.get(name, base[origin])
                if name != origin or array.shape != base[origin].shape:
                    changes[name] = Change(array.dtype, array.shape, origin)
            elif name in base:
                changes[name] = None
        return changes

    def wanted(self) -> np.ndarray:
        """By shape and network: those that are being learned anew."""
        wanted = np.zeros((len(SHAPES), SHAPE_STRIDE), bool)
        for stored, chosen in self._chosen.items():
            for shape, numbers in sides(stored):
                wanted[shape, numbers][: len(chosen)] = chosen
        return wanted

    def refit(self, worth: float) -> dict[str, Changes]:
        """The changes by part, if each leaf in the evidence stands for `worth` leaves of the collection."""
        self.evidence.fold()
        parts: dict[str, Changes] = {"networks": {}, "trackers": {}, "tables": {}}
        if not self.evidence.counts.any():
            return parts
        for shape in self._learned.networks:
            parts["networks"] |= self._networks(shape, worth)
            parts["trackers"] |= self._trackers(shape, worth)
        for table in counted_tables(self.evidence.start, self.evidence.counts):
            parts["tables"] |= self._change(table.name, table.codes, table_terms(table, worth))
        start = self.evidence.start.ramps
        parts["tables"] |= self._change("ramps", start, _rounded(start, self.evidence.ramps(), _RAMP_STEP))
        return parts

    def _networks(self, shape: Shape, worth: float) -> Changes:
        start = self.evidence.start.networks[shape]
        bits = _BITS_A_BYTE * sum(getattr(start, name)[0].nbytes for name in _STEPS)
        chosen = _HOPED_GAIN * worth * self.evidence.bits[shape][: len(start.gains)] > bits
        self._chosen[shape] = chosen
        learned = self.evidence.solved(shape, self._learned.networks[shape], np.flatnonzero(chosen).tolist())
        changes: Changes = {}
        for name, step in _STEPS.items():
            old, new = getattr(start, name), getattr(learned, name)
            new[~chosen] = old[~chosen]
            changes |= self._change(f"{shape[0]}x{shape[1]}.{name}", old, _rounded(old, new, step))
        self._learned = self._learned._replace(networks=self._learned.networks | {shape: learned})
        return changes

    def _trackers(self, shape: Shape, worth: float) -> Changes:
        tracked, start = self.evidence.tracked(shape), self.evidence.start.networks[shape]
        learned = fit_tracker(self._learned.networks[shape], tracked, 5 + 10 * self.evidence.trust)
        self._learned = self._learned._replace(networks=self._learned.networks | {shape: learned})
        changes: Changes = {}
        for name, bits in sensitivities(learned, tracked, worth * self.evidence.leaves[shape]).items():
            old = getattr(start, name)
            changes |= self._change(f"{shape[0]}x{shape[1]}.{name}", old, _thinned(old, getattr(learned, name), bits))
        return changes

    def _change(self, name: str, start: np.ndarray, terms: tuple[Term, ...]) -> Changes:
        return {self._prefix + name: Change(start.dtype, start.shape, self._origin + name, terms)} if terms else {}


def _rounded(old: np.ndarray, new: np.ndarray, step: int) -> tuple[Term, ...]:
    values = ((whole_numbers(new).astype(np.int64) - whole_numbers(old)) / step).round().astype(np.int64)
    return (Term(step, values),) if values.any() else ()


def _thinned(old: np.ndarray, new: np.ndarray, sensitivity: np.ndarray) -> tuple[Term, ...]:
    """Each difference is dropped, or rounded as coarsely as is best for its own bits and those that its error costs."""
    differences = new.astype(np.float32) - old
    best, least = np.zeros_like(differences), sensitivity * differences**2
    for step in _TRACKER_STEPS:
        values = (differences / step).round()
        bits = _ENTRY_BITS + 2 * np.log2(1 + abs(values)) + sensitivity * (differences - step * values) ** 2
        best, least = np.where(bits < least, step * values, best), np.minimum(bits, least)
    saved = (sensitivity * differences**2 - least).sum()
    return (
        _rounded(np.zeros(old.shape, np.int64), best.astype(np.int64), _TRACKER_STEPS[0]) if saved > _ARRAY_BITS else ()
    )


def _capped(bank: Bank, block: int | None, masks: int | None) -> Bank:
    """Without blocks longer than `block` or masks past `masks`. 4 x 4 blocks keep all theirs, to hold anything."""
    kept = {shape: networks for shape, networks in bank.networks.items() if max(shape) <= (block or max(shape))}
    if masks:
        kept = {
            shape: networks if shape == (4, 4) else _first_masks(networks, masks) for shape, networks in kept.items()
        }
    return bank._replace(networks=kept)


def _first_masks(networks: Networks, count: int) -> Networks:
    tokens = last_tokens(min(count, networks.gains.shape[1]))
    by_output = {name: getattr(networks, name)[:, :count] for name in ("masks", "gains", "variances", "taps")}
    return networks._replace(
        **by_output,
        slopes=networks.slopes[..., :count],
        bases=networks.bases[:tokens, :count],
        lasts=networks.lasts[..., :tokens],
    )
