"""Train advisers for the built-in photo-1, and write them as changes to it, as photo-2 was made."""

import argparse
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pcacodec.coders.adaptive.encoder import code_planes, quantum_of
from pcacodec.coders.adaptive.filters.restore import read_layers
from pcacodec.coders.adaptive.model.advisers import Adviser, adviser_prefix
from pcacodec.coders.adaptive.model.bank import bank_number, unpacked
from pcacodec.coders.adaptive.search.channels import to_planes
from pcacodec.coders.adaptive.search.effort import Effort
from pcacodec.coders.adaptive.viewing import colours
from pcacodec.coders.adaptive.viewing.masking import sight_of
from pcacodec.model import Model, builtin_model
from pcacodec.model.changes import Change, Changes, Term
from tools import new_file
from tools.photo_model.rounds import Crop
from tools.photo_model.schedule import crops, read_photos
from tools.photo_model.second.lessons import Lessons, lessons_of
from tools.photo_model.second.student import Student


class Stage(NamedTuple):
    """Code crops with the advisers so far, and teach them what was chosen."""

    megapixels: float
    # The search takes more of what advice makes cheap, which makes it cheaper yet. Overdone advice gets there sooner.
    boldness: float
    steps: tuple[int, int]  # by bank
    rate: float


STAGES = (
    Stage(16, 0.0, (600, 400), 1e-2),
    Stage(24, 1.6, (800, 500), 8e-3),
    Stage(36, 1.4, (1000, 600), 8e-3),
    Stage(170, 1.2, (8000, 4000), 7e-3),
)
UNITS = ((96, 32), (64, 32))  # by bank
_EFFORT = Effort(2.5, 2.0, 0.0, 0.0, 6.0, 10, 3, True, True)  # chooses much as the best does, in a quarter of the time
_EYE_SHARE, _EYE_STEP = 0.12, 0.6  # of the crops; and their step, over that of others which look as good


def second_model(advisers: Sequence[Adviser]) -> Model:
    changes: Changes = {"adaptive.retouch": Change.of(np.ones(1, np.uint8))}
    for bank, adviser in enumerate(advisers):
        changes |= {adviser_prefix(bank) + name: Change.of(array) for name, array in adviser._asdict().items()}
    for layer, (weights, _) in enumerate(read_layers(builtin_model().arrays)):
        if weights.shape[1] == 3:  # a window's rows must have even sums for the filter's quicker way
            name, nudges = f"adaptive.restore.{layer}.weights", np.zeros_like(weights)
            nudges[:, :, 1] = (weights.sum(2) & 1) * np.where(weights[:, :, 1] > 0, -1, 1)
            changes[name] = Change(weights.dtype, weights.shape, name, (Term(1, nudges),))
    return Model.from_changes(changes)


def lessons_by_bank(examples: Iterable[Crop], model: Model, rng: np.random.Generator) -> list[Lessons]:
    parts: list[list[Lessons]] = [[] for _ in UNITS]
    for crop, step in examples:
        sight = None
        if rng.random() < _EYE_SHARE:
            crop, step = colours.to_opponents(crop), step * _EYE_STEP * colours.STEP_FACTOR
            sight = sight_of(crop)
        if converted := to_planes(crop, quantum_of(step), model, rotate=sight is None):
            planes, header, _ = converted
            for coded in code_planes(planes, crop.shape[1], header.restored(), _EFFORT, model, sight=sight):
                parts[bank_number(model, coded.number)].append(lessons_of(coded))
    return [Lessons.joined(part) for part in parts]


def train(photos: list[np.ndarray], stages: Sequence[Stage], rng: np.random.Generator) -> Model:
    students: list[Student] = []
    for number, stage in enumerate(stages, 1):
        print(f"stage {number} of {len(stages)}: {stage.megapixels} megapixels", file=sys.stderr)
        model = second_model([student.adviser(stage.boldness) for student in students])
        lessons = lessons_by_bank(crops(photos, round(stage.megapixels * 10**6), rng), model, rng)
        students = students or [
            Student(unpacked(model, bank)["rows"], lessons[bank], units, rng) for bank, units in enumerate(UNITS)
        ]
        for student, its_lessons, steps in zip(students, lessons, stage.steps, strict=True):
            student.learn(its_lessons, steps, stage.rate, rng)
    return second_model([student.adviser() for student in students])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="of lossless photos")
    parser.add_argument("-o", "--output", type=new_file, default="photo-2.pcam")
    args = parser.parse_args()
    model = train(read_photos(sorted(args.folder.iterdir())), STAGES, np.random.default_rng(0))
    model.save(args.output, replace=False)
    print(f"{args.output}: {model.size:,} bytes, id {model.id}")
