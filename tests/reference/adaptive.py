"""docs/format/adaptive.md, plainly and in its order. Arrays are int64 or Python integers, so nothing overflows."""

from types import SimpleNamespace
from typing import NamedTuple

import numpy as np

from tests.reference import advice, viewing
from tests.reference.entropy import Stream, starts_of

STORED = [(4, 4), (4, 8), (8, 8), (4, 16), (8, 16), (16, 16), (8, 32), (16, 32), (32, 32), (64, 64)]
SHAPES = [*STORED, (8, 4), (16, 4), (16, 8), (32, 8), (32, 16)]
LAST_EDGES = [*range(18), 21, 25, 29, 33, 41, 49, 57, 65, 81, 97, 113, 129, 193, 257]
INDEX_EDGES = [*range(13), 16, 24, 32, 48, 64, 96, 128, 192, 256, 384, 512, 768, 1024, 1536, 2048, 3072, 4096]
INDEX_EDGES += [8192, 16384]
GUIDE_WEIGHTS = [[[36, 0, 6, 6], [8, 0, 6, 6], [2, 0, 6, 6]], [[24, 12, 6, 6], [6, 3, 6, 6], [2, 1, 6, 6]]]


def rounded(a, n):
    return (a + ((1 << n) >> 1)) >> n


def clamp(a, m):
    return np.clip(a, -m, m)


def wrap(a):
    return (a + 2**31) % 2**32 - 2**31


def decode_tile(payload, shape, largest, step, arrays, guide=None, preface=None):
    height, width, channels = shape
    if eye := preface and preface.eye:
        assert largest == 255 and channels in (1, 3)
        largest, step, guide = 32767, 48 * step, None if guide is None else viewing.to_opponents(guide)
    header = read_header(payload, channels, "adaptive.retouch" in arrays)
    stream, planes = Stream(payload[header.length :]), []
    for number, precision in enumerate(header.precisions):
        plane = Plane(stream, Bank(arrays, number), height, width, precision, planes)
        plane.steps = preface if eye else None
        if guide is not None:
            plane.guides = guide_planes(guide, header, number, step, arrays)
        elif number < 3 and plane.bank.prefix + "adviser.first" in arrays:
            plane.habits = np.zeros((len(SHAPES), 112), np.int64)
        for y in range(0, height, 64):
            for x in range(0, width, 64):
                plane.decode_block(Block(x, y, 64, 64, right=64, down=0))
        plane.filter_edges(least=4 if header.strengths else 16)
        planes.append(plane)
    if header.strengths:
        restore(planes[:3], header.strengths, arrays)
    if header.f:
        advice.retouch(planes[:3], header.f, header.weights)
    if preface:
        viewing.add_hems(preface, planes)
    codes = to_channels(planes, header, step, largest, arrays)
    return viewing.to_codes(codes) if eye else codes


# 1. Header


def read_header(payload, channels, may_retouch):
    digits, taken = "".join(f"{byte:08b}" for byte in payload), 0

    def bits(count):
        nonlocal taken
        taken += count
        return int(digits[taken - count : taken], 2)

    def golomb():
        zeros = digits.index("1", taken) - taken
        return bits(2 * zeros + 1) - 1

    def signed(n):
        return (n + 1) // 2 if n % 2 else -n // 2

    from_model, count = (bits(1), golomb()) if channels > 1 else (0, 0)
    b = bits(4) if count else 0
    axes = [[2**b] + [bits(b + 1) - 2**b for _ in range(channels - 1 - i)] for i in range(count)]
    codes = [(golomb(), golomb()) for _ in range(channels)]
    strengths = [bits(4) for _ in range(min(channels, 3))] if bits(1) else []
    f = bits(3) if may_retouch and strengths else 0
    weights = [[signed(golomb()) for _ in range(12 * len(strengths))] for _ in strengths if f]
    return SimpleNamespace(
        f=f,
        weights=weights,
        from_model=from_model,
        axes=axes,
        precisions=[7 - code for code, _ in codes],
        offsets=[signed(n) for _, n in codes],
        strengths=strengths,
        length=(taken + 7) // 8,
    )


