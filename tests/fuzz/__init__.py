"""Fuzzers for every parser that we wrote. Each has `seeds`, and `run_case`, which damages one and names the outcome.

Every case must give a result or a PcaCodecError. A crash, a hang, a warning, an index out of bounds or a runaway
allocation ends the run, and the case's number repeats it: --seed S --first N --cases 1.
"""

import collections
import faulthandler
import json
import logging
import os
import pickle
import random
import resource
import subprocess
import sys
import warnings

from pcacodec import PcaCodecError
from tests.fuzz import arrays, jpeg, kept, packs, sources

PARSERS = {"arrays": arrays, "jpeg": jpeg, "kept": kept, "packs": packs, "sources": sources}
SECONDS_A_CASE = 180  # the first to reach a kernel compiles it
MOST_MEMORY_KB = 1_500_000
_GO_BETWEEN = "import subprocess, sys; sys.exit(subprocess.call(sys.argv[1:]))"


def run(parser, seeds, seed, first, cases):
    warnings.simplefilter("ignore", UserWarning)
    warnings.simplefilter("error", RuntimeWarning)
    faulthandler.enable()
    logging.disable()  # tifffile has much to say of damaged files
    outcomes = collections.Counter()
    for case in range(first, first + cases):
        faulthandler.dump_traceback_later(SECONDS_A_CASE, exit=True)
        rng = random.Random(f"{seed} {case}")
        try:
            outcomes[PARSERS[parser].run_case(rng.choice(seeds), rng)] += 1
        except PcaCodecError as error:
            outcomes[type(error).__name__] += 1
        except Exception as error:
            error.add_note(f"in case {case} of seed {seed}")
            raise
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // (1024 if sys.platform == "darwin" else 1)
        assert peak < MOST_MEMORY_KB, f"case {case} of seed {seed} took {peak} kB"
    faulthandler.cancel_dump_traceback_later()
    print(json.dumps(outcomes))


def fuzz(parser, seed, first, cases):
    """Make the seeds here, and run the cases in a process with bounds checks, which compiles only what they reach."""
    environment = os.environ | {"NUMBA_BOUNDSCHECK": "1", "PYTHONPATH": os.pathsep.join(sys.path)}
    script = "import pickle, sys; from tests import fuzz; fuzz.run(*pickle.load(sys.stdin.buffer))"
    arguments = pickle.dumps((parser, PARSERS[parser].seeds(), seed, first, cases))
    # A process begins with its parent's peak of memory as its own, so a small one stands between.
    command = [sys.executable, "-c", _GO_BETWEEN, sys.executable, "-c", script]
    return json.loads(subprocess.check_output(command, input=arguments, env=environment))
