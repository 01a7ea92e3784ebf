"""Size at equal SSIMULACRA 2 against AVIF with Pillow's default settings. It needs the `bench` extra.

The metric takes a few seconds for each file, so --cache keeps AVIF's scores between runs.
"""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np
from inputs import SAMPLES, load
from PIL import Image
from ssimulacra2 import compute_ssimulacra2

from pcacodec.compare.matching import Coded, PeerCoder
from pcacodec.compare.measure import code
from pcacodec.compare.peers import Avif
from pcacodec.compare.setup import Setup
from pcacodec.encoding.options import EFFORTS
from pcacodec.files import Picture
from pcacodec.image.curves import RatePoint, bd_rate
from pcacodec.model import builtin_model, fingerprint

STEPS = (48, 28, 16, 9)
AVIF_QUALITIES = (35, 52, 68, 84)


def point(picture: Picture, coded: Coded) -> RatePoint:
    with tempfile.TemporaryDirectory() as folder:
        paths = [str(Path(folder, name)) for name in ("original.png", "decoded.png")]
        for path, pages in zip(paths, (picture.pages, coded.pages), strict=True):
            Image.fromarray(np.squeeze(pages)).convert("RGB").save(path, compress_level=0)
        return RatePoint(coded.size, float(compute_ssimulacra2(*paths)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="*", type=Path, default=[SAMPLES / "test"], help="8-bit photos or folders")
    parser.add_argument("--effort", choices=EFFORTS, default="default")
    parser.add_argument("--limit", type=int, default=8, metavar="N", help="use only the first N images (default: 8)")
    parser.add_argument("--cache", type=Path, metavar="JSON")
    args = parser.parse_args()
    peer, setup = Avif(tuned=False), Setup({}, effort=args.effort)
    cache = json.loads(args.cache.read_text()) if args.cache and args.cache.exists() else {}
    ours, theirs = [], []
    for number, picture in enumerate(load(args.paths, limit=args.limit), 1):
        if (key := f"{fingerprint(picture.samples):016x} {AVIF_QUALITIES}") not in cache:
            cache[key] = [point(picture, PeerCoder(peer, picture).at_level(quality)) for quality in AVIF_QUALITIES]
            if args.cache:
                args.cache.write_text(json.dumps(cache))
        theirs.append([RatePoint(*pair) for pair in cache[key]])
        ours.append([point(picture, code(picture, builtin_model(), setup, {"step": step})) for step in STEPS])
        scores = f"our scores {ours[-1][0].score:.0f} to {ours[-1][-1].score:.0f}"
        print(f"image {number}: {bd_rate(ours[-1:], theirs[-1:])[0] or np.nan:+.1f}%, {scores}", flush=True)
    change, compared = bd_rate(ours, theirs)
    print(f"Bytes at equal SSIMULACRA 2, effort {args.effort}, over {compared} images: {change or np.nan:+.1f}%")
    print(f"AVIF: {peer.tuning}")


if __name__ == "__main__":
    main()
