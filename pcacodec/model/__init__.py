"""What training produces and coding uses."""

import functools
import hashlib
import os
import threading
from collections.abc import Callable, Mapping
from pathlib import Path
from types import MappingProxyType
from typing import Any, TypeVar

import numpy as np

from pcacodec.atomic import write_atomically
from pcacodec.errors import PcaCodecError
from pcacodec.model import file
from pcacodec.model.changes import Arrays, Changes

Derived = TypeVar("Derived")

SUFFIX = ".pcam"
BUILTIN_FOLDER = Path(__file__).parent / "builtin"
BUILTIN_NAME = "photo-1"
_BEST_NAME = "photo-2"  # changes to it that give smaller files, but slower ones to code
PICTURE = "view.picture"  # the array in which a model may carry a view that its images share: a .pca file

_deriving = threading.RLock()


def _renew_lock() -> None:
    """A fork copies the lock as it is, perhaps held by a thread that the child does not have."""
    global _deriving
    _deriving = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_lock)


class Model:
    """Named read-only arrays for one coder, with notes on how they were trained. It is immutable, and pickles."""

    def __init__(
        self, coder: str, arrays: Mapping[str, np.ndarray], notes: Mapping[str, Any] = MappingProxyType({})
    ) -> None:
        self.__setstate__(file.pack(coder, arrays, notes))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Model":
        """Read a .pcam file and check it."""
        try:
            with Path(path).open("rb") as source:
                # A large file that is no model is refused from its first bytes.
                is_model = source.peek().startswith(file.MAGIC)
                buffer = file.aligned_buffer(os.fstat(source.fileno()).st_size if is_model else 0)
                buffer = buffer[: source.readinto(buffer.data)]
        except OSError as error:
            raise PcaCodecError(f"cannot read the model {path}: {error.strerror}") from error
        model = cls.__new__(cls)
        model._adopt(buffer, f"the model {path}")
        return model

    @classmethod
    def from_bytes(cls, data: bytes | memoryview) -> "Model":
        """The model whose .pcam file holds these bytes."""
        model = cls.__new__(cls)
        model.__setstate__(data)
        return model

    @classmethod
    def from_changes(cls, changes: Changes, notes: Mapping[str, Any] = MappingProxyType({})) -> "Model":
        """The built-in model with these changes. Its file holds only them, packed."""
        base = builtin_model()
        return cls.from_bytes(file.pack_changes(base.coder, file.stated_hash(base._data), changes, notes))

    def to_bytes(self) -> bytes:
        return bytes(self._data)

    def save(self, path: str | os.PathLike[str], *, replace: bool = True) -> None:
        write_atomically(path, self._data, replace)

    @property
    def id(self) -> str:
        """The start of the hash of its content, in hexadecimal. Files name their model by it."""
        return self._id

    @property
    def coder(self) -> str:
        return self._contents.coder

    @property
    def arrays(self) -> Mapping[str, np.ndarray]:
        return self._arrays

    @property
    def notes(self) -> dict[str, Any]:
        return dict(self._contents.notes)

    @property
    def size(self) -> int:
        """The length of its file, in bytes."""
        return len(self._data)

    @property
    def masks(self) -> np.ndarray:
        """A classic model's (M, N) weights, each in row, column, channel order."""
        if "classic.masks" not in self.arrays:
            raise AttributeError("only a classic model has a single array of masks")
        return self.arrays["classic.masks"]

    def derived(self, function: Callable[["Model"], Derived]) -> Derived:
        """`function(self)`, computed once for this model however many threads ask."""
        if function not in self._derived:
            with _deriving:
                if function not in self._derived:
                    self._derived[function] = function(self)
        return self._derived[function]

    def _adopt(self, buffer: np.ndarray, name: str) -> None:
        self._data = buffer.data.toreadonly()
        self._contents = file.unpack(self._data, name, _base_arrays)
        self._arrays = MappingProxyType(self._contents.arrays)
        self._id = str(file.stated_id(bytes(self._data[: file.ID_END])))
        self._derived: dict[Callable[..., Any], Any] = {}

    def __getstate__(self) -> bytes:
        return self.to_bytes()

    def __setstate__(self, data: bytes | memoryview) -> None:
        buffer = file.aligned_buffer(len(data))
        buffer[:] = np.frombuffer(data, np.uint8)
        self._adopt(buffer, "the model")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Model) and self._id == other._id and self.to_bytes() == other.to_bytes()

    def __hash__(self) -> int:
        return hash(self._id)

    def __repr__(self) -> str:
        return f"<pcacodec.Model {self.id}, {self.coder}, {self.size:,} bytes>"


ModelSource = Model | str | os.PathLike[str]


def builtin_name(effort: str) -> str:
    return _BEST_NAME if effort in ("best", "scout") else BUILTIN_NAME


def builtin_model(effort: str = "default") -> Model:
    """The photo model that is used when no other is given."""
    return builtin_named(builtin_name(effort))


@functools.cache
def builtin_named(name: str) -> Model:
    return Model.load(BUILTIN_FOLDER / (name + SUFFIX))


def _base_arrays(base_hash: str) -> Arrays | None:
    base = builtin_model()
    return base.arrays if file.stated_hash(base._data) == base_hash else None


def fingerprint(image: np.ndarray) -> int:
    """64 bits that identify an image by its samples, whatever its memory layout, byte order or axes of length 1."""
    samples = np.ascontiguousarray(np.squeeze(image), image.dtype.newbyteorder("<"))
    digest = hashlib.sha256(f"{samples.dtype.str}{samples.shape}".encode())
    digest.update(samples.data)
    return int.from_bytes(digest.digest()[:8], "little")
