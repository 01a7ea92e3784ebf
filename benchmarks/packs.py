"""A loader on a lossless pack beside one on lossless WebP in a tar; and opening a pack of many entries.

The folder's images are read in a shuffled order, on one thread, in CPU time. A .npy file is a stack of images.
"""

import argparse
import io
import os
import tarfile
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # must precede the import of numpy

import imagecodecs
import numpy as np
from inputs import read_folder
from PIL import Image
from timing import PCACODEC, cpu_timed, run, show

import pcacodec
from pcacodec.atomic import Stamp
from pcacodec.encoding.pack import PackWriter

Loader = Callable[[int], np.ndarray]
EFFORTS = ("default", "fast")
ROUNDS = 5


def write_both(images: list[np.ndarray], folder: Path) -> None:
    (folder / "images").mkdir()
    with tarfile.open(folder / "set.tar", "w", format=tarfile.USTAR_FORMAT) as tar:
        for number, image in enumerate(images):
            Image.fromarray(image).save(folder / f"images/{number:06}.png")
            Image.fromarray(image).save(webp := io.BytesIO(), "WEBP", lossless=True)
            member = tarfile.TarInfo(f"{number:06}.webp")
            member.size = webp.tell()
            tar.addfile(member, io.BytesIO(webp.getvalue()))
    for effort in EFFORTS:
        run(*PCACODEC, "encode", folder / "images", "-o", folder / f"{effort}.pca", "--lossless", "--effort", effort)


def compare_loaders(images: list[np.ndarray], folder: Path) -> None:
    write_both(images, folder)
    loaders: dict[str, Loader] = {}
    for effort in EFFORTS:
        seconds, pack = cpu_timed(partial(pcacodec.open, path := folder / f"{effort}.pca", threads=1))
        loaders[f"pack, {effort} effort"] = pack.__getitem__
        show(f"pack, {effort} effort", f"{path.stat().st_size / 1e6:.2f} MB", f"opens in {seconds * 1e3:.2f} ms")
    with tarfile.open(path := folder / "set.tar") as tar, path.open("rb") as file:
        seconds, members = cpu_timed(tar.getmembers, 0)
        sizes = f"{path.stat().st_size / 1e6:.2f} MB", f"{sum(one.size for one in members) / 1e6:.2f} MB of it WebP"
        show("tar", sizes[0], f"opens in {seconds * 1e3:.0f} ms; {sizes[1]}")

        def by_pillow(number: int) -> np.ndarray:
            return np.asarray(Image.open(tar.extractfile(members[number])))

        def by_libwebp(number: int) -> np.ndarray:
            return imagecodecs.webp_decode(os.pread(file.fileno(), members[number].size, members[number].offset_data))

        loaders |= {"tarfile and Pillow": by_pillow, "pread and libwebp": by_libwebp}
        for name, least in time_in_turn(loaders, images).items():
            show(name, f"{len(images) / least:,.0f} a second", f"{least / len(images) * 1e6:.0f} µs an image")


def time_in_turn(loaders: dict[str, Loader], images: list[np.ndarray]) -> dict[str, float]:
    order = np.random.default_rng(0).permutation(len(images)).tolist()
    for name, load in loaders.items():
        if not all((np.atleast_3d(load(number)) == np.atleast_3d(images[number])).all() for number in order):
            raise SystemExit(f"{name} gave a wrong image")
    rounds = [
        [cpu_timed(lambda load=load: [load(number) for number in order], 0)[0] for load in loaders.values()]
        for _ in range(ROUNDS)
    ]
    return dict(zip(loaders, np.min(rounds, axis=0), strict=True))


def open_many(count: int, path: Path) -> None:
    entry = pcacodec.encode(np.zeros((8, 8), np.uint8), lossless=True)
    with path.open("wb") as sink:
        writer = PackWriter(sink)
        for number in range(count):
            writer.add_file(f"{number // 1000:04}/{number:07}.png", Stamp(number, 0o644), io.BytesIO(entry), True)
        writer.finish()
    last = pcacodec.open(path).names[-1]
    seconds, _ = cpu_timed(lambda: pcacodec.open(path)[last])
    show(f"open {count:,} entries, and read one by name", f"{seconds * 1e3:.1f} ms")
    show("list their names", f"{cpu_timed(lambda: pcacodec.open(path).names)[0] * 1e3:.0f} ms")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--images", type=int, default=5000, help="use at most this many")
    parser.add_argument("--entries", type=int, default=1_000_000, help="of the pack that is only opened")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        compare_loaders([image.squeeze() for image in read_folder(arguments.folder)[: arguments.images]], Path(scratch))
        open_many(arguments.entries, Path(scratch, "many.pca"))
