"""The coders. Each is imported when a tile first needs it, as most of them bring numba."""

import enum


class Coder(enum.IntEnum):
    """The coders of tiles, by their numbers in a file."""

    ADAPTIVE = 0
    EXACT = 1
    DICTIONARY = 2
    CLASSIC = 3
    WIDE = 4
    DRAWN = 5

    def __str__(self) -> str:
        return self.name.lower()
