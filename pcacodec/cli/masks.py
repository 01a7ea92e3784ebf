"""pcacodec masks"""

from pathlib import Path

import click

from pcacodec.cli import console, options


@click.command(
    "masks",
    epilog=console.examples("pcacodec masks -o built-in.png", "pcacodec masks faces.pcam --bpp 0.5 -o faces.png"),
)
@click.argument("model", required=False, type=options.PATH)
@options.picture_output
@click.option(
    "--bpp", type=options.Number(0, 1024, min_open=True), metavar="B", help="A classic model's rate (default: 1)."
)
@options.force
@options.quiet
def command(model: Path | None, output: Path, bpp: float | None, force: bool) -> None:
    """Draw the masks of MODEL, or of the built-in model, with their variances and bits, and any picture in it."""
    from pcacodec.batch.outputs import check_single_output
    from pcacodec.model import Model, builtin_model
    from pcacodec.plots.masks import draw_masks

    check_single_output(output, force, [model] if model else [])
    loaded = builtin_model() if model is None else Model.load(model)
    if bpp and loaded.coder != "classic":
        raise click.UsageError("--bpp is for classic models: an adaptive one sets its bits block by block.")
    draw_masks(loaded, output, bpp=bpp or 1, replace=force)
    console.say(f"Wrote {output}")
