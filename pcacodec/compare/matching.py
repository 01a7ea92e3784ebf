"""Running a peer on a whole picture: at one level, or at the size that pcacodec reached."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pcacodec.compare.peers import Peer
from pcacodec.errors import PcaCodecError, describe_error
from pcacodec.files import Picture

CLOSE_ENOUGH = 0.005  # of the size that is sought


class UnsuitedError(PcaCodecError):
    """A peer cannot hold a picture as it is."""


class Coded(NamedTuple):
    size: int
    pages: np.ndarray  # what came back, as (pages, height, width, channels)
    setting: str


class PeerCoder:
    """One peer on one picture. Pages go into a file each, and so do channels that the peer cannot hold together."""

    def __init__(self, peer: Peer, picture: Picture, lossless: bool = False) -> None:
        pages = picture.pages
        if reason := _refusal(peer, picture, lossless):
            raise UnsuitedError(reason)
        self.peer, self.lossless, self.dtype = peer, lossless, pages.dtype.newbyteorder("=")
        self.together = peer.holds_together(pages.shape[3], picture.alpha, lossless)
        self.offset = int(pages.min()) if pages.dtype.kind == "i" else 0  # signed samples move up, at no charge
        if pages.dtype.kind == "f":
            self.samples, self.top = pages.astype(self.dtype), 1
        else:
            self.samples = pages.astype(f"u{pages.itemsize}")
            self.samples += np.array(-self.offset).astype(self.samples.dtype)  # both steps wrap, and so cancel
            self.top = max(1, int(self.samples.max()))
        self.parts = [np.ascontiguousarray(part) for part in self._parts(self.samples)]

    @property
    def curve(self) -> list[float]:
        """Levels that span the useful qualities for this picture's type."""
        return [*self.peer.curve, *(self.peer.deep_curve if self.dtype.itemsize > 1 else ())]

    def encode(self, level: float = 0) -> list[bytes]:
        try:
            if self.lossless:
                return [self.peer.encode_lossless(part) for part in self.parts]
            return [self.peer.encode(part, level, self.top) for part in self.parts]
        except (RuntimeError, ValueError, OSError) as error:
            raise UnsuitedError(f"its library failed: {describe_error(error)}") from error

    def decode(self, files: list[bytes]) -> np.ndarray:
        samples = np.empty(self.samples.shape, self.samples.dtype)
        for part, data in zip(self._parts(samples), files, strict=True):
            _fill(part, self.peer.decode(data, part, None if self.lossless else self.top))
        if self.dtype.kind != "i":
            return samples.astype(self.dtype, copy=False)
        return np.minimum(samples.astype(np.int32) + self.offset, np.iinfo(self.dtype).max).astype(self.dtype)

    def at_level(self, level: float = 0, files: list[bytes] | None = None) -> Coded:
        files = files or self.encode(level)
        setting = "lossless" if self.lossless else f"{self.peer.knob} {level:g}"
        return Coded(sum(map(len, files)), self.decode(files), setting + ("" if self.together else ", band by band"))

    def at_size(self, target: int) -> Coded:
        """The level whose size is nearest to `target`."""
        levels = self.peer.levels_for(self.dtype)
        misses: dict[int, float] = {}  # log(size / target) for each place in `levels` that was tried
        low, high, place = -1, len(levels), len(levels) // 2
        while high - low > 1:
            files = self.encode(levels[place])
            misses[place] = math.log(sum(map(len, files)) / target)
            if abs(misses[place]) <= min(map(abs, misses.values())):
                best = levels[place], files
            if abs(misses[place]) < CLOSE_ENOUGH:
                break
            low, high = (place, high) if misses[place] < 0 else (low, place)
            place = _next_place(misses, low, high)
        return self.at_level(*best)

    def _parts(self, pages: np.ndarray) -> Iterator[np.ndarray]:
        for page in pages:
            yield from [page] if self.together and page.shape[2] > 1 else np.moveaxis(page, 2, 0)


def _next_place(misses: dict[int, float], low: int, high: int) -> int:
    """Where the line through the last two tries meets the target, or else the middle of what is left."""
    if 2 <= len(misses) <= 6:  # a line that has not found it by then is creeping
        (first, first_miss), (last, last_miss) = list(misses.items())[-2:]
        if (slope := (last_miss - first_miss) / (last - first)) > 0:
            return min(max(round(last - last_miss / slope), low + 1), high - 1)
    return (low + high) // 2


def _fill(part: np.ndarray, decoded: np.ndarray) -> None:
    """Undo what the photo formats do to channels: grey becomes RGB, and an opaque alpha is left out."""
    part, decoded = np.atleast_3d(part), np.atleast_3d(decoded)
    if decoded.shape[2] == part.shape[2]:
        part[...] = decoded
        return
    colours = 1 if part.shape[2] < 3 else 3
    part[..., :colours] = decoded[..., 1:2] if colours == 1 and decoded.shape[2] >= 3 else decoded[..., :colours]
    part[..., colours:] = decoded[..., -1:] if decoded.shape[2] in (2, 4) else 255


def _refusal(peer: Peer, picture: Picture, lossless: bool) -> str | None:
    _, height, width, channels = picture.pages.shape
    dtype = picture.samples.dtype
    if dtype.name not in peer.types:
        return f"its encoder cannot hold {dtype.name} samples"
    if dtype.kind == "f" and not lossless:
        return "it is run on floats only when lossless"
    if picture.alpha and not peer.takes_alpha:
        return "it cannot hold alpha"
    if picture.alpha and not (lossless or peer.keeps_hidden or picture.pages[..., -1].all()):
        return "its lossy mode cannot hold the colour under transparent pixels"
    if channels - picture.alpha not in (1, 3) and not peer.takes_bands:
        return f"its encoder cannot hold {channels} bands"
    if max(height, width) > peer.largest_side:
        return f"it cannot hold a side of over {peer.largest_side} pixels"
    if lossless and not peer.has_lossless:
        return "it has no lossless mode"
    return None
