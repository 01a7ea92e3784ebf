"""The files of a series in a pack lean on each other."""

import pickle

import numpy as np
import pytest
import tifffile

import pcacodec
from pcacodec.decoding import tiles
from pcacodec.decoding.packs.catalogue import Catalogue
from pcacodec.errors import DamagedFileError
from tests.command_line import noise, run
from tests.images import same_bits, series

FRAMES = series(20, 48, 160)


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "frames").mkdir()
    for number, frame in enumerate(FRAMES):
        tifffile.imwrite(folder / f"t{number:03}.tif", frame)
    return folder


def packed(folder, *options, name="set.pca"):
    run("encode", folder, "-o", path := folder.parent / name, *options)
    return path


def images_in(path):
    entries = [entry for table in Catalogue(path.read_bytes()).tables() for entry in table.entries()]
    return [entry for entry in entries if entry.name]


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("rate", [["--lossless"], ["--step", 10], ["--max-error", 2], ["--bpp", 2], ["--strip"]])
def test_a_series_leans_in_groups_and_comes_back_however_it_is_read(folder, rate):
    path = packed(folder, *rate, "--threads", 1)
    assert [entry.leans for entry in images_in(path)] == [False, *[True] * 15, False, True, True, True]
    assert path.read_bytes() == packed(folder, *rate, "--threads", 3, name="other.pca").read_bytes()
    run("verify", path, "--source", folder)
    run("decode", path, "-o", out := folder.parent / "out")
    pack = pickle.loads(pickle.dumps(pcacodec.open(path)))
    for number in (7, 19, 3, 4, 15, 0):
        assert same_bits(pack[number], tifffile.imread(out / pack.names[number]))
        assert np.abs(pack[number] - FRAMES[number].astype(int)).mean() < 8
    pcacodec.verify(path)
    if rate == ["--lossless"]:
        assert contents(out) == contents(folder) and pack.read(9) == (folder / "t009.tif").read_bytes()
        run("encode", folder, "-o", apart := folder.parent / "apart", *rate)
        assert path.stat().st_size < 0.8 * sum(map(len, contents(apart).values()))


def test_reading_in_order_decodes_only_the_first_of_a_group_twice(folder, monkeypatch):
    pack, calls, decode_layer = pcacodec.open(packed(folder, "--lossless")), [], tiles.decode_layer
    monkeypatch.setattr(tiles, "decode_layer", lambda *arguments: calls.append(decode_layer(*arguments)))
    assert same_bits(np.stack(list(pack)), FRAMES) and len(calls) == len(FRAMES) + 2


def test_what_is_not_of_the_series_stays_apart(folder):
    tifffile.imwrite(folder / "t003.tif", FRAMES[3, :40])
    (folder / "t012.tif").write_bytes(noise(5000).tobytes())
    for number in range(3):
        tifffile.imwrite(folder / f"u{number}.tif", noise(48, 160, 3, top=30, seed=number))
    path = packed(folder, "--lossless")
    leaning = [entry.name for entry in images_in(path) if entry.leans]
    assert leaning == [f"t{number:03}.tif" for number in (1, 2, 9, 10, 11, 17, 18, 19)]
    run("decode", path, "-o", out := folder.parent / "out")
    assert contents(out) == contents(folder)


def test_damage_costs_the_rest_of_its_group_and_is_named(folder):
    data = bytearray((path := packed(folder, "--step", 10)).read_bytes())
    entry = images_in(path)[12]
    data[entry.start + entry.size // 2] ^= 1
    path.write_bytes(data)
    with pytest.raises(DamagedFileError, match=r"t014\.tif: it leans on t012\.tif: .*damaged"):
        pcacodec.open(path)[14]
    run("decode", path, "-o", out := folder.parent / "out", status=1)
    assert sorted(contents(out)) == [f"t{number:03}.tif" for number in (*range(12), *range(16, 20))]


def test_a_leaning_entry_is_refused_out_of_its_pack(folder):
    entry = images_in(path := packed(folder, "--step", 10))[1]
    with pytest.raises(DamagedFileError, match="leans on a guide that is not there"):
        pcacodec.decode(path.read_bytes()[entry.start : entry.start + entry.size])
