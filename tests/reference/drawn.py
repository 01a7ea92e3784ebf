"""docs/format/drawn.md, plainly. It asserts where the page says "must"."""

from collections import defaultdict
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from . import exact
from .entropy import Stream
from .exact import clamp

BUILTIN = Path(__file__).parents[2] / "pcacodec/coders/drawn/builtin.npz"
G = 0x9E3779B1


def size(a):
    return abs(a).bit_length()


def steps(a):
    return sum(step <= a for step in (1, 2, 3, 4, 6, 8, 11, 15, 20, 27, 36, 48, 64, 90, 128))


def grade(a):
    return 16 + steps(a) if a >= 0 else 15 - steps(-a - 1)


def scramble(a):
    b = a * G % 2**32
    return (b ^ b >> 15) * G % 2**32


def bits(items):
    return sum(2**i for i, item in enumerate(items) if item)


def byte(colour, i):
    return colour >> 8 * i & 255


def decode_tile(fields, shape, code_bytes):
    """The (H, W, C) codes. `fields` reads the payload."""
    height, width, channels = shape
    count = fields.unsigned(1)
    assert channels * code_bytes <= 4 and count <= 64
    insets = [([fields.number() for _ in range(4)], fields.chunk()) for _ in range(count)]
    assert sum((bottom - top) * (right - left) for (top, bottom, left, right), _ in insets) <= height * width
    pixels = Pixels(Decisions(fields.rest()), width, channels * code_bytes)
    for _ in range(height):
        pixels.read_row()
    codes = np.array(pixels.decoded).reshape(height, width, 1) >> 8 * code_bytes * np.arange(channels)
    codes %= 256**code_bytes
    for (top, bottom, left, right), payload in insets:
        assert top < bottom <= height and left < right <= width
        inset_shape = bottom - top, right - left, channels
        codes[top:bottom, left:right] = exact.decode_tile(payload, inset_shape, 256**code_bytes - 1, 0)
    return codes


