"""Size and speed at equal perceptual score, against AVIF and JPEG XL set for the eye. It needs the `eye` extra.

--butteraugli scores by that metric's 3-norm instead of SSIMULACRA 2, with libjxl's butteraugli_main.
"""

import argparse
import math
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from inputs import SAMPLES, load
from PIL import Image
from timing import cpu_timed

import pcacodec
from pcacodec.compare.peers import EYE_PEERS
from pcacodec.compare.perceptual import ssimulacra2
from pcacodec.encoding.options import EFFORTS, TUNES
from pcacodec.files import Picture
from pcacodec.image.curves import RatePoint, bd_rate

QUALITIES = (50, 65, 75, 85)
LEVELS = {"avif": (35, 52, 68, 84), "jxl": (5, 3, 1.6, 0.8)}
COSTS = ("bytes", "encoding time", "decoding time")

Codec = tuple[Callable[..., bytes], Callable[[bytes], np.ndarray], tuple[float, ...]]


def butteraugli(picture: Picture, pages: np.ndarray) -> float:
    """As a score that rises with quality, in decibels."""
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, name) for name in ("original.ppm", "decoded.ppm")]
        for path, version in zip(paths, (picture.pages, pages), strict=True):
            Image.fromarray(np.squeeze(version)).convert("RGB").save(path)
        output = subprocess.run(["butteraugli_main", *paths, "--pnorm", "3"], capture_output=True, check=True).stdout
    return -20 * math.log10(float(output.split()[-1]))


def codecs(image: np.ndarray, args: argparse.Namespace) -> Iterator[tuple[str, Codec]]:
    def encode(quality: float) -> bytes:
        return pcacodec.encode(image, quality=quality, tune=args.tune, effort=args.effort, threads=1)

    yield "pcacodec", (encode, partial(pcacodec.decode, threads=1), QUALITIES)
    for name in args.peers:
        peer = EYE_PEERS[name]
        yield name, (partial(peer.encode, image, top=255), partial(peer.decode, like=image, top=255), LEVELS[name])


def measured(picture: Picture, codec: Codec, score: Callable) -> Iterator[tuple[float, ...]]:
    """For each setting, COSTS and the score."""
    encode, decode, settings = codec
    decode(encode(settings[0]))  # loads the model and the kernels
    for setting in settings:
        encoding, data = cpu_timed(partial(encode, setting), 0.02)
        decoding, decoded = cpu_timed(partial(decode, data), 0.02)
        yield len(data), encoding, decoding, score(picture, decoded[None])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="*", type=Path, default=[SAMPLES / "test"], help="8-bit photos or folders")
    parser.add_argument("--effort", choices=EFFORTS, default="default")
    parser.add_argument("--tune", choices=TUNES, default="eye")
    parser.add_argument("--peers", nargs="*", choices=LEVELS, default=list(LEVELS))
    parser.add_argument("--every", type=int, default=1, metavar="N", help="use only every Nth image")
    parser.add_argument("--butteraugli", action="store_true")
    args = parser.parse_args()
    score, runs = butteraugli if args.butteraugli else ssimulacra2, dict[str, list]()
    for picture in load(args.paths)[:: args.every]:
        for name, codec in codecs(picture.samples, args):
            runs.setdefault(name, []).append(list(measured(picture, codec, score)))
    for quality, each in zip(QUALITIES, np.swapaxes(runs["pcacodec"], 0, 1), strict=True):
        size, encoding, decoding, scores = each.T
        times = f"{1000 * encoding.mean():.0f} ms to encode, {1000 * decoding.mean():.1f} to decode"
        spread = f"{scores.mean():.1f} ± {scores.std():.1f} ({scores.min():.1f} to {scores.max():.1f})"
        print(f"quality {quality}: score {spread}, {size.mean():,.0f} bytes, {times}")
    for name in args.peers:
        print(f"Against {EYE_PEERS[name].title} ({EYE_PEERS[name].tuning}), at equal score:")
        for column, cost in enumerate(COSTS):
            curves = (
                [[RatePoint(row[column], row[-1]) for row in rows] for rows in runs[n]] for n in ("pcacodec", name)
            )
            change, compared = bd_rate(*curves)
            print(f"  {cost}: {change or np.nan:+.1f}% over {compared} images")


if __name__ == "__main__":
    main()
