"""The command line. Each command is the attribute `command` of the module that has its name, imported when it runs."""

import gc
import importlib
import io
import logging
import os
import sys
from typing import Any

import click

from pcacodec import __version__
from pcacodec.cli import console, signals
from pcacodec.errors import PcaCodecError, describe_error

COMMANDS = {
    "encode": "Compress images into .pca files.",
    "decode": "Turn .pca files back into images.",
    "verify": "Check that .pca files decode and are undamaged.",
    "info": "Describe .pca files and models.",
    "compare": "Measure size and error, beside other codecs.",
    "train": "Learn a model from a collection of images.",
    "masks": "Draw a model's masks and their variances.",
    "map": "Draw a collection on its first two components.",
}
EXAMPLES = console.examples(
    "pcacodec encode photo.png",
    "pcacodec decode photo.png.pca -o copy.png",
    "pcacodec encode scans/ -o archive/ --lossless",
    "pcacodec compare photos/ --against jpeg,avif",
)
COMPLETION = '\b\nShell completion (or zsh_source, fish_source):\n  eval "$(_PCACODEC_COMPLETE=bash_source pcacodec)"'
PIPE_CLOSED = 141  # what a shell reports for SIGPIPE
GC_THRESHOLD = 200_000  # importing numba makes many objects and no garbage; the default, 700, scans them over and over


class Commands(click.Group):
    """Loads commands on demand, and turns their errors into one line and a status."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return importlib.import_module(f"pcacodec.cli.{cmd_name}").command if cmd_name in COMMANDS else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with console.notices():
                result = super().invoke(ctx)
                sys.stdout.flush()
                return result
        except KeyboardInterrupt as interrupt:
            ctx.exit(signals.TERMINATED if interrupt.args else signals.INTERRUPTED)
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes it again as it exits
            ctx.exit(PIPE_CLOSED)
        except click.UsageError as error:
            console.complain(error.format_message())
            ctx.exit(error.exit_code)
        except (PcaCodecError, OSError, MemoryError) as error:
            console.complain(describe_error(error))
            ctx.exit(1)


@click.group(
    "pcacodec",
    cls=Commands,
    epilog=f"{EXAMPLES}\n\n{COMPLETION}",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(__version__, message="%(prog)s %(version)s")
def group() -> None:
    """An image codec that you can train on your own collection."""


def main() -> None:
    """Run as a process of its own, which allows what a library must not do."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its threads spin for a while even if they are never used
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name that the locale cannot show is no error
    logging.captureWarnings(True)  # libraries' remarks on odd files: what matters is raised, or is in a note
    logging.getLogger().addHandler(logging.NullHandler())
    signals.end_on_signals()
    gc.set_threshold(GC_THRESHOLD)
    try:
        group(prog_name="pcacodec")
    except SystemExit as ending:
        if isinstance(ending.code, int) and ending.code in (signals.INTERRUPTED, signals.TERMINATED):
            signals.end(ending.code)
        raise
    finally:
        gc.freeze()  # spares the exit a last collection
