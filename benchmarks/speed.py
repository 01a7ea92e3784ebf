"""Time every feature, from Python and from the command line, beside other codecs. `make bench` runs this.

"2x WebP" means twice as fast. Lossy ratios are at equal PSNR, and all is on one thread unless it says otherwise.
Races with peers and rate targets count processor time; commands, threads and large images count wall time.
"""

import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # must precede the import of numpy

import argparse
import platform
import sys
import tempfile
import time
from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path

import inputs
import numpy as np
from PIL import Image
from timing import PCACODEC, command_time, cpu_timed, our_run, peer_run, race, run, show, summed, time_and_memory, timed

import pcacodec
from pcacodec.compare.peers import PEERS, Avif
from pcacodec.image import metrics

PHOTO_STEPS, AVIF_LEVELS, WEBP_LEVELS = (60, 22, 9), (22, 55, 88), (5, 55, 90, 96)
AVX2 = "+avx,+avx2,+bmi,+bmi2,+cx16,+f16c,+fma,+lzcnt,+movbe,+popcnt,+sse3,+sse4.1,+sse4.2,+ssse3"
BARE_NUMBA = """import sys
sys.modules["scipy"] = None  # numba starts more slowly where SciPy happens to be installed
import numba
@numba.njit(cache=True)
def f(x):
    return x + 1
f(1)"""
CONVERT = """import pathlib, sys
from PIL import Image
for path in sorted(pathlib.Path(sys.argv[1]).glob(sys.argv[2])):
    Image.open(path).save(pathlib.Path(sys.argv[3], path.name + sys.argv[4]))"""


