"""A small file of one plain layer. A collection's files begin alike, so all but a payload is read only once.

The reader's way through parts, tiles and guides would take longer than a thumbnail's samples do.
"""

from typing import NamedTuple

import numpy as np

from pcacodec.decoding.reconstruction import decode_adaptive
from pcacodec.format.container import CHECKSUM_BYTES, Container
from pcacodec.format.remembered import remembered
from pcacodec.image.samples import has_codes_type
from pcacodec.layers.layer import Layer, read_layer
from pcacodec.model import Model

MOST_BYTES, _MOST_SAMPLES = 1 << 12, 1 << 18  # no default limit refuses so few


class Beginning(NamedTuple):
    model_id: str
    shape: tuple[int, ...]
    dtype: np.dtype
    layer: Layer  # without its payload


@remembered
def read_beginning(data: bytes, _: None) -> tuple[Beginning | None, int]:
    """With the length that was read. None for a file that needs more than a plain layer's coder."""
    file = Container(data)
    if not (
        file.is_plain
        and (header := file.header)
        and header.model_id
        and header.is_one_picture
        and header.pixels * header.channels <= _MOST_SAMPLES
        and has_codes_type(header.dtype)
        and header.dtype.isnative
        and header.nodata is None
        and not (header.exact_channels or header.metadata_sizes or file.embeds_model)
    ):
        return None, file.front_length
    layer = read_layer(reader := file.unchecked_block(0), header.dtype, with_payload=False)
    return Beginning(header.model_id, header.shape, header.dtype, layer) if layer.is_plain else None, reader.position


def decode_rest(data: bytes, start: int, beginning: Beginning, model: Model) -> np.ndarray:
    """Of a file that has passed its checksum."""
    _, shape, dtype, layer = beginning
    samples = np.empty(shape, dtype)
    decode_adaptive(layer, data[start:-CHECKSUM_BYTES], samples if len(shape) == 3 else samples[:, :, None], model)
    return samples
