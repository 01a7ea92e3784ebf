"""Running a script in a fresh interpreter, for settings that numba reads only once."""

import os
import subprocess
import sys


def run_python(script, *arguments, **environment):
    """What the script prints."""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)} | environment
    return subprocess.check_output([sys.executable, "-c", script, *arguments], env=environment, text=True)
