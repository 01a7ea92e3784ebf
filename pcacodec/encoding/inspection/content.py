"""Whether samples are a picture or labels. A small sample settles it for nearly all."""

import enum
import math

import numpy as np

from pcacodec.encoding.inspection.neighbours import Edges, count_edges
from pcacodec.image.metrics import distances
from pcacodec.image.samples import as_bits, distinct, pixel_keys, strips, working_copy

FEW_VALUES = 32
_SHARP = 32  # a step between bytes that photos seldom make twice alike
SMALL_PIXELS = 128 * 128  # below this, a few bytes of side information cost more than they gain


class Content(enum.Enum):
    NATURAL = enum.auto()
    FLAT = enum.auto()  # like a screenshot: the drawn or the dictionary coder may do better
    LABELS = enum.auto()  # few values, or constant regions: kept exact


def sample_strides(height: int, width: int, pixels: int) -> tuple[int, int]:
    """The strides that leave about this many pixels. Odd ones do not fall into step with blocks and stripes."""
    area = height * width / pixels
    rows = int(min(max(math.sqrt(area), area / width), height)) | 1
    return rows, int(area / rows) | 1


def _corners(page: np.ndarray, pixels: int) -> np.ndarray:
    """(3, N, C): about `pixels` pixels from all over a page; those to their right; and those below."""
    height, width = page.shape[:2]
    down, across = min(1, height - 1), min(1, width - 1)
    rows, columns = sample_strides(height, width, pixels)
    here = page[: height - down : rows, : width - across : columns]
    corners = np.array(
        [here, page[: height - down : rows, across::columns], page[down::rows, : width - across : columns]]
    )
    return working_copy(corners.reshape(3, -1, page.shape[2]))


def _few(pixels: int) -> int:
    """A tiny picture has few values by chance."""
    return min(FEW_VALUES, max(8, pixels // 32))


def _look(page: np.ndarray, pixels: int) -> tuple[Content, Edges]:
    height, width, channels = page.shape
    few, (rows, columns) = _few(pixels), sample_strides(height, width, max(128, min(1024, 8192 // channels)))
    if (sample := count_edges(page, rows, columns, few + 1)).values <= few:
        return Content.LABELS, sample
    return Content.FLAT if sample.edges < 0.4 * sample.pixels and pixels > 32 * 32 else Content.NATURAL, sample


def glance(page: np.ndarray) -> Content:
    """A guess at the content of an (H, W, C) page, from a sample alone: enough to choose between exact coders."""
    return _look(page, page.shape[0] * page.shape[1])[0]


def classify(band: np.ndarray, pixels: int) -> Content:
    """The content of (H, W, C) samples, out of `pixels` in all. It is labels only if every sample bears that out."""
    guess, sample = _look(band, pixels)
    if guess is Content.LABELS and _has_few_values(band, _few(pixels)):
        return Content.LABELS
    if (sample.edges < 32 or sample.are_borders(slack=2)) and _has_regions(band):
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
    counts = np.array([count_edges(strip) for strip in strips(page, overlap=1)]).sum(axis=0)
    return Edges(*counts.tolist()).are_borders()


def plain_channels(page: np.ndarray) -> list[int]:
    """The channels of which a sample shows few values or wide constant areas: only they can be masks."""
    here, right, below = as_bits(_corners(page, 256))  # NaN then equals NaN
    ordered = np.sort(here, axis=0, kind="stable" if here.itemsize == 1 else None)
    is_flat = 3 * ((here == right) & (here == below)).sum(axis=0) > len(here)
    return np.flatnonzero(is_flat | ((ordered[1:] != ordered[:-1]).sum(axis=0) < FEW_VALUES)).tolist()


def is_shading(channel: np.ndarray) -> bool:
    """Whether (H, W, 1) samples creep from level to level. Labels jump all over their range, or count from 0 or 1."""
    corners = _corners(channel, 1024)
    jumps = distances(corners[:1], corners[1:])
    if not len(jumps := jumps[(jumps > 0) & np.isfinite(jumps)]):
        return False
    values = corners[np.isfinite(corners)]
    least, low, high = jumps.min().item(), values.min().item(), values.max().item()
    return bool(min(abs(low), high - low) > 1.5 * least and jumps.mean() <= max(1.1 * least, (high - low) / 6))


def is_one_colour(page: np.ndarray) -> bool:
    pixels = as_bits(page).reshape(-1)
    return all(np.array_equal(part[page.shape[2] :], part[: -page.shape[2]]) for part in (pixels[:4096], pixels))


def has_sharp_repeats(page: np.ndarray) -> bool:
    """Whether sharp edges recur exactly in a sample of rows, as those of letters and lines do and a photo's do not."""
    if page.shape[0] * page.shape[1] < SMALL_PIXELS or page.dtype != np.uint8 or page.shape[2] > 4:
        return False
    rows = np.ascontiguousarray(page[:: page.shape[0] // 24 | 1])
    first = rows[..., 0].ravel()[:-8].astype(np.int16)
    edges = np.flatnonzero(np.abs(first[1:] - first[:-1]) > _SHARP)
    words = np.ndarray(len(first), np.uint64, rows, strides=page.shape[2])[edges]  # the eight bytes from each edge on
    return len(words) - len(distinct(words)) > max(len(words) // 8, len(first) // 500)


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


def is_smooth_field(samples: np.ndarray) -> bool:
    """Whether, along a few rows, third differences are mostly under half of first ones. In noise they are triple."""
    with np.errstate(all="ignore"):
        first = np.diff(samples[:: len(samples) // 8 | 1].astype(np.float64), axis=1)
        third, first = np.abs(np.diff(first, 2, axis=1)), np.abs(first[:, 1:-1]) / 2
        return bool(np.count_nonzero(third < first) > np.count_nonzero(third > first))
