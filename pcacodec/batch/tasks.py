"""What a batch is made of."""

import enum
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from pcacodec.atomic import Stamp

PIPE = Path("-")


class Action(enum.Enum):
    CODE = enum.auto()  # as the options say
    WRAP = enum.auto()  # any bytes, into a .pca file or out of one
    COPY = enum.auto()
    FOLDER = enum.auto()
    LINK = enum.auto()
    RECOGNISE = enum.auto()  # its output is there already, if that was made from this very source


class Target(NamedTuple):
    path: Path
    replace: bool = False  # set only for a file that was there from the start: one output never replaces another


class Task(NamedTuple):
    source: Path
    size: int = 0  # in bytes
    name: str = ""  # below the folder that was named
    action: Action = Action.CODE
    stamp: Stamp | None = None
    output_names: tuple[str, ...] = ()  # best first
    root: Path | None = None  # the top of the output, where a model's copy belongs
    targets: tuple[Target, ...] = ()  # the first whose format holds the image is written
    link: str = ""  # what a LINK points at, in the source
    start: int | None = None  # of an entry, if the source is a pack
    original: Path | None = None  # the file that it must give back
    follows: str = ""  # in a pack, the name of the file before, if it may lean on that one. They run together
    place: int = 0  # of a source, in such a group
    is_followed: bool = False

    @property
    def label(self) -> str:
        """What messages call it."""
        if self.start is not None:
            return f"{self.source}: {self.name}"
        return "standard input" if self.source == PIPE else str(self.source)

    @property
    def output_link(self) -> str:
        """Where coding adds a suffix to a file's name, it adds the same to a link to it and to that link's target."""
        return self.link + self.output_names[0].removeprefix(self.name)

    @property
    def is_file(self) -> bool:
        return self.action not in (Action.FOLDER, Action.LINK)


@dataclass
class Batch:
    tasks: list[Task] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    existing: list[Task] = field(default_factory=list)  # skipped, as their output is there
    others: int = 0  # files in the folders that are not inputs
    left_out: list[Path] = field(default_factory=list)  # what no folder or pack can take

    def fail(self, task: Task, reason: str) -> None:
        self.failures.append(f"{task.label}: {reason}")
