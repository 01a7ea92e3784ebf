"""docs/format/floats.md, plainly. Python's floats are binary64, and None is a gap or a place outside the tile."""

import itertools
import math
import struct
from types import SimpleNamespace

import numpy as np

from tests.reference.entropy import TOTAL, Stream, starts_of

RAW_BITS = [0] * 14 + [1, 1, 1, 2, 2, 2, 3, 3, 4, 5, 6, 7, 8, 10, 12, 15, 0]
FIRST = [sum(2**bits for bits in RAW_BITS[:token]) for token in range(31)]
ESCAPE = FIRST[30]
NEAR_ZERO, FAR, FIELD, WEIGHT, ADJUSTMENT, RUN, KIND = 24, 25, 26, 27, 28, 34, 44
LARGEST = 2.0**959

OWN = [
    [(-1, -1), (-1, 1), (0, -1)],
    [(-2, -2), (-2, -1), (-2, 0), (-2, 1), (-2, 2), (-1, -2), (-1, 2), (0, -2)],
    [*((-3, dx) for dx in range(-3, 4)), (-2, -3), (-2, 3), (-1, -3), (0, -3)],
]
SQUARE = list(itertools.product(range(-2, 3), repeat=2))
REFERRED = [
    [place for place in SQUARE if max(map(abs, place)) == 1],
    [(-2, 0), (0, -2), (0, 2), (2, 0)],
    [place for place in SQUARE if max(map(abs, place)) == 2 and 0 not in place],
]
NEAR = [(16, 0, -1), (12, -1, 0), (6, -1, -1), (6, -1, 1), (6, 0, -2), (6, -2, 0)]
NEAR += [(3, -1, -2), (3, -1, 2), (3, -2, -1), (3, -2, 1)]


def clamp(value, low, high):
    return max(low, min(high, value))


def exponent(value):
    return math.frexp(value)[1] - 1 if abs(value) >= 2.0**-1022 else -1023


def unfold(number):
    return -(number + 1) // 2 if number % 2 else number // 2


