"""docs/format/advice.md, plainly and in its order."""

import numpy as np

from tests.reference import viewing
from tests.reference.entropy import TOTAL

ON_SPLIT, ON_GUIDED, ON_LAST, ON_NETWORK = 0, 8, 16, 48


def lg(a):
    n = a.bit_length() - 1
    return 512 * n + (512 * a >> n) - 512


def squash(a):
    return np.sign(a) * ((lg(abs(int(a)) + 8) - 1536) >> 1)


# 1. Advisers


def advice_on(plane, block, shape):
    values = np.array([squash(measure) for measure in measures(plane, block)], np.int64)
    for name in ("first", "second", "third"):
        weights, biases = (plane.bank[f"adviser.{name}{part}"].astype(np.int64) for part in ("", "_biases"))
        weights = weights[shape] if name == "third" else weights
        sums = (weights @ values[: weights.shape[1]] + 512 + 2**31) % 2**32 - 2**31
        values = ((sums >> 10) + biases[shape]).clip(*((-8192, 8192) if name == "third" else (0, 32767)))
    return values.tolist()


# 2. An adviser's inputs


def measures(plane, block):
    x, y, h, w, right, down = block
    facts = [len(plane.earlier), x // w % 2, y // h % 2, right > 0, down > 0, 0, 0]
    found = [viewing.scale_of(plane.steps, block) >> 3 if plane.steps else 0, *(32 * fact for fact in facts)]
    found += border_measures(plane, block)
    for number, (rows, columns) in enumerate(areas(block)):
        if number < 9:
            found += area_measures(plane, plane, rows, columns)
        else:
            found += area_measures(plane.earlier[0], plane.earlier[-1], rows, columns) if plane.earlier else [0] * 8
    return found


def border_measures(plane, block):
    columns, rows = ([3 * side * (2 * i + 1) >> 5 for i in range(8)] for side in (block.w, block.h))
    groups = []
    for places in (lambda line: [(line, c) for c in columns], lambda line: [(r, line) for r in rows]):
        inner, outer = (plane.border(block, places(line))[0] * 2 ** (7 - plane.precision) for line in (-1, -2))
        groups += [inner >> 4, (inner - outer) >> 3]
    return (np.concatenate(groups) * (-1 if groups[0].sum() < groups[2].sum() else 1)).tolist()


def areas(block):
    x, y, n, m, most_right, most_down = (value // 4 for value in block)
    left, right, columns = (x, x + (m + 1) // 2), (x + m // 2, x + m), (x, x + m)
    upper, lower, rows = (y, y + (n + 1) // 2), (y + n // 2, y + n), (y, y + n)
    above, beside = (y - 1, y), (x - 1, x)
    return [
        *[(above, left), (above, right), (upper, beside), (lower, beside), (above, beside)],
        (above, (x + m, x + m + min(most_right, (m + 1) // 2))),
        ((y + n, y + n + min(most_down, (n + 1) // 2)), beside),
        *[((y - 4, y - 1), columns), (rows, (x - 4, x - 1))],
        *[(upper, left), (upper, right), (lower, left), (lower, right), (above, columns), (rows, beside)],
    ]


def area_measures(with_samples, with_cells, rows, columns):
    top, bottom = max(rows[0], 0), min(rows[1], with_cells.height // 4)
    left, right = max(columns[0], 0), min(columns[1], with_cells.width // 4)
    if top >= bottom or left >= right:
        return [0] * 8
    squares = with_samples.samples[4 * top : 4 * bottom, 4 * left : 4 * right].reshape(bottom - top, 4, -1, 4)
    a, b, c, e = (squares[:, i : i + 3, :, j : j + 3] for i, j in np.ndindex(2, 2))
    share, cell = 65536 // (squares.size // 16), with_cells.cell(2 * (left + right) - 1, 2 * (top + bottom) - 1)
    textures = [abs(d).sum() * share >> (12 + with_samples.precision) for d in (a - b, a - c, a - e, b - c)]
    return [*textures, cell.density, cell.level, 2 * cell.h, 2 * cell.w]


# 3. Advised tokens


def read_token(stream, starts, advice, habits):
    """`advice` and `habits` begin with those of token 0. The habits are changed."""
    widths = np.diff(starts).tolist()
    logits = {t: lg(width) + advice[t] + (int(habits[t]) >> 10) for t, width in enumerate(widths) if width}
    below = {t: max(logit - max(logits.values()), -8192) for t, logit in logits.items()}
    weights = {t: (d % 512 + 512) * 64 >> -(d >> 9) for t, d in below.items()}
    scale, revised = (TOTAL - len(weights)) * TOTAL // sum(weights.values()), [0]
    for t in range(len(widths)):
        so_far = [weight for other, weight in weights.items() if other <= t]
        revised.append(TOTAL if len(so_far) == len(weights) else (sum(so_far) * scale >> 15) + len(so_far))
    token = stream.token(revised)
    habits[: len(widths)] -= np.diff(revised)
    habits[token] += TOTAL
    return token


# 4. Retouching


def retouch(planes, f, weights):
    terms = []
    for plane in planes:
        p, s, padded = plane.precision, plane.samples, np.pad(plane.samples, 2, "edge")
        for down, across in ((0, 1), (1, 0), (1, 1), (1, -1), (0, 2), (2, 0)):
            a, b = (padded[2 + way * down :, 2 + way * across :][: plane.height, : plane.width] for way in (1, -1))
            terms += [((a - s).clip(-m, m) + (b - s).clip(-m, m)) * 2 ** (7 - p) for m in (2**p, 4 * 2**p)]
    for plane, its_weights in zip(planes, weights, strict=True):
        sums, shift = np.tensordot(its_weights, terms, 1), f + 10 - plane.precision
        plane.samples = (plane.samples + ((sums + 2 ** (shift - 1)) >> shift)).clip(-8191, 8191)
