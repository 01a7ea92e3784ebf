"""docs/format/sources.md, plainly. Segments that are compressed afresh all go after the source's end."""

import hashlib
import itertools
import lzma
import struct
import zlib
from types import SimpleNamespace

import imagecodecs
import numpy as np

from tests.reference import jpeg
from tests.reference.container import Fields, decode_array, plain_bytes, read_parts

PACKING = "big_endian bits spare_ones low_bit_first maxval below_maxval reversed_colours filler signed whole_parts"
COMPRESSORS = {
    5: imagecodecs.lzw_encode,
    8: zlib.compress,
    32946: zlib.compress,
    32773: imagecodecs.packbits_encode,
    34925: lzma.compress,
    50000: imagecodecs.zstd_encode,
}
ADAM7 = [(0, 8, 0, 8), (0, 8, 4, 8), (4, 8, 0, 4), (0, 4, 2, 4), (2, 4, 0, 2), (0, 2, 1, 2), (1, 2, 0, 1)]


def restore(data, models, before=None):
    origin, found = read_parts(data)
    arrays = []
    for role, head, tiles in reversed(found):
        if role <= 2:
            head.version = 2
            arrays.append(decode_array(head, tiles, plain_bytes(found, 7), models, before))
    groups = [jpeg.decode(payload) for role, _, payloads in found if role == 3 for payload in payloads]
    file = follow(plain_bytes(found, 4), plain_bytes(found, 5), arrays, groups)
    assert origin.fate != 0 or hashlib.sha256(file).digest()[:8] == origin.hash
    return file


def goes_on(fields):
    return fields.position < len(fields.data)


def follow(recipe, remainder, arrays, groups):
    if not recipe:
        return remainder
    fields = Fields(recipe)
    file = {1: lone_jpeg, 2: png, 3: spans, 4: archive}[fields.number()](fields, remainder, arrays, groups)
    assert not goes_on(fields)
    return bytes(file)


def lone_jpeg(fields, remainder, arrays, groups):
    ((stream,),) = groups
    assert len(stream) == fields.number()
    return stream


