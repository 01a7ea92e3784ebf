"""What a model gains over the built-in one on held-back crops, from real files."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from pcacodec.encoding.encode import Encoded, encode_with_report
from pcacodec.errors import PcaCodecError
from pcacodec.image.curves import RatePoint, cost_ratio, pooled_psnr
from pcacodec.model import Model
from pcacodec.training.crops import Crop, count_samples

ModelFor = Callable[[Crop], Model | None]

_STEPS = (0.5, 1, 2)  # times the default step
COARSE = 4  # a step this many times the default one leaves most sensors' noise uncoded


class Sizes(NamedTuple):
    """The bytes of the same crops at the same quality."""

    builtin: float
    trained: float

    @property
    def gain(self) -> float:
        return 1 - self.trained / self.builtin


def break_even(model_size: int, saved: float) -> int:
    """After how many images a model that saves this many bytes on each has saved its own size."""
    return math.ceil(model_size / saved)


def mean_page_size(crops: list[Crop]) -> float:
    return float(np.mean(list({(crop.source, crop.page): crop.page_size for crop in crops}.values())))


def as_notes(prefix: str, sizes: Sizes | None, held: list[Crop]) -> dict[str, float]:
    """The share of the bytes that is saved, and the bytes that this makes on an image of the mean size."""
    if sizes is None:
        return {}
    saved = (sizes.builtin - sizes.trained) * mean_page_size(held) / count_samples(held)
    return {f"{prefix}gain": round(float(sizes.gain), 4), f"{prefix}bytes_saved": round(float(saved), 1)}


def _encode(crop: Crop, model: Model | None, **rate: Any) -> Encoded:
    return encode_with_report(crop.samples, model=model, alpha=False, nodata=crop.settings.nodata, **rate)


def lossless_sizes(crops: list[Crop], model_for: ModelFor) -> Sizes:
    sizes = [[len(_encode(crop, one, lossless=True).data) for one in (None, model_for(crop))] for crop in crops]
    return Sizes(*np.sum(sizes, axis=0).tolist())


def adaptive_sizes(crops: list[Crop], model_for: ModelFor, coarseness: float = 1) -> Sizes:
    """The built-in model's bytes at `coarseness` default steps, and those times the mean ratio at equal error there."""
    crops = [crop._replace(step=coarseness * crop.step) for crop in crops]
    builtin, trained = _curve(crops, lambda crop: None), _curve(crops, model_for)
    usual = _STEPS.index(1)
    # Crops whose error hardly follows the step, as exact ones, have no curve to compare along.
    ratio = cost_ratio(trained, builtin) or trained[usual].cost / builtin[usual].cost
    return Sizes(builtin[usual].cost, builtin[usual].cost * ratio)


def _curve(crops: list[Crop], model_for: ModelFor) -> list[RatePoint]:
    """The bytes of all crops and their PSNR. Each one's peak is its own default step, so that all types add up."""
    sizes, psnrs = np.zeros(len(_STEPS), int), np.zeros((len(_STEPS), len(crops)))
    for index, crop in enumerate(crops):
        model = model_for(crop)
        for point, factor in enumerate(_STEPS):
            data, loss = _encode(crop, model, step=factor * crop.step, peak=crop.step)
            sizes[point] += len(data)
            psnrs[point, index] = math.inf if loss.psnr is None else loss.psnr
    weights = [crop.samples.size for crop in crops]
    return [RatePoint(int(size), pooled_psnr(row.tolist(), weights)) for size, row in zip(sizes, psnrs, strict=True)]


def classic_sizes(crops: list[Crop], model: Model) -> Sizes | None:
    """At the classic coder's default rate, crop by crop. None if it can code none of them at that rate."""
    pairs = []
    for crop in crops:
        try:
            classic = _encode(crop, model)
        except PcaCodecError:  # too small for its header at that rate, or of other channels than the model's
            continue
        rate = {"lossless": True} if classic.loss.psnr is None else {"psnr": max(classic.loss.psnr, 1)}
        pairs.append((len(_encode(crop, None, **rate).data), len(classic.data)))
    return Sizes(*np.sum(pairs, axis=0).tolist()) if pairs else None
