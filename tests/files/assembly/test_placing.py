import numpy as np
import pytest

from pcacodec.files.assembly.placing import place


@pytest.mark.parametrize(
    ("spans", "lengths", "expected"),
    [
        ([(10, 20), (30, 20)], [25, 10], [10, 35]),  # a run shares its room
        ([(80, 20), (60, 20)], [50, 40], [100, 60]),  # the file's last run grows, in the file's order
        ([(10, 20), (30, 20)], [25, 20], [10, 100]),
        ([(10, 10), (30, 20), (60, 30)], [11, 21, 31], [30, 60, 100]),  # each takes the room of a larger one
    ],
)
def test_segments_keep_their_run_or_take_the_smallest_room(spans, lengths, expected):
    assert place(*np.array(spans).T, np.array(lengths), 100).tolist() == expected


@pytest.mark.parametrize("seed", range(20))
def test_segments_never_overlap_each_other_or_what_stays(seed):
    random = np.random.default_rng(seed)
    old, gaps, lengths = random.integers(1, 40, 30), random.integers(0, 2, 30) * 5, random.integers(1, 40, 30)
    offsets = np.cumsum(old + gaps) - old
    size, order = offsets[-1] + old[-1] + seed % 2, random.permutation(30)
    taken = (np.arange(size + lengths.sum()) < size).astype(int)
    for offset, length in zip(offsets, old, strict=True):
        taken[offset : offset + length] = 0
    for offset, length in zip(place(offsets[order], old[order], lengths, size), lengths, strict=True):
        taken[offset : offset + length] += 1
    assert taken.max() == 1
