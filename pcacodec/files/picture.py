"""An image as a file holds it: the samples, and what is needed to show and describe them.

The names in `Picture.metadata` are part of the .pca format:

    icc         an ICC profile
    exif        an EXIF block, from its TIFF header on (no "Exif\\0\\0"); the pixels are as stored, never rotated
    xmp         an XMP packet
    dpi         JSON: [x, y] pixels to the inch
    palette     R, G, B, A bytes for each index; the samples are the indices
    colour      "cmyk", or "bands" when the last of 2 or 4 channels is not alpha
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pcacodec.errors import PcaCodecError

DEFAULT_AXES = {2: "YX", 3: "YXC", 4: "PYXC"}


@dataclass(frozen=True, eq=False)
class Picture:
    samples: np.ndarray
    axes: str  # a letter for each axis of `samples`: P (pages), Y, X, C (channels)
    metadata: dict[str, bytes] = field(default_factory=dict)
    exact: bool = False  # no sample may change, as with palette indices
    nodata: float | None = None

    def __post_init__(self) -> None:
        if sorted(self.axes) not in map(sorted, ("YX", "YXC", "PYX", "PYXC")) or len(self.axes) != self.samples.ndim:
            raise PcaCodecError(f"the axes {self.axes!r} do not fit an array of shape {self.samples.shape}")

    @property
    def pages(self) -> np.ndarray:
        """A view of the samples as (pages, height, width, channels)."""
        axes = self.axes + "".join(axis for axis in "PC" if axis not in self.axes)
        padded = self.samples.reshape(self.samples.shape + (1,) * (4 - self.samples.ndim))
        return padded.transpose([axes.index(axis) for axis in "PYXC"])

    @property
    def alpha(self) -> bool:
        """Whether the last channel is opacity."""
        return self.pages.shape[3] in (2, 4) and "colour" not in self.metadata

    def encode_options(self) -> dict[str, Any]:
        """The keywords that tell `encode` what this picture's samples mean. Metadata is not among them."""
        exact_channels = tuple(range(self.pages.shape[3])) if self.exact else ()
        return {"axes": self.axes, "nodata": self.nodata, "alpha": self.alpha, "exact_channels": exact_channels}
