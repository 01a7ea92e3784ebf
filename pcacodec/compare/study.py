"""What the report measures beyond the tables, on a sample of the images: curves, and what training saves."""

import contextlib
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from pcacodec.compare.measure import code, is_builtin
from pcacodec.compare.results import Result, by_label, split_by_training
from pcacodec.compare.setup import Setup
from pcacodec.compare.sweep import our_curve, peer_curve
from pcacodec.errors import PcaCodecError
from pcacodec.files import Picture
from pcacodec.image.curves import Curve, bd_rate, mean_curve
from pcacodec.model import builtin_model

BUILTIN = "built-in model"
PIXEL_BUDGET = 2_000_000
FEWEST, MOST = 3, 100  # images in the sample
LARGEST_SIDE = 1024


class Study(NamedTuple):
    images: int
    untrained: bool  # no model was trained on any of them
    curves: dict[str, dict[int, Curve]]  # for each codec, for each image of the sample that it could code
    savings: dict[str, float | None]  # each trained model's share of the built-in model's bytes that it saves

    def bd_rate(self, ours: str, theirs: str) -> tuple[float | None, int]:
        a, b = self.curves.get(ours, {}), self.curves.get(theirs, {})
        return bd_rate([a[image] for image in a if image in b], [b[image] for image in a if image in b])

    def mean_curves(self, leader: str) -> tuple[dict[str, Curve], int]:
        """Means over the images on which `leader` is never exact, and their number. Only a codec that coded every one
        of them, at the same settings, has a curve."""
        each = self.curves.get(leader, {})
        images = [image for image, curve in each.items() if all(math.isfinite(p.score) for p in curve)] or list(each)
        means: dict[str, Curve] = {}
        for label, curves in self.curves.items():
            if images and all(image in curves for image in images):
                shared = min(len(curves[image]) for image in images)  # deep images have more settings, at the end
                if len(mean := mean_curve([curves[image][:shared] for image in images])) > 1:
                    means[label] = mean
        return means, len(images)


def study(setup: Setup, results: Sequence[Result], progress: Callable[[float], None]) -> Study:
    untrained = split_by_training(results)[1]
    first = next(iter(by_label(untrained or results).values()))
    if setup.for_eye and not (first := [result for result in first if result.ssimulacra2 is not None]):
        return Study(0, bool(untrained), {}, {})
    sample = _spread([result for result in first if result.psnr is not None] or first)
    trained = {label: model for label, model in setup.models.items() if not is_builtin(model)}
    models = {**setup.models, **({BUILTIN: builtin_model(setup.effort)} if len(trained) == len(setup.models) else {})}
    found = Study(len(sample), bool(untrained), {}, {})
    pictures = [_centre(setup.read(Path(result.file)).picture) for result in sample]
    for image, picture in enumerate(pictures):
        for label, model in models.items():
            with contextlib.suppress(PcaCodecError):  # such as a size below the smallest for a tiny image
                curve = our_curve(picture, model, setup)
                found.curves.setdefault(label, {})[image] = curve
        for name in setup.peers:
            with contextlib.suppress(PcaCodecError):  # the table of images gives the reason
                curve = peer_curve(picture, setup.peer(name), setup.peak, setup.for_eye)
                found.curves.setdefault(setup.peer(name).title, {})[image] = curve
        progress((image + 1) / len(pictures))
    builtin = next(label for label, model in models.items() if is_builtin(model))
    # Deep images are exact when no rate is given.
    is_exact = not setup.for_eye and all(result.max_error == 0 for result in first)
    rate = setup.rate if "max_error" in setup.rate else {"lossless": True} if is_exact else None
    for label, model in trained.items():
        if rate and model.coder != "classic":
            ours, theirs = (sum(code(p, m, setup, rate).size for p in pictures) for m in (model, models[builtin]))
            found.savings[label] = 1 - ours / theirs
        else:
            change = found.bd_rate(label, builtin)[0]
            found.savings[label] = None if change is None else -change / 100
    return found


def _spread(results: Sequence[Result]) -> Sequence[Result]:
    typical = min(fmean(result.pixels for result in results), LARGEST_SIDE**2)
    count = min(len(results), MOST, max(FEWEST, int(PIXEL_BUDGET / typical)))
    return [results[place * len(results) // count] for place in range(count)]


def _centre(picture: Picture) -> Picture:
    """At most a megapixel from the middle, so that a report on huge images takes no longer than their table."""
    _, height, width, _ = picture.pages.shape
    pages = max(1, LARGEST_SIDE**2 // (height * width))
    limits = {"P": pages, "Y": LARGEST_SIDE, "X": LARGEST_SIDE}
    window = []
    for axis, length in zip(picture.axes, picture.samples.shape, strict=True):
        kept = min(length, limits.get(axis, length))
        window.append(slice((length - kept) // 2, (length + kept) // 2))
    return replace(picture, samples=picture.samples[tuple(window)].copy())
