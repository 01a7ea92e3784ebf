"""The steps of training: sample, hold back, learn, measure, and keep what gains."""

import numbers
import statistics
from typing import Any, NamedTuple

import numpy as np

from pcacodec import learn
from pcacodec.coders.classic.layout import LARGEST_BLOCK, SMALLEST_BLOCK
from pcacodec.errors import PcaCodecError
from pcacodec.model import Model
from pcacodec.model.changes import Change
from pcacodec.threads import one_blas_thread
from pcacodec.training import classic, gain
from pcacodec.training.crops import Crop, count_images, count_samples
from pcacodec.training.progress import Progress, part_of
from pcacodec.training.sampling import Reading, Sample, Split, draw_sample, hold_back

Arrays = dict[str, np.ndarray]
Notes = dict[str, Any]

_ADAPTIVE_BLOCKS = (4, 64)


class TrainingOptions(NamedTuple):
    coder: str = "adaptive"
    block: int | None = None
    masks: int | None = None
    learner: str = "sanger"
    standardize: bool = False
    seed: int = 0
    curve: bool = False

    def check(self) -> None:
        if self.coder not in ("adaptive", "classic"):
            raise PcaCodecError(f"coder must be adaptive or classic, not {self.coder!r}")
        learn.by_name(self.learner)
        asked = {"learner": self.learner != "sanger", "standardize": self.standardize, "curve": self.curve}
        if self.coder != "classic" and any(asked.values()):
            raise PcaCodecError(f"the {max(asked, key=asked.__getitem__)} option needs the classic coder")
        blocks = (SMALLEST_BLOCK, LARGEST_BLOCK) if self.coder == "classic" else _ADAPTIVE_BLOCKS
        for name, (low, high) in {"block": blocks, "masks": (1, 2**16), "seed": (0, 2**64 - 1)}.items():
            value = getattr(self, name)
            whole = isinstance(value, numbers.Integral) and not isinstance(value, bool)
            if not (whole and low <= int(value) <= high) and (value is not None or name == "seed"):
                raise PcaCodecError(f"{name} must be a whole number from {low} to {high}, not {value!r}")


class Trained(NamedTuple):
    model: Model
    curve: classic.Convergence | None


@one_blas_thread
def run_training(images: Any, options: TrainingOptions, reading: Reading, progress: Progress) -> Trained:
    options.check()
    options = TrainingOptions(*(value.item() if isinstance(value, np.generic) else value for value in options))  # type: ignore[arg-type]
    sample = draw_sample(images, reading, options.seed, part_of(progress, 0, 0.1))
    train = _train_classic if options.coder == "classic" else _train_adaptive
    trained = train(sample, options, part_of(progress, 0.1, 1))
    progress(1)
    return trained


def _train_adaptive(sample: Sample, options: TrainingOptions, progress: Progress) -> Trained:
    from pcacodec.training.parts import train_parts

    split = hold_back(sample.crops)
    changes, notes = train_parts(sample, split, options.block, options.masks, options.seed, progress)
    if changes:  # a model that learned nothing has no advantage on any image
        changes["trained_on"] = Change.of(_fingerprints(sample.crops, np.uint32))
    return Trained(Model.from_changes(changes, notes | _what_was_used(sample, split, options)), None)


def _train_classic(sample: Sample, options: TrainingOptions, progress: Progress) -> Trained:
    channels = classic.model_channels([crop.samples for crop in sample.crops])
    usable = [crop for crop in sample.crops if classic.can_code(crop.samples.shape[2], channels)]
    notes: Notes = {"channels": channels, "images_left_out": count_images(sample.crops) - count_images(usable)}
    notes["image_size"] = list(statistics.mode(crop.kind[:2] for crop in usable))
    sample, split = sample._replace(crops=usable), hold_back(usable)
    arrays, measured, curve = _classic_arrays(usable, split, channels, options, progress)
    arrays["trained_on"] = _fingerprints(usable, np.uint64)
    return Trained(Model("classic", arrays, notes | measured | _what_was_used(sample, split, options)), curve)


def _fingerprints(crops: list[Crop], kind: type[np.unsignedinteger]) -> np.ndarray:
    return np.unique(np.array([crop.fingerprints for crop in crops], np.uint64).astype(kind))


def _classic_arrays(
    crops: list[Crop], split: Split, channels: int, options: TrainingOptions, progress: Progress
) -> tuple[Arrays, Notes, classic.Convergence | None]:
    """Learning is quick, so it runs twice: to be measured, and then on everything."""
    block = options.block or classic.BLOCK
    learner = classic.make_learner(options.learner, channels, block, options.masks, options.standardize, options.seed)

    def blocks_of(some: list[Crop]) -> np.ndarray:
        return classic.training_blocks([crop.codes(classic=True)[0] for crop in some], channels, block, options.seed)

    notes: Notes = {"block": block, "masks": learner.n_components, "learner": options.learner}
    if split.held:
        trial, _ = classic.train_classic(blocks_of(split.training), block, learner, part_of(progress, 0, 0.4))
        notes |= gain.as_notes("", gain.classic_sizes(split.held, Model("classic", trial)), split.held)
    blocks = blocks_of(crops)
    arrays, curve = classic.train_classic(blocks, block, learner, part_of(progress, 0.6, 1), options.curve)
    notes["standardize"] = bool(options.standardize)
    notes["variance_kept"] = round(float(learner.explained_variance_ratio_.sum()) or 1, 6)
    notes["sample_range"] = [0, 255] if blocks.itemsize == 1 else np.percentile(blocks[::7], [0.1, 99.9]).tolist()
    return arrays, notes, curve


def _what_was_used(sample: Sample, split: Split, options: TrainingOptions) -> Notes:
    return {
        "seed": options.seed,
        "sources": sample.sources,
        "collection": sample.images,
        "sources_used": len({crop.source for crop in sample.crops}),
        "images": count_images(sample.crops),
        "samples": count_samples(sample.crops),
        "sampled": not sample.complete,
        "held_back": count_images(split.held),
        "held_back_whole": split.whole_images,
    }
