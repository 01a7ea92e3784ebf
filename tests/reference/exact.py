"""docs/format/exact.md, plainly. An invalid payload raises ValueError."""

import bisect
import itertools
import lzma
from collections import defaultdict
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from .entropy import Stream

BUILTIN = Path(__file__).parents[2] / "pcacodec/coders/exact/builtin"
RAW = [0] * 12 + [1] * 4 + [2] * 3 + [3] * 2 + [4] + [t - 16 for t in range(22, 30)] + [16]
FIRST = [sum(2**raw for raw in RAW[:t]) for t in range(31)]
NEAR = [(0, -1), (-1, 0), (-1, 1), (-1, -1), (0, -2), (-2, 0), (-1, 2), (-2, 1), (-1, -2), (-2, -1), (-2, 2), (-2, -2)]
FAR = [(0, -3), (-3, 0), (-3, 1), (-1, -3), (-2, 3), (-3, -1)]
AROUND = [(0, 0), (-1, 0), (0, 1), (1, 0), (-1, 1), (-1, -1), (1, 1), (1, -1)]
HERE, WEST, NORTH = (0, 0), (0, -1), (-1, 0)
TAPS = (
    [("V", 0, p) for p in NEAR[1:] + FAR]
    + [("V", 1, p) for p in [*AROUND, (0, -2), (-2, 0)]]
    + [("V", 2, p) for p in AROUND[:6]]
    + [(name, k, HERE) for k in range(3, 9) for name in "DR"]
    + [("D", k, HERE) for k in range(9, 13)]
)


def clamp(a, low, high):
    return min(max(a, low), high)


def log(a):
    e = a.bit_length() - 1
    return 64 * e + 64 * a // 2**e - 64


def require(valid):
    if not valid:
        raise ValueError("invalid payload")


def decode_tile(payload, shape, largest, error_bound, model_arrays=None, guide=None):
    """The (H, W, C) samples, as int64."""
    arrays = parameters(payload, model_arrays or {})
    numbers, planes, out = Numbers(streams_of(payload), arrays["exact.tables"]), [], np.zeros(shape, np.int64)
    is_brisk = payload[0] % 16 == 7
    require(
        not is_brisk or (largest == 255 and shape[2] <= 3 and not error_bound and guide is None and payload[0] < 32)
    )
    numbers.favours = defaultdict(lambda: [0, 0]) if payload[0] & 32 and error_bound == 0 else None
    for c in range(shape[2]):
        default = row_for(arrays["exact.predictors"], c)
        header = read_header(numbers, c, shape, largest, error_bound, default.tolist(), len(planes), guide is not None)
        if header.stride == 0:
            out[:, :, c] = out[:, :, c - 1]
        elif header.levels == 1:
            out[:, :, c] = header.offset
        else:
            if guide is not None:
                lay_guide(guide[:, :, c], header, planes)
            for y, x in begin_plane(planes, header, shape):
                cell = Position(planes, shape, y, x)
                expected = expect_briskly(cell, header, arrays) if is_brisk else expect(cell, header, arrays, c)
                value = read_position(numbers, header, cell, *expected)
                out[y, x, c] = header.offset + header.stride * header.level[value]
    return out


def row_for(array, c):
    return array[min(c, len(array) - 1)]


def begin_plane(planes, header, shape):
    """Returns its positions, in order."""
    planes.insert(0, {"start": header.start} | {name: {} for name in "VRZTD"})
    return sorted(np.ndindex(*shape[:2]), key=lambda p: (p[1] + 3 * p[0], p[0]))


def lay_guide(codes, header, planes):
    samples = [header.offset + header.stride * level for level in header.level]
    fixed = SimpleNamespace(weights=[640, 128, -384], top=header.top, bound=0)
    for y, x in begin_plane(planes, header, codes.shape):
        cell, value = Position(planes, codes.shape, y, x), max(bisect.bisect(samples, codes[y, x]) - 1, 0)
        set_cells(cell, measure_unit(cell, fixed), value, (predict_linearly(cell, fixed) + 8) >> 4)


def parameters(payload, model_arrays):
    require(len(payload) > 0 and payload[0] < 64 and (source := payload[0] % 16) <= 7)
    if source == 3:
        require("exact.kind" in model_arrays)
        return model_arrays
    name = "guided-" * (3 < source < 7) + ("fast", "default", "best", "brisk")[source % 4]
    with np.load(BUILTIN / f"{name}.npz") as arrays:
        return dict(arrays)


