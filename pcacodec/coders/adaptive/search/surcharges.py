"""For the search: what advice adds to the bits that the bank's tables ask for a block's choices."""

import math

import numpy as np

from pcacodec.coders.adaptive.decode.canvas import LANES
from pcacodec.coders.adaptive.decode.contexts import Context, last_row
from pcacodec.coders.adaptive.model.advisers import LOG_BITS, ON_GUIDED, ON_LAST, ON_NETWORK, ON_SPLIT
from pcacodec.coders.adaptive.model.layout import MAX_NETWORKS, QUARTERS, TOKENS
from pcacodec.coders.adaptive.search.analysis import SCORES
from pcacodec.coders.adaptive.search.shortlist import SCORE_PER_BIT
from pcacodec.kernels.jit import inline, routine
from pcacodec.kernels.records import Record
from pcacodec.kernels.vector import (
    Lanes,
    at,
    bit_length,
    bitmask,
    convert,
    least,
    load,
    reinterpret,
    splat,
    store,
    total,
    where,
)

_FLOAT_ONE, _OCTAVE = 127 << 23, 1 << 23  # in a float's bits
_CHORD_EXCESS = 0.0573  # in octaves: by how much, on average, a straight line between powers of two exceeds the curve


@routine
def set_surcharges(
    bank: Record, analysis: Record, canvas: Record, search: Record, shape: int, context: Context
) -> None:
    """From the canvas's advice. The block's scores are lowered to match.

    Each network has its own row of lasts, and that of the likeliest stands for them all.
    """
    _set(analysis, canvas, search, ON_SPLIT, context.split_row, QUARTERS + 1)
    _set(analysis, canvas, search, ON_GUIDED, context.guided_row, 2)
    networks = at(bank.networks, shape)
    if networks:
        _set(analysis, canvas, search, ON_NETWORK, context.network_row, networks)
        bits = load(analysis.bits, context.network_row, 64) + load(search.surcharges, ON_NETWORK, 64)
        bits = where(load(LANES, 0, 64) < networks, bits, np.inf)
        likeliest = bit_length(bitmask(bits == least(bits))) - 1
        _set(analysis, canvas, search, ON_LAST, last_row(bank, shape, likeliest, context), TOKENS)
    for scores in (0, SCORES):
        of_splits = load(search.scores, scores + MAX_NETWORKS, 4) - load(search.surcharges, ON_SPLIT, 4) * SCORE_PER_BIT
        of_networks = load(search.scores, scores, SCORES) - load(search.surcharges, ON_NETWORK, SCORES) * SCORE_PER_BIT
        store(search.scores, scores, of_networks)
        store(search.scores, scores + MAX_NETWORKS, of_splits)


@inline
def _advice(canvas: Record, place: int) -> Lanes:
    return convert(load(canvas.advice, place, 16), np.float32) * (1 / (1 << LOG_BITS))


@inline
def _set(analysis: Record, canvas: Record, search: Record, topic: int, row: int, tokens: int) -> None:
    shares = splat(np.float32(0), 16)
    for token in range(0, tokens, 16):
        logits = max(_advice(canvas, topic + token) - load(analysis.bits, row + token, 16), -100)
        powers = reinterpret(convert(logits * _OCTAVE, np.int32) + _FLOAT_ONE, np.float32)
        shares += where(load(LANES, token, 16) < tokens, powers, 0)
    whole = math.log2(total(shares)) - _CHORD_EXCESS
    for token in range(0, tokens, 16):
        kept, charges = load(search.surcharges, topic + token, 16), _advice(canvas, topic + token) * -1 + whole
        store(search.surcharges, topic + token, where(load(LANES, token, 16) < tokens, charges, kept))
