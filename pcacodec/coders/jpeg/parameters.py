"""What the JPEG coder has learned, from its built-in arrays."""

import functools
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from pcacodec.coders.jpeg.blocks.network import FINE_BITS, GROUP, WEIGHT_BITS, Layers
from pcacodec.coders.jpeg.blocks.plane import Predictor
from pcacodec.coders.jpeg.blocks.workspace import ACROSS, DOWN, GRID

BUILTIN = Path(__file__).with_name("builtin")
KINDS = ("first", "later")  # of plane: a frame's first component, and those that have guides


class JpegParameters:
    """Arrays, as docs/format-jpeg.md names them, packed for the kernels."""

    def __init__(self, arrays: Mapping[str, np.ndarray]) -> None:
        self.starts = np.pad(arrays["widths"].cumsum(-1), ((0, 0),) * 3 + ((1, 0),)).astype(np.uint16)
        slopes = np.pad(arrays["slopes"].astype(np.int32), ((0, 0),) * 4 + ((0, 1),))
        self.slopes = slopes[0] & 255 | (slopes[1] & 255) << 8 | slopes[2] << 16
        self._predictors = [_pack_predictor(arrays, kind) for kind in KINDS]

    def predictor(self, component: int) -> Predictor:
        """With a last layer of its own, to change."""
        predictor = self._predictors[min(component, 1)]
        *fixed, weights, fine, biases = predictor.layers
        return predictor._replace(layers=Layers._make([*fixed, weights.copy(), fine.copy(), biases.copy()]))


def _pack_predictor(arrays: Mapping[str, np.ndarray], kind: str) -> Predictor:
    depth = sum(name.startswith(f"{kind}.weights") for name in arrays)
    *hidden, last = (arrays[f"{kind}.weights{layer}"] for layer in range(depth))
    *biases, last_biases = (
        (2 * arrays[f"{kind}.biases{layer}"].astype(np.int32) + 1) << (WEIGHT_BITS - 1) for layer in range(depth)
    )
    starts = np.cumsum([0, *(weights.size for weights in hidden)])
    shapes = [
        (weights.shape[2], weights.shape[1], start, weights[0].size if len(weights) > 1 else 0)
        for weights, start in zip(hidden, starts, strict=False)
    ]
    spare = -last.shape[1] % GROUP
    last, last_biases = np.pad(last, ((0, 0), (0, spare), (0, 0))), np.pad(last_biases, ((0, 0), (0, spare)))
    fine = (2 * last.astype(np.int32) + 1) << (FINE_BITS - 1)
    layers = Layers(
        np.array(shapes, np.int64), np.concatenate(hidden, axis=None), np.hstack(biases), last, fine, last_biases
    )
    linear = arrays[f"{kind}.linear"].reshape(64, 32).view(np.int32)
    cues = arrays[f"{kind}.cues"].astype(np.int64) @ np.array([GRID, DOWN, ACROSS], np.int64)
    return Predictor(linear, cues, kind == "later", layers, arrays["rates"].astype(np.int64))


@functools.cache
def builtin_parameters(effort: str) -> JpegParameters:
    with np.load(BUILTIN / "common.npz") as common, np.load(BUILTIN / f"{effort}.npz") as own:
        return JpegParameters({**common, **own})
