"""A view that images share, as from a fixed camera: a picture of it, for the model to carry as their guide."""

import collections
import functools
import operator
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pcacodec.coders.exact.encoder import encode_tile
from pcacodec.decoding.decode import decode
from pcacodec.decoding.guides import MOST_PICTURE_BYTES
from pcacodec.encoding.encode import encode
from pcacodec.image.samples import working_copy
from pcacodec.model import PICTURE, Model
from pcacodec.model.changes import Change, Changes
from pcacodec.model.packing import MOST_IN_ARRAY
from pcacodec.training.adaptive.trial import Trial
from pcacodec.training.crops import Crop, PageKind, count_samples
from pcacodec.training.likeness import by_place
from pcacodec.training.sampling import Split

_LEAST_IMAGES = 2
_AVERAGED_CROPS, _AVERAGED_SAMPLES = 32, 2_000_000  # at one place: whichever allows more
# What is tried in averaging, beginning with the first of each.
_TRIMS, _FINENESSES = (0.1, 0.0, 0.3), (4, 1, 2, 8, 16)
# A picture makes the encoder try each tile twice, and keeps the rest of the model from images of another size.
_LEAST_GAIN, _LEAST_LOSSLESS_GAIN = 0.05, 0.02
_MOST_BYTES = MOST_IN_ARRAY * 3 // 4  # with room to grow when the held-back images are added
_TRIED_LOSSLESS = 4  # crops


class Averaging(NamedTuple):
    kind: PageKind
    trimmed: float  # the share of the images that is left out at each end of a sample's values
    fineness: int  # the default quality's step over the picture's


class SharedView:
    def __init__(self, averaging: Averaging, crops: list[Crop], average: np.ndarray | None = None) -> None:
        """`average` is what that gives for these crops, if it is known."""
        self.averaging, alike = averaging, [crop for crop in crops if crop.kind == averaging.kind]
        self.average = _average(alike, averaging) if average is None else average
        step = float(np.median([crop.step for crop in alike])) / averaging.fineness
        has_alpha = averaging.kind.channels > alike[0].samples.shape[2]
        self._file = encode(self.average, step=step, alpha=has_alpha, nodata=alike[0].settings.nodata)
        self._picture = working_copy(decode(self._file).reshape(averaging.kind[:3]))
        self.size = len(self._file)

    @property
    def changes(self) -> Changes:
        return _holding(self._file)

    def behind(self, crop: Crop) -> np.ndarray | None:
        """The part of the picture that guides a crop."""
        return self._picture[crop.window].copy() if crop.kind == self.averaging.kind else None

    def guides(self, crops: list[Crop]) -> list[np.ndarray | None]:
        """The same, as the lossy coder is given them."""
        return [crop.codes(behind=self.behind(crop)).guide for crop in crops]

    def models(self, changes: Changes) -> Callable[[Crop], Model]:
        """For each crop, a model that codes it as the one with these changes and this picture codes its page."""

        @functools.lru_cache(1)
        def model(window: bytes) -> Model:
            return Model.from_changes(changes | _holding(window))

        return lambda crop: model(
            self._file
            if (part := self.behind(crop)) is None
            else encode(part, lossless=True, alpha=False, effort="fast")
        )


def find_view(split: Split, trial: Trial) -> SharedView | None:
    """The picture that saves the most on held-back images, its own bytes counted, if any saves enough."""
    if not split.whole_images or (kind := _usual_kind(split)) is None:
        return None

    def tried(view: SharedView) -> tuple[float, SharedView]:
        saved = trial.builtin.cost - trial.guided(view.guides(split.held)).run({}, {}).cost
        return (saved - view.size) / max(trial.builtin.coded, 1), view

    first = Averaging(kind, _TRIMS[0], _FINENESSES[0])
    gain, view = tried(SharedView(first, split.training))
    if gain > _LEAST_GAIN / 2:
        others = (SharedView(first._replace(trimmed=trimmed), split.training) for trimmed in _TRIMS[1:])
        gain, view = max((gain, view), *map(tried, others), key=operator.itemgetter(0))
        others = (
            SharedView(view.averaging._replace(fineness=n), split.training, view.average) for n in _FINENESSES[1:]
        )
        gain, view = max((gain, view), *map(tried, others), key=operator.itemgetter(0))
    if gain < _LEAST_GAIN:  # dust and a sensor's pattern may lie far below the step, and still show when coded exactly
        view = SharedView(view.averaging._replace(fineness=max(_FINENESSES)), split.training, view.average)
        if _lossless_gain(view, split.held[:_TRIED_LOSSLESS], trial.planned_samples) < _LEAST_LOSSLESS_GAIN:
            return None
    return view if view.size <= _MOST_BYTES else None


def _usual_kind(split: Split) -> PageKind | None:
    """The size and type that most held-back crops' pages have, if a picture of it can be learned."""
    kind = collections.Counter(crop.kind for crop in split.held).most_common(1)[0][0]
    images = {(crop.source, crop.page) for crop in split.training if crop.kind == kind}
    fits = kind.height * kind.width * kind.channels * kind.dtype.itemsize <= MOST_PICTURE_BYTES
    return kind if len(images) >= _LEAST_IMAGES and kind.dtype.kind in "uif" and fits else None


def _lossless_gain(view: SharedView, crops: list[Crop], planned_samples: float) -> float:
    def size(crop: Crop, picture: np.ndarray | None) -> int:
        (codes, _, guide), moves = crop.exact_codes(picture).aligned()
        return moves + len(encode_tile(codes, 0, "default", None, guide=guide))

    alone, guided = sum(size(crop, None) for crop in crops), sum(size(crop, view.behind(crop)) for crop in crops)
    return 1 - (guided + view.size * count_samples(crops) / planned_samples) / alone


def _average(crops: list[Crop], averaging: Averaging) -> np.ndarray:
    """Each sample's trimmed mean, which leaves out what only passes by. Alpha, and what no crop shows, is 1."""
    picture = np.ones(averaging.kind[:3], averaging.kind.dtype)
    for run in by_place(crops).values():
        most = max(_AVERAGED_CROPS, _AVERAGED_SAMPLES // run[0].samples.size)
        values = np.sort([crop.samples for crop in run[:: -(-len(run) // most)]], axis=0)
        cut = min(int(averaging.trimmed * len(values)), (len(values) - 1) // 2)
        with np.errstate(all="ignore"):  # NaN and infinities stay what they are
            mean = values[cut : len(values) - cut].mean(axis=0, dtype=np.float64)
            picture[run[0].window] = mean if picture.dtype.kind == "f" else mean.round()
    return picture


def _holding(file: bytes) -> Changes:
    return {PICTURE: Change.of(np.frombuffer(file, np.uint8))}
