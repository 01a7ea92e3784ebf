"""A bank of networks, unpacked into the record that kernels read."""

import bisect
import functools
from collections.abc import Callable, Iterator

import numpy as np

from pcacodec.coders.adaptive.model import layout
from pcacodec.coders.adaptive.model.layout import MAX_NETWORKS, SHAPE_STRIDE, SHAPES, STORED_SHAPES
from pcacodec.coders.adaptive.model.networks import Arrays, Bank, Networks, first_planes, read_bank, weights_of
from pcacodec.kernels import records
from pcacodec.kernels.entropy import ROW, TOTAL, cumulative
from pcacodec.kernels.matrix import SLACK, padded, slabs
from pcacodec.kernels.records import Record
from pcacodec.model import Model

MAX_WEIGHTS = 5 * layout.MAX_STORED_WEIGHTS  # with their transposes, and padding
MAX_STORED = len(STORED_SHAPES) * MAX_NETWORKS
MAX_PLACES = MAX_STORED * layout.MAX_OUTPUTS
SHORT_ROW, NETWORK_ROW = 8, 2 * ROW  # for splits and guided, and for networks

# Where each table begins among a bank's rows.
INDEX_ROWS = 0
SPLIT_ROWS = INDEX_ROWS + layout.QUANTIZERS * layout.BANDS * layout.SCALES * ROW
GUIDED_ROWS = SPLIT_ROWS + len(SHAPES) * layout.SPLIT_CONTEXTS * SHORT_ROW
GUIDE_ROWS = GUIDED_ROWS + len(SHAPES) * layout.GUIDED_CONTEXTS * SHORT_ROW
NETWORK_ROWS = padded(GUIDE_ROWS + layout.GUIDE_WEIGHTS[..., 0].size * SHORT_ROW, NETWORK_ROW)
LAST_ROWS = NETWORK_ROWS + len(SHAPES) * layout.NETWORK_CONTEXTS * NETWORK_ROW
ROWS_END = LAST_ROWS + MAX_STORED * layout.LAST_CONTEXTS * ROW

_BY_SHAPE = ("i8", len(SHAPES))
_BY_NETWORK = ("i4", (len(SHAPES), SHAPE_STRIDE))
BANK = records.layout(
    stored_count="i8",
    place_count="i8",
    networks=_BY_SHAPE,
    outputs=_BY_SHAPE,
    rank=_BY_SHAPE,
    slab=_BY_SHAPE,  # weights in one slab of patterns and masks
    family=_BY_NETWORK,
    stored=_BY_NETWORK,  # a network and its transpose share one stored number...
    place=_BY_NETWORK,  # ...and one run of places, a place to an output
    probes_at=_BY_NETWORK,
    masks_at=_BY_NETWORK,
    ramps=("i2", (layout.EDGE_CLASSES, layout.EDGE_TAPS)),
    bases=("u2", (len(SHAPES), ROW, layout.MAX_OUTPUTS + 16)),
    shifts=("u1", (MAX_STORED, layout.MAX_RANK)),
    rows=("u2", ROWS_END),
    gains=("u2", MAX_PLACES),
    slopes=("u2", (3, MAX_PLACES)),
    taps=("u1", (MAX_PLACES, layout.TAPS)),
    weights=("i1", MAX_WEIGHTS + SLACK),
)


def bank_number(model: Model, plane: int) -> int:
    return bisect.bisect_right(model.derived(_first_planes), plane) - 1


def _first_planes(model: Model) -> list[int]:
    return first_planes(model.arrays)


def unpacked(model: Model, number: int) -> Record:
    """One of the model's banks, as a BANK record. Each is unpacked once, when first needed."""
    return model.derived(for_bank(_unpack, number))


@functools.cache
def for_bank(unpack: Callable[[Arrays, int], Record], number: int) -> Callable[[Model], Record]:
    """The same function each time it is asked for, as `Model.derived` keeps its results by function."""
    return lambda model: unpack(model.arrays, number)


def sides(stored_shape: tuple[int, int]) -> list[tuple[int, slice]]:
    """For stored networks and then their transposes: the shape that they code, and their numbers within it."""
    shape, transposed = SHAPES.index(stored_shape), SHAPES.index(stored_shape[::-1])
    if shape == transposed:
        return [(shape, slice(0, None, 2)), (shape, slice(1, None, 2))]
    return [(shape, slice(None)), (transposed, slice(None))]


