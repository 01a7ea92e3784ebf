"""Whether a tile leans on a guide. A trial codes it both ways, and the verdict stands for the next pages."""

from collections.abc import Callable

import numpy as np

from pcacodec.coders import Coder
from pcacodec.encoding.tile import Candidate
from pcacodec.image import metrics
from pcacodec.layers.guide import NO_GUIDE, Guide, GuideSource
from pcacodec.layers.layer import STEP_UNIT, step_of

LayerCoder = Callable[[Guide, bool], Candidate]  # with a guide, and whether to reconstruct

_GUIDE_BYTES = 4  # the most that naming a guide adds to a layer, or its model to a file
_LEAST_PAGE_GAIN = 0.01  # a page that leans on another is slower to reach, and shares its damage
_PAUSE = 7  # pages from a trial that the page before lost to the next, so that a group has two
_SURPRISE = 1.15  # a guided tile that outgrows the last unguided one by this factor may show a new scene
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


def _is_at_step(candidate: Candidate) -> bool:
    return candidate.layer.coder == Coder.ADAPTIVE


class Chain:
    """The tiles at one place in a group's pages, coded in turn."""

    def __init__(self) -> None:
        self._before: np.ndarray | None = None  # the last tile as it decodes, if the next may want it
        self._source = GuideSource.NONE  # the last trial's winner...
        self._alone_bytes = 0  # ...and what the tile took without a guide
        self._pause = 0

    def code(
        self, samples: np.ndarray, picture: np.ndarray | None, coder: LayerCoder, reconstruct: bool, is_last: bool
    ) -> Candidate:
        guides = {GuideSource.PAGE: self._before, GuideSource.PICTURE: picture}
        keeps = not is_last and (self._source == GuideSource.PAGE or self._pause <= 1)
        known = None
        if self._pause or self._source == GuideSource.PAGE:
            self._pause = max(self._pause - 1, 0)
            known = coder(Guide(self._source, guides.get(self._source)), reconstruct or keeps or bool(self._source))
        if known is None or (self._source and known.layer.size > _SURPRISE * self._alone_bytes):
            offered = [Guide(source, guide) for source, guide in guides.items() if guide is not None]
            keeps = not is_last
            known = self._try(samples, offered, coder, known) if offered else coder(NO_GUIDE, reconstruct or keeps)
        self._before = None if not keeps else samples.copy() if known.decoded is None else known.decoded
        return known

    def _try(self, samples: np.ndarray, guides: list[Guide], coder: LayerCoder, known: Candidate | None) -> Candidate:
        best = alone = coder(NO_GUIDE, True)
        most = 0.0
        for guide in guides:
            guided = known if known and guide.source == self._source else coder(guide, True)
            least = _LEAST_PAGE_GAIN * alone.layer.size if guide.source == GuideSource.PAGE else 0
            if guided.layer.guide and (gain := saving(samples, alone, guided) - least) > most:
                best, most = guided, gain
        self._source, self._alone_bytes = best.layer.guide, alone.layer.size
        has_lost = self._before is not None and self._source != GuideSource.PAGE
        self._pause = _PAUSE if has_lost and alone.layer.size > _BLANK_BYTES else 0
        return best