def table(fields, count):
    inner, numbers = Fields(fields.chunk()), []
    while goes_on(inner):
        numbers.append(inner.number())
    runs = (len(numbers) + 1) // 2
    lengths = [length + 1 for length in numbers[runs:]]
    lengths += [count - sum(lengths)] * bool(count)
    values = [-(number + 1) // 2 if number % 2 else number // 2 for number in numbers[:runs]]
    return [value for value, length in zip(values, lengths, strict=True) for _ in range(length)]


def offset_table(fields, lengths):
    end, offsets = 0, []
    for distance, length in zip(table(fields, len(lengths)), lengths, strict=True):
        offsets.append(end + distance)
        end += distance + length
    return offsets


def spans(fields, remainder, arrays, groups):
    extents, edits = {}, []  # bytes by their offset; and what is done to the file once they are in place
    for array in arrays:
        stored = read_stored(fields, array)
        (compressed if stored.compressed else uncompressed)(fields, stored, extents, edits)
    if goes_on(fields):
        streams = list(itertools.chain(*groups))
        assert table(fields, fields.number()) == list(map(len, groups))
        assert table(fields, len(streams)) == list(map(len, streams))
        extents |= zip(offset_table(fields, list(map(len, streams))), streams, strict=True)
    file, rest = bytearray(), Fields(remainder)
    for offset in sorted(extents):
        assert offset >= len(file)
        file += rest.take(offset - len(file)) + extents[offset]
    file += rest.rest()
    for edit in edits:
        edit(file)
    return file


def read_stored(fields, array):
    flags, digits = fields.number(), fields.number()
    stored = SimpleNamespace(compressed=flags & 1, tiled=flags & 2, framed=flags & 4)
    axes = [digits // 5**place % 5 for place in range(5)]
    order = [axis - 1 for axis in axes if axis]
    shape = [array.shape[axis - 1] if axis else 1 for axis in axes]
    sheets = array.transpose(*order, *sorted({0, 1, 2, 3} - {*order})).reshape(-1, *shape[2:])
    stored.rows, stored.columns = fields.number() or shape[2], fields.number() or shape[3]
    given = fields.number()
    for bit, name in enumerate(PACKING.split()):
        setattr(stored, name, fields.number() if given >> bit & 1 else 0)
    corners = list(itertools.product(range(0, shape[2], stored.rows), range(0, shape[3], stored.columns)))
    stored.segments = [sheet[y : y + stored.rows, x : x + stored.columns] for sheet in sheets for y, x in corners]
    return stored


def packed_bits(values, bits, spare=0):
    text = "".join(f"{int(value):0{bits}b}" for value in values)
    text += f"{spare:08b}"[8 - -len(text) % 8 :]
    return int(text, 2).to_bytes(len(text) // 8)


def packed_row(row, stored):
    """All the steps but the mirroring."""
    if stored.maxval:
        row = np.where(row > stored.maxval, stored.maxval - stored.below_maxval, row).astype(row.dtype)
    if stored.reversed_colours:
        row = row[:, [2, 1, 0, *range(3, row.shape[1])]]
    if stored.filler:
        row = np.insert(row, row.shape[1], stored.filler - 1, axis=1)
    if stored.signed:
        row = row ^ 1 << 8 * row.itemsize - 1
    if stored.whole_parts:
        limits = np.iinfo(f"i{row.itemsize // 4}")
        row = np.nan_to_num(np.dstack([row.real, row.imag])).round().clip(limits.min, limits.max).astype(limits.dtype)
    if stored.bits:
        return packed_bits(row.ravel(), stored.bits, stored.spare_ones)
    return row.astype(row.dtype.newbyteorder(">" if stored.big_endian else "<")).tobytes()


def mirrored(data, stored):
    return bytes(int(f"{byte:08b}"[::-1], 2) for byte in data) if stored.low_bit_first else data


def uncompressed(fields, stored, extents, edits):
    first = stored.segments[0]
    full_row = len(packed_row(np.zeros((stored.columns, first.shape[2]), first.dtype), stored))
    length = stored.rows * full_row
    for offset, segment in zip(offset_table(fields, [length] * len(stored.segments)), stored.segments, strict=True):
        if offset:
            for y, row in enumerate(segment):
                extents[offset + y * full_row] = mirrored(packed_row(row, stored), stored)
            if stored.framed:
                edits.append(lambda file, end=offset + length: overwrite(file, end, file[end - 4 : end]))


def overwrite(file, offset, data):
    file[offset : offset + len(data)] = data


def predicted(data, predictor, segment, stored):
    """TIFF's predictors, on the bytes of a row."""
    size, order = segment.itemsize, ">" if stored.big_endian else "<"
    if predictor == 1:
        return data
    values = np.frombuffer(data, f"{order}u{size}")
    if predictor == 3:
        values = values.astype(f">u{size}").view("u1").reshape(-1, size).T
    values = values.reshape(-1, segment.shape[2])
    return np.vstack([values[:1], values[1:] - values[:-1]]).astype(values.dtype).tobytes()


def compressed(fields, stored, extents, edits):
    compress, predictor, directories = COMPRESSORS[fields.number()], fields.number(), fields.number()
    lengths, frame = table(fields, len(stored.segments)), 4 * bool(stored.framed)
    offsets, share = offset_table(fields, lengths), len(lengths) // directories
    extents |= {offset - frame: bytes(size + 2 * frame) for offset, size in zip(offsets, lengths, strict=True) if size}
    lists = [(offset_table(fields, [0] * directories), table(fields, directories)) for _ in range(2)]
    for places, widths in lists:
        extents |= {place: bytes(share * width) for place, width in zip(places, widths, strict=True)}

    def append(file):
        for number, (segment, offset, length) in enumerate(zip(stored.segments, offsets, lengths, strict=True)):
            if length:
                below = (stored.rows - len(segment)) * bool(stored.tiled)
                rows = np.pad(segment, [(0, below), (0, stored.columns - segment.shape[1]), (0, 0)])
                data = b"".join(predicted(packed_row(row, stored), predictor, segment, stored) for row in rows)
                data = mirrored(compress(data), stored)
                offset, length = len(file) + frame, len(data)
                file += struct.pack("<I", length) + data + data[-4:] if frame else data
            for value, (places, widths) in zip((offset, length), lists, strict=True):
                place, width = places[number // share], widths[number // share]
                entry = value.to_bytes(width, "big" if stored.big_endian else "little")
                overwrite(file, place + number % share * width, entry)

    edits.append(append)


def png_chunk(kind, content):
    return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content))


def png(fields, remainder, arrays, groups):
    ((pixels,),) = arrays
    before = fields.number() if goes_on(fields) else 0
    flags, depth, colour = 0, 1 if pixels.dtype == bool else 8 * pixels.itemsize, (0, 4, 2, 6)[pixels.shape[2] - 1]
    if goes_on(fields):
        flags, depth, colour = fields.number(), fields.number(), fields.number()
    pixels = pixels[..., : {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}[colour]]
    if colour == 0 and pixels.dtype == np.uint8:
        pixels = pixels // (255 // (2**depth - 1))
    passes = [pixels[y::down, x::across] for y, down, x, across in ADAM7] if flags & 1 else [pixels]
    lines = b"".join(b"\0" + packed_bits(row.ravel(), depth) for one in passes if one.size for row in one)
    header = struct.pack(">IIBBBBB", pixels.shape[1], pixels.shape[0], depth, colour, 0, 0, flags & 1)
    front = b"\x89PNG\r\n\x1a\n" + png_chunk(b"IHDR", header) + remainder[:before]
    end = b"" if flags & 2 else png_chunk(b"IEND", b"")
    return front + png_chunk(b"IDAT", zlib.compress(lines)) + remainder[before:] + end


def archive(fields, remainder, arrays, groups):
    rest, members = Fields(remainder), []
    for _ in range(fields.number()):
        position, level, own = fields.number(), fields.number(), rest.take(fields.number())
        chosen = [arrays[fields.number()] for _ in range(fields.number())]
        content = follow(fields.chunk(), own, chosen, [])
        members.append((position, zlib.crc32(content), zlib.compress(content, level, -15) if level else content))
    headers = bytearray(rest.rest())
    while goes_on(fields):
        position, size, kind, k = (fields.number() for _ in range(4))
        if kind == 2:
            value = k + sum(len(data) for start, _, data in members if start <= k)
        else:
            value = len(members[k][2]) if kind else members[k][1]
        overwrite(headers, position, value.to_bytes(size, "little"))
    for position, _, data in reversed(members):
        headers[position:position] = data
    return headers
