"""Whether a tile leans on a guide. A trial codes it both ways, and the verdict stands for the next pages."""

import math
from collections.abc import Callable

import numpy as np

from pcacodec.coders import Coder
from pcacodec.encoding.layers.tile import Candidate
from pcacodec.image import metrics
from pcacodec.layers.guide import NO_GUIDE, Guide, GuideSource
from pcacodec.layers.layer import STEP_UNIT, step_of

Pictures = dict[GuideSource, np.ndarray]  # a tile's part of each guide from outside its array
LayerCoder = Callable[[Guide, bool], Candidate]  # with a guide, and whether to reconstruct

_GUIDE_BYTES = 4  # the most that naming a guide adds to a layer, or its model to a file
_LEAST_PAGE_GAIN = 0.01  # a page that leans on another is slower to reach, and shares its damage
_LEAST_CHANGE_GAIN = 0.04  # by less, the wide coder outdoes the exact one on some pages and not on the next
_COMPARED_SAMPLES, _LEAST_CORRELATION = 1 << 14, 0.1
# A page so like the unguided one before, and so much smaller than it, has won without being coded alone.
_PLAIN_CORRELATION, _PLAIN_SHARE = 0.8, 0.85
_PAUSE = 7  # pages from a trial that the page before lost to the next
_SURPRISE = (
    1.2  # a guided tile that outgrows both the one before and the last unguided one by this factor may show a new scene
)
_BLANK_BYTES = 32  # a tile so small says nothing of those that follow
_ERROR_A_BYTE = 0.85  # in squared steps: the adaptive coder's own rate of exchange


def _cost(samples: np.ndarray, candidate: Candidate) -> float:
    """In bytes. At a step, the error counts as the bytes that would remove it."""
    layer = candidate.layer
    size = layer.size + _GUIDE_BYTES * bool(layer.guide)
    if not _is_at_step(candidate):
        return size
    assert candidate.decoded is not None
    step = step_of(layer.parameter) / STEP_UNIT * layer.mapping.scale
    return size + metrics.error(samples, candidate.decoded).squares / step / step / _ERROR_A_BYTE


def saving(samples: np.ndarray, alone: Candidate, guided: Candidate) -> float:
    """The bytes that a guide saves, or would at the same error, whichever is less. Both are reconstructed."""
    plain = alone.layer.size - guided.layer.size - _GUIDE_BYTES
    if _is_at_step(alone) and _is_at_step(guided):
        return min(plain, _cost(samples, alone) - _cost(samples, guided))
    return plain


def resembles(samples: np.ndarray, guide: np.ndarray, correlation: float = _LEAST_CORRELATION) -> bool:
    """Whether they correlate at all. If not, a trial is wasted, or is won by chance."""
    stride = math.ceil(math.sqrt(samples.size / _COMPARED_SAMPLES))
    with np.errstate(all="ignore"):
        own, other = (one[::stride, ::stride].astype(np.float64).ravel() for one in (samples, guide))
        if samples.dtype.kind == "f":
            is_finite = np.isfinite(own + other)
            own, other = own[is_finite], other[is_finite]
        own, other = (values - values.sum() / len(values) for values in (own, other))
        return bool(own @ other > correlation * np.sqrt(own @ own) * np.sqrt(other @ other))


def _is_at_step(candidate: Candidate) -> bool:
    return candidate.layer.coder == Coder.ADAPTIVE


class Chain:
    """The tiles at one place in a group's pages, coded in turn."""

    def __init__(self, trusted: GuideSource) -> None:
        """A `trusted` guide needs no trial, as long as it resembles the tile."""
        self.source = trusted  # what the last tile was coded with
        self._before: np.ndarray | None = None  # that tile as it decodes, if the next may want it
        self._alone_bytes = 0  # of the last trial's tile, without a guide
        self._last_bytes = self._pause = 0

    def choose(
        self, samples: np.ndarray, pictures: Pictures, coder: LayerCoder, reconstruct: bool, has_next: bool
    ) -> Candidate:
        """Code the next tile with the last one's guide or, if that verdict may not hold, with the best."""
        guides, known = self._guides(pictures), None
        if self.source == GuideSource.FILE and resembles(samples, pictures[self.source]):
            return coder(guides[self.source], reconstruct)
        if not (self._pause or self.source or pictures) and self._before is not None:
            if resembles(samples, self._before, _PLAIN_CORRELATION):
                known = coder(guides[GuideSource.PAGE], True)
            if known and known.layer.guide and known.layer.size + _GUIDE_BYTES < _PLAIN_SHARE * self._last_bytes:
                self.source, self._alone_bytes = GuideSource.PAGE, self._last_bytes
                return self._remember(samples, known, has_next)
            return self._remember(samples, self._try(samples, guides, coder, known), has_next and not self._pause)
        if self._pause or self.source == GuideSource.PAGE:
            self._pause = max(self._pause - 1, 0)
            known = coder(guides[self.source], reconstruct or not self._pause or bool(self.source))
        if known is None or (self.source and known.layer.size > _SURPRISE * max(self._alone_bytes, self._last_bytes)):
            known = self._try(samples, guides, coder, known)
        return self._remember(samples, known, has_next and not self._pause)

    def follow(
        self,
        source: GuideSource,
        samples: np.ndarray,
        pictures: Pictures,
        coder: LayerCoder,
        reconstruct: bool,
        is_wanted: bool,
    ) -> Candidate:
        """Code the next tile as an earlier pass chose to. `is_wanted` says that the one after leans on it."""
        self.source = source
        return self._remember(samples, coder(self._guides(pictures)[source], reconstruct or is_wanted), is_wanted)

    def _guides(self, pictures: Pictures) -> list[Guide]:
        return [
            Guide(source, self._before if source == GuideSource.PAGE else pictures.get(source))
            for source in GuideSource
        ]

    def _remember(self, samples: np.ndarray, coded: Candidate, is_wanted: bool) -> Candidate:
        self._last_bytes = coded.layer.size
        self._before = None if not is_wanted else samples.copy() if coded.decoded is None else coded.decoded
        return coded

    def _try(self, samples: np.ndarray, guides: list[Guide], coder: LayerCoder, known: Candidate | None) -> Candidate:
        has_won_before = self.source == GuideSource.PAGE  # then one bad page says little of the next
        best = alone = coder(NO_GUIDE, True)
        most = 0.0
        for guide in guides:
            if guide.samples is None or not resembles(samples, guide.samples):
                continue
            guided = known if known and guide.source == known.layer.guide else coder(guide, True)
            least = _LEAST_PAGE_GAIN * alone.layer.size if guide.source != GuideSource.PICTURE else 0
            if guided.layer.coder == Coder.WIDE != alone.layer.coder:
                least = _LEAST_CHANGE_GAIN * alone.layer.size
            if guided.layer.guide and (gain := saving(samples, alone, guided) - least) > most:
                best, most = guided, gain
        self.source, self._alone_bytes = best.layer.guide, alone.layer.size
        has_lost = self._before is not None and self.source != GuideSource.PAGE and not has_won_before
        self._pause = _PAUSE if has_lost and alone.layer.size > _BLANK_BYTES else 0
        return best
