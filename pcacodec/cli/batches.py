"""What encode, decode and verify share: their options, and running a batch to its summary and exit status."""

import contextlib
import os
import sys
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from pcacodec.cli import console, options

if TYPE_CHECKING:
    from pcacodec.batch.outputs import Output
    from pcacodec.batch.running.attempt import Operation
    from pcacodec.batch.tasks import Batch, Task
    from pcacodec.model import Model

SLOW_FROM = 1 << 21  # bytes: with such files the bar shows at once, as the first may take a while
MODEL_HELP = "The trained model, if it is not beside the file, in a folder above it, or in PCACODEC_MODELS."

output = click.option(
    "-o",
    "--output",
    type=click.Path(readable=False, allow_dash=True),
    metavar="FILE|DIR|-",
    help="Where to write (default: beside each input).",
)
images_only = click.option("--images-only", is_flag=True, help="Do not copy a folder's other files.")
skip_existing = click.option("--skip-existing", is_flag=True, help="Pass over inputs whose output exists, to resume.")
max_bytes = click.option(
    "--max-bytes", type=click.IntRange(min=1), metavar="N", help="Raise the limit on what a file may decode to."
)


class Done(NamedTuple):
    task: "Task"
    result: Any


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
    text: str | None, paths: list[Path], suffixes: Collection[str], is_batch: bool, scheduler: str | None, **flags: bool
) -> "Output":
    """-o names a file if there is one input and the name has a suffix; else it names a folder."""
    from pcacodec.batch.outputs import Output
    from pcacodec.batch.tasks import PIPE

    if flags["force"] and flags["skip_existing"]:
        raise click.UsageError("--force and --skip-existing cannot be combined.")
    if text == "":
        raise click.UsageError("-o is empty; name a file or a folder.")
    if text == "-" or (text is None and paths == [PIPE]):
        if is_batch or scheduler:
            raise click.UsageError("standard output (-o -) takes one file: no folder, pack or --scheduler.")
        if sys.stdout.isatty():
            raise click.UsageError("standard output is a terminal; redirect it, or name a file with -o.")
        return Output(PIPE)
    if text is None:
        return Output(None, False, **flags)
    path = Path(text).absolute() if scheduler else Path(text)
    is_folder = names_folder(text)
    if is_batch and not is_folder and (path.exists() or path.suffix.lower() in suffixes):
        raise click.UsageError(f"-o {text} names a file, but several inputs, a folder or a pack need a folder.")
    if paths == [PIPE] and is_folder:
        raise click.UsageError(f"-o {text} is a folder, but standard input has no name to give a file in it.")
    is_folder = is_folder or is_batch or not (path.suffix or path.exists() or paths == [PIPE])
    return Output(path, is_folder, **flags)


def names_folder(text: str) -> bool:
    return text.endswith(("/", os.sep)) or Path(text).is_dir()


def are_several(paths: list[Path]) -> bool:
    return len(paths) > 1 or paths[0].is_dir()


def mirrors(place: "Output", paths: list[Path]) -> bool:
    """Whether the output is a folder other than the inputs' own, which must get their other files too."""
    homes = {os.path.realpath(home) for home in {path if path.is_dir() else path.parent for path in paths}}
    return place.path is not None and place.is_folder and os.path.realpath(place.path) not in homes


def load_model(path: Path | None) -> "Model | None":
    from pcacodec.model import Model

    return None if path is None else Model.load(path)


def carry_out(
    batch: "Batch",
    operation: "Operation",
    verb: str,
    threads: int | None,
    scheduler: str | None,
    take: Callable[["Task", Any], Any] = lambda task, result: result,
) -> list[Done]:
    """The tasks that succeeded, in order, with what `take` made of each result. The others join the failures."""
    from pcacodec.batch.running.run import run

    sizes, done, so_far = [task.size for task in batch.tasks if task.is_file], [], 0
    delay = 0 if sizes and min(sizes) > SLOW_FROM else console.PROGRESS_DELAY
    with (
        console.progress(f"{verb} {console.count(len(sizes), 'file')}", sum(sizes) + len(batch.tasks), delay) as update,
        contextlib.closing(run(operation, batch.tasks, threads, scheduler)) as outcomes,
    ):
        for task, outcome in outcomes:
            if outcome.error:
                batch.fail(task, outcome.error)
            else:
                done.append(Done(task, take(task, outcome.result)))
            update(so_far := so_far + task.size * task.is_file + 1)
    return done


def arrow(task: "Task", target: Path) -> str:
    return f"{'stdin' if str(task.source) == '-' else task.label} -> {'stdout' if str(target) == '-' else target}"


def say_notes(notes: Iterable[tuple["Task", str]]) -> None:
    """Each note once, with the files that it is about."""
    names = defaultdict(list)
    for task, note in notes:
        names[note].append(task.label)
    for note, labels in names.items():
        console.warn(f"{console.some_names(labels)}: {note}")


def conclude(batch: "Batch", summary: list[str], wanted: str | None = None, on_stdout: bool = False) -> None:
    """List the failures, give the one-line summary, and exit with the status that they call for."""
    if batch.left_out:
        console.warn(f"{console.some_names(batch.left_out)}: left out, being a pipe, socket, device or loop")
    for failure in batch.failures:
        console.complain(failure)
    if batch.existing:
        summary.append(f"skipped {console.count(len(batch.existing), 'file')} already done")
    if batch.others and (summary or not batch.failures):
        kind = f"is not {wanted or 'an image'}" if batch.others == 1 else f"are not {wanted or 'images'}"
        summary.append(f"skipped {console.count(batch.others, 'file')} that {kind}")
    if batch.failures and (summary or len(batch.failures) > 1):
        summary.append(f"{len(batch.failures):,} failed")
    if summary and not console.is_quiet():
        print(console.printable("; ".join(summary)), file=sys.stdout if on_stdout else sys.stderr, flush=True)
    if batch.failures:
        click.get_current_context().exit(1)
