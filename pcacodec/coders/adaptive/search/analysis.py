"""What only the encoder needs of a bank: masks laid out to measure outputs, each token's bits, the shortlisters."""

from typing import NamedTuple

import numpy as np

from pcacodec.coders.adaptive.model import layout
from pcacodec.coders.adaptive.model.bank import (
    INDEX_ROWS,
    LAST_ROWS,
    MAX_PLACES,
    MAX_WEIGHTS,
    ROWS_END,
    all_tables,
    for_bank,
    sides,
    store_matrices,
    table_view,
    transposed_blocks,
)
from pcacodec.coders.adaptive.model.layout import BANDS, MAX_NETWORKS, QUANTIZERS, SCALES, SHAPE_STRIDE, SHAPES
from pcacodec.coders.adaptive.model.networks import Arrays, read_bank, shape_prefix
from pcacodec.kernels import records
from pcacodec.kernels.entropy import ROW
from pcacodec.kernels.matrix import SLACK, padded, slabs
from pcacodec.kernels.records import Record
from pcacodec.model import Model
from pcacodec.model.arrays import checked, require

NEVER = np.float32(1e6)  # the bits of a token that cannot occur

TAP_SPAN = layout.TAPS + 16
MAX_FEATURES = 64
TEXTURES = 16  # four directions in each quarter of a block
HIDDEN = 32
SCORES = MAX_NETWORKS + 4  # each network, and then each split
UNIT = 128  # what 1 is in a shortlister's hidden layers
TRANSPOSED_TEXTURES = np.arange(TEXTURES).reshape(4, 4)[[0, 2, 1, 3]][:, [1, 0, 2, 3]].ravel()
TRANSPOSED_SPLITS = MAX_NETWORKS + np.array([layout.LEAF, layout.COLUMNS, layout.ROWS, layout.QUARTERS])