def transposed_blocks(blocks: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """(..., N) blocks of a shape, each transposed."""
    return blocks.reshape(*blocks.shape[:-1], *shape).swapaxes(-1, -2).reshape(blocks.shape)


def tables(bank: Bank) -> Iterator[tuple[int, int, np.ndarray]]:
    """Each table's offset among the rows, the length of its rows, and its weights, zero where a token cannot occur."""
    indices = weights_of(bank.indices)
    indices[-1, ..., 0] = 0
    yield INDEX_ROWS, ROW, indices
    possible = layout.CHILD >= 0
    possible[:, layout.LEAF] = [shape in bank.networks or shape[::-1] in bank.networks for shape in SHAPES]
    yield SPLIT_ROWS, SHORT_ROW, weights_of(bank.splits) * possible[:, None]
    yield GUIDED_ROWS, SHORT_ROW, weights_of(bank.guided)
    stored = 0
    for stored_shape, networks in bank.networks.items():
        choices = weights_of(networks.choices)
        shapes = dict(sides(stored_shape))
        for side, shape in enumerate(shapes):
            weights = choices[..., side] if len(shapes) == 2 else choices.reshape(len(choices), -1)
            yield NETWORK_ROWS + shape * layout.NETWORK_CONTEXTS * NETWORK_ROW, NETWORK_ROW, weights
        yield LAST_ROWS + stored * layout.LAST_CONTEXTS * ROW, ROW, weights_of(networks.lasts)
        stored += len(networks.lasts)


def all_tables(bank: Bank) -> list[tuple[int, int, np.ndarray]]:
    """The bank's own, and the one that the format fixes."""
    return [*tables(bank), (GUIDE_ROWS, SHORT_ROW, layout.GUIDE_WEIGHTS)]


def table_view(rows: np.ndarray, offset: int, length: int, weights: np.ndarray) -> np.ndarray:
    """One of `tables` within an array laid out like a bank's rows, with its rows at their full length."""
    return rows[offset : offset + weights[..., 0].size * length].reshape(*weights.shape[:-1], length)


def _unpack(arrays: Arrays, number: int) -> Record:
    bank, record = read_bank(arrays, number), records.allocate(BANK)
    record["ramps"] = bank.ramps
    for offset, length, weights in all_tables(bank):
        rows, tokens = table_view(record["rows"], offset, length, weights), weights.shape[-1]
        rows[..., :tokens] = cumulative(weights)
        rows[..., tokens:] = TOTAL
    stored = place = weight = 0
    for stored_shape, networks in bank.networks.items():
        count, outputs = networks.gains.shape
        run = padded(outputs, 16)
        places = slice(place, place + count * run)
        record["shifts"][stored : stored + count, : networks.shifts.shape[1]] = networks.shifts
        record["gains"][places].reshape(count, run)[:, :outputs] = networks.gains
        record["slopes"][:, places].reshape(3, count, run)[..., :outputs] = networks.slopes.swapaxes(0, 1)
        record["taps"][places].reshape(count, run, -1)[:, :outputs] = networks.taps
        for side, (shape, numbers) in enumerate(sides(stored_shape)):
            record["networks"][shape] += count
            record["outputs"][shape], record["rank"][shape] = outputs, networks.shifts.shape[1]
            record["bases"][shape, : len(networks.bases), :outputs] = networks.bases
            record["family"][shape, numbers][:count] = networks.families[:, side]
            record["stored"][shape, numbers][:count] = stored + np.arange(count)
            record["place"][shape, numbers][:count] = place + run * np.arange(count)
            probes, masks = _matrices(networks, stored_shape, transposed=bool(side))
            record["slab"][shape] = masks[0, 0].size
            weight = store_matrices(record["weights"], weight, probes, record["probes_at"][shape, numbers])
            weight = store_matrices(record["weights"], weight, masks, record["masks_at"][shape, numbers])
        stored, place = stored + count, places.stop
    record["stored_count"], record["place_count"] = stored, place
    return record


def _matrices(networks: Networks, shape: tuple[int, int], transposed: bool) -> tuple[np.ndarray, np.ndarray]:
    """Each network's probes in slabs of 16, and its patterns followed by its masks in slabs of up to 64 samples."""
    probes, (count, outputs, area) = networks.probes, networks.masks.shape
    blocks = np.concatenate([networks.patterns, networks.masks, np.zeros((count, outputs % 2, area), np.int8)], 1)
    if transposed:
        probes = probes[..., layout.transposition(*shape)[: probes.shape[-1]]]
        blocks = transposed_blocks(blocks, shape)
    low, high = (blocks[:, start::2].view(np.uint8).astype("<u2") for start in (0, 1))
    pairs = (low | high << 8).reshape(count, low.shape[1], -1, min(area, 64))
    return slabs(probes, 16, 8), np.ascontiguousarray(pairs.swapaxes(1, 2)).view(np.int8)


def store_matrices(weights: np.ndarray, offset: int, matrices: np.ndarray, offsets: np.ndarray) -> int:
    """Append one matrix for each network, note in `offsets` where each went, and return the next free offset."""
    weights[offset : offset + matrices.size] = matrices.ravel()
    offsets[: len(matrices)] = offset + matrices[0].size * np.arange(len(matrices))
    return padded(offset + matrices.size, 64)
