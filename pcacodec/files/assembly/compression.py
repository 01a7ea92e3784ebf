"""Compressing a TIFF's segments afresh."""

import struct
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from pcacodec.files.assembly.packing import MIRRORED, Packing

# The numbers are those of TIFF's Compression and Predictor tags.
HUFFMAN, FAX_3, FAX_4, LZW, DEFLATE, PACKBITS, OLD_DEFLATE, LZMA, ZSTD = 2, 3, 4, 5, 8, 32773, 32946, 34925, 50000
FAXES = (HUFFMAN, FAX_3, FAX_4)
SCHEMES = (*FAXES, LZW, DEFLATE, PACKBITS, OLD_DEFLATE, LZMA, ZSTD)
NO_PREDICTOR, DIFFERENCES, FLOAT_DIFFERENCES = 1, 2, 3
_STRIP_OFFSETS, _STRIP_BYTE_COUNTS = 273, 279

Compressor = Callable[[np.ndarray], bytes | bytearray | memoryview]  # takes (rows, bytes)


class Compression(NamedTuple):
    scheme: int
    predictor: int = NO_PREDICTOR

    def suits(self, packing: Packing, dtype: np.dtype, samples: int) -> bool:
        if self.scheme in FAXES and (packing.bits, samples) != (1, 1):
            return False
        kinds = {NO_PREDICTOR: dtype.kind, DIFFERENCES: "iuf", FLOAT_DIFFERENCES: "f"}.get(self.predictor, "")
        return self.scheme in SCHEMES and dtype.kind in kinds and (self.predictor == NO_PREDICTOR or not packing.bits)

    def attempts(self, pixels: np.ndarray, packing: Packing, hasty: bool = False) -> Iterator[bytes]:
        """A (rows, columns, samples) segment as the usual compressor gives it, and then as others do."""
        rows = self._predicted(pixels, packing._replace(low_bit_first=0))
        for compress in self._compressors(pixels.shape[1], hasty):
            data = compress(rows)
            yield MIRRORED[np.frombuffer(data, np.uint8)].tobytes() if packing.low_bit_first else bytes(data)

    def _predicted(self, pixels: np.ndarray, packing: Packing) -> np.ndarray:
        import imagecodecs

        if self.predictor == NO_PREDICTOR:
            return packing.pack(pixels)
        native = np.ascontiguousarray(pixels, pixels.dtype.name)
        if self.predictor == FLOAT_DIFFERENCES:
            return imagecodecs.floatpred_encode(native, axis=-2).reshape(len(pixels), -1).view(np.uint8)
        bits = native.view(f"u{native.itemsize}")
        differences = bits.copy()
        differences[:, 1:] -= bits[:, :-1]
        return packing.pack(differences)

    def _compressors(self, width: int, hasty: bool) -> list[Compressor]:
        import zlib

        import imagecodecs

        def at(compress: Callable[..., bytes | bytearray | memoryview], *levels: int) -> list[Compressor]:
            return [partial(compress, level=level) for level in ((0,) if hasty else levels)]

        if self.scheme in FAXES:
            return [lambda rows: _by_libtiff(np.unpackbits(rows, axis=1, count=width).view(bool), self.scheme)]
        if self.scheme == LZW:  # most sources were written by libtiff, and so fit their place again
            return [lambda rows: imagecodecs.lzw_encode(rows.tobytes()), partial(_by_libtiff, scheme=LZW)]
        if self.scheme == PACKBITS:
            return [partial(imagecodecs.packbits_encode, axis=-1), partial(_by_libtiff, scheme=PACKBITS)]
        if self.scheme == LZMA:
            return at(imagecodecs.lzma_encode, 3, 6)
        if self.scheme == ZSTD:
            return at(imagecodecs.zstd_encode, 9, 3, 15, 19)
        return at(imagecodecs.deflate_encode, 6) + at(zlib.compress, 6, 9) + at(imagecodecs.deflate_encode, 10)


def _by_libtiff(rows: np.ndarray, scheme: int) -> bytes:
    """imagecodecs reaches libtiff's compressors only through a whole file, here of one strip."""
    import imagecodecs

    tiff = imagecodecs.tiff_encode(
        rows, compression=scheme, rowsperstrip=len(rows), photometric=0, byteorder="<", bigtiff=False
    )
    (start,) = struct.unpack_from("<I", tiff, 4)
    (count,) = struct.unpack_from("<H", tiff, start)
    values = dict(struct.iter_unpack("<H6xI", tiff[start + 2 : start + 2 + 12 * count]))
    return bytes(tiff[values[_STRIP_OFFSETS] :][: values[_STRIP_BYTE_COUNTS]])
