"""What a model gains over the built-in one on held-back crops, from real files and their decoded samples."""

from typing import Any, NamedTuple

import numpy as np

from pcacodec.encoding.encode import Encoded, encode_with_report
from pcacodec.errors import PcaCodecError
from pcacodec.model import Model
from pcacodec.training.crops import Crop

_STEPS = (0.5, 1, 2)  # times the default step


class Sizes(NamedTuple):
    """The bytes of the same crops at the same quality."""

    builtin: float
    trained: float

    @property
    def gain(self) -> float:
        return 1 - self.trained / self.builtin


def _encode(crop: Crop, model: Model | None, **rate: Any) -> Encoded:
    return encode_with_report(crop.samples, model=model, alpha=False, nodata=crop.settings.nodata, **rate)


def lossless_sizes(crops: list[Crop], model: Model) -> Sizes:
    return Sizes(*(sum(len(_encode(crop, one, lossless=True).data) for crop in crops) for one in (None, model)))


def adaptive_sizes(crops: list[Crop], model: Model) -> Sizes:
    """The built-in model's bytes at the default quality, and those times the mean ratio at equal error around it."""
    (sizes, errors), (trained_sizes, trained_errors) = _curve(crops, None), _curve(crops, model)
    spread = np.log(errors[-1] / errors[0]) if errors.all() and trained_errors.all() else 0
    # Move the trained model's points to the built-in one's errors, along the slope of its curve.
    slope = np.log(sizes[-1] / sizes[0]) / spread if spread > 0.1 else 0
    shifts = (errors / trained_errors) ** slope if slope else 1
    return Sizes(sizes[1], sizes[1] * float(np.exp(np.log(trained_sizes * shifts / sizes).mean())))


def _curve(crops: list[Crop], model: Model | None) -> np.ndarray:
    """The bytes at each step, and the squared error. It is in each crop's own default steps, so all types add up."""
    curve = np.zeros((2, len(_STEPS)))
    for crop in crops:
        for point, factor in zip(curve.T, _STEPS, strict=True):
            encoded = _encode(crop, model, step=factor * crop.step, peak=crop.step)
            point += (
                len(encoded.data),
                0 if encoded.loss.psnr is None else crop.samples.size * 10 ** (-encoded.loss.psnr / 10),
            )
    return curve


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
