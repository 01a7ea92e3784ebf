"""Make the JPEG coder's built-in parameters: python -m tools.jpeg_parameters CAMERAS PHOTOS -o FOLDER

CAMERAS has JPEGs as they came from cameras, and PHOTOS has photos without JPEG's artefacts.
"""

import argparse
import io
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from pcacodec.coders.jpeg.bands import with_guides
from pcacodec.coders.jpeg.blocks.plane import Schedule
from pcacodec.coders.jpeg.markers import Tables, find_frames
from pcacodec.coders.jpeg.parameters import KINDS
from pcacodec.coders.jpeg.stacks import BlockPlane
from pcacodec.threads import one_blas_thread
from tools import new_file
from tools.jpeg_parameters.distribution import coding_tables
from tools.jpeg_parameters.examples import Examples
from tools.jpeg_parameters.filters import TapMoments, fit_filters, tap_moments
from tools.jpeg_parameters.linear import fit_linear
from tools.jpeg_parameters.networks import Arrays, Pupil


class Design(NamedTuple):
    sizes: int
    cues: tuple[tuple[int, int, int], ...]  # a source, and how far down and across. Later planes add their guides.
    filters: tuple[int, int]  # terms and taps
    hidden: tuple[int, ...]
    schedule: Schedule
    steps: int


_NEARBY = ((0, 0, 1), (0, 1, 0), (0, 0, 2), (0, 2, 0))
_GUIDES = ((1, 0, 0), (2, 0, 0))
DESIGNS = {
    "default": Design(18, (), (4, 24), (16,), Schedule(300, 20_000, 200, 200, 4), 25_000),
    "best": Design(22, _NEARBY, (12, 64), (48, 32), Schedule(300, 20_000, 200, 0, 1), 45_000),
    "fast": Design(14, (), (0, 0), (16,), Schedule(300, 40_000, 200, 100, 8), 15_000),
}
_NO_LEARNING = Schedule(0, 0, 1, 0, 1)
LINEAR_BANDS = 800
_RATE = 0.003


def primer() -> bytes:
    """The start of a JPEG at libjpeg's defaults, up to its entropy-coded data."""
    Image.new("RGB", (16, 16)).save(file := io.BytesIO(), "JPEG")
    return file.getvalue()[: next(find_frames(file.getvalue(), Tables())).scans[0].start]


def train_common(examples: Examples, rng: np.random.Generator) -> tuple[Arrays, dict[str, TapMoments]]:
    """What all efforts share."""
    arrays, moments = coding_tables(), {}
    bands = [list(with_guides(examples.draw())) for _ in range(LINEAR_BANDS)]
    kinds: list[list[tuple[BlockPlane, ...]]]
    kinds = [[band[0][:1] for band in bands], [planes for band in bands for planes in band[1:]]]
    for kind, planes in zip(KINDS, kinds, strict=True):
        arrays[f"{kind}.linear"] = linear = fit_linear([plane for plane, *_ in planes], rng)
        moments[kind] = tap_moments(planes, linear, rng)
    return arrays, moments


def train_effort(
    design: Design, common: Arrays, moments: dict[str, TapMoments], examples: Examples, rng: np.random.Generator
) -> Arrays:
    arrays = {"sizes": np.array(design.sizes), "schedule": np.array(_NO_LEARNING)}
    for kind, cues in zip(KINDS, (design.cues, design.cues + _GUIDES), strict=True):
        arrays[f"{kind}.cues"] = np.array(cues, np.int16).reshape(-1, 3)
        arrays[f"{kind}.taps"], arrays[f"{kind}.filters"] = fit_filters(moments[kind], *design.filters)
    pupils = [Pupil(kind, arrays, design.hidden, rng) for kind in KINDS]
    for pupil in pupils:
        arrays |= pupil.arrays()
    for pupil, steps in zip(pupils, (design.steps, design.steps // 2), strict=True):
        losses = pupil.train(common | arrays, examples.draw, steps, _RATE)
        print(f"{pupil.kind} planes: {np.mean(losses[-1000:]):.4f} nats a coefficient", flush=True)
        arrays |= pupil.arrays()
    return arrays | {"schedule": np.array(design.schedule)}


@one_blas_thread
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cameras", type=Path)
    parser.add_argument("photos", type=Path)
    parser.add_argument("-o", "--output", type=new_file, required=True, help="a new folder")
    args, rng = parser.parse_args(), np.random.default_rng(0)
    examples = Examples(sorted(args.cameras.iterdir()), sorted(args.photos.iterdir()), rng)
    common, moments = train_common(examples, rng)
    args.output.mkdir()
    (args.output / "primer.bin").write_bytes(primer())
    np.savez_compressed(args.output / "common.npz", allow_pickle=False, **common)
    for effort, design in DESIGNS.items():
        arrays = train_effort(design, common, moments, examples, rng)
        np.savez_compressed(args.output / f"{effort}.npz", allow_pickle=False, **arrays)


if __name__ == "__main__":
    main()
