"""The sections from "Stacks and bands" to "Planes". The lanes are the last axis of every array."""

import itertools

import numpy as np

from tests.reference.jpeg.frames import ceil

ZIGZAG = sorted(itertools.product(range(8), repeat=2), key=lambda place: (sum(place), place[1 - sum(place) % 2]))
RAW = [0] * 16 + [1, 1, 1, 1, 2, 2, 2, 3, 3, 4, 5, 6, 8, 10, 16]


def clamp(x, low, high=None):
    return np.clip(x, -low, low) if high is None else np.clip(x, low, high)


def int16(x):
    return (x + 2**15) % 2**16 - 2**15


def int32(x):
    return (x + 2**31) % 2**32 - 2**31


def divide(dividend, divisor):
    return np.sign(dividend) * (abs(dividend) // divisor)


def log(x):
    exponent = np.frexp(x)[1].astype(np.int64) - 1
    return 64 * exponent + (64 * x >> exponent) - 64


def read_stacks(frames, streams, arrays, band_blocks):
    """Gives each component its `blocks`, of shape (rows, columns, 64)."""
    stacks = {}
    for frame in frames:
        likeness = frame.columns, *((each.across, each.down, *each.steps) for each in frame.components)
        stacks.setdefault(likeness, []).append(frame)
    for stack in stacks.values():
        starts = list(itertools.accumulate((frame.rows for frame in stack), initial=0))
        rows, tops = (
            starts.pop(),
            [row for row, frame in zip(starts, stack, strict=True) if frame.width < 4 * frame.height],
        )
        components = stack[0].components
        wholes = [np.zeros((rows * each.down, stack[0].columns * each.across, 64), np.int64) for each in components]
        height = 16 * ceil(rows, 16 * ceil(sum(whole.size for whole in wholes) // 64, band_blocks))
        for start in range(0, rows, height):
            four, planes = list(itertools.islice(streams, 4)), []
            for each, whole in zip(components, wholes, strict=True):
                blocks, q = whole[start * each.down : (start + height) * each.down], np.clip(each.steps, 1, 255)
                guides = [guide(planes[0], blocks), guide(planes[-1], blocks) * (len(planes) > 1)] if planes else []
                Plane(blocks, q, {0, *((row - start) * each.down for row in tops)}, guides, four, arrays).read()
                planes.append(blocks * q)
        for frame, start in zip(stack, starts, strict=True):
            for each, whole in zip(frame.components, wholes, strict=True):
                each.blocks = whole[start * each.down :]


def guide(values, blocks):
    (m, spare_rows), (n, spare_columns), _ = map(divmod, values.shape, blocks.shape)
    if spare_rows or spare_columns or m == n == 1:
        return values if values.shape == blocks.shape else 0 * blocks
    square = np.zeros((*values.shape[:2], 8, 8), np.int64)
    square[:, :, *zip(*ZIGZAG, strict=True)] = values
    square = square.reshape(len(blocks), m, -1, n, 8, 8)[..., : 8 // m, : 8 // n]
    sums = np.einsum("aybxij,yiv,xju->abvu", square, shrinking(m), shrinking(n), optimize=True)
    return int16((2**15 + sums[:, :, *zip(*ZIGZAG, strict=True)]) >> 16)


def shrinking(n):
    basis = np.array([[np.cos(f * (p + 0.5) * np.pi / 8) / (2 if f else 8**0.5) for p in range(8)] for f in range(8)])
    sums = [[sum(basis[j, p] * basis[:, (8 * x + p) // n] for p in range(8)) for j in range(8 // n)] for x in range(n)]
    return np.rint(256 / n * np.array(sums)).astype(np.int64)


class Plane:
    """Grids are (12, 12, 16), so that the indices -1 and 8 to 10 give zeros. M, A and the Vs are kept as one array."""

    def __init__(self, blocks, q, tops, guides, streams, arrays):
        self.blocks, self.q, self.tops, self.guides, self.streams = blocks, q, tops, guides, streams
        prefix = "later." if guides else "first."
        self.arrays = arrays = {name.removeprefix(prefix): array.astype(np.int64) for name, array in arrays.items()}
        depth = sum(name.startswith("weights") for name in arrays)
        self.layers = [(arrays[f"weights{n}"], 1024 * arrays[f"biases{n}"] + 512) for n in range(depth)]
        self.fine = 16384 * self.layers[-1][0] + 8192
        self.own, self.west, self.north = np.zeros((3, 3 + len(guides), 12, 12, 16), np.int64)
        self.xy, self.xx = np.zeros((2, len(arrays["cues"]), 16), np.int64)
        self.counts = 1 + (32 >> abs(np.arange(15) - np.arange(15)[:, None]))
        self.reach, self.history = 0, []

    def read(self):
        rows, columns, _ = self.blocks.shape
        period, lanes = max(columns, 16), np.arange(16)
        for self.turn in itertools.count():
            y, x = (self.turn - lanes) // period * 16 + lanes, (self.turn - lanes) % period
            self.busy = (y >= 0) & (y < rows) & (x < columns)
            self.has_west, self.has_north = x > 0, self.busy & ~np.isin(y, list(self.tops))
            self.move_on(period)
            self.read_reach()
            kept = self.arrays["cues"][:, :1] > 0
            self.xy, self.xx, self.means = (self.xy >> 1) * kept, (self.xx >> 1) * kept, np.zeros((5, 16), np.int64)
            coded, y, x = [k for k in range(64) if sum(ZIGZAG[k]) <= self.reach], y[self.busy], x[self.busy]
            for (number, values), k in itertools.product(enumerate(self.guides), coded):
                self.own[3 + number, *ZIGZAG[k], self.busy] = clamp(values[y, x, k], 16383)
            for k in reversed(coded):
                self.blocks[y, x, k] = self.read_coefficient(k)[self.busy]
            if ((y == rows - 1) & (x == columns - 1)).any():
                return

    def activity(self):
        return (self.west[1] >> 1) + (self.north[1] >> 1)

    def move_on(self, period):
        self.own[1] = self.activity() - ((self.activity() + 3) >> 2) + 2 * self.own[0]
        self.history.append(self.own[..., 15])
        north = np.roll(self.own, 1, -1)
        north[..., 0] = self.history[max(self.turn - (period - 16), 0)]
        self.west = np.where(self.has_west, self.own, north * self.has_north)
        self.north = np.where(self.has_north, north, self.west)
        self.own, self.news = 0 * self.own, 0 * self.own[2:]
        self.levels = (self.west[2:, 0, 0] + self.north[2:, 0, 0]) >> 1
        self.west[2:, 0, 0] -= self.levels
        self.north[2:, 0, 0] -= self.levels

    def read_reach(self):
        counts = self.counts[self.reach]
        self.reach = int(self.streams[0].token(32768 * np.r_[0, counts.cumsum()] // counts.sum()))
        self.streams[0].refill()
        if counts.sum() > 8192:
            counts[:] = (counts + 1) >> 1
        counts[self.reach] += 16

    def predict(self, source, k):
        (v, u), (along, down), own = ZIGZAG[k], self.arrays["linear"][k], self.own[2 + source]
        west = along[:, 0] @ own[v, :8] + along[:, 1] @ self.west[2 + source, v, :8]
        north = down[:, 0] @ own[:8, u] + down[:, 1] @ self.north[2 + source, :8, u]
        west, north = clamp(int32(128 + np.array([west, north])) >> 8, 65536) * [self.has_west, self.has_north]
        if k:
            return 0, west, north
        return 16 * self.levels[source], np.where(self.has_west, west, north), np.where(self.has_north, north, west)

    def set_news(self, source, k, prediction):
        self.news[source, *ZIGZAG[k]] = clamp((16 * self.own[2 + source, *ZIGZAG[k]] - prediction + 2) >> 2, 2047)

    def follow(self, number, x):
        self.means[number] += x - (self.means[number] >> 3)
        return self.means[number]

    def sizes(self, k, west, north):
        v, u = ZIGZAG[k]
        M, Mw, Mn, a = (
            np.roll(grid, (-v, -u), (0, 1)) for grid in (self.own[0], self.west[0], self.north[0], self.activity())
        )
        m, eighths = Mw + Mn, np.minimum(abs(np.array([west, north, west - north])) >> 1, 32767)
        sizes = [M[0, 1], M[1, 0], self.means[0], a[0, 0], M[1, 1] + M[-1, 1] + M[1, -1], M[0, 2] + M[2, 0]]
        sizes += [M[0].sum(0), M[:, 0].sum(0), Mw[0, 0], Mn[0, 0], self.follow(1, a[0, 0] >> 3), *eighths[:2], 0 * west]
        sizes += [m[0, 1] + m[1, 0], m[0, -1] + m[-1, 0], M[1, 2] + M[-1, 2] + M[2, 1] + M[2, -1], eighths[2]]
        sizes += [Mw[0].sum(0), Mn[:, 0].sum(0), self.follow(2, m[0, 0] >> 1), (a[0, 1] >> 1) + (a[1, 0] >> 1)]
        del sizes[self.arrays["sizes"] :]
        for number, news in enumerate(self.news[1:, v, u]):
            sizes += [2 * abs(news), self.follow(3 + number, 2 * abs(news))]
        return np.array(sizes)

    def read_coefficient(self, k):
        (v, u), q = ZIGZAG[k], self.q[k]
        for source in range(1, len(self.news)):
            self.set_news(source, k, sum(self.predict(source, k)))
        base, west, north = self.predict(0, k)
        sizes = self.sizes(k, west, north)
        unit = log(((sizes[0] + sizes[1] + (sizes[2] >> 2) + (sizes[3] >> 2)) >> 1) + 2 * q)
        sources, downs, acrosses = self.arrays["cues"].T
        samples = self.news[sources, v + downs, u + acrosses]
        slopes = clamp(divide(256 * self.xy, self.xx + 32 * q * q), 512)
        cued, grids = (slopes * samples + 32) >> 6, [self.own[2], self.west[2], self.north[2], *self.news]
        taps = np.array([grids[tap // 64][ZIGZAG[tap % 64]] for tap in self.arrays["taps"][k]], np.int64).reshape(
            -1, 16
        )
        terms = np.array([west, north, *cued, *(int32(512 + self.arrays["filters"][k] @ taps) >> 10)])
        inputs = [*(log(sizes + q) - unit), log(q) - 192, 256 >> (self.reach - v - u)]
        inputs += [
            512 - 256 * self.has_west - 256 * self.has_north,
            clamp(self.levels[min(1, len(self.guides))] >> 2, 256),
        ]
        inputs += itertools.chain(*zip(log((abs(cued) >> 1) + q) - unit, abs(slopes), strict=True))
        hidden, outputs = self.run_network(k, np.array(np.broadcast_arrays(*inputs)))
        mean = base + (int32(128 + (terms * clamp(outputs[2:], 1024)).sum(0)) >> 8)
        coefficients, learned = self.read_lanes(q, mean, unit + (outputs[0] >> 2), outputs[1])
        self.own[2, v, u], miss = clamp(coefficients * q, 16383), 16 * coefficients * q - mean
        self.set_news(0, k, base + west + north)
        self.own[0, v, u] = np.minimum(abs(miss) >> 1, 4095)
        self.follow(0, self.own[0, v, u])
        self.xy, self.xx = self.xy + samples * self.news[0, v, u], self.xx + samples * samples
        octaves = clamp((unit + (outputs[0] >> 2) - 32) >> 6, 4, 20)
        gains = int32(terms * np.where(miss < 0, -learned[2], learned[2]) + 2 ** (octaves - 1)) >> octaves
        self.learn(k, hidden, np.vstack([learned[:2], clamp(gains, 127)]))
        return coefficients

    def run_network(self, k, inputs):
        for weights, biases in self.layers:
            hidden, sums = inputs, int32(biases[k, :, None] + weights[k % len(weights)] @ inputs) >> 10
            inputs = clamp(int16(sums), 0, 4095)
        return hidden, sums

    def read_lanes(self, q, mean, log_scale, shapes):
        in_steps = divide(mean + np.where(mean < 0, -(q >> 1), q >> 1), q)
        scales, shapes = clamp(((log_scale - log(32 * q) + 4) >> 3) + 40, 0, 135), clamp((shapes >> 8) + 2, 0, 3)
        coefficients, slopes = np.zeros(16, np.int64), np.zeros((3, 16), np.int64)
        for lane in np.flatnonzero(self.busy):
            centre, scale, stream = (in_steps[lane] + 8) >> 4, int(scales[lane]), self.streams[lane % 4]
            fraction, shift = in_steps[lane] - 16 * centre, max((scale >> 3) - 6, 0)
            row = (abs(fraction), shapes[lane], scale) if scale < 56 else (0, shapes[lane], 56 + scale % 8)
            token = stream.token([0, *self.arrays["widths"][row].cumsum().tolist()])
            number = sum(2**raw for raw in RAW[:token]) * 2**shift + stream.bits(min(RAW[token] + shift, 16))
            stream.refill()
            difference = (number + 1) >> 1 if number % 2 else -(number >> 1)
            coefficients[lane] = int16(centre - difference if fraction < 0 else centre + difference)
            slopes[:, lane] = self.arrays["slopes"][:, *row, token]
        return coefficients, slopes

    def learn(self, k, hidden, gradients):
        rate, boost, patience, eager, period = self.arrays["schedule"]
        if self.turn < eager or self.turn % period == 0:
            speed, (weights, biases) = rate + boost // (patience + self.turn), self.layers[-1]
            self.fine[k] = int32(self.fine[k] + ((128 + gradients @ hidden.T) >> 8) * speed)
            weights[k] = int16(self.fine[k] >> 14)
            biases[k] += gradients.sum(1) * speed >> 5
