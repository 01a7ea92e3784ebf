"""A tile as rows of blocks, and back."""

from collections.abc import Sequence

import numpy as np

from pcacodec.coders.classic.layout import ClassicNetwork
from pcacodec.errors import PcaCodecError


def can_code(channels: int, model_channels: int) -> bool:
    """A grey model codes each channel by itself, and any model codes a grey image as equal channels."""
    return channels == model_channels or 1 in (channels, model_channels)


def count_blocks(shape: Sequence[int], network: ClassicNetwork) -> int:
    height, width, channels = shape
    if not can_code(channels, network.channels):
        raise PcaCodecError(
            f"this classic model is for images of {network.channels} channels, or grey ones, and the image has "
            f"{channels}: train a model on images like it, or use the built-in one"
        )
    return -(-height // network.block) * -(-width // network.block) * max(1, channels // network.channels)


def to_blocks(samples: np.ndarray, block: int, channels: int) -> np.ndarray:
    """(H, W, C) samples as rows of block x block x `channels` inputs. Repeated edges fill the last blocks."""
    if samples.shape[0] % block or samples.shape[1] % block:
        samples = np.pad(samples, [(0, -samples.shape[0] % block), (0, -samples.shape[1] % block), (0, 0)], "edge")
    if samples.shape[2] < channels:
        samples = samples.repeat(channels, axis=2)
    grid = samples.reshape(samples.shape[0] // block, block, samples.shape[1] // block, block, -1, channels)
    return grid.transpose(0, 2, 4, 1, 3, 5).reshape(-1, block * block * channels)


def from_blocks(blocks: np.ndarray, network: ClassicNetwork, out: np.ndarray) -> None:
    (height, width, channels), block = out.shape, network.block
    rows, columns = -(-height // block), -(-width // block)
    grid = blocks.reshape(rows, columns, -1, block, block, network.channels).transpose(0, 3, 1, 4, 2, 5)
    samples = grid.reshape(rows * block, columns * block, -1)[:height, :width]
    if channels < network.channels:
        samples = (samples.sum(axis=2, keepdims=True, dtype=np.uint32) + network.channels // 2) // network.channels
    out[:] = samples
