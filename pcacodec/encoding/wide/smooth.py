"""A field so smooth that a surface through a few nodes is within the bound nearly everywhere.

Rounding every sample would bury such a field in noise, which costs a bit or two a sample.
"""

import numpy as np

from pcacodec.coders import Coder
from pcacodec.coders.wide.encoder import encode_tile
from pcacodec.coders.wide.relief import node_shape, resampled
from pcacodec.format.fields import chunk
from pcacodec.layers.guide import Guide
from pcacodec.layers.layer import Layer
from pcacodec.layers.mapping import scaled_mapping
from pcacodec.layers.scaling import Scaling

# Spreads of nodes, for spacings from 1.5 to 32; and the parts of a step to which they are rounded. Few can afford more.
_SPREADS = {2: 2, 4: 2, 6: 2, 8: 2, 12: 4, 20: 4, 28: 8, 44: 8, 60: 16, 92: 16, 124: 16}
_MISS_BITS = 5  # about what a sample costs that the surface misses
_MOST_MISSED = 0.25
_TRIED_ROWS = 8


def relief_layer(samples: np.ndarray, scaling: Scaling, effort: str, guide: Guide) -> tuple[Layer, np.ndarray] | None:
    """The layer and its numbers, for finite floats that `scaling` would round. None if the surface misses too many."""
    steps, best, least = (samples.astype(np.float64) - scaling.offset) / scaling.scale, None, np.inf
    if not _suits_rows(steps[:: len(steps) // _TRIED_ROWS | 1]):
        return None
    for spread, parts in _SPREADS.items():
        nodes = np.rint(resampled(steps, node_shape(samples.shape, spread)) * parts) + 0.0
        surface = resampled(nodes, samples.shape)
        misses = np.rint(steps - surface / parts) * parts + 0.0
        if (missed := int(np.count_nonzero(misses))) > _MOST_MISSED * misses.size or _MISS_BITS * missed > least:
            break
        mapping = scaled_mapping(scaling._replace(scale=scaling.scale / parts))
        guide_codes = guide.codes(mapping)
        coded = encode_tile(nodes, effort, None if guide_codes is None else resampled(guide_codes, nodes.shape))
        if (bits := 8 * len(coded) + _MISS_BITS * missed) < least:
            best, least = (spread, coded, mapping, misses, surface), bits
    if best is None:
        return None
    spread, coded, mapping, misses, surface = best
    payload = chunk(coded) + encode_tile(misses, effort)
    return Layer(Coder.WIDE, spread, payload, mapping, guide=guide.source), misses + surface


def _suits_rows(rows: np.ndarray) -> bool:
    """Whether the closest nodes would do along these rows, if they were not rounded."""
    nodes = resampled(rows, (len(rows), node_shape(rows.shape, min(_SPREADS))[1]))
    return bool(np.count_nonzero(np.abs(resampled(nodes, rows.shape) - rows) > 0.5) < _MOST_MISSED / 2 * rows.size)
