"""pcacodec verify"""

from pathlib import Path

import click

from pcacodec.cli import batches, console, options

EXAMPLES = console.examples("pcacodec verify archive/", "pcacodec verify archive/ --quiet || echo damaged")


@click.command("verify", epilog=EXAMPLES)
@options.paths
@click.option("-m", "--model", type=options.PATH, metavar="MODEL", help=batches.MODEL_HELP)
@batches.max_bytes
@batches.running
def command(
    paths: list[Path], model: Path | None, max_bytes: int | None, threads: int | None, scheduler: str | None
) -> None:
    """Check that .pca files are whole.

    Every file is decoded, with the model that it names, and every checksum is tested. Nothing is written.
    """
    from pcacodec.batch.decoding import Verifier
    from pcacodec.batch.names import PCA
    from pcacodec.batch.plan import plan_reading
    from pcacodec.files.find import find_files

    plan = plan_reading(find_files(batches.checked_paths(paths, scheduler), [PCA], ".pca files"))
    done = batches.carry_out(plan, Verifier(batches.load_model(model), max_bytes), "Verifying", threads, scheduler)
    batches.conclude(plan, [f"{console.count(len(done), 'file')} OK"] if done else [], ".pca", on_stdout=True)
