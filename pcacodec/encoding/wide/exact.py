"""Lossless layers of floats and long integers."""

import numpy as np

from pcacodec.coders import Coder
from pcacodec.coders.wide.adjustments import LARGEST_ADJUSTMENT, encode_adjustments
from pcacodec.coders.wide.encoder import encode_tile
from pcacodec.encoding.layers.lossless import predicted_layer, ranks
from pcacodec.encoding.wide.survey import Survey
from pcacodec.image.samples import as_bits
from pcacodec.layers.guide import Guide
from pcacodec.layers.layer import Layer
from pcacodec.layers.mapping import scaled_mapping
from pcacodec.layers.overlay import write_gaps
from pcacodec.layers.scaling import LARGEST_INTEGER, MOST_LEVELS, Scaling, codes_of, levels_of, numbers_of
from pcacodec.model import Model

_NOISY_STEPS = 128
_MOST_STRAY_SHARE = 0.05  # of samples off a lattice: beyond it, the glance misled


def exact_layers(samples: np.ndarray, found: Survey, effort: str, model: Model | None, guide: Guide) -> list[Layer]:
    """By whichever may win of the wide coder and the exact one, which takes a narrow lattice or a table's ranks."""
    counted = found.lattice and _as_steps(samples, found.lattice)
    scaling, numbers, adjustments = counted or (found.plain, numbers_of(found.plain, samples), None)
    gaps = np.isnan(numbers)
    overlay = write_gaps(samples, gaps) if gaps.any() else b""

    def finished(layer: Layer, numbers: np.ndarray) -> Layer:
        corrections = b"" if adjustments is None else encode_adjustments(numbers, adjustments)
        return layer._replace(corrections=corrections, overlay=overlay)

    layers, is_thorough = [], effort == "best"
    suits_exact = counted and (is_thorough or (found.has_few_values and not _is_noisy(numbers)))
    if narrow := _narrowed(scaling, numbers) if suits_exact else None:
        codes = numbers - narrow.first
        layer = predicted_layer(scaled_mapping(narrow), codes_of(narrow, codes), effort, model, guide)
        layers.append(finished(layer, codes))
    if not layers or is_thorough:
        layers.append(finished(wide_layer(scaling, numbers, effort, guide), numbers))
    if found.has_few_values and (not narrow or is_thorough) and (ranked := ranks(samples)):
        layers.append(predicted_layer(*ranked, effort, model, guide))
    return layers


def _is_noisy(numbers: np.ndarray) -> bool:
    """Whether steps from sample to sample are so large that the exact coder, which is slower, would gain nothing."""
    steps = np.abs(np.diff(numbers[:: len(numbers) // 8 | 1], axis=1))
    return numbers.shape[2] == 1 and bool(2 * np.count_nonzero(steps > _NOISY_STEPS) > steps.size)


def _narrowed(scaling: Scaling, numbers: np.ndarray) -> Scaling | None:
    """The lattice as 16-bit codes, if they can hold it."""
    low, high = np.fmin.reduce(numbers, axis=None).item(), np.fmax.reduce(numbers, axis=None).item()
    fits = high - low < MOST_LEVELS and max(-low, high) < LARGEST_INTEGER
    return scaling._replace(first=low, levels=int(high - low) + 1) if fits else None


def _as_steps(samples: np.ndarray, lattice: Scaling) -> tuple[Scaling, np.ndarray, np.ndarray | None] | None:
    """The lattice, whole numbers of its steps, and their adjustments if any is not 0. None if too many stray."""
    numbers = numbers_of(lattice, samples)
    if not lattice.counts_steps:  # the lattice of whole numbers has the terms that leave samples as they are
        numbers = np.rint(numbers) + 0.0
    levels = levels_of(lattice, numbers, samples.dtype)
    with np.errstate(invalid="ignore"):
        misses = (as_bits(samples.astype(levels.dtype, copy=False)) - as_bits(levels)).view(f"i{levels.itemsize}")
    misses[np.isnan(numbers)] = 0
    if not misses.any():
        return lattice, numbers, None
    largest = LARGEST_ADJUSTMENT if samples.dtype.kind == "f" else 0
    strays = (misses > largest) | (misses < -largest)
    if np.count_nonzero(strays & (samples != 0)) > _MOST_STRAY_SHARE * samples.size:
        return None
    numbers[strays], misses[strays] = np.nan, 0
    return lattice, numbers, misses.astype(np.int16) if misses.any() else None


def wide_layer(scaling: Scaling, numbers: np.ndarray, effort: str, guide: Guide) -> Layer:
    mapping = scaled_mapping(scaling)
    return Layer(Coder.WIDE, 0, encode_tile(numbers, effort, guide.codes(mapping)), mapping, guide=guide.source)
