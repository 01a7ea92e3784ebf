"""Which file becomes which. Every clash is found here, before any work starts."""

import functools
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from pcacodec.files.find import Found, Search

PIPE = Path("-")


class Target(NamedTuple):
    path: Path
    replace: bool = False  # set only for a file that was there from the start: one output never replaces another


class Job(NamedTuple):
    source: Path
    size: int  # of the source, in bytes
    targets: tuple[Target, ...] = ()  # the first whose format holds the image is written
    root: Path | None = None  # the top of the output, where a model's copy belongs


@dataclass
class Plan:
    jobs: list[Job] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    existing: list[Job] = field(default_factory=list)  # skipped, as their output is there
    others: int = 0  # files in the folders that are not inputs


class Output(NamedTuple):
    """What the user asked for with -o, --force and --skip-existing."""

    path: Path | None = None  # None: beside each input
    is_folder: bool = False
    force: bool = False
    skip_existing: bool = False


def plan_reading(search: Search) -> Plan:
    jobs = [Job(found.path, _size(found.path)) for found in search.files]
    others = sum(not name.lower().endswith((".pca", ".pcam")) for name in search.others)
    return Plan(jobs, list(search.problems), others=others)


def plan_writing(
    search: Search,
    output: Output,
    names: Callable[[str], list[str]],
    *,
    spare_originals: bool = False,
    protected: Iterable[Path] = (),
) -> Plan:
    """`names` gives an input's possible output names, best first. `protected` are inputs besides those found."""
    plan = plan_reading(search)
    jobs, plan.jobs = plan.jobs, []
    places = [_places(found, output, names) for found in search.files]
    claims = _Claims([*(job.source for job in jobs), *protected])
    if spare_originals and output.path is None and not output.skip_existing:
        places = [([_beside_original(path) for path in paths], root) for paths, root in places]
    rivals = [claims.claim(paths[0], job.source) for job, (paths, _) in zip(jobs, places, strict=True)]
    for job, (paths, root), rival in zip(jobs, places, rivals, strict=True):
        if rival is not None:
            if os.path.realpath(rival) != os.path.realpath(job.source):  # else one input was named twice
                plan.failures.append(f"{job.source}: {paths[0]} is already the output of {rival}")
            continue
        exists = paths[0] != PIPE and os.path.lexists(paths[0])
        spares = [path for path in paths[1:] if claims.claim(path, job.source) is None]
        targets = (
            Target(paths[0], exists),
            *(Target(path, output.force and claims.may_replace(path)) for path in spares),
        )
        job = job._replace(targets=targets, root=root)
        if exists and (obstacle := claims.obstacle(paths[0])):
            plan.failures.append(f"{job.source}: {obstacle}")
        elif exists and output.skip_existing:
            plan.existing.append(job)
        elif exists and not output.force:
            plan.failures.append(f"{job.source}: {paths[0]} already exists (use --force or --skip-existing)")
        else:
            plan.jobs.append(job)
    return plan


def _places(found: Found, output: Output, names: Callable[[str], list[str]]) -> tuple[list[Path], Path | None]:
    """The paths that an input may be written to, and the root of its output."""
    if output.path == PIPE or (output.path is None and found.path == PIPE):
        return [PIPE], None
    if output.path is not None and not output.is_folder:
        return [output.path], output.path.parent
    root = output.path or found.root
    return [root / name for name in names(found.relative)], root


def _beside_original(path: Path) -> Path:
    return path.with_suffix(".decoded" + path.suffix) if path != PIPE and os.path.lexists(path) else path


def _size(path: Path) -> int:
    try:
        return path.stat().st_size
    except OSError:  # reading it will say what is wrong
        return 0


class _Claims:
    """Who writes which file, and which files are inputs, however links and relative paths spell them."""

    def __init__(self, inputs: list[Path]) -> None:
        self._inputs = inputs
        self._owners: dict[tuple[str, str], Path] = {}
        self._real_folder = functools.cache(os.path.realpath)

    def claim(self, path: Path, source: Path) -> Path | None:
        """Reserve an output for a source, or return the source that already has it."""
        folder, name = os.path.split(path)
        key = self._real_folder(folder), name
        rival = self._owners.get(key)
        self._owners.setdefault(key, source)
        return rival

    def obstacle(self, path: Path) -> str | None:
        """Why an existing file can be neither replaced nor taken for finished output."""
        if not os.path.isfile(path):  # noqa: PTH113 (Path's raises for a name that is too long)
            return f"{path} exists and is not a regular file"
        return f"{path} is an input, and is never replaced" if _identity(path) in self._identities else None

    def may_replace(self, path: Path) -> bool:
        return self.obstacle(path) is None

    @functools.cached_property
    def _identities(self) -> set[tuple[int, int] | None]:
        return set(map(_identity, self._inputs))


def _identity(path: Path) -> tuple[int, int] | None:
    try:
        status = os.fstat(0) if path == PIPE else path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino
