"""Codes one crop, and takes what the shortlisters and the restoring filter learn from too."""

from typing import NamedTuple

import numpy as np

from pcacodec.coders.adaptive.decode.header import RESTORED_PLANES
from pcacodec.coders.adaptive.decode.tile import first_cells
from pcacodec.coders.adaptive.encoder import code_planes, quantum_of
from pcacodec.coders.adaptive.filters.restore import MAX_INPUT, patch_inputs
from pcacodec.coders.adaptive.model.bank import bank_number
from pcacodec.coders.adaptive.model.layout import FINEST, SHAPE_STRIDE, SHAPES
from pcacodec.coders.adaptive.search.channels import to_planes
from pcacodec.coders.adaptive.search.effort import Effort
from pcacodec.model import Model
from pcacodec.training.adaptive.observe import PlaneObservation, observe_plane
from tools.photo_model.search_log import SearchLog

_EVERY_NETWORK = np.ones((len(SHAPES), SHAPE_STRIDE), bool)


class WatchedPlane(NamedTuple):
    observed: PlaneObservation
    logged: list[tuple[int, np.ndarray]]  # the search log's entries, with their shapes
    visits: np.ndarray  # how many blocks of each shape the search looked at


class Patches(NamedTuple):
    inputs: np.ndarray  # the restoring filter's
    errors: np.ndarray  # what it should give


def watch(
    crop: np.ndarray, step: float, effort: Effort, model: Model, periods: np.ndarray, seed: int
) -> tuple[list[WatchedPlane], Patches | None]:
    if (converted := to_planes(crop, quantum_of(step), model)) is None:
        return [], None
    planes, header = converted[0], converted[1].restored() if effort.restore else converted[1]
    originals, width = planes[:RESTORED_PLANES].copy(), crop.shape[1]
    visits = np.random.default_rng(seed).integers(1 << 30, size=len(SHAPES))
    log, watched = SearchLog.blank(periods[0], visits), []
    for coded in code_planes(planes, width, header, effort, model, searcher=log.search_plane):
        observed = observe_plane(coded, model, bank_number(model, coded.number), _EVERY_NETWORK)
        watched.append(WatchedPlane(observed, list(log.entries()), log.visits - visits))
        log.periods[:], visits = periods[bank_number(model, coded.number + 1)], log.visits.copy()
        if coded.number == 0:
            cells = first_cells(coded.canvas)
    if not effort.restore:
        return watched, None
    precisions = np.array(header.precisions[:RESTORED_PLANES])
    errors = (originals - planes[:RESTORED_PLANES])[..., :width] * 2.0 ** (FINEST - precisions)[:, None, None]
    return watched, Patches(patch_inputs(planes, width, cells, precisions), _in_patches(errors))


def _in_patches(planes: np.ndarray) -> np.ndarray:
    count, height, width = planes.shape
    even = np.pad(
        planes.clip(-MAX_INPUT, MAX_INPUT).astype(np.int16),
        ((0, RESTORED_PLANES - count), (0, height % 2), (0, width % 2)),
    )
    rows, columns = even.shape[1] // 2, even.shape[2] // 2
    return even.reshape(-1, rows, 2, columns, 2).transpose(1, 3, 0, 2, 4).reshape(rows, columns, -1)
