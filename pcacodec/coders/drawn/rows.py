"""The loop over a tile's pixels, which takes the easy ones itself. It is the same for writing and reading."""

import numpy as np

from pcacodec.coders.drawn.canvas import BREAK_TALLY, SPAN_TALLY, TRUSTED_TALLY
from pcacodec.coders.drawn.decisions import LANE, Stream, decide_quickly
from pcacodec.coders.drawn.repeats import MOST_TRUST, code_doubtful, trust_around
from pcacodec.kernels.entropy import open_stream
from pcacodec.kernels.jit import inline, kernel
from pcacodec.kernels.records import Record
from pcacodec.kernels.vector import at, bit_length, bitmask, count_ones, gather, load, splat, store, where, wide

MOST_DECISIONS = 64  # for one pixel
_STRIDE = 16  # pixels of a span that are looked at together
_SHORTEST_SPAN = 3
_ENOUGH_TRUST = 2


@inline
def _passed(stops: int) -> int:
    """How many of a stride's pixels come before the first whose bit is set."""
    return count_ones(~stops & (stops - 1) & ((1 << _STRIDE) - 1))


@inline
def _span(canvas: Record, place: int, x: int, colour: int) -> int:
    """For how many pixels the row above, the columns' repeats and the west's repeat all expect the west's colour."""
    pixels, lane, repeat = canvas.pixels, load(LANE, 0, _STRIDE), wide(at(canvas.repeats, x))
    length = 0
    while length < canvas.width - x:
        start, repeats = place + length, load(canvas.repeats, x + length + 1, _STRIDE)
        stops = bitmask(load(pixels, start - canvas.width + 2, _STRIDE) != colour)
        stops |= bitmask((load(pixels, start - repeat, _STRIDE) != colour) & (lane < repeat - length))
        if bitmask(repeats != canvas.width):
            stops |= bitmask(gather(pixels, min(lane - repeats + start, place - 1)) != colour)
        if stops:
            return min(length + _passed(stops), canvas.width - x)
        length += _STRIDE
    return canvas.width - x


@inline
def _code_span(canvas: Record, stream: Stream, place: int, length: int, colour: int, context: int) -> int:
    """Write or read how many of `length` pixels have the colour, by halving, and fill them."""
    kept, passed = 0, _STRIDE
    while canvas.writing and kept < length and passed == _STRIDE:
        passed = _passed(bitmask(load(canvas.source, place + kept, _STRIDE) != colour))
        kept += passed
    low, high = length, length + 1
    if decide_quickly(canvas, stream, SPAN_TALLY + 8 * bit_length(length) + context, kept < length):
        low, high = 0, length
    while high - low > 1:
        middle, tally = (low + high) >> 1, BREAK_TALLY + 4 * bit_length(high - low) + 2 * (low == 0) + (high == length)
        low, high = (middle, high) if decide_quickly(canvas, stream, tally, kept >= middle) else (low, middle)
    colours = splat(np.int32(colour), _STRIDE)
    for start in range(0, low, _STRIDE):
        store(canvas.pixels, place + start, where(load(LANE, 0, _STRIDE) < low - start, colours, 0))
    return low


@inline
def _code_trusted(canvas: Record, stream: Stream, place: int, x: int, trust: int, colour: int) -> bool:
    """Write or read whether a pixel has the colour that its repeats agree on. If it has, it is done."""
    west, north, repeat = at(canvas.pixels, place - 1), at(canvas.pixels, place - canvas.width), at(canvas.repeats, x)
    likeness = (
        8 * (at(canvas.repeats, x + 1) == repeat) + 4 * (west == north) + 2 * (colour == west) + (colour == north)
    )
    is_other = canvas.writing and at(canvas.source, place) != colour
    if decide_quickly(canvas, stream, TRUSTED_TALLY + 16 * trust + likeness, is_other):
        return False
    store(canvas.pixels, place, colour)
    store(canvas.repeats, x + 1, repeat)
    store(canvas.trust, x + 1, min(trust + 1, MOST_TRUST))
    return True


@kernel
def code_pixels(record: Record, stream: Stream) -> bool:
    """Write the source's pixels, or read them. False if a writer ran out of room for symbols."""
    canvas = record[()]
    width, breaks = canvas.width, 0
    if not canvas.writing:
        canvas.state, canvas.position = open_stream(stream.data)
    for row in range(canvas.first, canvas.end, width):
        if canvas.writing and canvas.position + MOST_DECISIONS * width > stream.symbols.size:
            return False
        x = 0
        store(canvas.repeats, 0, at(canvas.repeats, 1))
        while x < width:
            place, repeat = row + x, wide(at(canvas.repeats, x))
            colour, north = at(canvas.pixels, place - repeat), at(canvas.pixels, place - width)
            is_flat = colour == north == at(canvas.pixels, place - 1) == at(canvas.pixels, place - width + 1)
            length, trust = _span(canvas, place, x, colour) if is_flat else 0, trust_around(canvas, x)
            if length >= _SHORTEST_SPAN:
                kept = _code_span(canvas, stream, place, length, colour, breaks + 4 * (x + length == width))
                x, refused = x + kept, kept < length
                breaks = (2 * breaks + refused) & 3
                store(canvas.repeats, x, repeat)
                if not refused:
                    continue
            else:
                refused = trust >= _ENOUGH_TRUST and at(canvas.pixels, place - at(canvas.repeats, x + 1)) == colour
                if refused and _code_trusted(canvas, stream, place, x, trust, colour):
                    x += 1
                    continue
            code_doubtful(canvas, stream, row + x, x, refused)
            x += 1
    return True
