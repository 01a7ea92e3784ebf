"""The .pcam file: a hash, a JSON directory and plain arrays (docs/format.md)."""

import hashlib
import json
import math
import struct
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from pcacodec.errors import DamagedModelError

MAGIC = b"PCAM"
VERSION = 1
CODERS = ("adaptive", "classic")
ID_BYTES = 4
ALIGNMENT = 64

_PREAMBLE = struct.Struct("<4sI32s")  # magic, version, SHA-256 of all that follows
_DIRECTORY_START = _PREAMBLE.size + 4
_TYPES = ("u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "f4", "f8")
ID_END = 8 + ID_BYTES


class Contents(NamedTuple):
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
    return _PREAMBLE.pack(MAGIC, VERSION, hashlib.sha256(body).digest()) + body


def aligned_buffer(size: int) -> np.ndarray:
    """Bytes that start on a cache line, as every array in them then does."""
    spare = np.empty(size + ALIGNMENT, np.uint8)
    return spare[-spare.ctypes.data % ALIGNMENT :][:size]


def unpack(data: memoryview, name: str) -> Contents:
    """Check a file, and return arrays that are views of it. `name` is what messages call it."""
    if data[: len(MAGIC)] != MAGIC:
        raise DamagedModelError(f"{name} is not a .pcam model, or its start is damaged")
    if len(data) < _DIRECTORY_START:
        raise DamagedModelError(f"{name} is damaged: it is cut short")
    _, version, digest = _PREAMBLE.unpack_from(data)
    if version != VERSION:
        raise DamagedModelError(f"{name} is damaged, or needs a newer pcacodec: its format is {version}")
    if hashlib.sha256(data[_PREAMBLE.size :]).digest() != digest:
        raise DamagedModelError(f"{name} is damaged: its content does not match its hash")
    try:
        return _read_contents(data)
    except (ValueError, TypeError, KeyError, OverflowError, RecursionError) as error:
        raise DamagedModelError(f"{name} is damaged: its directory is invalid") from error


def _read_contents(data: memoryview) -> Contents:
    position = _DIRECTORY_START + int.from_bytes(data[_PREAMBLE.size : _DIRECTORY_START], "little")
    directory = json.loads(str(data[_DIRECTORY_START:position], "utf-8"))
    arrays: dict[str, np.ndarray] = {}
    for name, code, shape in directory["arrays"]:
        if not isinstance(name, str) or name in arrays or code not in _TYPES:
            raise ValueError("array entry")
        if not isinstance(shape, list) or any(type(side) is not int or side < 0 for side in shape):
            raise ValueError("array shape")
        position += -position % ALIGNMENT
        arrays[name] = np.frombuffer(data, "<" + code, math.prod(shape), position).reshape(shape)
        position += arrays[name].nbytes
    if position != len(data) or directory["coder"] not in CODERS or not isinstance(directory["notes"], dict):
        raise ValueError("directory")
    return Contents(directory["coder"], arrays, directory["notes"])
