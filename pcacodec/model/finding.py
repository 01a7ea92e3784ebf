"""Finding the model that a file names."""

import contextlib
import functools
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from pcacodec.atomic import write_atomically
from pcacodec.errors import DamagedModelError, MissingModelError, PcaCodecError, WrongModelError
from pcacodec.model import BUILTIN_FOLDER, SUFFIX, Model, ModelSource, builtin_named, file

ENVIRONMENT_VARIABLE = "PCACODEC_MODELS"
COPY_NAME = re.compile(f"[0-9a-f]{{{2 * file.ID_BYTES}}}" + re.escape(SUFFIX))
Places = Iterable[str | os.PathLike[str]]

_MOST_FOUND = 1 << 16
_found: dict[object, str] = {}  # where each search ended, as a loader asks the same for every file of a folder


def as_model(source: ModelSource) -> Model:
    """A model, or the one at a path. A file is read again only when it has changed."""
    if isinstance(source, Model):
        return source
    if not isinstance(source, str | os.PathLike):
        raise PcaCodecError(f"model must be a Model or a path, not {type(source).__name__}")
    try:
        status = os.stat(source)  # noqa: PTH116 (making a Path would double a thumbnail's time)
    except OSError:
        return Model.load(source)  # which says what is wrong
    return _load(os.fspath(source), status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


@functools.lru_cache(maxsize=8)
def _load(path: str, *stamp: int) -> Model:
    return Model.load(path)


def folders_above(path: str | os.PathLike[str]) -> list[Path]:
    """Where a file's model may lie: its own folder and those above, by its given path and then by its real one."""
    given = Path(os.path.normpath(Path(path).absolute()))
    return list(dict.fromkeys([*given.parents, *Path(os.path.realpath(path)).parents]))


def file_name(model_id: str) -> str:
    """The name for a copy of a model that is left beside the files that need it."""
    return model_id + SUFFIX


def is_builtin(model: Model) -> bool:
    """Whether every install has this model. One that only shares a built-in one's id could never be found."""
    if (path := builtin_ids().get(model.id)) is None:
        return False
    if as_model(path) != model:
        raise PcaCodecError(f"the model has the same id, {model.id}, as a built-in one: train it with another seed")
    return True


def leave_copy(model: Model, folder: Path, replace: bool = False) -> None:
    """Put a copy where `decode` will look for it: a file must not outlive the only copy of its model."""
    path = folder / file_name(model.id)
    if path.is_file():
        try:
            if Model.load(path) == model:
                return
            raise PcaCodecError(
                f"{path} is another model, which other files may need: write to another folder, or use --embed-model"
            )
        except DamagedModelError:
            if not replace:
                raise PcaCodecError(f"the model's copy {path} is damaged (encode --force replaces it)") from None
    write_atomically(path, model.to_bytes(), replace and path.is_file(), repeatable=True)  # workers race to write it


def leave_copy_unless_found(model: Model, path: str | os.PathLike[str]) -> None:
    """Beside a new file, unless `decode` would find the model already, as in a folder above."""
    places = folders_above(path)
    with contextlib.suppress(PcaCodecError):
        if find_model(model.id, search=places) == model:
            return
    leave_copy(model, places[0])


@functools.cache
def builtin_ids() -> dict[str | None, Path]:
    return {_stated_id(path): path for path in BUILTIN_FOLDER.glob("*" + SUFFIX)}


@functools.cache
def _builtin(model_id: str) -> Model:
    return builtin_named(builtin_ids()[model_id].stem)


def find_model(model_id: str, given: ModelSource | None = None, search: Places = (), around: object = None) -> Model:
    """The one with this id: as given, built in, in `search`, in a folder `around` a path, or in PCACODEC_MODELS."""
    if given is not None and (model := as_model(given)).id == model_id:
        return model
    if model_id in builtin_ids():
        return _builtin(model_id)
    if given is not None:
        raise WrongModelError(f"wrong model: the file needs {model_id}, and the one given is {model.id}")
    search = (search,) if isinstance(search, str | os.PathLike) else tuple(search)
    folder = os.path.dirname(around) if isinstance(around, str | os.PathLike) else None  # noqa: PTH120 (Path's is slow)
    asked = model_id, search, folder, os.environ.get(ENVIRONMENT_VARIABLE, "")
    with contextlib.suppress(KeyError, PcaCodecError):
        if (model := as_model(_found[asked])).id == model_id:
            return model
    above = folders_above(around) if isinstance(around, str | os.PathLike) else []
    if len(_found) >= _MOST_FOUND:
        _found.clear()
    model, _found[asked] = _search(
        model_id, [Path(place) for place in (*search, *above, *asked[3].split(os.pathsep)) if place]
    )
    return model


def _search(model_id: str, places: list[Path]) -> tuple[Model, str]:
    damage = None
    for path in _candidates(model_id, places):
        try:
            if (model := as_model(path)).id == model_id:
                return model, os.fspath(path)
        except DamagedModelError as error:  # a good copy may lie further on
            damage = damage or error
    searched = ", ".join(["the built-in models", *map(str, places)])
    raise damage or MissingModelError(
        f"model {model_id} not found: searched {searched}; give its path, or add its folder to {ENVIRONMENT_VARIABLE}"
    )


def _candidates(model_id: str, places: list[Path]) -> Iterator[Path]:
    """Files named after the id come first, as listing a folder of a million images is slow."""
    for place in places:
        if os.path.isfile(named := place / file_name(model_id)):  # noqa: PTH113 (Path's raises without permission)
            yield named
    for place in places:
        try:
            paths = sorted(place.glob("*.[pP][cC][aA][mM]")) if place.is_dir() else [place]
        except OSError:
            continue
        yield from (path for path in paths if _stated_id(path) == model_id)


def _stated_id(path: Path) -> str | None:
    try:
        if not path.is_file():
            return None
        with path.open("rb") as source:
            return file.stated_id(source.read(file.ID_END))
    except OSError:
        return None
