"""An image file to a .pca file."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from pcacodec.batch.attempt import Product
from pcacodec.batch.plan import Job
from pcacodec.batch.storage import writing
from pcacodec.files.edit import stripped
from pcacodec.files.source import open_source, read_from
from pcacodec.model import Model
from pcacodec.model.finding import builtin_ids, leave_copy


class Report(NamedTuple):
    source_size: int
    size: int
    pixels: int
    psnr: float | None  # None when every sample is exact
    peak: float
    max_error: float
    kept_exact: tuple[str, ...]
    model_id: str | None  # of the model that decoding needs
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Encoder:
    options: dict[str, Any]  # for `encode`: the rate, effort and peak
    model: Model | None = None
    embed_model: bool = False
    axes: str | None = None
    nodata: float | None = None
    strip: bool = False
    force: bool = False
    large: int = 1 << 25
    _roots_with_model: set[Path] = field(default_factory=set)

    def __call__(self, job: Job, threads: int) -> Product:
        with open_source(job.source) as file:
            picture = read_from(file, axes=self.axes, nodata=self.nodata)
            source_size = file.seek(0, 2)
        from pcacodec.encoding.encode import encode_with_report  # after reading, so that a bad input fails at once

        encoded = encode_with_report(
            picture.samples,
            model=self.model,
            threads=threads,
            metadata=(stripped(picture) if self.strip else picture).metadata,
            embed_model=self.embed_model,
            **picture.encode_options(),
            **self.options,
        )
        self.leave_model(job.root)  # first, so that no file is ever without it
        pages, height, width, _ = picture.pages.shape
        why_exact = "palette" if "palette" in picture.metadata else "few-valued image"
        report = Report(
            source_size,
            len(encoded.data),
            pages * height * width,
            encoded.loss.psnr,
            encoded.loss.peak,
            encoded.loss.max_error,
            (why_exact,) if picture.exact else encoded.loss.kept_exact,
            encoded.loss.model.id if encoded.loss.model else None,
            picture.notes,
        )
        return Product(report, (job.targets[0], encoded.data))

    @property
    def copies_model(self) -> bool:
        return self.model is not None and not self.embed_model and self.model.id not in builtin_ids()

    def leave_model(self, root: Path | None) -> None:
        if self.model is None or root is None or root in self._roots_with_model or not self.copies_model:
            return
        with writing():
            leave_copy(self.model, root, self.force)
        self._roots_with_model.add(root)
