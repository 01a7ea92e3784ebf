"""Lloyd's iteration: code crops with the model, refit the model to what was chosen, and go round again."""

import itertools
import os
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from pcacodec.coders.adaptive.model.layout import HEIGHT, WIDTH
from pcacodec.coders.adaptive.model.networks import bank_arrays, shape_prefix
from pcacodec.coders.adaptive.search.effort import Effort
from pcacodec.model import Model
from tools.photo_model.banks import BankTrainer
from tools.photo_model.restoring import Layers
from tools.photo_model.watch import Patches, WatchedPlane, watch

Crop = tuple[np.ndarray, float]  # (H, W, C) samples, and the step to code them with

_THREADS = min(os.cpu_count() or 1, 8)  # results do not depend on it
_MOST_LOGGED = 20_000  # blocks of one shape in a round


class Round(NamedTuple):
    effort: Effort
    tables: bool = True  # whether tables, trackers and ramps are refitted
    masks: bool = True  # and, if so, predictors and masks too
    sharpness: float = 1.0  # of the odds of splits and networks; less keeps the rare ones in play
    keep: float = 0.5  # the share of the sums that the next round starts with
    logged_share: float = 0.1  # about how much of the area is logged for each shape's shortlister
    shortlist_steps: int = 0
    shortlist_rate: float = 8e-3


class Trainer:
    def __init__(self, banks: dict[int, BankTrainer], rng: np.random.Generator) -> None:
        """`banks` are by the first plane that each codes."""
        self.banks, self._rng = banks, rng
        self.layers: Layers = []
        self._visits_a_pixel = np.tile(1 / (HEIGHT * WIDTH), (len(banks), 1))

    def arrays(self) -> dict[str, np.ndarray]:
        arrays = {"adaptive.planes": np.array(list(self.banks), np.uint16)}
        for number, trainer in enumerate(self.banks.values()):
            arrays |= bank_arrays(number, trainer.bank)
            for shape, shortlister in trainer.shortlisters.items():
                arrays |= {shape_prefix(number, shape) + name: array for name, array in shortlister._asdict().items()}
        for number, (weights, biases) in enumerate(self.layers):
            arrays |= {f"adaptive.restore.{number}.weights": weights, f"adaptive.restore.{number}.biases": biases}
        return arrays

    def run(self, crops: Iterable[Crop], pixels: int, settings: Round) -> list[Patches]:
        """One round, over crops of about this many pixels in all. Returns patches if the effort restores."""
        wanted = np.minimum(settings.logged_share * pixels / (HEIGHT * WIDTH), _MOST_LOGGED)
        periods = np.ceil(self._visits_a_pixel * pixels / (wanted + 1e-9)).clip(1, 1 << 40).astype(np.int64)
        trainers, patches = list(self.banks.values()), []
        for planes, its_patches in self._watch(crops, settings.effort, periods):
            for plane in planes:
                trainers[plane.observed.bank].add(plane)
            if its_patches:
                patches.append(its_patches)
        self._visits_a_pixel = np.array([trainer.visits for trainer in trainers]) / pixels

        def update(trainer: BankTrainer, rng: np.random.Generator) -> None:
            trainer.visits[:] = 0
            trainer.update(
                tables=settings.tables, masks=settings.masks, sharpness=settings.sharpness, keep=settings.keep
            )
            if settings.shortlist_steps:
                trainer.update_shortlisters(settings.shortlist_steps, settings.shortlist_rate, rng)

        with ThreadPoolExecutor(_THREADS) as pool:
            list(pool.map(update, trainers, self._rng.spawn(len(trainers))))
        return patches

    def _watch(
        self, crops: Iterable[Crop], effort: Effort, periods: np.ndarray
    ) -> Iterator[tuple[list[WatchedPlane], Patches | None]]:
        model = Model("adaptive", self.arrays())
        jobs = ((crop, step, effort, model, periods, int(self._rng.integers(1 << 31))) for crop, step in crops)
        with ThreadPoolExecutor(_THREADS) as pool:
            while batch := list(itertools.islice(jobs, 4 * _THREADS)):  # so that few results wait in memory
                yield from pool.map(lambda job: watch(*job), batch)
