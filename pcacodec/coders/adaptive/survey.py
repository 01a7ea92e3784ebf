"""A log of what every choice would have cost for some blocks. Training fits the shortlisters to it."""

import numpy as np

from pcacodec.coders.adaptive.analysis import SCORES, TEXTURES, UNIT
from pcacodec.coders.adaptive.canvas import BLOCK_STRIDE, BORDER_STRIDE
from pcacodec.coders.adaptive.contexts import Context
from pcacodec.coders.adaptive.effort import SURVEY_SIZE
from pcacodec.coders.adaptive.estimate import estimate
from pcacodec.coders.adaptive.layout import LOG_AREA
from pcacodec.coders.adaptive.reconstruct import border_length
from pcacodec.coders.adaptive.shortlist import prior_bits
from pcacodec.coders.adaptive.trellis import INFINITE
from pcacodec.kernels.jit import inline, routine
from pcacodec.kernels.records import Record
from pcacodec.kernels.vector import at, convert, load, splat, store

# Where the parts of an entry begin. It opens with its length and its shape.
COSTS = 2
PRIOR_BITS = COSTS + SCORES
TEXTURE_INPUTS = PRIOR_BITS + SCORES
SAMPLE_INPUTS = TEXTURE_INPUTS + TEXTURES  # the border and the block, in quanta, if the shortlister looks at them


@inline
def is_due(search: Record, shape: int) -> bool:
    if at(search.periods, shape) == 0:
        return False
    store(search.visits, shape, at(search.visits, shape) + 1)
    return (
        at(search.visits, shape) % at(search.periods, shape) == 0 and search.surveyed < SURVEY_SIZE - 2 * BLOCK_STRIDE
    )


@routine
def log_block(
    bank: Record, analysis: Record, canvas: Record, search: Record, shape: int, context: Context, guided: int
) -> int:
    """Add an entry for the block that was just scored, and return where its costs are. The splits' are left to fill."""
    entry, survey, length, area = search.surveyed, search.survey, border_length(shape), 1 << at(LOG_AREA, shape)
    for index in range(0, SCORES, 16):
        store(survey, entry + COSTS + index, splat(INFINITE, 16))
        store(survey, entry + PRIOR_BITS + index, prior_bits(analysis, context, index))
    for network in range(at(bank.networks, shape)):
        store(
            survey,
            entry + COSTS + network,
            estimate(bank, analysis, canvas, search, shape, context, network, guided, 0),
        )
    store(survey, entry + TEXTURE_INPUTS, convert(load(search.features, 0, TEXTURES), np.float32) / UNIT)
    end = entry + SAMPLE_INPUTS
    if at(analysis.features, shape):
        for index in range(0, length, 16):
            border = load(canvas.border, guided * BORDER_STRIDE + index, 16)
            store(survey, end + index, convert(border, np.float32) * search.per_quantum)
        for index in range(0, area, 16):
            target = load(search.target, guided * BLOCK_STRIDE + index, 16)
            store(survey, end + length + index, convert(target, np.float32) * search.per_quantum)
        end += length + area
    store(survey, entry, end - entry)
    store(survey, entry + 1, shape)
    search.surveyed = end
    return entry + COSTS
