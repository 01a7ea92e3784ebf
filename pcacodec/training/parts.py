"""An adaptive model's parts. Each stays as it is built in unless held-back crops show that it earns its bytes."""

from typing import Any

from pcacodec.model import Model, packing
from pcacodec.model.changes import Change, Changes
from pcacodec.training import gain
from pcacodec.training.adaptive import train_adaptive
from pcacodec.training.adaptive.observe import Example
from pcacodec.training.adaptive.trial import Trial
from pcacodec.training.crops import Crop, count_images, count_samples
from pcacodec.training.exact import train_exact
from pcacodec.training.progress import Progress, part_of
from pcacodec.training.sampling import ENOUGH_HELD_IMAGES, Sample, Split

# A part must earn its bytes on this many times the images given, and on no fewer than this many: collections grow.
_GROWTH, _LEAST_PLANNED_IMAGES = 3, 500
_LEAST_GAIN = 0.003  # less than this on held-back images is noise
# A model fitted to one photo can gain 5% on a part held back, and more on a small one, yet lose 9% on other photos.
_LEAST_DOUBTFUL_GAIN, _LEAST_SAMPLES_FOR_A_PART = 0.1, 1_000_000


def train_parts(
    sample: Sample, split: Split, block: int | None, masks: int | None, seed: int, progress: Progress
) -> tuple[Changes, dict[str, Any]]:
    """The changes to the built-in model, and notes of what they gain. Caps that were asked for are always kept."""
    capped = block is not None or masks is not None
    notes: dict[str, Any] = {"block": block, "masks": masks} if capped else {}
    if (least := _least_gain(split)) is None and not capped:
        return {}, notes
    planned = max(_GROWTH * sample.images, _LEAST_PLANNED_IMAGES) * gain.mean_page_size(sample.crops)
    trial = Trial(_examples(split.held or split.training), planned)
    lossy = train_adaptive(
        _examples(split.training), trial, block=block, masks=masks, seed=seed, progress=part_of(progress, 0, 0.65)
    )
    if least is None:
        return lossy, notes

    def earns(sizes: gain.Sizes, part: Changes) -> bool:
        saved = (sizes.builtin - sizes.trained) * planned / count_samples(split.held)
        return sizes.gain >= least and saved > packing.packed_size(part)

    notes |= {"gain": 0.0, "bytes_saved": 0.0, "lossless_gain": 0.0, "lossless_bytes_saved": 0.0}
    changes: Changes = {}
    if lossy and (earns(sizes := gain.adaptive_sizes(split.held, Model.from_changes(lossy)), lossy) or capped):
        changes |= lossy
        notes |= gain.as_notes("", sizes, split.held)
    progress(0.7)
    learned = train_exact([crop.exact_codes() for crop in split.training], part_of(progress, 0.7, 0.98))
    exact: Changes = {name: Change.of(array) for name, array in learned.items()}
    if exact and earns(sizes := gain.lossless_sizes(split.held, Model.from_changes(changes | exact)), exact):
        changes |= exact
        notes |= gain.as_notes("lossless_", sizes, split.held)
    return changes, notes


def _examples(crops: list[Crop]) -> list[Example]:
    return [Example(*crop.codes()) for crop in crops]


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
