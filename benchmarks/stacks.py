"""What the pages of a stack gain by leaning on each other: python benchmarks/stacks.py STACK.npy..."""

import argparse
from functools import partial
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
from timing import cpu_timed

import pcacodec
from pcacodec.image import metrics
from pcacodec.image.curves import RatePoint, cost_ratio

STEPS_IN_RANGE = (60, 30, 14, 7)


def measure(parts: list[np.ndarray], **options: Any) -> np.ndarray:
    """The bytes, the squared error, and the CPU seconds to encode and to decode, of stacks coded one by one."""
    totals = np.zeros(4)
    for part in parts:
        encoding, data = cpu_timed(partial(pcacodec.encode, part, axes="PYX", threads=1, **options), 0)
        decoding, decoded = cpu_timed(partial(pcacodec.decode, data, threads=1), 0)
        totals += len(data), metrics.error(part, decoded).squares, encoding, decoding
    return totals


def by_sperr(stack: np.ndarray, bound: float) -> RatePoint:
    """Its 3-D wavelets, on the samples as floats, within a bound."""
    data = imagecodecs.sperr_encode(stack.astype(np.float32), bound, "pwe", numthreads=1)
    return RatePoint(len(data), -10 * np.log10(np.square(imagecodecs.sperr_decode(data) - stack, dtype=float).sum()))


def row(stack: np.ndarray, effort: str) -> str:
    span, curves, sizes = np.ptp(np.percentile(stack, [0.1, 99.9])), [], []
    for parts in (np.split(stack, len(stack)), [stack]):
        lossy = [measure(parts, step=span / count, effort=effort) for count in STEPS_IN_RANGE]
        curves.append([RatePoint(size, -10 * np.log10(squares)) for size, squares, _, _ in lossy])
        sizes.append((lossless := measure(parts, lossless=True, effort=effort))[0])
    sperr = [by_sperr(stack, span / count) for count in STEPS_IN_RANGE]
    ratios = cost_ratio(curves[1], curves[0]), sizes[1] / sizes[0], cost_ratio(curves[1], sperr)
    speeds = [f"{stack.size / 1e6 / one[2]:.0f}, {stack.size / 1e6 / one[3]:.0f}" for one in (lossy[2], lossless)]
    return " | ".join([*("none" if ratio is None else f"{ratio - 1:.1%}" for ratio in ratios), *speeds])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stacks", nargs="+", type=Path, help=".npy files of (pages, H, W) samples")
    parser.add_argument("--effort", default="default")
    args = parser.parse_args()
    print("| Stack | Lossy | Lossless | Against SPERR | MP/s lossy: encode, decode | MP/s lossless |")
    for path in args.stacks:
        print(f"| {path.stem} | {row(np.load(path), args.effort)} |", flush=True)


if __name__ == "__main__":
    main()
