"""The section "Frames"."""

import re
from pathlib import Path
from types import SimpleNamespace

import numpy as np

BUILTIN = Path(__file__).parents[3] / "pcacodec/coders/jpeg/builtin"
PRIMER = (BUILTIN / "primer.bin").read_bytes()


def ceil(dividend, divisor):
    return -(-dividend // divisor)


def segments(data, position, end):
    """Each one's marker, and where its body starts, its body ends and it ends."""
    while found := re.match(rb"(?s)[^\xff]*\xff+([\xc0-\xcf\xda-\xfe])(..)", data[position:end]):
        start = position + found.end()
        position = stop = start + int.from_bytes(found[2]) - 2
        if stop < start or stop > end:
            return
        if found[1] == b"\xda":
            position += re.search(rb"\xff[^\x00\xd0-\xd7]|\Z", data[stop:end]).start()
        yield found[1][0], start, stop, position


def find_frames(data, tables, position, end, depth=0):
    while (position := data.find(b"\xff\xd8\xff", position, end)) >= 0:
        frame = SimpleNamespace(codes={}, steps={}, interval=0, components=[], scans=[])
        for stream in (PRIMER, tables):
            for marker, start, stop, _ in segments(stream, 2, len(stream)):
                define_tables(frame, marker, stream[start:stop])
        position += 2
        for marker, start, stop, following in segments(data, position, end):
            if 0xE0 <= marker <= 0xEF and depth < 2:
                yield from find_frames(data, tables, start, stop, depth + 1)
            define_tables(frame, marker, data[start:stop])
            describe(frame, marker, data[start:stop], stop)
            position = following
        if frame.scans:
            yield frame


def define_tables(frame, marker, body):
    while marker == 0xC4 and len(body) >= (size := 17 + sum(body[1:17])):
        frame.codes[body[0]], code, symbols = {}, 0, iter(body[17:])
        for length in range(1, 17):
            for _ in range(body[length]):
                if code < 2**length:
                    frame.codes[body[0]].setdefault(next(symbols), format(code, f"0{length}b"))
                    code += 1
            code *= 2
        body = body[size:]
    while marker == 0xDB and body and len(body) >= (size := 129 if body[0] > 15 else 65):
        frame.steps[body[0] % 16], body = np.frombuffer(body[1:size], f">u{size // 64}").tolist(), body[size:]


def describe(frame, marker, body, start):
    if marker == 0xDD:
        frame.interval = int.from_bytes(body[:2])
    if marker in (0xC0, 0xC1, 0xC2) and not frame.components and len(body) in (9, 12, 15, 18):
        frame.height, frame.width = int.from_bytes(body[1:3]), int.from_bytes(body[3:5])
        described = zip(body[6::3], body[7::3], body[8::3], strict=True)
        found = [
            SimpleNamespace(name=name, across=both // 16, down=both % 16, table=table)
            for name, both, table in described
        ]
        if frame.height and frame.width and all(1 <= each.across <= 4 and 1 <= each.down <= 4 for each in found):
            frame.components, frame.progressive = found, marker == 0xC2
            frame.tallest, frame.widest = max(each.down for each in found), max(each.across for each in found)
            frame.rows, frame.columns = ceil(frame.height, 8 * frame.tallest), ceil(frame.width, 8 * frame.widest)
    if marker == 0xDA and frame.components and len(frame.scans) < 64 and len(body) in (6, 8, 10, 12):
        named = {each.name: each for each in reversed(frame.components)}
        first, last, bits = body[-3:] if frame.progressive else (0, 63, 0)
        allowed = not frame.progressive or first == last == 0 or (len(body) == 6 and 0 < first <= last < 64)
        if allowed and all(name in named for name in body[1:-3:2]):
            for each in () if frame.scans else frame.components:
                each.steps = frame.steps.get(each.table, [1] * 64)
            members = [
                (named[name], frame.codes.get(both // 16, {}), frame.codes.get(16 + both % 16, {}))
                for name, both in zip(body[1:-3:2], body[2:-3:2], strict=True)
            ]
            band = {"first": first, "last": last, "refines": bits > 15, "shift": bits % 16}
            frame.scans.append(SimpleNamespace(start=start, members=members, interval=frame.interval, **band))
