"""An adaptive model's parts. Each stays as it is built in unless held-back crops show that it earns its bytes."""

from typing import Any

from pcacodec.model import Model, packing
from pcacodec.model.changes import Change, Changes
from pcacodec.training import gain
from pcacodec.training.adaptive import train_adaptive
from pcacodec.training.adaptive.trial import Trial
from pcacodec.training.crops import Codes, Crop, count_images, count_samples
from pcacodec.training.exact import train_exact
from pcacodec.training.progress import Progress, part_of
from pcacodec.training.sampling import ENOUGH_HELD_IMAGES, Sample, Split
from pcacodec.training.view import SharedView, find_view

# A part must earn its bytes on this many times the images given, and on no fewer than this many: collections grow.
_GROWTH, _LEAST_PLANNED_IMAGES = 3, 500
_LEAST_GAIN = 0.003  # less than this on held-back images is noise
# A model fitted to one photo can gain 5% on a part held back, and more on a small one, yet lose 9% on other photos.
_LEAST_DOUBTFUL_GAIN, _LEAST_SAMPLES_FOR_A_PART = 0.1, 1_000_000
_NO_GAIN = {"gain": 0.0, "bytes_saved": 0.0, "lossless_gain": 0.0, "lossless_bytes_saved": 0.0}


def train_parts(
    sample: Sample, split: Split, block: int | None, masks: int | None, seed: int, progress: Progress
) -> tuple[Changes, dict[str, Any]]:
    """The changes to the built-in model, and notes of what they gain. Caps that were asked for are always kept."""
    capped = block is not None or masks is not None
    notes: dict[str, Any] = {"block": block, "masks": masks} if capped else {}
    if (least := _least_gain(split)) is None and not capped:
        return {}, notes
    planned = max(_GROWTH * sample.images, _LEAST_PLANNED_IMAGES) * gain.mean_page_size(sample.crops)
    trial = Trial([crop.codes() for crop in split.held or split.training], planned)
    view = None if capped else find_view(split, trial)  # caps would not hold for the images that a view leaves
    trial = trial.guided(view.guides(split.held)) if view else trial
    progress(0.1)
    examples = _codes(split.training, view)
    lossy = train_adaptive(examples, trial, block=block, masks=masks, seed=seed, progress=part_of(progress, 0.1, 0.65))
    if least is None:
        return lossy, notes
    exact = _train_exact(split.training, view, part_of(progress, 0.65, 0.93))
    if view:
        changes, gains = _with_view(lossy | exact, view, split.held, sample.crops)
        return (changes, gains) if max(gains["gain"], gains["lossless_gain"]) >= least else ({}, dict(_NO_GAIN))
    changes, notes = {}, notes | _NO_GAIN
    for prefix, part, measure in (("", lossy, gain.adaptive_sizes), ("lossless_", exact, gain.lossless_sizes)):
        if part:
            sizes = measure(split.held, _always(changes | part))
            saved = (sizes.builtin - sizes.trained) * planned / count_samples(split.held)
            if (sizes.gain >= least and saved > packing.packed_size(part)) or (capped and part is lossy):
                changes |= part
                notes |= gain.as_notes(prefix, sizes, split.held)
    return changes, notes


def _with_view(
    changes: Changes, view: SharedView, held: list[Crop], every: list[Crop]
) -> tuple[Changes, dict[str, Any]]:
    """Measure, and then add the held-back images to the picture: they are often the latest, and so the most telling."""
    held, models = sorted(held, key=lambda crop: crop.corner), view.models(changes)  # each place has a model
    notes: dict[str, Any] = gain.as_notes("", gain.adaptive_sizes(held, models), held)
    notes |= gain.as_notes("coarse_", gain.adaptive_sizes(held, models, gain.COARSE), held)
    notes |= gain.as_notes("lossless_", gain.lossless_sizes(held, models), held)
    view = SharedView(view.averaging, every)
    return changes | view.changes, notes | {"picture_shape": list(view.averaging.kind[:3]), "picture_bytes": view.size}


def _codes(crops: list[Crop], view: SharedView | None) -> list[Codes]:
    """With a view, only the crops that it guides: the model will serve no others."""
    if view is None:
        return [crop.codes() for crop in crops]
    return [crop.codes(behind=view.behind(crop)) for crop in crops if crop.kind == view.averaging.kind]


def _train_exact(crops: list[Crop], view: SharedView | None, progress: Progress) -> Changes:
    codes = [crop.exact_codes(view.behind(crop) if view else None) for crop in crops]
    codes = [one.aligned()[0] for one in codes if view is None or one.guide is not None]
    arrays = train_exact(
        [one.samples for one in codes], progress, [one.guide for one in codes if one.guide is not None]
    )
    return {name: Change.of(array) for name, array in arrays.items()}


def _always(changes: Changes) -> gain.ModelFor:
    model = Model.from_changes(changes)
    return lambda crop: model


def _least_gain(split: Split) -> float | None:
    """The gain on the held crops that shows a gain on other images, or None if there is too little for any to."""
    if not split.held:
        return None
    many_bands = all(crop.samples.shape[2] > 4 for crop in split.held)  # of which the built-in model knows nothing
    if split.whole_images:
        return _LEAST_GAIN if many_bands or count_images(split.held) >= ENOUGH_HELD_IMAGES else _LEAST_DOUBTFUL_GAIN
    if count_samples(split.training) < _LEAST_SAMPLES_FOR_A_PART:
        return None
    return _LEAST_GAIN if many_bands else _LEAST_DOUBTFUL_GAIN