def streams_of(payload):
    position, lengths = 1, []
    for _ in range(3 if payload[0] & 16 else 0):
        digits = next((n + 1 for n, byte in enumerate(payload[position : position + 9]) if byte < 128), 0)
        require(digits > 0)
        lengths.append(sum(byte % 128 << 7 * n for n, byte in enumerate(payload[position : position + digits])))
        position += digits
    edges = [*itertools.accumulate(lengths, initial=position), len(payload)]
    require(edges[-2] <= len(payload))
    return [Stream(payload[start:end]) for start, end in itertools.pairwise(edges)]


class Numbers:
    def __init__(self, streams, tables):
        self.streams = itertools.cycle(streams)
        self.stream = next(self.streams)
        self.count = tables.tolist()
        self.start = [[sum(count[:t]) for t in range(32)] for count in self.count]
        self.wait = [4] * len(tables)

    def __call__(self, row, shift):
        t = self.stream.token(self.start[row])
        bits = self.stream.bits(min(RAW[t] + shift, 16))
        self.end_symbol(row, t)
        return FIRST[t] * 2**shift + bits

    def end_symbol(self, row, token):
        self.stream.refill()
        self.stream = next(self.streams)
        self.adapt(row, token)

    def adapt(self, row, token):
        count, gain = self.count[row], 7 if row < 92 else 10
        count[token] += 2**gain
        self.wait[row] -= 1
        if self.wait[row] == 0:
            if sum(count) > 2 ** (gain + 13):
                count[:] = [n // 2 for n in count]
            scale = 32737 * 2**32 // sum(count)
            self.start[row] = [(sum(count[:t]) * scale >> 32) + t for t in range(31)] + [32768]
            self.wait[row] = 4 + (sum(count) >> (gain + 5))


def read_header(number, c, shape, largest, error_bound, default, earlier, guided):
    fields = [number(184 + i, 0) for i in range(7)]
    stride, offset, levels, start, background, grain, shift = fields
    header = SimpleNamespace(stride=stride, offset=offset, levels=levels, start=start, background=background - 1)
    if stride == 0:
        require(c > 0 and not any(fields))
        return header
    require(
        max(stride, offset) <= largest and levels <= min(largest + 1, shape[0] * shape[1]) and max(grain, shift) <= 8
    )
    header.level = [0] if levels else range((largest - offset) // stride + 1)
    for _ in range(levels - 1):
        header.level.append(header.level[-1] + 1 + number(191, 0))
    header.top = len(header.level) - 1
    header.bound = 0 if levels else min(error_bound // stride, header.top)
    require(max(start, header.background) <= header.top and offset + stride * header.level[-1] <= largest)
    earlier += guided and levels != 1
    header.weights = [weight for weight, (_, k, _) in zip(default, TAPS, strict=True) if k <= earlier]
    for tap in range(len(header.weights) if grain else 0):
        n = number(192, shift)
        header.weights[tap] += 2 ** (grain - 1) * (-(n + 1) // 2 if n % 2 else n // 2)
    require(levels == 1 or sum(map(abs, header.weights)) <= 2**15)
    return header


class Position:
    """Called with a cell's name, how many planes back it is and its place, gives the cell."""

    def __init__(self, planes, shape, y, x):
        self.planes, self.height, self.width, self.y, self.x = planes, shape[0], shape[1], y, x

    def __call__(self, name, back, place):
        if back >= len(self.planes):
            return 0
        cells, y, x = self.planes[back][name], self.y + place[0], self.x + place[1]
        corner = self.planes[back]["start"] if name == "V" else 0
        if name == "Z":
            return cells.get((y, x), 0)
        if y < 0:
            k = min(x, self.x) if back == 0 and self.y == 0 else x
            return corner if k <= 0 else cells[0, min(k, self.width) - 1]
        if x < 0:
            return corner if y == 0 else cells[y - 1, 0]
        return cells[min(y, self.height - 1), min(x, self.width - 1)]


def expect(cell, header, arrays, c):
    linear, local = predict_linearly(cell, header), measure_unit(cell, header)
    mean, log_scale = linear, None
    if not local.calm:
        output = run_network(network_inputs(cell, linear, local), arrays, row_for(arrays["exact.biases"], c))
        mean = clamp(linear + ((clamp(output[0], -1024, 1024) * local.unit + 32) >> 6), 0, 16 * header.top)
        log_scale = local.log_steps + output[1]
    return local, mean, log_scale


def wrap(a):
    return (a + 2**15) % 2**16 - 2**15


def expect_briskly(cell, header, arrays):
    weighted = sum(((weight + 4) >> 3) * tap for weight, tap in zip(header.weights, taps_of(cell), strict=False))
    linear = clamp((wrap(128 * (cell("V", 0, WEST) - 128) + weighted + 7) >> 3) + 2048, 0, 16 * header.top)
    local = measure_unit(cell, header)
    unit = local.near + (local.activity >> 2) + 6

    def units(a):
        return clamp(a, -8 * unit, 8 * unit) * ((2048 - 16 * (log(unit) % 64)) >> (log(unit) // 64))

    local.units = lambda a: (units(a) + 16) >> 5  # as Z has them
    if local.calm:
        return local, linear, None
    residuals, surprises = [units(16 * cell("R", 0, p)) for p in NEAR[:4]], [cell("Z", k, HERE) for k in (2, 1)]
    inputs = [
        *(units(16 * cell("V", 0, p) - linear) for p in NEAR[:6]),
        *residuals,
        16 * (log(unit) - 256),
        units(local.activity),
        abs(residuals[0] >> 1) + abs(residuals[1] >> 1),
        *(units(4 * (cell("V", 1, p) - cell("V", 1, HERE))) for p in NEAR[:2]),
        *(32 * z for z in [*surprises, *map(abs, surprises)]),
        8 * sum(abs(cell("Z", 1, p)) for p in [WEST, NORTH, (0, 1), (1, 0)]),
    ]
    for name in ("exact.hidden", "exact.outputs"):
        layer = arrays[name][len(cell.planes) - 1].astype(np.int64)
        output = wrap(layer[-1] + (np.array(inputs)[:, None] * layer[:-1] >> 16).sum(0)).tolist()
        inputs = [8 * clamp(one, 0, 4095) for one in output]
    mean = clamp(linear + (clamp(output[0], -1023, 1023) * unit >> 8), 0, 16 * header.top)
    return local, mean, log(unit) - 256 + (output[1] >> 2)


def read_position(number, header, cell, local, mean, log_scale):
    centre = (mean + 8) >> 4
    if read_flag(number, header, cell, local, mean, log_scale):
        value = header.background
    else:
        row, shift = residual_row(header, cell, local, mean - 16 * centre, log_scale)
        is_favoured = number.favours is not None and len(cell.planes) > 1 and 6 <= centre <= header.top - 6
        if is_favoured and shift == 0 and number.stream.state % 32768 < number.start[row][12]:
            n = read_favoured(number, header, cell, row, mean, centre)
        else:
            n = number(row, shift)
        value = unfold(n, header, mean, centre)
    set_cells(cell, local, value, centre)
    return value


def taps_of(cell):
    return [cell(name, k, p) - (cell(name, k, WEST) if name == "V" else 0) for name, k, p in TAPS]


def predict_linearly(cell, header):
    weighted = sum(weight * tap for weight, tap in zip(header.weights, taps_of(cell), strict=False))
    return clamp(16 * cell("V", 0, WEST) + (weighted >> 6), 0, 16 * header.top)


def measure_unit(cell, header):
    step = 2 * header.bound + 1
    near = sum(abs(cell("R", 0, p)) for p in [WEST, NORTH, *NEAR[:10]])
    activity = sum(cell("T", 0, p) for p in [WEST, NORTH, (-1, 2), (-1, -1)]) >> 2
    log_unit = log(near + (activity >> 2) + 6 * step)
    e, m = log_unit // 64, 64 + log_unit % 64
    unit = m * 2**e >> 6
    return SimpleNamespace(
        step=step,
        near=near,
        activity=activity,
        log_unit=log_unit,
        unit=unit,
        units=lambda a: (clamp(a, -16 * unit, 16 * unit) * (2**30 // m >> e) + 2**17) >> 18,
        log_steps=log_unit - log(16 * step),
        calm=near + activity == 0,
    )


def network_inputs(cell, linear, local):
    return [
        *(local.units(16 * cell("V", 0, p) - linear) for p in NEAR),
        *(local.units(16 * cell("R", 0, p)) for p in NEAR[:10]),
        *(local.units(16 * (cell("V", 1, p) - cell("V", 1, HERE))) >> 2 for p in NEAR[:4]),
        cell("Z", 2, HERE),
        *(cell("Z", 1, p) for p in [HERE, WEST, NORTH, (0, 1), (1, 0)]),
        local.log_steps >> 1,
        log(local.activity + 6 * local.step) - local.log_unit,
        (log(linear + 16) - 640) >> 1,
        sum(abs(cell("Z", 1, (dy, dx))) for dy in (-1, 0, 1) for dx in (-1, 0, 1) if dy or dx) >> 3,
        abs(cell("Z", 2, HERE)),
        abs(cell("Z", 1, HERE)),
        64 * max(3 - cell.y, 0),
        64 * max(3 - cell.x, 0),
    ]


def run_network(inputs, arrays, biases):
    inputs = np.array(inputs, np.int64)
    for layer in range(3):
        weights = arrays[f"exact.weights{layer}"]
        bias, biases = biases[: weights.shape[1]], biases[weights.shape[1] :]
        output = bias + ((inputs @ weights + 256) >> 9)
        inputs = output.clip(0, 4095)
    return output.tolist()


def read_flag(number, header, cell, local, mean, log_scale):
    pattern = sum(2**i for i in range(4) if abs(cell("V", 0, NEAR[i]) - header.background) <= header.bound)
    if header.background < 0 or pattern == 0:
        return False
    away = abs(mean - 16 * header.background)
    if local.calm:
        remoteness = 4 if away < 16 * header.bound + 8 else 5
    else:
        remoteness = clamp((log(away + 1) - log(16 * local.step) - log_scale + 128) >> 6, 0, 3)
    return number(88 + 6 * pattern + remoteness, 0) != 0


def residual_row(header, cell, local, fraction, log_scale):
    if local.calm:
        return 92 if cell("Z", 1, HERE) == cell("Z", 2, HERE) == 0 else 93, 0
    size = clamp((log_scale >> 4) + 16, 0, 75)
    if size < 20:
        return 4 * size + (0 if header.bound else min(abs(fraction), 7) >> 1), 0
    return 60 + min(size, 28 + size % 4), size // 4 - 4


def read_favoured(number, header, cell, row, mean, centre):
    k, v1, v2, start = len(cell.planes) - 1, cell("V", 1, HERE), cell("V", 2, HERE), number.start[row]
    lowest = centre - 6 if mean < 16 * centre else centre - 5
    keys = [(256 * (v1 - v2) + 2 * k, lowest - v1), (256 * v1 + 2**20 * v2 + 2 * k + 1, lowest)]
    places = [((key * 0x9E3779B1 % 2**32 >> 12) + offset) % 2**20 for key, offset in keys]
    t = sorted(range(12), key=lambda n: unfold(n, header, mean, centre))
    odds = [clamp(sum(number.favours[place + j][0] for place in places) >> 5, -512, 255) + 512 for j in range(12)]
    mass = [(start[n + 1] - start[n]) * ((64 + o % 64) * 2 ** (o // 64) >> 6) for n, o in zip(t, odds, strict=True)]
    s = max(sum(mass).bit_length() - 15, 0)
    scale = (start[12] - 12) * 2**15 // (sum(mass) >> s)
    starts = [0, *(((sum(mass[: j + 1]) >> s) * scale >> 15) + j + 1 for j in range(11)), start[12]]
    i = number.stream.token(starts)
    number.end_symbol(row, t[i])
    for place, first in zip(places, (4096, 8192), strict=True):
        for j in range(12):
            entry, share = number.favours[place + j], starts[j + 1] - starts[j]
            variance = max(first - entry[1], 0)
            entry[0] = clamp(entry[0] + ((variance * (32768 * (j == i) - share) + 2**16) >> 17), -16384, 16383)
            entry[1] += (variance * (share * (32768 - share) >> 15) >> 15) * variance >> 14
    return t[i]


def unfold(n, header, mean, centre):
    step = 2 * header.bound + 1
    per_step = (2**15 + step - 1) // step
    below = (centre + header.bound) * per_step >> 15
    above = (header.top - centre + header.bound) * per_step >> 15
    room = min(below, above)
    if n <= 2 * room:
        steps = (n + 1) // 2 * (-1 if n % 2 == 0 else 1) * (-1 if mean < 16 * centre else 1)
    else:
        steps = (min(n, below + above) - room) * (-1 if above <= below else 1)
    return clamp(centre + steps * step, 0, header.top)


def set_cells(cell, local, value, centre):
    others = {
        "R": value - centre,
        "Z": local.units(16 * (value - centre)),
        "T": local.activity + ((16 * abs(value - centre) - local.activity) >> 3),
        "D": value - ((2 + sum(cell("V", 0, p) for p in NEAR[:4])) >> 2),
    }
    cell.planes[0]["V"][cell.y, cell.x] = value
    for name, content in others.items():
        cell.planes[0][name][cell.y, cell.x] = clamp(content, -32768, 32767)


def unpack_dictionary(payload, size):
    filters = [{"id": lzma.FILTER_LZMA2, "dict_size": clamp(size, 4096, 2**23)}]
    decompressor = lzma.LZMADecompressor(lzma.FORMAT_RAW, filters=filters)
    data = decompressor.decompress(payload, size + 1)
    require(len(data) == size and decompressor.eof and not decompressor.unused_data)
    return data
