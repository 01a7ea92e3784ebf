"""Moves: a shift for each cell of a guide, which brings what has moved into line with the tile."""

import numpy as np

from pcacodec.format.fields import damaged
from pcacodec.kernels.jit import inline, kernel, routine
from pcacodec.kernels.vector import Lanes, at, convert, load, splat, store, wide

Move = tuple[int, int]  # down and across, from a sample to where the guide is read for it

CELL = 16
QUARTERS = 4  # a move is in quarters of a sample...
LONGEST_MOVE = 32 * QUARTERS - 1  # ...and at most this many either way
MARGIN = 64  # around a plane: room for the longest move, the filter's taps and the overhang of a cell
# For each quarter, the weights of the six samples from two before a place: Lanczos's window, in 64ths.
_TAPS = np.array(
    [[0, 0, 64, 0, 0, 0], [2, -9, 57, 17, -4, 1], [2, -9, 39, 39, -9, 2], [1, -4, 17, 57, -9, 2]], np.int32
)
_RISING = np.arange(1, 2 * CELL, 2, dtype=np.int32)  # a cell's weight, in 32nds, from its neighbour's centre to its own
BLOCK_ROOM = (2 * CELL + 5) * CELL  # for `shift_block`: its result, then the rows that it is made from
_BLEND_ROOM = 4 * BLOCK_ROOM + 4


