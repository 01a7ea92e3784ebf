"""docs/format/pack.md, plainly, for packs with no damage."""

import collections
import struct
import zlib

from tests.reference import container, sources
from tests.reference.container import Fields
from tests.reference.model import read_model

Entry = collections.namedtuple("Entry", "name kind permissions time content")


def read_record(data, position, mark):
    """Its body, and where it ends."""
    found, stated, length = struct.unpack_from("<4sQI", data, position)
    end = position + 16 + length
    assert (found, stated) == (b"\x9c" + mark, position)
    assert zlib.crc32(data[position:end]) == int.from_bytes(data[end : end + 4], "little")
    return data[position + 16 : end], end + 4


def read_group(data, position):
    body, end = read_record(data, position, b"TAB")
    fields, contents, time = Fields(body), Fields(data[end:]), 0
    assert fields.number() == position
    count = fields.number()
    table = zlib.decompress(fields.rest(), -15)
    for row, name in enumerate(table[19 * count :].split(b"\0")):
        kind, permissions, step, length = struct.unpack("<BHqQ", table[row : 19 * count : count])
        time = (time + step + 2**63) % 2**64 - 2**63
        yield Entry(name, kind, permissions, time, contents.take(length))


def read_entries(data):
    assert data[:3] == b"\x9c\xa2\x0c"
    index, entries = Fields(read_record(data, int.from_bytes(data[-8:], "little"), b"IDX")[0]), []
    groups = [struct.unpack("<QQH", index.take(18)) for _ in range(index.number())]
    for (first, second, images), name in zip(groups, index.rest().split(b"\0")[:-1], strict=True):
        group = list(read_group(data, first))
        assert read_record(data, first, b"TAB")[0] == read_record(data, second, b"TAB")[0]
        assert (group[0].name, sum(entry.kind in (0, 5) for entry in group)) == (name, images)
        entries += group
    return entries


def unpack(data, models):
    """Each entry but the model, with the restored file or the link's target as its content."""
    before = last = None
    for entry in read_entries(data):
        if entry.kind == 4:
            models = dict([*models.items(), read_model(entry.content)])
        elif entry.kind == 3:
            assert zlib.crc32(entry.content[:-4]) == int.from_bytes(entry.content[-4:], "little")
            yield entry._replace(content=entry.content[:-4])
        elif entry.kind == 2:
            yield entry
        else:
            if entry.kind == 5:
                assert container.read_file(entry.content)[0].follows == last[-4:]
                before = container.decode_pages(last, models, before)[2]
            yield entry._replace(content=sources.restore(entry.content, models, before))
            last = last if entry.kind == 1 else entry.content
