"""What kind of image this is, and what range it really uses. A small sample settles it for nearly all."""

import enum
import math
from typing import Any, NamedTuple

import numpy as np

from pcacodec.image.metrics import distances
from pcacodec.image.samples import is_valid, pixel_keys, strips, working_copy

FEW_VALUES = 32
SMALL_PIXELS = 128 * 128  # below this, a few bytes of side information cost more than they gain


class Content(enum.Enum):
    NATURAL = enum.auto()
    FLAT = enum.auto()  # like a screenshot: the dictionary coder may do better
    LABELS = enum.auto()  # few values, or constant regions with sharp borders: kept exact


class Range(NamedTuple):
    """The range of the samples, less hot pixels, nodata and padding."""

    low: Any = 0
    high: Any = 0
    padding: Any = None  # a common value far outside the range, as around a CT slice


def _corners(page: np.ndarray, pixels: int | None = None) -> np.ndarray:
    """(3, N, C): about `pixels` pixels from all over a page, or all of them; those to their right; and those below."""
    height, width = page.shape[:2]
    down, across = min(1, height - 1), min(1, width - 1)
    area = height * width / pixels if pixels else 1
    # Odd strides do not fall into step with blocks and stripes.
    rows = int(min(max(math.sqrt(area), area / width), height)) | 1
    columns = int(area / rows) | 1
    here = page[: height - down : rows, : width - across : columns]
    corners = np.array(
        [here, page[: height - down : rows, across::columns], page[down::rows, : width - across : columns]]
    )
    return working_copy(corners.reshape(3, -1, page.shape[2]))


class _Edges(NamedTuple):
    """Counts of pixels by how they meet their neighbours to the right and below."""

    pixels: int
    edges: int  # the three are not all equal
    junctions: int  # no two are equal: common in shading, noise and smoothed text, rare between regions
    sharp: int  # edges that jump by more than twice the least jump, which banding in a gradient does not

    def are_borders(self, slack: float = 1) -> bool:
        return (
            self.edges <= 0.5 * slack * self.pixels
            and self.junctions <= 0.15 * slack * self.edges
            and self.sharp * slack >= 0.25 * self.edges
        )


def _count_edges(corners: np.ndarray, keys: np.ndarray) -> _Edges:
    right, below = keys[0] != keys[1], keys[0] != keys[2]
    edges = right | below
    count, junctions = int(np.count_nonzero(edges)), int(np.count_nonzero(right & below & (keys[1] != keys[2])))
    if not count or junctions > count // 2:
        return _Edges(len(edges), count, junctions, count)
    here, *neighbours = corners[:, edges]
    jumps = np.maximum(*(distances(here, neighbour) for neighbour in neighbours)).max(axis=1)
    return _Edges(len(edges), count, junctions, int(np.count_nonzero(jumps / 2 > jumps.min())))


def distinct(values: np.ndarray) -> np.ndarray:
    """As np.unique, which hashes, and is several times slower at these sizes."""
    values = np.sort(values, axis=None, kind="stable" if values.itemsize == 1 else None)
    return np.concatenate([values[:1], values[1:][values[1:] != values[:-1]]])


