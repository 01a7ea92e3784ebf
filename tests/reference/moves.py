"""A guide's moves, plainly, from docs/format/container.md."""

import itertools

import numpy as np

T = np.array([[0, 0, 64, 0, 0, 0], [2, -9, 57, 17, -4, 1], [2, -9, 39, 39, -9, 2], [1, -4, 17, 57, -9, 2]])


def read_moves(data, rows, columns):
    digits, taken, moves = "".join(f"{byte:08b}" for byte in data), 0, {}

    def golomb():
        """None if there is none."""
        nonlocal taken
        zeros = digits.find("1", taken) - taken
        if not 0 <= zeros < 16 or taken + 2 * zeros + 1 > len(digits):
            return None
        taken += 2 * zeros + 1
        return int(digits[taken - zeros - 1 : taken], 2) - 1

    run = golomb()
    for row, column in np.ndindex(rows, columns):
        left, above, corner = (moves.get((row - i, column - j), (0, 0)) for i, j in ((0, 1), (1, 0), (1, 1)))
        first, second = (left, (0, 0)) if left == above else (left, above) if above == corner else (above, left)
        if run != 0:
            moves[row, column], run = first, run and run - 1
            continue
        taken += 1
        if digits[taken - 1] == "1":
            moves[row, column] = second
        else:
            changes = [(n + 1) // 2 if n % 2 else -n // 2 for n in (golomb(), golomb())]
            moves[row, column] = first[0] + changes[0], first[1] + changes[1]
        assert max(map(abs, moves[row, column])) <= 127
        run = golomb()
    return moves


def shifted(guide, y, x, dy, dx):
    rows = (y + dy // 4 + np.arange(6) - 2).clip(0, guide.shape[0] - 1)
    columns = (x + dx // 4 + np.arange(6) - 2).clip(0, guide.shape[1] - 1)
    return (2048 + np.einsum("i,j,ijc->c", T[dy % 4], T[dx % 4], guide[np.ix_(rows, columns)])) // 4096


def fades(place, count):
    """The two cells around a place, with their weights."""
    cell, weight = (place + 8) // 16, 2 * ((place + 8) % 16) + 1
    return [(min(cell, count - 1), weight), (max(cell - 1, 0), 32 - weight)]


def moved(guide, data, largest):
    height, width, _ = guide.shape
    rows, columns, out = (height + 15) // 16, (width + 15) // 16, np.full_like(guide, 512)
    moves = read_moves(data, rows, columns)
    for y, x in np.ndindex(height, width):
        for (row, a), (column, b) in itertools.product(fades(y, rows), fades(x, columns)):
            out[y, x] += a * b * shifted(guide, y, x, *moves[row, column])
    return (out // 1024).clip(0, largest)
