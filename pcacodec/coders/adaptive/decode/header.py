"""The bits that open a tile: its channel masks, and how each plane is scaled and filtered."""

import functools
import itertools
from typing import NamedTuple

import numpy as np

from pcacodec.coders.adaptive.model.layout import FINEST
from pcacodec.errors import DamagedFileError

MAX_REFLECTIONS = 64
RESTORED_PLANES = 3
FULL_STRENGTH, MAX_STRENGTH = 8, 15  # of the restoring filter: as it was trained, and the most that four bits hold
TERMS = 12  # that each plane gives to retouching
WEIGHT_BITS, MAX_WEIGHT = range(4, 11), 1023  # of retouching: after the point, and as an integer


class Retouch(NamedTuple):
    bits: int
    weights: tuple[tuple[int, ...], ...]  # for each of the first planes, of all their terms


class Rotation(NamedTuple):
    """Channel masks: the model's or the channels themselves, turned by reflections."""

    from_model: bool = False
    bits: int = 0  # of a reflection's components, after the point
    reflections: tuple[tuple[int, ...], ...] = ()  # the i-th has a component for each channel after the i-th


UNTURNED = Rotation()


class TileHeader(NamedTuple):
    rotation: Rotation
    precisions: tuple[int, ...]
    offsets: tuple[int, ...]  # removed from each plane, in fours of quanta
    strengths: tuple[int, ...] = ()  # of the restoring filter on the first planes, in eighths; empty without it
    retouch: Retouch | None = None

    @functools.lru_cache(64)  # noqa: B019 (it keeps only small tuples alive)
    def scales(self) -> np.ndarray:
        """The precisions and the offsets, as kernels take them. The caller must not change them."""
        return np.array((self.precisions, self.offsets), np.int64)

    def restored(self) -> "TileHeader":
        """With the restoring filter as it was trained."""
        return self._replace(strengths=(FULL_STRENGTH,) * min(len(self.offsets), RESTORED_PLANES))


class _Writer:
    def __init__(self) -> None:
        self.written, self._pending, self._count = bytearray(), 0, 0

    def bits(self, value: int, count: int) -> None:
        pending, count = self._pending << count | value, self._count + count
        while count >= 8:
            count -= 8
            self.written.append(pending >> count & 255)
        self._pending, self._count = pending & 127, count

    def number(self, value: int) -> None:
        self.bits(value + 1, 2 * (value + 1).bit_length() - 1)


class _Reader:
    def __init__(self, payload: bytes) -> None:
        self._payload, self._pending, self._count, self.taken = payload, 0, 0, 0

    def bits(self, count: int) -> int:
        while self._count < count:
            if self.taken == len(self._payload):
                raise DamagedFileError("a tile's header is cut short")
            self._pending, self._count = self._pending << 8 | self._payload[self.taken], self._count + 8
            self.taken += 1
        self._count -= count
        value, self._pending = divmod(self._pending, 1 << self._count)
        return value

    def number(self, largest: int) -> int:
        zeros = 0
        while not self.bits(1) and zeros < 32:
            zeros += 1
        if (value := (1 << zeros) + self.bits(zeros) - 1) > largest:
            raise DamagedFileError("a tile's header is invalid")
        return value


def _folded(value: int) -> int:
    """0, 1, -1, 2, ... as 0, 1, 2, 3, ..."""
    return 2 * abs(value) - (value > 0)


def _unfolded(code: int) -> int:
    return (code + 1) // 2 if code & 1 else -code // 2


def weight_length(weight: int) -> int:
    """In bits."""
    return 2 * (_folded(weight) + 1).bit_length() - 1


@functools.lru_cache(64)  # the small tiles of a collection share a few
def write_header(header: TileHeader, may_retouch: bool = False) -> bytes:
    out, rotation = _Writer(), header.rotation
    if len(header.offsets) > 1:
        out.bits(rotation.from_model, 1)
        out.number(len(rotation.reflections))
    if rotation.reflections:
        out.bits(rotation.bits, 4)
    for reflection in rotation.reflections:
        for component in reflection:
            out.bits(component + (1 << rotation.bits), rotation.bits + 1)
    for precision, offset in zip(header.precisions, header.offsets, strict=True):
        out.number(FINEST - precision)
        out.number(_folded(offset))
    out.bits(bool(header.strengths), 1)
    for strength in header.strengths:
        out.bits(strength, 4)
    if may_retouch and header.strengths:
        out.bits(WEIGHT_BITS.index(header.retouch.bits) + 1 if header.retouch else 0, 3)
        for weight in itertools.chain(*header.retouch.weights) if header.retouch else ():
            out.number(_folded(weight))
    out.bits(0, 7)  # which fills the last byte, and no more
    return bytes(out.written)


def read_header(payload: bytes, channels: int, may_retouch: bool = False) -> tuple[TileHeader, int]:
    """The header and its length in bytes."""
    source, rotation = _Reader(payload), UNTURNED
    if channels > 1:
        from_model, count = bool(source.bits(1)), source.number(min(channels - 1, MAX_REFLECTIONS))
        bits = source.bits(4) if count else 0
        reflections = (tuple(source.bits(bits + 1) - (1 << bits) for _ in range(i + 1, channels)) for i in range(count))
        rotation = Rotation(from_model, bits, tuple(reflections))
    precisions, offsets = [], []
    for _ in range(channels):
        precisions.append(FINEST - source.number(FINEST))
        offsets.append(_unfolded(source.number(1 << 23)))
    strengths = [source.bits(4) for _ in range(min(channels, RESTORED_PLANES))] if source.bits(1) else []
    retouch = _read_retouch(source, len(strengths)) if may_retouch and strengths else None
    return TileHeader(rotation, tuple(precisions), tuple(offsets), tuple(strengths), retouch), source.taken


def _read_retouch(source: _Reader, planes: int) -> Retouch | None:
    if not (code := source.bits(3)):
        return None
    weights = (tuple(_unfolded(source.number(2 * MAX_WEIGHT)) for _ in range(planes * TERMS)) for _ in range(planes))
    return Retouch(WEIGHT_BITS[code - 1], tuple(weights))
