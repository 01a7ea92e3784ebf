"""pcacodec masks"""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from pcacodec.cli import console, options
from pcacodec.errors import PcaCodecError

if TYPE_CHECKING:
    from pcacodec.model import Model

_MOST_LISTED = 16
EXAMPLES = console.examples(
    "pcacodec masks -o built-in.png",
    "pcacodec masks faces.pcam --bpp 0.5 -o faces.png",
    "pcacodec masks face.png.pca -o face.png           # with this file's own variances and bits",
)


@click.command("masks", epilog=EXAMPLES)
@click.argument("path", metavar="[MODEL]", required=False, type=options.PATH)
@options.picture_output
@click.option(
    "--bpp", type=options.Number(0, 1024, min_open=True), metavar="B", help="A classic model's rate (default: 1)."
)
@options.force
@options.quiet
def command(path: Path | None, output: Path, bpp: float | None, force: bool) -> None:
    """Draw the masks of MODEL, or of the built-in model, with their variances and bits, and any picture in it.

    MODEL may also be a .pca file that a classic model made.
    """
    from pcacodec.batch.outputs import check_single_output
    from pcacodec.coders.classic.forecast import forecast
    from pcacodec.model import Model, builtin_model
    from pcacodec.plots.masks import draw_adaptive_masks, draw_classic_masks

    check_single_output(output, force, [path] if path else [])
    if path and path.suffix.lower() == ".pca":
        if bpp:
            raise click.UsageError("--bpp is for models: a file has its bits already.")
        (model, classic), where = _model_and_outputs(path), f"in {console.printable(path.name)}"
    elif (model := Model.load(path) if path else builtin_model()).coder == "classic":
        classic, where = forecast(model, bpp or 1), f"at {bpp or 1:g} bpp"
    elif bpp:
        raise click.UsageError("--bpp is for classic models: an adaptive one sets its bits block by block.")
    else:
        draw_adaptive_masks(model, output, replace=force)
        return console.say(f"Wrote {output}")
    draw_classic_masks(model, classic["outputs"], where, output, replace=force)
    bits = [str(one["bits"]) for one in classic["outputs"]]
    terms = " + ".join(bits[:_MOST_LISTED] + ["..."] * (len(bits) > _MOST_LISTED))
    console.say(f"Wrote {output}: {where}, a block gets {terms} = {console.count(classic['bits_per_block'], 'bit')}")


def _model_and_outputs(path: Path) -> tuple["Model", dict[str, Any]]:
    from pcacodec.decoding.info import info
    from pcacodec.decoding.reader import FileReader

    if "classic" not in (description := info(path)) or (model := FileReader(path).model) is None:
        raise PcaCodecError(f"{path} was not made by the classic coder: name a model")
    return model, description["classic"]
