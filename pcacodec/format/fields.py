"""The fields that a .pca file is made of: numbers, chunks and sample values."""

import zlib
from mmap import mmap

import numpy as np

from pcacodec.coders import dictionary
from pcacodec.errors import DamagedFileError

Data = bytes | mmap  # slicing either gives bytes
LONGEST_NUMBER = 9  # bytes
_BYTES = {value: bytes([value]) for value in range(128)}
_PROBES, _PROBE_BYTES = 8, 1 << 13


def damaged(reason: str) -> DamagedFileError:
    return DamagedFileError(f"the file is damaged: {reason}")


def number(value: int) -> bytes:
    """Seven bits to a byte, the lowest first. The top bit says that more follow."""
    if value < 128:
        return _BYTES[value]
    digits = bytearray()
    while value > 127:
        digits.append(value & 127 | 128)
        value >>= 7
    digits.append(value)
    return bytes(digits)


def chunk(data: bytes) -> bytes:
    return number(len(data)) + data


def little_endian(values: object, dtype: np.dtype) -> bytes:
    return np.asarray(values, dtype.newbyteorder("<")).tobytes()


def pack(data: bytes, effort: str = "default") -> bytes:
    """The data through the dictionary coder if that is shorter, else as it is: the length tells which."""
    return min(data, dictionary.pack(data, effort), key=len) if len(data) > 16 else data


def pack_unless_dense(data: bytes, effort: str) -> bytes:
    """As `pack`, after a trial on a few stretches: the dictionary coder is slowest on what is compressed already."""
    if len(data) > _PROBES * _PROBE_BYTES:
        probe = b"".join(data[start : start + _PROBE_BYTES] for start in range(0, len(data), len(data) // _PROBES))
        if len(zlib.compress(probe, 1)) >= 0.99 * len(probe):
            return data
    return pack(data, effort)


def unpack(payload: bytes, size: int) -> bytes:
    return payload if len(payload) == size else dictionary.unpack(payload, size)


class Reader:
    """Reads fields in order, and never past `end`."""

    __slots__ = ("data", "end", "position")

    def __init__(self, data: Data, position: int = 0, end: int | None = None) -> None:
        self.data, self.position, self.end = data, position, len(data) if end is None else end

    def skip(self, count: int) -> slice:
        start = self.position
        self.position += count
        if self.position > self.end:
            raise damaged("it is cut short")
        return slice(start, self.position)

    def take(self, count: int) -> bytes:
        return self.data[self.skip(count)]

    def byte(self) -> int:
        position = self.position
        if position >= self.end:
            raise damaged("it is cut short")
        self.position = position + 1
        return self.data[position]

    def number(self) -> int:
        value = shift = 0
        while (digit := self.byte()) > 127:
            value |= (digit & 127) << shift
            shift += 7
            if shift == 7 * LONGEST_NUMBER:
                raise damaged("a number is too long")
        return value | digit << shift

    def chunk(self) -> bytes:
        return self.take(self.number())

    def value(self, dtype: np.dtype) -> int | float:
        return np.frombuffer(self.take(dtype.itemsize), dtype.newbyteorder("<")).item()

    def rest(self) -> bytes:
        start, self.position = self.position, self.end
        return self.data[start : self.end]