# 2. The model


class Bank:
    def __init__(self, arrays, plane):
        self.arrays = arrays
        self.prefix = f"adaptive.{sum(first <= plane for first in arrays['adaptive.planes']) - 1}."

    def __getitem__(self, name):
        return self.arrays[self.prefix + name]

    def of_shape(self, h, w, name):
        return self.arrays.get(f"{self.prefix}{min(h, w)}x{max(h, w)}.{name}")

    def network(self, h, w, number):
        stored, transposed = divmod(number, 2) if h == w else (number, int(h > w))
        names = ("probes", "shifts", "patterns", "masks", "gains", "taps", "slopes", "families", "lasts")
        parts = {name: self.of_shape(h, w, name)[stored].astype(np.int64) for name in names}
        return SimpleNamespace(**parts, bases=self.of_shape(h, w, "bases").astype(np.int64), transposed=transposed)


def weights(row):
    return [(16 + int(v) % 16) * 2 ** (int(v) // 16) for v in row]


# 3. Blocks


class Block(NamedTuple):
    x: int
    y: int
    h: int
    w: int
    right: int
    down: int


class Cell(NamedTuple):
    h: int
    w: int
    family: int = 0
    guided: int = 0
    density: int = 0
    level: int = 0
    x: int = 0
    y: int = 0


def busy(cells, block):
    quarters = sum(cell.density for cell in cells) * block.h * block.w >> 10
    return sum(edge <= quarters for edge in (1, 2, 4, 6, 10, 16, 24, 36, 56, 88, 160))


def order(a, b):
    return 2 if a < b else 1 if a == b else 0


def border_places(h, w):
    above = [(row, column) for row in (-1, -2) for column in range(3 * w // 2)]
    left = [(row, column) for row in range(3 * h // 2) for column in (-2, -1)]
    return [(-1, -2), (-1, -1), (-2, -2), (-2, -1), *above, *left]


class Plane:
    def __init__(self, stream, bank, height, width, precision, earlier):
        self.stream, self.bank, self.precision, self.earlier = stream, bank, precision, list(earlier)
        self.height, self.width, self.guides, self.habits = height, width, None, None
        self.samples = np.zeros((height, width), np.int64)
        self.cells = [[None] * width for _ in range(height)]

    def symbol(self, row, edges=None, signed=False, topic=None):
        """A token; or, with edges, the value and its sign bit."""
        if topic is None or self.habits is None:
            token = self.stream.token(starts_of(row))
        else:
            token = advice.read_token(self.stream, starts_of(row), self.advice[topic:], self.habits[self.shape, topic:])
        sign = int(signed and token > 0)
        bits = self.stream.bits((edges[token + 1] - edges[token]).bit_length() - 1 + sign) if edges else 0
        self.stream.refill()
        return (edges[token] + (bits >> sign), bits & sign) if edges else token

    def decode_block(self, block):
        while block.h == block.w > 4 and block.x + block.w // 2 >= self.width and block.y + block.h // 2 >= self.height:
            block = block._replace(h=block.h // 2, w=block.w // 2)
        x, y, h, w, right, down = block
        context, split = self.context(block), 0
        if self.habits is not None:
            self.shape = SHAPES.index((h, w))
            self.advice = advice.advice_on(self, block, self.shape)
        if (h, w) != (4, 4):
            has_networks = self.bank.of_shape(h, w, "masks") is not None
            possible = [has_networks, (h // 2, w) in SHAPES, (h, w // 2) in SHAPES, h == w]
            row = weights(self.bank["splits"][SHAPES.index((h, w))][context.split])
            split = self.symbol(
                [weight * can for weight, can in zip(row, possible, strict=True)], topic=advice.ON_SPLIT
            )
        if split == 0:
            return self.decode_leaf(block, context)
        rows, columns = 1 + (split in (1, 3)), 1 + (split in (2, 3))
        h, w = h // rows, w // columns
        for row, column in np.ndindex(rows, columns):
            part_right = (right if row == 0 else 0) + (w if column < columns - 1 else 0)
            part_down = 0 if column else down + (h if row < rows - 1 else 0)
            if x + column * w < self.width and y + row * h < self.height:
                self.decode_block(Block(x + column * w, y + row * h, h, w, part_right, part_down))

    def cell(self, x, y):
        return self.cells[min(y, self.height - 1)][min(x, self.width - 1)]

    def context(self, block):
        x, y, h, w, _, _ = block
        xs, ys = (x + w // 4, x + w - 1 - w // 4), (y + h // 4, y + h - 1 - h // 4)
        left = [self.cell(x - 1, row) for row in ys] if x else None
        top = [self.cell(column, y - 1) for column in xs] if y else None
        missing = [cell._replace(h=h, w=w, family=0) for cell in left or top or [Cell(h, w)] * 2]
        left, top = left or missing, top or missing
        if not self.earlier:
            under, split_hint = [], (x + w > self.width) + 2 * (y + h > self.height)
            last_hint = 3 if x == y == 0 else (left[0].h < h) + (top[0].w < w)
            choice = 16 * left[0].family + top[0].family
        else:
            under = [self.earlier[-1].cell(column, row) for row in ys for column in xs]
            split_hint = (under[0].w < w) + 2 * (under[0].h < h)
            last_hint = sum(edge < busy(under, block) for edge in (2, 6, 9))
            choice = 16 * (left if h > w else top)[0].family + under[3].family
        sizes = 3 * order(left[0].h, h) + order(top[0].w, w)
        return SimpleNamespace(
            split=24 * sizes + 4 * (busy(left + top, block) // 2) + split_hint,
            guided=left[0].guided + top[0].guided,
            choice=choice,
            last=4 * busy(left + top, block) + last_hint,
            level=sum(cell.level for cell in left + top),
            previous_level=sum(cell.level for cell in under),
        )

    # 4. A leaf's symbols

    def decode_leaf(self, block, context):
        x, y, h, w, _, _ = block
        if self.guides:
            guide = self.symbol(GUIDE_WEIGHTS[bool(self.earlier)][context.guided])
        else:
            row = weights(self.bank["guided"][SHAPES.index((h, w))][context.guided])
            guide = self.symbol(row, topic=advice.ON_GUIDED) if self.earlier else 0
        guided = int(guide >= 2 if self.guides else guide)
        choices = self.bank.of_shape(h, w, "choices")[context.choice]
        row = weights(choices.ravel() if h == w else choices[:, int(h > w)])
        network = self.bank.network(h, w, self.symbol(row, topic=advice.ON_NETWORK))
        last, _ = self.symbol(weights(network.lasts[context.last]), LAST_EDGES, topic=advice.ON_LAST)
        last = min(last, len(network.masks))
        outputs = self.read_outputs(network, context, last)
        density = min(1024 * int(np.count_nonzero(outputs)) // (h * w), 1024)
        level = min(256 * int(abs(outputs).sum()) // (h * w), 4095)
        cell = Cell(h, w, int(network.families[network.transposed]), guided, density, level, x, y)
        for row in self.cells[y : y + h]:
            row[x : x + w] = [cell] * len(row[x : x + w])
        self.reconstruct(block, network, guide, outputs)

    def read_outputs(self, network, context, last):
        outputs, state = np.zeros(len(network.masks), np.int64), 0
        token = sum(edge <= last for edge in LAST_EDGES) - 1
        for j in reversed(range(last)):
            bias, own, previous = network.slopes[:, j]
            scale = network.bases[token][j] + bias + ((own * context.level + previous * context.previous_level) >> 12)
            for i in range(j + 1, min(j + 33, last)):
                scale += network.taps[i][i - j - 1] * min(abs(outputs[i]), 255)
            v = min(int(scale) + 16, 65535)
            n = v.bit_length() - 3
            quantizer = 2 if j == last - 1 else state % 2
            row = weights(self.bank["indices"][quantizer][(j >= 3) + (j >= 12)][4 * n + (v >> n) - 12])
            k, negative = self.symbol([0, *row[1:]] if quantizer == 2 else row, INDEX_EDGES, signed=True)
            outputs[j] = (2 * k - state % 2 if k else 0) * (-1 if negative else 1)
            state = (state >> 1) ^ (5 * (state % 2)) ^ (2 * (k % 2))
        return outputs

    # 5. A leaf's samples

    def border(self, block, places):
        """The values at these places, less the mean, and the mean."""
        x, y, h, w, right, down = block

        def value(row, column):
            if y + row < 0 or x + column < 0:
                return self.samples[y, x - 1] if x else self.samples[y - 1, x] if y else 0
            row, column = min(row, min(h + down, self.height - y) - 1), min(column, min(w + right, self.width - x) - 1)
            return self.samples[y + row, x + column]

        adjacent = [value(-1, column) for column in range(w)] + [value(row, -1) for row in range(h)]
        mean = (sum(adjacent) + (h + w) // 2) // (h + w)
        return np.array([value(*place) for place in places], np.int64) - mean, mean

    def reconstruct(self, block, network, guide, outputs):
        x, y, h, w, _, _ = block
        places = [place[::-1] for place in border_places(w, h)] if network.transposed else border_places(h, w)
        border, offset = self.border(block, places)
        within = np.s_[y : y + h, x : x + w]
        if guide:
            plane = self.earlier[0] if guide == 1 else self.guides[guide - 2]
            g, guide_mean = plane.border(block, places)
            if guide == 1:
                share = clamp((g @ border * 4096) // (g @ g + 1 + (len(g) * 4**plane.precision >> 3)), 32767)
            else:
                d = len(g) * 4**self.precision
                share = np.clip(((g @ border + d) * 4096) // (g @ g + d), 0, 6144)
            border = clamp(border - rounded(share * g, 12), 16382)
            offset = clamp(offset + rounded(share * (plane.samples[within] - guide_mean), 12), 8191)
        features = clamp(rounded(network.probes @ border, network.shifts), 32767)
        factors = viewing.step_factors(self.steps, len(self.earlier), block, network.masks) if self.steps else 2**16
        amplitudes = clamp(rounded(outputs * network.gains * factors, 31 - self.precision), 32767)
        sums = rounded(features @ network.patterns + amplitudes @ network.masks, 7)
        sums = sums.reshape(w, h).T if network.transposed else sums.reshape(h, w)
        self.samples[within] = clamp(offset + sums[: self.height - y, : self.width - x], 8191)

    # 6. The edge filter

    def filter_edges(self, least):
        for line, cells in zip(self.samples, self.cells, strict=True):
            self.filter_line(line, [(cell.x, cell.w, cell) for cell in cells], least)
        for line, cells in zip(self.samples.T, zip(*self.cells, strict=True), strict=True):
            self.filter_line(line, [(cell.y, cell.h, cell) for cell in cells], least)

    def filter_line(self, s, leaves, least):
        limit = 2 ** (self.precision + 1) - 1
        for i in range(1, len(s) - 1):
            (_, before, one), (start, after, other) = leaves[i - 1], leaves[i]
            inherited = self.guides and one.guided and other.guided and one.density + other.density < 32
            if start == i and after >= least and not inherited:
                kind = 8 * (min(before, 32).bit_length() - 3) + 2 * (min(after, 32).bit_length() - 3)
                ramp = self.bank["ramps"][kind + (one.density + other.density < 96)].astype(np.int64)
                jump = (3 * (s[i] - s[i - 1]) - (s[i + 1] - s[i - 2])) >> 1
                jump = clamp(jump, min(max(limit - ((abs(jump) - limit) >> 1), 0), limit))
                near = np.arange(max(i - 8, 0), min(i + 8, len(s)))
                s[near] = clamp(s[near] + rounded(jump * ramp[near - i + 8], 7), 8191)


# 7. The restoring filter


def patch_inputs(planes, row, column):
    inputs = np.zeros(16, np.int64)
    for c, plane in enumerate(planes):
        rows = np.arange(2 * row - 1, 2 * row + 3).clip(0, plane.height - 1)
        window = plane.samples[np.ix_(rows, np.arange(2 * column - 1, 2 * column + 3).clip(0, plane.width - 1))]
        v = clamp((window[1:3, 1:3].ravel() - rounded(window.sum(), 4)) * 2 ** (7 - plane.precision), 2047)
        inputs[4 * c : 4 * c + 4] = v + 3 * clamp(v, 128)
    cell = planes[0].cell(2 * column, 2 * row)
    inputs[12] = {0: 512, cell.w - 2: -512}.get(2 * column - cell.x, 0)
    inputs[13] = {0: 512, cell.h - 2: -512}.get(2 * row - cell.y, 0)
    inputs[14:] = 128 * ((cell.h * cell.w).bit_length() - 1 - 8), 128 * (cell.density.bit_length() - 5)
    return inputs


def restore(planes, strengths, arrays):
    rows, columns = (planes[0].height + 1) // 2, (planes[0].width + 1) // 2
    values = np.array([[patch_inputs(planes, row, column) for column in range(columns)] for row in range(rows)])
    layers = sum(f"adaptive.restore.{layer}.weights" in arrays for layer in range(8))
    for layer in range(layers):
        window, biases = (arrays[f"adaptive.restore.{layer}.{name}"].astype(np.int64) for name in ("weights", "biases"))
        side = window.shape[1]
        padded = np.pad(values, [(side // 2,) * 2] * 2 + [(0, 0)])
        sums = sum(padded[i : i + rows, j : j + columns] @ window[:, i, j].T for i, j in np.ndindex(side, side))
        values = (wrap(biases + sums) >> 10).clip(0 if layer < layers - 1 else -32767, 32767)
    for c, (plane, strength) in enumerate(zip(planes, strengths, strict=True)):
        y, x = np.indices(plane.samples.shape)
        errors = values[y // 2, x // 2, 4 * c + 2 * (y % 2) + x % 2]
        plane.samples = clamp(plane.samples + rounded(errors * strength, 15 - plane.precision), 8191)


# 8. Planes to channels


def channel_masks(header, arrays):
    identity = 2**20 * np.eye(len(header.offsets), dtype=int)
    masks = (arrays["adaptive.channels"] if header.from_model else identity).astype(object)
    for i, axis in enumerate(header.axes):
        u = np.array(axis, object)
        along = (u @ masks[i:] * 4096) // (u @ u)
        masks[i:] = rounded(np.outer(u, along), 11) - masks[i:]
    return masks


def to_channels(planes, header, step, largest, arrays):
    masks = channel_masks(header, arrays)
    quantum, point = 152 * step, 20 if largest == 255 else 14
    sums = ((4 * np.array(header.offsets, object) @ masks) * quantum >> (36 - point)) + 2 ** (point - 1)
    for plane, mask in zip(planes, masks, strict=True):
        sums = sums + plane.samples[..., None].astype(object) * rounded(mask * quantum, 36 - point + plane.precision)
    return (wrap(sums) >> point).astype(np.int64).clip(-32768 if largest == 32767 else 0, largest)


# 9. A guide from outside


def guide_planes(guide, header, k, step, arrays):
    """The sharp and the blurred one, for plane k."""
    (height, width, _), p = guide.shape, header.precisions[k]
    factors = channel_masks(header, arrays)[k] * 2 ** (16 + p) // (152 * step)
    sharp, blurred = (Plane(None, None, height, width, p, []) for _ in range(2))
    sharp.samples = clamp(rounded(guide.astype(object) @ factors, 20) - 4 * header.offsets[k] * 2**p, 8191).astype(int)
    blurred.samples = blur(blur(sharp.samples))
    return sharp, blurred


def blur(samples):
    (height, width), padded, taps = samples.shape, np.pad(samples, 1, "edge"), np.outer([1, 2, 1], [1, 2, 1])
    return rounded(sum(taps[i, j] * padded[i : i + height, j : j + width] for i, j in np.ndindex(3, 3)), 4)
