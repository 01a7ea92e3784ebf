"""What passes between the vector code and the entropy coder: lists with a place for each sample of a diagonal."""

import numpy as np

from pcacodec.coders.exact.grid import LANES
from pcacodec.coders.exact.network import PAIR_ROWS
from pcacodec.coders.exact.stream.favours import Favours, code_favoured
from pcacodec.coders.exact.stream.numbers import STREAMS, Channel, code_number, guess_token, read_number
from pcacodec.kernels.jit import inline, routine
from pcacodec.kernels.vector import at, bitmask, load, store, wide

LONGEST = 11 * LANES  # a longer diagonal is coded in parts
# Where each begins in a scratch array, after the network's rows.
_STARTS = range(PAIR_ROWS * LANES, PAIR_ROWS * LANES + 13 * LONGEST, LONGEST)
ROW_LIST, SHIFT_LIST, NUMBER_LIST, FLAG_ROW_LIST, FLAG_LIST = _STARTS[:5]
SIDE_LIST, BY_HUE_LIST, BY_COLOUR_LIST = _STARTS[5:8]  # for favours
MEAN_LIST, ACTIVITY_LIST, UNIT_LIST, RECIPROCAL_LIST, SCRATCH_SIZE = _STARTS[8:]


@inline
def _is_flagged(channel: Channel, writing: bool, turn: int, scratch: np.ndarray, place: int) -> tuple[bool, int]:
    """Write or read a sample's background flag, if it has one. Returns it and the next turn."""
    flag, row = 0, wide(at(scratch, FLAG_ROW_LIST + place))
    if row:
        flag, turn = code_number(channel, writing, turn, row, 0, wide(at(scratch, FLAG_LIST + place)))
        store(scratch, FLAG_LIST + place, flag)
    return flag != 0, turn


@inline
def _code_listed(channel: Channel, writing: bool, turn: int, scratch: np.ndarray, place: int) -> int:
    row, shift = wide(at(scratch, ROW_LIST + place)), wide(at(scratch, SHIFT_LIST + place))
    number, turn = code_number(channel, writing, turn, row, shift, wide(at(scratch, NUMBER_LIST + place)))
    store(scratch, NUMBER_LIST + place, number)
    return turn


@inline
def _code_plainly(channel: Channel, writing: bool, scratch: np.ndarray, first: int, end: int) -> None:
    turn = at(channel.cursor, 0)
    for place in range(first, end):
        is_flagged, turn = _is_flagged(channel, writing, turn, scratch, place)
        if not is_flagged:
            turn = _code_listed(channel, writing, turn, scratch, place)
    store(channel.cursor, 0, turn)


@inline
def _read_guessed(channel: Channel, turn: int, scratch: np.ndarray, place: int, token: int) -> None:
    row, shift = wide(at(scratch, ROW_LIST + place)), wide(at(scratch, SHIFT_LIST + place))
    store(scratch, NUMBER_LIST + place, read_number(channel, turn, row, shift, token))


@inline
def _read_rounds(channel: Channel, scratch: np.ndarray, place: int, count: int) -> int:
    """Read a number from each of the four streams at a time, as far as there are no flags. Returns the next place."""
    turn = at(channel.cursor, 0)
    while place + STREAMS <= count and not bitmask(load(scratch, FLAG_ROW_LIST + place, STREAMS) != 0):
        first = guess_token(channel, turn, wide(at(scratch, ROW_LIST + place)))
        second = guess_token(channel, turn + 1, wide(at(scratch, ROW_LIST + place + 1)))
        third = guess_token(channel, turn + 2, wide(at(scratch, ROW_LIST + place + 2)))
        fourth = guess_token(channel, turn + 3, wide(at(scratch, ROW_LIST + place + 3)))
        _read_guessed(channel, turn, scratch, place, first)
        _read_guessed(channel, turn + 1, scratch, place + 1, second)
        _read_guessed(channel, turn + 2, scratch, place + 2, third)
        _read_guessed(channel, turn + 3, scratch, place + 3, fourth)
        place, turn = place + STREAMS, turn + STREAMS
    store(channel.cursor, 0, turn)
    return place


@routine
def code_plain_lists(channel: Channel, scratch: np.ndarray, count: int) -> None:
    """Write or read the first `count` flags and numbers. Each direction has a loop, so that it fits the registers."""
    if channel.writing:
        _code_plainly(channel, True, scratch, 0, count)
        return
    place = 0
    while place < count:
        if channel.last_stream == STREAMS - 1:
            place = _read_rounds(channel, scratch, place, count)
        end = min(place + 2 * STREAMS, count) if channel.last_stream else count
        _code_plainly(channel, False, scratch, place, end)
        place = end


@routine
def code_favoured_lists(channel: Channel, favours: Favours, scratch: np.ndarray, count: int) -> None:
    turn = at(channel.cursor, 0)
    for place in range(count):
        is_flagged, turn = _is_flagged(channel, channel.writing, turn, scratch, place)
        side, found = wide(at(scratch, SIDE_LIST + place)), -1
        if not is_flagged and side >= 0:
            row, number = wide(at(scratch, ROW_LIST + place)), wide(at(scratch, NUMBER_LIST + place))
            by_hue, by_colour = wide(at(scratch, BY_HUE_LIST + place)), wide(at(scratch, BY_COLOUR_LIST + place))
            found = code_favoured(channel, favours, turn, row, side, by_hue, by_colour, number)
        if found >= 0:
            store(scratch, NUMBER_LIST + place, found)
            turn += 1
        elif not is_flagged:
            turn = _code_listed(channel, channel.writing, turn, scratch, place)
    store(channel.cursor, 0, turn)