def _few(page: np.ndarray) -> int:
    return min(FEW_VALUES, max(8, page.shape[0] * page.shape[1] // 32))


def _look(page: np.ndarray) -> tuple[Content, _Edges]:
    corners = _corners(page, max(128, min(1024, 8192 // page.shape[2])))
    keys = pixel_keys(corners)
    sample = _count_edges(corners, keys)
    if len(distinct(keys)) <= _few(page):
        return Content.LABELS, sample
    is_flat = sample.edges < 0.4 * sample.pixels and page.shape[0] * page.shape[1] > 32 * 32
    return Content.FLAT if is_flat else Content.NATURAL, sample


def glance(page: np.ndarray) -> Content:
    """A guess at the content of an (H, W, C) page, from a sample alone: enough to choose between exact coders."""
    return _look(page)[0]


def may_be_paletted(page: np.ndarray) -> bool:
    """Whether a sample shows a palette's indices or colours: few values that repeat and jump, but seldom creep."""
    if page.shape[0] * page.shape[1] <= 32 * 32 or page.shape[2] > 4 or page.itemsize > 1:
        return False
    corners = _corners(page, 1024)
    if page.shape[2] > 1 and len(distinct(pixel_keys(corners[0]))) > 256:
        return False
    jumps = distances(corners[:1], corners[1:]).max(axis=2)
    same, creeping, _, jumping = np.bincount(np.minimum(jumps // 2 + jumps % 2, 3).ravel(), minlength=4)
    return bool(2 * same + jumping > 5 * creeping)


def classify(page: np.ndarray) -> Content:
    """The content of an (H, W, C) page. It is labels only if all of the page bears that out."""
    guess, sample = _look(page)
    if guess is Content.LABELS and _has_few_values(page, _few(page)):
        return Content.LABELS
    if (sample.edges < 32 or sample.are_borders(slack=2)) and _has_regions(page):
        return Content.LABELS
    return Content.FLAT if guess is Content.LABELS else guess


def _has_few_values(page: np.ndarray, few: int) -> bool:
    seen: set[int] = set()
    for strip in strips(page):
        keys = pixel_keys(working_copy(strip)).reshape(-1)
        seen.update(keys[:1].tolist(), distinct(keys[1:][keys[1:] != keys[:-1]])[: few + 1].tolist())
        if len(seen) > few:
            return False
    return True


def _has_regions(page: np.ndarray) -> bool:
    counts = np.zeros(4, np.int64)
    for strip in strips(page, overlap=1):
        corners = _corners(strip)
        counts += _count_edges(corners, pixel_keys(corners))
    return _Edges(*counts.tolist()).are_borders()


def label_channels(pages: np.ndarray) -> list[int]:
    """The channels that are masks or labels beside an image, as microscopists store them."""
    page = pages[len(pages) // 2]
    if page.shape[2] in (1, 3) or page.shape[0] * page.shape[1] < SMALL_PIXELS:
        return []
    here, right, below = _corners(page, 256)
    flat = np.flatnonzero(((here == right) & (here == below)).mean(axis=0) > 0.6).tolist()
    return [channel for channel in flat if classify(page[..., channel : channel + 1]) is Content.LABELS]


def used_range(pages: np.ndarray, channels: list[int], nodata: float | None = None) -> Range:
    """The range of some channels of (P, H, W, C) samples, less the outer thousandth at each end."""
    pages = pages[:: -(-len(pages) // 16)]
    pixels = max(128, min(4096, 65536 // len(channels)) // len(pages))
    here = np.concatenate([_corners(page, pixels)[0] for page in pages])
    here = here if len(channels) == pages.shape[3] else here[:, channels]
    valid = is_valid(here, nodata)
    values = np.sort(here if valid is None else here[valid], axis=None, kind="stable" if here.itemsize == 1 else None)
    if not len(values):
        return Range()
    low, high = _trimmed(values, len(channels))
    for value, rest in (
        (low, values[values.searchsorted(low, "right") :]),
        (high, values[: values.searchsorted(high)]),
    ):
        if len(rest) > FEW_VALUES:
            bottom, top = (end.item() for end in _trimmed(rest, len(channels)))
            if max(bottom - value.item(), value.item() - top) > (top - bottom) / 2 > 0:
                # Bytes have no edge so high, and small images none so long, that a mask would cost less.
                is_large = pages.shape[1] * pages.shape[2] >= SMALL_PIXELS
                pays = pages.dtype.kind == "f" or (pages.itemsize > 1 and is_large)
                return Range(bottom, top, value.item() if pays else None)
    return Range(low.item(), high.item())


def _trimmed(values: np.ndarray, channels: int) -> tuple[Any, Any]:
    trim = min(max(len(values) // 1000, channels), len(values) // 16)
    return values[trim], values[-1 - trim]
