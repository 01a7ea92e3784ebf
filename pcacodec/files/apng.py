"""Animated PNG. Frames are composed here, as both Pillow and imagecodecs blend translucent ones wrongly."""

import struct
from typing import Any

import numpy as np

from pcacodec.errors import PcaCodecError
from pcacodec.files.png_chunks import Chunk, Header, decode_pixels

FRAME_CONTROL = struct.Struct(">IIIIIHHBB")  # sequence, width, height, x, y, delay as a fraction, dispose, blend
CLEAR, RESTORE = 1, 2


def read_frames(header: Header, chunks: list[Chunk]) -> tuple[np.ndarray, dict[str, Any]]:
    """Every frame as it is shown, and their timing. A still that is no part of the animation has no duration."""
    colours = [chunk for chunk in chunks if chunk[0] in (b"PLTE", b"tRNS")]
    count, loop = struct.unpack(">II", dict(chunks)[b"acTL"])
    frames, durations = [], list[float | None]()
    canvas = None
    for control, data in _group_frames(chunks):
        if control is None:
            frames.append(decode_pixels(header, colours + data))
            durations.append(None)
            continue
        _, width, height, x, y, numerator, denominator, dispose, blend = control
        pixels = decode_pixels(header._replace(width=width, height=height), colours + data)
        if canvas is None:
            canvas = np.zeros((header.height, header.width, pixels.shape[2]), pixels.dtype)
        area = np.s_[y : y + height, x : x + width]
        frames.append(canvas.copy())
        frames[-1][area] = _over(pixels, canvas[area]) if blend and pixels.shape[2] in (2, 4) else pixels
        durations.append(1000 * numerator / (denominator or 100))
        if dispose != RESTORE:
            canvas[area] = 0 if dispose == CLEAR else frames[-1][area]
    if len(frames) - durations.count(None) != count:
        raise PcaCodecError(f"this PNG file should have {count} frames, and has {len(frames)}")
    return np.stack(frames), {"durations": durations, "loop": loop}


def _group_frames(chunks: list[Chunk]) -> list[tuple[tuple[int, ...] | None, list[Chunk]]]:
    groups: list[tuple[tuple[int, ...] | None, list[Chunk]]] = [(None, [])]
    for kind, content in chunks:
        if kind == b"fcTL":
            groups.append((FRAME_CONTROL.unpack(content), []))
        elif kind in (b"IDAT", b"fdAT"):
            groups[-1][1].append((b"IDAT", content[4:] if kind == b"fdAT" else content))
    return [group for group in groups if group[1]]


def _over(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    opaque = np.iinfo(top.dtype).max
    top_weight = top[..., -1:] / opaque
    bottom_weight = bottom[..., -1:] / opaque * (1 - top_weight)
    weight = top_weight + bottom_weight
    colour = (top[..., :-1] * top_weight + bottom[..., :-1] * bottom_weight) / np.maximum(weight, 1e-12)
    return np.where(top_weight > 0, np.concatenate([colour, weight * opaque], axis=2).round(), bottom)
