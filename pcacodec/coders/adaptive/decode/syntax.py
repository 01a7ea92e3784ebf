"""The order and meaning of a plane's symbols, written once for both directions.

The reader takes them from bytes, and puts the outputs in the plan. The writer takes their values from the search's
plan: for each block its split and, for a leaf, its guide, its network, `last` and its first `last` outputs.
Its `symbols` are (2, most): each symbol written, and where its token lies among the bank's rows. The reader's are None,
so each direction is compiled without the other's branches.
"""

import numpy as np

from pcacodec.coders.adaptive.decode.advice import advise, form_habits, revise
from pcacodec.coders.adaptive.decode.canvas import (
    LEAF_SIZE,
    Block,
    child_of,
    corner_of,
    has_part,
    may_be_guided,
    root_at,
    within_tile,
)
from pcacodec.coders.adaptive.decode.contexts import (
    BAND,
    LAST_QUANTIZER,
    QUANTIZER_ROWS,
    SCALE_ROW,
    Context,
    context_of,
    last_row,
    mark_leaf,
    next_state,
    set_priors,
)
from pcacodec.coders.adaptive.decode.reconstruct import gather_border, prefetch_network, reconstruct_leaf
from pcacodec.coders.adaptive.model.advisers import ON_GUIDED, ON_LAST, ON_NETWORK, ON_SPLIT
from pcacodec.coders.adaptive.model.bank import LAST_ROWS, MAX_PLACES, NETWORK_ROW, SHORT_ROW
from pcacodec.coders.adaptive.model.layout import (
    INDEX_BITS,
    INDEX_EDGES,
    INDEX_TOKEN,
    LAST_BITS,
    LAST_CONTEXTS,
    LAST_EDGES,
    LAST_TOKEN,
    LEAF,
    ROOT_SIDE,
    SCALES,
    SHAPE_STRIDE,
    SMALLEST,
    TAPS,
    UNGUIDED,
)
from pcacodec.kernels.entropy import (
    ROW,
    SMALL_TOKENS,
    consume,
    find_small_token,
    find_token,
    open_stream,
    read_bits,
    read_token,
    refill,
    symbol,
)
from pcacodec.kernels.jit import inline, routine
from pcacodec.kernels.records import Record
from pcacodec.kernels.vector import Lanes, add_saturated, at, convert, load, prefetch, slide, splat, store, wide

SIGNED_BITS = INDEX_BITS + (INDEX_EDGES[:-1] > 0)  # a non-zero index has a sign, in its lowest raw bit
_WARM_AREA = 100_000

Symbols = np.ndarray | None


@inline
def code_plane(bank: Record, adviser: Record | None, canvas: Record, data: np.ndarray, symbols: Symbols) -> None:
    """Write the plan as symbols, or read the data. Either way the canvas lists the leaves.

    An adviser looks at decoded samples, so with one each leaf is also put on the canvas as soon as it is read.
    """
    if symbols is not None or canvas.plane == 0:
        canvas.state, canvas.position = open_stream(data)
    canvas.planned = canvas.leaf_count = 0
    if adviser is not None:
        for index in range(0, canvas.habits.size, 16):
            store(canvas.habits, index, splat(np.int32(0), 16))
    if symbols is None and canvas.plane < 2 and canvas.height * canvas.width > _WARM_AREA:
        _warm(bank)
    for y in range(0, canvas.height, ROOT_SIDE):
        for x in range(0, canvas.width, ROOT_SIDE):
            _code_block(bank, adviser, canvas, data, symbols, root_at(x, y))


@inline
def _warm(bank: Record) -> None:
    """Read through the tables, which is far quicker than missing the cache on each row in turn."""
    for index in range(0, LAST_ROWS + bank.stored_count * LAST_CONTEXTS * ROW, 32):
        prefetch(bank.rows, index)
    for place in range(0, bank.place_count, 32):
        for slope in range(3):
            prefetch(bank.slopes, slope * MAX_PLACES + place)


@routine
def _code_block(
    bank: Record, adviser: Record | None, canvas: Record, data: np.ndarray, symbols: Symbols, block: Block
) -> None:
    block = within_tile(canvas, block)
    context = context_of(canvas, block)
    prefetch(bank.rows, context.network_row)
    prefetch(bank.rows, context.network_row + ROW)
    if adviser is not None:
        gather_border(canvas, canvas.decoded, corner_of(block), block, wide(0))
        advise(bank, adviser, canvas, block)
    split = LEAF
    if block.shape != SMALLEST:
        split = _code_choice(bank, adviser, canvas, data, symbols, block.shape, ON_SPLIT, context.split_row)
    if split == LEAF:
        _code_leaf(bank, adviser, canvas, data, symbols, block, context)
        return
    for part in range(4):
        if has_part(canvas, block, split, part):
            _code_block(bank, adviser, canvas, data, symbols, child_of(block, split, part))


