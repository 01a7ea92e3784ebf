"""What encode, decode and verify share: their options, and running a plan to its summary and exit status."""

import contextlib
import os
import sys
from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from pcacodec.cli import console, options

if TYPE_CHECKING:
    from pcacodec.batch.attempt import Operation, Outcome
    from pcacodec.batch.plan import Output, Plan
    from pcacodec.model import Model

NAMED_AT_MOST = 10
SLOW_FROM = 1 << 21  # bytes: with such files the bar shows at once, as the first may take a while
MODEL_HELP = "The trained model, if it is not beside the file, in a folder above it, or in PCACODEC_MODELS."

output = click.option(
    "-o",
    "--output",
    type=click.Path(readable=False, allow_dash=True),
    metavar="FILE|DIR|-",
    help="Where to write (default: beside each input).",
)
skip_existing = click.option("--skip-existing", is_flag=True, help="Pass over inputs whose output exists, to resume.")
max_bytes = click.option(
    "--max-bytes", type=click.IntRange(min=1), metavar="N", help="Raise the limit on what a file may decode to."
)


def running(command: options.Command) -> options.Command:
    """Add --threads, --scheduler and --quiet."""
    scheduler = click.option("--scheduler", metavar="ADDRESS", help="Run on a Dask cluster that shares this storage.")
    return options.threads(scheduler(options.quiet(command)))


def checked_paths(paths: Sequence[Path], scheduler: str | None) -> list[Path]:
    if Path("-") in paths and (len(paths) > 1 or scheduler):
        raise click.UsageError("standard input (-) cannot be combined with other inputs or with --scheduler.")
    if Path("-") in paths and sys.stdin.isatty():
        raise click.UsageError("standard input (-) is a terminal; pipe a file into it.")
    return [path.absolute() if scheduler else path for path in paths]  # workers have their own working folders


def checked_output(
    text: str | None,
    paths: list[Path],
    suffixes: Collection[str],
    force: bool,
    skip_existing: bool,
    scheduler: str | None,
) -> "Output":
    """-o names a file if there is one input and the name has a suffix; else it names a folder."""
    from pcacodec.batch.plan import PIPE, Output

    if force and skip_existing:
        raise click.UsageError("--force and --skip-existing cannot be combined.")
    is_batch = len(paths) > 1 or paths[0].is_dir()
    if text == "-" or (text is None and paths == [PIPE]):
        if is_batch or scheduler:
            raise click.UsageError("standard output (-o -) takes a single file, and no --scheduler.")
        if sys.stdout.isatty():
            raise click.UsageError("standard output is a terminal; redirect it, or name a file with -o.")
        return Output(PIPE)
    if text is None:
        return Output(None, False, force, skip_existing)
    path = Path(text).absolute() if scheduler else Path(text)
    is_folder = path.is_dir() or text.endswith(("/", os.sep))
    if is_batch and not is_folder and (path.exists() or path.suffix.lower() in suffixes):
        raise click.UsageError(f"-o {text} names a file, but several inputs or a folder need a folder.")
    if paths == [PIPE] and is_folder:
        raise click.UsageError(f"-o {text} is a folder, but standard input has no name to give a file in it.")
    is_folder = is_folder or is_batch or not (path.suffix or path.exists() or paths == [PIPE])
    return Output(path, is_folder, force, skip_existing)


def load_model(path: Path | None) -> "Model | None":
    from pcacodec.model import Model

    return None if path is None else Model.load(path)


def carry_out(
    plan: "Plan", operation: "Operation", verb: str, threads: int | None, scheduler: str | None
) -> list["Outcome"]:
    """The jobs that succeeded, in the order of their names. The others are added to the plan's failures."""
    from pcacodec.batch.run import run

    outcomes, done = [], 0
    delay = 0 if plan.jobs and min(job.size for job in plan.jobs) > SLOW_FROM else console.PROGRESS_DELAY
    description = f"{verb} {console.count(len(plan.jobs), 'file')}"
    with (
        console.progress(description, sum(job.size + 1 for job in plan.jobs), delay) as update,
        contextlib.closing(run(operation, plan.jobs, threads, scheduler)) as ending,
    ):
        for outcome in ending:
            outcomes.append(outcome)
            update(done := done + outcome.job.size + 1)
    outcomes.sort(key=lambda outcome: str(outcome.job.source))
    plan.failures += [outcome.error for outcome in outcomes if outcome.error]
    return [outcome for outcome in outcomes if not outcome.error]


def arrow(source: Path, target: Path) -> str:
    return f"{'stdin' if str(source) == '-' else source} -> {'stdout' if str(target) == '-' else target}"


def some_names(paths: Sequence[Path]) -> str:
    rest = f" and {len(paths) - NAMED_AT_MOST:,} more" if len(paths) > NAMED_AT_MOST else ""
    return ", ".join(map(str, paths[:NAMED_AT_MOST])) + rest


def say_notes(done: list["Outcome"]) -> None:
    sources = defaultdict(list)
    for outcome in done:
        for note in outcome.result.notes:
            sources[note].append(outcome.job.source)
    for note, paths in sources.items():
        console.warn(f"{some_names(paths)}: {note}")


def conclude(plan: "Plan", summary: list[str], other_kind: str, on_stdout: bool = False) -> None:
    """List the failures, give the one-line summary, and exit with the status that they call for."""
    for failure in plan.failures:
        console.complain(failure)
    if plan.existing:
        summary.append(f"skipped {console.count(len(plan.existing), 'file')} already done")
    if plan.others and (summary or not plan.failures):
        summary.append(
            f"skipped {console.count(plan.others, 'file')} that {'is' if plan.others == 1 else 'are'} not {other_kind}"
        )
    if plan.failures and (summary or len(plan.failures) > 1):
        summary.append(f"{len(plan.failures):,} failed")
    if summary and not console.is_quiet():
        print(console.printable("; ".join(summary)), file=sys.stdout if on_stdout else sys.stderr, flush=True)
    if plan.failures:
        click.get_current_context().exit(1)
