"""Animated PNG."""

import itertools
import struct
from typing import Any

import numpy as np

from pcacodec.errors import PcaCodecError
from pcacodec.files.assembly.png import Chunk, PngHeader
from pcacodec.files.readers.claims import check_claim
from pcacodec.files.readers.everyday.animation import AnimationFrame, Disposal, compose
from pcacodec.files.readers.everyday.png_chunks import FRAMING, decode_pixels

FRAME_CONTROL = struct.Struct(">IIIIIHHBB")  # sequence, width, height, x, y, delay as a fraction, dispose, blend


def read_frames(header: PngHeader, chunks: list[Chunk]) -> tuple[np.ndarray, dict[str, Any]]:
    """Every frame as it is shown, and their timing. A still that is no part of the animation has no duration."""
    colours = [chunk for chunk in chunks if chunk[0] in (b"PLTE", b"tRNS")]
    count, loop = struct.unpack(">II", dict(chunks)[b"acTL"])
    groups = _group_frames(chunks)
    moving = [(control, data) for control, data in groups if control is not None]
    if len(moving) != count:
        raise PcaCodecError(f"this PNG file should have {count} frames, and has {len(moving)}")
    check_claim(len(groups) * header.decoded_size, sum(len(content) + FRAMING for _, content in chunks))

    def frame(control: tuple[int, ...], data: list[Chunk]) -> AnimationFrame:
        _, width, height, x, y, _, _, disposal, blend = control
        pixels = decode_pixels(header._replace(width=width, height=height), colours + data)
        return AnimationFrame(pixels, x, y, bool(blend), Disposal(disposal))

    stills = [decode_pixels(header, colours + data) for control, data in groups if control is None]
    pages = np.stack([*stills, *compose(itertools.starmap(frame, moving), header.height, header.width)])
    durations = [control and 1000 * control[5] / (control[6] or 100) for control, _ in groups]
    return pages, {"durations": durations, "loop": loop}


def _group_frames(chunks: list[Chunk]) -> list[tuple[tuple[int, ...] | None, list[Chunk]]]:
    groups: list[tuple[tuple[int, ...] | None, list[Chunk]]] = [(None, [])]
    for kind, content in chunks:
        if kind == b"fcTL":
            groups.append((FRAME_CONTROL.unpack(content), []))
        elif kind in (b"IDAT", b"fdAT"):
            groups[-1][1].append((b"IDAT", content[4:] if kind == b"fdAT" else content))
    return [group for group in groups if group[1]]
