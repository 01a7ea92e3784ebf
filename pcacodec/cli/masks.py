"""pcacodec masks"""

from collections.abc import Iterable
from pathlib import Path

import click

from pcacodec.cli import console, options
from pcacodec.errors import PcaCodecError

picture_output = click.option(
    "-o", "--output", required=True, type=options.PATH, metavar="PICTURE.png", help="The picture: PNG, SVG or PDF."
)


def check_output(path: Path, force: bool, others: Iterable[Path] = ()) -> None:
    """Fail before the work, not after it."""
    exists = path.exists()
    if path.is_dir():
        raise PcaCodecError(f"{path} is a folder: name a file")
    if any(path == other or (exists and other.exists() and path.samefile(other)) for other in others):
        raise PcaCodecError(f"{path} is among the command's other files: choose another name")
    if not force and (exists or path.is_symlink()):
        raise PcaCodecError(f"{path} already exists: --force replaces it")


@click.command(
    "masks",
    epilog=console.examples("pcacodec masks -o built-in.png", "pcacodec masks faces.pcam --bpp 0.5 -o faces.png"),
)
@click.argument("model", required=False, type=options.PATH)
@picture_output
@click.option(
    "--bpp", type=options.Number(0, 1024, min_open=True), metavar="B", help="A classic model's rate (default: 1)."
)
@options.force
@options.quiet
def command(model: Path | None, output: Path, bpp: float | None, force: bool) -> None:
    """Draw the masks of MODEL, or of the built-in model, with their variances and bits."""
    from pcacodec.model import Model, builtin_model
    from pcacodec.plots.masks import draw_masks

    check_output(output, force, [model] if model else [])
    loaded = builtin_model() if model is None else Model.load(model)
    if bpp and loaded.coder != "classic":
        raise click.UsageError("--bpp is for classic models: an adaptive one sets its bits block by block.")
    draw_masks(loaded, output, bpp=bpp or 1, replace=force)
    console.say(f"Wrote {output}")
