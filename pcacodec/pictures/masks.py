"""A model's masks, their variances and bits, and what each does to the mean block."""

import math
import os

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from pcacodec.coders.classic import allocate_bits
from pcacodec.coders.classic_layout import unpack_model
from pcacodec.model import Model
from pcacodec.pictures import BLUE, ORANGE, slide
from pcacodec.pictures.panels import as_rgb, contact_sheet, displayable

_MOST_MASKS, _WALKS = 64, 4
_DEVIATIONS = np.arange(-4, 5)
_SIGMA = "\N{GREEK SMALL LETTER SIGMA}"


def draw_masks(model: Model, path: str | os.PathLike[str], *, bpp: float = 1.0, replace: bool = False) -> None:
    """Save the picture. A classic model's bits are those of an image like its training images, at `bpp`."""
    with slide(path, f"The masks of {model.coder} model {model.id}", replace) as figure:
        if model.coder == "classic":
            _draw_classic(figure, model, bpp)


def _panels(figure: Figure) -> list[Axes]:
    """The sheet on the left; the spectrum and the walks on the right."""
    panels = figure.subplot_mosaic("AB;AC", width_ratios=[1.15, 1], gridspec_kw={"wspace": 0.05, "hspace": 0.06})
    return [panels[name] for name in "ABC"]


def _draw_classic(figure: Figure, model: Model, bpp: float) -> None:
    network = model.derived(unpack_model)
    shape = (network.block, network.block, network.channels)
    masks, variances = model.masks.reshape(-1, *shape), np.maximum(model.arrays["classic.variances"], 0)
    bits = allocate_bits(variances, int(bpp * network.block**2))
    sheet, spectrum, walks = _panels(figure)

    images = [displayable(mask) for mask in masks[:_MOST_MASKS]]
    columns = math.ceil(math.sqrt(len(images)))
    captions = [f"{number}: {count} bit{'s' * (count != 1)}" for number, count in enumerate(bits.tolist(), 1)]
    contact_sheet(sheet, [images[at : at + columns] for at in range(0, len(images), columns)], captions=captions)
    which = f"The first {len(images)} of {len(masks)} masks" if len(images) < len(masks) else "The masks"
    bands = f"\nIn false colour: the first of the {shape[2]} bands blue, the last red" * (shape[2] > 3)
    sheet.set_title(f"{which} for {shape[0]} \N{MULTIPLICATION SIGN} {shape[1]} blocks, in order of variance{bands}")

    _draw_spectrum(spectrum, variances, bits, "variance", f"bits at {bpp:g} bpp")
    deviations = masks[:_WALKS] * model.arrays["classic.scale"].reshape(shape)
    deviations *= np.sqrt(variances[:_WALKS, None, None, None])
    _draw_walks(walks, network.mean.reshape(shape), deviations, *model.notes.get("sample_range", (0, 255)))
    walks.set_title(f"The mean block ± 4{_SIGMA} along the first masks")


def _draw_spectrum(axes: Axes, variances: np.ndarray, bits: np.ndarray, variance_name: str, bits_name: str) -> None:
    numbers, right = np.arange(1, len(variances) + 1), axes.twinx()
    right.bar(numbers, bits, color=ORANGE, alpha=0.6, width=0.8 if len(bits) <= 64 else 1)
    right.set_ylabel(bits_name, color=ORANGE, fontweight="bold")
    right.spines["right"].set_visible(True)
    floor = (variances.max() or 1) * 1e-9
    axes.semilogy(numbers, np.maximum(variances, floor), "o-" if len(bits) <= 64 else "-", color=BLUE, markersize=5)
    axes.set_ylabel(variance_name, color=BLUE, fontweight="bold")
    axes.set(xlabel="output", xlim=(0.4, len(bits) + 0.6), title="One more bit for four times the variance")
    axes.set(zorder=1, facecolor="none")  # the line goes in front of the bars
    for axis in (axes.xaxis, right.yaxis):
        axis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))


def _draw_walks(axes: Axes, mean: np.ndarray, deviations: np.ndarray, black: float, white: float) -> None:
    """`deviations` holds masks times their outputs' standard deviations."""
    rows = (as_rgb(mean + _DEVIATIONS[:, None, None, None] * deviations[:, None]) - black) / (white - black or 1)
    names = [f"{count:+d}{_SIGMA}".replace("-", "\N{MINUS SIGN}") if count else "mean" for count in _DEVIATIONS]
    numbers = [f"mask {number + 1}" for number in range(len(rows))]
    contact_sheet(axes, [list(row) for row in rows], row_names=numbers, column_names=names)
