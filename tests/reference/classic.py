"""A plain decoder for classic tiles, written from docs/format/classic.md. It shares no code with the package."""

import numpy as np


def clamp(value, low, high):
    return max(low, min(high, value))


def integer_model(arrays):
    scale = arrays["classic.scale"].tolist()
    weight = [
        [round(w * s * 2**18) for w, s in zip(mask, scale, strict=True)] for mask in arrays["classic.masks"].tolist()
    ]
    offset = [round(mean * 2**22) for mean in arrays["classic.mean"].tolist()]
    return weight, offset


def read_quantizer(word):
    bits, step_exponent, step_mantissa = word % 32, word // 2**5 % 32, word // 2**10 % 64
    centre_exponent, centre_mantissa = word // 2**16 % 16, word // 2**20
    if centre_mantissa >= 2048:
        centre_mantissa -= 4096
    return bits, min(step_mantissa * 2**step_exponent, 2**27), centre_mantissa * 2**centre_exponent


def read_payload(payload, masks, blocks):
    """The quantizers, and an iterator over the bits of the codes."""
    outputs, coded = int.from_bytes(payload[:2], "little"), int.from_bytes(payload[2:4], "little")
    assert outputs == masks and 1 <= coded <= masks
    words = [int.from_bytes(payload[4 + masks + 4 * j :][:4], "little") for j in range(coded)]
    quantizers = [read_quantizer(word) for word in words]
    codes = payload[4 + masks + 4 * coded :]
    assert len(codes) == (blocks * sum(bits for bits, _, _ in quantizers) + 7) // 8
    return quantizers, (byte >> place & 1 for byte in codes for place in range(7, -1, -1))


def reconstruct_block(quantizers, code_bits, weight, offset, largest):
    sums = list(offset)
    for j, (bits, half_step, centre) in enumerate(quantizers):
        code = 0
        for _ in range(bits):
            code = 2 * code + next(code_bits)
        output = clamp(centre + (2 * code + 1 - 2**bits) * half_step, -(2**27), 2**27)
        sums = [total + output * w for total, w in zip(sums, weight[j], strict=True)]
    return [clamp((total + 2**21) // 2**22, 0, largest) for total in sums]


def decode_tile(payload, shape, largest, arrays):
    """The (H, W, C) samples of a tile, given the model's arrays by name."""
    height, width, channels = shape
    side, depth = arrays["classic.block"].tolist()
    assert channels == depth or channels == 1 or depth == 1
    rows, columns, per_square = (height + side - 1) // side, (width + side - 1) // side, channels if depth == 1 else 1
    weight, offset = integer_model(arrays)
    quantizers, code_bits = read_payload(bytes(payload), len(weight), rows * columns * per_square)
    tile = np.zeros((rows * side, columns * side, per_square * depth), np.int64)
    for row, column, place in np.ndindex(rows, columns, per_square):
        samples = iter(reconstruct_block(quantizers, code_bits, weight, offset, largest))
        for y, x, channel in np.ndindex(side, side, depth):
            tile[row * side + y, column * side + x, place + channel] = next(samples)
    if channels == 1 and depth > 1:
        tile = (tile.sum(axis=2, keepdims=True) + depth // 2) // depth
    return tile[:height, :width]
