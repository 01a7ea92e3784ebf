"""A plain reader of .pcam files, written from docs/format/container.md. It shares no code with the package."""

import functools
import hashlib
import io
import json
import lzma
import math
from importlib import resources

import numpy as np

PHOTO_1 = "c95dd568242922d5e24c61884ffce1ad6cc3ee35adba9bf3695e34eeb1113403"


def read_model(data):
    """The id and the arrays."""
    file = io.BytesIO(data)
    magic, version, digest = file.read(4), u32(file), file.read(32)
    assert magic == b"PCAM" and hashlib.sha256(data[40:]).digest() == digest
    return digest[:4].hex(), {1: plain_arrays, 2: changed_arrays}[version](file)


def u32(file):
    return int.from_bytes(file.read(4), "little")


def plain_arrays(file):
    arrays = {}
    for name, code, shape in json.loads(file.read(u32(file)))["arrays"]:
        file.read(-file.tell() % 64)
        arrays[name] = np.frombuffer(file.read(math.prod(shape) * int(code[1])), "<" + code).reshape(shape)
    assert not file.read()
    return arrays


def changed_arrays(file):
    lengths = u32(file), u32(file)
    window = min(max(sum(lengths), 2**12), 2**23)
    data = lzma.decompress(file.read(), lzma.FORMAT_RAW, filters=[{"id": lzma.FILTER_LZMA2, "dict_size": window}])
    assert len(data) == sum(lengths)
    unpacked = io.BytesIO(data)
    directory = json.loads(unpacked.read(lengths[0]))
    base = builtin_arrays(directory["base"])
    arrays = {name: array for name, array in base.items() if name not in directory["dropped"]}
    for name, code, shape, start, terms in directory["arrays"]:
        whole = np.dtype("<" + code.replace("f", "i"))
        sums = np.zeros(shape, np.int64)
        if start is not None:
            assert base[start].dtype == "<" + code
            sums += base[start].view(whole)[tuple(slice(length) for length in shape)]
        for step, term_code, term_shape in terms:
            sums += step * term_values(unpacked, term_code, term_shape)
        arrays[name] = sums.clip(np.iinfo(whole).min, np.iinfo(whole).max).astype(whole).view("<" + code)
    assert not unpacked.read()
    return arrays


def term_values(file, code, shape):
    numbers = np.zeros(shape, np.int64)
    for place in range(int(code[1])):
        numbers += np.frombuffer(file.read(numbers.size), np.uint8).reshape(shape).astype(np.int64) * 256**place
    return np.where(numbers % 2, -(numbers + 1) // 2, numbers // 2) if code[0] == "i" else numbers


@functools.cache
def builtin_arrays(base):
    files = (path.read_bytes() for path in (resources.files("pcacodec") / "model" / "builtin").iterdir())
    (data,) = (data for data in files if data[8:40].hex() == base)
    return read_model(data)[1]