class Bench:
    """The inputs, each made when a section first needs it."""

    def __init__(self, paths: list[Path], scale: float, folder: Path) -> None:
        self.paths, self.scale, self.folder = paths, scale, folder
        self.sources = [picture.samples for picture in inputs.load(paths, limit=24)]
        side = None if scale >= 1 else 128
        self.photos = [photo[:side, :side].copy() for photo in self.sources[:: -(-len(self.sources) // 6)]]

    def mosaic(self, megapixels: float) -> np.ndarray:
        return inputs.mosaic(self.sources, max(0.02, megapixels * self.scale))

    def new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.folder))

    def saved(self, images: list[np.ndarray], suffix: str = ".png") -> Path:
        folder = self.new_folder()
        for number, image in enumerate(images):
            path = folder / f"{number:05}{suffix}"
            np.save(path, image) if suffix == ".npy" else Image.fromarray(image).save(path)
        return folder

    @cached_property
    def large(self) -> np.ndarray:
        return self.mosaic(40)

    @cached_property
    def large_on_one_thread(self) -> tuple[float, float, bytes]:
        our_run(self.photos[0])
        encoding, data = timed(lambda: pcacodec.encode(self.large, threads=1))
        return encoding, timed(lambda: pcacodec.decode(data, threads=1), 3)[0], data


def photos(bench: Bench) -> None:
    """Each effort on photos."""
    race("default", bench.photos, PHOTO_STEPS, Avif(6), AVIF_LEVELS)
    race("fast", bench.photos, PHOTO_STEPS, PEERS["webp"], WEBP_LEVELS, effort="fast")
    race("fast", bench.photos[:2], PHOTO_STEPS, Avif(6), AVIF_LEVELS, effort="fast")
    race("best", bench.photos[:1], PHOTO_STEPS, Avif(2), AVIF_LEVELS, effort="best")


def avx2(bench: Bench) -> None:
    """Photos again, with pcacodec kept to AVX2. The peers still use all that the processor has."""
    if platform.machine() not in ("x86_64", "AMD64"):
        return show("not an x86 processor", "skipped")
    wide = [name for name in np.show_config("dicts")["SIMD Extensions"]["found"] if "512" in name or "V4" in name]
    env = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": AVX2, "OPENBLAS_CORETYPE": "Haswell"}
    env["NPY_DISABLE_CPU_FEATURES"] = " ".join(wide)
    output = run(sys.executable, __file__, "photos", "--scale", bench.scale, "--photos", *bench.paths, env=env)
    print(*(line for line in output.splitlines() if line.startswith("  ")), sep="\n")


def classic(bench: Bench) -> None:
    """The classic coder at 1 bpp."""
    image = bench.mosaic(1)
    seconds, model = timed(lambda: pcacodec.train([image], coder="classic"))
    show("train, with loading its kernels", f"{seconds:.2f} s")
    _side_by_side("classic", [image], "jpeg", 20, model=model, bpp=1)


def targets(bench: Bench) -> None:
    """What each kind of rate target costs."""
    for name, images in {"photos": bench.photos, "large": [bench.mosaic(4)]}.items():
        seconds = {"plain": 0.0}
        for image in images:
            data = pcacodec.encode(image)
            psnr = metrics.score(image, pcacodec.decode(data)).psnr or 40
            rates = {"psnr": psnr - 2, "size": len(data) * 3 // 4, "bpp": 1, "max_error": 4, "plain": None}
            for rate, value in rates.items():
                call = partial(pcacodec.encode, image, threads=1, **({rate: value} if value else {}))
                if image is bench.photos[0]:
                    call()  # loads the kernels
                seconds[rate] = seconds.get(rate, 0) + cpu_timed(call)[0]
        plain = seconds.pop("plain")
        for rate, taken in seconds.items():
            show(f"{name}, {rate}", f"{taken:.2f} s", f"{taken / plain:.2f} plain encodes")


def deep(bench: Bench) -> None:
    """12-bit data made from the photos: one band, and many."""
    for bands, megapixels in ((1, 1), (13, 0.07), (200, 0.02)):
        image = inputs.sensor(bench.mosaic(megapixels), bands)
        race(f"{bands} band{'s' * (bands > 1)}", [image], (400, 150, 60), PEERS["jpeg2000"], (32, 38, 44, 50))


def lossless(bench: Bench) -> None:
    """Lossless and error-bounded coding."""
    grey, bands = inputs.sensor(bench.mosaic(1), 1), inputs.sensor(bench.mosaic(0.07), 13)
    for name, images in {"photos": bench.photos[:3], "12-bit": [grey], "13 bands": [bands]}.items():
        _side_by_side(name, images, "jxl", None, lossless=True)
    _side_by_side("12-bit within 4", [grey], "jpegls", 4, max_error=4)


def _side_by_side(name: str, images: list[np.ndarray], peer: str, level: float | None, **options: object) -> None:
    our_run(images[0], **options)
    ours = summed(our_run(image, **options) for image in images)
    theirs = summed(peer_run(image, PEERS[peer], level) for image in images)
    megapixels, title = sum(image.shape[0] * image.shape[1] for image in images) / 1e6, PEERS[peer].title
    size = f"{ours.size / theirs.size - 1:+.1%} bytes" if name != "classic" else "not at equal PSNR"
    show(
        f"{name}, encode", f"{megapixels / ours.encode:.3g} MP/s", f"{theirs.encode / ours.encode:.2f}x {title}, {size}"
    )
    show(f"{name}, decode", f"{megapixels / ours.decode:.3g} MP/s", f"{theirs.decode / ours.decode:.2f}x {title}")


def scaling(bench: Bench) -> None:
    """A large image against one a tenth of its size, and a region against the whole."""
    encoding, decoding, data = bench.large_on_one_thread
    small, megapixels = our_run(bench.mosaic(4), enough=1), bench.large.size / 3e6
    show(f"{megapixels:.0f} MP, encode", f"{encoding:.2f} s", f"{encoding / small.encode:.1f} times a tenth's time")
    show(f"{megapixels:.0f} MP, decode", f"{decoding:.2f} s", f"{decoding / small.decode:.1f} times a tenth's time")
    height, width = bench.large.shape[:2]
    side, tile = min(256, height), pcacodec.info(data)["tile"]
    y, x = (max(0, min(edge - side // 2, length - side)) for edge, length in zip(tile, (height, width), strict=True))
    for name, corner in {"inside a tile": (0, 0), "where four tiles meet": (x, y)}.items():
        seconds, _ = timed(partial(pcacodec.decode, data, region=(*corner, side, side), threads=1))
        show(f"{side} x {side} region, {name}", f"{1e3 * seconds:.1f} ms", f"{seconds / decoding:.1%} of the whole")


def threads(bench: Bench) -> None:
    """Two threads against one."""
    encoding, decoding, data = bench.large_on_one_thread
    one, two = (sum(timed(partial(pcacodec.encode, p, threads=n), 0.3)[0] for p in bench.photos) for n in (1, 2))
    show("one photo, encode", f"{one / two:.2f}x")
    seconds, again = timed(lambda: pcacodec.encode(bench.large, threads=2))
    show("large image, encode", f"{encoding / seconds:.2f}x", "the same bytes" if again == data else "OTHER BYTES")
    show("large image, decode", f"{decoding / timed(lambda: pcacodec.decode(data, threads=2), 3)[0]:.2f}x")
    source = bench.saved([bench.mosaic(1)] * max(2, round(100 * bench.scale)), ".png")
    for verb in ("encode", "decode"):
        outputs = bench.new_folder(), bench.new_folder()
        one, two = (command_time(verb, source, "-o", output, "--threads", n) for n, output in enumerate(outputs, 1))
        is_same = all(path.read_bytes() == (outputs[1] / path.name).read_bytes() for path in outputs[0].iterdir())
        show(
            f"folder, {verb} command, with start-up",
            f"{one / two:.2f}x",
            "the same bytes" if is_same else "OTHER BYTES",
        )
        source = outputs[0]


def memory(bench: Bench) -> None:
    """The peak memory of the commands on a large image, on all cores."""
    source = bench.saved([bench.large], ".npy")
    for verb in ("encode", "decode"):
        seconds, peak = time_and_memory(*PCACODEC, verb, source, "-o", source := bench.new_folder())
        raw = bench.large.nbytes
        show(
            f"{raw / 3e6:.0f} MP, {verb}", f"{peak / 1e6:.0f} MB", f"for {raw / 1e6:.0f} MB of samples, {seconds:.1f} s"
        )


def thumbnails(bench: Bench) -> None:
    """28 x 28 grey images, from Python and as a folder."""
    images = inputs.thumbnails(bench.sources, max(20, round(10_000 * bench.scale)))
    some, webp = images[:500], PEERS["webp"]
    codecs = [
        (partial(pcacodec.encode, step=16), pcacodec.decode),
        (lambda image: webp.encode(image, 80, 255), lambda data: webp.decode(data, some[0], 255)),
    ]
    times = []
    for encode, decode in codecs:
        decode(encode(some[0]))
        encoding, files = timed(lambda encode=encode: list(map(encode, some)), 0.5)
        times.append((encoding, timed(lambda decode=decode, files=files: list(map(decode, files)), 0.5)[0]))
    for verb, ours, theirs in zip(("encode", "decode"), *times, strict=True):
        show(f"one image, {verb}", f"{1e6 * ours / len(some):.0f} us", f"{theirs / ours:.2f}x WebP at quality 80")
    source = peer_source = bench.saved(images)
    for verb, suffix in (("encode", ".webp"), ("decode", ".png")):
        output, peer_output = bench.new_folder(), bench.new_folder()
        ours = command_time(verb, source, "-o", output)
        theirs, _ = timed(partial(run, sys.executable, "-c", CONVERT, peer_source, "*", peer_output, suffix), 0)
        remark = f"{theirs / ours:.2f}x a Pillow loop with WebP, which syncs no file to disk"
        show(f"{len(images):,} files, {verb} command, all cores", f"{ours:.1f} s", remark)
        source, peer_source = output, peer_output


def startup(bench: Bench) -> None:
    """Whole commands on one photo."""
    source, output = bench.saved(bench.photos[:1]), bench.new_folder()
    (script := bench.folder / "bare.py").write_text(BARE_NUMBA)
    run(sys.executable, script)
    bare, _ = timed(lambda: run(sys.executable, script), 2)
    show("import numba, and one cached call", f"{bare:.2f} s")
    show("import pcacodec", f"{timed(lambda: run(sys.executable, '-c', 'import pcacodec'), 0.3)[0]:.2f} s")
    commands = {
        "encode": ("encode", source, "-o", output, "--force"),
        "decode": ("decode", output, "-o", bench.new_folder(), "--force"),
        "verify": ("verify", output),
        "info": ("info", output / "00000.png.pca"),
        "--help": ("--help",),
        "compare": ("compare", source),
        "compare --against jpeg,webp,avif": ("compare", source, "--against", "jpeg,webp,avif"),
    }
    for name, arguments in commands.items():
        seconds = command_time(*arguments, enough=2 if name == "encode" else 0.5)
        show(name, f"{seconds:.2f} s", f"{seconds / bare:.2f} times numba's start")


def compiling(bench: Bench) -> None:
    """The first runs after installing, with an empty cache."""
    source, output, env = (
        bench.saved(bench.photos[:1]),
        bench.new_folder(),
        {"NUMBA_CACHE_DIR": str(bench.new_folder())},
    )
    for arguments in (("encode", source, "-o", output), ("verify", output)):
        show(f"first {arguments[0]}", f"{timed(partial(run, *PCACODEC, *arguments, env=env), 0)[0]:.1f} s")


def training(bench: Bench) -> None:
    """The train command, on all cores."""
    source = bench.saved(bench.photos)
    megapixels = sum(photo.shape[0] * photo.shape[1] for photo in bench.photos) / 1e6
    for coder in ("classic", "adaptive"):
        seconds = command_time("train", source, "-o", bench.new_folder() / "model.pcam", "--coder", coder)
        show(f"{coder}, {megapixels:.1f} MP", f"{seconds:.1f} s")


ORDER = (photos, classic, targets, deep, lossless, scaling, threads, memory, thumbnails, startup, training)
SECTIONS: dict[str, Callable[[Bench], None]] = {section.__name__: section for section in (*ORDER, compiling, avx2)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"any of {', '.join(SECTIONS)} (default: all)")
    parser.add_argument("--photos", nargs="+", type=Path, default=[inputs.SAMPLES / "test"], metavar="PATH")
    parser.add_argument("--scale", type=float, default=1, help="below 1, shrinks the inputs for a quick trial")
    args = parser.parse_args()
    if unknown := set(args.sections) - set(SECTIONS):
        parser.error(f"no section {min(unknown)!r}")
    from llvmlite.binding import get_host_cpu_name

    print(
        f"pcacodec {pcacodec.__version__}, Python {platform.python_version()}, {os.cpu_count()} x {get_host_cpu_name()}"
    )
    start = time.perf_counter()
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(args.photos, args.scale, Path(folder))
        for name in args.sections or SECTIONS:
            print(f"\n{name}: {SECTIONS[name].__doc__}", flush=True)
            SECTIONS[name](bench)
    print(f"\nThe benchmark took {time.perf_counter() - start:.0f} s.")


if __name__ == "__main__":
    main()
