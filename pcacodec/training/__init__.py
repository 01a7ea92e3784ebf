"""Images to a model (docs/reference/training.md)."""

import os
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import numpy as np

    from pcacodec.model import Model


def train(
    images: "Iterable[np.ndarray | str | os.PathLike[str]] | str | os.PathLike[str]",
    *,
    coder: str = "adaptive",
    block: int | None = None,
    masks: int | None = None,
    learner: str = "sanger",
    standardize: bool = False,
    seed: int = 0,
    axes: str | None = None,
    nodata: float | None = None,
    alpha: bool | None = None,
    progress: Callable[[float], None] | None = None,
) -> "Model":
    """Learn a model from any number of arrays, files or folders. The same images and seed give the same model.

    For the "adaptive" coder, `block` and `masks` are caps; for the "classic" one they are the block's side (8) and the
    number of masks (16), and `learner` and `standardize` apply. `axes`, `nodata` and `alpha` are as for `encode`.
    `progress` is called with the share that is done. The model's `notes` say what was used and what it gains.
    """
    from pcacodec.training.sampling import Reading
    from pcacodec.training.trainer import TrainingOptions, run_training

    options = TrainingOptions(coder, block, masks, learner, standardize, seed)
    return run_training(images, options, Reading(axes, nodata, alpha), progress or (lambda done: None)).model
