"""Decisions of yes or no, to and from the entropy coder, by odds that are learned as the tile goes.

A decision has LANES contexts, each of which names a slot. Its log odds are the sum of the slots' weights. A slot also
holds the variance of its weight, so that a surprise moves most the weights of which least is known (a Kalman filter).
"""

from typing import NamedTuple

import numpy as np

from pcacodec.coders.drawn.canvas import COLOUR_BITS, COMMON_BITS, COMMON_SLOTS
from pcacodec.kernels.entropy import TOTAL, consume, refill, symbol
from pcacodec.kernels.jit import inline
from pcacodec.kernels.records import Record
from pcacodec.kernels.vector import Lanes, at, convert, gather, interleave, load, reinterpret, store, total, where, wide

LANES = 8
LANE = np.arange(2 * LANES, dtype=np.int32)
COMMON_LANES = (
    6  # these contexts mean the same in every picture, so their slots begin as trained. The rest hold colours.
)
WEIGHT_BITS, VARIANCE_BITS = 16, 14  # after the point. A weight is log2 of odds, and a variance is at most 1/2.
_LARGEST_WEIGHT = 16 << WEIGHT_BITS
_GOLDEN = 0x9E3779B1 - (1 << 32)
_LANE_SALT = 0x3C6EF35F

_SUREST = 15 * 32  # log odds, in 32nds
_OCTAVES, _FRACTIONS = np.divmod(np.arange(_SUREST + 1), 32)
_ODDS = (1024 + 21 * _FRACTIONS + (11 * _FRACTIONS**2 >> 5)) << _OCTAVES  # in 1024ths
_UNLIKELY = np.maximum((TOTAL << 10) // (_ODDS + 1024), 1)
_CHANCES = np.concatenate([_UNLIKELY[:0:-1], TOTAL - _UNLIKELY])
_RATES = (1 << 17) // (2 * np.arange(256) + 3)  # by a tally's uses, in 65536ths

# A difference of -255 to 255, at 255 further on, as a grade of 0 to 31 that is finer near zero.
_SIZES = np.searchsorted([1, 2, 3, 4, 6, 8, 11, 15, 20, 27, 36, 48, 64, 90, 128], np.arange(256), "right")
GRADES = np.concatenate([15 - _SIZES[-2::-1], 16 + _SIZES]).astype(np.int32)


class Stream(NamedTuple):
    symbols: np.ndarray  # int64, when writing
    data: np.ndarray  # uint8, when reading


@inline
def grade(difference: int) -> int:
    return wide(at(GRADES, min(max(difference, -255), 255) + 255))


@inline
def scramble(number: int) -> int:
    """A hash of a number's low 32 bits, below 2**32. Its high bits are the best."""
    product = wide(number) * _GOLDEN & 0xFFFFFFFF
    return (product ^ product >> 15) * _GOLDEN & 0xFFFFFFFF


@inline
def put(canvas: Record, start: int, numbers: tuple[int, ...]) -> Lanes:
    """Eight int64 as a vector of int32, by way of the canvas's row."""
    for index in range(LANES):
        store(canvas.row, start + index, numbers[index])
    return load(canvas.row, start, LANES)


@inline
def _code_bit(canvas: Record, stream: Stream, chance: int, bit: bool) -> bool:
    """Write `bit`, or read one, that is set `chance` times in TOTAL."""
    if not canvas.writing:
        bit = canvas.state & (TOTAL - 1) < chance
    start, end = (0, chance) if bit else (chance, TOTAL)
    if canvas.writing:
        store(stream.symbols, canvas.position, symbol(start, end, 0, 0))
        canvas.position += 1
    else:
        canvas.state, canvas.position = refill(consume(canvas.state, start, end), canvas.position, stream.data)
    return bit


@inline
def decide(canvas: Record, stream: Stream, contexts: Lanes, kind: int, bit: bool) -> bool:
    """Write `bit`, or read one, by its int32 contexts. Decisions of different kinds keep to different slots."""
    lane = load(LANE, 0, LANES)
    hashes = reinterpret((contexts + (lane + kind * LANES) * _LANE_SALT) * _GOLDEN, np.uint32)
    places = where(lane < COMMON_LANES, hashes >> (32 - COMMON_BITS), (hashes >> (32 - COLOUR_BITS)) + COMMON_SLOTS)
    slots = gather(canvas.slots, places)
    weights, variances = convert(slots >> 32, np.int32), convert(slots, np.int32)
    log_odds = wide(total(weights)) >> (WEIGHT_BITS - 5)
    chance = at(_CHANCES, min(max(log_odds, -_SUREST), _SUREST) + _SUREST)
    bit = _code_bit(canvas, stream, chance, bit)
    error, doubt = TOTAL * bit - chance, chance * (TOTAL - chance) >> 15
    damping = wide(np.uint32(1 << 30) // np.uint32(TOTAL + (doubt * wide(total(variances)) >> VARIANCE_BITS)))
    weights += (variances * (error * damping >> 15) + 2048) >> 12
    variances -= (((variances * (doubt * damping >> 15)) >> 15) * variances) >> VARIANCE_BITS
    slots = reinterpret(interleave(variances, min(max(weights, -_LARGEST_WEIGHT), _LARGEST_WEIGHT)), np.int64)
    for index in range(LANES):
        store(canvas.slots, places[index], slots[index])
    return bit


@inline
def decide_quickly(canvas: Record, stream: Stream, context: int, bit: bool) -> bool:
    """As `decide`, by one tally: the chance of a set bit in 2**22, times 256, plus how often it was used."""
    tally = wide(at(canvas.tallies, context))
    chance, uses = tally >> 8, tally & 255
    bit = _code_bit(canvas, stream, max(chance >> 7, 1), bit)
    chance += ((bit << 22) - bit - chance) * at(_RATES, uses) >> 16
    store(canvas.tallies, context, chance << 8 | min(uses + 1, 255))
    return bit
