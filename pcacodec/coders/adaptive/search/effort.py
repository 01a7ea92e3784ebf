"""How hard the encoder searches, and the scratch record that it searches in."""

import functools
from typing import NamedTuple

import numpy as np

from pcacodec.coders.adaptive.decode.canvas import BLOCK_STRIDE, CELL_STRIDE, CELLS, PLANE, STRIDE
from pcacodec.coders.adaptive.model.advisers import ADVICE
from pcacodec.coders.adaptive.model.bank import MAX_PLACES
from pcacodec.coders.adaptive.model.layout import BLURRED, MAX_OUTPUTS, ROOT_SIDE
from pcacodec.coders.adaptive.search.analysis import HIDDEN, MAX_FEATURES, SCORES, TAP_SPAN, TEXTURES
from pcacodec.kernels import records


class Effort(NamedTuple):
    """Margins are in the shortlister's units: the logarithm of odds."""

    split_margin: float  # ways to split a block are tried if they score within this of the best
    leaf_margin: float  # a leaf, being quick to try, gets this much more
    leaf_bias: float  # added to a leaf's score, for fewer and larger leaves
    leaf_bits: float  # charged for each leaf on top of its real bits, as leaves take time to decode
    network_margin: float  # networks are tried if they score within this of the best...
    shortlist: int  # ...up to this many
    finalists: int  # how many of those, by an estimate of their cost, may be really quantized
    both_ways: bool  # whether a block is tried both with and without its guide
    restore: bool  # whether the restoring filter is used
    guide_margin: float = 1  # both ways are tried where an outside guide changes the roughness by less than this factor


EFFORTS = {
    "fast": Effort(0.0, 0.0, 1.2, 4.0, 0.0, 1, 1, False, False),
    "default": Effort(1.0, 2.0, 0.0, 2.0, 2.5, 5, 2, False, False, 1.5),
    "thumbnail": Effort(0.0, 0.0, -0.5, 0.0, 1.5, 5, 2, False, False),  # the default, on only the likeliest splits
    "best": Effort(5.5, 2.0, 0.0, 0.0, 7.0, 24, 6, True, True, 1e9),
    "scout": Effort(1.5, 2.0, 0.0, 0.0, 3.0, 6, 2, True, True, 1e9),  # foretells best's results, for rate targets
}
# Fewer leaves, for 1% more bytes, win back some of the decoding time that perceptual colours take.
EYE_EFFORTS = EFFORTS | {"default": EFFORTS["default"]._replace(leaf_bits=6.0, leaf_bias=0.5)}
# A guided tile has few leaves, so they are not charged for their time. The shortlisters never saw what a guide leaves.
GUIDED_EFFORTS = {
    name: effort._replace(leaf_bits=0.0, split_margin=effort.split_margin + 0.2) for name, effort in EFFORTS.items()
}
BIT_COST = np.float32(0.30)  # the squared error, in squared quanta, that is worth one bit
GUIDED_BIT_COST = np.float32(0.35)  # much of what a guide leaves is its own noise, which is not worth chasing

RUN = MAX_OUTPUTS + 32
SLOTS = 2 * SCORES
DEPTHS = 9  # of splits, from a root down to 4 x 4
ROOT_CELLS = ROOT_SIDE // 4  # along a side
CORNERS = ROOT_CELLS + 1
SAVED_CELLS = CORNERS * ROOT_CELLS  # a spare row takes what copying spills

SEARCH = records.layout(
    **{name: "f4" if kind is float else "i8" for name, kind in Effort.__annotations__.items()},
    per_quantum="f4",  # one over the block's quantum
    bit_cost="f4",  # BIT_COST, or what stands for it in the block's own quanta
    missed_detail="i8",  # whether the latest leaf errs by more than quantization would, as its masks cannot hold all
    surcharges=("f4", ADVICE),  # bits that advice adds to each of the block's tokens; zeros without an adviser
    # The shortlister's.
    # Of each direction's differences over the cells above and left of a corner, in what each guide leaves of a root.
    sums=("i4", (BLURRED + 1, CORNERS, CORNERS, 4)),
    rest=("i2", (ROOT_SIDE + 1) * STRIDE),
    cell_sums=("i4", (4, ROOT_CELLS)),
    textures=("i4", TEXTURES),
    features=("i2", TEXTURES + MAX_FEATURES),
    hidden=("i2", HIDDEN),
    scores=("f4", (2, SCORES)),
    # A leaf's. Each network that is tried has a slot.
    guide="i8",  # the one that the block is tried with
    target=("i2", (2, BLOCK_STRIDE)),  # the block less its offsets
    residual=("i2", BLOCK_STRIDE),
    estimates=("f4", SLOTS),
    unreached=("f4", SLOTS),  # the energy that lies outside the measured outputs
    slots=("i4", (SLOTS, 4)),  # network, guided, the estimate's last, how many outputs were measured
    measured=("f4", (SLOTS, RUN)),  # outputs before quantization, in quanta
    # The trellis's.
    trial=("i2", RUN),
    magnitudes=("i2", RUN + TAP_SPAN),
    sizes=("f4", RUN),  # of the measured outputs, less a multiple of four quanta if they are large
    wholes=("i4", RUN),  # and those, rounded down
    classes=("i4", RUN),  # each output's row of band and scale
    picks=("i4", RUN),  # its candidate
    decisions=("i4", RUN),
    # The best way to code a block so far, at each depth, while another is tried.
    saved=("i2", (DEPTHS, BLOCK_STRIDE)),
    saved_cells=("u4", (DEPTHS, SAVED_CELLS)),
    # Where steps vary.
    shares=("f4", 4),  # of the terms of the error that the eye sees
    shrinks=("f4", MAX_PLACES),  # what turns each output into its own quanta
    weights=("f4", (CELLS // CELL_STRIDE, CELL_STRIDE)),  # how much each cell's error counts
    source=PLANE,
)


@functools.lru_cache(8)
def searches_at(effort: Effort) -> records.Pool:
    return records.Pool(SEARCH, **effort._asdict())
