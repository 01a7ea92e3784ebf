"""The numcodecs codec `pcacodec`, for zarr's format 2, found through the entry-point group numcodecs.codecs."""

import json
from typing import Any

import numpy as np
from numcodecs.abc import Codec
from numcodecs.compat import ensure_bytes, ensure_ndarray, ndarray_copy

import pcacodec
from pcacodec.errors import PcaCodecError
from pcacodec.plugins.chunks import ChunkCoder


class PcaCodec(Codec):
    """Codes an array as a .pca file, and gives it back in the same memory layout, on which callers rely."""

    codec_id = "pcacodec"

    def __init__(self, **configuration: Any) -> None:
        self._coder = ChunkCoder(configuration)

    def get_config(self) -> dict[str, Any]:
        return {"id": self.codec_id, **self._coder.configuration}

    def __repr__(self) -> str:
        return f"PcaCodec({', '.join(f'{name}={value!r}' for name, value in self._coder.configuration.items())})"

    def encode(self, buf: Any) -> bytes:
        chunk = ensure_ndarray(buf)
        if self._coder.is_lossy and _may_be_filtered(buf):
            raise PcaCodecError("lossy coding needs an array of two or more axes, with no filter before pcacodec")
        shape, axes = self._coder.layout(chunk.shape)
        order = "F" if chunk.flags.fnc else "C"
        is_plain = shape == chunk.shape and order == "C"
        layout = {} if is_plain else {"layout": json.dumps([chunk.shape, order]).encode()}
        return self._coder.encode_again(chunk.reshape(shape), axes, layout)

    def decode(self, buf: Any, out: Any = None) -> Any:
        data = ensure_bytes(buf)
        image = self._coder.decode(data)
        if layout := pcacodec.metadata(data).get("layout"):
            shape, order = json.loads(layout)
            image = np.asarray(image.reshape(shape), order=order)
        return ndarray_copy(image, out)


def _may_be_filtered(buf: Any) -> bool:
    """Undoing a filter would magnify any error. Filters hand on bytes, flat arrays, or the bits of floats."""
    if not isinstance(buf, np.ndarray) or buf.ndim < 2:
        return True
    return isinstance(buf.base, np.ndarray) and buf.base.dtype.kind == "f" and buf.dtype.kind != "f"