@inline
def _code_leaf(
    bank: Record,
    adviser: Record | None,
    canvas: Record,
    data: np.ndarray,
    symbols: Symbols,
    block: Block,
    context: Context,
) -> None:
    """The tables outgrow the cache, so each row is asked for as soon as it is known which."""
    x, y, shape, right, down = block
    guide = UNGUIDED
    if may_be_guided(canvas):
        guide = _code_choice(bank, adviser, canvas, data, symbols, shape, ON_GUIDED, context.guided_row)
    network = _code_network(bank, adviser, canvas, data, symbols, shape, context.network_row)
    place, row = wide(at(bank.place, SHAPE_STRIDE * shape + network)), last_row(bank, shape, network, context)
    prefetch(bank.rows, row)
    for slope in range(3):
        prefetch(bank.slopes, slope * MAX_PLACES + place)
    for output in range(0, 16, 2):
        prefetch(bank.taps, (place + output) * TAPS)
    last = min(_code_last(bank, adviser, canvas, data, symbols, shape, row), at(bank.outputs, shape))
    for output in range(16, last, 2):
        prefetch(bank.taps, (place + output) * TAPS)
    leaf = (x, y, shape, right, down, network, guide, last, canvas.planned, context.level, context.previous_level)
    for field in range(LEAF_SIZE):
        store(canvas.leaves, canvas.leaf_count * LEAF_SIZE + field, leaf[field])
    canvas.leaf_count += 1
    set_priors(bank, canvas, shape, place, context, last, last)
    _code_outputs(bank, canvas, data, symbols, place, last)
    if symbols is None:  # the search has done this for the writer
        mark_leaf(bank, canvas, block, network, guide, canvas.planned, last)
        if adviser is not None:
            reconstruct_leaf(bank, canvas, canvas.leaf_count - 1)
    canvas.planned += last


@inline
def _planned(canvas: Record) -> int:
    canvas.planned += 1
    return wide(at(canvas.plan, canvas.planned - 1))


@inline
def _write(bank: Record, symbols: np.ndarray, position: int, entry: int, count: int, bits: int) -> int:
    store(symbols, position, symbol(at(bank.rows, entry), at(bank.rows, entry + 1), count, bits))
    store(symbols, symbols.shape[1] + position, entry)
    return position + 1


@inline
def _code_token(bank: Record, canvas: Record, data: np.ndarray, symbols: Symbols, row: int, starts: Lanes) -> int:
    if symbols is not None:
        token = _planned(canvas)
        canvas.position = _write(bank, symbols, canvas.position, row + token, 0, 0)
    else:
        token = find_token(starts, canvas.state)
        state = consume(canvas.state, at(bank.rows, row + token), at(bank.rows, row + token + 1))
        canvas.state, canvas.position = refill(state, canvas.position, data)
    return token


@inline
def _code_choice(
    bank: Record,
    adviser: Record | None,
    canvas: Record,
    data: np.ndarray,
    symbols: Symbols,
    shape: int,
    topic: int,
    row: int,
) -> int:
    if adviser is not None:
        return _code_advised(bank, canvas, data, symbols, shape, topic, row, wide(SHORT_ROW - 1))
    return _code_token(bank, canvas, data, symbols, row, load(bank.rows, row, SHORT_ROW))


@inline
def _code_network(
    bank: Record, adviser: Record | None, canvas: Record, data: np.ndarray, symbols: Symbols, shape: int, row: int
) -> int:
    if adviser is not None:
        network = _code_advised(bank, canvas, data, symbols, shape, ON_NETWORK, row, at(bank.networks, shape))
        prefetch_network(bank, shape, network, 0)
        return network
    return _code_token(bank, canvas, data, symbols, row, load(bank.rows, row, NETWORK_ROW))


