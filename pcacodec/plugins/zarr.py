"""The zarr 3 codec `pcacodec`, found through the entry-point group zarr.codecs."""

import asyncio
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from zarr.abc.codec import ArrayBytesCodec
from zarr.core.array_spec import ArraySpec
from zarr.core.buffer import Buffer, NDBuffer

import pcacodec
from pcacodec.errors import DamagedFileError
from pcacodec.plugins.chunks import ChunkCoder


@dataclass(frozen=True)
class PcaCodec(ArrayBytesCodec):
    """Stores each chunk as a .pca file."""

    is_fixed_size = False

    configuration: tuple[tuple[str, Any], ...]
    coder: ChunkCoder = field(compare=False, repr=False)

    def __init__(self, **configuration: Any) -> None:
        object.__setattr__(self, "coder", ChunkCoder(configuration))
        object.__setattr__(self, "configuration", tuple(sorted(self.coder.configuration.items())))

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Self:
        return cls(**data.get("configuration", {}))

    def to_dict(self) -> dict[str, Any]:
        return {"name": "pcacodec", "configuration": dict(self.configuration)}

    def compute_encoded_size(self, input_byte_length: int, chunk_spec: ArraySpec) -> int:
        raise NotImplementedError("the size of a chunk depends on its content")

    async def _encode_single(self, chunk_data: NDBuffer, chunk_spec: ArraySpec) -> Buffer:
        data = await asyncio.to_thread(self._encode, chunk_data.as_numpy_array(), chunk_spec.fill_value)
        return chunk_spec.prototype.buffer.from_bytes(data)

    async def _decode_single(self, chunk_data: Buffer, chunk_spec: ArraySpec) -> NDBuffer:
        chunk = await asyncio.to_thread(self._decode, chunk_data.to_bytes(), chunk_spec.shape)
        return chunk_spec.prototype.nd_buffer.from_numpy_array(chunk)

    def _encode(self, chunk: np.ndarray, fill_value: Any) -> bytes:
        shape, axes = self.coder.layout(chunk.shape)
        image = chunk.reshape(shape)
        fill = np.array(fill_value, image.dtype)
        kept = _without_padding(image, axes, fill)
        padding = {"fill": fill.astype(fill.dtype.newbyteorder("<")).tobytes()} if kept.shape != shape else {}
        return self.coder.encode(kept, axes, padding)

    def _decode(self, data: bytes, chunk_shape: tuple[int, ...]) -> np.ndarray:
        shape, _ = self.coder.layout(chunk_shape)
        image = self.coder.decode(data)
        if image.shape != shape:
            fill = pcacodec.metadata(data).get("fill", b"")
            if len(fill) != image.itemsize or image.ndim != len(shape) or np.any(np.greater(image.shape, shape)):
                raise DamagedFileError(f"a chunk holds an image of shape {image.shape}, where {shape} is expected")
            kept, image = image, np.full(shape, np.frombuffer(fill, image.dtype.newbyteorder("<"))[0], image.dtype)
            image[tuple(map(slice, kept.shape))] = kept
        return image.reshape(chunk_shape)


def _without_padding(image: np.ndarray, axes: str, fill: np.ndarray) -> np.ndarray:
    """Cut off the fill value that pads an edge chunk: it would count in the range, the PSNR and the bits a pixel."""
    bits = f"V{image.itemsize}"  # NaN is then equal to itself, and -0.0 differs from 0.0
    for axis, name in enumerate(axes[: image.ndim]):
        slabs = np.moveaxis(image, axis, 0)
        length = len(slabs)
        while name != "C" and length > 1 and np.all(slabs[length - 1].view(bits) == fill.view(bits)):
            length -= 1
        image = np.moveaxis(slabs[:length], 0, axis)
    return image
