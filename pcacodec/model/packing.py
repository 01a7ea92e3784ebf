"""The body of a packed .pcam file: a directory and the terms of each change, in one compressed stream."""

import json
import math
import struct
from typing import Any

import numpy as np

from pcacodec.coders import dictionary
from pcacodec.model.changes import MOST_STEP, Change, Changes, Term

# A few kilobytes can describe any number of zeros. These are several times what the largest trained model has.
_MOST_VALUES, _MOST_DIRECTORY = 1 << 26, 1 << 20  # in all the arrays and terms together; bytes
MOST_IN_ARRAY = 1 << 23  # its sums take 8 bytes each
_MOST_TERMS = 8  # of one array
_WIDTHS = tuple("12345")  # the bytes of a term's value
_TYPES = ("u1", "i1", "u2", "i2", "u4", "i4", "f2", "f4")
_LENGTHS = struct.Struct("<II")  # of the directory and of the terms, unpacked


def pack(directory: dict[str, Any], changes: Changes) -> bytes:
    entries, body = [], bytearray()
    for name, change in sorted(changes.items()):
        if change is not None:
            planes = [_to_planes(term.values) for term in change.terms]
            terms = [[step, code, values.shape] for (step, values), (code, _) in zip(change.terms, planes, strict=True)]
            entries.append([name, change.dtype.str[1:], change.shape, change.start, terms])
            body += b"".join(data for _, data in planes)
    dropped = sorted(name for name, change in changes.items() if change is None)
    text = json.dumps(directory | {"arrays": entries, "dropped": dropped}, sort_keys=True, separators=(",", ":"))
    return _LENGTHS.pack(len(text), len(body)) + dictionary.pack_numbers(text.encode() + body)


def packed_size(changes: Changes) -> int:
    return len(pack({}, changes))


def unpack(body: memoryview) -> tuple[Any, Changes]:
    """The directory and the changes. Every size is checked before anything of that size is made."""
    if len(body) < _LENGTHS.size:
        raise ValueError("cut short")
    position, length = _LENGTHS.unpack_from(body)
    if position > _MOST_DIRECTORY or length > _MOST_VALUES:
        raise ValueError("too large")
    data = dictionary.unpack(body[_LENGTHS.size :], position + length)
    directory = json.loads(data[:position].decode())
    _check_sizes(directory["arrays"])
    changes: Changes = dict.fromkeys(directory["dropped"])
    for name, code, shape, start, listed in directory["arrays"]:
        if not isinstance(name, str) or name in changes or code not in _TYPES or len(listed) > _MOST_TERMS:
            raise ValueError("array entry")
        terms = []
        for step, term_code, term_shape in listed:
            fits = all(side in (1, whole) for side, whole in zip(term_shape, shape, strict=True))
            if not (fits and type(step) is int and 0 < step <= MOST_STEP):
                raise ValueError("term entry")
            values, position = _from_planes(data, position, term_code, checked_size(term_shape))
            terms.append(Term(step, values.reshape(term_shape)))
        changes[name] = Change(np.dtype("<" + code), tuple(shape), start, tuple(terms))
    if position != len(data):
        raise ValueError("length")
    return directory, changes


def checked_size(shape: Any) -> int:
    if not isinstance(shape, list) or any(type(side) is not int or side < 0 for side in shape):
        raise ValueError("array shape")
    return math.prod(shape)


def _check_sizes(entries: Any) -> None:
    """A term counts as its whole array, which is the work of adding it."""
    sizes = [(checked_size(shape), len(terms)) for _, _, shape, _, terms in entries]
    if (
        any(size > MOST_IN_ARRAY for size, _ in sizes)
        or sum(size * (1 + terms) for size, terms in sizes) > _MOST_VALUES
    ):
        raise ValueError("too large")


def _to_planes(values: np.ndarray) -> tuple[str, bytes]:
    """A type code, and every value's first byte, then every value's second... Signs go in the lowest bit."""
    numbers = values.astype("<i8").ravel()
    if is_signed := numbers.min(initial=0) < 0:
        numbers = (numbers << 1) ^ (numbers >> 63)
    width = max(1, (int(numbers.max(initial=0)).bit_length() + 7) // 8)
    return f"{'i' if is_signed else 'u'}{width}", numbers.view(np.uint8).reshape(-1, 8)[:, :width].T.tobytes()


def _from_planes(data: bytes, position: int, code: str, count: int) -> tuple[np.ndarray, int]:
    """The values, in the narrowest type that holds them, and the position after them."""
    kind, digit = code[0], code[1:]
    if kind not in ("u", "i") or digit not in _WIDTHS:
        raise ValueError("term type")
    width = int(digit)
    size = 1 << (width - 1).bit_length()
    whole = np.zeros((count, size), np.uint8)
    whole[:, :width] = np.frombuffer(data, np.uint8, width * count, position).reshape(width, count).T
    numbers = whole.view(f"<u{size}")[:, 0]
    if kind == "i":
        numbers = (numbers >> 1).view(f"<i{size}") ^ -(numbers & 1).view(f"<i{size}")
    return numbers.view("<i8") if size == 8 else numbers, position + width * count
