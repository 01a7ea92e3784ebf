"""Rate-distortion curves: one picture coded at several settings."""

import math
from collections.abc import Iterable, Mapping

from pcacodec.compare.matching import Coded, PeerCoder
from pcacodec.compare.measure import code, score
from pcacodec.compare.peers import Peer
from pcacodec.compare.perceptual import ssimulacra2
from pcacodec.compare.setup import Setup
from pcacodec.encoding.plan import default_step
from pcacodec.files import Picture
from pcacodec.image.curves import RatePoint
from pcacodec.model import Model

# Of the default quality's step. A curve bends sharply where noise begins to be coded, which whole octaves would miss.
STEP_FACTORS = (4, 2.8, 2, 1.4, 1, 0.7, 0.5)
EYE_QUALITIES = (45, 60, 72, 82, 90)
CLASSIC_BPP = (0.25, 0.5, 1, 2)


def our_curve(picture: Picture, model: Model, setup: Setup, steps: Iterable[float] = ()) -> list[RatePoint]:
    options = picture.encode_options()
    rates: list[Mapping[str, float]] = [{"bpp": bpp} for bpp in CLASSIC_BPP]
    if setup.for_eye:
        rates = [{"quality": quality} for quality in EYE_QUALITIES]
    elif model.coder != "classic":
        usual = default_step(picture.samples, axes=picture.axes, alpha=options["alpha"], nodata=picture.nodata) or 1
        rates = [{"step": step} for step in steps or [usual * factor for factor in STEP_FACTORS]]
    return [_point(picture, code(picture, model, setup, rate), setup.peak, setup.for_eye) for rate in rates]


def peer_curve(picture: Picture, peer: Peer, peak: float | None = None, for_eye: bool = False) -> list[RatePoint]:
    coder = PeerCoder(peer, picture)
    return [_point(picture, coder.at_level(level), peak, for_eye) for level in coder.curve]


def _point(picture: Picture, coded: Coded, peak: float | None, for_eye: bool) -> RatePoint:
    found = score(picture, coded.pages, peak).psnr
    if for_eye and found is not None:
        found = ssimulacra2(picture, coded.pages)
    return RatePoint(8 * coded.size / math.prod(coded.pages.shape[:3]), math.inf if found is None else found)
