"""The loop over the blocks of one plane, each from its highest frequency down. It is the same to write and to read."""

from typing import NamedTuple

import numpy as np

from pcacodec.coders.jpeg.blocks.evidence import (
    add_filtered_terms,
    begin_blocks,
    gather_evidence,
    logarithm,
    predict_linearly,
    quotient,
    take_note,
)
from pcacodec.coders.jpeg.blocks.neighbours import coefficients_at, keep_news, keep_values, move_on, place_lanes
from pcacodec.coders.jpeg.blocks.network import GAINS, SCALE, SHAPE, JpegNetwork, learn, run_network
from pcacodec.coders.jpeg.blocks.symbols import (
    Streams,
    choose_tables,
    code_reach,
    fold,
    read_numbers,
    unfold,
    wrapped,
    write_numbers,
)
from pcacodec.coders.jpeg.blocks.workspace import (
    DIAGONAL_ENDS,
    LANES,
    MOST_INPUTS,
    MOST_TERMS,
    SOURCES,
    ZIGZAG,
    narrowed,
)
from pcacodec.coders.jpeg.stacks import BlockPlane
from pcacodec.kernels.jit import inline, kernel, routine
from pcacodec.kernels.records import Record
from pcacodec.kernels.vector import (
    Lanes,
    at,
    bit_length,
    bitmask,
    convert,
    gather,
    load,
    reinterpret,
    splat,
    store,
    where,
)

_DIAGONAL_OF = ZIGZAG // 8 + ZIGZAG % 8

# Rows of a trace: the inputs in pairs; the terms; the value less the level, like them dequantized and in sixteenths;
# the unit in steps, in 64ths of an octave; and the step, which is 0 where nothing was coded.
TRACED_TERMS = MOST_INPUTS // 2
TRACED_TARGETS = TRACED_TERMS + MOST_TERMS
TRACE_ROWS = TRACED_TARGETS + 3


class Schedule(NamedTuple):
    """The last layer learns in each of the first `eager` turns, and then in one of every `period`."""

    rate: int
    boost: int  # boost // (patience + turn) is added to the rate
    patience: int
    eager: int
    period: int


class Predictor(NamedTuple):
    """All that has been learned about one kind of plane."""

    linear: np.ndarray  # (64, 16) int32, each a pair of int16
    cues: np.ndarray  # int64: where each lies in the news, from the coefficient's own cell
    taps: np.ndarray  # (64, taps) int32: cells
    filters: np.ndarray  # (64, terms, taps) int16
    sizes: int  # how many the network looks at
    guided: bool
    layers: JpegNetwork
    schedule: Schedule


@inline
def _output(work: Record, number: int) -> Lanes:
    return load(work.outputs, number * LANES, LANES)


@inline
def _mix(work: Record, terms: int) -> Lanes:
    mean = splat(np.int32(128), LANES)
    for term in range(terms):
        mean += load(work.terms, term * LANES, LANES) * min(max(_output(work, GAINS + term), -1024), 1024)
    return mean >> 8


@inline
def _store_gradients(work: Record, streams: Streams, terms: int, miss: Lanes, log_scale: Lanes) -> None:
    """`log_scale` is the `logarithm` of the dequantized scale, in 32nds."""
    slopes = where(load(work.blocks, 0, LANES) >= 0, gather(streams.slopes, load(work.rows, 0, LANES)), 0)
    store(work.gradients, SCALE * LANES, convert(slopes << 24 >> 24, np.int16))
    store(work.gradients, SHAPE * LANES, convert(slopes << 16 >> 24, np.int16))
    by_mean = (slopes >> 16) * ((miss >> 31) | 1)
    octaves = min(max((log_scale - 32) >> 6, 4), 20)  # of the scale in sixteenths, like the terms
    half = splat(np.int32(1), LANES) << (octaves - 1)
    for term in range(terms):
        gradient = (load(work.terms, term * LANES, LANES) * by_mean + half) >> octaves
        store(work.gradients, (GAINS + term) * LANES, narrowed(gradient, 127))


@inline
def _code_values(
    work: Record, streams: Streams, plane: BlockPlane, index: int, busy: int, centre: Lanes, sign: Lanes
) -> Lanes:
    if streams.writing:
        values = coefficients_at(work, plane, index)
        store(work.numbers, 0, fold((centre - values) * sign))
        write_numbers(work, streams, busy)
        return values
    read_numbers(work, streams, busy)
    values = where(load(work.blocks, 0, LANES) >= 0, wrapped(centre - unfold(load(work.numbers, 0, LANES)) * sign), 0)
    store(work.numbers, 0, values)
    for lane in range(LANES):
        if busy >> lane & 1:
            store(plane.blocks, at(work.blocks, lane) + index, at(work.numbers, lane))
    return values


