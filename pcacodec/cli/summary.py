"""The words that say what became of a batch's files."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pcacodec.batch.tasks import Action
from pcacodec.cli import batches, console
from pcacodec.format.parts import Fate
from pcacodec.model import builtin_name
from pcacodec.model.finding import file_name

if TYPE_CHECKING:
    from pcacodec.batch.encoding import Encoder, Report

DISK_BLOCK = 4096  # bytes: what most file systems give to even the smallest file
_FATES = {
    Fate.BYTE_FOR_BYTE: "byte for byte",
    Fate.AFRESH: "compressed afresh",
    Fate.CONVERTED: "lossless, as image and metadata only",
    Fate.LOSSY: "lossy",
}


def fates(each: Iterable[Fate | None], is_single: bool = False) -> list[str]:
    counts = Counter(each)
    return [f"{counts[fate]:,} " * (not is_single) + words for fate, words in _FATES.items() if counts[fate]]


def of_images(done: list[batches.Done]) -> list[Any]:
    return [result for task, result in done if task.action is Action.CODE]


def uncoded(done: list[batches.Done]) -> list[str]:
    counts = Counter(task.action for task, _ in done)
    copied, links = counts[Action.COPY] + counts[Action.WRAP], counts[Action.LINK]
    return [f"{copied:,} copied"] * bool(copied) + [console.count(links, "link")] * bool(links)


def of_encoding(done: list[batches.Done], encoder: "Encoder", pack: Path | None) -> list[str]:
    files = [one for one in done if one.task.is_file]
    if not files:
        return uncoded(done)
    coded = [one for one in files if one.task.action is Action.CODE]
    reports: list[Report] = [report for _, report in coded]
    roots = {task.root for task, report in coded if task.root and report.needs_model and encoder.copies_model}
    copies = sorted(root / file_name(encoder.model.id) for root in roots if encoder.model)
    parts = [_sizes(files, pack, sum(copy.stat().st_size for copy in copies))]
    is_single = len(files) == 1
    exact = fates((report.fate for report in reports if report.fate is not Fate.LOSSY), is_single)
    parts += [f"lossless, {words}" if is_single and "lossless" not in words else words for words in exact]
    parts += _losses([report for report in reports if report.fate is Fate.LOSSY], is_single) + uncoded(done)
    if kept := sorted({what for report in reports for what in report.loss.kept_exact}):
        parts.append(f"kept exact: {', '.join(kept)}")
    parts += _model(encoder, any(report.needs_model for report in reports), copies)
    if grew := [task.label for task, report in coded if report.size > report.source_size and not report.why_bytes]:
        parts.append(f"grew: {console.some_names(grew)}")
    return parts if pack else parts + _disk_advice(files)


def _size_pairs(files: list[batches.Done]) -> list[tuple[int, int]]:
    return [(report.source_size, report.size) if report else (task.size, task.size) for task, report in files]


def _sizes(files: list[batches.Done], pack: Path | None, model_bytes: int) -> str:
    before, after = map(sum, zip(*_size_pairs(files), strict=True))
    after = pack.stat().st_size if pack else after + model_bytes
    images = [report for _, report in files if report and report.pixels]
    figures = [f"{after / before:.1%}"] if before else []
    if images:
        figures.append(f"{8 * sum(one.size for one in images) / sum(one.pixels for one in images):.2f} bpp")
    what = console.count(len(files), "file") + f" -> {pack}" * bool(pack)
    if len(files) == 1 and not pack:
        what = batches.arrow(files[0].task, files[0].task.targets[0].path)
    change = f"{console.file_size(before)} to {console.file_size(after)}" + " with the model" * bool(model_bytes)
    return f"{what}: {change}" + f" ({', '.join(figures)})" * bool(figures)


def _losses(lossy: list["Report"], is_single: bool) -> list[str]:
    if not lossy:
        return []
    words = f"{len(lossy):,} " * (not is_single) + "lossy"
    if measured := [report.loss for report in lossy if report.loss.psnr is not None]:
        psnr, peak = _span([loss.psnr or 0 for loss in measured], ".1f"), _span([loss.peak for loss in measured], "g")
        words += f", PSNR {psnr} dB (peak {peak}), largest error {max(loss.max_error for loss in measured):g}"
    return [words]


def _span(values: list[float], style: str) -> str:
    return " to ".join(dict.fromkeys(format(value, style) for value in (min(values), max(values))))


def _model(encoder: "Encoder", is_needed: bool, copies: list[Path]) -> list[str]:
    if encoder.model is None:
        return [f"built-in model {builtin_name(encoder.options['effort'])}"] * is_needed
    name = f"model {encoder.model.id}"
    if encoder.pack_folder:
        return [f"{name} (in the pack)"]
    if not is_needed:
        return [f"{name} (not needed)"]
    if not encoder.copies_model:
        return [name + " (embedded)" * bool(encoder.options["embed_model"])]
    return [f"{name} (copy in {console.some_names(copies)})" if copies else f"{name} (keep it, or use --embed-model)"]


def _disk_advice(files: list[batches.Done]) -> list[str]:
    """When most of the output's blocks would be padding, and the disk gains less than half of what the bytes do."""
    sources, outputs = zip(*_size_pairs(files), strict=True)
    before, after = (sum(-(-size // DISK_BLOCK) * DISK_BLOCK for size in sizes) for sizes in (sources, outputs))
    if len(files) < 2 or not before or 2 * sum(outputs) > after:
        return []
    if 1 - after / before > max(0, 1 - sum(outputs) / sum(sources)) / 2:
        return []
    sizes = f"{console.file_size(before)} to {console.file_size(after)}"
    return [f"files this small will hardly shrink on disk ({sizes} in 4 kB blocks), as a pack would: -o NAME.pca"]