# The indices that the trellis tries for an output of n to n + 1 quanta: an even and an odd one for each quantizer.
WHOLE_QUANTA = 28
_whole = np.arange(WHOLE_QUANTA)
_even, _odd = 2 * ((_whole + 2) // 4), 2 * (_whole // 4) + 1
CANDIDATES = np.stack(
    [_even, _odd, 2 * ((_whole + 3) // 4) * (_whole > 1), 2 * ((_whole + 1) // 4) + 1, _even.clip(2), _odd, _odd, _odd],
    1,
)
_QUANTIZER = np.array([0, 0, 1, 1, 2, 2, 2, 2])
CANDIDATE_QUANTA = (2 * CANDIDATES - (_QUANTIZER == 1)).clip(0).astype(np.float32)

ANALYSIS = records.layout(
    masks_at=("i4", (len(SHAPES), SHAPE_STRIDE)),
    taps_at=("i4", (len(SHAPES), SHAPE_STRIDE)),
    features=("i8", len(SHAPES)),
    shortlister_at=("i4", (len(SHAPES), 4)),  # weights for the border, the block, the hidden layer and the scores
    feature_scales=("f4", (len(SHAPES), MAX_FEATURES)),
    hidden_scales=("f4", (len(SHAPES), 2, HIDDEN)),
    score_scales=("f4", (len(SHAPES), 2, SCORES)),
    candidate_bits=("f4", (BANDS, SCALES, WHOLE_QUANTA, 8)),
    bits=("f4", ROWS_END),  # laid out like the bank's rows; raw bits included
    norms=("f4", MAX_PLACES),  # what turns a mask's sum into an output
    weights=("i1", MAX_WEIGHTS + SLACK),
)


class Shortlister(NamedTuple):
    """A small network that scores the networks and splits of one shape. Each layer has a scale and bias by output."""

    features: np.ndarray  # (F, B + N)
    feature_scales: np.ndarray  # (F,)
    hidden: np.ndarray  # (HIDDEN, TEXTURES + F)
    hidden_scales: np.ndarray  # (2, HIDDEN)
    scores: np.ndarray  # (SCORES, HIDDEN)
    score_scales: np.ndarray  # (2, SCORES)


def read_shortlister(arrays: Arrays, bank: int, shape: tuple[int, int]) -> Shortlister:
    prefix, inputs = shape_prefix(bank, shape), layout.border_size(*shape) + shape[0] * shape[1]
    features = checked(arrays, prefix + "features", "i1", range(0, MAX_FEATURES + 1, 16), inputs)
    shortlister = Shortlister(
        features,
        checked(arrays, prefix + "feature_scales", "f4", len(features)),
        checked(arrays, prefix + "hidden", "i1", HIDDEN, TEXTURES + len(features)),
        checked(arrays, prefix + "hidden_scales", "f4", 2, HIDDEN),
        checked(arrays, prefix + "scores", "i1", SCORES, HIDDEN),
        checked(arrays, prefix + "score_scales", "f4", 2, SCORES),
    )
    require(all((abs(scales) < 1e4).all() for scales in shortlister[1::2]), f"a scale of {prefix}* is out of range")
    return shortlister


def analysis_of(model: Model, number: int) -> Record:
    """The ANALYSIS record of one of the model's banks. Each is made once, when first needed."""
    return model.derived(for_bank(_unpack, number))


def _unpack(arrays: Arrays, number: int) -> Record:
    bank, record = read_bank(arrays, number), records.allocate(ANALYSIS)
    for offset, length, weights in all_tables(bank):
        rows, tokens = table_view(record["bits"], offset, length, weights), weights.shape[-1]
        odds = weights.astype(np.float32)
        rows[..., :tokens] = np.where(weights, np.log2(odds.sum(-1, keepdims=True) / np.maximum(odds, 1)), NEVER)
        rows[..., tokens:] = NEVER
        if offset >= LAST_ROWS:
            rows[..., : layout.TOKENS] += layout.LAST_BITS.astype(np.float32)
    indices = record["bits"][INDEX_ROWS:][: QUANTIZERS * BANDS * SCALES * ROW].reshape(QUANTIZERS, BANDS, SCALES, ROW)
    indices[..., 1 : layout.TOKENS] += 1 + layout.INDEX_BITS[1:]
    record["candidate_bits"] = np.moveaxis(indices, 0, 2)[:, :, _QUANTIZER, layout.INDEX_TOKEN[CANDIDATES.clip(0, 11)]]
    place = weight = 0
    for stored_shape, networks in bank.networks.items():
        count, outputs = networks.gains.shape
        run = padded(outputs, 16)
        squares = np.einsum("kmn,kmn->km", networks.masks, networks.masks, dtype=np.int32)
        record["norms"][place : place + count * run].reshape(count, run)[:, :outputs] = squares.clip(1) ** -0.5
        place += count * run
        taps_at = np.zeros(count, np.int32)
        weight = store_matrices(record["weights"], weight, _tap_matrices(networks.taps), taps_at)
        for side, (shape, numbers) in enumerate(sides(stored_shape)):
            record["taps_at"][shape, numbers][:count] = taps_at
            masks = slabs(transposed_blocks(networks.masks, stored_shape) if side else networks.masks, 16, 8)
            weight = store_matrices(record["weights"], weight, masks, record["masks_at"][shape, numbers])
    for stored_shape in layout.STORED_SHAPES:
        shortlister = read_shortlister(arrays, number, stored_shape)
        weight = _store_shortlister(record, weight, stored_shape, shortlister)
        if stored_shape[0] != stored_shape[1]:
            weight = _store_shortlister(record, weight, stored_shape[::-1], _transposed(shortlister, stored_shape))
    return record


def _tap_matrices(taps: np.ndarray) -> np.ndarray:
    """For each 16 outputs, a slab from the TAP_SPAN magnitudes that start with theirs. Halved, to fit signed bytes."""
    count, outputs, _ = taps.shape
    halved = np.zeros((count, padded(outputs, 16) + TAP_SPAN, TAP_SPAN + 16), np.int8)
    halved[:, :outputs, : layout.TAPS] = (taps >> 1) + (
        taps & (taps >> 1 < 127) & np.arange(layout.TAPS, dtype=np.uint8)
    )
    targets = np.arange(padded(outputs, 16))[:, None]
    sources = targets // 16 * 16 + np.arange(TAP_SPAN)
    places = sources * halved.shape[2] + (sources - targets - 1) % halved.shape[2]
    return slabs(halved.reshape(count, -1).take(places, 1), 16, 8)


def _transposed(shortlister: Shortlister, shape: tuple[int, int]) -> Shortlister:
    scores = np.r_[:MAX_NETWORKS, TRANSPOSED_SPLITS]
    return shortlister._replace(
        features=shortlister.features[:, layout.transposition(*shape)],
        hidden=shortlister.hidden[:, np.r_[TRANSPOSED_TEXTURES, TEXTURES : shortlister.hidden.shape[1]]],
        scores=shortlister.scores[scores],
        score_scales=shortlister.score_scales[:, scores],
    )


def _store_shortlister(record: Record, weight: int, size: tuple[int, int], shortlister: Shortlister) -> int:
    shape, border = SHAPES.index(size), layout.border_size(*size)
    record["features"][shape] = count = len(shortlister.features)
    record["feature_scales"][shape, :count] = shortlister.feature_scales
    record["hidden_scales"][shape], record["score_scales"][shape] = shortlister.hidden_scales, shortlister.score_scales
    parts = [slabs(part, 16, 8) for part in np.hsplit(shortlister.features, [border])]
    for index, part in enumerate([*parts, slabs(shortlister.hidden, 16, 8), slabs(shortlister.scores, 64, 2)]):
        weight = store_matrices(record["weights"], weight, part[None], record["shortlister_at"][shape, index:])
    return weight
