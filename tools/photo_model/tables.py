"""From counts of tokens to a bank's tables, leaning on an earlier bank's where counts are few."""

import functools

import numpy as np

from pcacodec.coders.adaptive.model import layout
from pcacodec.coders.adaptive.model.bank import table_view, tables
from pcacodec.coders.adaptive.model.networks import Bank, weights_of

_WEIGHTS = weights_of(np.arange(256, dtype=np.uint8))
_BETWEEN = np.sqrt(_WEIGHTS[1:].astype(float) * _WEIGHTS[:-1])
_MARGIN_TRUST = 4.0


def codes_of(odds: np.ndarray) -> np.ndarray:
    """The codes whose weights come nearest to these odds, row by row."""
    return np.searchsorted(_BETWEEN, odds * (_WEIGHTS[-1] / odds.max(-1, keepdims=True))).astype(np.uint8)


def _blend(
    counts: np.ndarray, weights: np.ndarray, contexts: tuple[int, ...], *pooled: tuple[int, ...], trust: float
) -> np.ndarray:
    """Scale the earlier weights to match the counts summed over each group of context axes, then add the counts."""
    seen, prior = counts.reshape(*contexts, -1), weights.reshape(*contexts, -1) + 1e-9
    for axes in pooled:
        expected = prior * (seen.sum(-1, keepdims=True) / prior.sum(-1, keepdims=True))
        prior *= (seen.sum(axes, keepdims=True) + _MARGIN_TRUST) / (expected.sum(axes, keepdims=True) + _MARGIN_TRUST)
    return codes_of(seen + prior * (trust / prior.sum(-1, keepdims=True))).reshape(counts.shape)


def recount(bank: Bank, earlier: Bank, counts: np.ndarray, trust: float) -> Bank:
    """The bank with new tables. `counts` is laid out like its rows, and an earlier row counts for `trust` symbols."""
    blend = functools.partial(_blend, trust=trust)
    pairs = (
        (table_view(counts, offset, length, weights)[..., : weights.shape[-1]], weights)
        for offset, length, weights in tables(earlier)
    )
    shapes, families = len(layout.SHAPES), (layout.FAMILIES, layout.FAMILIES)
    indices = blend(*next(pairs), earlier.indices.shape[:-1], (1, 2), (1,))
    splits = blend(*next(pairs), (shapes, *layout.SPLIT_CLASSES), (1, 2, 3), (2, 3), (1, 3), (1, 2))
    guided = blend(*next(pairs), earlier.guided.shape[:-1], (0,))
    networks = {}
    for shape, old in bank.networks.items():
        sides = [blend(*next(pairs), families, (0, 1), (0,), (1,)) for _ in {shape, shape[::-1]}]
        lasts = blend(*next(pairs), (len(old.lasts), *layout.LAST_CLASSES), (0, 1, 2), (0, 2), (0,), (1, 2), (2,))
        networks[shape] = old._replace(choices=np.stack(sides, -1).reshape(old.choices.shape), lasts=lasts)
    return bank._replace(networks=networks, indices=indices, splits=splits, guided=guided)


def flattened(bank: Bank, sharpness: float) -> Bank:
    """The bank with the odds of its splits and networks raised to a power below 1."""

    def soften(codes: np.ndarray) -> np.ndarray:
        return (255 - (255 - codes) * sharpness).round().astype(np.uint8)

    networks = {shape: old._replace(choices=soften(old.choices)) for shape, old in bank.networks.items()}
    return bank._replace(networks=networks, splits=soften(bank.splits))
