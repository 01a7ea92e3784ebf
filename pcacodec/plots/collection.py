"""A collection's principal components: its images as points on the first two, or the components as images."""

import math
import os
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from PIL import Image

from pcacodec.errors import PcaCodecError
from pcacodec.files import Picture
from pcacodec.image.raster import Raster
from pcacodec.learn import SVD, Sanger
from pcacodec.plots import slide
from pcacodec.plots.panels import as_rgb, contact_sheet, displayable

MAP_SIZE = 16, 16
_EIGENIMAGES, _EIGENIMAGE_SAMPLES = 7, 3 * 128 * 128  # with the mean, two rows of four
_SAMPLES_AT_ONCE = 1 << 22
_MOST_NAMED = 8  # outliers, in the picture
_OUTLYING = 3.5  # robust standard deviations
_MOST_BANDS, _LONGEST_NAME, _FEW_POINTS = 16, 40, 12


class Point(NamedTuple):
    name: str
    group: str
    thumbnail: np.ndarray


def eigenimage_size(raster: Raster) -> tuple[int, int]:
    """Its pages' height and width, shrunk if they are large."""
    _, height, width, channels = raster.shape
    scale = min(1, math.sqrt(_EIGENIMAGE_SAMPLES / (height * width * min(channels, _MOST_BANDS))))
    return math.ceil(height * scale), math.ceil(width * scale)