@inline
def _code_last(
    bank: Record, adviser: Record | None, canvas: Record, data: np.ndarray, symbols: Symbols, shape: int, row: int
) -> int:
    if adviser is not None:
        return _code_advised(bank, canvas, data, symbols, shape, ON_LAST, row, wide(ROW - 1))
    if symbols is not None:
        last = _planned(canvas)
        token = wide(at(LAST_TOKEN, last))
        bits = last - at(LAST_EDGES, token)
        canvas.position = _write(bank, symbols, canvas.position, row + token, at(LAST_BITS, token), bits)
        return last
    token, state = read_token(canvas.state, bank.rows, row)
    bits, state = read_bits(state, at(LAST_BITS, token))
    canvas.state, canvas.position = refill(state, canvas.position, data)
    return at(LAST_EDGES, token) + bits


@routine
def _code_advised(
    bank: Record, canvas: Record, data: np.ndarray, symbols: Symbols, shape: int, topic: int, row: int, tokens: int
) -> int:
    """A choice, or `last` with its raw bits, by a row of the bank's as the canvas's advice revises it."""
    revise(bank, canvas, shape, topic, row, tokens)
    starts, is_last = canvas.revised, topic == ON_LAST
    if symbols is not None:
        value = _planned(canvas)
        token = wide(at(LAST_TOKEN, value)) if is_last else value
        count, bits = (at(LAST_BITS, token), value - at(LAST_EDGES, token)) if is_last else (0, 0)
        store(symbols, canvas.position, symbol(at(starts, token), at(starts, token + 1), count, bits))
        store(symbols, symbols.shape[1] + canvas.position, row + token)
        canvas.position += 1
    else:
        token = find_token(load(starts, 0, NETWORK_ROW), canvas.state)
        state = consume(canvas.state, at(starts, token), at(starts, token + 1))
        bits, state = read_bits(state, at(LAST_BITS, token) if is_last else 0)
        canvas.state, canvas.position = refill(state, canvas.position, data)
        value = at(LAST_EDGES, token) + bits if is_last else token
    form_habits(canvas, shape, topic, tokens, token)
    return value


@inline
def _code_outputs(bank: Record, canvas: Record, data: np.ndarray, symbols: Symbols, place: int, last: int) -> None:
    """From the last output to the first. Index k stands for 2k quanta or, with the odd quantizer, 2k - 1."""
    state, position, start = canvas.state, canvas.position, canvas.planned
    pending, tracked, trellis, quantizer = splat(np.uint16(0), TAPS), 0, 0, LAST_QUANTIZER
    for output in range(last - 1, -1, -1):
        scale = at(canvas.priors, output) + tracked
        row = (
            at(BAND, output)
            + quantizer * QUANTIZER_ROWS
            + (at(SCALE_ROW, scale >> 2) if scale < 65536 else (SCALES - 1) * ROW)
        )
        if symbols is not None:
            value = wide(at(canvas.plan, start + output))
            magnitude = abs(value)
            index, capped = (magnitude + 1) >> 1, min(magnitude, 255)
            token = wide(at(INDEX_TOKEN, index))
            bits = (index - at(INDEX_EDGES, token)) << 1 | (value < 0)
            position = _write(bank, symbols, position, row + token, at(SIGNED_BITS, token), bits)
        else:
            index = find_small_token(state, bank.rows, row)
            if index < SMALL_TOKENS:
                state = consume(state, at(bank.rows, row + index), at(bank.rows, row + index + 1))
                bits, state = read_bits(state, wide(index > 0))
                magnitude = capped = 2 * index - (trellis & (index > 0))
            else:
                token, state = read_token(state, bank.rows, row)
                bits, state = read_bits(state, at(SIGNED_BITS, token))
                index = at(INDEX_EDGES, token) + (bits >> 1)
                magnitude = 2 * index - (trellis & 1)
                capped = min(magnitude, 255)
            state, position = refill(state, position, data)
            store(canvas.plan, start + output, (magnitude ^ -(bits & 1)) + (bits & 1))
        pending, tracked = _track(bank, place + output, pending, capped)
        trellis = next_state(trellis, index)
        quantizer = trellis & 1
    canvas.state, canvas.position = state, position


@inline
def _track(bank: Record, place: int, pending: Lanes, magnitude: int) -> tuple[Lanes, int]:
    """Add an output to what is pending for the TAPS below it. The next one's sum also comes back, sooner, alone."""
    taps = convert(load(bank.taps, place * TAPS, TAPS), np.uint16)
    nearest = wide(pending[1]) + wide(at(bank.taps, place * TAPS)) * magnitude
    return add_saturated(slide(pending, 1), taps * magnitude), nearest
