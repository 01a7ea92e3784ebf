"""The programs that made the package's built-in weights and constants. Run each as python -m tools.NAME."""

import argparse
from collections.abc import Callable
from pathlib import Path

import numpy as np


def new_file(name: str) -> Path:
    """An argument that names an output. Files decode only with the weights that made them, so none are replaced."""
    if (path := Path(name)).exists():
        raise argparse.ArgumentTypeError(f"{name} exists, and files may depend on it: choose another name")
    if not path.parent.is_dir():
        raise argparse.ArgumentTypeError(f"there is no folder {path.parent}")
    return path


def write_weights(
    parser: argparse.ArgumentParser, train: Callable[[argparse.Namespace], dict[str, np.ndarray]]
) -> None:
    """Run a trainer as a command, to which this adds the output."""
    parser.add_argument("-o", "--output", type=new_file, required=True, help="a .npz file")
    args = parser.parse_args()
    trained = train(args)
    with args.output.open("xb") as file:
        np.savez_compressed(file, allow_pickle=False, **trained)
