"""Coding one picture with every codec in a comparison, and scoring what comes back."""

import functools
import io
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

import pcacodec
from pcacodec.batch.attempt import Product, Room
from pcacodec.batch.encoding import decoded_size
from pcacodec.batch.tasks import PIPE, Task
from pcacodec.compare.copies import Copies
from pcacodec.compare.matching import Coded, PeerCoder, UnsuitedError
from pcacodec.compare.peers import PEERS, Peer
from pcacodec.compare.results import OURS, Band, Result
from pcacodec.encoding.options import checked_nodata
from pcacodec.errors import PcaCodecError
from pcacodec.files import Picture, read_image
from pcacodec.files.edit import stripped
from pcacodec.files.find import Found
from pcacodec.files.formats import SUFFIXES
from pcacodec.files.source import read_from
from pcacodec.files.writers.png import spare_bits
from pcacodec.image import metrics
from pcacodec.image.axes import as_pages
from pcacodec.model import Model, fingerprint
from pcacodec.model.finding import builtin_ids, find_model, folders_above

SIZE_TOLERANCE = 0.05  # a peer further than this from the size sought is said to have missed it
LEAST_PSNR_OF_A_COPY = 20

Outcome = tuple[Result, np.ndarray | None]  # with the decoded pages, unless the codec was skipped


@dataclass(frozen=True)
class Setup:
    """What to compare, and how."""

    models: Mapping[str, Model]  # by the label that tables give them
    rate: Mapping[str, Any] = field(default_factory=dict)  # at most one keyword for `encode`
    peers: Sequence[str] = ()
    copies: Copies | None = None  # files to score, instead of coding with the models
    effort: str = "default"
    axes: str | None = None
    nodata: float | None = None
    peak: float | None = None
    strip: bool = False
    threads: int | None = None

    def read(self, path: Path) -> Picture:
        if path == PIPE:
            picture = read_from(io.BytesIO(self._piped), axes=self.axes, nodata=self.nodata)
        else:
            picture = read_image(path, axes=self.axes, nodata=self.nodata)
        if self.copies:  # another program's copy may have looked the palette up
            return replace(picture.shown(), nodata=picture.nodata)
        return stripped(picture) if self.strip else picture

    @functools.cached_property
    def _piped(self) -> bytes:
        return sys.stdin.buffer.read()  # the report reads an image again


_MEMORY_FACTOR = 4  # comparing holds an image several times over, where encoding streams it


@dataclass(frozen=True)
class Measurer:
    """`measure` as an operation for a batch."""

    setup: Setup
    files: Mapping[str, Found]  # by path

    def __call__(self, task: Task, room: Room) -> Product:
        if room.tasks > 1:
            with task.source.open("rb") as file:
                room.claim(_MEMORY_FACTOR * decoded_size(file))
        picture = self.setup.read(task.source)
        outcomes = measure(replace(self.setup, threads=room.threads), self.files[str(task.source)], picture)
        return Product([result for result, _ in outcomes])


def measure(setup: Setup, found: Found, picture: Picture) -> Iterator[Outcome]:
    """Each model's result, or that of the copy; then each peer's, matched to the first."""
    file, leader = str(found.path), None
    for label, codec, model, coded in _ours(setup, found, picture):
        result = scored(Result(file, codec, label, model.id if model else None), picture, coded, setup.peak)
        leader = leader or result
        yield replace(result, trained_on=model is not None and was_trained_on(model, picture)), coded.pages
    for name in setup.peers:
        assert leader
        blank = Result(file, name, PEERS[name].title)
        try:
            coded = _matched(PEERS[name], picture, leader, setup.rate.get("max_error"))
        except UnsuitedError as reason:
            yield replace(blank, skipped=str(reason)), None
        else:
            yield scored(blank, picture, coded, setup.peak), coded.pages


def code(picture: Picture, model: Model, setup: Setup, rate: Mapping[str, Any]) -> Coded:
    """The file that `pcacodec encode` would write, and what really decodes from it."""
    shared: dict[str, Any] = {"model": model, "threads": setup.threads}
    options = {**picture.encode_options(), **rate, **shared, "effort": setup.effort, "peak": setup.peak}
    data = pcacodec.encode(picture.samples, metadata=picture.metadata, **options)
    return Coded(len(data), as_pages(pcacodec.decode(data, **shared), picture.axes), _setting(pcacodec.info(data)))


def score(picture: Picture, pages: np.ndarray, peak: float | None = None) -> metrics.Score:
    nodata = checked_nodata(picture.nodata, picture.samples.dtype)
    return metrics.score(picture.pages, pages, alpha=picture.alpha, nodata=nodata, peak=peak)


