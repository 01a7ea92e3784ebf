"""Bytes to a tile."""

import numpy as np

from pcacodec.coders.adaptive.decode.canvas import canvases
from pcacodec.coders.adaptive.decode.edges import finish_plane
from pcacodec.coders.adaptive.decode.guide import guide_planes
from pcacodec.coders.adaptive.decode.header import read_header
from pcacodec.coders.adaptive.decode.planes import masks_of, new_planes, to_samples
from pcacodec.coders.adaptive.decode.reconstruct import reconstruct_plane
from pcacodec.coders.adaptive.decode.restore import restore
from pcacodec.coders.adaptive.decode.steps import frequencies_of, set_steps
from pcacodec.coders.adaptive.decode.syntax import NO_SYMBOLS, code_plane
from pcacodec.coders.adaptive.decode.tile import begin_plane, first_cells
from pcacodec.coders.adaptive.model.bank import bank_number, unpacked
from pcacodec.coders.adaptive.model.layout import MAX_CHANNELS, MAX_SIDE
from pcacodec.coders.adaptive.viewing import colours
from pcacodec.coders.adaptive.viewing.hems import add_hems
from pcacodec.coders.adaptive.viewing.preface import read_preface
from pcacodec.errors import DamagedFileError
from pcacodec.layers.viewing import Viewing
from pcacodec.model import Model


def decode_tile(
    payload: bytes,
    out: np.ndarray,
    step: int,
    model: Model,
    guide: np.ndarray | None = None,
    viewing: Viewing = Viewing.PLAIN,
) -> None:
    """Fill `out`, an (H, W, C) array of uint8 or uint16. `step` is in 1/256 of a sample. A `guide` is like `out`."""
    if Viewing.EYE in viewing:
        colours.check_codes(out)
        opponents, guide = colours.empty_opponents(out.shape), None if guide is None else colours.to_opponents(guide)
        _decode(payload, opponents, step * colours.STEP_FACTOR, model, guide, viewing)
        colours.from_opponents(opponents, out)
    else:
        _decode(payload, out, step, model, guide, viewing)


def _decode(
    payload: bytes, out: np.ndarray, step: int, model: Model, guide: np.ndarray | None, viewing: Viewing
) -> None:
    height, width, channels = out.shape
    if max(height, width) > MAX_SIDE or channels > MAX_CHANNELS:
        raise DamagedFileError("a tile is too large for the adaptive coder")
    (steps, hems), payload = read_preface(payload, out.shape, viewing)
    header, start = read_header(payload, channels)
    data = np.frombuffer(bytes(payload[start:]), np.uint8)
    planes, masks = new_planes(height, width, channels), masks_of(header.rotation, channels, model)
    guide = None if guide is None else guide_planes(guide, header, masks, step)
    with canvases.borrow() as canvas:
        for plane in range(channels):
            bank = unpacked(model, number := bank_number(model, plane))
            begin_plane(canvas, planes, width, header, plane, guide)
            if steps:
                set_steps(canvas, steps, frequencies_of(model, number))
            code_plane(bank, canvas, data, NO_SYMBOLS)
            reconstruct_plane(bank, canvas)
            finish_plane(bank, canvas, planes[plane])
            if plane == 0 and header.strengths:
                cells = first_cells(canvas)
    if header.strengths:
        restore(planes, width, cells, header, model)
    for plane, knots in enumerate(hems):
        add_hems(planes[plane, :, :width], knots, header.precisions[plane], viewing)
    to_samples(planes, header, masks, step, out)
