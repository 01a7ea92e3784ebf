"""A pixel that is in doubt. Eight repeats each offer a colour, and those from the most alike places are asked first."""

import numpy as np

from pcacodec.coders.drawn.canvas import SIGHTING_BITS
from pcacodec.coders.drawn.colours import code_colour
from pcacodec.coders.drawn.decisions import LANES, Stream, decide, grade, put, scramble
from pcacodec.kernels.jit import inline, routine
from pcacodec.kernels.records import Record
from pcacodec.kernels.vector import (
    Lanes,
    at,
    bit_length,
    bitmask,
    count_ones,
    gather,
    least,
    load,
    store,
    where,
    wide,
)

MOST_TRUST = 15
_OFFER = 0  # the kind of decision
_MOST_OFFERS = 3
_REFUSED = 79 << 3  # a rank beyond any repeat's
# Bits of `_differences`: the four neighbours that touch the pixel, those and six more, and seven that make a context.
_TOUCHING, _NEAR, _TELLING = 0x001C80, 0x1C3EC0, 0x083EC0


@inline
def _differences(canvas: Record, place: int, repeat: int) -> int:
    """A bit for each of 32 neighbours that differs from its copy: eight to the west, and eight in each row above."""
    pixels = canvas.pixels
    bits = bitmask(load(pixels, place - 8, 8) != load(pixels, place - 8 - repeat, 8))
    for row in range(1, 4):
        start = place - row * canvas.width - 3
        bits |= bitmask(load(pixels, start, 8) != load(pixels, start - repeat, 8)) << 8 * row
    return bits


@inline
def _fold_in(canvas: Record, key: int, place: int) -> int:
    return (key + wide(at(canvas.pixels, place))) * 0x2F0B4C47 & 0xFFFFFFFF


@inline
def _sight(canvas: Record, key: int, place: int) -> int:
    """The repeat to where a neighbourhood was last seen, which from now on is here."""
    index = scramble(key) >> (32 - SIGHTING_BITS)
    last = wide(at(canvas.sightings, index))
    store(canvas.sightings, index, place)
    return place - last if last else canvas.width


@inline
def _rank_repeats(canvas: Record, place: int, x: int) -> tuple[Lanes, Lanes]:
    """The repeats, and their ranks: eight times how unlike each one's neighbourhood is, plus its number."""
    width, above = canvas.width, place - canvas.width
    two = _fold_in(canvas, _fold_in(canvas, 0, place - 1), above)
    four = _fold_in(canvas, _fold_in(canvas, two, above - 1), above + 1)
    twelve = four
    for other in (
        place - 2,
        place - 3,
        above - 2,
        above + 2,
        above + 3,
        above - width - 1,
        above - width,
        above - width + 1,
    ):
        twelve = _fold_in(canvas, twelve, other)
    inherited = wide(at(canvas.repeats, x)), wide(at(canvas.repeats, x + 1)), wide(at(canvas.repeats, x + 2))
    sighted = _sight(canvas, twelve, place), _sight(canvas, four, place), _sight(canvas, two, place)
    repeats = put(canvas, 0, inherited + sighted + (width, wide(1)))
    for index in range(LANES):
        bits = _differences(canvas, place, wide(at(canvas.row, index)))
        unlikeness = count_ones(bits) + 2 * count_ones(bits & _NEAR) + 4 * count_ones(bits & _TOUCHING)
        store(canvas.row, LANES + index, unlikeness << 3 | index)
    return repeats, load(canvas.row, LANES, LANES)


@inline
def _offer_contexts(
    canvas: Record, place: int, colour: int, repeat: int, votes: int, unlike: int, rival: int, is_later: bool
) -> Lanes:
    """`votes` has a bit for each repeat that offers the colour, and `rival` is how unlike the next offer's place is."""
    pixels, above = canvas.pixels, place - canvas.width
    west, north, north_west = wide(at(pixels, place - 1)), at(pixels, above) & 255, at(pixels, above - 1) & 255
    plane = (west & 255) + north - north_west
    roughness = bit_length(abs((west & 255) - north_west) + abs(north - north_west))
    beside, over = bitmask(load(pixels, place - 2, 2) == colour), bitmask(load(pixels, above - 2, 8) == colour) & 31
    higher = bitmask(load(pixels, above - canvas.width - 1, 4) == colour) & 7
    contexts = (
        2 * votes + is_later,
        2 * (grade(unlike) + 32 * grade(rival - unlike)) + is_later,
        (_differences(canvas, place, repeat) & _TELLING) + is_later,
        2 * (beside + 4 * over + 128 * higher) + is_later,
        grade((colour & 255) - plane) + 32 * roughness,
        2 * ((beside >> 1) + (over & 14) + 16 * bit_length(unlike)) + is_later,
        scramble(colour) + is_later,
        scramble(scramble(colour) + west),
    )
    return put(canvas, 0, contexts)


@inline
def trust_around(canvas: Record, x: int) -> int:
    return wide(min(at(canvas.trust, x), at(canvas.trust, x + 1), at(canvas.trust, x + 2)))


@routine
def code_doubtful(canvas: Record, stream: Stream, place: int, x: int, refused: bool) -> None:
    """Write or read a pixel, and choose its column's repeat. If `refused`, it is not what the west's repeat offers."""
    repeats, ranks = _rank_repeats(canvas, place, x)
    offers = gather(canvas.pixels, repeats * -1 + place)
    waiting = where(offers != offers[0], ranks, _REFUSED) if refused else ranks
    wanted = at(canvas.source, place) if canvas.writing else np.int32(0)
    colour, asked, is_found = np.int32(0), 0, False
    rank = wide(least(waiting))
    while rank < _REFUSED and asked < _MOST_OFFERS and not is_found:
        colour, repeat, unlike = offers[rank & 7], wide(repeats[rank & 7]), rank >> 3
        waiting = where(offers != colour, waiting, _REFUSED)
        rank, votes = wide(least(waiting)), bitmask(offers == colour)
        contexts = _offer_contexts(canvas, place, wide(colour), repeat, votes, unlike, rank >> 3, asked > 0)
        is_found = decide(canvas, stream, contexts, _OFFER, wanted == colour)
        asked += 1
    if not is_found:
        colour = np.int32(code_colour(canvas, stream, place, wide(repeats[least(ranks) & 7])))
    is_expected = is_found and asked == 1 and not refused
    store(canvas.pixels, place, colour)
    store(canvas.repeats, x + 1, repeats[least(where(offers == colour, ranks, ranks + _REFUSED)) & 7])
    store(canvas.trust, x + 1, min(trust_around(canvas, x) + 1, MOST_TRUST) if is_expected else 0)
