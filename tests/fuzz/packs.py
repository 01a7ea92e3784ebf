"""Packs: their tables, their index, and entries that are not what the table says."""

import contextlib
import struct
import warnings
import zlib

import pcacodec
from pcacodec.format.fields import number
from tests.fuzz.edits import MAX_BYTES, mutated
from tests.reference.pack import read_entries


def seeds():
    from tests.sources import PACKS, packed

    return [read_entries(packed(name)) for name in PACKS]


def record(mark, position, body):
    front = b"\x9c" + mark + struct.pack("<QI", position, len(body)) + body
    return front + struct.pack("<I", zlib.crc32(front))


def forged(entries, rng):
    """One group, with sound records, and damage at one or two of the stages of writing it."""
    stages = rng.sample(range(6), rng.choice((1, 1, 2)))

    def stage(which, data):
        return mutated(data, rng) if which in stages else data

    if 0 in stages:
        entries = [entry._replace(kind=rng.randrange(6)) if rng.random() < 0.2 else entry for entry in entries]
        entries = [rng.choice(entries) if rng.random() < 0.2 else entry for entry in entries]
    rows = [struct.pack("<BHqQ", entry.kind, entry.permissions, 1, len(entry.content)) for entry in entries]
    columns = stage(1, bytes(byte for column in zip(*rows, strict=True) for byte in column))
    names = stage(2, b"\0".join(entry.name for entry in entries))
    table = stage(3, number(3) + number(len(rows)) + zlib.compress(columns + names, wbits=-15))
    data = b"\x9c\xa2\x0c" + record(b"TAB", 3, table) + b"".join(entry.content for entry in entries)
    images = sum(entry.kind in (0, 5) for entry in entries)
    index = stage(4, number(1) + struct.pack("<QQH", 3, len(data), images) + entries[0].name + b"\0")
    data += record(b"TAB", len(data), table)
    return stage(5, data + record(b"IDX", len(data), index) + struct.pack("<Q", len(data)))


def run_case(entries, rng):
    data = forged(entries, rng)
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        pcacodec.info(data)
        pack, entry = pcacodec.open(data, max_bytes=MAX_BYTES, threads=1), rng.choice(entries)
        for read, key in ((pack.__getitem__, rng.randrange(-2, 5)), (pack.read, entry.name.decode())):
            with contextlib.suppress(pcacodec.PcaCodecError):
                read(key)
        assert isinstance(pack.names + pack.other_names, list)
        pcacodec.verify(data, max_bytes=MAX_BYTES, threads=1)
    return "read"
