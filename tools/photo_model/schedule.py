"""Train a photo model from nothing, as the built-in one was."""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from pcacodec.coders.adaptive.model.layout import STORED_SHAPES
from pcacodec.coders.adaptive.search.effort import Effort
from pcacodec.model import Model
from tools import new_file
from tools.photo_model.banks import BankTrainer
from tools.photo_model.restoring import fit_filter
from tools.photo_model.rounds import Crop, Round, Trainer
from tools.photo_model.untrained import Size, blank_shortlister, untrained_bank, untrained_layers

# By stored shape: 4x4, 4x8, 8x8, 4x16, 8x16, 16x16, 8x32, 16x32, 32x32, 64x64.
FIRST_PLANE = (
    Size(30, 16, 12, 32),
    Size(48, 32, 14, 32),
    Size(30, 64, 16, 32),
    Size(40, 64, 16, 32),
    Size(32, 112, 16, 32),
    Size(14, 128, 24, 32),
    Size(14, 96, 16, 32),
    Size(8, 96, 24, 32),
    Size(5, 96, 24, 32),
    Size(1, 32, 16, 0),
)
LATER_PLANES = (
    Size(6, 16, 8, 16),
    Size(12, 32, 12, 16),
    Size(8, 64, 16, 32),
    Size(10, 32, 12, 16),
    Size(12, 48, 16, 32),
    Size(7, 64, 16, 32),
    Size(6, 32, 16, 16),
    Size(4, 32, 16, 16),
    Size(3, 48, 12, 16),
    Size(1, 16, 8, 0),
)
SIDE = 384
STEPS = (7, 72)


def _effort(split_margin: float, shortlist: int) -> Effort:
    return Effort(split_margin, 2.0, 0.0, 0.0, 9.0, shortlist, 2, True, False)


# Megapixels, and what is done with them. The first round only teaches the shortlisters. Rare shapes and networks
# are kept in play until they have seen enough to compete.
ROUNDS = (
    (2, Round(_effort(9, 1), tables=False, keep=0, logged_share=1, shortlist_steps=400)),
    (6, Round(_effort(1.5, 16), sharpness=0, keep=0.3, logged_share=0.5, shortlist_steps=600)),
    *(
        (mp, Round(_effort(1, 12), sharpness=0.2, keep=0.3, logged_share=0.3, shortlist_steps=600))
        for mp in (12, 16, 24)
    ),
    *((mp, Round(_effort(1, 10), sharpness=0.5, keep=0.4, shortlist_steps=800)) for mp in (32, 40, 48)),
    *((64, Round(_effort(1, 8), sharpness=0.8, keep=0.4, shortlist_steps=1000)),) * 4,
    *((mp, Round(_effort(1.2, 8), logged_share=0.05, shortlist_steps=1500)) for mp in (96, 96, 96, 128, 128)),
    *((mp, Round(_effort(1.5, 8), keep=0.7, logged_share=0.05, shortlist_steps=1500)) for mp in (160, 200)),
    (64, Round(_effort(1.5, 8), masks=False, keep=0.7, logged_share=0.5)),
    (64, Round(_effort(1.5, 8), masks=False, logged_share=0.5, shortlist_steps=10_000, shortlist_rate=5e-3)),
)
FILTER_SIDES = (3, 1, 3, 1, 3, 1)
FILTER_MEGAPIXELS, FILTER_STEPS = 250, 200_000


def untrained(rng: np.random.Generator) -> Trainer:
    banks = {}
    for plane, row in enumerate((FIRST_PLANE, LATER_PLANES)):
        sizes = dict(zip(STORED_SHAPES, row, strict=True))
        shortlisters = {shape: blank_shortlister(shape, size.features, rng) for shape, size in sizes.items()}
        banks[plane] = BankTrainer(untrained_bank(sizes), shortlisters, trust=0.1)
    return Trainer(banks, rng)


def read_photos(paths: list[Path]) -> list[np.ndarray]:
    """Large photos come three times over, and once at half size: they have more to give, at more than one scale."""
    photos = []
    for path in paths:
        with Image.open(path) as image:
            colour = image.convert("RGB")
        photos += [np.asarray(colour)] * (3 if min(colour.size) > 2 * SIDE else 1)
        photos += [np.asarray(colour.reduce(2))] * (2 if min(colour.size) > 2 * SIDE else 0)
    return photos


def crops(photos: list[np.ndarray], pixels: int, rng: np.random.Generator) -> Iterator[Crop]:
    """Turned and mirrored at random; some are grey, and some end part-way through a root."""
    while True:
        for index in rng.permutation(len(photos)):
            photo = np.rot90(photos[index], int(rng.integers(4)))[:, :: rng.choice([1, -1])]
            size = np.minimum(photo.shape[:2], SIDE - rng.integers(64, size=2) * (rng.random() < 0.3))
            y, x = rng.integers(photo.shape[:2] - size + 1)
            crop = photo[y : y + size[0], x : x + size[1], slice(1, 2) if rng.random() < 0.06 else slice(3)]
            yield np.ascontiguousarray(crop), STEPS[0] * (STEPS[1] / STEPS[0]) ** (rng.random() ** 0.8)
            if (pixels := pixels - size.prod()) <= 0:
                return


def add_filter(trainer: Trainer, photos: list[np.ndarray], rng: np.random.Generator) -> None:
    settings, pixels = (
        Round(_effort(2, 8)._replace(restore=True), tables=False, logged_share=0),
        FILTER_MEGAPIXELS * 10**6,
    )
    patches = trainer.run(crops(photos, pixels, rng), pixels, settings)
    trainer.layers = fit_filter(untrained_layers(FILTER_SIDES, rng), patches, FILTER_STEPS, 1.5e-3, rng)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="of lossless photos")
    parser.add_argument("-o", "--output", type=new_file, default="photo.pcam")
    args = parser.parse_args()
    rng = np.random.default_rng(0)
    photos, trainer = read_photos(sorted(args.folder.iterdir())), untrained(rng)
    for number, (megapixels, settings) in enumerate(ROUNDS, 1):
        print(f"round {number} of {len(ROUNDS)}: {megapixels} megapixels", file=sys.stderr)
        trainer.run(crops(photos, megapixels * 10**6, rng), megapixels * 10**6, settings)
    print("the restoring filter", file=sys.stderr)
    add_filter(trainer, photos, rng)
    model = Model("adaptive", trainer.arrays())
    model.save(args.output, replace=False)
    print(f"{args.output}: {model.size:,} bytes, id {model.id}")
