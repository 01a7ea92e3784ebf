"""The loop over the numbers of a tile. It is the same for writing and reading."""

import numpy as np

from pcacodec.coders.wide.cells import FLOATS, PLAIN, WHOLES, Scratch, code_numbers, last_bits
from pcacodec.coders.wide.header import PlaneSetup, code_header
from pcacodec.coders.wide.predict import OCTAVE_BITS, inner_guesses, near_surprises, rim_guesses, surprises, trends
from pcacodec.coders.wide.stream import KINDS, LIMIT, RUN_ROW, WideStream, begin, code_token, settle
from pcacodec.coders.wide.window import (
    DIAGONALS,
    LANES,
    LEAD,
    SKEW,
    Window,
    clear,
    close_diagonal,
    lay,
    nearby,
    place_of,
    rows_of,
)
from pcacodec.kernels.binary64 import power_of_two, powers_of_two
from pcacodec.kernels.jit import inline, kernel, routine
from pcacodec.kernels.vector import Lanes, bitmask, convert, load, splat, store, total, where, wide

GAP, BACKGROUND, WEST, NORTH, REFERRED = range(PLAIN + 1, KINDS)  # the kinds of sample that need no more bits
NO_GUIDE = np.empty((0, 0, 0))

_LARGEST = 2.0 ** (LIMIT - 1)
_ERROR_OCTAVES = 100  # errors are held within this many of the first, so that float32 can sum them
_LUCKY_OCTAVES = 3  # an error that is more than this many below those nearby says no more
# A writer names a copy only if the error expected is this many octaves above the last bit, as chance explains the rest.
_FIRST_COPY_OCTAVES, _NEXT_COPY_OCTAVES = 6, 2
_LANE_NUMBERS = np.arange(LANES, dtype=np.int32)


@kernel
def code_tile(parts: tuple, headers: np.ndarray, numbers: np.ndarray, guide: np.ndarray) -> None:
    """Write (H, W, C) float64 numbers under (C, HEADER_SIZE) headers, or read into both. NaN is a gap.

    `parts` make a WideStream; numba takes a plain tuple much faster. The guide is like the numbers, or empty.
    """
    stream, (height, width, channels), pitch = WideStream(*parts), numbers.shape, len(numbers) + 3 * LANES
    size, planes = DIAGONALS * pitch, 2 + (guide.size > 0 and channels > 1)
    values, errors = np.empty(planes * size), np.empty(size, np.float32)
    window = Window(values, errors, np.empty(size, np.int32), np.empty(size, np.int32), height, width, pitch)
    scratch = Scratch(np.empty(WHOLES, np.int32), np.empty(FLOATS))
    for index in range(WHOLES):
        store(scratch.wholes, index, 0)
        store(scratch.floats, index % FLOATS, 0)
    begin(stream)
    for channel in range(channels):
        _code_plane(stream, window, scratch, headers[channel], numbers, guide, channel)


