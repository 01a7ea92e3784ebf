"""Pictures of what was learned. Importing any of them needs matplotlib."""

import contextlib
import os
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pcacodec.atomic import write_atomically
from pcacodec.errors import PcaCodecError

try:
    import matplotlib.style
    from matplotlib.figure import Figure
except ImportError as error:
    raise PcaCodecError("pictures need matplotlib: install it with  pip install 'pcacodec[plot]'") from error

FORMATS = ("png", "svg", "pdf", "jpg", "jpeg", "webp")
BLUE, ORANGE = "#1f6fb2", "#e08a1e"
_STYLE: dict[str, Any] = {
    "font.size": 13,
    "axes.titlesize": 14,
    "figure.titlesize": 15,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "figure.constrained_layout.h_pad": 0.12,
    "figure.constrained_layout.w_pad": 0.15,
    "legend.frameon": False,
    "image.interpolation": "nearest",
}


def picture_format(path: str | os.PathLike[str]) -> str:
    if (suffix := Path(path).suffix.lower()[1:]) not in FORMATS:
        raise PcaCodecError(f"{path}: a picture's name must end in .{', .'.join(FORMATS)}")
    return suffix


@contextlib.contextmanager
def slide(path: str | os.PathLike[str], title: str, replace: bool) -> Iterator[Figure]:
    """A 16:9 figure, which is saved at the end. Draw users' text on it with `parse_math=False`."""
    suffix = picture_format(path)
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")  # drawn as boxes
        figure = Figure((16, 9), dpi=100, layout="constrained")
        figure.suptitle(title, fontsize=21, fontweight="bold", parse_math=False)
        yield figure
        write_atomically(path, lambda file: figure.savefig(file, format=suffix), replace)
