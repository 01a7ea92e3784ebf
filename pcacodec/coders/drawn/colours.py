"""A colour that no repeat offered, byte by byte: predicted from its neighbours, and from the colours seen so far."""

from pcacodec.coders.drawn.canvas import GUESS_TALLY, SHADE_BITS
from pcacodec.coders.drawn.decisions import (
    COMMON_LANES,
    GRADES,
    LANE,
    LANES,
    Stream,
    decide,
    decide_quickly,
    put,
    scramble,
)
from pcacodec.kernels.jit import inline
from pcacodec.kernels.records import Record
from pcacodec.kernels.vector import Lanes, at, bit_length, gather, load, store, where, wide

_FIRST_BYTE, _LATER_BYTE = 1, 2  # kinds of decision
_THRESHOLD_SALT = 0x632BE5AB


@inline
def _byte(canvas: Record, place: int, index: int) -> int:
    return wide(at(canvas.pixels, place)) >> 8 * index & 255


@inline
def _size(difference: int) -> int:
    return bit_length(abs(difference))


@inline
def _first_byte(canvas: Record, place: int, repeat: int) -> tuple[Lanes, Lanes]:
    """Six predictions, and the contexts that say how far to believe each. Two contexts of colours follow."""
    above = place - canvas.width
    west, far_west = _byte(canvas, place - 1, 0), _byte(canvas, place - 2, 0)
    north, far_north = _byte(canvas, above, 0), _byte(canvas, above - canvas.width, 0)
    north_west, north_east = _byte(canvas, above - 1, 0), _byte(canvas, above + 1, 0)
    drift = west - _byte(canvas, place - repeat - 1, 0) + north - _byte(canvas, above - repeat, 0)
    across, down = _size(north - north_west), _size(west - north_west)
    predictions = (
        west + north - north_west,
        2 * north - far_north,
        2 * west - far_west,
        _byte(canvas, place - repeat, 0) + (drift >> 1),
        (west + north_east) >> 1,
        north,
        0,
        0,
    )
    contexts = (
        min(across, down) + 16 * max(across, down),
        _size(north - far_north),
        _size(west - far_west),
        _size(drift),
        _size(west - north_east),
        down + 16 * _size(north - north_east),
        0,
        scramble(at(canvas.pixels, place - 1)),
    )
    return put(canvas, 0, predictions), put(canvas, LANES, contexts)


@inline
def _blend(canvas: Record, place: int, repeat: int, index: int, before: int) -> tuple[int, int]:
    """A later byte, were the pixel a blend of two neighbours, as at a smoothed edge; and how far off the nearer is."""
    near, far, least, most = 0, 0, 256, -1
    for back in (wide(1), canvas.width, canvas.width + 1, canvas.width - 1, wide(2), 2 * canvas.width, repeat):
        gap = abs(_byte(canvas, place - back, index - 1) - before)
        near, least = (place - back, gap) if gap < least else (near, least)
        far, most = (place - back, gap) if gap > most else (far, most)
    start, base = _byte(canvas, near, index - 1), _byte(canvas, near, index)
    run, rise = _byte(canvas, far, index - 1) - start, _byte(canvas, far, index) - base
    if 2 * abs(run) <= least:
        run = rise = 1
    return min(max(base + (2 * (before - start) * rise + run) // (2 * run), 0), 255), _size(least)


@inline
def _later_byte(
    canvas: Record, place: int, index: int, before: int, prefix: int, shade: int, blend: int, gap: int
) -> tuple[Lanes, Lanes]:
    """As `_first_byte`. Neighbours are taken as differences from their byte before."""
    above = place - canvas.width
    west = _byte(canvas, place - 1, index) - _byte(canvas, place - 1, index - 1)
    north = _byte(canvas, above, index) - _byte(canvas, above, index - 1)
    north_west = _byte(canvas, above - 1, index) - _byte(canvas, above - 1, index - 1)
    north_east = _byte(canvas, above + 1, index) - _byte(canvas, above + 1, index - 1)
    across, down = _size(north - north_west), _size(west - north_west)
    predictions = (
        blend,
        shade & 255 if shade else blend,
        blend,
        before + west + north - north_west,
        before + ((west + north_east) >> 1),
        before + north,
        0,
        0,
    )
    contexts = (
        gap,
        (shade > 0) + 2 * gap,
        max(across, down),
        min(across, down) + 16 * max(across, down),
        _size(west - north_east),
        down + 16 * _size(north - north_east),
        prefix,
        scramble(4 * blend + index),
    )
    return put(canvas, 0, predictions), put(canvas, LANES, contexts)


@inline
def _code_bits(canvas: Record, stream: Stream, predictions: Lanes, contexts: Lanes, kind: int, value: int) -> int:
    """A byte from its top bit down. A common context also has where its prediction lies from the bit's threshold."""
    is_common, predictions, known = load(LANE, 0, LANES) < COMMON_LANES, min(max(predictions, 0), 255), 0
    for bit in range(7, -1, -1):
        threshold = known | 1 << bit
        grades = gather(GRADES, predictions + (255 - threshold))
        placed = where(is_common, (contexts << 8) + grades + 32 * bit, contexts + threshold * _THRESHOLD_SALT)
        known |= decide(canvas, stream, placed, kind, value >> bit & 1 != 0) << bit
    return known


@inline
def _code_guess(canvas: Record, stream: Stream, index: int, shade: int, blend: int, gap: int, is_right: bool) -> bool:
    """Whether a later byte is the one that last followed the same bytes or, if none has, the blend."""
    doubt = _size((shade & 255) - blend) if shade else gap
    context = 128 * (index > 1) + 64 * (shade > 0) + 8 * min(doubt, 7) + canvas.guesses
    is_right = decide_quickly(canvas, stream, GUESS_TALLY + context, is_right)
    canvas.guesses = (2 * canvas.guesses + is_right) & 7
    return is_right


@inline
def code_colour(canvas: Record, stream: Stream, place: int, repeat: int) -> int:
    """Write the pixel at `place`, or read it. `repeat` leads to the place that looks most alike."""
    wanted = wide(at(canvas.source, place)) if canvas.writing else 0
    colour = before = 0
    for index in range(canvas.depth):
        value, prefix = wanted >> 8 * index & 255, scramble(4 * colour + index)
        shade = blend = gap = guess = 0
        if index:
            shade = wide(at(canvas.shades, prefix >> (32 - SHADE_BITS)))
            blend, gap = _blend(canvas, place, repeat, index, before)
            guess = shade & 255 if shade else blend
        if index and _code_guess(canvas, stream, index, shade, blend, gap, value == guess):
            value = guess
        else:
            predictions, contexts = (
                _later_byte(canvas, place, index, before, prefix, shade, blend, gap)
                if index
                else _first_byte(canvas, place, repeat)
            )
            value = _code_bits(canvas, stream, predictions, contexts, _LATER_BYTE if index else _FIRST_BYTE, value)
        if index:
            store(canvas.shades, prefix >> (32 - SHADE_BITS), 256 + value)
        colour, before = colour | value << 8 * index, value
    return colour
