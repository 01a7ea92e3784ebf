import subprocess
import sys

import pytest

import pcacodec
from tests.command_line import ENVIRONMENT, noise

PROGRAM = """
import os, signal, sys, threading, time
import numpy as np
import pcacodec

image = np.random.default_rng(0).integers(0, 256, (40, 40, 3), np.uint8)
work = lambda: pcacodec.decode(pcacodec.encode(image, lossless=True))
first = threading.Thread(target=work)
first.start()
while sys.argv[1] not in sys.modules and first.is_alive():
    time.sleep(0.0005)
if not (child := os.fork()):
    signal.alarm(120)
    os._exit(0 if np.array_equal(work(), image) else 1)
sys.exit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
"""


@pytest.mark.parametrize("loading", ["pcacodec.encoding", "numba", "numba.core.runtime.nrtdynmod", "threadpoolctl"])
def test_a_child_forked_during_another_threads_first_call_works(loading):
    pcacodec.decode(pcacodec.encode(noise(40, 40, 3), lossless=True))  # compiles
    subprocess.run([sys.executable, "-c", PROGRAM, loading], env=ENVIRONMENT, check=True, timeout=180)