@routine
def _code_plane(
    stream: WideStream,
    window: Window,
    scratch: Scratch,
    header: np.ndarray,
    numbers: np.ndarray,
    guide: np.ndarray,
    channel: int,
) -> None:
    """Its references are the guide's channel and then the channel before, as far as they exist."""
    plane = code_header(stream, header, (guide.size > 0) + (channel > 0))
    squares, products = 1 << 20, 1 << 19
    clear(window)
    for diagonal in range(-LEAD, window.width + SKEW * (window.height - 1)):
        if guide.size:
            lay(window, 1, diagonal + LEAD, guide, channel)
        if channel:
            lay(window, plane.references, diagonal + LEAD, numbers, channel - 1)
        if diagonal < 0:
            continue
        if stream.writing:
            lay(window, 0, diagonal, numbers, channel)
        # How far, in 256ths, errors have followed the surprises in those nearby.
        (first, end), agility = rows_of(window, diagonal), min(max((products << 8) // squares, 0), 256)
        for row in range(first, end, LANES):
            count = min(LANES, end - row)
            if not _code_uniform_run(stream, window, plane, diagonal, row, count):
                sums = _code_run(stream, window, plane, header, scratch, diagonal, row, count, agility)
                squares, products = squares + sums[0], products + sums[1]
        close_diagonal(window, diagonal, numbers, channel, not stream.writing)


@inline
def _code_uniform_run(
    stream: WideStream, window: Window, plane: PlaneSetup, diagonal: int, row: int, count: int
) -> bool:
    """Away from plain samples, one token tells whether a whole run is of the kind before it. Returns whether it is."""
    place, inside = place_of(window, 0, diagonal, row), (1 << count) - 1
    west = nearby(window, window.kinds, 0, diagonal, row, 0, -1)[0]
    kind = wide(west or nearby(window, window.kinds, 0, diagonal, row, -1, 0)[0])
    errors = nearby(window, window.errors, 0, diagonal, row, 0, -1)
    errors += nearby(window, window.errors, 0, diagonal, row, -1, 0)
    errors += nearby(window, window.errors, 0, diagonal, row, -1, 1)
    if kind == PLAIN or bitmask(errors > 0) & inside:
        return False
    kinds, referred = splat(np.int32(kind), LANES), nearby(window, window.values, 1, diagonal, row, 0, 0)
    values, own = _values_of(window, plane, diagonal, row, kinds), load(window.values, place, LANES)
    is_doubtful = bitmask(referred == referred) & ~bitmask(referred == plane.background) & inside != 0
    differing = (bitmask(own == own) | bitmask(values == values)) & ~bitmask(own == values) & inside
    is_uniform = code_token(stream, RUN_ROW + 2 * (kind - 1) + is_doubtful, wide(differing == 0)) != 0
    settle(stream)
    if is_uniform:
        store(window.values, place, values)
        store(window.kinds, place, kinds)
        store(window.errors, place, splat(np.float32(0), LANES))
        store(window.trends, place, trends(window, diagonal, row))
    return is_uniform


@inline
def _code_run(
    stream: WideStream,
    window: Window,
    plane: PlaneSetup,
    header: np.ndarray,
    scratch: Scratch,
    diagonal: int,
    row: int,
    count: int,
    agility: int,
) -> tuple[int, int]:
    """Code `count` samples of a diagonal, from `row` down. Returns the sums from which agility is learned."""
    place, inside = place_of(window, 0, diagonal, row), load(_LANE_NUMBERS, 0, LANES) < count
    guesses = inner_guesses(window, plane, header, diagonal, row)
    is_inner = guesses == guesses
    if bitmask(inside) & ~bitmask(is_inner):
        guesses = where(is_inner, guesses, rim_guesses(window, plane, header, diagonal, row))
    guesses = min(max(guesses, -_LARGEST), _LARGEST)
    trend = trends(window, diagonal, row)
    surprise = near_surprises(window, diagonal, row, trend)
    unit = where(is_inner, splat(np.int32(plane.first_error), LANES), plane.first_error + plane.rim_excess)
    expected = trend + (surprise * agility >> 8) + (unit << OCTAVE_BITS)

    contexts = kinds = _contexts(window, plane, diagonal, row)
    values = load(window.values, place, LANES)
    if stream.writing:
        octaves = (expected >> OCTAVE_BITS) - last_bits(plane, guesses)
        may_copy = (octaves >= _FIRST_COPY_OCTAVES) | (octaves >= _NEXT_COPY_OCTAVES) & (contexts > 0)
        kinds = _chosen_kinds(window, plane, diagonal, row, may_copy)
    kinds, values = code_numbers(stream, plane, scratch, count, guesses, expected, contexts, kinds, values)
    kinds, values = min(kinds, REFERRED), min(max(values, -_LARGEST), _LARGEST)

    is_plain, least = kinds == PLAIN, power_of_two(max(plane.grain - 4 - plane.first_error, -_ERROR_OCTAVES))
    errors = convert(min(abs(values - guesses) * powers_of_two(unit * -1) + least, 2.0**_ERROR_OCTAVES), np.float32)
    if bitmask(inside) & ~bitmask(is_plain):
        values = where(is_plain, values, _values_of(window, plane, diagonal, row, kinds))
    store(window.values, place, values)
    store(window.kinds, place, kinds)
    store(window.errors, place, where(is_plain, errors, 0))
    store(window.trends, place, trend + (surprise >> 3))
    counted = where(is_plain & inside, surprise, 0)
    outcome = max(surprises(errors, trend), surprise - (_LUCKY_OCTAVES << OCTAVE_BITS))
    return wide(total(counted * surprise)), wide(total(counted * outcome))


@inline
def _contexts(window: Window, plane: PlaneSetup, diagonal: int, row: int) -> Lanes:
    """0 where no neighbour suggests anything but a plain sample."""
    context = nearby(window, window.kinds, 0, diagonal, row, 0, -1) * KINDS
    context += nearby(window, window.kinds, 0, diagonal, row, -1, 0)
    context = context * 2 + min(nearby(window, window.kinds, 0, diagonal, row, -1, -1), 1)
    context = (context * 2 + min(nearby(window, window.kinds, 0, diagonal, row, -1, 1), 1)) * 3
    if not plane.references:
        return context
    referred = nearby(window, window.values, 1, diagonal, row, 0, 0)
    return where(referred == plane.background, context + 2, where(referred == referred, context, context + 1))


@inline
def _copies(window: Window, diagonal: int, row: int) -> tuple[Lanes, Lanes, Lanes]:
    """What the kinds WEST, NORTH and REFERRED stand for."""
    west = nearby(window, window.values, 0, diagonal, row, 0, -1)
    north = nearby(window, window.values, 0, diagonal, row, -1, 0)
    return west, north, nearby(window, window.values, 1, diagonal, row, 0, 0)


@inline
def _chosen_kinds(window: Window, plane: PlaneSetup, diagonal: int, row: int, may_copy: Lanes) -> Lanes:
    values, (west, north, referred) = (
        nearby(window, window.values, 0, diagonal, row, 0, 0),
        _copies(window, diagonal, row),
    )
    kinds = where(values == north, splat(np.int32(NORTH), LANES), PLAIN)
    kinds = where(values == west, splat(np.int32(WEST), LANES), kinds)
    kinds = where(may_copy, where(values == referred, splat(np.int32(REFERRED), LANES), kinds), PLAIN)
    return where(values == values, where(values == plane.background, splat(np.int32(BACKGROUND), LANES), kinds), GAP)


@inline
def _values_of(window: Window, plane: PlaneSetup, diagonal: int, row: int, kinds: Lanes) -> Lanes:
    west, north, referred = _copies(window, diagonal, row)
    copies = where(kinds == WEST, west, where(kinds == NORTH, north, referred))
    return where(kinds > BACKGROUND, copies, where(kinds == GAP, splat(np.nan, LANES), plane.background))
