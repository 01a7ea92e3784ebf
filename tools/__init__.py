"""The programs that made the package's built-in weights and constants. Run each as python -m tools.NAME."""

import argparse
from pathlib import Path


def new_file(name: str) -> Path:
    """An argument that names an output. Files decode only with the weights that made them, so none are replaced."""
    if (path := Path(name)).exists():
        raise argparse.ArgumentTypeError(f"{name} exists, and files may depend on it: choose another name")
    if not path.parent.is_dir():
        raise argparse.ArgumentTypeError(f"there is no folder {path.parent}")
    return path
