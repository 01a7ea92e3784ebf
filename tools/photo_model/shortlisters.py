"""Fits each shape's shortlister to the costs that the search logged."""

import numpy as np

from pcacodec.coders.adaptive.model import layout
from pcacodec.coders.adaptive.model.layout import MAX_NETWORKS
from pcacodec.coders.adaptive.search.analysis import (
    NEVER,
    TEXTURES,
    TRANSPOSED_SPLITS,
    TRANSPOSED_TEXTURES,
    UNIT,
    Shortlister,
)
from pcacodec.coders.adaptive.search.effort import BIT_COST
from pcacodec.coders.adaptive.search.shortlist import SCORE_PER_BIT
from pcacodec.learn.network import Dense, Network, NetworkLayer, Relu, cross_entropy, fit, softmax
from pcacodec.learn.sanger import learn_masks
from tools.photo_model.search_log import COSTS, PRIOR_BITS, SAMPLE_INPUTS, TEXTURE_INPUTS

_COMPONENTS = 112  # of [border, block], on which the features are trained
_CENTRE = 1.5  # taken from the hidden layer's inputs while training, which speeds it
_SOFTNESS = 2.0 * BIT_COST  # a choice that costs this much more is wanted e times less
_BATCH = 256


def transposed_entries(entries: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """The entries that the transposed blocks would have given."""
    choices = np.r_[np.arange(MAX_NETWORKS) ^ (shape[0] == shape[1]), TRANSPOSED_SPLITS]
    order = [np.arange(COSTS), COSTS + choices, PRIOR_BITS + choices, TEXTURE_INPUTS + TRANSPOSED_TEXTURES]
    return entries[:, np.concatenate([*order, SAMPLE_INPUTS + layout.transposition(*shape)])[: entries.shape[1]]]


class _Features(NetworkLayer):
    """Passes the textures through, and turns the rest into the rough logarithms of linear features' sizes."""

    def __init__(self, weights: np.ndarray) -> None:
        self.linear = Dense(weights)
        self.parameters = self.linear.parameters

    def forward(self, inputs: np.ndarray) -> np.ndarray:
        self._sums = inputs[:, TEXTURES:] @ self.linear.weights
        self._inputs, self._sizes = inputs[:, TEXTURES:], 1 + abs(self._sums)
        logarithms = (self._sizes.view(np.int32) - (127 << 23)).astype(np.float32) / 2**23
        return np.hstack([inputs[:, :TEXTURES], logarithms]) - _CENTRE

    def backward(self, gradient: np.ndarray) -> np.ndarray:
        self.gradients = [self._inputs.T @ (gradient[:, TEXTURES:] / np.copysign(self._sizes * 0.693, self._sums))]
        return gradient


def fit_shortlister(
    old: Shortlister, entries: np.ndarray, steps: int, rate: float, rng: np.random.Generator
) -> Shortlister:
    """Train on from `old`. New features are mixed from its features and from partly whitened principal components."""
    count = len(old.features)
    basis, mixture = old.features.T * old.feature_scales, np.eye(count)
    inputs = entries[:, TEXTURE_INPUTS:SAMPLE_INPUTS]
    if count:
        components = _whitened_components(entries[:, SAMPLE_INPUTS:], rng)
        fresh = rng.normal(0, 0 if basis.any() else 0.3, (components.shape[1], count))
        basis, mixture = np.hstack([basis, components]), np.vstack([mixture, fresh])
        inputs = np.hstack([inputs, entries[:, SAMPLE_INPUTS:] @ basis])
    hidden = Dense(old.hidden.T * old.hidden_scales[0] * UNIT, old.hidden_scales[1])
    hidden.parameters[1][:] += _CENTRE * hidden.weights.sum(0)
    features, scores = _Features(mixture), Dense(old.scores.T * old.score_scales[0] * UNIT, old.score_scales[1])
    targets = _targets(entries)
    batches = ((inputs[rows], targets[rows]) for rows in rng.integers(len(inputs), size=(steps, _BATCH)))
    fit(Network(features, hidden, Relu(), scores), batches, _loss, steps=steps, rate=rate)
    return stored_shortlister(basis @ features.linear.weights, hidden, scores)


def _whitened_components(samples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    samples = samples[rng.integers(len(samples), size=6000)]
    samples = samples / np.sqrt(np.square(samples).mean(1, keepdims=True) + 0.05)
    masks, variances = learn_masks(samples.T @ samples / len(samples), min(_COMPONENTS, samples.shape[1]), sweeps=5)
    return masks.T * (variances + 0.02).astype(np.float32) ** -0.3


def _targets(entries: np.ndarray) -> np.ndarray:
    """(entries, 2, SCORES): how much each choice is wanted, and what the search adds to its score."""
    costs, bits = entries[:, COSTS:PRIOR_BITS].clip(max=1e9), entries[:, PRIOR_BITS:TEXTURE_INPUTS]
    networks, splits = (part / _SOFTNESS for part in np.hsplit(costs, [MAX_NETWORKS]))
    regrets = splits - splits.min(1, keepdims=True)
    # Networks matter where a leaf is in the running, and splits where the runner-up is far behind.
    leaf_weight = (0.15 + np.exp(-regrets[:, :1] / 6)) * (bits[:, :MAX_NETWORKS].min(1, keepdims=True) < NEVER)
    split_weight = np.sqrt(1 + np.sort(regrets)[:, 1:2].clip(max=30)) / 2 * (splits.min(1, keepdims=True) < 1e8)
    wanted = np.hstack([softmax(-networks) * leaf_weight, softmax(-splits) * split_weight])
    return np.stack([np.where(wanted > 1e-6, wanted, 0), -SCORE_PER_BIT * bits.clip(max=40)], 1).astype(np.float32)


def _loss(outputs: np.ndarray, targets: np.ndarray) -> tuple[float, np.ndarray]:
    logits = (outputs + targets[:, 1]).clip(-35, 35)  # so that no probability is a slow denormal number
    parts = [
        cross_entropy(logits[:, part], targets[:, 0, part]) for part in (np.s_[:MAX_NETWORKS], np.s_[MAX_NETWORKS:])
    ]
    return parts[0][0] + parts[1][0], np.hstack([parts[0][1], parts[1][1]])


def stored_shortlister(features: np.ndarray, hidden: Dense, scores: Dense) -> Shortlister:
    hidden_weights, hidden_scales = _in_8_bits(hidden.weights)
    score_weights, score_scales = _in_8_bits(scores.weights)
    biases = hidden.parameters[1] - _CENTRE * hidden_scales * hidden_weights.sum(1)
    return Shortlister(
        *_in_8_bits(features),
        hidden_weights,
        np.array([hidden_scales / UNIT, biases], np.float32),
        score_weights,
        np.array([score_scales / UNIT, scores.parameters[1]], np.float32),
    )


def _in_8_bits(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(inputs, outputs) weights as (outputs, inputs) int8, and each output's scale."""
    scales = (abs(weights).max(0) / 127 + 1e-12).astype(np.float32)
    return np.ascontiguousarray((weights / scales).round().T, np.int8), scales
