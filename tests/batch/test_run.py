import os
import signal
import sys

import numpy as np
import pytest
import tifffile

from pcacodec.batch.decoding import Verifier
from pcacodec.batch.encoding import Encoder
from pcacodec.batch.running import processes
from pcacodec.batch.running.attempt import SHARED_BYTES, Product, Room, attempt
from pcacodec.batch.running.run import run
from pcacodec.batch.tasks import Target, Task

TASKS = [Task(source=None, size=number) for number in range(200)]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_dead_worker_fails_only_the_files_that_kill_it():
    def operation(task, room):
        if task.size in (7, 8, 199):
            os.kill(os.getpid(), signal.SIGKILL)
        return Product(task.size)

    chunks = [slice(start, start + 5) for start in range(0, len(TASKS), 5)]
    outcomes = list(processes.in_order(operation, TASKS, chunks, 3, Room(1, 3)))
    assert [outcome.result for outcome in outcomes] == [None if n in (7, 8, 199) else n for n in range(200)]
    assert "was killed" in outcomes[7].error


def test_a_large_task_runs_alone_with_every_thread_and_keeps_its_place():
    def operation(task, room):
        room.claim(SHARED_BYTES * (task.size == 5))
        return Product(room)

    rooms = [outcome.result for _, outcome in run(operation, TASKS[:9], 3)]
    assert rooms == [Room(3, 1) if number == 5 else Room(1, 3) for number in range(9)]


def test_a_small_file_is_large_if_its_samples_are(tmp_path):
    tifffile.imwrite(source := tmp_path / "mask.tif", np.zeros((6000, 6000), np.uint8), compression="zlib")
    encoding = Encoder({"effort": "fast"}), [Task(source, targets=(Target(tmp_path / "mask.pca"),))]
    assert source.stat().st_size < 100_000 and attempt(*encoding, Room(1, 8))[0].needs_room
    assert attempt(*encoding, Room(1))[0].error is None
    assert attempt(Verifier(), [Task(tmp_path / "mask.pca")], Room(1, 8))[0].needs_room
