"""A run of numbers, each as a cell near its guess and then raw bits for its place in that cell."""

from typing import NamedTuple

import numpy as np

from pcacodec.coders.wide.header import PlaneSetup
from pcacodec.coders.wide.predict import OCTAVE_BITS
from pcacodec.coders.wide.stream import (
    ERROR_ROWS,
    ESCAPE,
    FAR_ROW,
    KIND_ROW,
    LIMIT,
    NEAR_ZERO_ROW,
    WideStream,
    code_alone,
    code_bits,
    code_magnitude,
    code_token,
    code_whole,
    settle,
)
from pcacodec.coders.wide.window import LANES
from pcacodec.kernels.binary64 import exponents_of, powers_of_two
from pcacodec.kernels.jit import inline, routine
from pcacodec.kernels.vector import Lanes, at, convert, floor, load, splat, store, where, wide

PLAIN = 0  # the kind of sample that has a cell
_ROW_BITS = OCTAVE_BITS - 2  # of a logarithm, below those that choose a row
_NEAR_ZERO, _FAR, _NOTHING = -1, -2, 0  # in place of a count of raw bits
# Rows of the arrays in Scratch.
_CONTEXT, _KIND, _ROW, _NUMBER, _COUNT, _LIKELY, WHOLES = (row * LANES for row in range(7))
_BITS, _VALUE, FLOATS = (row * LANES for row in range(3))


class Scratch(NamedTuple):
    """What passes between the vector code and the entropy coder."""

    wholes: np.ndarray  # int32
    floats: np.ndarray  # float64


@inline
def last_bits(plane: PlaneSetup, guesses: Lanes) -> Lanes:
    """The exponent of the spacing of numbers near each guess."""
    return max(exponents_of(guesses) + (1 - plane.precision), plane.grain)


@inline
def code_numbers(
    stream: WideStream,
    plane: PlaneSetup,
    scratch: Scratch,
    count: int,
    guesses: Lanes,
    expected: Lanes,
    contexts: Lanes,
    kinds: Lanes,
    values: Lanes,
) -> tuple[Lanes, Lanes]:
    """Write the first `count` kinds and the values of the plain ones, or read them.

    `expected` is the logarithm of an error's likely size. Cells are a half to a quarter of that, where they can be.
    """
    last_bit = last_bits(plane, guesses)
    size = max(min((expected >> OCTAVE_BITS) - 1, LIMIT), last_bit)
    rows = (expected - (size + 2 << OCTAVE_BITS) >> _ROW_BITS) + ERROR_ROWS
    per_cell = powers_of_two(size * -1)
    place = guesses * per_cell + powers_of_two(max(last_bit - size, -LIMIT) - 1)
    centre = floor(place)
    toward = where(place - centre < 0.5, splat(1.0, LANES), -1.0)  # the nearer of its neighbours comes first
    store(scratch.wholes, _CONTEXT, contexts)
    store(scratch.wholes, _ROW, min(max(rows, 0), ERROR_ROWS - 1))
    if stream.writing:
        cells = floor(values * per_cell)
        steps = (where(values < 0, min(cells, -1.0), cells) - centre) * toward
        folded = min(max(steps * 2.0, steps * -2.0 - 1.0), ESCAPE)
        store(scratch.wholes, _NUMBER, where(kinds == PLAIN, convert(folded, np.int32), ESCAPE))
        store(scratch.wholes, _KIND, kinds)
    _code_tokens(stream, scratch, count)

    numbers, kinds = load(scratch.wholes, _NUMBER, LANES), load(scratch.wholes, _KIND, LANES)
    cells = centre + convert(numbers >> 1 ^ (numbers & 1) * -1, np.float64) * toward
    length = max(exponents_of(max(cells, cells * -1.0 - 1.0)) + 1, 0)
    counts = max(min(length * -1 + plane.precision, size - plane.grain), 0)
    is_crowded = (length == 0) & (size > plane.precision + plane.grain)  # as floats are toward zero
    uses = where(
        numbers == ESCAPE, splat(np.int32(_FAR), LANES), where(is_crowded, splat(np.int32(_NEAR_ZERO), LANES), counts)
    )
    store(scratch.wholes, _COUNT, where(kinds == PLAIN, uses, _NOTHING))
    store(scratch.wholes, _LIKELY, where(uses == _FAR, max(exponents_of(guesses), size), size - 1))
    cells *= powers_of_two(counts)
    if stream.writing:
        store(scratch.floats, _BITS, where(kinds == PLAIN, values * powers_of_two(counts - size) - cells, 0.0))
        store(scratch.floats, _VALUE, values)
    _code_places(stream, plane, scratch, count)
    settle(stream)

    bits = load(scratch.floats, _BITS, LANES)
    alone = where((uses == _NEAR_ZERO) & (cells < 0), bits * -1.0 + 0.0, bits)
    return kinds, where(uses < 0, alone, (cells + bits) * powers_of_two(size - counts))


@inline
def _code_tokens(stream: WideStream, scratch: Scratch, count: int) -> None:
    """Kinds, and the numbers of cells. Where nothing suggests another kind than plain, it takes an escape."""
    for lane in range(count):
        context, kind = at(scratch.wholes, _CONTEXT + lane), wide(at(scratch.wholes, _KIND + lane)) * stream.writing
        if context:
            kind = code_token(stream, KIND_ROW + context, kind)
        if not context or kind == PLAIN:
            number = wide(at(scratch.wholes, _NUMBER + lane))
            number = code_whole(stream, wide(at(scratch.wholes, _ROW + lane)), number)
            store(scratch.wholes, _NUMBER + lane, number)
            if number == ESCAPE and not context:
                kind = _code_rare_kind(stream, kind)
        store(scratch.wholes, _KIND + lane, kind)


@routine
def _code_rare_kind(stream: WideStream, kind: int) -> int:
    return code_token(stream, KIND_ROW, kind)


@inline
def _code_places(stream: WideStream, plane: PlaneSetup, scratch: Scratch, count: int) -> None:
    """Raw bits or, for a number that has no use for its cell, all of it."""
    for lane in range(count):
        use = wide(at(scratch.wholes, _COUNT + lane))
        if use >= 0:
            bits = wide(at(scratch.floats, _BITS + lane)) if stream.writing else 0
            store(scratch.floats, _BITS + lane, code_bits(stream, use, bits))
            continue
        likely, value = wide(at(scratch.wholes, _LIKELY + lane)), at(scratch.floats, _VALUE + lane)
        if use == _FAR:
            value = code_alone(stream, FAR_ROW, likely, plane.precision, plane.grain, value)
        else:
            value = code_magnitude(stream, NEAR_ZERO_ROW, likely, plane.precision, plane.grain, value)
        store(scratch.floats, _BITS + lane, value)
