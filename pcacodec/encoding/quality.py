"""The scale from quality to step."""

import numpy as np

from pcacodec.encoding import survey
from pcacodec.image.axes import as_pages
from pcacodec.image.metrics import without_alpha

DEFAULT_QUALITY = 75
# Qualities, and the number of steps that the range in use is cut into at each.
_QUALITIES = (0, 25, 50, 75, 90, 100)
_LOG_STEPS = np.log([1.5, 4, 8, 15, 36, 256])


def step_for(quality: float, used: survey.Range) -> float:
    return (used.high - used.low) / float(np.exp(np.interp(quality, _QUALITIES, _LOG_STEPS)))


def default_step(
    image: np.ndarray, *, axes: str | None = None, alpha: bool | None = None, nodata: float | None = None
) -> float:
    """The default quality's step for an image's whole range, in sample units. It is 0 if that is nearly constant."""
    pages = without_alpha(as_pages(image, axes), alpha)
    return step_for(DEFAULT_QUALITY, survey.used_range(pages, list(range(pages.shape[3])), nodata))
