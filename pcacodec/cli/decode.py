"""pcacodec decode"""

import functools
import re
from pathlib import Path

import click

from pcacodec.cli import batches, console, options

FORMATS = ["png", "tiff", "tif", "npy", "webp", "avif", "bmp", "gif", "pnm", "pbm", "pgm", "ppm", "pam", "jpeg", "jpg"]
EXAMPLES = console.examples(
    "pcacodec decode photo.png.pca                      # writes photo.png, or photo.decoded.png",
    "pcacodec decode archive/ -o restored/",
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
@click.option(
    "--format",
    type=click.Choice(FORMATS, case_sensitive=False),
    metavar="FORMAT",
    help=f"One of {', '.join(FORMATS)} (default: from the output's name).",
)
@options.force
@batches.skip_existing
@batches.max_bytes
@batches.running
def command(
    paths: list[Path],
    output: str | None,
    model: Path | None,
    region: tuple[int, int, int, int] | None,
    format: str | None,
    force: bool,
    skip_existing: bool,
    max_bytes: int | None,
    threads: int | None,
    scheduler: str | None,
) -> None:
    """Turn .pca files back into images, with their metadata.

    A PATH is a .pca file, a folder to search, or - for standard input. An image comes back in its source's format, or
    as PNG if that was a lossy one. Without -o, an original that is still there is never replaced.
    """
    from pcacodec.batch.decoding import Decoder
    from pcacodec.batch.names import PCA, decoded_names
    from pcacodec.batch.plan import PIPE, plan_writing
    from pcacodec.files.find import find_files
    from pcacodec.files.formats import SUFFIXES

    paths = batches.checked_paths(paths, scheduler)
    place = batches.checked_output(output, paths, SUFFIXES, force, skip_existing, scheduler)
    suffix = format and f".{format}"
    if (
        place.path
        and place.path != PIPE
        and not place.is_folder
        and not (place.path.exists() and not place.path.is_file())
    ):
        named = SUFFIXES.get(place.path.suffix.lower())
        if not (named or suffix):
            raise click.UsageError(f"-o {output} names no image format; end it in .png or .tif, or give --format.")
        if named and suffix and named is not SUFFIXES[suffix]:
            raise click.UsageError(f"--format {format} does not match -o {output}.")
    decoder = Decoder(batches.load_model(model), max_bytes, region=region, suffix=suffix)
    names = functools.partial(decoded_names, suffix=suffix)
    search = find_files(paths, [PCA], ".pca files")
    plan = plan_writing(search, place, names, spare_originals=True, protected=[model] if model else [])
    done = batches.carry_out(plan, decoder, "Decoding", threads, scheduler)
    batches.say_notes(done)
    summary = [f"{console.count(len(done), 'file')} decoded"] if done else []
    if len(done) == 1:
        source, written = done[0].job.source, done[0].result
        summary = [f"{batches.arrow(source, written.path)}: {written.dtype}, shape {written.shape}"]
    batches.conclude(plan, summary, ".pca")
