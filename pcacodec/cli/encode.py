"""pcacodec encode"""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from pcacodec.cli import batches, console, options

if TYPE_CHECKING:
    from pcacodec.batch.attempt import Outcome
    from pcacodec.batch.encoding import Encoder, Report

EXAMPLES = console.examples(
    "pcacodec encode photo.png                          # writes photo.png.pca",
    "pcacodec encode photos/ -o archive/ -q 80",
    "pcacodec encode scans/ -o archive/ --lossless --skip-existing",
    "pcacodec encode tiles/ -m tiles.pcam --max-error 4",
    "cat photo.png | pcacodec encode - > photo.png.pca",
)


@click.command("encode", epilog=EXAMPLES)
@options.paths
@batches.output
@options.model
@options.rate
@options.effort
@options.nodata
@options.axes
@options.peak
@click.option("--embed-model", is_flag=True, help="Put the trained model in each file, not beside the files.")
@click.option("--strip", is_flag=True, help="Drop descriptive metadata, such as camera, GPS and text.")
@options.force
@batches.skip_existing
@batches.running
def command(
    paths: list[Path],
    output: str | None,
    model: Path | None,
    rate: dict[str, Any],
    effort: str,
    peak: float | None,
    force: bool,
    skip_existing: bool,
    threads: int | None,
    scheduler: str | None,
    **choices: Any,
) -> None:
    """Compress images into .pca files.

    A PATH is an image, a folder to search, or - for standard input. Give at most one of the options from --quality to
    --lossless.
    """
    from pcacodec.batch.encoding import Encoder
    from pcacodec.batch.names import PCA, encoded_names
    from pcacodec.batch.plan import plan_writing
    from pcacodec.files.find import find_files
    from pcacodec.files.formats import SUFFIXES, UNSUPPORTED

    paths = batches.checked_paths(paths, scheduler)
    place = batches.checked_output(output, paths, [PCA], force, skip_existing, scheduler)
    encoder = Encoder(rate | {"effort": effort, "peak": peak}, batches.load_model(model), force=force, **choices)
    search = find_files(paths, SUFFIXES, "images")
    search.refuse(UNSUPPORTED.split())
    plan = plan_writing(search, place, encoded_names, protected=[model] if model else [])
    if plan.jobs and place.path and not place.is_folder and place.path.suffix.lower() in SUFFIXES:
        raise click.UsageError(f"-o {output} is an image's name, but encode writes .pca files.")
    for root in {job.root for job in plan.existing}:
        encoder.leave_model(root)
    done = batches.carry_out(plan, encoder, "Encoding", threads, scheduler)
    batches.say_notes(done)
    summary = [_sizes(done), *_losses([outcome.result for outcome in done]), _model(encoder, done)] if done else []
    if grew := [outcome.job.source for outcome in done if outcome.result.size > outcome.result.source_size]:
        summary.append(f"grew: {batches.some_names(grew)}")
    batches.conclude(plan, summary, "an image" if plan.others == 1 else "images")


def _sizes(done: list["Outcome"]) -> str:
    job, reports = done[0].job, [outcome.result for outcome in done]
    before, after = sum(report.source_size for report in reports), sum(report.size for report in reports)
    bpp = 8 * after / sum(report.pixels for report in reports)
    what = batches.arrow(job.source, job.targets[0].path) if len(done) == 1 else console.count(len(done), "file")
    return f"{what}: {console.file_size(before)} to {console.file_size(after)} ({after / before:.1%}, {bpp:.2f} bpp)"


def _losses(reports: list["Report"]) -> list[str]:
    parts = []
    lossy = [report for report in reports if report.psnr is not None]
    if lossy:
        psnr = _span([report.psnr for report in lossy if report.psnr is not None], ".1f")
        peak = _span([report.peak for report in lossy], "g")
        error = max(report.max_error for report in lossy)
        number = f"{len(lossy):,} " * (len(lossy) < len(reports))
        parts.append(f"{number}lossy, PSNR {psnr} dB (peak {peak}), largest error {error:g}")
    if len(lossy) < len(reports):
        parts.append(f"{len(reports) - len(lossy):,} " * bool(lossy) + "lossless")
    if kept := sorted({what for report in reports for what in report.kept_exact}):
        parts.append(f"kept exact: {', '.join(kept)}")
    return parts


def _span(values: list[float], style: str) -> str:
    return " to ".join(dict.fromkeys(format(value, style) for value in (min(values), max(values))))


def _model(encoder: "Encoder", done: list["Outcome"]) -> str:
    from pcacodec.model import BUILTIN_NAME
    from pcacodec.model.finding import file_name

    is_needed = any(outcome.result.model_id for outcome in done)
    if encoder.model is None:
        return f"built-in model {BUILTIN_NAME}" if is_needed else f"built-in model {BUILTIN_NAME} (not needed)"
    name = f"model {encoder.model.id}"
    if not encoder.copies_model:
        return name + " (embedded)" * (encoder.embed_model and is_needed)
    copies = sorted({outcome.job.root / file_name(encoder.model.id) for outcome in done if outcome.job.root})
    return f"{name} (copy in {batches.some_names(copies)})" if copies else f"{name} (keep it, or use --embed-model)"
