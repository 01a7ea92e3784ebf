"""Advice: a small network looks at what is decoded around a block, and revises the rows for its choices."""

import numpy as np

from pcacodec.coders.adaptive.decode.canvas import LANES, Block
from pcacodec.coders.adaptive.decode.surroundings import octaves, see_surroundings
from pcacodec.coders.adaptive.model.advisers import ADVICE, LOG_BITS, ON_NETWORK, WEIGHT_BITS
from pcacodec.kernels.entropy import PRECISION, TOTAL
from pcacodec.kernels.jit import inline, routine
from pcacodec.kernels.matrix import multiply_16, running_sums
from pcacodec.kernels.records import Record
from pcacodec.kernels.vector import Lanes, at, convert, least, load, splat, store, where, wide

_MOST_ADVICE = 16 << LOG_BITS
_HABIT_SHIFT = 10  # a token that was a complete surprise gains 1/16 of an octave
_NEVER = -(1 << 24)  # the logit of a token that cannot occur; any other is within 2**22
_COUNT_BITS = 7  # weights are summed together with a count of the tokens that can occur, in their lowest bits
_COUNTS = (1 << _COUNT_BITS) - 1


@inline
def _units(weights: np.ndarray, first: int, biases: np.ndarray, bias: int, inputs: np.ndarray, count: int) -> Lanes:
    """16 units of a layer, from the `first`."""
    sums = multiply_16(weights, first * count, inputs, 0, count) + (1 << WEIGHT_BITS >> 1)
    return (sums >> WEIGHT_BITS) + load(biases, bias, 16)


@inline
def _rectified(sums: Lanes) -> Lanes:
    return convert(min(max(sums, 0), 32767), np.int16)


@routine
def advise(bank: Record, adviser: Record, canvas: Record, block: Block) -> None:
    """Set the canvas's advice. Its first border must be the block's."""
    see_surroundings(canvas, block)
    shape, first, second = block.shape, adviser.first_units, adviser.second_units
    for unit in range(0, first, 16):
        sums = _units(adviser.first, unit, adviser.first_biases, shape * first + unit, canvas.inputs, adviser.inputs)
        store(canvas.first_units, unit, _rectified(sums))
    for unit in range(0, second, 16):
        sums = _units(adviser.second, unit, adviser.second_biases, shape * second + unit, canvas.first_units, first)
        store(canvas.second_units, unit, _rectified(sums))
    for token in range(0, ON_NETWORK + at(bank.networks, shape), 16):
        unit = shape * ADVICE + token
        sums = _units(adviser.third, unit, adviser.third_biases, unit, canvas.second_units, second)
        store(canvas.advice, token, min(max(sums, -_MOST_ADVICE), _MOST_ADVICE))


@routine
def revise(bank: Record, canvas: Record, shape: int, topic: int, row: int, tokens: int) -> None:
    """Set the canvas's revised row from the first `tokens` of one of the bank's."""
    greatest = splat(np.int32(_NEVER), 16)
    for token in range(0, tokens, 16):
        widths = convert(load(bank.rows, row + token + 1, 16) - load(bank.rows, row + token, 16), np.int32)
        habits = load(canvas.habits, shape * ADVICE + topic + token, 16) >> _HABIT_SHIFT
        logits = octaves(widths) + load(canvas.advice, topic + token, 16) + habits
        logits = where(where(load(LANES, token, 16) < tokens, widths, 0) > 0, logits, _NEVER)
        store(canvas.logits, token, logits)
        greatest = max(greatest, logits)
    whole, ceiling = 0, -least(greatest * -1)
    for token in range(0, tokens, 16):
        logits = load(canvas.logits, token, 16)
        ends = running_sums(where(logits > _NEVER, _weights(logits - ceiling) << _COUNT_BITS | 1, 0)) + whole
        store(canvas.logits, token, ends)
        whole = wide(ends[15])
    scale = np.uint32(TOTAL - (whole & _COUNTS) << PRECISION) // np.uint32(whole >> _COUNT_BITS)
    store(canvas.revised, 0, 0)
    store(canvas.revised, 1, splat(np.uint16(TOTAL), 64))
    for token in range(0, tokens, 16):
        ends = load(canvas.logits, token, 16)
        scaled = ((ends >> _COUNT_BITS) * scale >> PRECISION) + (ends & _COUNTS)
        store(canvas.revised, token + 1, convert(where(ends < whole, scaled, TOTAL), np.uint16))


@inline
def _weights(logits: Lanes) -> Lanes:
    """The inverse of `octaves`, for logits up to 0, which weighs TOTAL."""
    logits = max(logits, -16 << LOG_BITS)
    mantissas = ((logits & (1 << LOG_BITS) - 1) + (1 << LOG_BITS)) << (PRECISION - LOG_BITS)
    return mantissas >> (logits >> LOG_BITS) * -1


@inline
def form_habits(canvas: Record, shape: int, topic: int, tokens: int, token: int) -> None:
    """Count a token that came, against the share that each had in the revised row."""
    for first in range(0, tokens, 16):
        widths = convert(load(canvas.revised, first + 1, 16) - load(canvas.revised, first, 16), np.int32)
        surprises = where(load(LANES, first, 16) == token, splat(np.int32(TOTAL), 16), 0) - widths
        place = shape * ADVICE + topic + first
        store(canvas.habits, place, load(canvas.habits, place, 16) + surprises)
