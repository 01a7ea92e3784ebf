import io
import multiprocessing
import pickle
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import pcacodec
from pcacodec import PcaCodecError
from pcacodec.atomic import Stamp
from pcacodec.encoding.pack import PackWriter
from pcacodec.format import pack as pack_format
from tests.command_line import assert_same
from tests.reference import pack as reference

NAMES = sorted(f"{'ab'[number % 2]}/{number}é.png" for number in range(600))


def image(number):
    return np.array([[number, 7]], np.uint16)


def entry(number):
    return pcacodec.encode(image(number), lossless=True)


def packed(names):
    writer = PackWriter(sink := io.BytesIO())
    writer.add_folder("a", Stamp(-5, 0o700))
    for number, name in enumerate(names):
        writer.add_file(name, Stamp(10**18 - number, 0o644), io.BytesIO(entry(number)), is_image=True)
    writer.add_link("link", Stamp(0, 0o777), "a")
    writer.finish()
    return sink.getvalue()


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    (path := tmp_path_factory.mktemp("pack") / "set.pca").write_bytes(packed(NAMES))
    return path


def test_images_are_found_by_number_and_by_name(path):
    pack = pcacodec.open(path)
    assert (len(pack), pack.names) == (len(NAMES), NAMES)
    for number, (name, samples) in enumerate(zip(NAMES, pack, strict=True)):
        assert_same(samples, image(number))
        assert_same(pack[name], image(number))
    assert_same(pack[np.int64(-1)], image(599))
    assert NAMES[300] in pack and "a" not in pack and "" not in pack
    for key, kind in ((600, IndexError), (-601, IndexError), ("a", KeyError), ("zz", KeyError), ("", PcaCodecError)):
        with pytest.raises(kind):
            pack[key]
    with pytest.raises(PcaCodecError, match="is a pack"):
        pcacodec.decode(path)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_it_pickles_as_its_path_and_serves_threads_and_forks(path):
    pack, expected = pcacodec.open(path), [image(number) for number in range(600)]
    assert len(pickle.dumps(pack)) < 600
    with ThreadPoolExecutor(4) as threads:
        assert_same(list(threads.map(pack.__getitem__, range(600))), expected)
    with multiprocessing.get_context("fork").Pool(2) as forks:
        assert_same(forks.map(pack.__getitem__, range(600)), expected)
    assert_same(pickle.loads(pickle.dumps(pcacodec.open(path.read_bytes())))[5], image(5))


def test_a_pickle_notices_that_its_pack_was_replaced(tmp_path):
    (path := tmp_path / "set.pca").write_bytes(packed(NAMES[:3]))
    pickled = pickle.dumps(pcacodec.open(path))
    path.write_bytes(packed(NAMES[1:4]))
    with pytest.raises(PcaCodecError, match="has changed"):
        pickle.loads(pickled)


def readable(data, names):
    """The numbers of the images that are still right. Any other must raise."""
    with warnings.catch_warnings(action="ignore"):
        pack = pcacodec.open(data)
    for number, name in enumerate(names):
        try:
            assert_same(pack[name], image(number))
        except PcaCodecError:
            continue
        yield number


@pytest.fixture
def small(monkeypatch):
    """A pack of several groups, its names, and where each image lies."""
    with monkeypatch.context() as patch:
        patch.setattr(pack_format, "MOST_ENTRIES", 3)
        data = packed(names := NAMES[:6])
    return data, names, [range(start := data.index(entry(n)), start + len(entry(n))) for n in range(6)]


def test_a_changed_byte_is_noticed_and_costs_at_most_its_own_entry(small):
    data, names, spans = small
    pcacodec.verify(data)
    for position in range(len(data)):
        damaged = data[:position] + bytes([data[position] ^ 0x41]) + data[position + 1 :]
        assert list(readable(damaged, names)) == [number for number, span in enumerate(spans) if position not in span]
        with pytest.raises(PcaCodecError):
            pcacodec.verify(damaged)


def test_a_cut_is_noticed_and_costs_only_what_follows(small):
    data, names, spans = small
    for length in range(3, len(data)):
        assert list(readable(data[:length], names)) == [n for n, span in enumerate(spans) if span.stop <= length]
        with pytest.warns(UserWarning, match="cut short"):
            pcacodec.open(data[:length])


def test_a_pack_within_a_pack_does_not_confuse_the_search():
    writer = PackWriter(sink := io.BytesIO())
    writer.add_file("inner.pca", Stamp(0, 0), io.BytesIO(packed(NAMES[:3])), is_image=False)
    writer.add_file("z.png", Stamp(0, 0), io.BytesIO(entry(0)), is_image=True)
    writer.finish()
    data = sink.getvalue()
    with pytest.warns(UserWarning):
        assert pcacodec.open(data[:5] + bytes(9) + data[14:-1]).names == ["z.png"]


def test_names_must_come_in_order():
    with pytest.raises(PcaCodecError, match="in order"):
        packed(["b", "b"])


def test_the_reference_decoder_reads_several_groups(path):
    found = {found.name.decode(): found[1:] for found in reference.read_entries(path.read_bytes())}
    assert found.pop("a") == (2, 0o700, -5, b"") and found.pop("link")[3][:-4] == b"a"
    assert found == {name: (0, 0o644, 10**18 - number, entry(number)) for number, name in enumerate(NAMES)}
