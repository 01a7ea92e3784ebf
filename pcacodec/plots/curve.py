"""A learner's convergence to the exact components, pass by pass."""

import os

import numpy as np
from matplotlib.ticker import MaxNLocator

from pcacodec.plots import BLUE, slide
from pcacodec.training.classic import Convergence

_SMALLEST_ANGLE, _SMALLEST_EXCESS = 1e-2, 1e-4  # degrees; percent


def draw_curve(curve: Convergence, path: str | os.PathLike[str], *, learner: str, replace: bool = False) -> None:
    angles, excess = np.maximum(curve.angles, 1e-9), np.maximum(100 * curve.excess, 1e-12)
    in_view = (angles > _SMALLEST_ANGLE).any(axis=1) | (excess > _SMALLEST_EXCESS)
    passes = np.arange(1, len(excess) + 1)
    marker = "o" if len(passes) <= 40 else ""
    with slide(path, f"How close {learner} comes to the exact principal components", replace) as figure:
        left, right = figure.subplots(1, 2)
        for unit, line in enumerate(angles.T):  # two masks that are mixing share a line: dashes let both show
            style = marker + "-" * (1 + unit % 2)
            left.semilogy(passes, line, style, linewidth=2.5, zorder=2 + unit % 2, label=f"mask {unit + 1}")
        left.set(title="Each mask's angle to its eigenvector", ylabel="degrees", ylim=(_SMALLEST_ANGLE, 120))
        left.legend(ncols=4, loc="upper center", bbox_to_anchor=(0.5, -0.08))
        right.semilogy(passes, excess, marker + "-", color=BLUE, linewidth=2.5)
        right.set(title="The error that all the masks leave, beyond exact PCA's", ylabel="% more squared error")
        right.set_ylim(_SMALLEST_EXCESS, max(2 * excess.max(), 10))
        for axes in (left, right):
            axes.set(xlabel="pass", xlim=(0, 1.03 * passes[in_view].max(initial=1) + 1))
            axes.xaxis.set_major_locator(MaxNLocator(integer=True))
            axes.yaxis.set_major_formatter("{x:g}")
            axes.grid(color="0.9")
            if not in_view.any():
                axes.text(0.5, 0.5, "exact from the first pass", transform=axes.transAxes, ha="center", fontsize=18)
