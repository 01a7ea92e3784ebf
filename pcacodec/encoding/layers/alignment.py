"""A guide as a layer's coder takes it: in the layer's codes, and moved into line with them."""

import numpy as np

from pcacodec.layers.guide import Guide, GuideSource
from pcacodec.layers.mapping import Mapping


def aligned(guide: Guide, codes: np.ndarray, mapping: Mapping, step: float) -> tuple[np.ndarray | None, bytes]:
    """Its codes, if there is a guide, and the moves that the layer must hold. `step` is the quantizer's, in codes."""
    if (guide_codes := guide.codes(mapping)) is None:
        return None, b""
    from pcacodec.encoding.layers.moves import find_moves
    from pcacodec.layers.moves import moved

    guide_codes = np.ascontiguousarray(guide_codes)
    moves = find_moves(np.ascontiguousarray(codes), guide_codes, step, is_still=guide.source == GuideSource.PICTURE)
    return moved(guide_codes, moves) if moves else guide_codes, moves
