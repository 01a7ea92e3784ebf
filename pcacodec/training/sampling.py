"""A seeded sample of any number of images, in bounded memory, and the part of it that is held back."""

import collections
import dataclasses
import heapq
import os
from collections.abc import Callable, Iterable, Iterator, Sized
from typing import Any, NamedTuple

import numpy as np

from pcacodec.encoding.options import checked_image
from pcacodec.errors import PcaCodecError
from pcacodec.files import Picture, find_images, read_image
from pcacodec.image.axes import checked_axes
from pcacodec.image.metrics import has_alpha
from pcacodec.training.crops import Crop, cut
from pcacodec.training.likeness import is_sequence

MOST_SAMPLES, MOST_CROPS = 64_000_000, 20_000
_HELD_SHARE, _MOST_HELD_SAMPLES, _MOST_HELD_CROPS = 0.08, 2_500_000, 400
ENOUGH_HELD_IMAGES = 3


class Reading(NamedTuple):
    """What `encode` would be told about the images, and where to note files that cannot be read, if not to raise."""

    axes: str | None = None
    nodata: float | None = None
    alpha: bool | None = None
    failures: list[PcaCodecError] | None = None
    grey: bool = False  # for files

    def picture(self, source: Any) -> Picture | None:
        if not _is_path(source):
            image = np.asarray(checked_image(source))
            picture = Picture(image, checked_axes(self.axes, image.ndim), nodata=self.nodata)
        else:
            try:
                picture = read_image(source, axes=self.axes, nodata=self.nodata, grey=self.grey)
            except PcaCodecError as error:
                if self.failures is None:
                    raise
                self.failures.append(PcaCodecError(str(error)))  # without its traceback, which holds the file's bytes
                return None
        if picture.alpha and not has_alpha(picture.pages.shape[3], self.alpha):
            return dataclasses.replace(picture, metadata={"colour": b"bands"})
        return picture


class Sample(NamedTuple):
    crops: list[Crop]  # in a random order
    sources: int  # the files and arrays that were offered
    images: int  # the pages in them, judged by those that were read
    complete: bool  # nothing was left out for lack of room


class Split(NamedTuple):
    training: list[Crop]
    held: list[Crop]  # none if the sample is too small to divide
    whole_images: bool  # no held crop shares a page with a training crop


def draw_sample(images: Any, reading: Reading, seed: int, progress: Callable[[float], None]) -> Sample:
    """Keep the crops of lowest rank that fit. A source's rank is random in 0..1, and its nth crop's is n more.

    So every source gives a crop before any gives a second, and one whose rank is already too high is never read.
    """
    heap: list[tuple[float, int, Crop]] = []
    too_high, held, sources = np.inf, 0, 0
    page_counts = []
    ranked, count = _ranked(images, reading.axes, seed)
    for sources, (rank, index, source) in enumerate(ranked, 1):
        if rank < too_high and (picture := reading.picture(source)):
            page_counts.append(len(picture.pages))
            for number, crop in enumerate(cut(picture, index, np.random.default_rng([seed, index]))):
                if rank + number >= too_high:
                    break
                heapq.heappush(heap, (-rank - number, index, crop))
                held += _weight(crop)
                while held > MOST_SAMPLES or len(heap) > MOST_CROPS:
                    negative_rank, _, dropped = heapq.heappop(heap)
                    too_high, held = -negative_rank, held - _weight(dropped)
        progress(sources / (count or 2 * sources))
    if not heap:
        raise reading.failures[0] if reading.failures else PcaCodecError("there are no images to train on")
    pages = round(np.mean(page_counts) * (sources - len(reading.failures or ())))
    return Sample([crop for _, _, crop in sorted(heap, reverse=True)], sources, pages, too_high == np.inf)


def _weight(crop: Crop) -> int:
    return max(crop.samples.size, crop.samples.nbytes // 2)


def _is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


def _ranked(images: Any, axes: str | None, seed: int) -> tuple[Iterable[tuple[float, int, Any]], int | None]:
    """(rank, index, source) for each file or array, and their number if it is known."""
    if _is_path(images) or _is_one_array(images, axes):
        images = [images]
    if not isinstance(images, Iterable):
        raise PcaCodecError(f"images must be arrays or paths, in a list or other iterable, not {type(images).__name__}")
    rng = np.random.default_rng(seed)
    ranked = ((rng.random(), index, source) for index, source in enumerate(_sources(images)))
    if isinstance(images, list | tuple):  # lowest rank first gives the same sample, and reads the fewest files
        return (ordered := sorted(ranked)), len(ordered)
    return ranked, len(images) if isinstance(images, Sized) else None


def _is_one_array(images: Any, axes: str | None) -> bool:
    """Whether an array is an image, rather than a row of them."""
    if not isinstance(images, np.ndarray) or images.dtype.kind in "OU":
        return False
    return len(axes) == images.ndim if axes else images.ndim < 3 or (images.ndim == 3 and images.shape[2] <= 4)


def _sources(images: Iterable[Any]) -> Iterator[Any]:
    for source in images:
        yield from find_images([source]) if _is_path(source) else [source]


def hold_back(crops: list[Crop]) -> Split:
    """Set aside whole files if there are enough of them, or else whole pages, or else a part of an image.

    Of a sequence they are the last ones: frames between two that were learned from would be too easy.
    """
    order = sorted(crops, key=lambda crop: (crop.source, crop.page), reverse=True) if is_sequence(crops) else crops
    total = sum(crop.samples.size for crop in crops)
    wanted = min(_HELD_SHARE * total, _MOST_HELD_SAMPLES)
    for key_of in (_file_key, _page_key, id):
        sizes: collections.Counter[int] = collections.Counter()
        for crop in order:
            sizes[key_of(crop)] += crop.samples.size
        reached = np.cumsum(list(sizes.values()))
        count = min(
            max(int(np.searchsorted(reached, wanted)) + 1, ENOUGH_HELD_IMAGES), _MOST_HELD_CROPS, len(sizes) // 3
        )
        if count:
            chosen = set(list(sizes)[:count])
            training = [crop for crop in crops if key_of(crop) not in chosen]
            held = [crop for crop in crops if key_of(crop) in chosen]
            return Split(training, _enough_to_measure(held), key_of is not id)
    return _split_a_crop(crops)


def _file_key(crop: Crop) -> int:
    """By content, so that copies stay together."""
    return crop.fingerprints[0]


def _page_key(crop: Crop) -> int:
    return crop.fingerprints[1]


def _enough_to_measure(crops: list[Crop]) -> list[Crop]:
    reached = np.cumsum([crop.samples.size for crop in crops])
    return crops[: min(int(np.searchsorted(reached, _MOST_HELD_SAMPLES)) + 1, _MOST_HELD_CROPS)]


def _split_a_crop(crops: list[Crop]) -> Split:
    """Hold back the last quarter or so of the largest crop's longer side."""
    largest, *others = sorted(crops, key=lambda crop: -crop.samples.size)
    axis = int(np.argmax(largest.samples.shape[:2]))
    if not (at := largest.samples.shape[axis] * 3 // 32 * 8):
        return Split(crops, [], whole_images=False)
    kept, held = (largest._replace(samples=part.copy()) for part in np.split(largest.samples, [at], axis))
    held = held._replace(corner=(held.corner[0] + at * (axis == 0), held.corner[1] + at * (axis == 1)))
    return Split([kept, *others], [held], whole_images=False)
