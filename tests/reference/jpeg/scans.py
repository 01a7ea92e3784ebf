"""The section "Writing the scans". Bits are strings of 0 and 1."""

import itertools

import numpy as np

from tests.reference.jpeg.frames import ceil


def units_of(frame, scan):
    """Each unit as a list of (place in the scan, coefficients)."""
    if len(scan.members) == 1:
        each = scan.members[0][0]
        rows, columns = (
            ceil(frame.height * each.down, 8 * frame.tallest),
            ceil(frame.width * each.across, 8 * frame.widest),
        )
        return [[(0, block)] for block in each.blocks[:rows, :columns].reshape(-1, 64).tolist()]
    return [
        [
            (place, each.blocks[row * each.down + y, column * each.across + x].tolist())
            for place, (each, _, _) in enumerate(scan.members)
            for y, x in np.ndindex(each.down, each.across)
        ]
        for row, column in np.ndindex(frame.rows, frame.columns)
    ]


def binary(value, size):
    return format(value % 2**size, f"0{size}b") if size else ""


def sized(codes, zeros, value):
    size = abs(value).bit_length()
    return codes.get(16 * zeros + size, "") + binary(value - (value < 0), size)


def write_scan(frame, scan, quirks):
    units = list(zip(units_of(frame, scan), itertools.chain(quirks, itertools.repeat(0)), strict=False))
    interval, data = scan.interval or len(units), b""
    for number, start in enumerate(range(0, len(units), interval)):
        bits = write_interval(scan, units[start : start + interval])
        bits += binary(~units[start : start + interval][-1][1], -len(bits) % 8)
        data += bytes([0xFF, 0xD0 + (number - 1) % 8]) if number else b""
        data += int(bits or "0", 2).to_bytes(len(bits) // 8).replace(b"\xff", b"\xff\0")
    return data


def write_interval(scan, units):
    bits, levels, run, waiting = "", [0] * 4, 0, ""
    for blocks, quirk in units:
        for place, block in blocks:
            _, dc_codes, ac_codes = scan.members[place]
            if scan.first == 0:
                level = block[0] >> scan.shift
                bits += str(level % 2) if scan.refines else sized(dc_codes, 0, level - levels[place])
                levels[place] = level
            band, is_open, corrections = write_band(scan, ac_codes, block)
            if run and (band or run == 32767 or (len(waiting) > 937) != (quirk > 127)):
                bits, run, waiting = bits + end_of_band(ac_codes, run) + waiting, 0, ""
            bits, run, waiting = bits + band, run + is_open, waiting + corrections
            if run and scan.first == 0:
                bits, run = bits + end_of_band(ac_codes, run), 0
    return bits + (end_of_band(scan.members[0][2], run) + waiting if run else "")


def end_of_band(codes, run):
    return codes.get(16 * (run.bit_length() - 1), "") + binary(run, run.bit_length() - 1)


def write_band(scan, codes, block):
    """The bits up to the last new coefficient, whether any coefficients follow it, and their correction bits."""
    values = [
        (abs(value) >> scan.shift) * (-1 if value < 0 else 1) for value in block[max(scan.first, 1) : scan.last + 1]
    ]
    is_old = [scan.refines and abs(value) > 1 for value in values]
    count = max((index + 1 for index, value in enumerate(values) if value and not is_old[index]), default=0)
    bits, zeros, waiting = "", 0, ""
    for index, value in enumerate(values):
        zeros += value == 0
        while value and zeros > 15 and index < count:
            bits, zeros, waiting = bits + codes.get(0xF0, "") + waiting, zeros - 16, ""
        if is_old[index]:
            waiting += str(value % 2)
        elif value:
            bits, zeros, waiting = bits + sized(codes, zeros, value) + waiting, 0, ""
    return bits, count < len(values), waiting