def thumbnail(blank: Picture, raster: Raster, page: int, size: tuple[int, int]) -> np.ndarray:
    """A page as float32 of this size, without alpha, and with neighbouring bands averaged if there are very many.

    `blank` says what the raster's samples mean. They are read a band of rows at a time.
    """
    _, height, width, channels = raster.shape
    step = max(1, _SAMPLES_AT_ONCE // (width * channels))
    bands = (raster[page : page + 1, top : min(top + step, height), 0:width][0] for top in range(0, height, step))
    narrow = np.concatenate([_narrowed(blank, band, size[1]) for band in bands], axis=2)
    values, weights = (np.stack([_boxed(plane, *size) for plane in planes], axis=2) for planes in narrow)
    means = values.sum(axis=(0, 1)) / np.maximum(weights.sum(axis=(0, 1)), np.finfo(np.float32).tiny)
    return values + (1 - weights) * means  # missing samples take the mean of the others


def _narrowed(blank: Picture, samples: np.ndarray, width: int) -> np.ndarray:
    """(2, planes, rows, width): along each row, the means of the valid samples and their shares of all."""
    if blank.palette is not None:
        samples = blank.palette[:, :3].take(samples[..., 0], 0, mode="clip")
    elif blank.alpha:
        samples = samples[..., :-1]
    planes = []
    for bands in np.array_split(samples, min(samples.shape[2], _MOST_BANDS), axis=2):
        plane = bands.mean(axis=2, dtype=np.float32) * np.float32(255 if samples.dtype == bool else 1)
        valid = np.isfinite(plane)
        if blank.nodata is not None:
            valid &= np.all(bands != blank.nodata, axis=2)
        plane[~valid] = 0
        planes.append([_boxed(plane, len(plane), width), _boxed(valid.astype(np.float32), len(plane), width)])
    return np.array(planes).swapaxes(0, 1)


def _boxed(plane: np.ndarray, height: int, width: int) -> np.ndarray:
    return np.asarray(Image.fromarray(plane).resize((width, height), Image.Resampling.BOX))


def _stacked(points: Sequence[Point]) -> np.ndarray:
    """Mixed channel counts are made grey."""
    if len(points) < 2:
        raise PcaCodecError("a map needs at least two images")
    alike = len({point.thumbnail.shape for point in points}) == 1
    return np.array([point.thumbnail if alike else point.thumbnail.mean(axis=2, keepdims=True) for point in points])


def draw_eigenimages(
    points: Sequence[Point], path: str | os.PathLike[str], *, standardize: bool = False, replace: bool = False
) -> None:
    """Save a picture of the mean image and the first components."""
    images = _stacked(points)
    count = min(_EIGENIMAGES, len(images) - 1, images[0].size)
    learner = SVD(count, standardize=standardize).fit(images.reshape(len(images), -1))
    mean = as_rgb(learner.mean_.reshape(images.shape[1:]))
    shown = [(mean - mean.min()) / (np.ptp(mean) or 1)]
    shown += [displayable(mask.reshape(images.shape[1:])) for mask in learner.components_]
    captions = [f"{n}: {share:.1%} of the variance" for n, share in enumerate(learner.explained_variance_ratio_, 1)]
    with slide(path, f"The mean of {len(points):,} images, and their first eigenimages", replace) as figure:
        rows = [shown[at : at + 4] for at in range(0, len(shown), 4)]
        contact_sheet(figure.subplots(), rows, captions=["the mean", *captions])


def draw_map(
    points: Sequence[Point], path: str | os.PathLike[str], *, standardize: bool = False, replace: bool = False
) -> list[str]:
    """Save the picture, and return every outlier's name, the farthest first."""
    images = _stacked(points)
    rows = images.reshape(len(images), -1)
    network = Sanger(2, standardize=standardize).fit(rows)
    places = network.transform(rows)
    misses = np.linalg.norm((rows - network.inverse_transform(places)) / network.scale_, axis=1)
    outliers = _outliers(places, misses)
    with slide(path, f"{len(points):,} images on their first two principal components", replace) as figure:
        panels = figure.subplot_mosaic("AB;AC", width_ratios=[3.6, 1], height_ratios=[1, 3.2])
        _scatter(panels["A"], panels["C"], places, [point.group for point in points])
        _ring(panels["A"], places[outliers])
        named = list(range(len(points))) if len(points) <= _FEW_POINTS else outliers[:_MOST_NAMED].tolist()
        _name(panels["A"], places[named], [points[index].name for index in named])
        first, second = (f"{share:.0%} of the variance" for share in network.explained_variance_ratio_)
        panels["A"].set(xlabel=f"component 1 ({first})", ylabel=f"component 2 ({second})")
        masks = [displayable(mask.reshape(images.shape[1:])) for mask in network.components_]
        contact_sheet(panels["B"], [masks], column_names=["component 1", "component 2"])
    return [points[index].name for index in outliers]


def _outliers(places: np.ndarray, misses: np.ndarray) -> np.ndarray:
    """The images that lie far out along either component, or far off their plane."""
    measures = np.column_stack([places, misses])
    offsets = measures - np.median(measures, axis=0)
    offsets[:, 2] = np.maximum(offsets[:, 2], 0)
    # 80% of a normal distribution lies within 1.28 deviations. By the median, a second cluster would be outliers.
    spreads = np.quantile(np.abs(measures - np.median(measures, axis=0)), 0.8, axis=0, method="lower") / 1.28
    distances = np.linalg.norm(offsets / np.maximum(spreads, 1e-4 * np.abs(measures).max() or 1), axis=1)
    farthest = np.argsort(-distances, kind="stable")[: len(places) // 5]
    return farthest[distances[farthest] > _OUTLYING]


def _scatter(axes: Axes, key: Axes, places: np.ndarray, groups: list[str]) -> None:
    names, members, counts = np.unique(groups, return_inverse=True, return_counts=True)
    shown = np.sort(np.argsort(-counts, kind="stable")[:19])
    size, dots = np.clip(12000 / len(places), 6, 90), []
    labels = [f"{_shortened(names[group], 24)} ({counts[group]:,})" for group in shown]
    for number, group in enumerate(shown):
        x, y = places[members == group].T
        colour, marker = f"C{number % 10}", "o" if number < 10 else "^"
        dots.append(axes.scatter(x, y, s=size, color=colour, marker=marker, alpha=0.8, linewidths=0))
    if len(rest := places[~np.isin(members, shown)]):
        dots.append(axes.scatter(rest[:, 0], rest[:, 1], s=size, color="0.8", linewidths=0, zorder=0))
        labels.append(f"other folders ({len(rest):,})")
    axes.margins(0.08)
    key.axis("off")
    for text in key.legend(dots, labels, loc="upper left", markerscale=np.sqrt(90 / size)).get_texts():
        text.set_parse_math(False)


def _ring(axes: Axes, places: np.ndarray) -> None:
    axes.scatter(places[:, 0], places[:, 1], s=220, facecolors="none", edgecolors="black", linewidths=1.5, zorder=4)
    axes.set_title("Ringed: outliers, far out in this plane or far off it" if len(places) else "No image is an outlier")


def _name(axes: Axes, places: np.ndarray, names: list[str]) -> None:
    """Label the places, each at a height of its own: to the right where there is room."""
    corner, span = np.array([axes.get_xlim(), axes.get_ylim()]).T[0], np.ptp([axes.get_xlim(), axes.get_ylim()], axis=1)
    free = list(np.arange(0.03, 0.99, 0.035))
    for place, (x, y), name in zip(places, (places - corner) / span, names, strict=True):
        free.remove(height := free[np.abs(np.array(free) - y - 0.02).argmin()])
        axes.annotate(
            _shortened(name, _LONGEST_NAME),
            place,
            (x + (0.04 if x < 0.68 else -0.04), height),
            textcoords="axes fraction",
            ha="left" if x < 0.68 else "right",
            va="center",
            fontsize=12,
            parse_math=False,
            bbox={"facecolor": "white", "alpha": 0.75, "linewidth": 0, "pad": 1},
            arrowprops={"arrowstyle": "-", "color": "0.3", "shrinkB": 8, "relpos": (float(x >= 0.68), 0.5)},
        )


def _shortened(name: str, length: int) -> str:
    return name if len(name) <= length else "…" + name[1 - length :]