def bell(width):
    middles = [64 * first + 32 * 2**bits - 16 for first, bits in zip(FIRST, RAW_BITS, strict=True)]
    heights = [2**24 * width**6 // (width**2 + middle**2) ** 3 for middle in middles]
    return [height * 2**bits + heights[0] // 2**11 for height, bits in zip(heights, RAW_BITS, strict=True)]


def first_weights(row):
    if row < 24:
        return bell(5 * (9 + 2 * (row % 4)) * 2 ** (row // 4) // 2)
    if row < RUN:
        return bell(256 if row == NEAR_ZERO else 2048 if row < ADJUSTMENT else 64)
    return [token < (2 if row < KIND else 6) for token in range(31)]


class Row:
    def __init__(self, row):
        self.starts, self.wait, self.gain = starts_of(first_weights(row)), 4, 7 if row < 24 else 10
        self.counts = [(end - start) // (32 if row >= RUN else 1) for start, end in itertools.pairwise(self.starts)]

    def count(self, token):
        self.counts[token] += 2**self.gain
        self.wait -= 1
        if self.wait == 0:
            if sum(self.counts) > 2 ** (self.gain + 13):
                self.counts = [count // 2 for count in self.counts]
            scale = (TOTAL - 31) * 2**32 // sum(self.counts)
            self.starts = [sum(self.counts[:token]) * scale // 2**32 + token for token in range(31)] + [TOTAL]
            self.wait = 4 + sum(self.counts) // 2 ** (self.gain + 5)


class Payload:
    def __init__(self, fields):
        self.strands = Stream(fields.chunk()), Stream(fields.chunk())
        self.raw, self.rows, self.tokens, self.settled = int.from_bytes(fields.rest(), "little"), {}, [], 0

    def token(self, row):
        if row not in self.rows:
            self.rows[row] = Row(row)
        strand = self.strands[len(self.tokens) % 2]
        token = strand.token(self.rows[row].starts)
        strand.refill()
        self.tokens.append((row, token))
        return token

    def settle(self):
        for index in range(self.settled, len(self.tokens)):
            if self.settled < 4096 or index % 5 == 0:
                self.rows[self.tokens[index][0]].count(self.tokens[index][1])
        self.settled = len(self.tokens)

    def bits(self, count):
        bits, self.raw = self.raw & 2**count - 1, self.raw >> count
        return bits

    def whole(self, row):
        token = self.token(row)
        return FIRST[token] + self.bits(RAW_BITS[token])

    def magnitude(self, row, likely, precision, grain):
        if (number := self.whole(row)) == 0:
            return 0.0
        power = clamp(likely + unfold(number - 1), grain, 959)
        count = min(power - grain, precision - 1)
        return math.ldexp(2**count + self.bits(count), power - count)

    def signed(self, *arguments):
        magnitude = self.magnitude(*arguments)
        return -magnitude if magnitude and self.bits(1) else magnitude

    def field(self, low, high):
        return int(clamp(self.signed(FIELD, 2, 53, 0), low, high))


def taps_of(reach, references):
    planes = range(references + 1)
    return [(n, *place) for ring in range(reach) for n in planes for place in (REFERRED if n else OWN)[ring]]


def read_predictor(payload, taps):
    grain, weights = payload.field(-53, 0), []
    for _ in range(1 + len(taps)):
        weights.append(clamp(payload.signed(WEIGHT, -4, 53, grain), -65536.0, 65536.0))
        payload.settle()
    return weights[0], list(zip(weights[1:], taps, strict=True))


def read_header(payload, references):
    head = SimpleNamespace(precision=payload.field(1, 53), grain=payload.field(-960, 959))
    head.first_error, reach, head.rim_excess = payload.field(head.grain, 959), payload.field(1, 3), payload.field(0, 40)
    head.middle = payload.signed(FAR, head.first_error, head.precision, head.grain)
    head.background = payload.signed(FAR, head.first_error, head.precision, head.grain) if payload.field(0, 1) else None
    head.inner = read_predictor(payload, taps_of(reach, references))
    head.rim = read_predictor(payload, taps_of(1, references)) if reach > 1 else head.inner
    return head


def inner_guess(head, planes, y, x):
    if (north := planes[0].get((y - 1, x))) is None:
        return None
    total = (north - head.middle) * head.inner[0]
    for weight, (n, dy, dx) in head.inner[1]:
        value, base = planes[n].get((y + dy, x + dx)), planes[n].get((y, x)) if n else north
        if weight and None in (value, base):
            return None
        total += (value - base) * weight if weight else 0.0
    return north + total


def rim_guess(head, planes, y, x):
    def is_known(place):
        return planes[0].get((y + place[0], x + place[1])) is not None

    def value_at(n, dy, dx):
        if (dy, dx) < (0, 0) and not is_known((dy, dx)):
            dy, dx = next(filter(is_known, [(-1, 0), (0, -1), (-1, 1)]), (-1, -1))
        return planes[n].get((y + dy, x + dx))

    north = head.middle if value_at(0, -1, 0) is None else value_at(0, -1, 0)
    total = (north - head.middle) * head.rim[0]
    for weight, (n, dy, dx) in head.rim[1]:
        value, base = value_at(n, dy, dx), planes[n].get((y, x)) if n else north
        total += 0.0 if None in (value, base) else (value - base) * weight
    return north + total


def surprise_of(error, trend):
    return clamp(struct.unpack("<i", struct.pack("<f", error))[0] // 2**15 - 127 * 256 - trend, -2047, 2047)


def expect(head, planes, past, y, x, agility):
    """All that is known of a sample before its bits."""
    guess = inner_guess(head, planes, y, x)
    s = SimpleNamespace(place=(y, x), unit=head.first_error + (head.rim_excess if guess is None else 0))
    s.guess = clamp(rim_guess(head, planes, y, x) if guess is None else guess, -LARGEST, LARGEST)
    west = past.trends.get((y, x - 1), past.trends.get((y - 1, x), 0))
    s.trend = (west + past.trends.get((y - 1, x + 2), west)) // 2
    total = weights = np.float32(0)
    for weight, dy, dx in NEAR:
        if (y + dy, x + dx) in past.errors:
            total, weights = total + past.errors[y + dy, x + dx] * np.float32(weight), weights + np.float32(weight)
    s.surprise = surprise_of(total / weights, s.trend) if weights else 0
    expected = s.trend + s.surprise * agility // 256 + 256 * s.unit
    last_bit = max(exponent(s.guess) + 1 - head.precision, head.grain)
    s.size = max(min(expected // 256 - 1, 960), last_bit)
    s.row = clamp((expected - 256 * (s.size + 2)) // 64 + 24, 0, 23)
    s.spot = s.guess * 2.0**-s.size + 2.0 ** (max(last_bit - s.size, -960) - 1)
    w, n, nw, ne = (past.kinds.get((y + dy, x + dx), 0) for dy, dx in [(0, -1), (-1, 0), (-1, -1), (-1, 1)])
    s.context = 72 * w + 12 * n + 6 * (nw > 0) + 3 * (ne > 0)
    if len(planes) > 1:
        s.context += 1 if planes[1].get((y, x)) is None else 2 * (planes[1][y, x] == head.background)
    return s


def read_uniform_run(payload, head, planes, past, run):
    """Whether the samples have got their kind from one token."""
    places, (y, x) = [sample.place for sample in run], run[0].place
    kind = past.kinds.get((y, x - 1)) or past.kinds.get((y - 1, x))
    if not kind or any((y + dy, x + dx) in past.errors for y, x in places for dy, dx in [(0, -1), (-1, 0), (-1, 1)]):
        return False
    is_doubtful = len(planes) > 1 and any(planes[1].get(place) not in (None, head.background) for place in places)
    is_uniform = payload.token(RUN + 2 * (kind - 1) + is_doubtful)
    payload.settle()
    for sample in run if is_uniform else []:
        sample.kind, sample.surprise = kind, 0
    return is_uniform


def read_tokens(payload, s):
    s.kind = payload.token(KIND + s.context) if s.context else 0
    if s.kind == 0:
        s.number = payload.whole(s.row)
        if s.number == ESCAPE and not s.context:
            s.kind = payload.token(KIND)
    s.kind = min(s.kind, 5)


def read_plain(payload, head, s):
    if s.number == ESCAPE:
        return payload.signed(FAR, max(exponent(s.guess), s.size), head.precision, head.grain)
    centre = float(math.floor(s.spot))
    cell = centre + unfold(s.number) if s.spot - centre < 0.5 else centre - unfold(s.number)
    length = max(exponent(max(cell, -cell - 1)) + 1, 0)
    if length == 0 and s.size > head.precision + head.grain:
        magnitude = payload.magnitude(NEAR_ZERO, s.size - 1, head.precision, head.grain)
        return 0.0 - magnitude if cell < 0 else magnitude
    count = max(min(head.precision - length, s.size - head.grain), 0)
    return (cell * 2.0**count + payload.bits(count)) * 2.0 ** (s.size - count)


def finish(payload, head, planes, past, s):
    (y, x), past.kinds[s.place], past.trends[s.place] = s.place, s.kind, s.trend + s.surprise // 8
    if s.kind:
        referred = planes[1].get((y, x)) if len(planes) > 1 else None
        others = [None, head.background, planes[0].get((y, x - 1)), planes[0].get((y - 1, x)), referred]
        planes[0][y, x] = others[s.kind - 1]
        return
    planes[0][y, x] = value = clamp(read_plain(payload, head, s), -LARGEST, LARGEST)
    least = 2.0 ** max(head.grain - 4 - head.first_error, -100)
    past.errors[y, x] = error = np.float32(min(abs(value - s.guess) * 2.0**-s.unit + least, 2.0**100))
    past.squares += s.surprise**2
    past.products += s.surprise * max(surprise_of(error, s.trend), s.surprise - 768)


def decode_plane(payload, height, width, references):
    head, planes = read_header(payload, len(references)), [{}, *references]
    past = SimpleNamespace(kinds={}, errors={}, trends={}, squares=2**20, products=2**19)
    for diagonal in range(width + 3 * (height - 1)):
        places = [(y, diagonal - 3 * y) for y in range(height) if 0 <= diagonal - 3 * y < width]
        agility = clamp(256 * past.products // past.squares, 0, 256)
        for start in range(0, len(places), 16):
            run = [expect(head, planes, past, y, x, agility) for y, x in places[start : start + 16]]
            for sample in [] if read_uniform_run(payload, head, planes, past, run) else run:
                read_tokens(payload, sample)
            for sample in run:
                finish(payload, head, planes, past, sample)
            payload.settle()
    return planes[0]


def decode_tile(fields, shape, guide):
    """The numbers as a flat list. The guide, if any, is such a list too."""
    (height, width, channels), payload, planes = shape, Payload(fields), []
    places = list(itertools.product(range(height), range(width)))
    for channel in range(channels):
        references = [] if guide is None else [dict(zip(places, guide[channel::channels], strict=True))]
        planes.append(decode_plane(payload, height, width, references + planes[-1:]))
    return [plane[place] for place in places for plane in planes]


def resampled_line(given, wanted):
    divisor, points = max(wanted - 1, 1), min(8, len(given))
    for i in range(wanted):
        start = clamp(i * (len(given) - 1) // divisor - 3, 0, len(given) - points)
        place, total = (i * (len(given) - 1) - start * divisor) / divisor, 0.0
        for j in range(points):
            others = [k for k in range(points) if k != j]
            total += given[start + j] * (math.prod(place - k for k in others) / math.prod(j - k for k in others))
        yield total


def resampled(numbers, shape, wanted):
    """From a flat list to another."""
    grid = np.array(numbers, float).reshape(shape)
    for axis in (1, 0):
        grid = np.apply_along_axis(
            lambda line, size: list(resampled_line(line.tolist(), size)), axis, grid, wanted[axis]
        )
    return [None if math.isnan(number) else number for number in grid.ravel().tolist()]


def decode_with_relief(nodes_fields, fields, shape, spread, guide):
    coarse = (*(math.ceil(4 * (side - 1) / (4 + spread)) + 1 for side in shape[:2]), shape[2])
    nodes = decode_tile(nodes_fields, coarse, guide and resampled(guide, shape, coarse))
    pairs = zip(decode_tile(fields, shape, None), resampled(nodes, coarse, shape), strict=True)
    return [None if None in pair else pair[0] + pair[1] for pair in pairs]


def read_scaling(fields, layer, dtype):
    *has_terms, layer.is_single, has_fill, has_bound, has_levels = fields.flags()
    terms = [fields.value(np.dtype("f8")) if has else float(n) for has, n in zip(has_terms, (0, 1, 1, 0), strict=True)]
    layer.first, layer.scale, layer.divisor, layer.offset = terms
    layer.fill = fields.value(dtype) if has_fill else None
    layer.bound = fields.value(np.dtype("f8")) if has_bound else 0
    layer.low, layer.high = (fields.value(dtype), fields.value(dtype)) if has_bound else (0, 0)
    layer.top = fields.number() if has_levels else 0
    layer.counts_steps = bool(terms != [0, 1, 1, 0] or layer.bound or layer.top)


def guide_number(sample, layer):
    """As the coder takes it."""
    number = sample
    if layer.counts_steps:
        number = (float(sample) - layer.offset) * layer.divisor / layer.scale
        number = float(round(number)) - layer.first + 0.0 if math.isfinite(number) else number
    if isinstance(number, int):
        is_number = abs(number) < 2**53
    else:
        is_number = 2.0**-900 <= abs(number) < 2.0**900 or str(number) == "0.0"
    if not is_number or sample == layer.fill:
        return layer.top or None
    return int(clamp(number, 0, layer.top - 1)) if layer.top else float(number)


def adjustments(fields, numbers):
    payload, slots = Payload(fields), {}
    for place, number in enumerate(numbers):
        if place % 32 == 0:
            payload.settle()
        if number is None:
            continue
        key = int(clamp(number, -(2**30), 2**30)) + 2**30 + 1
        known_key, before = slots.get(key % 65536, (0, 0))
        row, before = (ADJUSTMENT + 3 + clamp(before, -2, 2), before) if known_key == key else (ADJUSTMENT, 0)
        slots[key % 65536] = key, clamp(before + unfold(payload.whole(row)), -8191, 8191)
        yield slots[key % 65536][1]


def samples_of(numbers, layer, dtype, corrections):
    """The bits of each sample. `corrections` are the fields of the adjustments, or None."""
    changes = adjustments(corrections, numbers) if corrections else itertools.repeat(0)

    def bits_of(number):
        level = (number + layer.first) * layer.scale / layer.divisor + layer.offset
        level = clamp(level, float(layer.low), float(layer.high)) if layer.bound else level
        if dtype.kind != "f":
            return int(clamp(level, -(2**53), 2**53)) % 256**dtype.itemsize
        size = 4 if layer.is_single else dtype.itemsize
        with np.errstate(all="ignore"):
            bits = (np.array(level).astype(f"f{size}").view(f"u{size}").item() + next(changes)) % 256**size
            return np.array(bits, f"u{size}").view(f"f{size}").astype(dtype).view(f"u{dtype.itemsize}").item()

    return [0 if number is None else bits_of(number) for number in numbers]
