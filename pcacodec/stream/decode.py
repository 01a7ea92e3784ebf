"""A .pca file to an array."""

import numpy as np

from pcacodec.model import ModelSource
from pcacodec.model.finding import Places


def decode(
    data: bytes,  # or any buffer, such as an mmap; or a path, whose folders are then searched for the model
    *,
    model: ModelSource | None = None,
    region: tuple[int, int, int, int] | None = None,
    threads: int | None = None,
    search: Places = (),  # see model.finding.folders_above and file_name
    max_bytes: int | None = None,  # the one limit; errors call it "max_bytes (--max-bytes)"
) -> np.ndarray:
    raise NotImplementedError


def verify(
    data: bytes,
    *,
    model: ModelSource | None = None,
    threads: int | None = None,
    search: Places = (),
    max_bytes: int | None = None,
) -> None:
    raise NotImplementedError
