"""What is measured for one image and codec, and the totals over many."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from statistics import fmean
from typing import Any, NamedTuple

OURS = "pcacodec"


class Band(NamedTuple):
    psnr: float | None  # None when exact
    max_error: float


@dataclass(frozen=True)
class Result:
    file: str
    codec: str
    label: str  # the codec, or ours with its model, as tables show it
    model: str | None = None  # its id
    setting: str | None = None
    skipped: str | None = None  # why the codec was not run; the figures are then None
    bytes: int | None = None
    bpp: float | None = None
    ratio: float | None = None
    psnr: float | None = None
    ssimulacra2: float | None = None  # only in a comparison for the eye, of a picture for viewing
    peak: float | None = None
    max_error: float | None = None
    trained_on: bool = False
    pixels: int = 0
    raw_bytes: int = 0
    bands: Sequence[Band] = field(default_factory=list)

    def as_json(self) -> dict[str, Any]:
        return {**asdict(self), "bands": [band._asdict() for band in self.bands]}


@dataclass(frozen=True)
class Total:
    """Sizes are summed; scores are means over the images that did not come back exact."""

    codec: str
    label: str
    model: str | None
    images: int
    exact_images: int
    bytes: int
    bpp: float
    ratio: float
    psnr: float | None
    ssimulacra2: float | None
    max_error: float


def by_label(results: Iterable[Result]) -> dict[str, list[Result]]:
    """The results of each codec, without the images that it skipped."""
    groups: dict[str, list[Result]] = {}
    for result in results:
        if not result.skipped:
            groups.setdefault(result.label, []).append(result)
    return groups


def totals(results: Iterable[Result]) -> list[Total]:
    return [_total(group) for group in by_label(results).values()]


def split_by_training(results: Sequence[Result]) -> tuple[list[Result], list[Result]]:
    """The results on images that any of the models was trained on, and the rest: every codec gets the same images."""
    seen = {result.file for result in results if result.trained_on}
    return [r for r in results if r.file in seen], [r for r in results if r.file not in seen]


def pooled_band(bands: Sequence[Band]) -> Band:
    psnrs = [band.psnr for band in bands if band.psnr is not None]
    return Band(fmean(psnrs) if psnrs else None, max(band.max_error for band in bands))


def _total(group: list[Result]) -> Total:
    size = sum(result.bytes or 0 for result in group)
    psnr, max_error = pooled_band([Band(result.psnr, result.max_error or 0) for result in group])
    looks = [result.ssimulacra2 for result in group if result.ssimulacra2 is not None and result.psnr is not None]
    return Total(
        codec=group[0].codec,
        label=group[0].label,
        model=group[0].model,
        images=len(group),
        exact_images=sum(result.psnr is None for result in group),
        bytes=size,
        bpp=8 * size / sum(result.pixels for result in group),
        ratio=sum(result.raw_bytes for result in group) / size,
        psnr=psnr,
        ssimulacra2=fmean(looks) if looks else None,
        max_error=max_error,
    )


def finite(value: Any) -> Any:
    """A JSON value with its infinities and NaNs as strings, since JSON has no such numbers."""
    if isinstance(value, dict):
        return {name: finite(item) for name, item in value.items()}
    if isinstance(value, list):
        return [finite(item) for item in value]
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value
