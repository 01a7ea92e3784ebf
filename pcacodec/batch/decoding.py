"""A .pca file to an image file, or to a verdict."""

import contextlib
import io
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from pcacodec.batch.attempt import Product
from pcacodec.batch.names import FALLBACKS
from pcacodec.batch.plan import PIPE, Job, Target
from pcacodec.batch.storage import store
from pcacodec.files.edit import as_region
from pcacodec.files.picture import CannotHoldError, Picture
from pcacodec.files.writers import write_to
from pcacodec.format.container import Container
from pcacodec.model import Model
from pcacodec.model.finding import folders_above

STRAIGHT_TO_DISK_FROM = 1 << 24  # bytes: a larger image is not held in memory twice


class Written(NamedTuple):
    path: Path
    shape: tuple[int, ...]
    dtype: str
    notes: list[str]


@dataclass(frozen=True)
class Verifier:
    model: Model | None = None
    max_bytes: int | None = None
    large: int = 1 << 23

    def __call__(self, job: Job, threads: int) -> Product:
        from pcacodec.decoding.decode import verify

        verify(Container(_source(job)).data, **self._options(job, threads))
        return Product()

    def _options(self, job: Job, threads: int) -> dict[str, Any]:
        return {"model": self.model, "threads": threads, "search": _model_folders(job), "max_bytes": self.max_bytes}


@dataclass(frozen=True)
class Decoder(Verifier):
    region: tuple[int, int, int, int] | None = None
    suffix: str | None = None  # of the format asked for; else each target's own

    def __call__(self, job: Job, threads: int) -> Product:
        picture = self._decode(job, threads)
        choices = [(target, self.suffix or target.path.suffix) for target in job.targets]
        if job.targets[0].path == PIPE and self.suffix is None:
            choices = [(job.targets[0], suffix) for suffix in FALLBACKS]
        for target, suffix in choices[:-1]:
            with contextlib.suppress(CannotHoldError):
                return _write(picture, target, suffix)
        return _write(picture, *choices[-1])

    def _decode(self, job: Job, threads: int) -> Picture:
        from pcacodec.decoding.decode import decode

        file = Container(_source(job))
        samples = decode(file.data, region=self.region, **self._options(job, threads))
        assert file.header is not None
        picture = Picture(samples, file.header.axes, file.metadata(self.max_bytes), nodata=file.header.nodata)
        return as_region(picture, *self.region[:2]) if self.region else picture


def _write(picture: Picture, target: Target, suffix: str) -> Product:
    written = Written(target.path, picture.samples.shape, picture.samples.dtype.name, [])
    if picture.samples.nbytes >= STRAIGHT_TO_DISK_FROM:
        store(target, lambda file: written.notes.extend(write_to(file, picture, suffix)))
        return Product(written)
    written.notes.extend(write_to(buffer := io.BytesIO(), picture, suffix))
    return Product(written, (target, buffer.getvalue()))


def _source(job: Job) -> bytes | Path:
    return sys.stdin.buffer.read() if job.source == PIPE else job.source


def _model_folders(job: Job) -> Iterator[Path]:
    """A generator, so that files which need no search pay for none."""
    yield from folders_above(job.source)
