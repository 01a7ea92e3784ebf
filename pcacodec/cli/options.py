"""Options that several commands share. Each name here is a decorator."""

import functools
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from pcacodec.cli import console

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


class SampleValue(click.ParamType):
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
nodata = click.option(
    "--nodata",
    type=SampleValue(),
    metavar="V",
    help="A value that marks missing samples and stays exact (default: GDAL's tag).",
)
axes = click.option(
    "--axes", metavar="YXC", help="The order of the array's axes, such as CYX, or PYX for a stack of grey pages."
)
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

_RATES = {
    "quality": click.option(
        "-q", "--quality", type=Number(0, 100), metavar="Q", help="Quality, relative to the range that the image uses."
    ),
    "step": click.option("--step", type=POSITIVE, metavar="S", help="The quantizer step, in sample units."),
    "psnr": click.option("--psnr", type=POSITIVE, metavar="DB", help="Reach at least this PSNR."),
    "bpp": click.option("--bpp", type=POSITIVE, metavar="B", help="Use at most this many bits a pixel."),
    "size": click.option("--size", type=click.IntRange(min=1), metavar="BYTES", help="Use at most this many bytes."),
    "max_error": click.option("--max-error", type=Number(min=0), metavar="E", help="Change no sample by more than E."),
    "lossless": click.option("--lossless", flag_value=True, default=None, help="Keep every sample exact."),
}


def rate(command: Command) -> Command:
    """Add the RATE options. The command gets `rate`, a dict of at most one keyword for `pcacodec.encode`."""

    @functools.wraps(command)
    def with_rate(**options: Any) -> Any:
        chosen = {name: value for name in _RATES if (value := options.pop(name)) is not None}
        if len(chosen) > 1:
            names = " and ".join(f"--{name.replace('_', '-')}" for name in chosen)
            raise click.UsageError(f"{names} cannot be combined: give one rate option.")
        return command(rate=chosen, **options)

    for option in reversed(_RATES.values()):
        with_rate = option(with_rate)
    return with_rate
