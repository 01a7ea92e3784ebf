"""Options that several commands share. Each name here is a decorator."""

import functools
import math
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from pcacodec.cli import console
from pcacodec.errors import PcaCodecError

Command = Callable[..., Any]
PATH = click.Path(path_type=Path, readable=False)  # a missing input fails by itself, not as wrong usage
PATH_OR_PIPE = click.Path(path_type=Path, readable=False, allow_dash=True)


class Number(click.FloatRange):
    """A finite number in a range; FloatRange alone lets NaN through."""

    name = "number"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        number = super().convert(value, param, ctx)
        if not math.isfinite(number):
            self.fail(f"{value} is not a finite number.", param, ctx)
        return int(number) if number.is_integer() else number

    def _describe_range(self) -> str:
        return f"{self.min} to {self.max}" if self.max else f"above {self.min}" if self.min_open else f"from {self.min}"


class ExactNumber(click.ParamType):
    """A whole number stays one, as a float holds only 53 bits of a 64-bit sample."""

    name = "number"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        try:
            return int(value)
        except ValueError:
            return click.FLOAT.convert(value, param, ctx)


POSITIVE = Number(min=0, min_open=True)

paths = click.argument("paths", nargs=-1, required=True, metavar="PATH...", type=PATH_OR_PIPE)
model = click.option("-m", "--model", type=PATH, metavar="MODEL", help="A trained model, instead of the built-in one.")
effort = click.option(
    "--effort",
    type=click.Choice(["fast", "default", "best"]),
    default="default",
    help="More effort gives smaller files, more slowly.",
)
tune = click.option(
    "--tune",
    type=click.Choice(["psnr", "eye"]),
    default="psnr",
    help="Make ordinary pictures measure best, or look best. eye goes with --quality, --bpp and --size.",
)
nodata = click.option(
    "--nodata",
    type=ExactNumber(),
    metavar="V",
    help="A value that marks missing samples and stays exact (default: GDAL's tag).",
)
axes = click.option(
    "--axes", metavar="YXC", help="The order of the array's axes, such as CYX, or PYX for a stack of grey pages."
)
grey = click.option("--grey", is_flag=True, help="Make colour pictures grey first. Their colour is lost.")
peak = click.option("--peak", type=POSITIVE, metavar="P", help="The peak for PSNR (default: from each image's range).")
threads = click.option(
    "--threads", type=click.IntRange(min=1), metavar="N", help="How many threads to use (default: one for each core)."
)
picture_output = click.option(
    "-o", "--output", required=True, type=PATH, metavar="PICTURE.png", help="The picture: PNG, SVG or PDF."
)
force = click.option("-f", "--force", is_flag=True, help="Replace existing files.")
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
quiet = click.option(
    "--quiet",
    is_flag=True,
    expose_value=False,
    callback=lambda context, _, value: context.meta.update({console.QUIET: value}),
    help="Show no progress and no messages but errors.",
)

_RATES = {  # the library checks their values
    "quality": (["-q", "--quality"], "Q", "Quality from 0 to 100, relative to the range that the image uses."),
    "step": (["--step"], "S", "The quantizer step, in sample units."),
    "psnr": (["--psnr"], "DB", "Reach at least this PSNR."),
    "bpp": (["--bpp"], "B", "Use at most this many bits a pixel."),
    "size": (["--size"], "BYTES", "Use at most this many bytes."),
    "max_error": (["--max-error"], "E", "Change no sample by more than E."),
}


def rate(command: Command) -> Command:
    """Add the RATE options. The command gets `rate`, a dict of at most one keyword for `pcacodec.encode`."""

    @functools.wraps(command)
    def with_rate(lossless: bool, **options: Any) -> Any:
        from pcacodec.encoding.options import checked_rate

        chosen = {name: value for name in _RATES if (value := options.pop(name)) is not None}
        try:
            checked_rate(lossless, **chosen)
        except PcaCodecError as error:
            as_options = re.sub("|".join([*_RATES, "lossless"]), lambda name: f"--{name[0]}", str(error))
            raise click.UsageError(as_options.replace("max_error", "max-error") + ".") from None
        return command(rate={"lossless": True} if lossless else chosen, **options)

    with_options = click.option("--lossless", is_flag=True, help="Keep every sample exact.")(with_rate)
    for name, (flags, metavar, text) in reversed(_RATES.items()):
        kind = click.INT if name == "size" else ExactNumber()  # --size 1.5 is more likely megabytes than bytes
        with_options = click.option(*flags, type=kind, metavar=metavar, help=text)(with_options)
    return with_options
