"""The .pcam file: a hash, a JSON directory, and either plain arrays or packed changes to a base."""

import hashlib
import json
import struct
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from pcacodec.errors import DamagedFileError, DamagedModelError
from pcacodec.model import packing
from pcacodec.model.changes import Arrays, Changes, apply_changes

MAGIC = b"PCAM"
PLAIN, PACKED = 1, 2  # versions
CODERS = ("adaptive", "classic")
ID_BYTES = 4
ALIGNMENT = 64

_PREAMBLE = struct.Struct("<4sI32s")  # magic, version, SHA-256 of all that follows
_DIRECTORY_START = _PREAMBLE.size + 4
_TYPES = ("u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "f4", "f8")
ID_END = 8 + ID_BYTES


class ModelContents(NamedTuple):
    coder: str
    arrays: dict[str, np.ndarray]
    notes: dict[str, Any]


def stated_id(start: bytes) -> str | None:
    """The id in a file's first ID_END bytes, unchecked, or None if they are not a model's."""
    return start[8:ID_END].hex() if start.startswith(MAGIC) and len(start) >= ID_END else None


def pack(coder: str, arrays: Mapping[str, np.ndarray], notes: Mapping[str, Any]) -> bytes:
    stored = {name: np.asarray(arrays[name]) for name in sorted(arrays)}
    entries = [[name, array.dtype.str[1:], array.shape] for name, array in stored.items()]
    if coder not in CODERS or any(entry[1] not in _TYPES for entry in entries):
        raise ValueError(f"a model is for one of {CODERS}, and holds arrays of {_TYPES}")
    directory = json.dumps({"coder": coder, "arrays": entries, "notes": dict(notes)}, sort_keys=True).encode()
    body = bytearray(struct.pack("<I", len(directory)) + directory)
    for array in stored.values():
        body += bytes(-(_PREAMBLE.size + len(body)) % ALIGNMENT)
        body += array.astype(array.dtype.newbyteorder("<")).tobytes()
    return _sealed(PLAIN, bytes(body))


def pack_changes(coder: str, base_hash: str, changes: Changes, notes: Mapping[str, Any]) -> bytes:
    return _sealed(PACKED, packing.pack({"coder": coder, "base": base_hash, "notes": dict(notes)}, changes))


def _sealed(version: int, body: bytes) -> bytes:
    return _PREAMBLE.pack(MAGIC, version, hashlib.sha256(body).digest()) + body


def stated_hash(data: bytes | memoryview) -> str:
    return str(_PREAMBLE.unpack_from(data)[2].hex())


def aligned_buffer(size: int) -> np.ndarray:
    """Bytes that start on a cache line, as every array in them then does."""
    spare = np.empty(size + ALIGNMENT, np.uint8)
    return spare[-spare.ctypes.data % ALIGNMENT :][:size]


def unpack(data: memoryview, name: str, find_base: Callable[[str], Arrays | None]) -> ModelContents:
    """Check a file, and return read-only arrays. `name` is what messages call it; `find_base` takes a hash."""
    if data[: len(MAGIC)] != MAGIC:
        raise DamagedModelError(f"{name} is not a .pcam model, or its start is damaged")
    if len(data) < _DIRECTORY_START:
        raise DamagedModelError(f"{name} is damaged: it is cut short")
    _, version, digest = _PREAMBLE.unpack_from(data)
    if version not in (PLAIN, PACKED):
        raise DamagedModelError(f"{name} is damaged, or needs a newer pcacodec: its format is {version}")
    if hashlib.sha256(data[_PREAMBLE.size :]).digest() != digest:
        raise DamagedModelError(f"{name} is damaged: its content does not match its hash")
    try:
        if version == PLAIN:
            directory, arrays = _read_plain(data)
        else:
            directory, changes = packing.unpack(data[_PREAMBLE.size :])
            if (base := find_base(directory["base"])) is None:
                base_id = bytes.fromhex(directory["base"])[:ID_BYTES].hex()
                raise DamagedModelError(f"{name} needs a newer pcacodec: its base, model {base_id}, is not built in")
            arrays = apply_changes(base, changes)
        if directory["coder"] not in CODERS or not isinstance(directory["notes"], dict):
            raise ValueError("directory")
    except DamagedModelError:
        raise
    except (ValueError, TypeError, LookupError, OverflowError, RecursionError, DamagedFileError) as error:
        raise DamagedModelError(f"{name} is damaged: its directory is invalid") from error
    return ModelContents(directory["coder"], arrays, directory["notes"])


def _read_plain(data: memoryview) -> tuple[Any, dict[str, np.ndarray]]:
    """The directory, and arrays that are views of the file."""
    position = _DIRECTORY_START + int.from_bytes(data[_PREAMBLE.size : _DIRECTORY_START], "little")
    directory = json.loads(str(data[_DIRECTORY_START:position], "utf-8"))
    arrays: dict[str, np.ndarray] = {}
    for name, code, shape in directory["arrays"]:
        if not isinstance(name, str) or name in arrays or code not in _TYPES:
            raise ValueError("array entry")
        position += -position % ALIGNMENT
        arrays[name] = np.frombuffer(data, "<" + code, packing.checked_size(shape), position).reshape(shape)
        position += arrays[name].nbytes
    if position != len(data):
        raise ValueError("length")
    return directory, arrays
