"""The inputs of `decode` and `verify`: .pca files, the files that were copied beside them, and the entries of packs."""

import contextlib
import mmap
import os
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from pcacodec.batch.inputs import Gatherer, task_for
from pcacodec.batch.names import PCA, converted_names, is_coded, is_housekeeping, is_reserved, source_name
from pcacodec.batch.tasks import PIPE, Action, Task
from pcacodec.decoding.file import is_restored_as
from pcacodec.decoding.packs.catalogue import Catalogue, entry_data
from pcacodec.errors import PcaCodecError, describe_error
from pcacodec.files.find import Found
from pcacodec.files.formats import SUFFIXES
from pcacodec.format.container import Container
from pcacodec.format.fields import Data
from pcacodec.format.pack import Entry, EntryKind, is_pack
from pcacodec.model import Model

_ENTRY_ACTIONS = {
    EntryKind.IMAGE: Action.CODE,
    EntryKind.FILE: Action.WRAP,
    EntryKind.FOLDER: Action.FOLDER,
    EntryKind.LINK: Action.LINK,
}


class Conversion(NamedTuple):
    """What the user asked for in place of the source file."""

    suffix: str | None = None
    region: tuple[int, int, int, int] | None = None
    page: int | None = None

    @property
    def is_partial(self) -> bool:
        return self.region is not None or self.page is not None


NO_CONVERSION = Conversion()


class Archive(Gatherer):
    """A task's name is that of the source that it gives back."""

    wanted = ".pca files"

    def __init__(
        self,
        whole: bool,
        output: Path | None,
        conversion: Conversion = NO_CONVERSION,
        images_only: bool = False,
        spares_originals: bool = False,
    ) -> None:
        super().__init__(whole, output)
        self._conversion, self._images_only, self._spares_originals = conversion, images_only, spares_originals
        self.pack_models: dict[Path, Model] = {}
        self._last_image = ""  # the name in its pack

    def _add_file(self, found: Found, is_named: bool) -> None:
        if is_named or is_coded(found.relative):
            self._add_coded(found, is_named)
        elif is_housekeeping(found.relative):
            pass
        elif self._whole and not _is_beside_its_coded_file(found):
            self.batch.tasks.append(task_for(found, Action.COPY))
        elif not found.relative.lower().endswith(".pcam"):
            self.batch.others += 1

    def _add_coded(self, found: Found, is_named: bool) -> None:
        name = source_name(found.relative)
        data = mapped(found.path) if is_named or _depends_on_content(name) else b""
        if is_pack(data):
            fills_root = is_named and self._is_one_input and (self._whole or self._output)
            self._add_pack(found, data, "" if fills_root else self._free_name(found, name))
        elif not is_reserved(name):
            names = (self._free_name(found, choice) for choice in self._output_names(name, data, is_named))
            self.batch.tasks.append(task_for(found, Action.CODE, *names)._replace(name=name))
        elif not self._images_only:
            self.batch.tasks.append(task_for(found, Action.WRAP, self._free_name(found, name))._replace(name=name))

    def _free_name(self, found: Found, name: str) -> str:
        """Beside an original that is still there, photo.png becomes photo.decoded.png."""
        if not (self._spares_originals and os.path.lexists(found.root / name)):
            return name
        stem, suffix = os.path.splitext(name.removesuffix(".gz"))  # noqa: PTH122
        return f"{stem}.decoded{suffix}" + ".gz" * name.endswith(".gz")

    def _output_names(self, name: str, data: Data, is_named: bool = False) -> tuple[str, ...]:
        if data and self._conversion == NO_CONVERSION:
            with contextlib.suppress(PcaCodecError):  # decoding it will say what is wrong
                file, suffix = Container(data), PurePosixPath(name).suffix
                if file.origin and is_restored_as(file, suffix):
                    # `-o small.pca` drops a suffix. In a folder, only medical and scientific files come without one.
                    own = file.origin.suffix
                    was_dropped = not suffix and (own in SUFFIXES or (is_named and own != ".dcm"))
                    return (name + own * was_dropped,)
        return converted_names(name, self._conversion.suffix)

    def _keeps_link(self, link: Found) -> bool:
        if not is_coded(link.relative):
            return True
        return is_coded(os.readlink(link.path)) and link.path.is_file() and not is_pack(mapped(link.path))  # noqa: PTH115

    def _add_link(self, link: Found, target: str) -> None:
        task = task_for(link, Action.LINK)._replace(link=target)
        if is_coded(link.relative):
            name, target = source_name(link.relative), source_name(target)
            written = target if is_reserved(target) else self._output_names(target, mapped(link.path))[0]
            task = task._replace(name=name, output_names=(name + written.removeprefix(target),), link=target)
        self.batch.tasks.append(task)

    def _add_pack(self, found: Found, data: Data, folder: str) -> None:
        """Its entries go into `folder`, below the output's root."""
        try:
            catalogue = Catalogue(data)
            self.batch.failures += [f"{found.path}: {damage}" for damage in catalogue.damage()]
            for table in catalogue.tables():
                for entry in table.entries():
                    self._add_entry(found, catalogue, entry, folder)
            if model := catalogue.model():
                self.pack_models[found.path] = model
        except PcaCodecError as error:
            self.batch.failures.append(f"{found.path}: {describe_error(error)}")

    def _add_entry(self, found: Found, catalogue: Catalogue, entry: Entry, folder: str) -> None:
        if entry.kind == EntryKind.MODEL or (self._images_only and entry.kind != EntryKind.IMAGE):
            return
        action, name = _ENTRY_ACTIONS[entry.kind], "/".join(filter(None, (folder, entry.name)))
        task = Task(found.path, entry.size, name, action, entry.stamp, (name,), found.root, start=entry.start)
        if entry.kind == EntryKind.IMAGE:
            task, self._last_image = task._replace(follows=self._last_image if entry.leans else ""), entry.name
        try:
            if not (_is_plain_path(entry.name) or (action is Action.FOLDER and not entry.name)):
                raise PcaCodecError("this name would lead out of the output folder")
            if action is Action.LINK:
                task = task._replace(link=catalogue.link_target(entry))
            elif action is Action.CODE:
                data = entry_data(found.path, entry.start, entry.size) if _depends_on_content(name) else b""
                task = task._replace(output_names=self._output_names(name, data))
            self.batch.tasks.append(task)
        except PcaCodecError as error:
            self.batch.fail(task, describe_error(error))


def mapped(path: Path) -> Data:
    """A file's bytes, of which only those that are looked at are read. Nothing if it is no readable, regular file."""
    try:
        if path == PIPE or not path.is_file():
            return b""
        with path.open("rb") as file:
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    except (OSError, ValueError):
        return b""


def _is_beside_its_coded_file(found: Found) -> bool:
    """As `encode` without -o leaves an original. The coded file is the one to give back."""
    return is_coded(found.relative + PCA) and os.path.isfile(f"{found.path}{PCA}")  # noqa: PTH113


def _depends_on_content(name: str) -> bool:
    """A PNG or a TIFF has the same name whether it is restored or written anew, which spares a look at most files."""
    format = SUFFIXES.get(os.path.splitext(name)[1].lower())  # noqa: PTH122
    return format is None or format.lossy


def _is_plain_path(name: str) -> bool:
    is_foreign = os.sep != "/" and (os.sep in name or ":" in name)
    return not is_foreign and not {"", ".", ".."} & set(name.split("/"))
