"""What a .pca file says of itself, without decoding it."""

from collections import Counter
from typing import Any

import numpy as np

from pcacodec.coders import Coder
from pcacodec.coders.classic import layout as classic_layout
from pcacodec.format.container import Container
from pcacodec.format.data import Source
from pcacodec.format.parts import Part, Role
from pcacodec.image.samples import working_type
from pcacodec.layers.corrections import stated_bound
from pcacodec.layers.layer import STEP_UNIT, Layer, read_layer, split_tile, step_of
from pcacodec.layers.mapping import GRID, float_rounding
from pcacodec.model.finding import builtin_ids


def info(data: Source) -> dict[str, Any]:
    """A description of a .pca file, given as bytes or as a path, that JSON can hold. docs/python.md lists the keys."""
    file = Container(data)
    part, header = file.part(Role.IMAGE), file.header
    assert part and header
    layers = [_main_layer(file, part, index).emptied() for index in range(header.tiles)]
    coders = Counter(str(layer.coder) for layer in layers)
    steps = [
        step_of(layer.parameter) / STEP_UNIT * layer.mapping.scale for layer in layers if layer.coder == Coder.ADAPTIVE
    ]
    bounds = [_bound(layer, working_type(header.dtype)) for layer in layers]
    builtin = builtin_ids().get(header.model_id) if header.model_id else None
    description = {
        "format": file.version,
        "bytes": len(file.data),
        "bpp": 8 * len(file.data) / (header.pages * header.height * header.width),
        "shape": list(header.shape),
        "axes": header.axes,
        "dtype": header.dtype.name,
        "pages": header.pages,
        "height": header.height,
        "width": header.width,
        "channels": header.channels,
        "coder": coders.most_common(1)[0][0],
        "coders": dict(coders),
        "lossless": all(layer.lossless for layer in layers),
        "step": max(steps, default=None),
        "max_error": None if None in bounds else max(bound or 0 for bound in bounds),
        "model": header.model_id,
        "builtin_model": builtin.stem if builtin else None,
        "model_embedded": file.embeds_model,
        "tile": list(header.longest_tile),
        "tiles": header.tiles,
        "nodata": header.nodata,
        "alpha": header.alpha,
        "exact_channels": list(header.exact_channels),
        "metadata": {name: len(value) for name, value in file.metadata(None).items()},
    }
    classic = [index for index, layer in enumerate(layers) if layer.coder == Coder.CLASSIC]
    if classic:
        description["classic"] = classic_layout.describe(_main_layer(file, part, classic[0], with_payload=True).payload)
    return description


def metadata(data: Source, *, max_bytes: int | None = None) -> dict[str, bytes]:
    """The metadata that `encode` was given."""
    return Container(data).metadata(max_bytes)


def _main_layer(file: Container, part: Part, index: int, with_payload: bool = False) -> Layer:
    assert part.header is not None
    reader = file.unchecked_block(part.first_block + index)
    if part.header.exact_channels:
        reader = split_tile(reader)[0]
    return read_layer(reader, working_type(part.header.dtype), with_payload)


def _bound(layer: Layer, dtype: np.dtype) -> float | None:
    """The largest error that a layer can have, if it promises one."""
    if layer.lossless:
        return 0
    if layer.coder in (Coder.ADAPTIVE, Coder.CLASSIC) and not layer.corrections:
        return None
    kind, low, high, scale, *_ = layer.mapping
    codes = stated_bound(layer.corrections) if layer.corrections else layer.parameter
    if kind != GRID:
        return codes * scale
    return codes * scale + (scale / 2 + float_rounding(low, high, dtype) if dtype.kind == "f" else scale // 2)
