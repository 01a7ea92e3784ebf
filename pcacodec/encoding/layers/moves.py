"""Finding a guide's moves: for each cell in turn, the shift that saves the most bits beyond its own."""

from typing import NamedTuple

import numpy as np

from pcacodec.kernels.jit import inline, kernel, routine
from pcacodec.kernels.vector import at, bit_length, convert, load, splat, store, total
from pcacodec.layers.moves import (
    BLOCK_ROOM,
    CELL,
    LONGEST_MOVE,
    MARGIN,
    QUARTERS,
    Move,
    add_margin,
    likely_moves,
    move_at,
    no_moves,
    set_move,
    shift_block,
)

# A cell takes about _BITS_A_SAMPLE ln(1 + variance / (_FREE_VARIANCE step²)) bits a sample. These were tuned on stacks.
_BITS_A_SAMPLE, _FREE_VARIANCE = 0.3, 0.035
_CHANGE_BITS = 3  # for a move that is not the likeliest, beside its numbers
_DOUBT = 1.8  # some of what a move seems to save is chance, so its own bits count for more
_LEAST_RETURN = 2  # all the moves must seem to save this many times their size
_LEAST_STILL_RETURN = 16  # for a still view's picture, where most are chance, and a nudged camera returns far more
_WORTH_A_SEARCH = 20  # bits: of a cell, and of the difference that a shift by one sample makes to it
_MOST_BITS_A_CELL = 40  # two numbers of 17, a flag and a run
_COMPARED_CHANNELS = 3
_DIRECTIONS = np.array([[0, 1], [1, 0], [0, -1], [-1, 0]])


class _Cell(NamedTuple):
    plane: np.ndarray  # this and the guide have their margins
    guide: np.ndarray
    room: np.ndarray
    free_variance: float
    y: int
    x: int
    likely: tuple[Move, Move]


def find_moves(codes: np.ndarray, guide: np.ndarray, step: float, is_still: bool = False) -> bytes:
    """For (H, W, C) codes that will be quantized by about this step. Empty if moves would not repay their bytes."""
    moves = no_moves(*codes.shape[:2])
    saved = _search(_brightness(codes), _brightness(guide), _FREE_VARIANCE * step * step, moves)
    bits = np.empty(_MOST_BITS_A_CELL * moves[..., 0].size, np.uint8)
    data = np.packbits(bits[: _write_moves(moves, bits)]).tobytes()
    return data if saved > (_LEAST_STILL_RETURN if is_still else _LEAST_RETURN) * 8 * (len(data) + 1) else b""


def _brightness(codes: np.ndarray) -> np.ndarray:
    if codes.shape[2] == 1:
        return codes
    first, *others = codes.transpose(2, 0, 1)[:: -(-codes.shape[2] // _COMPARED_CHANNELS)]
    return (sum(others, first.astype(np.uint32)) // (1 + len(others))).astype(codes.dtype, order="C")[..., None]


@inline
def _golomb_bits(number: int) -> int:
    return 2 * bit_length(number + 1) - 1


@inline
def _unsigned(change: int) -> int:
    return 2 * abs(change) - (change > 0)


@inline
def _price(move: Move, likely: tuple[Move, Move]) -> float:
    first, second = likely
    numbers = _golomb_bits(_unsigned(move[0] - first[0])) + _golomb_bits(_unsigned(move[1] - first[1]))
    return _DOUBT * (0 if move == first else _CHANGE_BITS if move == second else _CHANGE_BITS + numbers)


@routine
def _cost(cell: _Cell, move: Move) -> float:
    """In bits: the move's price, and what the moved guide leaves of the cell, but for its mean."""
    shift_block(cell.guide, cell.y, cell.x, move, cell.room, 0)
    sums = squares = splat(np.float32(0), CELL)
    for row in range(CELL):
        own = load(cell.plane, (cell.y + MARGIN + row) * cell.plane.shape[1] + cell.x + MARGIN, CELL)
        rest = convert(convert(own, np.int32) - load(cell.room, row * CELL, CELL), np.float32)
        sums, squares = sums + rest, squares + rest * rest
    variance = max(total(squares) / CELL**2 - (total(sums) / CELL**2) ** 2, 0.0)
    return CELL**2 * _BITS_A_SAMPLE * np.log(1 + variance / cell.free_variance) + _price(move, cell.likely)


@routine
def _refined(cell: _Cell, best: Move, cost: float) -> tuple[Move, float]:
    """Step to whichever side is cheapest, in strides that halve when none is, for as long as they make a difference."""
    stride = 2 * QUARTERS
    while stride:
        (down, across), here, contrast = best, cost - _price(best, cell.likely), 0.0
        for side in range(0, _DIRECTIONS.size, 2):
            move = down + stride * at(_DIRECTIONS, side), across + stride * at(_DIRECTIONS, side + 1)
            if max(abs(move[0]), abs(move[1])) <= LONGEST_MOVE:
                tried = _cost(cell, move)
                best, cost = (move, tried) if tried < cost else (best, cost)
                contrast = max(contrast, abs(tried - _price(move, cell.likely) - here))
        if best == (down, across):
            stride = stride >> 1 if contrast > _WORTH_A_SEARCH * stride / QUARTERS else 0
    return best, cost


@kernel
def _search(codes: np.ndarray, guide_codes: np.ndarray, free_variance: float, moves: np.ndarray) -> float:
    """Fill the moves, and return the bits that they seem to save."""
    sides = codes.shape[0] + 2 * MARGIN, codes.shape[1] + 2 * MARGIN
    plane, guide = np.empty(sides, np.uint16), np.empty(sides, np.uint16)
    add_margin(codes, 0, plane)
    add_margin(guide_codes, 0, guide)
    room, saved, none = np.empty(BLOCK_ROOM, np.int32), 0.0, move_at(moves, -1, 0)
    for row in range(moves.shape[0]):
        for column in range(moves.shape[1]):
            likely = likely_moves(moves, row, column)
            cell = _Cell(plane, guide, room, free_variance, row * CELL, column * CELL, likely)
            best, cost = none, _cost(cell, none)
            saved += cost - _price(none, likely)
            for move in (likely[0], likely[1], move_at(moves, row - 1, column + 1)):
                tried = cost if move in (best, none) or _price(move, likely) >= cost else _cost(cell, move)
                best, cost = (move, tried) if tried < cost else (best, cost)
            if cost > _WORTH_A_SEARCH:
                best, cost = _refined(cell, best, cost)
            set_move(moves, row, column, best)
            saved -= cost - _price(best, likely)
    return saved


@inline
def _put_golomb(bits: np.ndarray, position: int, number: int) -> int:
    count = _golomb_bits(number)
    for index in range(count):
        store(bits, position + index, (number + 1) >> (count - 1 - index) & 1)
    return position + count


@kernel
def _write_moves(moves: np.ndarray, bits: np.ndarray) -> int:
    """Put them in `bits`, one to a byte, and return how many."""
    position = run = 0
    for row in range(moves.shape[0]):
        for column in range(moves.shape[1]):
            move, (first, second) = move_at(moves, row, column), likely_moves(moves, row, column)
            if move == first:
                run += 1
                continue
            position, run = _put_golomb(bits, position, run) + 1, 0
            store(bits, position - 1, int(move == second))
            for axis in range(0 if move == second else 2):
                position = _put_golomb(bits, position, _unsigned(move[axis] - first[axis]))
    return position
