"""Make the small folders that the guides use, from the sample photos: photos/, experiment/ and dataset/."""

from pathlib import Path

import numpy as np
import tifffile
from PIL import Image

SAMPLES = Path(__file__).parent.parent / "sample_images" / "test"


def make_photos(folder: Path) -> None:
    """JPEGs as from a camera, a PNG and a note."""
    (folder / "2026").mkdir(parents=True)
    for name in ("astronaut", "chelsea"):
        Image.open(SAMPLES / f"{name}.png").save(folder / "2026" / f"{name}.jpg", quality=92)
    Image.open(SAMPLES / "astronaut.png").save(folder / "scan.png")
    (folder / "captions.txt").write_text("An astronaut and a cat.\n")


def make_experiment(folder: Path) -> None:
    """A 12-bit time-lapse with shot noise, its mask and a table."""
    folder.mkdir()
    scene = np.asarray(Image.open(SAMPLES / "camera.png"))
    frames = np.stack([scene[100 + t : 356 + t, 150:406] for t in range(12)])
    counts = np.random.default_rng(0).poisson(100 + 8.0 * frames).astype(np.uint16)
    tifffile.imwrite(folder / "movie.tif", counts, imagej=True, metadata={"axes": "TYX", "finterval": 0.5})
    tifffile.imwrite(folder / "mask.tif", (frames[0] > 100).astype(np.uint8))
    (folder / "conditions.csv").write_text("file,celsius\nmovie.tif,37\n")


def make_dataset(folder: Path) -> None:
    """Two classes of 100 thumbnails, a folder each."""
    for name in ("astronaut", "chelsea"):
        (folder / name).mkdir(parents=True)
        photo = Image.open(SAMPLES / f"{name}.png")
        for number, (row, column) in enumerate(np.ndindex(10, 10)):
            x, y = 28 * column, 28 * row
            photo.crop((x, y, x + 32, y + 32)).save(folder / name / f"{number:03}.png")


if __name__ == "__main__":
    for name, make in {"photos": make_photos, "experiment": make_experiment, "dataset": make_dataset}.items():
        if not Path(name).exists():
            make(Path(name))
