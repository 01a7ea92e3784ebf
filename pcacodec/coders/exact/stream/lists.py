"""What passes between the vector code and the entropy coder: lists with a place for each sample of a diagonal."""

import numpy as np

from pcacodec.coders.exact.grid import LANES
from pcacodec.coders.exact.network import PAIR_ROWS
from pcacodec.coders.exact.stream.favours import Favours, code_favoured
from pcacodec.coders.exact.stream.numbers import Channel, code_number
from pcacodec.kernels.jit import inline, routine
from pcacodec.kernels.vector import at, store, wide

LONGEST = 11 * LANES  # a longer diagonal is coded in parts
# Where each begins in a scratch array, after the network's rows.
_STARTS = range(PAIR_ROWS * LANES, PAIR_ROWS * LANES + 13 * LONGEST, LONGEST)
ROW_LIST, SHIFT_LIST, NUMBER_LIST, FLAG_ROW_LIST, FLAG_LIST = _STARTS[:5]
SIDE_LIST, BY_HUE_LIST, BY_COLOUR_LIST = _STARTS[5:8]  # for favours
MEAN_LIST, ACTIVITY_LIST, UNIT_LIST, RECIPROCAL_LIST, SCRATCH_SIZE = _STARTS[8:]


@inline
def _code(
    channel: Channel, writing: bool, favours: Favours, is_favoured: bool, scratch: np.ndarray, count: int
) -> None:
    """Write or read the first `count` flags and numbers."""
    turn = at(channel.cursor, 0)
    for place in range(count):
        flag_row = wide(at(scratch, FLAG_ROW_LIST + place))
        if flag_row:
            flag, turn = code_number(channel, writing, turn, flag_row, 0, wide(at(scratch, FLAG_LIST + place)))
            store(scratch, FLAG_LIST + place, flag)
            if flag:
                continue
        row, shift = wide(at(scratch, ROW_LIST + place)), wide(at(scratch, SHIFT_LIST + place))
        number = wide(at(scratch, NUMBER_LIST + place))
        if is_favoured and at(scratch, SIDE_LIST + place) >= 0:
            side, by_hue, by_colour = (
                at(scratch, SIDE_LIST + place),
                at(scratch, BY_HUE_LIST + place),
                at(scratch, BY_COLOUR_LIST + place),
            )
            found = code_favoured(channel, favours, turn, row, wide(side), wide(by_hue), wide(by_colour), number)
            if found >= 0:
                store(scratch, NUMBER_LIST + place, found)
                turn += 1
                continue
        number, turn = code_number(channel, writing, turn, row, shift, number)
        store(scratch, NUMBER_LIST + place, number)
    store(channel.cursor, 0, turn)


@routine
def code_lists(channel: Channel, favours: Favours, is_favoured: bool, scratch: np.ndarray, count: int) -> None:
    """A loop for each direction, apart from the vector code, so that all that they need stays in registers."""
    if is_favoured:
        _code(channel, channel.writing, favours, True, scratch, count)
    elif channel.writing:
        _code(channel, True, favours, False, scratch, count)
    else:
        _code(channel, False, favours, False, scratch, count)
