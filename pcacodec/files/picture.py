"""An image as a file holds it: the samples, and what is needed to show and describe them.

The names in `Picture.metadata` are part of the .pca format; docs/format/metadata.md gives each one's content.
"""

import json
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from pcacodec.errors import PcaCodecError
from pcacodec.image.axes import as_pages, checked_axes


class CannotHoldError(PcaCodecError):
    """An image format would lose part of a picture. A writer's message is that part, such as "13 channels"."""


@dataclass(frozen=True, eq=False)
class Picture:
    samples: np.ndarray  # as stored: never rotated, rescaled or looked up in the palette
    axes: str  # a letter for each axis of `samples`: P (pages), Y, X, C (channels)
    metadata: dict[str, bytes] = field(default_factory=dict)
    exact: bool = False  # no sample may change, as with palette indices
    nodata: float | None = None
    alpha_channels: tuple[int, ...] = ()  # those that are opacity without being the last
    lossy: bool = False  # the file's own compression may have changed the samples already
    measured: bool = False  # its format is for measurements, as DICOM is
    notes: tuple[str, ...] = ()  # what the reader left out or assumed, for the user to be told

    @classmethod
    def from_pages(cls, pages: np.ndarray, metadata: dict[str, bytes], **fields: Any) -> "Picture":
        """From (pages, height, width, channels), without an axis for a single page or a single channel."""
        axes = "P" * (pages.shape[0] > 1) + "YX" + "C" * (pages.shape[3] > 1)
        samples = pages[0 if "P" not in axes else slice(None), ..., 0 if "C" not in axes else slice(None)]
        return cls(samples, axes, {name: value for name, value in metadata.items() if value}, **fields)

    @classmethod
    def from_array(cls, samples: np.ndarray, axes: str | None = None) -> "Picture":
        return cls(samples, checked_axes(axes, samples.ndim))

    @property
    def pages(self) -> np.ndarray:
        """A view of the samples as (pages, height, width, channels)."""
        return as_pages(self.samples, self.axes)

    @property
    def colour(self) -> list[str]:
        """Words for what the channels are. There are none for grey or RGB, with or without plain alpha."""
        return self.metadata.get("colour", b"").decode().split()

    @property
    def alpha(self) -> bool:
        """Whether the last channel is opacity."""
        return "alpha" in self.colour if self.colour else self.pages.shape[3] in (2, 4)

    @property
    def palette(self) -> np.ndarray | None:
        """R, G, B and A for each index."""
        return np.frombuffer(self.metadata["palette"], np.uint8).reshape(-1, 4) if "palette" in self.metadata else None

    @property
    def ordinary(self) -> bool:
        """Whether it may be lossy unasked: it is for viewing, and not already lossy."""
        return not self.lossy and self.for_viewing

    @property
    def for_viewing(self) -> bool:
        """Whether it is one page of 8-bit grey or RGB, with or without alpha, with no georeference or calibration.
        The samples' values play no part."""
        from pcacodec.files.calibration import is_calibrated

        count, _, _, channels = self.pages.shape
        is_8_bit = self.samples.dtype == np.uint8 and not self.exact and "maxval" not in self.metadata
        has_bands = any("extrasamples" in page for page in self.json("tiff", {}).get("pages", ()))
        is_grey_or_rgb = channels <= 4 and not has_bands and set(self.colour) <= {"alpha", "inverted", "premultiplied"}
        return count == 1 and is_8_bit and is_grey_or_rgb and not (self.measured or is_calibrated(self))

    def json(self, name: str, default: Any = None) -> Any:
        return json.loads(self.metadata[name]) if name in self.metadata else default

    def encode_options(self) -> dict[str, Any]:
        """The keywords that tell `encode` what this picture's samples mean. Metadata is not among them."""
        exact_channels = tuple(range(self.pages.shape[3])) if self.exact else self.alpha_channels
        return {
            "axes": self.axes,
            "nodata": self.nodata,
            "alpha": self.alpha,
            "exact_channels": exact_channels,
            "ordinary": self.ordinary,
        }

    def shown(self) -> "Picture":
        """The same picture with its palette looked up, and with white as its largest value."""
        if (palette := self.palette) is not None:
            if not 0 <= self.pages[..., 0].min() <= self.pages[..., 0].max() < len(palette):
                raise CannotHoldError("indices that lie outside the palette")
            colours = palette[:, : 3 if palette[:, 3].min() == 255 else 4]
            pages, others = colours[self.pages[..., 0].astype(np.intp)], self.pages[..., 1:]
            if others.size and others.dtype != np.uint8:
                raise CannotHoldError(f"a palette beside {others.dtype.name} channels")
            pages = np.concatenate([pages, others], axis=3) if others.size else pages
        elif "inverted" in self.colour and self.samples.dtype.kind in "bu":
            pages = self.pages.copy()
            pages[..., 0] = self.json("maxval") - pages[..., 0] if "maxval" in self.metadata else ~pages[..., 0]
        else:
            return self
        colour = " ".join(word for word in self.colour if word != "inverted").encode()
        gone = {} if palette is None else {"palette": b"", "maxval": b""}  # the largest index is no largest colour
        return Picture.from_pages(pages, self.metadata | gone | {"colour": colour}, exact=self.exact)

    def within_maxval(self) -> "Picture":
        """Lossy coding may overshoot the largest value that the source's format allowed."""
        if "maxval" not in self.metadata or self.samples.max() <= self.json("maxval"):
            return self
        samples, maxval = self.samples.copy(), self.json("maxval")
        samples[samples > maxval] = maxval - (maxval == self.nodata)
        return replace(self, samples=samples)

    def require(self, *types: str, channels: tuple[int, ...], pages: bool = False, colour: str = "") -> np.ndarray:
        """The pages, in native byte order, if a format with these abilities holds them."""
        stack = self.pages
        if len(stack) > 1 and not pages:
            raise CannotHoldError(f"{len(stack)} {'frames' if 'frames' in self.metadata else 'pages'}")
        if stack.shape[3] not in channels:
            raise CannotHoldError(f"{stack.shape[3]} channel{'s' * (stack.shape[3] > 1)}")
        if stack.dtype.name not in types:
            raise CannotHoldError(f"{stack.dtype.name} samples")
        for word in self.colour:
            if word not in ("alpha", colour):
                raise CannotHoldError(_COLOURS.get(word, "this colour space"))
        return stack.astype(stack.dtype.name, copy=False)


_COLOURS = {"cmyk": "CMYK", "bands": "an extra band that is not alpha", "premultiplied": "premultiplied alpha"}


def to_json(value: Any) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode()
