"""pcacodec encode"""

import functools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import click

from pcacodec.batch.tasks import Action, Batch, Task
from pcacodec.cli import batches, console, options

if TYPE_CHECKING:
    from pcacodec.batch.encoding import Encoder
    from pcacodec.batch.outputs import Output

EXAMPLES = console.examples(
    "pcacodec encode photo.png                          # writes photo.png.pca",
    "pcacodec encode photos/ -o archive/                # the whole folder, other files too",
    "pcacodec encode scans/ -o archive/ --lossless --skip-existing",
    "pcacodec encode tiles/ -o tiles.pca -m tiles.pcam  # a pack: the folder in one file",
    "cat photo.png | pcacodec encode - -q 80 > photo.png.pca",
)
Run = Callable[..., list[batches.Done]]


@click.command("encode", epilog=EXAMPLES)
@options.paths
@batches.output
@options.model
@options.rate
@options.effort
@options.tune
@options.nodata
@options.axes
@options.grey
@options.peak
@click.option("--embed-model", is_flag=True, help="Put the trained model in each file, not beside the files.")
@click.option("--strip", is_flag=True, help="Drop descriptive metadata, such as camera, GPS and text.")
@batches.images_only
@options.force
@batches.skip_existing
@batches.running
def command(
    paths: list[Path],
    output: str | None,
    model: Path | None,
    rate: dict[str, Any],
    images_only: bool,
    force: bool,
    skip_existing: bool,
    threads: int | None,
    scheduler: str | None,
    **choices: Any,
) -> None:
    """Compress images into .pca files, or a folder into one pack.

    A PATH is an image, a folder, or - for standard input. Give at most one of the options from --quality to --lossless.
    With none, an ordinary 8-bit picture gets quality 75, and everything else is lossless, JPEGs included.
    """
    from pcacodec.batch.encoding import Encoder
    from pcacodec.batch.inputs import Sources
    from pcacodec.batch.names import PCA
    from pcacodec.cli import summary
    from pcacodec.encoding.options import checked_options

    paths = batches.checked_paths(paths, scheduler)
    several = batches.are_several(paths)
    is_pack = several and output is not None and output.lower().endswith(PCA) and not batches.names_folder(output)
    flags = {"force": force, "skip_existing": skip_existing}
    place = batches.checked_output(output, paths, (), several and not is_pack, scheduler, **flags)
    pack = place.path if is_pack else None
    if pack and skip_existing:
        raise click.UsageError("a pack is written whole, so --skip-existing cannot resume it; use a folder for that.")
    choices["embed_model"] &= not is_pack
    encoder = Encoder(rate | choices, batches.load_model(model), force, pack and pack.parent)
    checked_options(model=encoder.model, tune=choices["tune"], **rate)  # once, rather than for each file
    batch = Sources((is_pack or batches.mirrors(place, paths)) and not images_only, place.path).gather(paths)
    run = functools.partial(batches.carry_out, batch, encoder, "Encoding", threads, scheduler)
    protected = [model] if model else []
    done = _into_pack(batch, pack, encoder, protected, run) if pack else _into_files(batch, place, protected, run)
    batches.say_notes(_notes(done, choices["strip"]))
    batch.existing = [task for task, _ in done if task.action is Action.RECOGNISE]
    done = [one for one in done if one.task.action is not Action.RECOGNISE]
    batches.conclude(batch, summary.of_encoding(done, encoder, pack))


def _into_files(batch: Batch, place: "Output", protected: list[Path], run: Run) -> list[batches.Done]:
    from pcacodec.batch.outputs import give_targets
    from pcacodec.batch.writing import folders_and_links
    from pcacodec.files.formats import IMAGE_SUFFIXES

    give_targets(batch, place, protected)
    if batch.tasks and place.path and not place.is_folder and place.path.suffix.lower() in IMAGE_SUFFIXES:
        raise click.UsageError(f"-o {place.path} is an image's name, but encode writes .pca files.")
    batch.tasks += [task._replace(action=Action.RECOGNISE) for task in batch.existing]
    with folders_and_links(batch):
        return run()


def _into_pack(batch: Batch, path: Path, encoder: "Encoder", protected: list[Path], run: Run) -> list[batches.Done]:
    from pcacodec.atomic import write_atomically
    from pcacodec.batch.outputs import check_single_output
    from pcacodec.batch.pack_entries import add_to_pack, order_for_pack, pack_stamp
    from pcacodec.encoding.pack import PackWriter

    def write(sink: BinaryIO) -> None:
        writer = PackWriter(sink, encoder.model)
        done.extend(run(functools.partial(add_to_pack, writer)))
        if batch.failures and not any(task.is_file for task, _ in done):
            batches.conclude(batch, [])  # an empty pack is of no use, and must not replace a full one
        writer.finish()

    done: list[batches.Done] = []
    order_for_pack(batch)
    check_single_output(path, encoder.force, [*(task.source for task in batch.tasks), *protected])
    write_atomically(path, write, encoder.force, pack_stamp(batch))
    return done


def _notes(done: list[batches.Done], strip: bool) -> Iterator[tuple[Task, str]]:
    for task, result in done:
        if task.action is Action.CODE:
            notes = [f"kept as bytes: {result.why_bytes}"] * bool(result.why_bytes) + result.notes
            yield from ((task, note) for note in notes)
        elif task.action is Action.RECOGNISE and not result:
            yield task, "skipped by name, as its output does not record what it was made from"
        elif task.action in (Action.COPY, Action.WRAP) and strip:
            yield task, "copied whole, with any metadata (--images-only leaves such files out)"
