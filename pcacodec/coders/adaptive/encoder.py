"""A tile to bytes."""

import functools
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from pcacodec.coders.adaptive.decode.canvas import canvases, copy_plane, load_plane
from pcacodec.coders.adaptive.decode.edges import finish_plane
from pcacodec.coders.adaptive.decode.guide import guide_planes
from pcacodec.coders.adaptive.decode.header import (
    RESTORED_PLANES,
    TileHeader,
    write_header,
)
from pcacodec.coders.adaptive.decode.planes import to_samples
from pcacodec.coders.adaptive.decode.steps import frequencies_of, set_steps
from pcacodec.coders.adaptive.decode.syntax import code_plane
from pcacodec.coders.adaptive.decode.tile import Tools, begin_plane, first_cells, set_guide
from pcacodec.coders.adaptive.filters.fit import fit_filters
from pcacodec.coders.adaptive.filters.restore import filter_of
from pcacodec.coders.adaptive.filters.retouch import may_retouch
from pcacodec.coders.adaptive.model.advisers import adviser_of
from pcacodec.coders.adaptive.model.bank import bank_number, unpacked
from pcacodec.coders.adaptive.model.layout import MAX_CHANNELS, QUANTUM_PER_STEP, ROOT_SIDE
from pcacodec.coders.adaptive.search.analysis import analysis_of
from pcacodec.coders.adaptive.search.channels import to_planes
from pcacodec.coders.adaptive.search.effort import EFFORTS, EYE_EFFORTS, GUIDED_EFFORTS, Effort, searches_at
from pcacodec.coders.adaptive.search.seen import Sight, set_sight
from pcacodec.coders.adaptive.search.splits import search_roots
from pcacodec.coders.adaptive.search.wavefront import search_in_threads, useful_threads
from pcacodec.coders.adaptive.viewing import colours
from pcacodec.coders.adaptive.viewing.hems import HEMMED_PLANES, fit_hems, outer_lines
from pcacodec.coders.adaptive.viewing.masking import sight_of
from pcacodec.coders.adaptive.viewing.preface import Preface, write_preface
from pcacodec.kernels.entropy import pack
from pcacodec.kernels.jit import kernel
from pcacodec.kernels.records import Record
from pcacodec.layers.viewing import Viewing
from pcacodec.model import Model

_NO_DATA = np.empty(0, np.uint8)
_MOST_ERROR = 0.6  # squared quanta a sample; quantization alone leaves about 0.25


class CodedPlane(NamedTuple):
    """A plane just coded. Its records hold until the next one, and the canvas is not yet filtered."""

    number: int
    canvas: Record
    search: Record
    symbols: np.ndarray
    entries: np.ndarray  # each symbol's token, as a place among the bank's rows
    error: int  # in squared quanta


def quantum_of(step: float) -> float:
    return step * QUANTUM_PER_STEP


def encode_tile(
    samples: np.ndarray,
    step: int,
    effort: str,
    model: Model,
    decoded: np.ndarray | None = None,
    guide: np.ndarray | None = None,
    viewing: Viewing = Viewing.PLAIN,
    threads: int | None = 1,
) -> bytes | None:
    """Code (H, W, C) uint8 or uint16 samples with a step in 1/256 of a sample, and fill `decoded` if it is given.

    A `guide` is like the samples. Returns None if the step is too fine for this tile in 16-bit arithmetic.
    """
    for_eye = bool(viewing) and Viewing.EYE in viewing
    search = (GUIDED_EFFORTS if guide is not None else EYE_EFFORTS if for_eye else EFFORTS)[effort]
    if for_eye:
        samples, step = colours.to_opponents(samples), step * colours.STEP_FACTOR
        guide = None if guide is None else colours.to_opponents(guide)
    return _encode(samples, step, search, model, decoded, guide, viewing, threads)