def no_moves(height: int, width: int) -> np.ndarray:
    """A (rows, columns, 2) array for a tile's cells."""
    return np.zeros((-(-height // CELL), -(-width // CELL), 2), np.int64)


def moved(guide: np.ndarray, data: bytes) -> np.ndarray:
    """Contiguous (H, W, C) codes after the moves that `data` holds."""
    result = guide.copy()
    if not _move(guide, np.unpackbits(np.frombuffer(data, np.uint8)), no_moves(*guide.shape[:2]), result):
        raise damaged("a guide's moves are invalid")
    return result


@kernel
def _move(guide: np.ndarray, bits: np.ndarray, moves: np.ndarray, out: np.ndarray) -> bool:
    if not _read_moves(bits, moves):
        return False
    height, width, channels = guide.shape
    padded, room = np.empty((height + 2 * MARGIN, width + 2 * MARGIN), np.uint16), np.empty(_BLEND_ROOM, np.int32)
    for channel in range(channels):
        add_margin(guide, channel, padded)
        for row in range(moves.shape[0] + 1):
            for column in range(moves.shape[1] + 1):
                y, x = row * CELL - CELL // 2, column * CELL - CELL // 2
                if _blend(padded, moves, row, column, room):
                    _place(room, y, x, channel, out)
    return True


@routine
def add_margin(codes: np.ndarray, channel: int, out: np.ndarray) -> None:
    """Copy a channel of (H, W, C) codes into the middle of a uint16 plane, and repeat its edges for MARGIN."""
    (height, width, channels), pitch = codes.shape, out.shape[1]
    for y in range(-MARGIN, height + MARGIN):
        start, place = min(max(y, 0), height - 1) * width * channels + channel, (y + MARGIN) * pitch + MARGIN
        if channels == 1:
            for x in range(width):
                store(out, place + x, at(codes, start + x))
        else:
            for x in range(width):
                store(out, place + x, at(codes, start + x * channels))
        store(out, place - MARGIN, splat(np.uint16(at(codes, start)), MARGIN))
        store(out, place + width, splat(np.uint16(at(codes, start + (width - 1) * channels)), MARGIN))


@inline
def move_at(moves: np.ndarray, row: int, column: int) -> Move:
    """Outside the tile there is none."""
    if row < 0 or not 0 <= column < moves.shape[1]:
        return 0, 0
    index = 2 * (row * moves.shape[1] + column)
    return at(moves, index), at(moves, index + 1)


@inline
def set_move(moves: np.ndarray, row: int, column: int, move: Move) -> None:
    index = 2 * (row * moves.shape[1] + column)
    store(moves, index, move[0])
    store(moves, index + 1, move[1])


@routine
def likely_moves(moves: np.ndarray, row: int, column: int) -> tuple[Move, Move]:
    """The likeliest move of a cell and the next likeliest, from its neighbours'."""
    left, above = move_at(moves, row, column - 1), move_at(moves, row - 1, column)
    if left == above:
        return left, (0, 0)
    return (left, above) if above == move_at(moves, row - 1, column - 1) else (above, left)


@inline
def _golomb(bits: np.ndarray, position: int) -> tuple[int, int]:
    """A number and the position after it; or -1, if the bits end first or it is longer than any valid one."""
    zeros = 0
    while position + zeros < bits.size and zeros < 16 and not at(bits, position + zeros):
        zeros += 1
    end = position + 2 * zeros + 1
    if zeros == 16 or end > bits.size:
        return -1, position
    value = 0
    for index in range(position + zeros, end):
        value = 2 * value + at(bits, index)
    return wide(value) - 1, end


@inline
def _signed(code: int) -> int:
    return (code + 1) >> 1 if code & 1 else -(code >> 1)


@routine
def _read_moves(bits: np.ndarray, moves: np.ndarray) -> bool:
    """Fill the (rows, columns, 2) moves. False if the bits are invalid."""
    run, position = _golomb(bits, 0)  # the last run has no number
    for row in range(moves.shape[0]):
        for column in range(moves.shape[1]):
            move, second = likely_moves(moves, row, column)
            if run == 0:
                if position == bits.size:
                    return False
                if at(bits, position):
                    move, position = second, position + 1
                else:
                    down, position = _golomb(bits, position + 1)
                    across, position = _golomb(bits, position)
                    move = move[0] + _signed(down), move[1] + _signed(across)
                    if min(down, across) < 0 or max(abs(move[0]), abs(move[1])) > LONGEST_MOVE:
                        return False
                run, position = _golomb(bits, position)
            else:
                run -= 1
            set_move(moves, row, column, move)
    return True


@inline
def _filtered(source: np.ndarray, start: int, stride: int, quarter: int) -> Lanes:
    sums = splat(np.int32(0), CELL)
    for tap in range(6):
        sums += convert(load(source, start + tap * stride, CELL), np.int32) * at(_TAPS, 6 * quarter + tap)
    return sums


@routine
def shift_block(plane: np.ndarray, y: int, x: int, move: Move, room: np.ndarray, start: int) -> None:
    """Put at `start` in the int32 `room` the CELL x CELL block at (y, x) of a plane with its margin, moved."""
    pitch, down, across = plane.shape[1], move[0] & 3, move[1] & 3
    corner, between = (y + MARGIN + (move[0] >> 2)) * pitch + x + MARGIN + (move[1] >> 2), start + CELL * CELL
    if not down | across:
        for row in range(CELL):
            store(room, start + row * CELL, convert(load(plane, corner + row * pitch, CELL), np.int32))
        return
    if not down or not across:  # the other way's filter would only multiply by 64
        stride = pitch if down else 1
        for row in range(CELL):
            sums = _filtered(plane, corner + row * pitch - 2 * stride, stride, down | across)
            store(room, start + row * CELL, (sums + 32) >> 6)
        return
    for row in range(CELL + 5):
        store(room, between + row * CELL, _filtered(plane, corner + (row - 2) * pitch - 2, 1, across))
    for row in range(CELL):
        store(room, start + row * CELL, (_filtered(room, between + row * CELL, CELL, down) + 2048) >> 12)


@inline
def _blend(plane: np.ndarray, moves: np.ndarray, row: int, column: int, room: np.ndarray) -> bool:
    """Fade between the moves of the four cells around a corner, into the start of `room`. False if none moves."""
    top, bottom = max(row - 1, 0), min(row, moves.shape[0] - 1)
    left, right = max(column - 1, 0), min(column, moves.shape[1] - 1)
    first, second = move_at(moves, top, left), move_at(moves, top, right)
    corners = first, second, move_at(moves, bottom, left), move_at(moves, bottom, right)
    is_uniform = first == second == corners[2] == corners[3]
    if is_uniform and first == (0, 0):
        return False
    starts = room[4 * BLOCK_ROOM :]  # of each corner's block, which those with the same move share
    for corner in range(4):
        same = 0
        while corners[same] != corners[corner]:
            same += 1
        store(starts, corner, same * BLOCK_ROOM)
        if same == corner:
            y, x = row * CELL - CELL // 2, column * CELL - CELL // 2
            shift_block(plane, y, x, corners[corner], room, corner * BLOCK_ROOM)
    rightward = load(_RISING, 0, CELL)
    for line in range(0 if is_uniform else CELL):
        index = line * CELL
        upper = _faded(load(room, index, CELL), load(room, at(starts, 1) + index, CELL), rightward)
        lower = _faded(load(room, at(starts, 2) + index, CELL), load(room, at(starts, 3) + index, CELL), rightward)
        store(room, index, (_faded(upper, lower, splat(at(_RISING, line), CELL)) + 512) >> 10)
    return True


@inline
def _place(block: np.ndarray, y: int, x: int, channel: int, out: np.ndarray) -> None:
    """Put what lies within the (H, W, C) codes there, clamped."""
    (height, width, channels), largest = out.shape, (1 << 8 * out.itemsize) - 1
    for line in range(max(-y, 0), min(height - y, CELL)):
        place = ((y + line) * width + x) * channels + channel
        if channels == 1 and 0 <= x <= width - CELL:
            store(out, place, convert(min(max(load(block, line * CELL, CELL), 0), largest), out.dtype.type))
        else:
            for column in range(max(-x, 0), min(width - x, CELL)):
                store(out, place + column * channels, min(max(at(block, line * CELL + column), 0), largest))


@inline
def _faded(first: Lanes, second: Lanes, share: Lanes) -> Lanes:
    return (first << 5) + (second - first) * share
