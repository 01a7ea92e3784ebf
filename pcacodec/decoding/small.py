"""A small file of one lossy layer. A collection's files begin alike, so all but a payload is read only once.

The reader's way through parts, tiles and guides would take longer than a thumbnail's samples do.
"""

from typing import NamedTuple

import numpy as np

from pcacodec.decoding.reconstruction import decode_layer
from pcacodec.format.container import CHECKSUM_BYTES, Container
from pcacodec.format.data import check_limit
from pcacodec.format.header import Header
from pcacodec.format.remembered import remembered
from pcacodec.image.samples import has_codes_type
from pcacodec.layers.layer import Layer, read_layer
from pcacodec.model import Model

MOST_BYTES = 1 << 12


class Beginning(NamedTuple):
    header: Header
    layer: Layer  # without its payload


@remembered
def read_beginning(data: bytes, _: None) -> tuple[Beginning | None, int]:
    """With the length that was read. None for a file that needs more than its one layer to decode."""
    file = Container(data)
    if not (
        file.is_plain
        and (header := file.header)
        and header.is_one_picture
        and has_codes_type(header.dtype)
        and header.dtype.isnative
        and not (header.exact_channels or header.metadata_sizes or file.embeds_model)
    ):
        return None, file.front_length
    layer = read_layer(reader := file.unchecked_block(0), header.dtype, with_payload=False)
    return None if layer.lossless or layer.guide else Beginning(header, layer), reader.position


def decode_rest(
    data: bytes, start: int, beginning: Beginning, model: Model | None, max_bytes: int | None
) -> np.ndarray:
    """Of a file that has passed its checksum."""
    header, layer = beginning
    shape = header.height, header.width, header.channels
    check_limit(data, "samples", shape[0] * shape[1] * shape[2] * header.dtype.itemsize, max_bytes)
    samples = np.empty(shape, header.dtype)
    layer = Layer(layer.coder, layer.parameter, data[start:-CHECKSUM_BYTES], *layer[3:])
    decode_layer(layer, samples, model, header.nodata)
    return samples if header.axes == "YXC" else samples.reshape(shape[0], shape[1])
