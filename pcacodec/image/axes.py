"""Any order of axes to and from the codec's own: pages, rows, columns, channels."""

import numpy as np

from pcacodec.errors import PcaCodecError

ORDER = "PYXC"
USUAL = {2: "YX", 3: "YXC", 4: "PYXC"}


def checked_axes(axes: str | None, dimensions: int) -> str:
    """The name of each axis of an array, in capitals."""
    if dimensions not in USUAL:
        raise PcaCodecError(f"an image has 2, 3 or 4 dimensions, and this array has {dimensions}")
    if axes is None:
        return USUAL[dimensions]
    names = str(axes).upper()
    if not (len(names) == len(set(names)) == dimensions and set("YX") <= set(names) <= set(ORDER)):
        raise PcaCodecError(
            f"axes {axes!r} must name the array's {dimensions} axes, once each: Y, X, and P (pages) or C (channels)"
        )
    return names


def as_pages(image: np.ndarray, axes: str | None = None) -> np.ndarray:
    """A (pages, height, width, channels) view of an image."""
    if axes is None or axes == USUAL.get(image.ndim):
        if image.ndim == 2:
            return image[None, :, :, None]
        if image.ndim == 3:
            return image[None]
    names = checked_axes(axes, image.ndim)
    names += "".join(name for name in ORDER if name not in names)
    return image.reshape(image.shape + (1,) * (4 - image.ndim)).transpose([names.index(name) for name in ORDER])


def in_axes(pages: np.ndarray, axes: str) -> np.ndarray:
    """A view of (pages, height, width, channels) with these axes, which undoes `as_pages`."""
    absent = [index for index, name in enumerate(ORDER) if name not in axes]
    return pages.transpose([*map(ORDER.index, axes), *absent]).squeeze(tuple(range(len(axes), len(ORDER))))


def shape_in(axes: str, sides: tuple[int, ...]) -> tuple[int, ...]:
    """The shape of the array that has these axes and these (pages, height, width, channels)."""
    return tuple([sides[ORDER.index(name)] for name in axes])
