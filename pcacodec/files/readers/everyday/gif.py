"""GIF. Pillow decodes each frame alone, as it would paint what no frame covers in the palette's first colour."""

import io
import re
import struct
from dataclasses import dataclass, field, replace
from typing import BinaryIO, NamedTuple

import numpy as np
from PIL import Image

from pcacodec.errors import PcaCodecError
from pcacodec.files.picture import Picture, to_json
from pcacodec.files.readers.claims import check_claim
from pcacodec.files.readers.everyday import pillow
from pcacodec.files.readers.everyday.animation import AnimationFrame, Disposal, compose

SCREEN_END = 13  # the signature, the screen's width and height, its flags, background and aspect
BLOCK_START = re.compile(rb"[!,;]")  # an extension, a frame or the end. Browsers pass over anything else
CONTROL, COMMENT = 0xF9, 0xFE
LOOP_MARKS = (b"NETSCAPE2.0\1", b"ANIMEXTS1.0\1")
DISPOSALS = {2: Disposal.CLEAR, 3: Disposal.RESTORE, 4: Disposal.RESTORE}  # early writers took 4 for 3
LZW_RATIO = 2731  # a 12-bit code stands for at most 4,096 pixels


class _Block(NamedTuple):
    x: int
    y: int
    width: int
    height: int
    control: bytes  # flags, delay and transparent index
    rest: bytes  # the frame's flags, palette and pixels


@dataclass
class _Gif:
    screen: bytes  # from its flags to the end of its palette
    blocks: list[_Block] = field(default_factory=list)
    comments: list[bytes] = field(default_factory=list)
    plays: int = 1

    def open(self, block: _Block) -> Image.Image:
        size, control = struct.pack("<HH", block.width, block.height), bytes([block.control[0] & 1]) + block.control[1:]
        pieces = [b"GIF89a", size, self.screen, b"!\xf9\4", control, b"\0,\0\0\0\0", size, block.rest, b";"]
        return pillow.open_image(io.BytesIO(b"".join(pieces)), "Gif")

    def frame(self, block: _Block) -> AnimationFrame:
        disposal = DISPOSALS.get(block.control[0] >> 2 & 7, Disposal.KEEP)
        return AnimationFrame(np.asarray(self.open(block).convert("RGBA")), block.x, block.y, True, disposal)


def read_gif(file: BinaryIO) -> Picture:
    gif = _parse(data := file.read())
    width, height = struct.unpack_from("<HH", data, 6)
    width = max(width, *(block.x + block.width for block in gif.blocks))
    height = max(height, *(block.y + block.height for block in gif.blocks))
    metadata = {"comment": b"\n".join(gif.comments)}
    if [block[:4] for block in gif.blocks] == [(0, 0, width, height)]:
        check_claim(height * width, len(data), LZW_RATIO)
        return replace(pillow.read_still(gif.open(gif.blocks[0]), metadata), exact=True)
    check_claim(len(gif.blocks) * height * width * 4, len(data))
    pages = np.empty((len(gif.blocks), height, width, 4), np.uint8)
    for page, shown in zip(pages, compose(map(gif.frame, gif.blocks), height, width), strict=True):
        page[...] = shown
    if len(pages) > 1:
        durations = [10 * int.from_bytes(block.control[1:3], "little") for block in gif.blocks]
        metadata["frames"] = to_json({"durations": durations, "loop": gif.plays})
    return Picture.from_pages(pillow.without_opaque_alpha(pages), metadata, exact=True)


def _parse(data: bytes) -> _Gif:
    position = SCREEN_END + _palette_size(data[10])
    gif, control = _Gif(data[10:position]), bytes(4)
    while (mark := BLOCK_START.search(data, position)) and mark[0] != b";":
        start = mark.end()
        if mark[0] == b",":
            x, y, width, height, flags = struct.unpack_from("<HHHHB", data, start)
            _, position = _sub_blocks(data, start + 10 + _palette_size(flags))
            gif.blocks.append(_Block(x, y, width, height, control, data[start + 8 : position]))
            control = bytes(4)
            continue
        content, position = _sub_blocks(data, start + 1)
        if data[start] == CONTROL:
            control = content[:4].ljust(4, b"\0")
        elif data[start] == COMMENT:
            gif.comments.append(content)
        elif content.startswith(LOOP_MARKS):
            repeats = int.from_bytes(content[12:14], "little")
            gif.plays = repeats + 1 if repeats else 0
    if not gif.blocks:
        raise PcaCodecError("this GIF file has no frames")
    return gif


def _palette_size(flags: int) -> int:
    return 3 * (2 << (flags & 7)) if flags & 0x80 else 0


def _sub_blocks(data: bytes, position: int) -> tuple[bytes, int]:
    """The content of a run of blocks that each start with their length, and where it ends."""
    pieces = []
    while position < len(data) and (length := data[position]):
        pieces.append(data[position + 1 : position + 1 + length])
        position += 1 + length
    if position >= len(data):
        raise PcaCodecError("this GIF file is cut short")
    return b"".join(pieces), position + 1