@routine
def _code_blocks(
    work: Record,
    streams: Streams,
    plane: BlockPlane,
    predictor: Predictor,
    busy: int,
    reach: int,
    rate: int,
    trace: np.ndarray,
) -> None:
    cues, terms = predictor.cues, 2 + predictor.cues.size + predictor.filters.shape[1]
    for index in range(at(DIAGONAL_ENDS, reach) - 1, -1, -1):
        step, spare = at(plane.steps, index), reach - at(_DIAGONAL_OF, index)
        for guide in range(1, SOURCES if predictor.guided else 1):
            level, west, north = predict_linearly(work, predictor.linear, guide, index)
            keep_news(work, guide, index, level + west + north)
        level, west, north = predict_linearly(work, predictor.linear, 0, index)
        steps = splat(step, LANES)
        log_unit = gather_evidence(work, predictor.sizes, cues, predictor.guided, index, step, spare, west, north)
        add_filtered_terms(work, predictor.taps, predictor.filters, index, 2 + cues.size)
        run_network(work, predictor.layers, index)
        mean, log_steps = level + _mix(work, terms), log_unit - logarithm(steps << 5)
        mean_steps = quotient(mean + where(mean < 0, (steps >> 1) * -1, steps >> 1), 1, steps)
        correction = _output(work, SCALE) >> 2
        centre, sign = choose_tables(work, log_steps + correction, _output(work, SHAPE), mean_steps)
        values = _code_values(work, streams, plane, index, busy, centre, sign) * steps
        keep_values(work, 0, index, values)
        keep_news(work, 0, index, level + west + north)
        take_note(work, cues, index, (values << 4) - mean)
        if rate:
            _store_gradients(work, streams, terms, (values << 4) - mean, log_unit + correction)
            learn(work, predictor.layers, index, GAINS + terms, rate)
        if trace.size:
            _trace(work, trace, index, (values << 4) - level, log_steps, steps)


@inline
def _trace(work: Record, trace: np.ndarray, index: int, values: Lanes, log_steps: Lanes, steps: Lanes) -> None:
    start = index * TRACE_ROWS * LANES
    for row in range(TRACED_TERMS):
        store(trace, start + row * LANES, reinterpret(load(work.inputs, 2 * row * LANES, 32), np.int32))
    for row in range(MOST_TERMS):
        store(trace, start + (TRACED_TERMS + row) * LANES, load(work.terms, row * LANES, LANES))
    targets = values, log_steps, where(load(work.blocks, 0, LANES) >= 0, steps, 0)
    for row in range(3):
        store(trace, start + (TRACED_TARGETS + row) * LANES, targets[row])


@inline
def _find_reach(work: Record, plane: BlockPlane, busy: int) -> int:
    used = 1
    for lane in range(LANES):
        if busy >> lane & 1:
            used |= bitmask(load(plane.blocks, at(work.blocks, lane), 64) != 0)
    return at(_DIAGONAL_OF, bit_length(used) - 1)


@routine
def _fetch_guide(work: Record, guide: BlockPlane, source: int, reach: int) -> None:
    for index in range(at(DIAGONAL_ENDS, reach)):
        keep_values(work, source, index, coefficients_at(work, guide, index) * at(guide.steps, index))


@inline
def _learning_rate(schedule: Schedule, turn: int) -> int:
    learns = turn < schedule.eager or turn % schedule.period == 0
    return schedule.rate + schedule.boost // (schedule.patience + turn) if learns else 0


@kernel
def code_plane(
    workspace: Record,
    streams: Streams,
    planes: tuple[BlockPlane, BlockPlane, BlockPlane],
    predictor: Predictor,
    line: np.ndarray,
    trace: np.ndarray,
) -> None:
    """Write the first plane, or read into its zeros. The others are its guides, if the predictor takes any.

    Training passes a (turns, 64, TRACE_ROWS, LANES) int32 `trace`, which is filled from evenly spaced turns.
    """
    work, plane, sources = workspace[()], planes[0], SOURCES if predictor.guided else 1
    (rows, columns, _), period, reach = plane.blocks.shape, len(line), 0
    turns = (rows - 1) // LANES * period + (rows - 1) % LANES + columns
    for turn in range(turns):
        busy = place_lanes(work, plane, period, turn)
        move_on(work, line, sources, turn)
        reach = code_reach(work, streams, reach, _find_reach(work, plane, busy) if streams.writing else 0)
        begin_blocks(work, predictor.cues)
        for source in range(1, sources):
            _fetch_guide(work, planes[source], source, reach)
        traced = trace[turn * len(trace) // turns : (turn + 1) * len(trace) // turns]
        _code_blocks(work, streams, plane, predictor, busy, reach, _learning_rate(predictor.schedule, turn), traced)
