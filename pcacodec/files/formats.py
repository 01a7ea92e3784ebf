"""The image formats, and reading whichever of them a file is in."""

import os
from pathlib import Path

import numpy as np

from pcacodec.errors import PcaCodecError, describe_error
from pcacodec.files.picture import DEFAULT_AXES, Picture

SUFFIXES = {".png", ".tif", ".tiff", ".jpg", ".jpeg", ".webp", ".avif", ".bmp", ".gif", ".pgm", ".ppm", ".npy"}


def read_image(path: str | os.PathLike[str], *, axes: str | None = None, nodata: float | None = None) -> Picture:
    """Read an image file exactly. `axes` and `nodata` override what the file says. Errors name the file."""
    import imagecodecs

    try:
        samples = np.load(path) if Path(path).suffix == ".npy" else imagecodecs.imread(path)
        return Picture(samples, axes or DEFAULT_AXES[samples.ndim], nodata=nodata)
    except Exception as error:
        raise PcaCodecError(f"{path}: {describe_error(error)}") from error
