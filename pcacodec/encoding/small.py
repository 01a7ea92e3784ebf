"""A small ordinary picture at a step or a quality. The way through passes and guides would add a quarter."""

import numpy as np

from pcacodec.coders import Coder
from pcacodec.encoding.inspection.content import Content
from pcacodec.encoding.layers.choice import Step, choose_lossy
from pcacodec.encoding.layers.tile import LossyTile, Settings
from pcacodec.encoding.options import Options, Rate
from pcacodec.encoding.plan import plan_lossy
from pcacodec.format.header import Header
from pcacodec.format.parts import Role
from pcacodec.format.writer import ArrayWriter
from pcacodec.image.raster import Raster
from pcacodec.image.samples import working_copy
from pcacodec.layers.layer import write_layer
from pcacodec.model import PICTURE, Model

MOST_PIXELS = 32 * 32


def write_small(raster: Raster, header: Header, options: Options, rate: Rate, writer: ArrayWriter) -> Model | None:
    """Write the file as `ArrayEncoder` would and return its model, unless it needs more than one adaptive layer."""
    if (
        type(raster) is not np.ndarray
        or rate.option not in ("step", "quality")
        or header.alpha
        or header.exact_channels
        or options.for_eye
        or (options.model and PICTURE in options.model.arrays)
    ):
        return None
    plan = plan_lossy(raster, False, None, for_quality=rate.option == "quality")
    if plan.why_exact is not None or plan.exact_channels:
        return None
    settings = Settings(options.effort, options.model, None, plan.used, for_viewing=True)
    tile = LossyTile(working_copy(raster[0]), settings, plan.contents[0] is Content.FLAT)
    layer = choose_lossy(tile, Step(plan.steps(rate.value)[0] if plan.spans else rate.value), reconstruct=False).layer
    if layer.coder != Coder.ADAPTIVE:
        return None
    model = settings.adaptive_model()
    writer.add_block(write_layer(layer, header.dtype))
    writer.end_array(header._replace(model_id=model.id), Role.IMAGE)
    writer.close()
    return model