def scored(blank: Result, picture: Picture, coded: Coded, peak: float | None) -> Result:
    whole = score(picture, coded.pages, peak)
    pages, nodata = picture.pages, checked_nodata(picture.nodata, picture.samples.dtype)
    bands = [Band(whole.psnr, whole.max_error)]
    if pages.shape[3] > 1:
        pairs = zip(np.moveaxis(pages, 3, 0)[..., None], np.moveaxis(coded.pages, 3, 0)[..., None], strict=True)
        scores = [metrics.score(*pair, nodata=nodata, peak=whole.peak) for pair in pairs]
        bands = [Band(band.psnr, band.max_error) for band in scores]
    pixels = pages.size // pages.shape[3]
    return replace(
        blank,
        setting=coded.setting,
        bytes=coded.size,
        bpp=8 * coded.size / pixels,
        ratio=pages.nbytes / coded.size,
        psnr=whole.psnr,
        peak=whole.peak,
        max_error=whole.max_error,
        pixels=pixels,
        raw_bytes=pages.nbytes,
        bands=bands,
    )


def was_trained_on(model: Model, picture: Picture) -> bool:
    """Whether training saw this picture, or any of its pages, under whatever name and in whatever format."""
    prints = [fingerprint(image) for image in (picture.samples, *picture.pages)]
    return bool(np.isin(np.array(prints, np.uint64), model.arrays.get("trained_on", np.empty(0, np.uint64))).any())


def looks_like_a_copy(original: Path, copy: Path) -> bool:
    try:
        picture = read_image(original).shown()
        psnr = score(picture, _read_copy(copy, picture, Setup({}))[2].pages).psnr
    except PcaCodecError:
        return False
    return psnr is None or psnr >= LEAST_PSNR_OF_A_COPY


def is_builtin(model: Model) -> bool:
    return model.id in builtin_ids()


def _ours(setup: Setup, found: Found, picture: Picture) -> Iterator[tuple[str, str, Model | None, Coded]]:
    if setup.copies:
        copy = setup.copies.of(found)
        try:
            codec, model, coded = _read_copy(copy, picture, setup)
        except PcaCodecError as error:
            raise PcaCodecError(f"its copy {copy}: {str(error).removeprefix(f'{copy}: ')}") from error
        yield codec if codec == OURS else f"{codec} copy", codec, model, coded
    else:
        for label, model in setup.models.items():
            yield label, OURS, model, code(picture, model, setup, setup.rate)


def _read_copy(path: Path, original: Picture, setup: Setup) -> tuple[str, Model | None, Coded]:
    model = None
    if (suffix := path.suffix.lower()) == ".pca":
        info = pcacodec.info(path)
        if info["model"] and not info["model_embedded"]:
            given = next((model for model in setup.models.values() if model.id == info["model"]), None)
            model = find_model(info["model"], given, folders_above(path))
        samples = pcacodec.decode(path, model=model, threads=setup.threads)
        copy, codec, setting = Picture(samples, info["axes"], pcacodec.metadata(path)), OURS, _setting(info)
    else:
        copy = read_image(path, axes=setup.axes)
        codec, setting = SUFFIXES[suffix].name.lower() if suffix in SUFFIXES else "other", f"the size of {path.name}"
    pages = copy.shown().pages
    if codec == "png" and pages.dtype == np.uint16:
        pages = pages >> spare_bits(original)
    if pages.shape != original.pages.shape:
        raise PcaCodecError(f"its shape is {copy.shown().samples.shape}, not {original.samples.shape}")
    return codec, model, Coded(path.stat().st_size, pages, setting)


def _matched(peer: Peer, picture: Picture, leader: Result, bound: float | None) -> Coded:
    """Under the same promise if the peer can make it, and else at the same size."""
    coder = PeerCoder(peer, picture, lossless=leader.max_error == 0)
    if coder.lossless:
        return coder.at_level()
    if bound and peer.has_bound and int(bound) in peer.levels_for(coder.dtype):
        return coder.at_level(int(bound))
    assert leader.bytes
    coded = coder.at_size(leader.bytes)
    miss = coded.size / leader.bytes - 1
    return coded._replace(setting=coded.setting + f", its nearest size is {miss:+.0%}" * (abs(miss) > SIZE_TOLERANCE))


def _setting(info: Mapping[str, Any]) -> str:
    if info["lossless"]:
        return "lossless"
    return f"step {float(format(info['step'], '.3g')):g}" if info["step"] else f"{info['coder']} coder"
