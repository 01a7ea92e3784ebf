"""The picture that a model may carry: a view that its images share, for their tiles to lean on."""

import numpy as np

from pcacodec.errors import DamagedModelError, PcaCodecError
from pcacodec.format.container import Container
from pcacodec.format.header import Header
from pcacodec.image.samples import working_copy
from pcacodec.layers.guide import GuideSource
from pcacodec.model import PICTURE, Model, builtin_model
from pcacodec.model.arrays import ANY_LENGTH, checked
from pcacodec.model.finding import builtin_ids, find_model

MOST_PICTURE_BYTES = 1 << 28  # decoded, as it stays in memory with its model


def picture_of(model: Model) -> np.ndarray | None:
    """Its (H, W, C) samples, of the working type. They are decoded once, and must not be changed."""
    return model.derived(_decode_picture) if PICTURE in model.arrays else None


def picture_for(header: Header, model: Model | None) -> np.ndarray | None:
    """The model's picture if it has the shape and type of these pages. Other images do not wait for it to decode."""
    if model is None or PICTURE not in model.arrays:
        return None
    return picture_of(model) if model.derived(_picture_file)[1].kind == header.kind else None


def networks_for(guide: GuideSource, model: Model) -> Model:
    """The model that codes a layer. One with a picture learned only what that leaves, and suits no other."""
    return builtin_model() if PICTURE in model.arrays and guide != GuideSource.PICTURE else model


def _picture_file(model: Model) -> tuple[Container, Header]:
    try:
        file = Container(checked(model.arrays, PICTURE, "u1", ANY_LENGTH).tobytes())
    except PcaCodecError as error:
        raise _damaged(str(error)) from error
    header = file.header
    if header is None or len(file.parts) > 1 or header.pages > 1 or header.model_id not in (None, *builtin_ids()):
        raise _damaged("it is not one page that needs no other model")
    if header.pixels * header.channels * header.dtype.itemsize > MOST_PICTURE_BYTES:
        raise _damaged("it is too large")
    return file, header


def _decode_picture(model: Model) -> np.ndarray:
    from pcacodec.decoding.tiles import TileRaster

    file, header = model.derived(_picture_file)
    # One thread, as others would wait for ever on the lock under which a model derives anything.
    raster = TileRaster(file, file.parts[0], find_model(header.model_id) if header.model_id else None, threads=1)
    try:
        return working_copy(raster[0:1, 0 : header.height, 0 : header.width][0])
    except PcaCodecError as error:
        raise _damaged(str(error)) from error


def _damaged(reason: str) -> DamagedModelError:
    return DamagedModelError(f"the model is damaged: its picture cannot be decoded, as {reason}")
