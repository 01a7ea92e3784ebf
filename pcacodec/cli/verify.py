"""pcacodec verify"""

from pathlib import Path

import click

from pcacodec.cli import batches, console, options

EXAMPLES = console.examples(
    "pcacodec verify archive/",
    "pcacodec verify archive/ --source photos/ && rm -r photos/",
    "pcacodec verify set.pca --quiet || echo damaged",
)


@click.command("verify", epilog=EXAMPLES)
@options.paths
@click.option("--source", type=options.PATH, metavar="PATH", help="Check against the file or folder that was encoded.")
@click.option("-m", "--model", type=options.PATH, metavar="MODEL", help=batches.MODEL_HELP)
@batches.max_bytes
@batches.running
def command(
    paths: list[Path],
    source: Path | None,
    model: Path | None,
    max_bytes: int | None,
    threads: int | None,
    scheduler: str | None,
) -> None:
    """Check that .pca files and packs are whole, and that their sources can be restored.

    With --source, the status is 0 only if everything in that file or folder is in the archive and has not changed
    since. Nothing is written.
    """
    from pcacodec.batch.archive import Archive
    from pcacodec.batch.decoding import Verifier
    from pcacodec.batch.originals import pair_with_originals
    from pcacodec.batch.tasks import PIPE
    from pcacodec.cli import summary
    from pcacodec.format.parts import Fate

    if source == PIPE:
        raise click.UsageError("--source takes a file or a folder, not standard input.")
    paths, source = batches.checked_paths(paths, scheduler), source.absolute() if source and scheduler else source
    archive = Archive(whole=source is not None, output=None)
    batch = archive.gather(paths)
    strangers = pair_with_originals(batch, paths, source) if source else []
    verifier = Verifier(batches.load_model(model), max_bytes, archive.pack_models)
    done = batches.carry_out(batch, verifier, "Verifying", threads, scheduler)
    files = sum(task.is_file for task, _ in done)
    parts = [f"{console.count(files, 'file')} OK"] * bool(files)
    if source:
        paired = [one for one in done if one.task.original]
        batches.say_notes((task, f"not in {source}") for task in strangers)
        loss = {Fate.LOSSY: "comes back with loss", Fate.CONVERTED: "comes back as image and metadata only"}
        batches.say_notes((task, loss[fate]) for task, fate in paired if fate in loss)
        parts += summary.fates(summary.of_images(paired)) + summary.uncoded(paired)
        parts += [f"all of {source} is in the archive"] * (not batch.failures)
    batches.conclude(batch, parts, ".pca", on_stdout=True)
