import signal
import subprocess
import sys

import pytest

from tests.command_line import ENVIRONMENT

# As deaf as a main thread in a long kernel, or in a callback that drops the exception.
PROGRAM = """
import contextlib, sys, time
import pcacodec.training.trainer
from pcacodec.atomic import write_atomically
from pcacodec.cli import main

def deaf(file):
    print("busy", flush=True)
    while True:
        with contextlib.suppress(KeyboardInterrupt):
            time.sleep(1)

pcacodec.training.trainer.run_training = lambda *arguments: write_atomically("model.pcam", deaf, False)
main()
"""


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_ends_a_command_that_does_not_listen(tmp_path, ending):
    options = {"cwd": tmp_path, "env": ENVIRONMENT, "preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with subprocess.Popen([sys.executable, "-c", PROGRAM, "train", __file__], stdout=subprocess.PIPE, **options) as run:
        try:
            assert run.stdout.readline() == b"busy\n"
            run.send_signal(ending)
            assert run.wait(60) == 128 + ending
        finally:
            run.kill()
    assert not list(tmp_path.iterdir())
