"""How pixels meet their neighbours, in one pass: as array operations it would take longer than coding a thumbnail."""

from typing import NamedTuple

import numpy as np

from pcacodec.image.samples import working_copy
from pcacodec.kernels.jit import inline, kernel
from pcacodec.kernels.vector import at, store, wide

_HASH_FACTOR = 0x1E3779B97F4A7C15


class Edges(NamedTuple):
    """Counts of pixels by how they meet their neighbours to the right and below."""

    pixels: int
    edges: int  # the three are not all equal
    junctions: int  # no two are equal: common in shading, noise and smoothed text, rare between regions
    values: int  # that they and those neighbours have, counted no further than was asked

    def are_borders(self, slack: float = 1) -> bool:
        return self.edges <= 0.5 * slack * self.pixels and self.junctions <= 0.15 * slack * self.edges


def count_edges(page: np.ndarray, rows: int = 1, columns: int = 1, most_values: int = 0) -> Edges:
    """Of (H, W, C) samples, at these strides."""
    return Edges._make(_count(working_copy(page).view(np.uint8), rows, columns, most_values))


@kernel
def _count(page: np.ndarray, rows: int, columns: int, most_values: int) -> tuple[int, int, int, int]:
    """`page` is (H, W, bytes)."""
    height, width, _ = page.shape
    down, across, seen = min(1, height - 1), min(1, width - 1), np.empty(most_values, np.int64)
    pixels = edges = junctions = values = 0
    for y in range(0, height - down, rows):
        for x in range(0, width - across, columns):
            place = y * width + x
            here, right, below = _key(page, place), _key(page, place + across), _key(page, place + down * width)
            pixels += 1
            edges += (here != right) | (here != below)
            junctions += (here != right) & (here != below) & (right != below)
            if values < most_values:
                for key in (here, right, below):
                    values = _noted(seen, values, key)
    return pixels, edges, junctions, values


@inline
def _key(page: np.ndarray, pixel: int) -> int:
    """A hash of its bytes."""
    key = 0
    for index in range(pixel * page.shape[2], (pixel + 1) * page.shape[2]):
        key = key * _HASH_FACTOR + wide(at(page, index))
    return key


@inline
def _noted(seen: np.ndarray, count: int, key: int) -> int:
    """Add a key to the first `count` that were seen, if it is new and there is room. Returns the new count."""
    for index in range(count):
        if at(seen, index) == key:
            return count
    if count == len(seen):
        return count
    store(seen, count, key)
    return count + 1
