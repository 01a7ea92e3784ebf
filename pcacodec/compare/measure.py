"""Coding one picture with every codec in a comparison, and scoring what comes back."""

import io
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

import pcacodec
from pcacodec.batch.encoding import decoded_size
from pcacodec.batch.running.attempt import Product, Room
from pcacodec.batch.tasks import PIPE, Task
from pcacodec.compare.copies import Copies
from pcacodec.compare.matching import Coded, PeerCoder, UnsuitedError
from pcacodec.compare.peers import Peer, repack_jpeg
from pcacodec.compare.perceptual import ssimulacra2
from pcacodec.compare.results import OURS, Band, Result
from pcacodec.compare.setup import Original, Setup
from pcacodec.encoding.options import checked_nodata
from pcacodec.encoding.source import write_source
from pcacodec.errors import PcaCodecError
from pcacodec.files import Picture, read_image
from pcacodec.files.find import Found
from pcacodec.files.formats import FORMATS, format_of
from pcacodec.files.writers.png import spare_bits
from pcacodec.image import metrics
from pcacodec.image.axes import as_pages
from pcacodec.model import Model, fingerprint
from pcacodec.model.finding import builtin_ids, find_model, folders_above

SIZE_TOLERANCE = 0.05  # a peer further than this from the size sought is said to have missed it
LEAST_PSNR_OF_A_COPY = 20
MEMORY_FACTOR = 4  # comparing holds an image several times over, where encoding streams it
REPACKED = "repacked byte for byte"
REPACKER = "jxl"  # the peer that can do the same, and so is always set beside a JPEG

Outcome = tuple[Result, np.ndarray | None]  # with the decoded pages, unless the codec was skipped


@dataclass(frozen=True)
class Measurer:
    """`measure` as an operation for a batch."""

    setup: Setup
    files: Mapping[str, Found]  # by path

    def __call__(self, task: Task, room: Room) -> Product:
        if room.tasks > 1:
            with task.source.open("rb") as file:
                room.claim(MEMORY_FACTOR * decoded_size(file))
        original = self.setup.read(task.source)
        outcomes = measure(replace(self.setup, threads=room.threads), self.files[str(task.source)], original)
        return Product([result for result, _ in outcomes])


def measure(setup: Setup, found: Found, original: Original) -> Iterator[Outcome]:
    """Each model's result, or that of the copy; then each peer's, matched to the first."""
    file, picture, leader = str(found.path), original.picture, None
    for label, codec, model, coded in _ours(setup, found, original):
        result = scored(Result(file, codec, label, model.id if model else None), picture, coded, setup)
        leader = leader or result
        yield replace(result, trained_on=model is not None and was_trained_on(model, picture)), coded.pages
    assert leader
    is_repacked = (leader.setting or "").startswith(REPACKED)
    for name in dict.fromkeys([*setup.peers, *[REPACKER] * (is_repacked and not setup.copies)]):
        blank = Result(file, name, setup.peer(name).title)
        try:
            if is_repacked and name == REPACKER:
                coded = _repacked_by_peer(original)
            else:
                coded = _matched(setup.peer(name), picture, leader, setup.rate.get("max_error"))
        except UnsuitedError as reason:
            yield replace(blank, skipped=str(reason)), None
        else:
            yield scored(blank, picture, coded, setup), coded.pages


def code(picture: Picture, model: Model, setup: Setup, rate: Mapping[str, Any]) -> Coded:
    """A picture's samples alone, as the peers carry no metadata either."""
    meaning: dict[str, Any] = picture.encode_options() | {"ordinary": picture.for_viewing}
    data = pcacodec.encode(picture.samples, **meaning, **_keywords(model, setup), **rate)
    return _decoded(data, picture, model, setup)


def code_file(original: Original, model: Model, setup: Setup) -> Coded:
    """The file that `pcacodec encode` would write."""
    reading: dict[str, Any] = {"strip": setup.strip, "grey": setup.grey, "axes": setup.axes, "nodata": setup.nodata}
    path, sink = None if original.path == PIPE else original.path, io.BytesIO()
    write_source(io.BytesIO(original.data), sink, path, **reading, **_keywords(model, setup), **setup.rate)
    return _decoded(sink.getvalue(), original.picture, model, setup, original.data)


def _keywords(model: Model, setup: Setup) -> dict[str, Any]:
    return {"model": model, "threads": setup.threads, "effort": setup.effort, "tune": setup.tune, "peak": setup.peak}


