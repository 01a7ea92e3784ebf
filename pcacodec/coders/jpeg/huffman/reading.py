"""Reading a scan's coefficients. Any bytes are safe: reading stops at the first thing that is wrong.

Positions count bits of the data without its stuffing and markers.
"""

import functools

import numpy as np

from pcacodec.coders.jpeg.huffman.walk import (
    LONGEST_CODE,
    OTHER_RUN,
    SIXTEEN_ZEROS,
    Walk,
    block_at,
    code_words,
    component_at,
    usually_ends_run,
)
from pcacodec.kernels.jit import inline, kernel, routine
from pcacodec.kernels.vector import at, load, reinterpret, store, swap_bytes, wide

_SHORT = 10  # codes of up to so many bits are found in a table that stays in the cache
_LOOKUP = (1 << _SHORT) + (1 << LONGEST_CODE)
_FAILED = 1 << 48  # a position beyond any data


def read_scan(data: memoryview, walk: Walk, codes: tuple[bytes, ...], out: np.ndarray) -> tuple[bytes, int]:
    """Add a scan to the int16 coefficients in `out`. Returns its quirks, and about how many bytes made sense."""
    quirks = np.zeros(walk.units, np.uint8)
    position = _read_units(*_unstuff(np.frombuffer(data, np.uint8)), walk, _lookups(codes), out, quirks)
    return quirks.tobytes().rstrip(b"\0"), position >> 3


@functools.lru_cache(8)
def _lookups(codes: tuple[bytes, ...]) -> np.ndarray:
    """For each table, 256 times the length plus the symbol: by the next _SHORT bits, then by the next 16."""
    lookups = np.zeros((len(codes), _LOOKUP), np.uint16)
    for lookup, table in zip(lookups, codes, strict=True):
        for symbol, code, length in code_words(table):
            start, spare = (0, _SHORT - length) if length <= _SHORT else (1 << _SHORT, LONGEST_CODE - length)
            lookup[start + (code << spare) : start + (code + 1 << spare)] = length << 8 | symbol
    return lookups


@kernel
def _unstuff(data: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The bytes alone, with a word to spare, and the position at which each restart interval ends."""
    clean, ends = np.empty(data.size + 8, np.uint8), np.empty(data.size // 2 + 1, np.int64)
    index = size = intervals = 0
    while index < data.size:
        byte = at(data, index)
        store(clean, size, byte)
        index, size = index + 1, size + 1
        if byte == 0xFF and index < data.size:
            if at(data, index):
                size -= 1
                store(ends, intervals, 8 * size)
                intervals += 1
            index += 1
    store(ends, intervals, 8 * size)
    for index in range(size, size + 8):
        store(clean, index, 0)
    return clean[: size + 8], ends[: intervals + 1]


@inline
def _peek(data: np.ndarray, position: int, count: int) -> int:
    word = swap_bytes(reinterpret(load(data, min(position >> 3, data.size - 8), 8), np.int64)[0])
    return (word >> (63 - (position & 7) - count) >> 1) & ((1 << count) - 1)


@inline
def _read_symbol(data: np.ndarray, position: int, lookups: np.ndarray, table: int) -> tuple[int, int]:
    entry = wide(at(lookups, table * _LOOKUP + _peek(data, position, _SHORT)))
    if entry == 0:
        entry = wide(at(lookups, table * _LOOKUP + (1 << _SHORT) + _peek(data, position, LONGEST_CODE)))
        if entry == 0:
            return 0, _FAILED
    return entry & 255, position + (entry >> 8)


@inline
def _signed(bits: int, size: int) -> int:
    return bits if 2 * bits >= 1 << size else bits + 1 - (1 << size)


@routine
def _correct(
    data: np.ndarray, position: int, walk: Walk, out: np.ndarray, block: int, index: int, zeros: int
) -> tuple[int, int]:
    """Pass so many zeros and stop at the next, giving each other coefficient a bit. Returns the index and position."""
    while index <= walk.last:
        value = wide(at(out, block + index))
        if value:
            bit = _peek(data, position, 1) << walk.shift
            store(out, block + index, value + bit if value > 0 else value - bit)
            position += 1
        elif zeros == 0:
            break
        else:
            zeros -= 1
        index += 1
    return index, position


@inline
def _read_band(
    data: np.ndarray, position: int, walk: Walk, lookups: np.ndarray, table: int, out: np.ndarray, block: int
) -> tuple[int, int, int]:
    """Read AC coefficients up to an end-of-band code. Returns the index, the blocks that it covers, the position."""
    index = max(walk.first, 1)
    while index <= walk.last:
        symbol, position = _read_symbol(data, position, lookups, table)
        zeros, size = symbol >> 4, symbol & 15
        if size == 0 and symbol != SIXTEEN_ZEROS:
            return index, (1 << zeros) + _peek(data, position, zeros), position + zeros
        value = _signed(_peek(data, position, size), size)
        if walk.refines:
            index, position = _correct(data, position + size, walk, out, block, index, zeros)
        else:
            index, position = index + zeros, position + size
        if index > walk.last:
            return index, 0, _FAILED
        store(out, block + index, value << walk.shift)
        index += 1
    return index, 0, position


@kernel
def _read_units(
    data: np.ndarray, ends: np.ndarray, walk: Walk, lookups: np.ndarray, out: np.ndarray, quirks: np.ndarray
) -> int:
    """Returns the position after the last whole unit."""
    position = 0
    levels = np.empty(4, np.int64)  # each component's latest DC
    for interval in range(min(ends.size, (walk.units - 1) // walk.interval + 1)):
        for component in range(4):
            store(levels, component, 0)
        run = covered = corrections = 0  # blocks left in a run of ended bands, blocks so far, and their bits
        stop = min((interval + 1) * walk.interval, walk.units)
        for unit in range(interval * walk.interval, stop):
            before = position
            for slot in range(len(walk.slots)):
                block, component = block_at(walk, unit, slot), component_at(walk, slot)
                if walk.first == 0 and walk.refines:
                    store(out, block, at(out, block) | _peek(data, position, 1) << walk.shift)
                    position += 1
                elif walk.first == 0:
                    size, position = _read_symbol(data, position, lookups, 2 * component)
                    size = min(size, 16)
                    store(levels, component, at(levels, component) + _signed(_peek(data, position, size), size))
                    store(out, block, at(levels, component) << walk.shift)
                    position += size
                index, fresh = walk.first, run == 0 or walk.first == 0
                if fresh:
                    index, run, position = _read_band(data, position, walk, lookups, 2 * component + 1, out, block)
                if covered and index == walk.first and fresh != usually_ends_run(covered, corrections):
                    store(quirks, unit, OTHER_RUN)
                if fresh:
                    covered = corrections = 0
                if run and walk.refines:
                    corrected = _correct(data, position, walk, out, block, index, 64)[1]
                    corrections, position = corrections + corrected - position, corrected
                if run:
                    run, covered = run - 1, covered + 1
            if position > at(ends, interval):
                return before
        padding = -position & 7
        store(quirks, stop - 1, at(quirks, stop - 1) | _peek(data, position, padding) ^ ((1 << padding) - 1))
        position += padding
        if position != at(ends, interval):
            break
    return position
