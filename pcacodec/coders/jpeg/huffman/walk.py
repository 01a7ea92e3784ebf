"""What reading and writing a scan share: the order of its blocks, its code words, and its quirks.

Quirks are the choices that T.81 leaves to an encoder. Each unit has a byte of them, which is 0 for libjpeg's choices:
the low bits are the padding after the unit, inverted, and OTHER_RUN says that `usually_ends_run` is wrong about it.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from pcacodec.coders.jpeg.markers import Frame, Scan
from pcacodec.kernels.jit import inline
from pcacodec.kernels.vector import at

OTHER_RUN = 0x80
LONGEST_RUN = 0x7FFF  # of blocks that one end-of-band code covers
LONGEST_CODE = 16
SIXTEEN_ZEROS = 0xF0
FIRST_RESTART = 0xD0
_MOST_CORRECTIONS = 937  # bits that libjpeg lets wait for the end of a run


class Walk(NamedTuple):
    """A scan, for the kernels."""

    slots: np.ndarray  # int64, for each block of a unit: its offset, the strides down and across, and its component
    columns: int
    units: int
    interval: int
    first: int
    last: int
    refines: bool
    shift: int


def plan_walk(frame: Frame, scan: Scan, origins: Sequence[int]) -> Walk:
    """`origins` says where each component's blocks begin in the array of coefficients."""
    slots, (rows, columns) = [], frame.extent()
    for place, index in enumerate(scan.components):
        across, down, _ = frame.components[index]
        pitch = 64 * across * columns
        if len(scan.components) == 1:
            (rows, columns), down, across = frame.extent(down, across), 1, 1
        corners = [origins[index] + y * pitch + 64 * x for y in range(down) for x in range(across)]
        slots += [(corner, down * pitch, 64 * across, place) for corner in corners]
    units = rows * columns
    band = scan.first, scan.last, scan.refines, scan.shift
    return Walk(np.array(slots, np.int64), columns, units, scan.interval or units, *band)


def code_words(table: bytes) -> Iterator[tuple[int, int, int]]:
    """Each symbol with its code and that code's length, for as long as the codes last."""
    code, symbols = 0, iter(table[LONGEST_CODE:])
    for length, count in enumerate(table[:LONGEST_CODE], 1):
        for _ in range(min(count, (1 << length) - code)):
            yield next(symbols), code, length
            code += 1
        code <<= 1


@inline
def block_at(walk: Walk, unit: int, slot: int) -> int:
    """The offset of a block's 64 coefficients."""
    row = unit // walk.columns
    down, across = at(walk.slots, 4 * slot + 1), at(walk.slots, 4 * slot + 2)
    return at(walk.slots, 4 * slot) + row * down + (unit - row * walk.columns) * across


@inline
def component_at(walk: Walk, slot: int) -> int:
    return at(walk.slots, 4 * slot + 3)


@inline
def usually_ends_run(blocks: int, corrections: int) -> bool:
    """Whether libjpeg would end a run of so many blocks and correction bits, though the next block could join it."""
    return blocks == LONGEST_RUN or corrections > _MOST_CORRECTIONS
