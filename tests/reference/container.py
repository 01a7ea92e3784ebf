"""A plain decoder for .pca files, written from docs/format/container.md. It shares no code with the package.

It asserts where the page says "must". Float samples are carried as their bits, so that every NaN stays itself.
"""

import itertools
import lzma
import math
import struct
import zlib
from types import SimpleNamespace

import numpy as np

from tests.reference import adaptive, classic, drawn, exact, floats, moves, viewing
from tests.reference.model import PHOTO_1, builtin_arrays, read_model

TYPES = ["b1", "u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "f4", "f8", "c8", "c16"]
AXES = sorted("".join(order) for names in ("XY", "CXY", "PXY", "CPXY") for order in itertools.permutations(names))


class Fields:
    def __init__(self, data):
        self.data, self.position = bytes(data), 0

    def take(self, count):
        self.position += count
        assert self.position <= len(self.data)
        return self.data[self.position - count : self.position]

    def unsigned(self, size):
        return int.from_bytes(self.take(size), "little")

    def flags(self):
        byte = self.unsigned(1)
        return [byte >> bit & 1 for bit in range(8)]

    def number(self):
        digits = [self.unsigned(1)]
        while digits[-1] >= 128:
            digits.append(self.unsigned(1))
        assert len(digits) <= 9
        return sum(digit % 128 * 128**place for place, digit in enumerate(digits))

    def chunk(self):
        return self.take(self.number())

    def value(self, dtype):
        return to_value(self.unsigned(dtype.itemsize), dtype)

    def rest(self):
        return self.take(len(self.data) - self.position)


def to_value(bits, dtype):
    return np.array(bits, f"u{dtype.itemsize}").view(dtype).item()


def to_bits(value, dtype):
    return np.array(value, dtype).view(f"u{dtype.itemsize}").item()


def packed_bytes(data, size):
    if len(data) == size:
        return data
    window = min(max(size, 2**12), 2**23)
    data = lzma.decompress(data, lzma.FORMAT_RAW, filters=[{"id": lzma.FILTER_LZMA2, "dict_size": window}])
    assert len(data) == size
    return data


def packed_array(data, shape, size, kind):
    """The bits of each sample, as a flat list."""
    height, width, channels = shape
    places = list(itertools.product(range(height), range(width), range(channels)))
    if kind == 4:
        row = (width + 7) // 8
        data = packed_bytes(data, channels * height * row)
        return [data[(c * height + y) * row + x // 8] >> (7 - x % 8) & 1 for y, x, c in places]
    data, samples = packed_bytes(data, len(places) * size), []
    for y, x, c in places:
        if kind in (1, 3):
            sample = sum(data[((c * size + k) * height + y) * width + x] << 8 * k for k in range(size))
        else:
            sample = int.from_bytes(data[len(samples) * size :][:size], "little")
        samples.append((sample + samples[-channels]) % 256**size if kind in (2, 3) and x else sample)
    return samples


def read_header(fields):
    square, colour, deep, general, tiled, has_model, has_metadata, has_extras = fields.flags()
    head = SimpleNamespace(width=fields.number(), pages=1, big_endian=False, entries=[], metadata_length=0)
    head.height = head.width if square else fields.number()
    if general:
        assert not colour and not deep
        head.big_endian, code = divmod(fields.unsigned(1), 128)
        head.type, head.axes = np.dtype(TYPES[code]), AXES[fields.unsigned(1)]
        head.pages = fields.number() if "P" in head.axes else 1
        head.channels = fields.number() if "C" in head.axes else 1
    else:
        head.type = np.dtype("u2" if deep else "u1")
        head.axes, head.channels = ("YXC", 3) if colour else ("YX", 1)
    head.working = np.dtype({"b": "u1", "c": f"f{head.type.itemsize // 2}"}.get(head.type.kind, head.type))
    head.rows, head.columns = (fields.number(), fields.number()) if tiled else (1, 1)
    head.model_id = fields.take(4).hex() if has_model else None
    if has_metadata:
        head.entries = [(fields.chunk().decode(), fields.number()) for _ in range(fields.number())]
        head.metadata_length = fields.number()
    _, has_exact, has_nodata, embeds_model, has_lag, follows, *unused = fields.flags() if has_extras else [0] * 8
    assert not any(unused)
    head.exact = [fields.number() for _ in range(fields.number())] if has_exact else []
    head.nodata = fields.value(head.working) if has_nodata else None
    head.model_length = fields.number() if embeds_model else 0
    head.lag = fields.number() if has_lag else 0
    head.follows = fields.take(4) if follows else None
    assert has_lag <= head.lag < head.pages and (head.pages == 1 or not follows)
    return head


def read_file(data):
    """The main array's header, the metadata, the embedded model and the main array's tiles."""
    assert data[:2] in (b"\x9c\xa1", b"\x9c\xa2")
    head, *rest = read_parts_form(data) if data[:3] == b"\x9c\xa2\x0a" else read_plain_form(data)
    head.version = data[1] % 16
    return head, *rest


def read_blocks(data, start, stop, count):
    """The blocks and their index fill start..stop."""
    fields, index, blocks = Fields(data[start:stop]), data[stop - 8 * count : stop], []
    for length, checksum in struct.iter_unpack("<II", index):
        blocks.append(fields.take(length))
        assert zlib.crc32(blocks[-1]) == checksum
    assert fields.rest() == index
    assert zlib.crc32(data[:start] + index + data[stop:-4]) == int.from_bytes(data[-4:], "little")
    return blocks


def read_plain_form(data):
    fields = Fields(data[:-4])
    fields.take(2)
    head = read_header(fields)
    entries = Fields(packed_bytes(fields.take(head.metadata_length), sum(length for _, length in head.entries)))
    metadata = {name: entries.take(length) for name, length in head.entries}
    model = fields.take(head.model_length)
    if (count := head.pages * head.rows * head.columns) > 1:
        return head, metadata, model, read_blocks(data, fields.position, len(data) - 4, count)
    assert zlib.crc32(data[:-4]) == int.from_bytes(data[-4:], "little")
    return head, metadata, model, [fields.rest()]


def read_parts(data):
    """The origin, and each part's role, its header or size, and its blocks."""
    backwards = Fields(data[:-4][::-1])
    length = backwards.number()
    start = len(data) - 4 - backwards.position - length
    fields, found = Fields(data[start : start + length]), []
    is_small, has_origin, low, high, *unused = fields.flags()
    assert not any(unused) and (has_origin or not (low or high))
    origin = SimpleNamespace(fate=low + 2 * high, hash=fields.take(8), suffix=fields.chunk()) if has_origin else None
    for _ in range(fields.number()):
        if (role := fields.unsigned(1)) <= 2:
            head = read_header(fields)
            found.append((role, head, head.pages * head.rows * head.columns))
        else:
            size = fields.number()
            found.append((role, size, size if role == 3 else (size + 2**22 - 1) // 2**22))
    count = sum(count for _, _, count in found)
    if is_small:
        assert zlib.crc32(data[:-4]) == int.from_bytes(data[-4:], "little")
        body = Fields(data[3:start])
        blocks = iter([body.take(fields.number()) for _ in range(count)])
        assert not body.rest()
    else:
        blocks = iter(read_blocks(data, 3, start, count))
    assert not fields.rest()
    return origin, [(role, described, list(itertools.islice(blocks, count))) for role, described, count in found]


def plain_bytes(found, wanted):
    size, blocks = next(((size, blocks) for role, size, blocks in found if role == wanted), (0, []))
    return b"".join(packed_bytes(block, min(2**22, size - 2**22 * place)) for place, block in enumerate(blocks))


def read_parts_form(data):
    _, found = read_parts(data)
    fields = Fields(plain_bytes(found, 6) or b"\0")
    entries = [(fields.chunk().decode(), fields.number()) for _ in range(fields.number())]
    head, tiles = next((head, tiles) for role, head, tiles in found if role == 0)
    return head, {name: fields.take(length) for name, length in entries}, plain_bytes(found, 7), tiles


def parts(length, count):
    cells = (length + 63) // 64
    return [slice(64 * (i * cells // count), min(64 * ((i + 1) * cells // count), length)) for i in range(count)]


def read_layer(data, dtype):
    fields = Fields(data)
    first = fields.unsigned(1)
    layer = SimpleNamespace(
        coder=0,
        mapping=0,
        corrections=b"",
        overlay=b"",
        levelling=b"",
        top=None,
        guide=0,
        moves=b"",
        viewing=0,
        bound=0,
    )
    if first >= 128:
        layer.parameter = 256 * (first - 128) + fields.unsigned(1)
    else:
        second = fields.unsigned(1) if first // 4 % 8 >= 6 else first // 4 % 8
        layer.guide = second // 16 % 4
        layer.coder, layer.mapping, layer.parameter = first % 4, second % 8, fields.number()
        layer.coder += 4 * (first // 4 % 8 == 6)
        read_mapping(fields, layer, dtype)
        layer.corrections = fields.chunk() if first & 32 else b""
        layer.overlay = fields.chunk() if first & 64 else b""
        layer.levelling = fields.chunk() if second & 8 else b""
        layer.moves = fields.chunk() if second & 64 else b""
        if second & 128:
            layer.viewing = fields.unsigned(1)
            assert layer.coder == 0 and 0 < layer.viewing < 32
    layer.payload = fields.rest()
    return layer


def read_mapping(fields, layer, dtype):
    assert layer.mapping <= 6
    if layer.mapping == 6:
        floats.read_scaling(fields, layer, dtype)
    if layer.mapping in (1, 2, 3):
        layer.low, layer.high = fields.value(dtype), fields.value(dtype)
    if layer.mapping in (2, 3) and dtype.kind == "f":
        (layer.scale,) = struct.unpack("<d", fields.take(8))
        layer.top = math.ceil((layer.high - layer.low) / layer.scale)
    elif layer.mapping in (2, 3):
        layer.scale = fields.number()
        layer.top = (layer.high - layer.low + layer.scale - 1) // layer.scale
    elif layer.mapping in (4, 5):
        layer.top, layer.table = fields.number() - 1, fields.chunk()


def guide_codes(guide, layer, dtype):
    """From the bits of (H, W, C) samples."""
    if layer.mapping == 6:
        numbers = [floats.guide_number(to_value(bits, dtype), layer) for bits in guide.ravel()]
        return np.reshape(numbers, guide.shape) if layer.top else numbers
    assert layer.coder <= 1 and layer.mapping <= 4
    if layer.mapping == 4:
        table = [to_value(bits, dtype) for bits in packed_array(layer.table, (1, layer.top + 1, 1), dtype.itemsize, 3)]

    def code(v):
        if layer.mapping == 4:
            return min(sum(entry < v or (math.isnan(v) and not math.isnan(entry)) for entry in table), layer.top)
        if layer.mapping <= 1:
            return v
        v = layer.low if math.isnan(v) else max(layer.low, min(layer.high, v))
        if dtype.kind == "f":
            return round((v - layer.low) / layer.scale)
        return (v - layer.low + (layer.scale // 2 if layer.mapping == 3 else 0)) // layer.scale

    return np.reshape([code(to_value(bits, dtype)) for bits in guide.ravel()], guide.shape)


def run_coder(layer, shape, code_type, arrays, guide):
    if layer.coder == 2:
        if layer.mapping == 5 and layer.top == 0:
            return [0] * math.prod(shape)
        return packed_array(layer.payload, shape, code_type.itemsize, layer.parameter)
    if layer.coder == 4 and layer.parameter:
        fields = Fields(layer.payload)
        return floats.decode_with_relief(Fields(fields.chunk()), fields, shape, layer.parameter, guide)
    if layer.coder == 4:
        return floats.decode_tile(Fields(layer.payload), shape, guide)
    largest = 256**code_type.itemsize - 1
    if layer.coder == 0:
        step = (1024 + layer.parameter % 1024) * 2 ** (layer.parameter // 1024) // 4
        fields = Fields(layer.payload)
        preface = viewing.read_preface(fields, layer.viewing, shape) if layer.viewing else None
        codes = adaptive.decode_tile(fields.rest(), shape, largest, step, arrays, guide, preface)
    elif layer.coder == 1:
        codes = exact.decode_tile(layer.payload, shape, largest, layer.parameter, arrays, guide)
    elif layer.coder == 5:
        codes = drawn.decode_tile(Fields(layer.payload), shape, code_type.itemsize)
    else:
        codes = classic.decode_tile(layer.payload, shape, largest, arrays)
    return np.ravel(codes).tolist()


def correct(codes, corrections, largest):
    fields = Fields(corrections)
    bound, count = fields.number(), fields.number()
    numbers, position = packed_array(fields.rest(), (1, count, 2), 4, 1), -1
    for gap, magnitude in zip(numbers[::2], numbers[1::2], strict=True):
        position += gap // 2 + 1
        change = (magnitude + 1) * (2 * bound + 1)
        codes[position] = max(0, min(largest, codes[position] + (-change if gap % 2 else change)))


def map_codes(codes, layer, channels, dtype):
    if layer.mapping == 0:
        return codes
    if layer.mapping == 1:
        return [max(layer.low, min(layer.high, code)) for code in codes]
    codes = [min(code, layer.top) for code in codes]
    if layer.mapping in (2, 3):
        return [to_bits(min(code * layer.scale + layer.low, layer.high), dtype) for code in codes]
    width = channels if layer.mapping == 5 else 1
    table = packed_array(layer.table, (1, layer.top + 1, width), dtype.itemsize, 3)
    return [sample for code in codes for sample in table[code * width : (code + 1) * width]]


def avoid_nodata(samples, nodata, dtype):
    if dtype.kind == "f":
        direction = -math.inf if nodata == np.finfo(dtype).max else math.inf
        neighbour = np.nextafter(dtype.type(nodata), dtype.type(direction))
    else:
        neighbour = nodata - 1 if nodata == np.iinfo(dtype).max else nodata + 1
    return [to_bits(neighbour, dtype) if to_value(sample, dtype) == nodata else sample for sample in samples]


def level(samples, layer, shape, dtype):
    assert layer.mapping not in (4, 5) and not is_lossless(layer)
    (height, width, channels), fields = shape, Fields(layer.levelling)
    quantum = struct.unpack("<d", fields.take(8))[0] if dtype.kind == "f" else fields.number()
    reach, rows, columns = fields.number(), (height + 7) // 8, (width + 7) // 8
    codes = np.ravel(exact.decode_tile(fields.chunk(), (channels * rows, columns, 1), 255, 0, {})).tolist()
    assert max(codes) <= 16
    count = fields.number()
    exempt = set(itertools.accumulate(gap + 1 for gap in packed_array(fields.rest(), (1, count, 1), 4, 1)))
    low, high = (layer.low, layer.high) if layer.mapping else (0, 256**dtype.itemsize - 1)
    moving = 0
    for (c, row, column), code in zip(np.ndindex(channels, rows, columns), codes, strict=True):
        for i, j in np.ndindex(8, 8):
            move, y, x = ((code - 8) * reach + (3 * i + 5 * j) % 8) // 8, 8 * row + i, 8 * column + j
            moving += move != 0
            if move and moving not in exempt and y < height and x < width:
                position = (y * width + x) * channels + c
                value = move * quantum + to_value(samples[position], dtype)
                samples[position] = to_bits(max(low, min(high, value)), dtype)
    assert max(exempt, default=0) <= moving


def read_mask(fields, rows, width):
    counts = packed_array(fields.chunk(), (1, rows, 1), 2, 1)
    turns = iter(packed_array(fields.chunk(), (1, sum(counts), 1), 2, 1))
    mask, above = [], []
    for count in counts:
        columns = []
        for place, turn in enumerate(itertools.islice(turns, count)):
            start = above[place] if len(above) == count else columns[-1] if columns else 0
            columns.append(start + (-(turn + 1) // 2 if turn % 2 else turn // 2))
        assert all(a < b for a, b in itertools.pairwise([-1, *columns, width]))
        mask.append([sum(column <= x for column in columns) % 2 for x in range(width)])
        above = columns
    return mask


def apply_overlay(samples, overlay, shape, dtype, codes):
    (height, width, channels), fields = shape, Fields(overlay)
    one_plane, one_value, at_gaps, *_ = fields.flags()
    if at_gaps:
        holes = [position for position, code in enumerate(codes) if code is None]
    else:
        mask = read_mask(fields, height if one_plane else channels * height, width)
        places = itertools.product(range(height), range(width), range(channels))
        holes = [position for position, (y, x, c) in enumerate(places) if mask[y if one_plane else c * height + y][x]]
    stored = packed_array(fields.rest(), (1, 1 if one_value else len(holes), 1), dtype.itemsize, 1)
    for position, sample in zip(holes, itertools.cycle(stored)):
        samples[position] = sample


def is_lossless(layer):
    return (
        layer.mapping != 3
        and not layer.bound
        and (layer.coder in (2, 4, 5) or (layer.coder, layer.parameter) == (1, 0))
    )


def decode_layer(data, shape, head, arrays, guides=()):
    dtype = head.working
    layer = read_layer(data, dtype)
    code_type = dtype if layer.mapping <= 1 else np.dtype("u1" if layer.top < 256 else "u2")
    guide = guide_codes(dict(guides)[layer.guide], layer, dtype) if layer.guide else None
    guide = moves.moved(guide, layer.moves, 256**code_type.itemsize - 1) if layer.moves else guide
    if "view.picture" in arrays and layer.guide != 2 and layer.coder == 0:
        arrays = builtin_arrays(PHOTO_1)
    codes = run_coder(layer, (*shape[:2], 1) if layer.mapping == 5 else shape, code_type, arrays, guide)
    if layer.mapping == 6:
        codes = [None if layer.top and code >= layer.top else code for code in codes]
        samples = floats.samples_of(codes, layer, dtype, layer.corrections and Fields(layer.corrections))
    else:
        if layer.corrections:
            correct(codes, layer.corrections, 256**code_type.itemsize - 1)
        samples = map_codes(codes, layer, shape[2], dtype)
    if head.nodata is not None and not is_lossless(layer):
        samples = avoid_nodata(samples, head.nodata, dtype)
    if layer.levelling:
        level(samples, layer, shape, dtype)
    if layer.overlay:
        apply_overlay(samples, layer.overlay, shape, dtype, codes)
    return np.array(samples, f"u{dtype.itemsize}").reshape(shape)


def decode_tile(data, out, head, arrays, guides):
    fields, (height, width, channels) = Fields(data), out.shape
    if head.exact:
        out[:, :, head.exact] = decode_layer(fields.chunk(), (height, width, len(head.exact)), head, arrays)
    others = [channel for channel in range(channels) if channel not in head.exact]
    main = fields.rest()
    has_checksum = head.version >= 2 and is_lossless(read_layer(main, head.working))
    guides = {source: guide[:, :, others] for source, guide in guides.items()}
    layer = main[:-2] if has_checksum else main
    out[:, :, others] = decode_layer(layer, (height, width, len(others)), head, arrays, guides)
    if has_checksum:
        assert zlib.crc32(out.astype(f"<u{out.itemsize}").tobytes()) % 2**16 == int.from_bytes(main[-2:], "little")


def decode_array(head, tiles, embedded, models, before=None):
    """The (P, H, W, C) samples. `before` is the main image of the file that this one follows."""
    arrays = dict([read_model(embedded)] if embedded else models)[head.model_id] if head.model_id else {}
    channels = head.channels * (2 if head.type.kind == "c" else 1)
    bits = np.zeros((head.pages, head.height, head.width, channels), f"u{head.working.itemsize}")
    places = itertools.product(range(head.pages), parts(head.height, head.rows), parts(head.width, head.columns))
    picture = None
    if "view.picture" in arrays:
        (picture,) = decode_pages(arrays["view.picture"].tobytes(), models)[2]
        picture = picture if picture.dtype == head.type and picture.shape == bits.shape[1:] else None
    for tile, (page, rows, columns) in zip(tiles, places, strict=True):
        guides = {1: bits[page - head.lag, rows, columns]} if head.lag and page // head.lag % 16 else {}
        guides |= {} if picture is None else {2: picture[rows, columns].view(bits.dtype)}
        guides |= {3: before[0, rows, columns].view(bits.dtype)} if head.follows else {}
        decode_tile(tile, bits[page, rows, columns], head, arrays, guides)
        if head.type.kind == "b":
            bits[page, rows, columns] = bits[page, rows, columns] != 0
    return bits.view(head.type)


def decode_pages(data, models, before=None):
    head, metadata, embedded, tiles = read_file(data)
    return head, metadata, decode_array(head, tiles, embedded, models, before)


def decode(data, models):
    """The image and its metadata. `models` maps ids to arrays."""
    head, metadata, image = decode_pages(data, models)
    image = np.einsum(f"PYXC->{head.axes}{''.join(a for a in 'PC' if a not in head.axes)}", image)
    image = image.reshape(image.shape[: len(head.axes)])
    return image.byteswap().view(image.dtype.newbyteorder(">")) if head.big_endian else image, metadata
