"""Layers that keep every bit, by the exact, drawn and dictionary coders."""

import numpy as np

from pcacodec.coders import Coder
from pcacodec.decoding.guides import networks_for
from pcacodec.encoding.inspection.content import has_sharp_repeats, may_be_paletted
from pcacodec.encoding.layers.alignment import aligned
from pcacodec.image.samples import as_bits, distinct, has_codes_type, pixel_keys
from pcacodec.layers import filters
from pcacodec.layers.guide import NO_GUIDE, Guide
from pcacodec.layers.layer import Layer
from pcacodec.layers.mapping import (
    IDENTITY,
    PIXEL_TABLE,
    TOP_CODE,
    VALUE_TABLE,
    Mapping,
    exact_mapping,
    table_mapping,
    to_codes,
)
from pcacodec.model import Model

Coded = tuple[Mapping, np.ndarray]

_FEW_ROWS_FACTOR = 0.85  # unfiltered data gains the most from distant matches, which a few rows do not show


def exact_layer(samples: np.ndarray, effort: str, model: Model | None, guide: Guide = NO_GUIDE) -> Layer | None:
    """None if the samples do not fit 16-bit codes."""
    if not (coded := _ordered_codes(samples)):
        return None
    return predicted_layer(*coded, effort, model, guide)


def predicted_layer(mapping: Mapping, codes: np.ndarray, effort: str, model: Model | None, guide: Guide) -> Layer:
    from pcacodec.coders.exact.encoder import encode_tile

    guide_codes, moves = aligned(guide, codes, mapping, 1)
    payload = encode_tile(codes, 0, effort, model and networks_for(guide.source, model), guide=guide_codes)
    return Layer(Coder.EXACT, 0, payload, mapping, guide=guide.source, moves=moves)


def drawn_layer(samples: np.ndarray, effort: str, with_insets: bool = True) -> Layer | None:
    """None if the samples are not drawn, or their pixels are too wide."""
    if effort == "fast":  # the dictionary coder decodes several times as fast
        return None
    from pcacodec.coders.drawn.canvas import fits
    from pcacodec.coders.drawn.encoder import encode_tile

    is_direct = has_codes_type(samples.dtype) and fits(samples)
    coded = (IDENTITY, samples) if is_direct else _palette(samples) or _ordered_codes(samples)
    if not coded or not fits(coded[1]):
        return None
    # Dithering repeats no more than a photo does, but its few colours are lost on the exact coder.
    payload = encode_tile(coded[1], effort, lambda part: not may_be_paletted(part), with_insets)
    return None if payload is None else Layer(Coder.DRAWN, 0, payload, coded[0])


def dictionary_layer(samples: np.ndarray, effort: str) -> Layer:
    mapping, codes = _palette(samples) or (IDENTITY, samples)
    if mapping.entries == 1:
        return Layer(Coder.DICTIONARY, filters.NONE, b"", mapping)
    choices = [filters.NONE, filters.DIFFERENCES]
    if codes.itemsize > 1:
        choices += [filters.PLANES, filters.PLANES | filters.DIFFERENCES]
    elif codes.dtype == np.uint8 and codes.max() <= 1:
        choices = [filters.BITS, filters.NONE]
    rows = _trial_rows(codes)
    sizes = {choice: float(len(filters.pack_array(rows, choice, "fast"))) for choice in choices}
    sizes[filters.NONE] *= _FEW_ROWS_FACTOR
    best = min(sizes, key=sizes.__getitem__)
    return Layer(Coder.DICTIONARY, best, filters.pack_array(codes, best, effort), mapping)


def dictionary_may_beat(samples: np.ndarray, size: int, effort: str) -> bool:
    """A quick guess, as the dictionary coder is slower than the exact one and seldom wins on a natural image."""
    if size > samples.nbytes or _repeats(samples):
        return True
    rows = _trial_rows(samples)
    if effort == "best" and dictionary_layer(rows, "fast").size * len(samples) < 1.2 * size * len(rows):
        return True
    if not may_be_paletted(samples):
        return False
    codes = (_palette(rows) or (IDENTITY, rows))[1]
    return _FEW_ROWS_FACTOR * len(filters.pack_array(codes, filters.NONE, "fast")) * len(samples) < size * len(rows)


def is_within_reach(samples: np.ndarray, size: float) -> bool:
    """Whether flat samples might be kept exact in `size` bytes. A photo on a plain background is far from that."""
    rows = _trial_rows(samples)
    return has_sharp_repeats(samples) or dictionary_layer(rows, "fast").size * len(samples) < 4 * size * len(rows)


def _trial_rows(codes: np.ndarray) -> np.ndarray:
    """Eight rows in every 96."""
    return codes[(np.arange(len(codes)) - len(codes) // 2) % 96 < 8]


def _repeats(samples: np.ndarray) -> bool:
    """Whether busy stretches of the tile recur exactly, as in a pattern: prediction cannot see it."""
    data = samples.reshape(-1).view(np.uint8)
    if len(data) < 1 << 14:
        return False
    words = data[: len(data) // 8 * 8].view(np.uint64)[:: len(data) >> 17 | 1]
    words = words[words & (1 << 40) - 1 != words >> 24]  # not those of one grey or one colour
    return len(distinct(words)) < 0.5 * len(words)


def _palette(samples: np.ndarray) -> Coded | None:
    """Byte indices into a table of the tile's pixels, if there are few enough."""
    keys, pixels = pixel_keys(samples).reshape(-1), samples.reshape(-1, samples.shape[2])
    if len(distinct(keys[:: len(keys) >> 11 | 1])) > 256:
        return None
    starts = np.flatnonzero(np.append(True, keys[1:] != keys[:-1]))  # of runs, which are far fewer than pixels
    _, first, runs = np.unique(keys[starts], return_index=True, return_inverse=True)
    if len(first) > 256 or (len(first) > 2 and pixels[0].nbytes == 1):
        return None
    table, codes = pixels[starts[first]], runs.astype(np.uint8).repeat(np.diff(starts, append=len(keys)))
    if pixels[0].nbytes > 8 and not np.array_equal(as_bits(table)[codes], as_bits(pixels)):
        return None  # two pixels share a hash
    return table_mapping(PIXEL_TABLE, table), codes.reshape(*samples.shape[:2], 1)


def _ordered_codes(samples: np.ndarray) -> Coded | None:
    """The samples on 16 bits, in their order, if they fit."""
    if has_codes_type(samples.dtype):
        return IDENTITY, samples
    mapping = exact_mapping(samples, samples.min().item(), samples.max().item())
    return mapping and (mapping, to_codes(mapping, samples))


def ranks(samples: np.ndarray) -> Coded | None:
    """For floats and wide integers that take few values, as those converted from a sensor's counts do."""
    bits = as_bits(samples)
    used = distinct(bits)
    if len(used) > min(TOP_CODE + 1, samples.size // 4):
        return None
    order = np.argsort(used.view(samples.dtype), kind="stable")
    mapping = table_mapping(VALUE_TABLE, used[order, None])
    return mapping, np.argsort(order).astype(mapping.code_type)[used.searchsorted(bits)]
