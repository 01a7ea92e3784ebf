"""What the commands show: results on stdout; messages and progress on stderr."""

import contextlib
import logging
import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from rich.progress import Progress

QUIET = "pcacodec.quiet"
PROGRESS_DELAY = 0.3  # seconds: shorter jobs show no bar, and so never import rich
NAMED_AT_MOST = 10
# Control characters, line and paragraph breaks, marks of direction, and a name's bytes that are not UTF-8.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def examples(*commands: str) -> str:
    """The epilog of a command's --help."""
    return "\b\nExamples:\n" + "\n".join(f"  {command}" for command in commands)


def printable(text: str) -> str:
    """One line that shows as it is, so that no file's name can pass for a message."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def printable_lines(lines: Iterable[str]) -> str:
    return "\n".join(map(printable, lines))


def is_quiet() -> bool:
    context = click.get_current_context(silent=True)
    return bool(context and context.meta.get(QUIET))


def say(message: str) -> None:
    """A message on stderr, which --quiet hides."""
    if not is_quiet():
        print(printable(message), file=sys.stderr, flush=True)


def warn(message: str) -> None:
    """Something that was left out or assumed, on stderr. Nothing hides it."""
    print(printable(f"Note: {message}"), file=sys.stderr, flush=True)


def complain(message: str) -> None:
    """An error on stderr, which nothing hides."""
    print(printable(f"Error: {message}"), file=sys.stderr, flush=True)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def some_names(names: Sequence[object]) -> str:
    rest = f" and {len(names) - NAMED_AT_MOST:,} more" if len(names) > NAMED_AT_MOST else ""
    return ", ".join(map(str, names[:NAMED_AT_MOST])) + rest


def file_size(size: float) -> str:
    for unit, scale in (("TB", 1e12), ("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if size >= scale:
            return f"{size / scale:.1f} {unit}"
    return count(round(size), "byte")


@contextlib.contextmanager
def progress(description: str, total: float = 1.0, delay: float = PROGRESS_DELAY) -> Iterator[Callable[[float], None]]:
    """A bar with the time remaining, on a terminal only. Call what it yields with how much of `total` is done."""
    visible_from = time.monotonic() + delay if sys.stderr.isatty() and not is_quiet() else float("inf")
    bar: Progress | None = None
    with contextlib.ExitStack() as stack:

        def update(done: float) -> None:
            nonlocal bar
            if bar is None and done < total and time.monotonic() >= visible_from:
                bar = stack.enter_context(_bar())
                bar.add_task(printable(description), total=None)  # it pulses until some is done
            if bar is not None and done:
                bar.update(bar.task_ids[0], total=total, completed=done)

        update(0)
        yield update


def _bar() -> "Progress":
    from rich import console, progress

    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        progress.TimeRemainingColumn(),
        progress.TaskProgressColumn("left"),  # empty while the bar pulses
        console=console.Console(file=sys.stderr, markup=False, emoji=False, highlight=False),
        transient=True,
        redirect_stdout=False,
        refresh_per_second=5,
    )


@contextlib.contextmanager
def notices() -> Iterator[None]:
    """Show the library's INFO records, such as the one about compiling, from whichever thread they come."""
    shared = click.get_current_context().meta  # worker threads have no current context

    class Handler(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            if not shared.get(QUIET):
                say(record.getMessage())

    logger, handler = logging.getLogger("pcacodec"), Handler()
    level = logger.level
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