class Decisions:
    def __init__(self, data):
        self.stream = Stream(data)
        with np.load(BUILTIN) as arrays:
            self.weights = arrays["weights"].tolist() + [0] * 32768
            self.variances = arrays["variances"].tolist() + [8192] * 32768
            self.tallies = arrays["tallies"].tolist()

    def bit(self, chance):
        token = self.stream.token([0, chance, 32768])
        self.stream.refill()
        return token == 0

    def quick(self, i):
        chance, uses = divmod(self.tallies[i], 256)
        b = self.bit(max(chance >> 7, 1))
        chance += (b * (2**22 - 1) - chance) * (2**17 // (2 * uses + 3)) >> 16
        self.tallies[i] = 256 * chance + min(uses + 1, 255)
        return b

    def decide(self, kind, contexts):
        hashes = [(context + (i + 8 * kind) * 0x3C6EF35F) * G % 2**32 for i, context in enumerate(contexts)]
        slots = [h >> 18 if i < 6 else 16384 + (h >> 17) for i, h in enumerate(hashes)]
        weights, variances = [self.weights[s] for s in slots], [self.variances[s] for s in slots]
        odds = clamp(sum(weights) >> 11, -480, 480)
        e, f = divmod(abs(odds), 32)
        rare = max(2**25 // ((1024 + 21 * f + (11 * f * f >> 5)) * 2**e + 1024), 1)
        chance = rare if odds < 0 else 32768 - rare
        b = self.bit(chance)
        doubt = chance * (32768 - chance) >> 15
        damping = 2**30 // (32768 + (doubt * sum(variances) >> 14))
        for slot, weight, variance in zip(slots, weights, variances, strict=True):
            weight += (variance * ((32768 * b - chance) * damping >> 15) + 2048) >> 12
            self.weights[slot] = clamp(weight, -(2**20), 2**20)
            self.variances[slot] = variance - ((variance * (doubt * damping >> 15) >> 15) * variance >> 14)
        return b


class Pixels:
    """The next place is the count of those decoded, and `back(k)` is the page's P(p - k)."""

    def __init__(self, decisions, width, depth):
        self.quick, self.decide, self.width, self.depth = decisions.quick, decisions.decide, width, depth
        self.decoded, self.sighting, self.shade, self.breaks, self.guesses = [], {}, {}, 0, 0
        self.repeat, self.trust = defaultdict(lambda: width), defaultdict(int)

    def back(self, k):
        return self.decoded[-k] if 0 < k <= len(self.decoded) else 0

    def column(self):
        x = len(self.decoded) % self.width
        return x, min(self.trust[x - 1], self.trust[x], self.trust[x + 1])

    def read_row(self):
        back, w, end = self.back, self.width, len(self.decoded) + self.width
        self.repeat[-1] = self.repeat[0]
        while len(self.decoded) < end:
            x, t = self.column()
            c = back(r := self.repeat[x - 1])
            if back(1) == back(w) == back(w - 1) == c and (n := self.span_length(x, r, c)) >= 3:
                self.read_span(x, n, r, c)
            elif t < 2 or back(self.repeat[x]) != c:
                self.read_doubtful(refused=False)
            elif self.quick(144 + 16 * t + bits([c == back(w), c == back(1), back(1) == back(w), self.repeat[x] == r])):
                self.read_doubtful(refused=True)
            else:
                self.decoded.append(c)
                self.repeat[x], self.trust[x] = r, min(t + 1, 15)

    def span_length(self, x, r, c):
        for k in range(self.width - x):
            if any(self.back(b) != c for b in (self.width - 2 - k, max(r - k, 1), max(self.repeat[x + k] - k, 1))):
                return k
        return self.width - x

    def read_span(self, x, n, r, c):
        broken = self.quick(8 * size(n) + 4 * (x + n == self.width) + self.breaks)
        self.breaks = (2 * self.breaks + broken) % 4
        low, high = (0, n) if broken else (n, n + 1)
        while high - low > 1:
            middle = (low + high) >> 1
            is_later = self.quick(96 + 4 * size(high - low) + 2 * (low == 0) + (high == n))
            low, high = (middle, high) if is_later else (low, middle)
        self.decoded += [c] * low
        self.repeat[x + low - 1] = r
        if broken:
            self.read_doubtful(refused=True)

    def sight(self, n):
        w, key, p = self.width, 0, len(self.decoded)
        for back in [1, w, w + 1, w - 1, 2, 3, w + 2, w - 2, w - 3, 2 * w + 1, 2 * w, 2 * w - 1][:n]:
            key = (key + self.back(back)) * 0x2F0B4C47 % 2**32
        distance = p - self.sighting.get(scramble(key) >> 16, p - w)
        self.sighting[scramble(key) >> 16] = p
        return distance

    def candidate(self, d):
        backs = [first - k for first in (8, self.width + 3, 2 * self.width + 3, 3 * self.width + 3) for k in range(8)]
        differences = bits(self.back(b) != self.back(b + d) for b in backs)
        unlike = sum(n * (differences & mask).bit_count() for n, mask in [(1, -1), (2, 0x1C3EC0), (4, 0x1C80)])
        return SimpleNamespace(d=d, offer=self.back(d), differences=differences, unlike=unlike)

    def read_doubtful(self, refused):
        x, t = self.column()
        distances = [*(self.repeat[x + k] for k in (-1, 0, 1)), *map(self.sight, (12, 4, 2)), self.width, 1]
        candidates = list(map(self.candidate, distances))
        ranked = sorted(candidates, key=lambda one: one.unlike)
        waiting = [one for one in ranked if not refused or one.offer != candidates[0].offer]
        colour, asked = None, 0
        while asked < 3 and waiting and colour is None:
            best = waiting[0]
            waiting = [one for one in waiting if one.offer != best.offer]
            if self.decide(0, self.offer_contexts(best, candidates, waiting[0].unlike if waiting else 79, asked > 0)):
                colour = best.offer
            asked += 1
        self.trust[x] = min(t + 1, 15) if colour is not None and asked == 1 and not refused else 0
        colour = self.read_colour(ranked[0].d) if colour is None else colour
        self.repeat[x] = next((one for one in ranked if one.offer == colour), ranked[0]).d
        self.decoded.append(colour)

    def offer_contexts(self, best, candidates, rival, later):
        back, c = self.back, best.offer
        beside = bits([back(2) == c, back(1) == c])
        over = bits(back(self.width + 2 - k) == c for k in range(5))
        higher = bits(back(2 * self.width + 1 - k) == c for k in range(3))
        w, n, nw = (byte(back(k), 0) for k in (1, self.width, self.width + 1))
        return [
            2 * bits(one.offer == c for one in candidates) + later,
            2 * (grade(best.unlike) + 32 * grade(rival - best.unlike)) + later,
            (best.differences & 0x83EC0) + later,
            2 * (beside + 4 * over + 128 * higher) + later,
            grade(byte(c, 0) - (w + n - nw)) + 32 * size(abs(w - nw) + abs(n - nw)),
            2 * ((beside >> 1) + (over & 14) + 16 * size(best.unlike)) + later,
            scramble(c) + later,
            scramble(scramble(c) + back(1)),
        ]

    def read_colour(self, d):
        colour = self.read_first_byte(d)
        for j in range(1, self.depth):
            colour += self.read_later_byte(d, colour, j) << 8 * j
        return colour

    def read_byte(self, kind, pairs, last_contexts):
        known = 0
        for k in reversed(range(8)):
            threshold = known + 2**k
            contexts = [256 * context + 32 * k + grade(clamp(value, 0, 255) - threshold) for value, context in pairs]
            if self.decide(kind, contexts + [context + threshold * 0x632BE5AB for context in last_contexts]):
                known = threshold
        return known

    def neighbours(self, at):
        w, n, nw, ne = at(1), at(self.width), at(self.width + 1), at(self.width - 1)
        return w, n, nw, ne, size(n - nw), size(w - nw)

    def read_first_byte(self, d):
        def at(back):
            return byte(self.back(back), 0)

        w, n, nw, ne, across, down = self.neighbours(at)
        drift = w - at(d + 1) + n - at(d + self.width)
        pairs = [
            (w + n - nw, min(across, down) + 16 * max(across, down)),
            (2 * n - at(2 * self.width), size(n - at(2 * self.width))),
            (2 * w - at(2), size(w - at(2))),
            (at(d) + (drift >> 1), size(drift)),
            ((w + ne) >> 1, size(w - ne)),
            (n, down + 16 * size(n - ne)),
        ]
        return self.read_byte(1, pairs, [0, scramble(self.back(1))])

    def blend(self, d, before, j):
        around = [self.back(k) for k in (1, self.width, self.width + 1, self.width - 1, 2, 2 * self.width, d)]
        near, far = (pick(around, key=lambda colour: abs(byte(colour, j - 1) - before)) for pick in (min, max))
        apart = before - byte(near, j - 1)
        run, rise = byte(far, j - 1) - byte(near, j - 1), byte(far, j) - byte(near, j)
        run, rise = (1, 1) if 2 * abs(run) <= abs(apart) else (run, rise)
        return clamp(byte(near, j) + (2 * apart * rise + run) // (2 * run), 0, 255), apart

    def read_later_byte(self, d, colour, j):
        before, prefix = byte(colour, j - 1), scramble(4 * colour + j)
        blend, apart = self.blend(d, before, j)
        seen, value = prefix >> 18 in self.shade, self.shade.get(prefix >> 18, blend)
        doubt = min(size(value - blend if seen else apart), 7)
        right = self.quick(400 + 128 * (j > 1) + 64 * seen + 8 * doubt + self.guesses)
        self.guesses = (2 * self.guesses + right) % 8
        if not right:
            w, n, nw, ne, across, down = self.neighbours(lambda k: byte(self.back(k), j) - byte(self.back(k), j - 1))
            pairs = [
                (blend, size(apart)),
                (value, seen + 2 * size(apart)),
                (blend, max(across, down)),
                (before + w + n - nw, min(across, down) + 16 * max(across, down)),
                (before + ((w + ne) >> 1), size(w - ne)),
                (before + n, down + 16 * size(n - ne)),
            ]
            value = self.read_byte(2, pairs, [prefix, scramble(4 * blend + j)])
        self.shade[prefix >> 18] = value
        return value
