"""What a classic model alone can say of the files that it will make."""

from typing import Any

import numpy as np

from pcacodec.coders.classic import layout
from pcacodec.coders.classic.blocks import count_blocks
from pcacodec.coders.classic.encoder import bits_within, smallest_size
from pcacodec.model import Model

_FRAME_BYTES = 50  # about what a file holds around its tile, if its source has no metadata
_USUAL_SIZE = 512, 512  # for a model that does not note its images' size


def forecast(model: Model, bpp: float = 1) -> dict[str, Any]:
    """As `layout.describe` for the file of an image like the training images: of their usual size and variances."""
    network, variances = model.derived(layout.unpack_model), model.arrays["classic.variances"]
    height, width = _image_size(model)
    shape = height, width, network.channels
    budget = max(int(bpp * height * width / 8) - _FRAME_BYTES, smallest_size(shape, model))
    bits = bits_within(budget, variances, count_blocks(shape, network))
    header = layout.ClassicHeader(variances, bits, np.ones_like(bits), np.zeros_like(bits))
    return layout.describe(layout.write_header(header))


def _image_size(model: Model) -> tuple[int, int]:
    match model.notes.get("image_size"):
        case [int(height), int(width)] if min(height, width) > 0 and height * width < 2**48:
            return height, width
    return _USUAL_SIZE
