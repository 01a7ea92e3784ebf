"""Writing a scan from its frame's coefficients. Any coefficients are safe: what does not fit is cut off.

A pen is the latest bits written and the number of all of them. A set of a block's coefficients is a bit mask.
"""

import functools

import numpy as np

from pcacodec.coders.jpeg.huffman.walk import (
    FIRST_RESTART,
    LONGEST_RUN,
    OTHER_RUN,
    SIXTEEN_ZEROS,
    Walk,
    block_at,
    code_words,
    component_at,
    usually_ends_run,
)
from pcacodec.kernels.jit import inline, kernel, routine
from pcacodec.kernels.vector import (
    at,
    bit_length,
    bitmask,
    count_ones,
    load,
    reinterpret,
    splat,
    store,
    swap_bytes,
    wide,
)

Pen = tuple[int, int]

_SYMBOLS = 512  # a byte, and room for the size 16 that only -32768 has


def write_scan(coefficients: np.ndarray, walk: Walk, codes: tuple[bytes, ...], quirks: bytes, size: int) -> bytes:
    """The scan's first `size` bytes, or all of them if it has fewer."""
    clean, ends = np.zeros(size + 16, np.uint8), np.empty(-(-walk.units // walk.interval), np.int64)
    each_unit = np.frombuffer(quirks.ljust(walk.units, b"\0"), np.uint8)
    intervals = _write_units(coefficients, walk, _words(codes), each_unit, clean, ends)
    out = np.empty(size + 4, np.uint8)
    return out[: min(_stuff(clean, ends[:intervals], out), size)].tobytes()


@functools.lru_cache(64)
def _words(codes: tuple[bytes, ...]) -> np.ndarray:
    """For each table and symbol, 256 times the code plus its length; 0 if there is none."""
    words = np.zeros((len(codes), _SYMBOLS), np.int32)
    for row, table in zip(words, codes, strict=True):
        for symbol, code, length in code_words(table):
            row[symbol] = row[symbol] or code << 8 | length
    return words


@kernel
def _stuff(clean: np.ndarray, ends: np.ndarray, out: np.ndarray) -> int:
    """Put a zero after each 0xFF and a marker between intervals, until `out` is nearly full. Returns the size."""
    index = size = 0
    for interval in range(ends.size):
        if interval and size < out.size - 2:
            store(out, size, 0xFF)
            store(out, size + 1, FIRST_RESTART + ((interval - 1) & 7))
            size += 2
        end = at(ends, interval)
        while index < end and size < out.size - 2:
            byte = at(clean, index)
            store(out, size, byte)
            store(out, size + 1, 0)
            index, size = index + 1, size + 1 + (byte == 0xFF)
    return size


@inline
def _put(out: np.ndarray, pen: Pen, bits: int, count: int) -> Pen:
    latest, written = pen[0] << count | bits, pen[1]
    word = swap_bytes(latest << (63 - (written & 7) - count) << 1)
    store(out, min(written >> 3, out.size - 8), reinterpret(splat(word, 1), np.uint8))
    return latest, written + count


@inline
def _put_symbol(out: np.ndarray, pen: Pen, word: int, bits: int, count: int) -> Pen:
    """A code word, and then the low `count` of `bits`."""
    return _put(out, pen, (word >> 8) << count | (bits & ((1 << count) - 1)), (word & 255) + count)


@inline
def _lowest(members: int) -> int:
    return count_ones((members - 1) & ~members)


@inline
def _classify(coefficients: np.ndarray, walk: Walk, block: int) -> tuple[int, int]:
    """The AC coefficients that this scan is the first to make other than zero, and those that it corrects."""
    sizes = reinterpret(abs(load(coefficients, block, 64)), np.uint16)
    band = (-1 << max(walk.first, 1)) & ~(-2 << walk.last)
    old = bitmask(sizes >> walk.shift > 1) & band if walk.refines else 0
    return bitmask(sizes >> walk.shift > 0) & band & ~old, old


@routine
def _put_corrections(out: np.ndarray, pen: Pen, coefficients: np.ndarray, block: int, members: int, shift: int) -> Pen:
    while members:
        pen = _put(out, pen, abs(wide(at(coefficients, block + _lowest(members)))) >> shift & 1, 1)
        members &= members - 1
    return pen


@inline
def _put_band(
    out: np.ndarray, pen: Pen, coefficients: np.ndarray, walk: Walk, words: np.ndarray, block: int, new: int, old: int
) -> Pen:
    """A block's AC coefficients, up to the last of the `new` ones."""
    members, following = new | (old & ~(-1 << bit_length(new) - 1)), max(walk.first, 1)
    zeros = waiting = 0
    while members:
        index = _lowest(members)
        members &= members - 1
        zeros, following = zeros + index - following, index + 1
        while zeros > 15:
            pen = _put_symbol(out, pen, at(words, SIXTEEN_ZEROS), 0, 0)
            pen, zeros, waiting = _put_corrections(out, pen, coefficients, block, waiting, walk.shift), zeros - 16, 0
        if old >> index & 1:
            waiting |= 1 << index
            continue
        value = wide(at(coefficients, block + index))
        magnitude = abs(value) >> walk.shift
        size = bit_length(magnitude)
        pen, zeros = _put_symbol(out, pen, at(words, 16 * zeros + size), magnitude ^ (value >> 63), size), 0
        if waiting:
            pen, waiting = _put_corrections(out, pen, coefficients, block, waiting, walk.shift), 0
    return pen


@routine
def _end_run(
    out: np.ndarray, pen: Pen, coefficients: np.ndarray, walk: Walk, words: np.ndarray, stop: int, run: int
) -> Pen:
    """The end-of-band code for the `run` blocks before unit `stop`, and the corrections that waited for it."""
    size = bit_length(run) - 1
    pen = _put_symbol(out, pen, at(words, 16 * size), run, size)
    for unit in range(stop - run, stop if walk.refines else 0):
        block = block_at(walk, unit, 0)
        new, old = _classify(coefficients, walk, block)
        pen = _put_corrections(out, pen, coefficients, block, _after(new, old), walk.shift)
    return pen


@inline
def _after(new: int, old: int) -> int:
    """Those of `old` that follow all of `new`."""
    return old & (-1 << bit_length(new | 1) - 1)


@kernel
def _write_units(
    coefficients: np.ndarray, walk: Walk, words: np.ndarray, quirks: np.ndarray, out: np.ndarray, ends: np.ndarray
) -> int:
    """Write restart intervals until `out` is full, noting the byte at which each `ends`. Returns how many."""
    pen = wide(0), wide(0)
    levels = np.empty(4, np.int64)  # each component's latest DC
    for interval in range(ends.size):
        for component in range(4):
            store(levels, component, 0)
        run = corrections = 0
        stop = min((interval + 1) * walk.interval, walk.units)
        for unit in range(interval * walk.interval, stop):
            for slot in range(len(walk.slots)):
                block, component = block_at(walk, unit, slot), component_at(walk, slot)
                level = wide(at(coefficients, block)) >> walk.shift
                if walk.first == 0 and walk.refines:
                    pen = _put(out, pen, level & 1, 1)
                elif walk.first == 0:
                    change = level - at(levels, component)
                    size = bit_length(abs(change))
                    pen = _put_symbol(out, pen, at(words, 2 * component * _SYMBOLS + size), change - (change < 0), size)
                    store(levels, component, level)
                if walk.last == 0:
                    continue
                ac_words = words[2 * component + 1]
                new, old = _classify(coefficients, walk, block)
                unusual = at(quirks, unit) >= OTHER_RUN
                if run and (new or run == LONGEST_RUN or usually_ends_run(run, corrections) != unusual):
                    pen, run, corrections = _end_run(out, pen, coefficients, walk, ac_words, unit, run), 0, 0
                if new:
                    pen = _put_band(out, pen, coefficients, walk, ac_words, block, new, old)
                if new >> walk.last == 0 and walk.first == 0:
                    pen = _put_symbol(out, pen, at(ac_words, 0), 0, 0)
                elif new >> walk.last == 0:
                    run, corrections = run + 1, corrections + count_ones(_after(new, old))
        if run:
            pen = _end_run(out, pen, coefficients, walk, words[1], stop, run)
        padding = -pen[1] & 7
        pen = _put(out, pen, ~wide(at(quirks, stop - 1)) & ((1 << padding) - 1), padding)
        store(ends, interval, pen[1] >> 3)
        if pen[1] >> 3 >= out.size:
            return interval + 1
    return ends.size
