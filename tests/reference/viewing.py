"""docs/format/viewing.md, plainly and in its order."""

import math
from decimal import Decimal
from types import SimpleNamespace

import numpy as np

from tests.reference.entropy import Stream, starts_of

EYE = 16


def rounded(a, n):
    return (a + ((1 << n) >> 1)) >> n


# 1. The preface


def read_run(stream, count):
    s, numbers = stream.bits(4), []
    stream.refill()
    for _ in range(count):
        numbers.append(
            stream.token(starts_of([2**30 * (s + 1) ** (2 * abs(n)) // 288 ** abs(n) + 1 for n in range(-15, 16)])) - 15
        )
        stream.refill()
    return numbers


def read_preface(fields, viewing, shape):
    height, width, channels = shape
    preface = SimpleNamespace(
        eye=bool(viewing & EYE), sides=[side for side in range(4) if viewing >> side & 1], knots=[]
    )
    preface.tilts = [fields.unsigned(1), fields.unsigned(1)] if preface.eye else None
    stream = Stream(fields.chunk())
    if preface.eye:
        grid = preface.coarseness = np.zeros(((height + 31) // 32, (width + 31) // 32), np.int64)
        for (y, x), number in zip(np.ndindex(grid.shape), read_run(stream, grid.size), strict=True):
            neighbours = [grid[y, x - 1]] * (x > 0) + [grid[y - 1, x]] * (y > 0)
            grid[y, x] = (number + sum(neighbours) // max(len(neighbours), 1)) % 16
    counts = [((height if side < 2 else width) - 1) // 8 + 2 for side in preface.sides]
    for _ in range(min(channels, 3) if counts else 0):
        run = iter(read_run(stream, sum(counts)))
        preface.knots.append([[next(run) for _ in range(count)] for count in counts])
    return preface


# 2. Steps that vary


def frequency(mask):
    (h, w), differences = mask.shape, (np.diff(mask, axis=0) ** 2).sum() + (np.diff(mask, axis=1) ** 2).sum()
    return min(math.isqrt(4096 * differences // max((mask**2).sum(), 1) + 16384 // h**2 + 16384 // w**2), 255)


def scale_of(preface, block):
    x, y, h, _, _, _ = block
    grid = np.pad(preface.coarseness, (0, 1), "edge")
    c = grid[y // 32 : y // 32 + 2, x // 32 : x // 32 + 2].sum() >> 2 if h == 64 else grid[y // 32, x // 32]
    return (256, 304, 362, 431)[c % 4] * 2 ** (c // 4)


def step_factors(preface, plane, block, masks):
    """Each output's, in 1 / 2**16. `masks` are as they are stored."""
    frequencies = np.array([frequency(mask.reshape(sorted((block.h, block.w)))) for mask in masks])
    return scale_of(preface, block) * (256 + (preface.tilts[plane > 0] * frequencies >> 4))


# 3. Hems


def add_hems(preface, planes):
    for plane, hems in zip(planes, preface.knots, strict=False):
        for side, knots in zip(preface.sides, hems, strict=True):
            for y, x in np.ndindex(plane.height, plane.width):
                i, d = [(y, x), (y, plane.width - 1 - x), (x, y), (x, plane.height - 1 - y)][side]
                if d < 8:
                    line = knots[i // 8] * (8 - i % 8) + knots[i // 8 + 1] * (i % 8)
                    sample = plane.samples[y, x] + rounded(line * (8 - d) ** 2 * 2**plane.precision, 12)
                    plane.samples[y, x] = max(-8191, min(sample, 8191))


# 4. Perceptual colours


def light(code):
    u = Decimal(code) / 255
    srgb = u / Decimal("12.92") if u <= Decimal("0.04045") else ((1000 * u + 55) / 1055) ** Decimal("2.4")
    return round(65536 * srgb)


LIGHTS = np.array([light(code) for code in range(256)])


def to_codes(opponents):
    channels = opponents.shape[2]
    y, x, b = np.moveaxis(opponents, 2, 0) if channels == 3 else (opponents[..., 0], 0, 0)
    y, x = y + 16384, rounded(x, 3)
    cones = np.dstack([y + x, y - x, y + b]).clip(0, 36000)
    cones = rounded(rounded(cones**2, 15) * cones, 14)
    lights = rounded(cones @ np.transpose([[11296, -10103, -169], [-3332, 4525, -169], [-3747, 2778, 1993]]), 10) - 249
    n = lights.clip(0, 65536)[..., :channels, None]
    return (LIGHTS[:-1] + LIGHTS[1:] < 8 * (n >> 2) + 3).sum(axis=3)


def root(a):
    """In integers: the largest r with (r - 1/2)**3 below the cube."""
    r = round((2**29 * (a + 249)) ** (1 / 3)) + 1
    while (2 * r - 1) ** 3 > 2**32 * (a + 249):
        r -= 1
    return r


def to_opponents(codes):
    lights = LIGHTS[np.broadcast_to(codes, (*codes.shape[:2], 3))]
    cones = rounded(lights @ np.transpose([[4915, 10191, 1278], [3768, 11338, 1278], [3988, 3355, 9041]]), 14)
    long, middle, short = np.moveaxis(np.reshape([root(a) for a in cones.ravel().tolist()], cones.shape), 2, 0)
    y = (long + middle) >> 1
    return np.dstack([y - 16384, 4 * (long - middle), short - y])[..., : codes.shape[2]]
