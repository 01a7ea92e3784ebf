"""The steps of training: sample, hold back, learn, measure, and keep what gains."""

import numbers
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from pcacodec import learn
from pcacodec.coders.classic.layout import LARGEST_BLOCK, SMALLEST_BLOCK
from pcacodec.errors import PcaCodecError
from pcacodec.model import Model, builtin_model
from pcacodec.threads import one_blas_thread
from pcacodec.training import classic, gain
from pcacodec.training.crops import Crop
from pcacodec.training.sampling import ENOUGH_HELD_IMAGES, Reading, Sample, Split, draw_sample, hold_back

Arrays = dict[str, np.ndarray]
Notes = dict[str, Any]
Progress = Callable[[float], None]

_LEAST_GAIN = 0.003  # less than this on held-back images is noise
# A model fitted to one photo can gain 5% on a part held back, and more on a small one, yet lose 9% on other photos.
_LEAST_DOUBTFUL_GAIN, _LEAST_SAMPLES_FOR_A_PART = 0.1, 1_000_000
_ADAPTIVE_BLOCKS = (4, 64)


class Options(NamedTuple):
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
def run_training(images: Any, options: Options, reading: Reading, progress: Progress) -> Trained:
    options.check()
    options = Options(*(value.item() if isinstance(value, np.generic) else value for value in options))  # type: ignore[arg-type]
    sample = draw_sample(images, reading, options.seed, _part(progress, 0, 0.1))
    curve = None
    if options.coder == "classic":
        channels = classic.model_channels([crop.samples for crop in sample.crops])
        usable = [crop for crop in sample.crops if classic.can_code(crop.samples.shape[2], channels)]
        notes: Notes = {"channels": channels, "images_left_out": _images(sample.crops) - _images(usable)}
        sample = sample._replace(crops=usable)
        split = hold_back(usable)
        arrays, measured, curve = _classic(usable, split, channels, options, _part(progress, 0.1, 1))
    else:
        notes, split = {}, hold_back(sample.crops)
        arrays, measured = _adaptive(sample.crops, split, options, _part(progress, 0.1, 1))
    arrays["trained_on"] = np.unique(np.array([crop.fingerprints for crop in sample.crops], np.uint64))
    progress(1)
    return Trained(Model(options.coder, arrays, notes | measured | _what_was_used(sample, split, options)), curve)


def _part(progress: Progress, start: float, end: float) -> Progress:
    return lambda done: progress(start + (end - start) * min(done, 1))


def _classic(
    crops: list[Crop], split: Split, channels: int, options: Options, progress: Progress
) -> tuple[Arrays, Notes, classic.Convergence | None]:
    """Learning is quick, so it runs twice: to be measured, and then on everything."""
    block = options.block or classic.BLOCK
    learner = classic.make_learner(options.learner, channels, block, options.masks, options.standardize, options.seed)

    def blocks_of(some: list[Crop]) -> np.ndarray:
        return classic.training_blocks([crop.codes(classic=True)[0] for crop in some], channels, block, options.seed)

    notes: Notes = {"block": block, "masks": learner.n_components, "learner": options.learner}
    if split.held:
        trial, _ = classic.train_classic(blocks_of(split.training), block, learner, _part(progress, 0, 0.4))
        notes |= _gain_notes("", gain.classic_sizes(split.held, Model("classic", trial)), split.held)
    blocks = blocks_of(crops)
    arrays, curve = classic.train_classic(blocks, block, learner, _part(progress, 0.6, 1), options.curve)
    notes["standardize"] = bool(options.standardize)
    notes["variance_kept"] = round(float(learner.explained_variance_ratio_.sum()) or 1, 6)
    notes["sample_range"] = [0, 255] if blocks.itemsize == 1 else np.percentile(blocks[::7], [0.1, 99.9]).tolist()
    return arrays, notes, curve


def _adaptive(crops: list[Crop], split: Split, options: Options, progress: Progress) -> tuple[Arrays, Notes]:
    """Each of the two parts stays as it is built in unless held-back crops gain by it, or caps were asked for."""
    from pcacodec.training.adaptive import train_adaptive
    from pcacodec.training.exact import train_exact

    def lossy_part(some: list[Crop], progress: Progress) -> Arrays:
        codes, steps = map(list, zip(*(crop.codes() for crop in some), strict=True))
        caps = {"block": options.block, "masks": options.masks}
        return train_adaptive(codes, steps, **caps, seed=options.seed, progress=progress)

    def exact_part(some: list[Crop]) -> Arrays:
        return train_exact([crop.exact_codes() for crop in some])

    capped = options.block is not None or options.masks is not None
    notes: Notes = {"block": options.block, "masks": options.masks} if capped else {}
    arrays = {name: array for name, array in builtin_model().arrays.items() if name.startswith("adaptive.")}
    if (least := _least_gain(split)) is None:
        return lossy_part(crops, progress) if capped else arrays, notes
    first, again = (_part(progress, 0, 0.55), _part(progress, 0.55, 1)) if split.train_again else (progress, progress)
    lossy = lossy_part(split.training, _part(first, 0, 0.75))
    exact = exact_part(split.training)
    first(0.9)
    lossy_sizes = gain.adaptive_sizes(split.held, Model("adaptive", lossy))
    if capped or lossy_sizes.gain >= least:
        arrays = lossy_part(crops, _part(again, 0, 0.8)) if split.train_again else lossy
        notes |= _gain_notes("", lossy_sizes, split.held)
    if exact and (exact_sizes := gain.lossless_sizes(split.held, Model("adaptive", lossy | exact))).gain >= least:
        arrays |= (exact_part(crops) if split.train_again else None) or exact
        notes |= _gain_notes("lossless_", exact_sizes, split.held)
    return arrays, {"gain": 0.0, "bytes_saved": 0.0, "lossless_gain": 0.0, "lossless_bytes_saved": 0.0} | notes


def _least_gain(split: Split) -> float | None:
    """The gain on the held crops that shows a gain on other images, or None if there is too little for any to."""
    if not split.held:
        return None
    many_bands = all(crop.samples.shape[2] > 4 for crop in split.held)  # of which the built-in model knows nothing
    if split.whole_images:
        return _LEAST_GAIN if many_bands or _images(split.held) >= ENOUGH_HELD_IMAGES else _LEAST_DOUBTFUL_GAIN
    if _samples(split.training) < _LEAST_SAMPLES_FOR_A_PART:
        return None
    return _LEAST_GAIN if many_bands else _LEAST_DOUBTFUL_GAIN


def _gain_notes(prefix: str, sizes: gain.Sizes | None, held: list[Crop]) -> Notes:
    """The share of the bytes that is saved, and the bytes that this makes on an image of the mean size."""
    if sizes is None:
        return {}
    image_size = np.mean(list({(crop.source, crop.page): crop.page_size for crop in held}.values()))
    saved = (sizes.builtin - sizes.trained) * image_size / _samples(held)
    return {f"{prefix}gain": round(float(sizes.gain), 4), f"{prefix}bytes_saved": round(float(saved), 1)}


def _what_was_used(sample: Sample, split: Split, options: Options) -> Notes:
    return {
        "seed": options.seed,
        "sources": sample.sources,
        "sources_used": len({crop.source for crop in sample.crops}),
        "images": _images(sample.crops),
        "samples": _samples(sample.crops),
        "sampled": not sample.complete,
        "held_back": _images(split.held),
        "held_back_whole": split.whole_images,
    }


def _images(crops: list[Crop]) -> int:
    return len({(crop.source, crop.page) for crop in crops})


def _samples(crops: list[Crop]) -> int:
    return sum(crop.samples.size for crop in crops)
