"""The zarr 3 codec `pcacodec`, found through the entry-point group zarr.codecs."""

import asyncio
import inspect
import traceback
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from zarr.abc.codec import ArrayBytesCodec, ArrayBytesCodecPartialEncodeMixin, CodecPipeline
from zarr.abc.store import ByteSetter
from zarr.codecs import TransposeCodec
from zarr.core.array_spec import ArraySpec
from zarr.core.buffer import Buffer, NDBuffer
from zarr.storage import StorePath

import pcacodec
from pcacodec.errors import DamagedFileError, PcaCodecError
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

    def evolve_from_array_spec(self, array_spec: ArraySpec) -> Any:
        return _BoundedCodec(**dict(self.configuration)) if self.coder.has_lasting_bound else self

    async def encode(self, chunks_and_specs: Iterable[tuple[NDBuffer | None, ArraySpec]]) -> Iterable[Buffer | None]:
        if self.coder.is_lossy and _follows_a_filter():
            raise PcaCodecError("lossy coding needs the array's own samples, with no filter before pcacodec")
        return await super().encode(chunks_and_specs)

    async def _encode_single(self, chunk_data: NDBuffer, chunk_spec: ArraySpec) -> Buffer:
        chunk = chunk_data.as_numpy_array().reshape(chunk_spec.shape)  # some filters flatten it
        data = await asyncio.to_thread(self._encode, chunk, chunk_spec.fill_value)
        return chunk_spec.prototype.buffer.from_bytes(data)

    async def _decode_single(self, chunk_data: Buffer, chunk_spec: ArraySpec) -> NDBuffer:
        chunk = await asyncio.to_thread(self._decode, chunk_data.to_bytes(), chunk_spec.shape)
        return chunk_spec.prototype.nd_buffer.from_numpy_array(chunk)

    def _encode(
        self, chunk: np.ndarray, fill_value: Any, new: np.ndarray | None = None, is_first: bool = False
    ) -> bytes:
        shape, axes = self.coder.layout(chunk.shape)
        image = chunk.reshape(shape)
        fill = np.array(fill_value, image.dtype)
        kept = _without_padding(image, axes, fill)
        padding = {"fill": fill.astype(fill.dtype.newbyteorder("<")).tobytes()} if kept.shape != shape else {}
        if is_first:
            return self.coder.encode(kept, axes, padding)
        new = None if new is None else new.reshape(shape)[tuple(map(slice, kept.shape))]
        return self.coder.encode_again(kept, axes, padding, new, fill)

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


class _BoundedCodec(PcaCodec, ArrayBytesCodecPartialEncodeMixin):
    """When it is an array's only codec, zarr tells it which samples are written, and it has more room for those."""

    async def _encode_partial_single(
        self, byte_setter: ByteSetter, chunk_array: NDBuffer, selection: Any, chunk_spec: ArraySpec
    ) -> None:
        new, values = np.zeros(chunk_spec.shape, bool), chunk_array.as_numpy_array()
        new[selection] = True
        chunk = np.full(chunk_spec.shape, chunk_spec.fill_value, chunk_spec.dtype.to_native_dtype())
        stored = None if new.all() else await byte_setter.get(chunk_spec.prototype)
        if stored is not None:
            chunk[...] = (await self._decode_single(stored, chunk_spec)).as_numpy_array()
        place = new[selection]  # an axis that is indexed by a number may have length 1 here, and be missing there
        chunk[selection] = values.reshape(place.shape) if values.size == place.size else values
        is_empty = chunk_spec.prototype.nd_buffer.from_numpy_array(chunk).all_equal(chunk_spec.fill_value)
        if is_empty and not chunk_spec.config.write_empty_chunks:
            return await byte_setter.delete()
        if isinstance(byte_setter, StorePath):
            # Arrays grow along their first axis, so a first write that spans it is likely to be the only one.
            is_first = stored is None and bool(np.atleast_1d(new).all(axis=0).any())
            data = await asyncio.to_thread(self._encode, chunk, chunk_spec.fill_value, new, is_first)
        else:  # a shard may be handing on all that it has decoded, as if it were new
            data = await asyncio.to_thread(self._encode, chunk, chunk_spec.fill_value)
        await byte_setter.set(chunk_spec.prototype.buffer.from_bytes(data))


def _follows_a_filter() -> bool:
    """zarr tells a codec nothing of the others, so ask the pipeline that is calling. Transposing does no harm."""
    callers = (frame.f_locals.get("self") for frame, _ in traceback.walk_stack(inspect.currentframe()))
    pipeline = next((caller for caller in callers if isinstance(caller, CodecPipeline)), None)
    return any(not isinstance(codec, TransposeCodec) for codec in getattr(pipeline, "array_array_codecs", ()))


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