def _decoded(data: bytes, picture: Picture, model: Model, setup: Setup, source: bytes = b"") -> Coded:
    samples = pcacodec.decode(data, model=model, threads=setup.threads).reshape(picture.samples.shape)
    return Coded(len(data), as_pages(samples, picture.axes), _setting(pcacodec.info(data), source))


def score(picture: Picture, pages: np.ndarray, peak: float | None = None) -> metrics.Score:
    nodata = checked_nodata(picture.nodata, picture.samples.dtype)
    return metrics.score(picture.pages, pages, alpha=picture.alpha, nodata=nodata, peak=peak)


def scored(blank: Result, picture: Picture, coded: Coded, setup: Setup) -> Result:
    whole = score(picture, coded.pages, setup.peak)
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
        ssimulacra2=ssimulacra2(picture, coded.pages) if setup.for_eye else None,
        peak=whole.peak,
        max_error=whole.max_error,
        pixels=pixels,
        raw_bytes=pages.nbytes,
        bands=bands,
    )


def was_trained_on(model: Model, picture: Picture) -> bool:
    """Whether training saw this picture, or any of its pages, under whatever name and in whatever format."""
    prints = [fingerprint(image) for image in (picture.samples, *picture.pages)]
    known = model.arrays.get("trained_on", np.empty(0, np.uint64))  # whole, or only their low bits
    return bool(np.isin(np.array(prints, np.uint64).astype(known.dtype), known).any())


def looks_like_a_copy(original: Path, copy: Path) -> bool:
    try:
        setup = Setup({}, copies=Copies(copy))
        source = setup.read(original)
        psnr = score(source.picture, _read_copy(copy, source, setup)[2].pages).psnr
    except PcaCodecError:
        return False
    return psnr is None or psnr >= LEAST_PSNR_OF_A_COPY


def is_builtin(model: Model) -> bool:
    return model.id in builtin_ids()


def _ours(setup: Setup, found: Found, original: Original) -> Iterator[tuple[str, str, Model | None, Coded]]:
    if setup.copies:
        copy = setup.copies.of(found)
        try:
            codec, model, coded = _read_copy(copy, original, setup)
        except PcaCodecError as error:
            raise PcaCodecError(f"its copy {copy}: {str(error).removeprefix(f'{copy}: ')}") from error
        yield codec if codec == OURS else f"{codec} copy", codec, model, coded
    else:
        for label, model in setup.models.items():
            yield label, OURS, model, code_file(original, model, setup)


def _read_copy(path: Path, source: Original, setup: Setup) -> tuple[str, Model | None, Coded]:
    model, original = None, source.picture
    if (suffix := path.suffix.lower()) == ".pca":
        info = pcacodec.info(path)
        if info["model"] and not info["model_embedded"]:
            given = next((model for model in setup.models.values() if model.id == info["model"]), None)
            model = find_model(info["model"], given, folders_above(path))
        samples = pcacodec.decode(path, model=model, threads=setup.threads)
        copy, codec, setting = (
            Picture(samples, info["axes"], pcacodec.metadata(path)),
            OURS,
            _setting(info, source.data),
        )
    else:
        copy = read_image(path, axes=setup.axes)
        codec = next((format.name.lower() for format in FORMATS if suffix in format.all_suffixes), "other")
        setting = f"the size of {path.name}"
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


def _repacked_by_peer(original: Original) -> Coded:
    try:
        size = repack_jpeg(original.data)
    except (RuntimeError, ValueError) as error:
        raise UnsuitedError("it cannot give this JPEG back byte for byte") from error
    return Coded(size, original.picture.pages, _repacking(size, original.data))


def _repacking(size: int, source: bytes) -> str:
    return f"{REPACKED}, saving {1 - size / len(source):.1%}"


def _setting(info: Mapping[str, Any], source: bytes) -> str:
    if info["coder"] == "jpeg" and (format := format_of(source)):
        return _repacking(info["bytes"], source) if format.name == "JPEG" else "lossless, with its JPEG data repacked"
    if info["coder"] == "bytes":
        return "kept as bytes"
    return _rate_of(info) + ", with its smaller levels" * bool(info["levels"])


def _rate_of(info: Mapping[str, Any]) -> str:
    if info["lossless"]:
        return "lossless"
    if info["tune"] == "eye":
        return "for the eye"
    return f"step {float(format(info['step'], '.3g')):g}" if info["step"] else f"{info['coder']} coder"
