"""How a row of pixels is written as bytes."""

from typing import NamedTuple

import numpy as np

from pcacodec.format.fields import Reader, damaged, number


class Packing(NamedTuple):
    big_endian: int = 0
    bits: int = 0  # of each sample, highest first, if fewer than its type has. A row starts on a byte.
    spare_ones: int = 0  # the bits after a row's last sample, which are zeros otherwise
    low_bit_first: int = 0  # each byte is mirrored
    maxval: int = 0  # lossy samples may overshoot the largest value that the file allows
    below_maxval: int = 0  # they are cut to one less, as that value stands for nodata
    reversed_colours: int = 0  # blue, green, red, then any others
    filler: int = 0  # one more than a byte that follows each pixel
    signed: int = 0  # unsigned samples are stored with their top bit flipped
    whole_parts: int = 0  # complex samples are stored as pairs of integers of half the size

    def to_bytes(self) -> bytes:
        given = sum(bool(value) << place for place, value in enumerate(self))
        return number(given) + b"".join(number(value) for value in self if value)

    @classmethod
    def parse(cls, reader: Reader, dtype: np.dtype) -> "Packing":
        given = reader.number()
        packing = cls(*(reader.number() if given >> place & 1 else 0 for place in range(len(cls._fields))))
        if given >> len(cls._fields) or not packing.suits(dtype):
            raise damaged("its recipe packs samples in a way that their type does not allow")
        return packing

    def suits(self, dtype: np.dtype) -> bool:
        unsigned = 8 * dtype.itemsize * (dtype.kind == "u")
        return (
            (not self.bits or self.bits < min(unsigned, 32) or (self.bits == 1 and dtype.kind == "b"))
            and max(self.spare_ones, self.filler - 1) < 256
            and self.below_maxval <= self.maxval < 1 << unsigned
            and (not self.filler or (unsigned == 8 and not self.bits))
            and (not self.signed or unsigned > 0)
            and (not self.whole_parts or dtype.kind == "c")
        )

    def row_bytes(self, pixels: int, samples: int, dtype: np.dtype) -> int:
        if self.bits:
            return -(-pixels * samples * self.bits // 8)
        return pixels * (samples + bool(self.filler)) * dtype.itemsize // (2 if self.whole_parts else 1)

    def limited(self, pixels: np.ndarray) -> np.ndarray:
        if not self.maxval or pixels.max() <= self.maxval:
            return pixels
        return np.where(pixels > self.maxval, self.maxval - self.below_maxval, pixels)

    def pack(self, pixels: np.ndarray) -> np.ndarray:
        """(..., pixels, samples) to contiguous (..., bytes)."""
        rows = pixels.shape[:-2]
        if self.reversed_colours:
            pixels = _swap_colours(pixels)
        if self.filler:
            pixels = np.concatenate([pixels, np.full_like(pixels[..., :1], self.filler - 1)], axis=-1)
        if self.signed:
            pixels = pixels ^ _top_bit(pixels.dtype)
        if self.whole_parts:
            limits = np.iinfo(f"i{pixels.itemsize // 4}")
            parts = np.stack([pixels.real, pixels.imag], axis=-1)
            pixels = np.nan_to_num(parts).round().clip(limits.min, limits.max).astype(limits.dtype)
        if self.bits:
            data = self._pack_bits(pixels.reshape(-1, pixels.shape[-2] * pixels.shape[-1]))
        else:
            data = np.ascontiguousarray(pixels, self._ordered(pixels.dtype)).reshape(-1).view(np.uint8)
        return (MIRRORED[data] if self.low_bit_first else data).reshape(*rows, -1)

    def unpack(self, data: np.ndarray, pixels: int, samples: int, dtype: np.dtype) -> np.ndarray:
        """Contiguous (..., bytes) to (..., pixels, samples)."""
        rows = data.shape[:-1]
        if self.low_bit_first:
            data = MIRRORED[data]
        if self.bits:
            values = self._unpack_bits(data, pixels * samples, dtype)
        elif self.whole_parts:
            parts = data.view(self._ordered(np.dtype(f"i{dtype.itemsize // 4}")))
            values = parts.astype(f"f{dtype.itemsize // 2}").view(dtype)
        else:  # a bool of 2 would come back as 1, which the proof must be able to see
            values = data != 0 if dtype.kind == "b" else data.view(self._ordered(dtype))
        values = values.reshape(*rows, pixels, -1)[..., :samples]
        if self.signed:
            values = values ^ _top_bit(dtype)
        return _swap_colours(values) if self.reversed_colours else values

    def _ordered(self, dtype: np.dtype) -> np.dtype:
        return dtype.newbyteorder(">" if self.big_endian else "<")

    def _pack_bits(self, rows: np.ndarray) -> np.ndarray:
        if self.bits == 1:
            data = np.packbits(np.ascontiguousarray(rows), axis=1)
        else:
            import imagecodecs

            values = np.ascontiguousarray(rows, rows.dtype.name).ravel()
            packed = imagecodecs.packints_encode(values, self.bits, runlen=rows.shape[1])
            data = np.frombuffer(bytearray(packed), np.uint8).reshape(len(rows), -1)
        data[:, -1] |= self.spare_ones & (1 << -rows.shape[1] * self.bits % 8) - 1
        return data

    def _unpack_bits(self, data: np.ndarray, count: int, dtype: np.dtype) -> np.ndarray:
        if self.bits == 1:
            return np.unpackbits(data, axis=-1, count=count).view(dtype)
        import imagecodecs

        return imagecodecs.packints_decode(data.tobytes(), dtype, self.bits, runlen=count)


MIRRORED = np.packbits(np.unpackbits(np.arange(256, dtype=np.uint8)), bitorder="little")


def _swap_colours(pixels: np.ndarray) -> np.ndarray:
    return np.concatenate([pixels[..., 2::-1], pixels[..., 3:]], axis=-1)


def _top_bit(dtype: np.dtype) -> int:
    return int(1 << 8 * dtype.itemsize - 1)
