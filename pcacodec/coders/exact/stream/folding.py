"""Errors to and from the numbers that the stream holds."""

import numpy as np

from pcacodec.kernels.jit import inline
from pcacodec.kernels.vector import Lanes, convert, where


@inline
def fold(error: Lanes, bound: int, sign: Lanes, room: Lanes) -> Lanes:
    """Number the errors 0, 1, -1, 2, ... steps in the direction of `sign`, and on one side only beyond `room`."""
    # Exact: the quotient is further from a whole number than float32 can err.
    steps = convert((convert(abs(error) + bound, np.float32) + 0.5) / (2 * bound + 1), np.int32)
    number = steps + min(steps, room)
    return where((error * sign > 0) & (steps <= room), max(number - 1, 0), number)


@inline
def unfold(number: Lanes, sign: Lanes, below: Lanes, above: Lanes) -> Lanes:
    """The error in steps. A number that no encoder writes counts as the largest."""
    room = min(below, above)
    both_sides = ((number + 1) >> 1) * sign * ((number & 1) * 2 - 1)
    one_side = min(number, below + above) - room
    return where(number <= room * 2, both_sides, where(above > below, one_side, one_side * -1))


@inline
def bearings(top: int, bound: int, mean: Lanes) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """The value nearest to the mean, the side of it that the mean is on, and the steps below and above it."""
    step, centre = 2 * bound + 1, (mean + 8) >> 4
    per_step = ((1 << 15) + step - 1) // step  # rounded up, so no error is more steps than `below` or `above`
    below = ((centre + bound) * per_step) >> 15
    above = ((centre * -1 + (top + bound)) * per_step) >> 15
    return centre, ((mean - (centre << 4)) >> 31) | 1, below, above