def _encode(
    samples: np.ndarray,
    step: int,
    effort: Effort,
    model: Model,
    decoded: np.ndarray | None,
    guide: np.ndarray | None,
    viewing: Viewing,
    threads: int | None,
) -> bytes | None:
    if samples.shape[2] > MAX_CHANNELS:
        return None
    # Opponents are not rotated: it gains nothing on photos, and would tint white text with a picture's main colour.
    for_eye, quantum = bool(viewing) and Viewing.EYE in viewing, quantum_of(step / 256)
    if (converted := to_planes(samples, quantum, model, is_guided=guide is not None, rotate=not for_eye)) is None:
        return None
    (planes, header, masks), width = converted, samples.shape[1]
    sight, hemmed, lines, originals = None, planes[:0], [], None
    if viewing:
        sight = sight_of(samples) if for_eye else None
        hemmed = planes[:HEMMED_PLANES, :, :width] if viewing != Viewing.EYE else hemmed
        lines = [outer_lines(plane, viewing) for plane in hemmed]
    if effort.restore and model.derived(filter_of):
        originals, header = planes[:RESTORED_PLANES].copy(), header.restored()
    symbols, error = [], 0
    if guide is not None:
        guide = guide_planes(guide, header, masks, step)
    is_needed = decoded is not None or bool(lines)  # what the planes decode to
    finish = is_needed or originals is not None
    for coded in code_planes(
        planes, width, header, effort, model, finish=finish, guide=guide, sight=sight, threads=threads
    ):
        symbols.append(coded.symbols)
        error += coded.error
        if coded.number == 0 and originals is not None:
            cells = first_cells(coded.canvas)
    if not for_eye and error > _MOST_ERROR * (samples.size + 256 * len(planes)):
        return None
    if originals is not None:
        header = fit_filters(originals, planes, width, cells, header, model, for_eye=for_eye)
    preface = b""
    if viewing:
        hems = [fit_hems(*each, viewing) for each in zip(hemmed, lines, header.precisions, strict=False)]
        preface = write_preface(Preface(sight.steps if sight else None, hems))
    if decoded is not None:
        (colours.to_codes if for_eye else to_samples)(planes, masks, header.scales(), step, decoded)
    stream = pack(np.concatenate(symbols) if len(symbols) > 1 else symbols[0])
    return preface + write_header(header, bool(header.strengths) and may_retouch(model)) + stream.tobytes()


def code_planes(
    planes: np.ndarray,
    width: int,
    header: TileHeader,
    effort: Effort,
    model: Model,
    *,
    finish: bool = True,
    guide: np.ndarray | None = None,
    sight: Sight | None = None,
    threads: int | None = 1,
    searcher: Callable[[Record, Record, Record | None, Record, Record, int, int], int] = search_roots,
) -> Iterator[CodedPlane]:
    """Code each plane in turn. With `finish`, each is replaced by what it decodes to; the first always is."""
    rows, columns = -(-planes.shape[1] // ROOT_SIDE), -(-width // ROOT_SIDE)
    threads, scales, searches = useful_threads(rows, columns, threads), header.scales(), searches_at(effort)
    canvas, search = canvases.take(), searches.take()
    tools = bool(header.strengths), guide is not None, sight is not None

    def prepare(plane: int, canvas: Record, search: Record) -> None:
        _begin_search(canvas, search, planes, width, scales, plane, tools)
        if guide is not None:
            set_guide(canvas, guide[plane], width)
        if sight:
            set_steps(canvas, sight.steps, plane, frequencies := frequencies_of(model, bank_number(model, plane)))
            set_sight(canvas, search, sight, frequencies)
        if plane > 1 and threads > 1:  # a thread's canvas has not been through the second plane
            load_plane(planes, 0, width, canvas["guides"][0])

    for plane in range(len(planes)):
        number = bank_number(model, plane)
        bank, analysis = unpacked(model, number), analysis_of(model, number)
        adviser = adviser_of(model, plane) if guide is None else None
        prepare(plane, canvas, search)
        if threads == 1:
            error = searcher(bank, analysis, adviser, canvas, search, 0, rows * columns)
        else:
            error = search_in_threads(
                bank, analysis, adviser, canvas, searches, functools.partial(prepare, plane), threads
            )
        symbols = np.empty((2, canvas["planned"]), np.int64)
        _write_plane(bank, adviser, canvas, symbols)
        yield CodedPlane(plane, canvas, search, symbols[0], symbols[1], error)
        if finish or (plane == 0 and len(planes) > 1):
            finish_plane(bank, canvas, planes)
    canvases.give_back(canvas)
    searches.give_back(search)


@kernel
def _begin_search(
    canvas: Record, search: Record, planes: np.ndarray, width: int, scales: np.ndarray, plane: int, tools: Tools
) -> None:
    begin_plane(canvas[()], planes, width, scales, plane, tools)
    copy_plane(planes, plane, width, search[()].source)


@kernel
def _write_plane(bank: Record, adviser: Record | None, canvas: Record, symbols: np.ndarray) -> None:
    if adviser is None:
        code_plane(bank[()], None, canvas[()], _NO_DATA, symbols)
    else:
        code_plane(bank[()], adviser[()], canvas[()], _NO_DATA, symbols)
