"""What each tool of the adaptive coder is worth: the change in bytes, at equal PSNR, when the model loses it.

Nothing is retrained to make up for the loss, so the figures for shapes, networks and the guide are upper bounds.
"""

import argparse
from collections.abc import Callable
from pathlib import Path

import numpy as np
from inputs import SAMPLES, load

from pcacodec.coders.adaptive.model.layout import STORED_SHAPES
from pcacodec.compare.setup import Setup
from pcacodec.compare.sweep import our_curve
from pcacodec.encoding.options import EFFORTS
from pcacodec.image.curves import bd_rate
from pcacodec.model import Model, builtin_model

Change = Callable[[str, np.ndarray], np.ndarray | None]  # of one array; None removes it

STEPS = [60.0, 30.0, 16.0, 9.0]


def without_shapes(is_removed: Callable[[int, int], bool]) -> Change:
    names = tuple(f".{height}x{width}.masks" for height, width in STORED_SHAPES if is_removed(height, width))
    return lambda name, array: None if name.endswith(names) else array


def only_the_commonest_network(name: str, array: np.ndarray) -> np.ndarray:
    if not name.endswith(".choices"):
        return array
    is_commonest = np.arange(array.shape[1]) == array.mean((0, 2)).argmax()
    return np.broadcast_to(255 * is_commonest[:, None], array.shape).astype(np.uint8)


def never_guided(name: str, array: np.ndarray) -> np.ndarray:
    return np.broadcast_to(np.array([255, 0], np.uint8), array.shape) if name.endswith(".guided") else array


def unfiltered(name: str, array: np.ndarray) -> np.ndarray | None:
    return None if ".restore." in name else 0 * array if name.endswith(".ramps") else array


CHANGES: dict[str, Change] = {
    "one network for each shape, and its transpose": only_the_commonest_network,
    "square blocks only": without_shapes(lambda height, width: height != width),
    "no blocks longer than 16": without_shapes(lambda height, width: width > 16),
    "no 64 x 64 blocks": without_shapes(lambda height, width: width == 64),
    "no guide from the first plane": never_guided,
    "no restoring filter": lambda name, array: None if ".restore." in name else array,
    "neither restoring nor edge filter": unfiltered,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("paths", nargs="*", type=Path, default=[SAMPLES / "test"], help="8-bit photos or folders")
    parser.add_argument("--effort", choices=EFFORTS, default="best")
    parser.add_argument("--limit", type=int, metavar="N", help="use only the first N images")
    args = parser.parse_args()
    pictures, setup = load(args.paths, limit=args.limit), Setup({}, effort=args.effort)
    whole = [our_curve(picture, builtin_model(), setup, STEPS) for picture in pictures]
    for label, change in CHANGES.items():
        arrays = {name: change(name, array) for name, array in builtin_model().arrays.items()}
        model = Model("adaptive", {name: array for name, array in arrays.items() if array is not None})
        curves = [our_curve(picture, model, setup, STEPS) for picture in pictures]
        print(f"{label}: {bd_rate(curves, whole)[0] or 0:+.1f}%", flush=True)


if __name__ == "__main__":
    main()
