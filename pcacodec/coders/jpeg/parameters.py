"""What the JPEG coder has learned, from its built-in arrays."""

import functools
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from pcacodec.coders.jpeg.blocks.network import FINE_BITS, GROUP, WEIGHT_BITS, JpegNetwork
from pcacodec.coders.jpeg.blocks.plane import Predictor, Schedule
from pcacodec.coders.jpeg.blocks.workspace import ACROSS, CELLS, DOWN, GRID, NEWS, NORTH, VALUES, WEST

BUILTIN = Path(__file__).with_name("builtin")
KINDS = ("first", "later")  # of plane: a frame's first component, and those that have guides
_TAPPED = np.array([VALUES, VALUES + WEST, VALUES + NORTH, NEWS, NEWS + GRID, NEWS + 2 * GRID])


class JpegParameters:
    """Arrays, as docs/format/jpeg.md names them, packed for the kernels."""

    def __init__(self, arrays: Mapping[str, np.ndarray]) -> None:
        self.starts = np.pad(arrays["widths"].cumsum(-1), ((0, 0),) * 3 + ((1, 0),)).astype(np.uint16)
        slopes = np.pad(arrays["slopes"].astype(np.int32), ((0, 0),) * 4 + ((0, 1),))
        self.slopes = slopes[0] & 255 | (slopes[1] & 255) << 8 | slopes[2] << 16
        self._predictors = [_pack_predictor(arrays, kind) for kind in KINDS]

    def predictor(self, component: int) -> Predictor:
        """With a last layer of its own, to change."""
        predictor = self._predictors[min(component, 1)]
        *fixed, weights, fine, biases = predictor.layers
        return predictor._replace(layers=JpegNetwork._make([*fixed, weights.copy(), fine.copy(), biases.copy()]))


def _pack_predictor(arrays: Mapping[str, np.ndarray], kind: str) -> Predictor:
    own = {name.removeprefix(f"{kind}."): array for name, array in arrays.items()}
    grids, indices = np.divmod(own["taps"], 64)
    return Predictor(
        linear=own["linear"].reshape(64, 32).view(np.int32),
        cues=own["cues"] @ np.array([GRID, DOWN, ACROSS], np.int64),
        taps=(_TAPPED[grids] + CELLS[indices]).astype(np.int32),
        filters=own["filters"],
        sizes=int(own["sizes"]),
        guided=kind != KINDS[0],
        layers=_pack_layers(own),
        schedule=Schedule(*own["schedule"].tolist()),
    )


def _pack_layers(arrays: Mapping[str, np.ndarray]) -> JpegNetwork:
    depth = sum(name.startswith("weights") for name in arrays)
    *hidden, last = (arrays[f"weights{layer}"] for layer in range(depth))
    *biases, last_biases = (_refined(arrays[f"biases{layer}"], WEIGHT_BITS) for layer in range(depth))
    starts = np.cumsum([0, *(weights.size for weights in hidden)])
    shapes = [
        (weights.shape[2], weights.shape[1], start, weights[0].size if len(weights) > 1 else 0)
        for weights, start in zip(hidden, starts, strict=False)
    ]
    spare = -last.shape[1] % GROUP
    last, last_biases = np.pad(last, ((0, 0), (0, spare), (0, 0))), np.pad(last_biases, ((0, 0), (0, spare)))
    fixed = np.array(shapes, np.int64), np.concatenate(hidden, axis=None), np.hstack(biases)
    return JpegNetwork(*fixed, last, _refined(last, FINE_BITS), last_biases)


def _refined(numbers: np.ndarray, bits: int) -> np.ndarray:
    """With so many more bits, and a half added so that a shift rounds."""
    return (2 * numbers.astype(np.int32) + 1) << (bits - 1)


@functools.cache
def builtin_parameters(effort: str) -> JpegParameters:
    with np.load(BUILTIN / "common.npz") as common, np.load(BUILTIN / f"{effort}.npz") as own:
        return JpegParameters({**common, **own})
