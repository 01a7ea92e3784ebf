"""Chalmers's experiment: turn active sentences into passive ones without ever taking them apart.

A recursive auto-associator packs any three things, words or packed phrases, into the space of one. A second network
learns to turn an active sentence's code straight into its passive's. Run it as `python examples/chalmers.py [SEED]`.
"""

import itertools
import sys

import numpy as np

from pcacodec.learn.network import Dense, Network, Tanh, fit, squared_error

Tree = str | tuple["Tree", ...]
NOUNS, VERBS = ["john", "michael", "helen", "diane", "chris"], ["love", "hit", "betray", "kill", "hug"]
WIDTH = 13  # units are -1 or 1: a word turns on one of 6 for its kind and one of 5 for itself, and 2 are spare
KINDS = [NOUNS, VERBS, ["is"], ["by"]]
UNITS = 2 * np.eye(WIDTH, dtype=np.float32)
WORDS: dict[Tree, np.ndarray] = {
    word: UNITS[kind] + UNITS[6 + n] - 1 for kind, words in enumerate(KINDS) for n, word in enumerate(words)
}
WORDS["nil"] = np.full(WIDTH, -1, np.float32)
PAIRS = [((a, v, b), (b, ("is", v, "nil"), ("by", a, "nil"))) for a, v, b in itertools.product(NOUNS, VERBS, NOUNS)]


class Memory:
    """A ternary recursive auto-associator, trained on `sentences`."""

    def __init__(self, sentences: list[Tree], rng: np.random.Generator) -> None:
        self.encoder = Network(Dense.random(3 * WIDTH, WIDTH, rng), Tanh())
        self.decoder = Network(Dense.random(WIDTH, 3 * WIDTH, rng), Tanh())
        phrases = [part for sentence in sentences for part in sentence if isinstance(part, tuple)]
        trees = [*sentences, *phrases]
        # A phrase's code changes as the encoder learns, so the targets move: renew them every 20 steps.
        batches = (batch for _ in itertools.count() for batch in [(self.triples(trees),) * 2] * 20)
        fit(Network(self.encoder, self.decoder), batches, squared_error, steps=4000, rate=0.01)

    def triples(self, trees: list[Tree]) -> np.ndarray:
        """Each tree's three parts, side by side."""
        phrases: list[Tree] = sorted({part for tree in trees for part in tree if isinstance(part, tuple)})
        codes = {**WORDS, **dict(zip(phrases, self.encode(phrases), strict=True))} if phrases else WORDS
        return np.array([[codes[part] for part in tree] for tree in trees]).reshape(len(trees), -1)

    def encode(self, trees: list[Tree]) -> np.ndarray:
        return self.encoder.forward(self.triples(trees))

    def decode(self, code: np.ndarray, depth: int = 0) -> Tree:
        """A part that lies near a word is that word; any other is unpacked again."""
        distance, word = min((np.abs(code - vector).max(), word) for word, vector in WORDS.items())
        if depth == 2 or (depth == 1 and distance < 0.5):
            return word
        return tuple(self.decode(part, depth + 1) for part in self.decoder.forward(code).reshape(3, WIDTH))


def experiment(memory_sees_all: bool, seed: int) -> int:
    """How many of 50 novel sentences come out right in every word, after training on the other 75."""
    rng = np.random.default_rng(seed)
    pairs = [PAIRS[index] for index in rng.permutation(len(PAIRS))]
    memory = Memory([sentence for pair in (pairs if memory_sees_all else pairs[:75]) for sentence in pair], rng)
    actives, passives = (memory.encode(list(sentences)) for sentences in zip(*pairs, strict=True))
    transformer = Network(Dense.random(WIDTH, WIDTH, rng), Tanh(), Dense.random(WIDTH, WIDTH, rng), Tanh())
    fit(transformer, itertools.repeat((actives[:75], passives[:75])), squared_error, steps=4000, rate=0.02)
    outputs = transformer.forward(actives[75:])
    return sum(memory.decode(code) == passive for code, (_, passive) in zip(outputs, pairs[75:], strict=True))


if __name__ == "__main__":
    for sees_all, seen in ((True, "all 125 pairs"), (False, "only the 75 training pairs")):
        right = experiment(sees_all, seed=int(sys.argv[1]) if len(sys.argv) > 1 else 0)
        print(f"The auto-associator saw {seen}: {right} of 50 novel sentences right ({right / 50:.0%})")
