"""Parsing once what the files of a collection all begin with. For a thumbnail, parsing costs more than decoding."""

import functools
from collections.abc import Callable, Hashable
from typing import TypeVar

from pcacodec.format.fields import Data

Bytes = TypeVar("Bytes", bound=Data)
Context = TypeVar("Context", bound=Hashable)
Parsed = TypeVar("Parsed")
Parser = Callable[[Bytes, Context], tuple[Parsed, int]]  # gives what the bytes begin with, and its length

_MOST_BYTES, _MOST_BEGINNINGS, _MOST_LENGTHS = 24, 256, 4


def remembered(parse: Parser[Bytes, Context, Parsed]) -> Parser[Bytes, Context, Parsed]:
    """For a parser that depends only on its context and the bytes that it takes. Callers share what it gives."""
    known: dict[tuple[bytes, Context], tuple[Parsed, int]] = {}
    lengths: list[int] = []  # of the latest beginnings

    @functools.wraps(parse)
    def recall(data: Bytes, context: Context) -> tuple[Parsed, int]:
        nonlocal lengths
        for length in lengths:
            if found := known.get((data[:length], context)):
                return found
        _, length = found = parse(data, context)
        if length <= _MOST_BYTES:
            if len(known) >= _MOST_BEGINNINGS:
                known.clear()
            known[data[:length], context] = found
            if length not in lengths:
                lengths = [length, *lengths][:_MOST_LENGTHS]
        return found

    return recall
