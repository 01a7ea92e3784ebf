"""A model's masks, their variances and bits, and what each does to the mean block."""

import math
import os
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from pcacodec.coders.adaptive.model.networks import Description, describe
from pcacodec.coders.classic.layout import unpack_model
from pcacodec.decoding.guides import picture_of
from pcacodec.model import Model
from pcacodec.plots import BLUE, ORANGE, slide
from pcacodec.plots.panels import as_rgb, contact_sheet, displayable

_MOST_MASKS, _MOST_WITH_VARIANCES, _WALKS = 64, 16, 4
_PICTURE_SIDE = 2000  # pixels that are drawn, at most
_DEVIATIONS = np.arange(-4, 5)
_ROWS, _COLUMNS, _SHAPES_SHOWN = 11, 10, [(4, 4), (8, 16), (16, 16), (32, 32), (64, 64)]
_SIGMA, _TIMES = "\N{GREEK SMALL LETTER SIGMA}", "\N{MULTIPLICATION SIGN}"


def draw_adaptive_masks(model: Model, path: str | os.PathLike[str], *, replace: bool = False) -> None:
    with slide(path, f"The masks of adaptive model {model.id}", replace) as figure:
        _draw_adaptive(figure, describe(model), picture_of(model))


def draw_classic_masks(
    model: Model, outputs: list[dict[str, Any]], where: str, path: str | os.PathLike[str], *, replace: bool = False
) -> None:
    """`outputs` holds each one's variance and bits, as `info` gives them, and `where` says in what they are so."""
    with slide(path, f"The masks of classic model {model.id}, and their bits {where}", replace) as figure:
        _draw_classic(figure, model, *(np.array([one[name] for one in outputs]) for name in ("variance", "bits")))


def _panels(figure: Figure, picture: np.ndarray | None = None) -> list[Axes]:
    """The sheet on the left; the spectrum and the walks on the right. A picture is drawn before them."""
    mosaic, widths = ("AB;AC", [1.15, 1]) if picture is None else ("PAB;PAC", [1.1, 0.95, 1.15])
    panels = figure.subplot_mosaic(mosaic, width_ratios=widths, gridspec_kw={"wspace": 0.05, "hspace": 0.06})
    if picture is not None:
        _draw_picture(panels["P"], picture)
    return [panels[name] for name in "ABC"]


def _draw_picture(axes: Axes, picture: np.ndarray) -> None:
    """Stretched over the values that it has, so that faint dust and shading show."""
    height, width, channels = picture.shape
    has_alpha = channels in (2, 4) and np.ptp(picture[..., -1]) == 0
    stride = math.ceil(max(height, width) / _PICTURE_SIDE)
    colours = as_rgb(picture[::stride, ::stride, : channels - int(has_alpha)].astype(np.float64))
    finite = colours[np.isfinite(colours)]
    black, white = np.percentile(finite, [0.5, 99.5]) if finite.size else (0, 1)
    axes.imshow(np.nan_to_num((colours - black) / (white - black or 1)).clip(0, 1), interpolation="antialiased")
    axes.set(title=f"The view that its images share, {width} {_TIMES} {height}", xticks=[], yticks=[], frame_on=False)


def _draw_adaptive(figure: Figure, shapes: list[Description], picture: np.ndarray | None) -> None:
    """Of the first plane's networks: a varied few of one size, and the busiest one of each other size."""
    first_plane = [shape for shape in shapes if shape.bank == 0]
    main = min(first_plane, key=lambda shape: abs(shape.height - 8) + abs(shape.width - 8))
    others = [shape for shape in first_plane if shape is not main and (shape.height, shape.width) in _SHAPES_SHOWN]
    shown = [(main, network) for network in _varied(main, _ROWS - len(others))]
    shown += [(shape, _busiest(shape)) for shape in others]
    sheet, spectrum, walks = _panels(figure, picture)

    rows = [[displayable(mask[..., None]) for mask in shape.masks[network, :_COLUMNS]] for shape, network in shown]
    names = [f"{shape.height} {_TIMES} {shape.width}, no. {network + 1}" for shape, network in shown]
    contact_sheet(sheet, rows, row_names=names, column_names=[str(n + 1) for n in range(max(map(len, rows)))])
    sheet.set(title=f"{len(rows)} of its {sum(len(shape.masks) for shape in shapes)} networks", xlabel="mask")

    masks, variances = main.masks[shown[0][1], :_WALKS, ..., None], main.variances[shown[0][1]]
    _draw_spectrum(spectrum, variances, _entropy(variances), "variance, in squared steps", "bits, roughly")
    spectrum.set_title(f"The outputs of network {names[0]}")
    deviations = masks * np.sqrt(variances[:_WALKS, None, None, None])
    extreme = 4 * np.abs(deviations).max()
    _draw_walks(walks, np.zeros(masks.shape[1:]), deviations, -extreme, extreme)
    walks.set_title(f"A flat prediction ± 4{_SIGMA} along its first masks")


def _entropy(variances: np.ndarray) -> np.ndarray:
    """The bits of Laplacian outputs of these variances, in squared steps, once rounded to the step."""
    tails = np.exp(-np.sqrt(2 / np.maximum(variances, 1e-6))[:, None] * (np.arange(2048) + 0.5))
    chances = np.hstack([1 - tails[:, :1], np.tile(-np.diff(tails) / 2, 2)])
    return -(chances * np.log2(np.maximum(chances, 1e-30))).sum(axis=1)


def _busiest(shape: Description) -> int:
    """The network that files spend the most bits on."""
    return int(np.argmax(shape.shares * [_entropy(variances).sum() for variances in shape.variances]))


def _varied(shape: Description, count: int) -> list[int]:
    """The busiest network, and then each time the one whose first masks are least like those already chosen."""
    masks = shape.masks[:, :6].reshape(len(shape.masks), -1, shape.height * shape.width)
    overlaps = np.square(np.einsum("amn,bkn->abmk", masks, masks)).sum(axis=(2, 3)) + _ROWS * np.eye(len(masks))
    chosen = [_busiest(shape)]
    while len(chosen) < min(count, len(masks)):
        chosen.append(int(overlaps[chosen].max(axis=0).argmin()))
    return chosen


def _draw_classic(figure: Figure, model: Model, variances: np.ndarray, bits: np.ndarray) -> None:
    network = model.derived(unpack_model)
    shape = (network.block, network.block, network.channels)
    masks = model.masks.reshape(-1, *shape)
    sheet, spectrum, walks = _panels(figure)

    images = [displayable(mask) for mask in masks[:_MOST_MASKS]]
    columns = math.ceil(math.sqrt(len(images)))
    captions = [f"{number}: {count} bit{'s' * (count != 1)}" for number, count in enumerate(bits.tolist(), 1)]
    if len(images) <= _MOST_WITH_VARIANCES:
        captions = [f"{caption}\nvariance {variance:,g}" for caption, variance in zip(captions, variances, strict=True)]
    contact_sheet(sheet, [images[at : at + columns] for at in range(0, len(images), columns)], captions=captions)
    which = f"The first {len(images)} of {len(masks)} masks" if len(images) < len(masks) else "The masks"
    bands = f"\nIn false colour: the first of the {shape[2]} bands blue, the last red" * (shape[2] > 3)
    sheet.set_title(f"{which} for {shape[0]} {_TIMES} {shape[1]} blocks, in order of variance{bands}")

    _draw_spectrum(spectrum, variances, bits, "variance", "bits")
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
