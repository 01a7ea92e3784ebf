"""Packs through the command."""

import io
import json
from pathlib import Path

import numpy as np
import pytest

import pcacodec
from pcacodec.atomic import Stamp
from pcacodec.batch.running.run import FORK_FROM
from pcacodec.encoding.pack import PackWriter
from tests.command_line import assert_same, names, noise, refused, run, save_png, scene, start

STAMP = Stamp(0, 0o755)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed in range(FORK_FROM):
        save_png(tmp_path / f"in/{seed % 2}/{seed}.png", noise(9, 7, seed=seed))
    return tmp_path / "in"


def test_the_bytes_are_the_same_from_one_thread_and_from_forks():
    run("encode", "in", "-o", "one.pca", "--lossless", "--threads", "1")
    with start("encode", "in", "-o", "many.pca", "--lossless", "--threads", "3") as process:
        assert process.wait() == 0
    assert Path("one.pca").read_bytes() == Path("many.pca").read_bytes()


def test_other_files_are_kept_but_not_counted(folder):
    (folder / "labels.csv").write_text("0.png,cat\n")
    np.savez(folder / "set.npz", images=noise(5, 9, 7), labels=np.arange(5))
    run("encode", "in", "-o", "set.pca", "--lossless")
    pack = pcacodec.open("set.pca")
    assert (len(pack), pack.other_names, pack.read("labels.csv")) == (FORK_FROM + 1, ["labels.csv"], b"0.png,cat\n")
    assert_same(np.load(io.BytesIO(pack.read("set.npz")))["labels"], np.arange(5))
    described = json.loads(run("info", "set.pca", "--json").stdout)
    assert (described["kind"], described["images"], described["other_files"]) == ("pack", FORK_FROM + 1, 1)
    assert f"{FORK_FROM + 1} images, 1 other file" in run("info", "set.pca").stdout


def test_a_large_entry_is_streamed_both_ways(folder):
    (folder / "1/clip.mov").write_bytes(content := np.random.default_rng(0).bytes(20_000_000))
    run("encode", "in", "-o", "set.pca")
    run("decode", "set.pca", "-o", "back")
    assert Path("back/1/clip.mov").read_bytes() == content and len(names(Path("back"))) == FORK_FROM + 1


def test_the_model_is_inside_once(tmp_path):
    (model := pcacodec.train([scene(channels=1)], coder="classic", block=4, masks=4)).save("model.pcam")
    assert (
        "in the pack"
        in run("encode", "in", "-o", "out/set.pca", "-m", "model.pcam", "--bpp", "20", "--embed-model").stderr
    )
    Path("model.pcam").unlink()
    assert names(tmp_path / "out") == ["set.pca"] and Path("out/set.pca").read_bytes().count(model.to_bytes()) == 1
    run("verify", "out/set.pca", "--source", "in")
    assert pcacodec.open("out/set.pca")[0].shape == (9, 7) and pcacodec.info("out/set.pca")["model"] == model.id


def test_unpacking_goes_beside_the_pack_and_spares_the_original(tmp_path, folder):
    run("encode", "in", "-o", "in.pca")
    run("decode", "in.pca")
    assert names(tmp_path / "in.decoded") == names(folder)
    assert "already exists" in refused("encode", "in", "-o", "in.pca")
    assert "need a folder" in refused("decode", "in.pca", "-o", "one.png", status=2)
    run("encode", "in/0", "-o", "packs/even.pca")
    run("decode", "packs", "-o", "back", "--format", "npy")
    assert "even/0.png.npy" in names(tmp_path / "back")


def test_a_failure_leaves_out_one_file_and_no_empty_pack_is_written(folder):
    (folder / "bad.png").write_text("not a picture")
    assert "in/bad.png" in run("encode", "in", "-o", "set.pca", "-q", "50", status=1).stderr
    run("encode", "in/bad.png", "missing", "-o", "set.pca", "-q", "50", "--force", status=1)
    assert len(pcacodec.open("set.pca")) == FORK_FROM


def test_two_inputs_cannot_have_one_name(tmp_path):
    save_png(tmp_path / "other/0/0.png", scene())
    assert "already in the pack" in run("encode", "in", "other", "-o", "set.pca", "--lossless", status=1).stderr
    assert_same(pcacodec.open("set.pca")["0/0.png"], noise(9, 7))


def test_a_damaged_pack_gives_back_the_rest(tmp_path):
    run("encode", "in", "-o", "set.pca", "--lossless")
    data = Path("set.pca").read_bytes()
    Path("set.pca").write_bytes(data[: len(data) // 2])
    assert "cut short" in run("verify", "set.pca", status=1).stderr
    run("decode", "set.pca", "-o", "back", status=1)
    assert FORK_FROM // 3 < len(names(tmp_path / "back")) < FORK_FROM


def write_pack(files=(), links=()):
    with Path("set.pca").open("wb") as sink:
        writer = PackWriter(sink)
        for name in sorted([*files, *links]):
            if name in links:
                writer.add_link(name, STAMP, links[name])
            else:
                writer.add_file(name, Stamp(0, 0o4755), io.BytesIO(pcacodec.encode(noise(9, 7))), is_image=True)
        writer.finish()


@pytest.mark.parametrize("name", ["../x.png", "a/../../x.png", "{root}/x.png", "a//x.png", "", "."])
def test_a_name_that_would_leave_the_folder_is_refused(tmp_path, name):
    write_pack([name.format(root=tmp_path), "good.png"])
    assert "lead out" in run("decode", "set.pca", "-o", "back", status=1).stderr
    assert names(tmp_path / "back") == ["good.png"] and not Path("x.png").exists()
    assert Path("back/good.png").stat().st_mode & 0o7777 == 0o755
    run("verify", "set.pca", status=1)


@pytest.mark.parametrize("links", [{"a": ".."}, {"a": "/"}, {"a": ".", "a/b": ".."}, {"d/e": "..", "f": "d/e/.."}])
def test_a_link_that_would_leave_the_folder_is_refused(tmp_path, links):
    write_pack(["good.png"], links)
    run("decode", "set.pca", "-o", "back", status=1)
    assert all(Path("back", name).resolve().is_relative_to(tmp_path / "back") for name in links)


def test_nothing_is_written_through_a_link(tmp_path):
    write_pack(["away/x.png"])
    Path("back").mkdir()
    Path("back/away").symlink_to(tmp_path)
    assert "lead it out" in refused("decode", "set.pca", "-o", "back", "--force")
    assert not Path("x.png").exists()
