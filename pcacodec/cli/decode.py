"""pcacodec decode"""

import re
from pathlib import Path

import click

from pcacodec.cli import batches, console, options

FORMATS = ["png", "tiff", "tif", "npy", "webp", "avif", "bmp", "gif", "pnm", "pbm", "pgm", "ppm", "pam", "jpeg", "jpg"]
EXAMPLES = console.examples(
    "pcacodec decode photo.png.pca                      # writes photo.png, or photo.decoded.png",
    "pcacodec decode archive/ -o restored/",
    "pcacodec decode set.pca -o set/                    # a pack",
    "pcacodec decode stack.tif.pca --page 12 -o slice.png",
    "pcacodec decode slide.tif.pca --region 4096,2048,512,512 -o part.png",
    "pcacodec decode photo.png.pca -o - --format ppm | pnmtojpeg > photo.jpg",
)


def _region(context: click.Context, option: click.Parameter, text: str | None) -> tuple[int, ...] | None:
    if text is not None and not re.fullmatch(r"\d+,\d+(,0*[1-9]\d*){2}", text.replace(" ", "")):
        raise click.BadParameter(f"{text!r} is not X,Y,W,H in whole pixels, such as 0,0,256,256.")
    return None if text is None else tuple(map(int, text.replace(" ", "").split(",")))


@click.command("decode", epilog=EXAMPLES)
@options.paths
@batches.output
@click.option("-m", "--model", type=options.PATH, metavar="MODEL", help=batches.MODEL_HELP)
@click.option("--region", callback=_region, metavar="X,Y,W,H", help="Decode only this rectangle.")
@click.option("--page", type=click.IntRange(min=0), metavar="N", help="Decode only this page, counting from 0.")
@click.option(
    "--format",
    type=click.Choice(FORMATS, case_sensitive=False),
    metavar="FORMAT",
    help=f"One of {', '.join(FORMATS)} (default: from the output's name).",
)
@batches.images_only
@options.force
@batches.skip_existing
@batches.max_bytes
@batches.running
def command(
    paths: list[Path],
    output: str | None,
    model: Path | None,
    region: tuple[int, int, int, int] | None,
    page: int | None,
    format: str | None,
    images_only: bool,
    max_bytes: int | None,
    threads: int | None,
    scheduler: str | None,
    **flags: bool,
) -> None:
    """Give back the files that .pca files and packs were made from, or convert their images.

    A PATH is a .pca file, a pack, a folder, or - for standard input. A file comes back under its own name and in its
    own format, unless --format or -o names another. Without -o, an original that is still there is never replaced.
    """
    from pcacodec.batch.archive import Archive, Conversion, mapped
    from pcacodec.batch.decoding import Decoder
    from pcacodec.batch.outputs import give_targets
    from pcacodec.batch.writing import folders_and_links
    from pcacodec.files.formats import SUFFIXES
    from pcacodec.format.pack import is_pack

    paths, conversion = batches.checked_paths(paths, scheduler), Conversion(format and f".{format}", region, page)
    several = batches.are_several(paths) or is_pack(mapped(paths[0]))
    place = batches.checked_output(output, paths, SUFFIXES, several, scheduler, **flags)
    if place.path and not place.is_folder:
        _check_output_name(place.path, paths[0], conversion.suffix)
    whole, spares_originals = batches.mirrors(place, paths) and not images_only, not (output or place.skip_existing)
    archive = Archive(whole, place.path, conversion, images_only, spares_originals)
    batch = archive.gather(paths)
    give_targets(batch, place, [model] if model else [])
    decoder = Decoder(batches.load_model(model), max_bytes, archive.pack_models, conversion)
    with folders_and_links(batch):
        done = batches.carry_out(batch, decoder, "Decoding", threads, scheduler)
    batches.say_notes((task, note) for task, written in done if written for note in written.notes)
    batches.conclude(batch, _summary(done), ".pca")


def _check_output_name(output: Path, source: Path, format_suffix: str | None) -> None:
    """It must stand for a format, or end as the source's name did."""
    from pcacodec.batch.names import source_name
    from pcacodec.batch.tasks import PIPE
    from pcacodec.files.formats import IMAGE_SUFFIXES, SUFFIXES

    if output == PIPE or (output.exists() and not output.is_file()):
        return
    suffix = output.suffix.lower()
    is_known = suffix in IMAGE_SUFFIXES or (suffix == ".gz" and Path(output.stem).suffix.lower() in IMAGE_SUFFIXES)
    if not (is_known or format_suffix or suffix == Path(source_name(source.name)).suffix.lower()):
        raise click.UsageError(f"-o {output} names no image format; end it in .png or .tif, or give --format.")
    if is_known and format_suffix and SUFFIXES.get(suffix) is not SUFFIXES[format_suffix]:
        raise click.UsageError(f"--format {format_suffix[1:]} does not match -o {output}.")


def _summary(done: list[batches.Done]) -> list[str]:
    from pcacodec.batch.tasks import Action
    from pcacodec.cli import summary

    images = [one for one in done if one.task.action is Action.CODE]
    fates = summary.fates((written.fate for _, written in images), is_single=len(done) == 1)
    if len(images) == len(done) == 1:
        task, written = images[0]
        return [": ".join(filter(None, [batches.arrow(task, written.path), written.description])), *fates]
    return [f"{console.count(len(images), 'file')} decoded"] * bool(images) + fates + summary.uncoded(done)
