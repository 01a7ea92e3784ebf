"""What advisers learn from: for each block of a coded plane, its inputs and the tokens that it was coded with."""

from typing import NamedTuple

import numpy as np

from pcacodec.coders.adaptive.decode.canvas import Block, child_of, corner_of, has_part, root_at, within_tile
from pcacodec.coders.adaptive.decode.reconstruct import gather_border
from pcacodec.coders.adaptive.decode.surroundings import see_surroundings
from pcacodec.coders.adaptive.encoder import CodedPlane
from pcacodec.coders.adaptive.model.advisers import FIRST_PLANE_INPUTS, MAX_INPUTS
from pcacodec.coders.adaptive.model.bank import SHORT_ROW, SPLIT_ROWS
from pcacodec.coders.adaptive.model.layout import LEAF, ROOT_SIDE, SMALLEST
from pcacodec.kernels.jit import kernel
from pcacodec.kernels.records import Record
from pcacodec.kernels.vector import wide

SPLIT, GUIDED, LAST, NETWORK = range(4)  # the topics, in the order of an adviser's outputs
UNCODED = -1


class Lessons(NamedTuple):
    shapes: np.ndarray
    inputs: np.ndarray
    entries: np.ndarray  # by topic: the token's place among the bank's rows, or UNCODED

    @classmethod
    def joined(cls, parts: list["Lessons"]) -> "Lessons":
        return cls._make(map(np.concatenate, zip(*parts, strict=True)))


def lessons_of(coded: CodedPlane) -> Lessons:
    tokens = coded.entries[coded.entries >= SPLIT_ROWS]  # all but the outputs'
    shapes, inputs = np.empty(len(tokens), np.uint8), np.empty((len(tokens), MAX_INPUTS), np.int16)
    entries = np.full((len(tokens), 4), UNCODED, np.int32)
    count = _walk(coded.canvas, tokens, shapes, inputs, entries)
    used = MAX_INPUTS if coded.number else FIRST_PLANE_INPUTS
    return Lessons(shapes[:count].copy(), inputs[:count, :used].copy(), entries[:count].copy())


@kernel
def _walk(canvas: Record, tokens: np.ndarray, shapes: np.ndarray, inputs: np.ndarray, entries: np.ndarray) -> int:
    """Follow the splits among the tokens. Returns the count of blocks."""
    canvas, count, taken = canvas[()], 0, 0
    waiting: list[Block] = [
        root_at(x, y) for y in range(0, canvas.height, ROOT_SIDE) for x in range(0, canvas.width, ROOT_SIDE)
    ][::-1]
    while waiting:
        block, split = within_tile(canvas, waiting.pop()), wide(LEAF)
        gather_border(canvas, canvas.decoded, corner_of(block), block, wide(0))
        see_surroundings(canvas, block)
        shapes[count] = block.shape
        for index in range(MAX_INPUTS):
            inputs[count, index] = canvas.inputs[index]
        if block.shape != SMALLEST:
            entries[count, SPLIT], split = tokens[taken], tokens[taken] % SHORT_ROW
            taken += 1
        for topic in (GUIDED, NETWORK, LAST):
            if split == LEAF and (canvas.plane or topic != GUIDED):
                entries[count, topic] = tokens[taken]
                taken += 1
        for part in range(3, -1, -1):
            if split != LEAF and has_part(canvas, block, split, part):
                waiting.append(child_of(block, split, part))
        count += 1
    return count
