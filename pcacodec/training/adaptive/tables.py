"""From counts of tokens to changes of a bank's tables: first what many rows share, and then single entries."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pcacodec.coders.adaptive.model.bank import table_view, tables
from pcacodec.coders.adaptive.model.networks import Bank, weights_of
from pcacodec.model.changes import Term

_OCTAVE = 16  # in codes
_STEP = 6  # in codes: odds that are rounded to it cost about 0.004 bit a token
_HEADROOM = 32  # every row's likeliest token starts at the highest code, and could not otherwise rise
_ENTRY_BITS, _TERM_BITS = 11, 200  # what storing them takes
_PRIOR_TOKENS = 0.7
_PASSES = 3


class TokenTable(NamedTuple):
    name: str  # within its bank
    codes: np.ndarray
    counts: np.ndarray
    possible: np.ndarray
    token_axes: tuple[int, ...]
    pooled: tuple[tuple[int, ...], ...]  # for each term but the last, the axes along which it is repeated
    headroom: int = _HEADROOM


def counted_tables(bank: Bank, counts: np.ndarray) -> Iterator[TokenTable]:
    """`counts` is laid out like the bank's rows."""
    pairs = (
        (table_view(counts, offset, length, weights)[..., : weights.shape[-1]], weights > 0)
        for offset, length, weights in tables(bank)
    )
    yield TokenTable("indices", bank.indices, *next(pairs), (3,), ((1,),), 0)  # its rare tokens must stay very cheap
    yield TokenTable("splits", bank.splits, *next(pairs), (2,), ((1,),))
    yield TokenTable("guided", bank.guided, *next(pairs), (2,), ((0,),))
    for (height, width), networks in bank.networks.items():
        sides = np.stack([next(pairs)[0] for _ in {height, width}], -1).reshape(networks.choices.shape)
        token_axes = (1, 2) if height == width else (1,)
        yield TokenTable(f"{height}x{width}.choices", networks.choices, sides, np.array(True), token_axes, ((0,),))
        yield TokenTable(f"{height}x{width}.lasts", networks.lasts, *next(pairs), (2,), ((0, 1), (0,), (1,)))


def table_terms(table: TokenTable, worth: float) -> tuple[Term, ...]:
    """The terms that save more bits than they take, if each token that was counted stands for `worth` tokens."""
    terms, sums = [], table.codes.astype(np.int64) - table.headroom
    for axes in (*table.pooled, ()):
        seen = table.counts.sum(axes, keepdims=True)
        before = expected = _expected(table, sums).sum(axes, keepdims=True)
        moves = np.zeros(seen.shape)
        for _ in range(_PASSES):
            moves += _OCTAVE * np.log2((seen + _PRIOR_TOKENS) / (expected + _PRIOR_TOKENS))
            moves *= worth * _saved_bits(seen, before) > _ENTRY_BITS
            expected = _expected(table, sums + moves.round().astype(np.int64)).sum(axes, keepdims=True)
        values = (moves / _STEP).round().astype(np.int64)
        saved = _bits(table, sums) - _bits(table, sums + _STEP * values)
        if worth * saved > _TERM_BITS + _ENTRY_BITS * np.count_nonzero(values):
            terms.append(Term(_STEP, values))
            sums += _STEP * values
    lowering = [Term(table.headroom, np.full([1] * sums.ndim, -1))] if terms and table.headroom else []
    return (*lowering, *terms)


def _chances(table: TokenTable, sums: np.ndarray) -> np.ndarray:
    weights = weights_of(sums.clip(0, 255)) * table.possible
    return weights / np.maximum(weights.sum(table.token_axes, keepdims=True), 1)


def _expected(table: TokenTable, sums: np.ndarray) -> np.ndarray:
    return table.counts.sum(table.token_axes, keepdims=True) * _chances(table, sums)


def _bits(table: TokenTable, sums: np.ndarray) -> float:
    seen = table.counts > 0
    return float(-table.counts[seen] @ np.log2(_chances(table, sums)[seen]))


def _saved_bits(seen: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """By expecting each token as often as it was seen."""
    return (seen * np.log((seen + _PRIOR_TOKENS) / (expected + _PRIOR_TOKENS)) - seen + expected) / np.log(2)
