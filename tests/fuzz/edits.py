"""Damage that gets past the checksums."""

import zlib

from pcacodec.format.container import Container
from pcacodec.format.fields import number
from pcacodec.format.parts import Directory, write_directory
from pcacodec.format.signature import PARTS

MAX_BYTES = 1 << 22  # what a damaged file may decode to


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
