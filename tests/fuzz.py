"""Fuzz the .pca and .pcam parsers with checksums repaired: python -m tests.fuzz [--cases N] [--seed S]

Every case must give a result or a PcaCodecError. A crash, a hang, a warning, an index out of bounds or a runaway
allocation ends the run, and the case's number repeats it: --seed S --first N --cases 1.
"""

import argparse
import collections
import faulthandler
import hashlib
import json
import os
import pickle
import random
import re
import resource
import struct
import subprocess
import sys
import warnings
import zlib

import numpy as np

import pcacodec
from pcacodec.coders import dictionary
from pcacodec.format.container import Container
from pcacodec.format.fields import number
from pcacodec.format.parts import Directory, write_directory
from pcacodec.format.signature import PARTS
from pcacodec.model import builtin_model
from pcacodec.model.file import PACKED

MAX_BYTES = 1 << 22
SECONDS_A_CASE = 180  # the first to reach a kernel compiles it
MOST_MEMORY_KB = 1_500_000


def mutated(data, rng):
    """A few edits, most of them near the start, where the fields are."""
    data = bytearray(data)
    for _ in range(rng.choice((1, 1, 1, 2, 3, 8))):
        place = rng.randrange(min(len(data), rng.choice((4, 16, 64, 1 << 30))) + 1)
        length, edit = rng.choice((1, 1, 2, 4, 9, 40)), rng.randrange(7)
        if edit < 2 and place < len(data):
            data[place] ^= 1 << rng.randrange(8)
        elif edit == 2:
            data[place : place + length] = bytes([rng.choice((0, 1, 127, 128, 255))]) * length
        elif edit == 3:
            data[place : place + length] = rng.randbytes(length)
        elif edit == 4:
            data[place:place] = rng.randbytes(length)
        else:
            del data[place : place + length if edit == 5 else None]
    return bytes(data)


def parts_of(data):
    """All that describes the blocks, and the blocks."""
    file = Container(data)
    blocks = [file.block(index) for index in range(file.parts[-1].blocks.stop)]
    if data.startswith(PARTS):
        return [PARTS + write_directory(Directory(file.parts, file.origin, None)), *blocks]
    return [data[: file.unchecked_block(0).position], *blocks]


def sealed(description, *blocks):
    """A file whose checksums hold."""
    index = b"".join(len(block).to_bytes(4, "little") + zlib.crc32(block).to_bytes(4, "little") for block in blocks)
    if description.startswith(PARTS):
        front, directory = PARTS, description.removeprefix(PARTS)
        tail = index + directory + number(len(directory))[::-1]
    else:
        front, blocks, tail = (description, (), blocks[0]) if len(blocks) == 1 else (description, blocks, index)
    return front + b"".join(blocks) + tail + zlib.crc32(front + tail).to_bytes(4, "little")


def mutated_file(data, rng):
    parts = parts_of(data)
    if rng.random() < 0.3:
        kept = len(PARTS) if data.startswith(PARTS) else 2
        parts[0] = parts[0][:kept] + mutated(parts[0][kept:], rng)
    else:
        place = rng.randrange(1, len(parts))
        parts[place] = mutated(parts[place], rng)
    return sealed(*parts)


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


def run_case(data, model, rng):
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


def run(seeds, seed, first, cases):
    warnings.simplefilter("error", RuntimeWarning)
    faulthandler.enable()
    outcomes = collections.Counter()
    for case in range(first, first + cases):
        faulthandler.dump_traceback_later(SECONDS_A_CASE, exit=True)
        rng = random.Random(f"{seed} {case}")
        try:
            run_case(*rng.choice(seeds), rng)
            outcomes["decoded"] += 1
        except pcacodec.PcaCodecError as error:
            outcomes[type(error).__name__] += 1
        except Exception as error:
            error.add_note(f"in case {case} of seed {seed}")
            raise
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // (1024 if sys.platform == "darwin" else 1)
        assert peak < MOST_MEMORY_KB, f"case {case} of seed {seed} took {peak} kB"
    faulthandler.cancel_dump_traceback_later()
    print(json.dumps(outcomes))


def fuzz(seed, first, cases):
    """Encode here, and decode in a process with bounds checks, which then compiles only the decoders."""
    from tests.cases import CASES, encoded

    environment = os.environ | {"NUMBA_BOUNDSCHECK": "1", "PYTHONPATH": os.pathsep.join(sys.path)}
    script = "import pickle, sys; from tests import fuzz; fuzz.run(*pickle.load(sys.stdin.buffer))"
    arguments = pickle.dumps(([encoded(name) for name in CASES], seed, first, cases))
    return json.loads(subprocess.check_output([sys.executable, "-c", script], input=arguments, env=environment))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--first", type=int, default=0)
    print(fuzz(**vars(parser.parse_args())))
