"""pcacodec train"""

import shlex
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from pcacodec.cli import console, options
from pcacodec.errors import PcaCodecError
from pcacodec.learn import LEARNERS

if TYPE_CHECKING:
    from pcacodec.model import Model

_GAINS = {"at equal PSNR": "", "at low quality": "coarse_", "lossless": "lossless_"}  # their prefixes in the notes
_SMALL_GAIN = 0.03
_SECONDS_BETWEEN_LINES = 5
EXAMPLES = console.examples(
    "pcacodec train scans/ -o scans.pcam",
    "pcacodec train faces/ -o faces.pcam --coder classic --block 8 --masks 16",
    "pcacodec train faces/ --coder classic --learner oja --curve oja.png",
)


@click.command("train", epilog=EXAMPLES)
@options.paths
@click.option("-o", "--output", type=options.PATH, default="model.pcam", metavar="MODEL", show_default=True)
@click.option("--coder", type=click.Choice(["adaptive", "classic"]), default="adaptive", show_default=True)
@click.option(
    "--block", type=int, metavar="SIDE", help="Classic: the block's side, 2 to 32 (8). Adaptive: a cap on it."
)
@click.option("--masks", type=int, metavar="M", help="Classic: the number of masks (16). Adaptive: a cap on it.")
@click.option("--learner", type=click.Choice(list(LEARNERS)), default="sanger", help="Classic: what learns the masks.")
@click.option(
    "--standardize", is_flag=True, help="Classic: scale inputs to unit variance, for bands in different units."
)
@click.option("--curve", type=options.PATH, metavar="PICTURE.png", help="Classic: draw the convergence, pass by pass.")
@click.option("--seed", type=int, default=0, metavar="N", help="The same images and seed give the same model.")
@options.nodata
@options.axes
@options.grey
@options.force
@options.quiet
def command(
    paths: tuple[Path, ...],
    output: Path,
    curve: Path | None,
    nodata: float | None,
    axes: str | None,
    grey: bool,
    force: bool,
    **choices: Any,
) -> None:
    """Learn a model from images, and measure on some that are held back whether it is worth using."""
    from pcacodec.batch.outputs import check_single_output
    from pcacodec.files import find_images
    from pcacodec.training.sampling import Reading
    from pcacodec.training.trainer import TrainingOptions, run_training

    chosen = TrainingOptions(**choices, curve=curve is not None)
    try:
        chosen.check()
    except PcaCodecError as error:
        raise click.UsageError(f"{str(error).replace('the classic coder', '--coder classic')}.") from error
    found = find_images(paths)
    check_single_output(output, force, found)
    if curve:
        from pcacodec.plots import picture_format
        from pcacodec.plots.curve import draw_curve

        picture_format(curve)
        check_single_output(curve, force, found)
        if curve.resolve() == output.resolve():
            raise PcaCodecError(f"{curve} cannot be both the model and the curve: choose another name")
    failures: list[PcaCodecError] = []
    with console.progress("Training") as bar:
        advance = bar if sys.stderr.isatty() else _progress_lines()
        model, convergence = run_training(found, chosen, Reading(axes, nodata, None, failures, grey), advance)
    model.save(output, replace=force)
    if curve and convergence:
        draw_curve(convergence, curve, learner=chosen.learner, replace=force)
    click.echo(console.printable_lines(_report(model, output)))
    console.say(f"To use it: pcacodec encode IMAGES -m {shlex.quote(str(output))} -o ENCODED")
    for failure in failures:
        console.complain(str(failure))
    if failures:
        raise SystemExit(1)


def _progress_lines() -> Callable[[float], None]:
    """For a pipe or a log, where no bar can show: a line now and then, and at most one for each twentieth."""
    start = shown_at = time.monotonic()
    shown = 0.0

    def show(done: float) -> None:
        nonlocal shown_at, shown
        if (now := time.monotonic()) - shown_at >= _SECONDS_BETWEEN_LINES and shown + 0.05 <= done < 1:
            console.say(f"Training: {done:.0%} done after {now - start:.0f} s")
            shown_at, shown = now, done

    return show


def _report(model: "Model", path: Path) -> Iterator[str]:
    notes = model.notes
    yield f"Wrote {path}: {model.coder} model {model.id}, {console.file_size(model.size)}"
    used = f"{console.count(notes['images'], 'image')} ({notes['samples']:,} samples)"
    files = f"{notes['sources_used']:,} of {console.count(notes['sources'], 'file')}"
    yield f"Learned from a random sample of {files}: crops of {used}." if notes["sampled"] else f"Learned from {used}."
    if left_out := notes.get("images_left_out"):
        yield f"Left out {console.count(left_out, 'image')} without the {notes['channels']} channels that most have."
    held = (
        console.count(notes["held_back"], "held-back image") if notes["held_back_whole"] else "a held-back part of them"
    )
    if model.coder == "classic":
        yield from _classic_verdict(notes, held)
    elif "gain" in notes:
        if shape := notes.get("picture_shape"):
            size = console.file_size(notes["picture_bytes"])
            yield f"They share a view of {shape[1]} x {shape[0]} pixels, and the model holds a picture of it ({size})."
        yield f"On {held}, against the built-in model:"
        yield from _adaptive_verdict(notes, model.size)
    else:
        outcome = "may be worse than" if "block" in notes else "learned nothing, and codes as"
        yield f"That is too little to show a gain: train on more. This model {outcome} the built-in one."


def _change(gain: float) -> str:
    return (
        f"{gain:.1%} smaller" if gain >= 0 else f"{-gain:.1%} larger" if gain > -1 else f"{1 - gain:.1f} times as large"
    )


def _classic_verdict(notes: dict[str, Any], held: str) -> Iterator[str]:
    masks, side = console.count(notes["masks"], "mask"), notes["block"]
    yield f"{masks} for {side} x {side} blocks, by {notes['learner']}: {notes['variance_kept']:.2%} of the variance."
    if "gain" in notes:
        yield f"On {held}, at 1 bpp, against the built-in model at equal PSNR: {_change(notes['gain'])}."
    if notes.get("gain", 0) <= 0:
        yield "It will not pay for itself: the classic coder is for study, and for sizes that are known beforehand."


def _adaptive_verdict(notes: dict[str, Any], size: int) -> Iterator[str]:
    from pcacodec.training.gain import break_even

    totals = []
    for label, prefix in _GAINS.items():
        if (gain := notes.get(f"{prefix}gain")) is None:
            continue
        saved = notes[f"{prefix}bytes_saved"]
        result = _change(gain) if gain else "no gain worth its bytes, so this part is the built-in one"
        payback = f"; pays for itself after {console.count(break_even(size, saved), 'image')}" if saved > 0 else ""
        yield f"  {label:<16}{result}{payback}"
        if gain and prefix != "coarse_":
            net = saved * notes["collection"] - size
            totals.append(f"{'saves' if net > 0 else 'costs'} {console.file_size(abs(net))} {label}")
    if not totals:
        yield "Training gains nothing here. This model learned nothing, and the built-in one is simpler to use."
        return
    collection = console.count(notes["collection"], "image")
    yield f"On a collection of this size, {collection}, with the model included, it {' and '.join(totals)}."
    if max(notes.get(f"{prefix}gain", 0) for prefix in _GAINS.values()) < _SMALL_GAIN:
        yield "Training gains little here: the built-in model is simpler to use."
