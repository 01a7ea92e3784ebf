"""Use from the workers of a data loader."""

import functools
import multiprocessing
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import pcacodec

PHOTO = np.asarray(Image.open(Path(__file__).parents[2] / "sample_images/test/astronaut.png"))
WIDE = np.tile(PHOTO[100:132], (1, 5, 1))  # several tiles, so that the codec starts threads of its own


def round_trip(options):
    data = pcacodec.encode(WIDE, threads=2, **options)
    return data, pcacodec.decode(data, threads=2, model=options.get("model")).tobytes()


@functools.cache
def jobs_and_results():
    jobs = [{"quality": 60}, {"lossless": True}, {"model": pcacodec.train([PHOTO], coder="classic")}]
    return jobs, list(map(round_trip, jobs))


def test_threads():
    jobs, expected = jobs_and_results()
    assert pcacodec.info(expected[0][0])["tiles"] > 1
    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(round_trip, jobs * 6)) == expected * 6


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("method", sorted({"fork", "spawn"} & {*multiprocessing.get_all_start_methods()}))
def test_workers_after_use_in_the_parent(method):
    jobs, expected = jobs_and_results()
    with multiprocessing.get_context(method).Pool(2) as pool:
        assert pool.map_async(round_trip, jobs * 2).get(timeout=300) == expected * 2
