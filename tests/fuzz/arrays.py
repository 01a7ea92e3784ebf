"""Arrays and their models."""

import hashlib
import json
import re
import struct

import numpy as np

import pcacodec
from pcacodec.coders import dictionary
from pcacodec.model import builtin_model
from pcacodec.model.file import PACKED
from tests.fuzz.edits import MAX_BYTES, mutated, mutated_file, parts_of, sealed


def mutated_model(model, rng):
    """Damage the file, or one array's values, shape or type."""
    data = model.to_bytes()
    if data[4] == PACKED and rng.random() < 0.7:
        lengths = struct.unpack_from("<II", data, 40)
        unpacked = dictionary.unpack(data[48:], sum(lengths))
        parts = [unpacked[: lengths[0]], unpacked[lengths[0] :]]
        if edit := rng.randrange(3):
            parts[edit - 1] = mutated(parts[edit - 1], rng)
        else:  # other numbers in a directory that is still JSON
            claim = rng.choice(list(re.finditer(rb"(?<=[\[,])\d+", parts[0])))
            other = str(rng.choice((0, 1, -1, 0.5, int(claim[0]) + 1, 2 ** rng.randrange(70)))).encode()
            parts[0] = parts[0][: claim.start()] + other + parts[0][claim.end() :]
        body = struct.pack("<II", *map(len, parts)) + dictionary.pack(b"".join(parts))
        return pcacodec.Model.from_bytes(data[:8] + hashlib.sha256(body).digest() + body)
    if rng.random() < 0.3:
        body = mutated(data[40:2000], rng) + data[2000:]
        return pcacodec.Model.from_bytes(data[:8] + hashlib.sha256(body).digest() + body)
    arrays, edit = dict(model.arrays), rng.randrange(6)
    name = rng.choice(sorted(arrays))
    array = np.atleast_1d(arrays.pop(name))
    if edit == 1:
        arrays[name] = rng.choice(
            (array[:-1], array[..., :-1], array[:0], array[None], array.ravel(), array.repeat(2, 0))
        )
    elif edit == 2:
        arrays[name] = np.zeros(array.shape, rng.choice(("u1", "i2", "i4", "u8", "f4")))
    elif edit > 2:
        data = (
            mutated(array.tobytes(), rng) if edit < 5 else rng.choice((b"\0", b"\x7f", b"\x80", b"\xff")) * array.nbytes
        )
        arrays[name] = np.frombuffer(data.ljust(array.nbytes), array.dtype, array.size).reshape(array.shape)
    return pcacodec.Model(model.coder, arrays, model.notes)


def seeds():
    from tests.cases import CASES, encoded

    return [encoded(name) for name in CASES]


def run_case(seed, rng):
    data, model = seed
    model_id = pcacodec.info(data)["model"]
    if model_id and rng.random() < (0.3 if model else 0.04):  # the built-in model is large, and so slow to rebuild
        model = mutated_model(model or builtin_model(), rng)
        front, *tiles = parts_of(data)
        data = sealed(front.replace(bytes.fromhex(model_id), bytes.fromhex(model.id), 1), *tiles)
    else:
        data = mutated_file(data, rng)
    described = json.loads(json.dumps(pcacodec.info(data), allow_nan=False))
    image = pcacodec.decode(data, model=model, max_bytes=MAX_BYTES, threads=1)
    assert [list(image.shape), image.dtype.name] == [described["shape"], described["dtype"]]
    pcacodec.metadata(data, max_bytes=MAX_BYTES)
    return "decoded"
