"""Finding room for segments that were compressed afresh, so that every other byte stays at its offset."""

import bisect

import numpy as np


def place(offsets: np.ndarray, old_lengths: np.ndarray, lengths: np.ndarray, file_size: int) -> np.ndarray:
    """The new offset of each segment.

    Segments that followed each other still do, from the same start, and a run that ended the file may grow. What no
    longer fits its run takes the smallest free room that holds it, or goes to the end.
    """
    order = np.argsort(offsets)
    offsets, ends, lengths = offsets[order], (offsets + old_lengths)[order], lengths[order]
    is_first = np.append(True, offsets[1:] != ends[:-1])
    firsts, runs = np.flatnonzero(is_first), np.cumsum(is_first) - 1
    run_ends = ends[np.append(firsts[1:], len(ends)) - 1]
    before = np.cumsum(lengths) - lengths
    placed = before + (offsets - before)[firsts][runs]
    if run_ends[-1] == file_size:
        file_size = run_ends[-1] = placed[-1] + lengths[-1]
    fits = placed + lengths <= run_ends[runs]
    used_to = offsets[firsts] + np.add.reduceat(lengths * fits, firsts)
    free = sorted(zip((run_ends - used_to).tolist(), used_to.tolist(), strict=True))
    for segment in sorted(np.flatnonzero(~fits).tolist(), key=lambda segment: -lengths[segment]):
        length = int(lengths[segment])
        if (choice := bisect.bisect_left(free, (length, 0))) < len(free):
            room, placed[segment] = free.pop(choice)
            bisect.insort(free, (room - length, int(placed[segment]) + length))
        else:
            placed[segment], file_size = file_size, file_size + length
    return placed[np.argsort(order)]
