"""A folder comes back whole, from an archive or from a pack, and `verify --source` says when it would not."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest

import pcacodec
from tests.batch.folders import contents, make_folder
from tests.command_line import assert_same, names, noise, refused, run, save_png, scene

ARCHIVES = pytest.mark.parametrize("archive", ["out", "out.pca"])


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return make_folder(tmp_path / "in")


@ARCHIVES
def test_everything_comes_back(tmp_path, folder, archive):
    assert "3 byte for byte; 11 copied; 5 links" in run("encode", "in", "-o", archive, "--lossless").stderr
    assert "all of in is in the archive" in run("verify", archive, "--source", "in").stdout
    assert "3 byte for byte; 11 copied; 5 links" in run("decode", archive, "-o", "back").stderr
    assert contents(tmp_path / "back") == contents(folder)
    for option in ("--skip-existing", "--force"):
        run("decode", archive, "-o", "back", option)
        assert contents(tmp_path / "back") | {".": 0} == contents(folder) | {".": 0}


def test_an_archive_of_an_archive_gives_it_back(tmp_path):
    pcacodec.train([scene()], coder="classic", block=4, masks=4).save("model.pcam")
    save_png(tmp_path / "photos/a.png", scene())
    run("encode", "photos", "-o", "first", "-m", "model.pcam")
    run("encode", "photos", "-o", "first/set.pca")
    save_png(tmp_path / "first/b.png", scene())
    run("encode", "first", "-o", "second", "-m", "model.pcam")
    run("decode", "second", "-o", "back")
    for name in names(tmp_path / "first"):
        assert name == "b.png" or Path("back", name).read_bytes() == Path("first", name).read_bytes()
    assert names(tmp_path / "back") == names(tmp_path / "first")


def test_a_link_in_an_archive_leads_to_the_coded_file():
    run("encode", "in", "-o", "out")
    assert_same(pcacodec.decode("out/latest/alias.npy.pca"), np.load("in/private/b.npy"))


@ARCHIVES
def test_a_link_out_of_the_folder_is_followed_and_one_into_it_is_made_relative(tmp_path, folder, archive):
    save_png(tmp_path / "elsewhere/far.png", noise(9, 7))
    (folder / "mounted").symlink_to(tmp_path / "elsewhere")
    (folder / "deep/absolute").symlink_to(folder / "photo.jgw")
    (folder / "above").symlink_to(tmp_path)
    os.mkfifo(folder / "pipe.png")
    assert "Note: in/pipe.png, in/above: left out" in run("encode", "in", "-o", archive).stderr
    run("verify", archive, "--source", "in")
    run("decode", archive, "-o", "back")
    assert Path("back/mounted/far.png").is_file() and not Path("back/mounted").is_symlink()
    assert Path("back/deep/absolute").readlink() == Path("../photo.jgw")


@pytest.mark.parametrize("archive", ["in/deep/out", "in/out.pca"])
def test_an_output_inside_the_source_is_no_part_of_it(tmp_path, archive):
    before = set(contents(tmp_path / "in"))
    for _ in range(2):
        run("encode", "in", "-o", archive, "--force")
    run("verify", archive, "--source", "in")
    run("decode", archive, "-o", "back")
    assert set(contents(tmp_path / "back")) == before


@ARCHIVES
def test_images_only_leaves_the_rest_out(tmp_path, archive):
    run("encode", "in", "-o", archive)
    run("decode", archive, "-o", "back", "--images-only")
    assert {Path(name).suffix for name in names(tmp_path / "back")} == {".npy", ".jpg"}
    run("encode", "in", "-o", "few" + archive, "--images-only")
    assert "in/raw.heic: it is missing" in run("verify", "few" + archive, "--source", "in", status=1).stderr


def test_a_folder_that_was_there_keeps_its_own_permissions(tmp_path):
    (tmp_path / "out/deep").mkdir(0o700, parents=True)
    (tmp_path / "out").chmod(0o700)
    run("encode", "in", "-o", "out")
    assert [Path(name).stat().st_mode & 0o777 for name in ("out", "out/deep")] == [0o700, 0o700]


def test_a_pack_is_as_private_as_its_most_private_file(tmp_path):
    run("encode", "in", "-o", "private.pca")
    save_png(tmp_path / "open/a.png", noise(9, 7)).chmod(0o644)
    (tmp_path / "open").chmod(0o750)
    run("encode", "open", "-o", "shared.pca")
    assert [Path(name).stat().st_mode & 0o777 for name in ("private.pca", "shared.pca")] == [0o600, 0o640]


def test_the_files_that_a_shell_lists_are_taken_as_a_folders(tmp_path):
    run("encode", "in/photo.jpg", "in/photo.jgw", "-o", "out", "-q", "50")
    assert names(tmp_path / "out") == ["photo.jgw", "photo.jpg.pca"]


def test_decoding_files_that_lie_beside_their_originals(tmp_path):
    run("encode", "in/private")
    run("decode", "in/private", "-o", "back")
    assert names(tmp_path / "back") == ["b.npy"]
    run("verify", "in/private", "--source", "in/private")
    Path("in/private/notes.txt").write_text("in no archive")
    assert "no copy of it" in run("verify", "in/private", "--source", "in/private", status=1).stderr


def test_strip_says_which_files_keep_their_metadata():
    assert "copied whole, with any metadata" in run("encode", "in", "-o", "out", "--strip").stderr


def rewrite(path):
    """With the same length and time."""
    status, content = path.stat(), path.read_bytes()
    path.write_bytes(content[:-1] + bytes([content[-1] ^ 1]))
    os.utime(path, ns=(0, status.st_mtime_ns))


def repoint(path):
    path.unlink()
    path.symlink_to("private")


@ARCHIVES
@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("deep/a.npy", rewrite),
        ("photo.jgw", rewrite),
        ("photo.jpg.pca", rewrite),
        ("new.txt", Path.touch),
        ("new folder", Path.mkdir),
        ("latest", repoint),
    ],
)
def test_verify_names_a_source_that_would_not_come_back(folder, archive, name, change):
    run("encode", "in", "-o", archive)
    change(folder / name)
    result = run("verify", archive, "--source", "in", status=1)
    (error,) = [line for line in result.stderr.splitlines() if line.startswith("Error")]
    assert f"in/{name}" in error and "all of" not in result.stdout


def test_verify_takes_one_file_and_its_source():
    run("encode", "in/photo.jpg", "-o", "other name.pca")
    run("verify", "other name.pca", "--source", "in/photo.jpg")
    assert "has changed" in refused("verify", "other name.pca", "--source", "in/deep/a.npy")
    assert "does not record" in refused("verify", "in/photo.jpg.pca", "--source", "in/photo.jpg")
    assert "no such file" in run("verify", "other name.pca", "--source", "nowhere", status=1).stderr


def test_an_archive_may_hold_more_than_the_source(folder):
    run("encode", "in", "-o", "out")
    (folder / "photo.jpg").unlink()
    assert "Note: out/photo.jpg.pca: not in in" in run("verify", "out", "--source", "in").stderr


@pytest.mark.parametrize("name", ["deep/a.npy", "photo.jgw", "junk.PCA"])
def test_resuming_fails_on_a_changed_source_and_replaces_nothing(tmp_path, folder, name):
    run("encode", "in", "-o", "out")
    shutil.rmtree("out/private")
    assert "skipped 13 files already done" in run("encode", "in", "-o", "out", "--skip-existing").stderr
    before = contents(tmp_path / "out") | {".": 0}
    rewrite(folder / name)
    assert f"in/{name}: it has changed" in run("encode", "in", "-o", "out", "--skip-existing", status=1).stderr
    assert contents(tmp_path / "out") | {".": 0} == before


def test_a_lossy_file_is_not_done_for_a_lossless_run():
    run("encode", "in", "-o", "out")
    result = run("encode", "in", "-o", "out", "--lossless", "--skip-existing", status=1)
    assert "out/deep/a.npy.pca exists, but is lossy" in result.stderr


@pytest.mark.parametrize("option", [[], ["--force"], ["--skip-existing"]])
@pytest.mark.parametrize("pair", [("A.png", "a.png"), ("A/x.txt", "a/x.txt"), ("A/x.png", "a/y.png")])
def test_names_that_a_drive_takes_for_one_fail(tmp_path, monkeypatch, option, pair):
    for seed, name in enumerate(pair):
        save_png(tmp_path / "two" / name, noise(9, 7, seed=seed))
    if len(names(tmp_path / "two")) == 2:
        run("encode", "two", "-o", "exact", *option)
        assert len(names(tmp_path / "exact")) == 2

    def lexists(path):
        folder, name = os.path.split(path)
        return Path(folder).is_dir() and name.lower() in (entry.name.lower() for entry in Path(folder).iterdir())

    monkeypatch.setattr(os.path, "lexists", lexists)
    assert "does not tell their names apart" in run("encode", "two", "-o", "drive", *option, status=1).stderr
    assert not list(Path("drive").glob(".*"))
