"""Bytes to a tile."""

import functools
import weakref
from typing import NamedTuple

import numpy as np

from pcacodec.coders.adaptive.decode.canvas import canvases
from pcacodec.coders.adaptive.decode.edges import filter_edges
from pcacodec.coders.adaptive.decode.guide import guide_planes
from pcacodec.coders.adaptive.decode.header import TileHeader, read_header
from pcacodec.coders.adaptive.decode.planes import masks_of, new_planes, to_samples
from pcacodec.coders.adaptive.decode.reconstruct import reconstruct_plane
from pcacodec.coders.adaptive.decode.steps import frequencies_of, set_steps
from pcacodec.coders.adaptive.decode.syntax import code_plane
from pcacodec.coders.adaptive.decode.tile import Tools, begin_plane, first_cells, set_guide
from pcacodec.coders.adaptive.filters.restore import restore
from pcacodec.coders.adaptive.filters.retouch import may_retouch, retouch
from pcacodec.coders.adaptive.model.advisers import adviser_of
from pcacodec.coders.adaptive.model.bank import bank_number, unpacked
from pcacodec.coders.adaptive.model.layout import MAX_CHANNELS, MAX_SIDE
from pcacodec.coders.adaptive.viewing import colours
from pcacodec.coders.adaptive.viewing.hems import add_hems
from pcacodec.coders.adaptive.viewing.preface import NO_PREFACE, read_preface
from pcacodec.errors import DamagedFileError
from pcacodec.format.remembered import Parser, remembered
from pcacodec.kernels.jit import kernel
from pcacodec.kernels.records import Record
from pcacodec.layers.viewing import Viewing
from pcacodec.model import Model


class _Setup(NamedTuple):
    """All that follows from a tile's header and its model."""

    header: TileHeader
    masks: np.ndarray
    scales: np.ndarray
    banks: list[Record]  # for each plane
    advisers: list[Record | None]


def decode_tile(
    payload: bytes,
    out: np.ndarray,
    step: int,
    model: Model,
    guide: np.ndarray | None = None,
    viewing: Viewing = Viewing.PLAIN,
) -> None:
    """Fill `out`, an (H, W, C) array of uint8 or uint16. `step` is in 1/256 of a sample. A `guide` is like `out`."""
    if for_eye := viewing and Viewing.EYE in viewing:
        colours.check_codes(out)
        step, guide = step * colours.STEP_FACTOR, None if guide is None else colours.to_opponents(guide)
    height, width, channels = out.shape
    if height > MAX_SIDE or width > MAX_SIDE or channels > MAX_CHANNELS:
        raise DamagedFileError("a tile is too large for the adaptive coder")
    (steps, hems), payload = read_preface(payload, out.shape, viewing) if viewing else (NO_PREFACE, payload)
    (header, masks, scales, banks, advisers), start = model.derived(_setup_reader)(payload, channels)
    data, is_restored = payload[start:], bool(header.strengths)
    tools = is_restored, guide is not None, steps is not None
    planes, canvas = new_planes(height, width, channels), canvases.take()
    guide = None if guide is None else guide_planes(guide, header, masks, step)
    for plane in range(channels):
        if guide is not None:
            set_guide(canvas, guide[plane], width)
        if steps:
            set_steps(canvas, steps, plane, frequencies_of(model, bank_number(model, plane)))
        adviser = advisers[plane] if guide is None else None
        _decode_plane(banks[plane], adviser, canvas, data, planes, width, scales, plane, tools)
        if is_restored and plane == 0:
            cells = first_cells(canvas)
    canvases.give_back(canvas)
    if is_restored:
        restore(planes, width, cells, header, model)
    if header.retouch:
        retouch(planes, width, header.precisions, header.retouch)
    for plane, knots in enumerate(hems):
        add_hems(planes[plane, :, :width], knots, header.precisions[plane], viewing)
    (colours.to_codes if for_eye else to_samples)(planes, masks, scales, step, out)


def _setup_reader(model: Model) -> Parser[bytes, int, _Setup]:
    return remembered(functools.partial(_read_setup, weakref.proxy(model)))  # a cycle would keep its banks in memory


def _read_setup(model: Model, payload: bytes, channels: int) -> tuple[_Setup, int]:
    header, length = read_header(payload, channels, may_retouch(model))
    banks = [unpacked(model, bank_number(model, plane)) for plane in range(channels)]
    advisers = [adviser_of(model, plane) for plane in range(channels)]
    return _Setup(header, masks_of(header.rotation, channels, model), header.scales(), banks, advisers), length


@kernel
def _decode_plane(
    bank: Record,
    adviser: Record | None,
    canvas: Record,
    data: bytes,
    planes: np.ndarray,
    width: int,
    scales: np.ndarray,
    plane: int,
    tools: Tools,
) -> None:
    bank, canvas = bank[()], canvas[()]
    begin_plane(canvas, planes, width, scales, plane, tools)
    if adviser is None:
        code_plane(bank, None, canvas, np.frombuffer(data, np.uint8), None)
        reconstruct_plane(bank, canvas)
    else:
        code_plane(bank, adviser[()], canvas, np.frombuffer(data, np.uint8), None)
    filter_edges(bank, canvas, planes)
