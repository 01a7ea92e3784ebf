"""Parts that several pictures share."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle


def as_rgb(images: np.ndarray) -> np.ndarray:
    """Channels other than grey and RGB get false colour: the mean of the first third is blue, and of the last red."""
    if images.shape[-1] > 3:
        return np.stack([third.mean(axis=-1) for third in np.array_split(images, 3, axis=-1)[::-1]], axis=-1)
    return images[..., [0, images.shape[-1] // 2, -1]]


def displayable(mask: np.ndarray) -> np.ndarray:
    """An (H, W, C) mask as RGB: mid grey is 0, and its largest weight is nearly black or nearly white."""
    colours = as_rgb(mask)
    return 0.5 + 0.42 * colours / (np.abs(colours).max() or 1)


def contact_sheet(
    axes: Axes,
    rows: Sequence[Sequence[np.ndarray]],
    *,
    captions: Sequence[str] = (),
    row_names: Sequence[str] = (),
    column_names: Sequence[str] = (),
) -> None:
    """Draw RGB images on a grid of unit cells, each in its own proportions. `captions` go under them, in order."""
    columns, pitch = max(map(len, rows)), 1.25 if captions else 1.0
    cells = [(image, column, row * pitch) for row, images in enumerate(rows) for column, image in enumerate(images)]
    for image, x, y in cells:
        half_height, half_width = 0.45 * np.array(image.shape[:2]) / max(image.shape[:2])
        left, top = x - half_width, y - half_height
        axes.imshow(np.clip(image, 0, 1), extent=(left, x + half_width, y + half_height, top))
        axes.add_patch(Rectangle((left, top), 2 * half_width, 2 * half_height, fill=False, color="0.6", linewidth=0.8))
    for caption, (_, x, y) in zip(captions, cells, strict=False):
        axes.text(x, y + 0.5, caption, ha="center", va="top", fontsize=min(13, 90 / columns))
    axes.set(xlim=(-0.5, columns - 0.5), ylim=(len(rows) * pitch - 0.5, -0.5), frame_on=False)
    axes.set_xticks(range(len(column_names)), column_names)
    axes.set_yticks(range(len(row_names)), row_names)
    axes.tick_params(length=0)
