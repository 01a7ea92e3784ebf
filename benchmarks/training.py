"""What a trained model gains over the built-in one, and what it costs. A .npy file is a stack of images.

python benchmarks/training.py tiles/train tiles/test --steps 20 50 120 300
"""

import argparse
import time
from pathlib import Path

import numpy as np
from inputs import read_folder

import pcacodec
from pcacodec.image.curves import RatePoint, cost_ratio
from pcacodec.training.gain import break_even


def point(images: list[np.ndarray], model: pcacodec.Model | None, step: float) -> RatePoint:
    """The bytes of an image, and the decibels by which the error of all the decoded ones is below 1."""
    files = [pcacodec.encode(image, model=model, step=step) for image in images]
    errors = [
        pcacodec.decode(file, model=model) - image.astype(float) for file, image in zip(files, images, strict=True)
    ]
    return RatePoint(float(np.mean(list(map(len, files)))), -10 * np.log10(np.mean([np.mean(e**2) for e in errors])))


def outcome(ratio: float | None, builtin_bytes: float, model: pcacodec.Model) -> str:
    if ratio is None:
        return "the curves barely overlap: give more steps"
    saved = (1 - ratio) * builtin_bytes
    return f"{ratio - 1:+.1%}" + (f", pays after {break_even(model.size, saved):,} images" if saved > 0 else "")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("train", type=Path)
    parser.add_argument("test", type=Path)
    parser.add_argument("--steps", type=float, nargs="+", default=[9, 16, 30, 60], help="from fine to coarse")
    args = parser.parse_args()
    examples, images, start = read_folder(args.train), read_folder(args.test), time.process_time()
    model = pcacodec.train(examples)
    print(f"{len(examples):,} images, {time.process_time() - start:.0f} s of CPU, a model of {model.size:,} bytes")
    trained, builtin = ([point(images, one, step) for step in args.steps] for one in (model, None))
    print("at equal PSNR:", outcome(cost_ratio(trained, builtin), builtin[(len(builtin) - 1) // 2].cost, model))
    ours, usual = (
        float(np.mean([len(pcacodec.encode(image, model=one, lossless=True)) for image in images]))
        for one in (model, None)
    )
    print("lossless:", outcome(ours / usual, usual, model))


if __name__ == "__main__":
    main()
