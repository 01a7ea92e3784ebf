"""Rate-distortion curves of each effort, and their BD-rates against other codecs, from real files and decoded pixels.

python benchmarks/rate_distortion.py kodak/ --cache peers.json --plot docs/rate-distortion.svg
python benchmarks/rate_distortion.py tiles/test --train tiles/train --pooled --efforts best --peers jpeg2000
"""

import argparse
import json
import sys
from pathlib import Path

import numpy as np
from inputs import SAMPLES, load

import pcacodec
from pcacodec.compare.chart import rate_distortion
from pcacodec.compare.matching import UnsuitedError
from pcacodec.compare.peers import PEERS, Avif, Peer
from pcacodec.compare.setup import Setup
from pcacodec.compare.sweep import our_curve, peer_curve
from pcacodec.compare.text_tables import Table, as_text
from pcacodec.encoding.options import EFFORTS
from pcacodec.encoding.plan import default_step
from pcacodec.files import Picture
from pcacodec.image import metrics
from pcacodec.image.curves import Curve, RatePoint, bd_rate, cost_ratio, mean_curve, pooled_psnr
from pcacodec.model import builtin_model, fingerprint

RIVALS: dict[str, tuple[str, Peer]] = {
    "avif6": ("AVIF speed 6", Avif(6)),
    "avif2": ("AVIF speed 2", Avif(2)),
    **{name: (PEERS[name].title, PEERS[name]) for name in ("webp", "jpeg", "jpeg2000", "jxl")},
}
STEP_FACTORS = (5, 3, 1.9, 1.2, 0.75, 0.45)  # of the median default step
PUBLISHED_RANGE = (32, 42)  # dB


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("paths", nargs="*", type=Path, default=[SAMPLES / "test"], help="images or folders")
    parser.add_argument("--efforts", nargs="+", choices=EFFORTS, default=EFFORTS[::-1])
    parser.add_argument("--peers", nargs="*", choices=RIVALS, default=list(RIVALS))
    parser.add_argument("--steps", nargs="+", type=float, help="our steps (default: six around the default quality's)")
    parser.add_argument("--train", type=Path, metavar="FOLDER", help="train on this folder first")
    parser.add_argument("--model", type=Path, help="use this model")
    parser.add_argument("--pooled", action="store_true", help="one curve from the summed bytes and squared errors")
    parser.add_argument("--stacks", action="store_true", help="each file is a stack of images along its first axis")
    parser.add_argument("--limit", type=int, metavar="N", help="use only the first N images")
    parser.add_argument("--cache", type=Path, metavar="JSON", help="keep the peers' results here between runs")
    parser.add_argument("--published", type=Path, metavar="JSON", help='mean curves: {name: {"bpp": [], "psnr": []}}')
    parser.add_argument("--curves", nargs="+", default=["VTM"], metavar="NAME", help="which of those (default: VTM)")
    parser.add_argument("--plot", type=Path, metavar="SVG")
    return parser.parse_args()


def peer_curves(peer: Peer, pictures: list[Picture], peak: float, path: Path | None) -> list[Curve]:
    cache = json.loads(path.read_text()) if path and path.exists() else {}
    known = cache.setdefault(f"{peer.title}; {peer.tuning}; {peer.curve} {peer.deep_curve}; peak {peak:g}", {})
    keys = [f"{fingerprint(picture.samples):016x}" for picture in pictures]
    try:
        for key, picture in zip(keys, pictures, strict=True):
            if key not in known:
                known[key] = peer_curve(picture, peer, peak)
    finally:
        if path:
            path.write_text(json.dumps(cache))
    return [[RatePoint(*point) for point in known[key]] for key in keys]


def pooled(curves: list[Curve], pictures: list[Picture]) -> list[Curve]:
    pixels = [picture.pages[..., 0].size for picture in pictures]
    settings = np.array(curves).transpose(1, 2, 0)
    return [[RatePoint(float(np.average(bpp, weights=pixels)), pooled_psnr(psnr, pixels)) for bpp, psnr in settings]]


def against_peer(ours: list[Curve], theirs: list[Curve]) -> str:
    change, compared = bd_rate(ours, theirs)
    return "-" if change is None else f"{change:+.1f}%" + f" ({compared} of {len(ours)})" * (compared < len(ours))


def against_published(ours: Curve, theirs: Curve) -> str:
    if any(curve[0].score > PUBLISHED_RANGE[0] or curve[-1].score < PUBLISHED_RANGE[1] for curve in (ours, theirs)):
        return "out of range"
    return f"{(cost_ratio(ours, theirs, PUBLISHED_RANGE) or np.nan) - 1:+.1%}"


def main() -> None:
    args = arguments()
    pictures = load(args.paths, args.stacks, args.limit)
    model = pcacodec.Model.load(args.model) if args.model else None
    if args.train:
        model = pcacodec.train([picture.samples for picture in load([args.train], args.stacks)])
    peak = max(metrics.peak(p.samples, axes=p.axes, nodata=p.nodata) for p in pictures)
    usual = float(np.median([default_step(p.samples, axes=p.axes, nodata=p.nodata) for p in pictures]))
    steps = args.steps or [round(usual * factor, 2) for factor in STEP_FACTORS]
    about = f"model {model.id} ({model.size:,} bytes)" if model else "the built-in models"
    print(f"{len(pictures)} images, peak {peak:g}, steps {steps}, {about}", flush=True)

    ours: dict[str, list[Curve]] = {
        f"pcacodec {effort}": [
            our_curve(p, model or builtin_model(effort), Setup({}, effort=effort, peak=peak), steps) for p in pictures
        ]
        for effort in args.efforts
    }
    theirs = {}
    for label, peer in map(RIVALS.__getitem__, args.peers):
        try:
            theirs[label] = peer_curves(peer, pictures, peak, args.cache)
            print(f"{label}: {peer.tuning}", flush=True)
        except UnsuitedError as reason:
            print(f"{label} was not run: {reason}", file=sys.stderr)
    if args.pooled:
        ours, theirs = ({label: pooled(c, pictures) for label, c in side.items()} for side in (ours, theirs))

    means = {label: mean_curve(curves) for label, curves in (ours | theirs).items()}
    rows = [[label, *(against_peer(our, curves) for our in ours.values())] for label, curves in theirs.items()]
    for name in args.curves if args.published else ():
        stated = json.loads(args.published.read_text())[name]
        means[f"{name} (published)"] = curve = sorted(map(RatePoint, stated["bpp"], stated["psnr"]))
        title = f"{name}, published mean curve, {PUBLISHED_RANGE[0]} to {PUBLISHED_RANGE[1]} dB"
        rows.append([title, *(against_published(means[label], curve) for label in ours)])
    print("\n" + as_text(Table(["BD-rate against", *ours], rows, range(1, 1 + len(ours)))) + "\n")
    for label, curve in means.items():
        print(f"{label}, bpp and dB:", ", ".join(f"{point.cost:.3f} {point.score:.2f}" for point in curve))
    if args.plot:
        args.plot.write_text(rate_distortion(means, len(ours)), encoding="utf-8")


if __name__ == "__main__":
    main()
