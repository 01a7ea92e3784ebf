"""Shrinking JPEG files beside Lepton and JPEG XL: whole files and CPU time on one thread, as a Markdown table.

Each folder is one set. Its JPEGs are taken as they are, and any other photos are first saved as for the web.
Lepton is the package lepton-jpeg-python, and is left out if that is not installed.
"""

import argparse
import contextlib
import io
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import imagecodecs
import numpy as np
from PIL import Image

import pcacodec

Step = Callable[[bytes], bytes]

WEB_QUALITIES = (75, 85, 92)


def through_files(operation: Callable[..., object], names: tuple[str, str], data: bytes) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        source, target = (Path(folder, name) for name in names)
        source.write_bytes(data)
        operation(source, target, threads=1)
        return target.read_bytes()


def codecs(efforts: list[str]) -> dict[str, tuple[Step, Step]]:
    found: dict[str, tuple[Step, Step]] = {
        "JPEG XL": (
            partial(imagecodecs.jpegxl_encode_jpeg, numthreads=1),
            partial(imagecodecs.jpegxl_decode_jpeg, numthreads=1),
        )
    }
    with contextlib.suppress(ImportError):
        import lepton_jpeg_python as lepton

        found["Lepton"] = lepton.compress_bytes, lepton.decompress_bytes
    for effort in efforts:
        found[f"pcacodec, {effort}"] = (
            partial(through_files, partial(pcacodec.encode_file, effort=effort), ("a.jpg", "a.jpg.pca")),
            partial(through_files, pcacodec.decode_file, ("a.jpg.pca", "a.jpg")),
        )
    return found


def as_jpeg(path: Path, number: int, progressive: bool) -> bytes:
    with Image.open(path) as image:
        if image.format in ("JPEG", "MPO"):
            return path.read_bytes()
        quality = WEB_QUALITIES[number % len(WEB_QUALITIES)]
        image.convert("RGB").save(file := io.BytesIO(), "JPEG", quality=quality, optimize=True, progressive=progressive)
    return file.getvalue()


def measure(encode: Step, decode: Step, data: bytes) -> tuple[int, float, float]:
    start, packed = time.process_time(), encode(data)
    middle, back = time.process_time(), decode(packed)
    end = time.process_time()
    if back != data:
        raise SystemExit("a file did not come back as it was")
    return len(packed), middle - start, end - middle


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--efforts", nargs="+", default=["fast", "default", "best"])
    parser.add_argument("--progressive", action="store_true", help="for the photos that are saved here")
    args = parser.parse_args()
    chosen = codecs(args.efforts)
    print("| Set | Codec | Saved | Encode, MB/s | Decode, MB/s |\n|---|---|---|---|---|")
    for folder in args.folders:
        files = [as_jpeg(path, number, args.progressive) for number, path in enumerate(sorted(folder.iterdir()))]
        # File by file, so that a drift in the machine's speed hits all alike. The first run only warms up.
        runs = [[measure(*steps, data) for steps in chosen.values()] for data in (files[0], *files)]
        total = sum(map(len, files))
        for name, (size, there, back) in zip(chosen, np.sum(runs[1:], axis=0), strict=True):
            speeds = f"{total / there / 1e6:.1f} | {total / back / 1e6:.1f}"
            print(f"| {folder.parent.name}/{folder.name} | {name} | {1 - size / total:.1%} | {speeds} |")


if __name__ == "__main__":
    main()
