"""Timing calls and commands, and timing a codec along its curve."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

import pcacodec
from pcacodec.compare.matching import PeerCoder
from pcacodec.compare.peers import Peer
from pcacodec.files import Picture
from pcacodec.image import metrics
from pcacodec.image.curves import RatePoint, cost_ratio

Clock = Callable[[], float]

PCACODEC = (sys.executable, "-m", "pcacodec")
# A child's peak memory starts from its parent's, so a small process stands between them.
_METER = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024))"""


def show(what: str, figure: str, remark: str = "") -> None:
    print(f"  {what:<50} {figure:>13}  {remark}".rstrip(), flush=True)


def timed(call: Callable[[], Any], enough: float = 0.1, clock: Clock = time.perf_counter) -> tuple[float, Any]:
    """The least time of as many calls as fit in `enough` seconds, at least one; and the result."""
    times: list[float] = []
    while not times or sum(times) < enough:
        start = clock()
        result = call()
        times.append(clock() - start)
    return min(times), result


cpu_timed = partial(timed, clock=time.process_time)  # for work on one thread, which other programs then disturb less


def run(*command: Any, env: Mapping[str, str] | None = None) -> str:
    done = subprocess.run(list(map(str, command)), env={**os.environ, **(env or {})}, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{done.stderr}")
    return done.stdout


def command_time(*arguments: Any, enough: float = 0) -> float:
    return timed(lambda: run(*PCACODEC, *arguments), enough)[0]


def time_and_memory(*command: Any) -> tuple[float, int]:
    seconds, output = timed(lambda: run(sys.executable, "-c", _METER, *command), 0)
    return seconds, int(output.split()[-1])


class Run(NamedTuple):
    """One codec at one setting, on one thread, over some images."""

    size: float
    squares: float
    encode: float  # seconds
    decode: float
    max_error: float

    @classmethod
    def scored(cls, size: int, image: np.ndarray, decoded: np.ndarray, encode: float, decode: float) -> "Run":
        score = metrics.score(image, decoded)
        return cls(size, score.squares, encode, decode, score.max_error)


def our_run(image: np.ndarray, enough: float = 0.02, **options: Any) -> Run:
    encoding, data = cpu_timed(lambda: pcacodec.encode(image, threads=1, **options), enough)
    decoding, decoded = cpu_timed(lambda: pcacodec.decode(data, threads=1, model=options.get("model")), enough)
    return Run.scored(len(data), image, decoded, encoding, decoding)


def peer_run(image: np.ndarray, peer: Peer, level: float | None, enough: float = 0.02) -> Run:
    """Only the library's own calls are timed. A level of None is lossless."""
    coder = PeerCoder(peer, Picture.from_array(image), lossless=level is None)
    encoding, files = cpu_timed(lambda: coder.encode(level or 0), enough)
    top = None if level is None else coder.top
    decoding, _ = cpu_timed(lambda: [peer.decode(*pair, top) for pair in zip(files, coder.parts, strict=True)], enough)
    return Run.scored(sum(map(len, files)), Picture.from_array(image).pages, coder.decode(files), encoding, decoding)


def summed(runs: Iterable[Run]) -> Run:
    table = np.array(list(runs))
    return Run(*table.sum(axis=0))._replace(max_error=table[:, -1].max())


def race(
    name: str, images: Sequence[np.ndarray], steps: Sequence[float], peer: Peer, levels: Sequence[float], **options: Any
) -> None:
    """Show our speed, and its ratio to a peer's at equal PSNR."""
    sides: list[list[Callable[[np.ndarray], Run]]] = [
        [partial(our_run, step=step, **options) for step in steps],
        [partial(peer_run, peer=peer, level=level) for level in levels],
    ]
    for image in images:  # loads the model, and whichever kernels these images need
        our_run(image[:128, :128], 0, step=steps[-1], **options)
    # Image by image, so that a drift in the machine's speed hits both.
    each = [[[setting(image) for setting in side] for side in sides] for image in images]
    ours, theirs = ([summed(runs) for runs in zip(*side, strict=True)] for side in zip(*each, strict=True))

    def ratio(field: str) -> float:
        curves = (
            [RatePoint(getattr(r, field), -10 * np.log10(r.squares or 1)) for r in side] for side in (ours, theirs)
        )
        return cost_ratio(*curves) or np.nan

    megapixels = len(steps) * sum(image.shape[0] * image.shape[1] for image in images) / 1e6
    title = peer.title + (f" speed {peer.speed}" if hasattr(peer, "speed") else "")
    for verb in ("encode", "decode"):
        remark = f"{1 / ratio(verb):.2f}x {title}" + f", {ratio('size') - 1:+.1%} bytes" * (verb == "encode")
        show(f"{name}, {verb}", f"{megapixels / getattr(summed(ours), verb):.3g} MP/s", remark)
