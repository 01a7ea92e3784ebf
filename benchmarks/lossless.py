"""Exact coding beside JPEG XL, JPEG 2000 and JPEG-LS: whole files and CPU time on one thread, as Markdown tables.

Each folder is one set of images. A .npy file is a stack of them.
"""

import argparse
import functools
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # must precede the import of numpy

import imagecodecs
import numpy as np
from inputs import read_folder

import pcacodec
from pcacodec.compare.peers import PEERS, Peer
from pcacodec.training.exact import train_exact


class Codec(NamedTuple):
    encode: Callable[[np.ndarray], list[bytes]]
    decode: Callable[[list[bytes], np.ndarray], np.ndarray]  # the second argument gives the shape


def ours(bound: int, effort: str, model: Any = None) -> Codec:
    rate: dict[str, Any] = {"max_error": bound} if bound else {"lossless": True}
    return Codec(
        lambda image: [pcacodec.encode(image, effort=effort, model=model, threads=1, **rate)],
        lambda files, _: pcacodec.decode(files[0], model=model, threads=1),
    )


def theirs(peer: Peer, bound: int, channels: int) -> Codec:
    """One file for an image if the peer can hold it, and otherwise one for each channel."""
    together = peer.holds_together(channels, False, not bound)
    encode = functools.partial(peer.encode, level=bound, top=0) if bound else peer.encode_lossless

    def decode(files: list[bytes], like: np.ndarray) -> np.ndarray:
        return np.dstack([peer.decode(data, like if together else like[:, :, 0], None) for data in files])

    def parts(image: np.ndarray) -> list[np.ndarray]:
        return [image] if together and channels > 1 else list(np.moveaxis(image, 2, 0).copy())

    return Codec(lambda image: [encode(part) for part in parts(image)], decode)


def contenders(folder: Path, channels: int, bound: int, train: str | None) -> dict[str, Codec]:
    codecs = {effort: ours(bound, effort) for effort in ("fast", "default", "best")}
    if train and (examples := folder.parent / train).is_dir() and (arrays := train_exact(read_folder(examples))):
        codecs["trained"] = ours(bound, "default", pcacodec.Model("adaptive", arrays))
    for name in ["jpegls"] if bound else ["jxl", "jpeg2000", "jpegls"]:
        codecs[PEERS[name].title] = theirs(PEERS[name], bound, channels)
    if channels > 4 and not bound:
        encode = functools.partial(imagecodecs.jpegxl_encode, lossless=True, effort=7, numthreads=1)
        decode = functools.partial(imagecodecs.jpegxl_decode, numthreads=1)
        codecs["JPEG XL, rows as frames"] = Codec(
            lambda image: [bytes(encode(image))], lambda files, _: decode(files[0])
        )
    return codecs


def measure(codec: Codec, image: np.ndarray, bound: int) -> np.ndarray:
    """Bytes, and the seconds to encode and to decode."""
    start = time.process_time()
    files = codec.encode(image)
    middle = time.process_time()
    decoded = codec.decode(files, image)
    end = time.process_time()
    if np.abs(decoded.reshape(image.shape).astype(int) - image).max() > bound:
        raise SystemExit("a decoded image is not within the bound")
    return np.array([sum(map(len, files)), middle - start, end - middle])


def measure_folder(folder: Path, bound: int, train: str | None) -> dict[str, np.ndarray]:
    """For each codec: bits a sample, and millions of samples a second to encode and to decode."""
    images = read_folder(folder)
    codecs = contenders(folder, images[0].shape[2], bound, train)
    for image in images[:2]:
        measure(codecs["default"], image, bound)  # loads the kernels
    # In turn on each image, so that a drift in the machine's speed hits all alike.
    totals = np.sum([[measure(codec, image, bound) for codec in codecs.values()] for image in images], axis=0)
    samples = sum(image.size for image in images)
    results = {
        name: np.r_[8 * row[0] / samples, samples / row[1:] / 1e6] for name, row in zip(codecs, totals, strict=True)
    }
    if (frames := results.pop("JPEG XL, rows as frames", None)) is not None and frames[0] < results["JPEG XL"][0]:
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
    parser.add_argument("--train", metavar="NAME", help="also train the exact coder on the folder NAME beside each one")
    options = parser.parse_args()
    results = {
        "/".join(path.parts[-2:]): measure_folder(path, options.bound, options.train) for path in options.folders
    }
    print_table("Bits a sample", results, lambda row: f"{row[0]:.3f}")
    print_table("Million samples a second: encode / decode", results, lambda row: f"{row[1]:.1f} / {row[2]:.1f}")


if __name__ == "__main__":
    main()
