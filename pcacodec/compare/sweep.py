"""Rate-distortion curves: one picture coded at several settings."""

import math
from collections.abc import Iterable, Mapping

from pcacodec.compare.matching import Coded, PeerCoder
from pcacodec.compare.measure import code, score
from pcacodec.compare.peers import Peer
from pcacodec.compare.setup import Setup
from pcacodec.encoding.plan import default_step
from pcacodec.files import Picture
from pcacodec.image.curves import RatePoint
from pcacodec.model import Model

STEP_FACTORS = (4, 2, 1, 0.5)  # of the default quality's step
CLASSIC_BPP = (0.25, 0.5, 1, 2)


def our_curve(picture: Picture, model: Model, setup: Setup, steps: Iterable[float] = ()) -> list[RatePoint]:
    options = picture.encode_options()
    rates: list[Mapping[str, float]] = [{"bpp": bpp} for bpp in CLASSIC_BPP]
    if model.coder != "classic":
        usual = default_step(picture.samples, axes=picture.axes, alpha=options["alpha"], nodata=picture.nodata) or 1
        rates = [{"step": step} for step in steps or [usual * factor for factor in STEP_FACTORS]]
    return [_point(picture, code(picture, model, setup, rate), setup.peak) for rate in rates]


def peer_curve(picture: Picture, peer: Peer, peak: float | None = None) -> list[RatePoint]:
    coder = PeerCoder(peer, picture)
    return [_point(picture, coder.at_level(level), peak) for level in coder.curve]


def _point(picture: Picture, coded: Coded, peak: float | None) -> RatePoint:
    psnr = score(picture, coded.pages, peak).psnr
    return RatePoint(8 * coded.size / math.prod(coded.pages.shape[:3]), math.inf if psnr is None else psnr)
