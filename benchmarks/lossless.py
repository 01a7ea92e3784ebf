"""Exact coding beside JPEG XL, JPEG 2000 and JPEG-LS: whole files and CPU time on one thread, as Markdown tables.

Each folder is one set of images. A .npy file is a stack of them.
"""

import argparse
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # must precede the import of numpy

import numpy as np
from inputs import read_folder
from timing import Run, our_run, peer_run, summed

from pcacodec.compare.peers import PEERS, JpegXl
from pcacodec.encoding.options import EFFORTS

Contender = Callable[[np.ndarray], Run]
FRAMES = "JPEG XL, rows as frames"


class RowsAsFrames(JpegXl):
    """What imagecodecs does with many bands unless it is told otherwise, which is sometimes smaller."""

    def is_planar(self, image: np.ndarray) -> bool:
        return False


def contenders(channels: int, bound: int) -> dict[str, Contender]:
    ours, theirs = partial(our_run, enough=0, max_error=bound), partial(peer_run, level=bound or None, enough=0)
    codecs: dict[str, Contender] = {effort: partial(ours, effort=effort) for effort in EFFORTS}
    for name in ["jpegls"] if bound else ["jxl", "jpeg2000", "jpegls"]:
        codecs[PEERS[name].title] = partial(theirs, peer=PEERS[name])
    if channels > 4 and not bound:
        codecs[FRAMES] = partial(theirs, peer=RowsAsFrames())
    return codecs


def measure_folder(folder: Path, bound: int) -> dict[str, np.ndarray]:
    """For each codec: bits a sample, and millions of samples a second to encode and to decode."""
    images = read_folder(folder)
    codecs = contenders(images[0].shape[2], bound)
    for image in images[:2]:
        codecs["default"](image)  # loads the kernels
    # In turn on each image, so that a drift in the machine's speed hits all alike.
    each = [[codec(image) for codec in codecs.values()] for image in images]
    samples, results = sum(image.size for image in images), {}
    for name, total in zip(codecs, map(summed, zip(*each, strict=True)), strict=True):
        if total.max_error > bound:
            raise SystemExit(f"{name}: a decoded image is not within the bound")
        results[name] = np.array([8 * total.size / samples, samples / total.encode / 1e6, samples / total.decode / 1e6])
    if (frames := results.pop(FRAMES, None)) is not None and frames[0] < results["JPEG XL"][0]:
        results["JPEG XL"] = frames
    return results


def print_table(title: str, results: dict[str, dict[str, np.ndarray]], describe: Callable[[np.ndarray], str]) -> None:
    names = sorted({name: 0 for row in results.values() for name in row}, key=lambda name: name[0].isupper())
    print(f"\n| {title} | {' | '.join(names)} |\n|---|{'---|' * len(names)}")
    for label, row in results.items():
        print(f"| {label} | {' | '.join(describe(row[name]) if name in row else '' for name in names)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--bound", type=int, default=0, help="the largest error of a sample (default: lossless)")
    options = parser.parse_args()
    results = {"/".join(path.parts[-2:]): measure_folder(path, options.bound) for path in options.folders}
    print_table("Bits a sample", results, lambda row: f"{row[0]:.3f}")
    print_table("Million samples a second: encode / decode", results, lambda row: f"{row[1]:.1f} / {row[2]:.1f}")


if __name__ == "__main__":
    main()
