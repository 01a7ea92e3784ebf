"""An untrained model: networks solved from directional kernels, flat tables, blank shortlisters and filter."""

from typing import NamedTuple

import numpy as np

from pcacodec.coders.adaptive.filters.convolve import UNITS
from pcacodec.coders.adaptive.filters.restore import INPUTS
from pcacodec.coders.adaptive.model import layout
from pcacodec.coders.adaptive.model.networks import Bank, Networks, last_tokens
from pcacodec.coders.adaptive.search.analysis import HIDDEN, SCORES, TEXTURES, Shortlister
from pcacodec.learn.cosines import cosines
from pcacodec.learn.network import Dense
from pcacodec.training.adaptive.masks import kernel_covariance, solve_network
from tools.photo_model.restoring import Layers, stored_layer
from tools.photo_model.shortlisters import stored_shortlister
from tools.photo_model.tables import codes_of


class Size(NamedTuple):
    networks: int  # stored; each also serves transposed
    outputs: int
    rank: int
    features: int  # of the shortlister


def untrained_bank(sizes: dict[tuple[int, int], Size]) -> Bank:
    means = 2 ** (np.arange(layout.SCALES) / 4 - 4) / 2  # of an index, which counts two quanta
    ratios = (means / (1 + means))[:, None]
    indices = -np.diff(ratios**layout.INDEX_EDGES) + 1e-5
    return Bank(
        {shape: _untrained_networks(shape, size) for shape, size in sizes.items()},
        codes_of(np.ones((len(layout.SHAPES), layout.SPLIT_CONTEXTS, 4))),
        codes_of(np.ones((len(layout.SHAPES), layout.GUIDED_CONTEXTS, 2))),
        codes_of(np.broadcast_to(indices, (layout.QUANTIZERS, layout.BANDS, *indices.shape))),
        np.zeros((layout.EDGE_CLASSES, layout.EDGE_TAPS), np.int8),
    )


def _kernels(shape: tuple[int, int], count: int) -> list[tuple[float, float, float]]:
    """The angle, elongation and smoothness of each network's kernel: a few nearly round, the rest directional."""
    round_count = max(1, count // 4)
    is_square = shape[0] == shape[1]  # then transposes supply half of the directions
    kernels = [
        (
            0.0 if is_square else np.pi / 2 * (i & 1),
            (1.15, 1.6, 2.0, 2.5)[i % 4] * (1 + i // 4),
            (1, 1.5, 0.6, 1)[i % 4],
        )
        for i in range(round_count)
    ]
    directions = count - round_count
    places = (np.arange(directions) + 0.5) / 2 / directions - 0.25 if is_square else np.arange(directions) / directions
    return kernels + [(np.pi * place, 10.0, 1.1) for place in places]


def _untrained_networks(shape: tuple[int, int], size: Size) -> Networks:
    start = cosine_masks(shape, size.outputs)
    solved = [
        solve_network(kernel_covariance(shape, *kernel), shape, start, size.rank, None, sweeps=12)
        for kernel in _kernels(shape, size.networks)
    ]
    count, outputs, tokens = size.networks, size.outputs, last_tokens(size.outputs)
    stacked = {name: np.array([getattr(one, name) for one in solved]) for name in solved[0]._fields}
    reach = 2 + 0.16 * np.arange(outputs)[:, None]
    taps = np.broadcast_to(200 / reach * (1 - 1 / reach) ** np.arange(layout.TAPS), (count, outputs, layout.TAPS))
    ends = layout.LAST_EDGES[1 : tokens + 1, None]
    return Networks(
        **stacked | {"variances": stacked["variances"].astype(np.float16)},
        taps=taps.round().clip(1).astype(np.uint8),
        slopes=np.broadcast_to(np.array([[16], [64], [32]], np.uint16), (count, 3, outputs)).copy(),
        bases=(80 * np.sqrt(ends / np.arange(1, outputs + 1)).clip(1)).astype(np.uint16),
        lasts=codes_of(np.broadcast_to(1 / (2 + np.arange(tokens)), (count, layout.LAST_CONTEXTS, tokens))),
        choices=codes_of(np.ones((layout.NETWORK_CONTEXTS, count, 2))),
    )


def blank_shortlister(shape: tuple[int, int], features: int, rng: np.random.Generator) -> Shortlister:
    """One that scores by the choices' own bits alone."""
    inputs = layout.border_size(*shape) + shape[0] * shape[1]
    return stored_shortlister(
        np.zeros((inputs, features)),
        Dense.random(TEXTURES + features, HIDDEN, rng, 0.5),
        Dense.random(HIDDEN, SCORES, rng, 0),
    )


def untrained_layers(sides: tuple[int, ...], rng: np.random.Generator) -> Layers:
    layers = []
    for index, side in enumerate(sides):
        depth, gain = UNITS if index else INPUTS, 0.1 if index == len(sides) - 1 else 1.1
        weights = rng.normal(0, gain / np.sqrt(side * side * depth), (UNITS, side, side, depth))
        layers.append(stored_layer(weights, np.zeros(UNITS)))
    return layers


def cosine_masks(shape: tuple[int, int], count: int) -> np.ndarray:
    """The smoothest masks of the cosine transform: a start from which few sweeps are needed."""
    down, across = map(cosines, shape)
    order = np.argsort(np.hypot(*(np.indices(shape).T / shape).T), axis=None, kind="stable")[:count]
    masks = np.array([np.outer(down[i], across[j]).ravel() for i, j in zip(*np.divmod(order, shape[1]), strict=True)])
    return (masks / np.linalg.norm(masks, axis=1, keepdims=True)).astype(np.float32)
