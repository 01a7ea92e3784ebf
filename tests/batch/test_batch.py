import os
import resource
import signal
import sys
import time
from pathlib import Path

import pytest

import pcacodec
from pcacodec.batch.running.run import FORK_FROM
from pcacodec.files import read_image
from tests.command_line import assert_same, names, noise, refused, run, save_png, start

ODD_NAMES = ["a b.png", "UPPER.PNG", "写真/é.png", "[red]x.png", "-dash.png", "deep/er/a b.png"]
if sys.platform == "linux":
    ODD_NAMES.append(os.fsdecode(b"not utf-8 \xff.png"))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate(ODD_NAMES):
        save_png(tmp_path / "in" / name, noise(9, 7, seed=seed))
    return tmp_path / "in"


def encoded(source):
    pcacodec.encode_file(source, "alone.pca", lossless=True, replace=True)
    return Path("alone.pca").read_bytes()


@pytest.mark.parametrize("threads", [1, 3])
def test_images_only_mirrors_them_and_counts_the_other_files(tmp_path, folder, threads):
    (folder / "notes.txt").write_text("not a picture")
    (folder / "deep/loop").symlink_to(folder)
    (folder / "knot").symlink_to("knot")
    os.mkfifo(folder / "pipe.png")
    summary = run("encode", "in", "-o", "out", "--lossless", "--images-only", "--threads", threads).stderr
    assert "skipped 2 files that are not images" in summary
    assert names(tmp_path / "out") == sorted(name + ".pca" for name in ODD_NAMES)
    assert f"{len(ODD_NAMES)} files OK" in run("verify", "out", "--threads", threads).stdout
    run("decode", "out", "-o", "back", "--threads", threads)
    for seed, name in enumerate(ODD_NAMES):
        assert (tmp_path / f"out/{name}.pca").read_bytes() == encoded(folder / name)
        assert_same(read_image(tmp_path / "back" / name).samples, noise(9, 7, seed=seed))


def test_an_output_folder_may_lie_inside_the_input(folder):
    for _ in range(2):
        run("encode", "in", "-o", "in/out", "--lossless", "--force")
        run("decode", "in/out", "-o", "back", "--force")
    assert names(folder / "out") == sorted(name + ".pca" for name in ODD_NAMES)


def test_outputs_beside_their_inputs_are_not_taken_for_inputs(folder):
    run("encode", "in", "--lossless")
    assert "skipped" in run("encode", "in", "--lossless", "--skip-existing").stderr
    assert len(names(folder)) == 2 * len(ODD_NAMES)


def test_a_bad_file_stops_nothing_and_is_listed_last(tmp_path, folder):
    (folder / "0 bad\x1b[2J.png").write_bytes(b"\x89PNG\r\n\x1a\n")
    (folder / "dangling.png").symlink_to("nowhere")
    *errors, summary = run("encode", "in", "missing", "-o", "out", "-q", "50", status=1).stderr.splitlines()
    assert [error.split(": ")[1] for error in errors] == ["missing", r"in/0 bad\x1b[2J.png", "in/dangling.png"]
    assert summary.endswith("3 failed")
    assert len(names(tmp_path / "out")) == len(ODD_NAMES)


def test_verify_names_each_damaged_file(tmp_path):
    run("encode", "in", "-o", "out", "--lossless")
    data = (path := tmp_path / "out/a b.png.pca").read_bytes()
    path.write_bytes(data[:30] + bytes([data[30] ^ 4]) + data[31:])
    result = run("verify", "out", status=1)
    assert result.stderr.startswith("Error: out/a b.png.pca: ")
    assert result.stdout == f"{len(ODD_NAMES) - 1} files OK; 1 failed\n"


def test_nothing_is_replaced_without_force(tmp_path):
    (path := tmp_path / "kept.pca").write_text("precious")
    assert "--force" in refused("encode", "in/a b.png", "-o", path, "--lossless")
    assert "not a .pca file" in refused("encode", "in/a b.png", "-o", path, "--lossless", "--skip-existing")
    assert path.read_text() == "precious"
    run("encode", "in/a b.png", "-o", path, "--lossless", "--force")
    assert_same(pcacodec.decode(path), noise(9, 7))


def test_an_input_is_never_replaced(tmp_path, folder):
    before = (source := folder / "a b.png").read_bytes()
    (tmp_path / "link.pca").symlink_to(source)
    (tmp_path / "hard.pca").hardlink_to(source)
    for output in (source, "in/deep/../a b.png", "link.pca", "hard.pca"):
        assert "is an input" in refused("encode", "in/a b.png", "-o", output, "--lossless", "--force")
    assert "is an input" in refused("encode", "link.pca", "-o", source, "--lossless", "--force")
    assert source.read_bytes() == before


def test_only_regular_files_are_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe.pca")
    assert "not a regular file" in refused("encode", "in/a b.png", "-o", "pipe.pca", "--lossless", "--force")
    assert (tmp_path / "pipe.pca").is_fifo()


@pytest.mark.parametrize("option", ["--force", "--skip-existing"])
def test_two_inputs_never_share_an_output(tmp_path, option):
    for _ in range(2):
        result = run("encode", "in/a b.png", "in/deep/er/a b.png", "-o", "out", "--lossless", option, status=1)
        assert "already the output of in/a b.png" in result.stderr
        assert_same(pcacodec.decode(tmp_path / "out/a b.png.pca"), noise(9, 7))


def test_two_files_that_decode_to_one_name_do_not_share_it(tmp_path):
    for seed, name in enumerate(["a.jpg.pca", "a.jpg.png.pca"]):
        (tmp_path / name).write_bytes(pcacodec.encode(noise(9, 7, seed=seed), lossless=True))
    assert "already the output" in run("decode", ".", "-o", "out", "--force", status=1).stderr
    assert_same(read_image("out/a.jpg.png").samples, noise(9, 7))


def test_an_input_named_twice_is_done_once(folder):
    assert run("encode", "in", "in/a b.png", folder, "--lossless").stderr.startswith(f"{len(ODD_NAMES)} files: ")


def test_decoding_resumes(tmp_path):
    run("encode", "in", "-o", "out", "--lossless")
    run("decode", "out/UPPER.PNG.pca")
    run("decode", "out", "--skip-existing")
    assert names(tmp_path / "out") == sorted([*ODD_NAMES, *(name + ".pca" for name in ODD_NAMES)])


@pytest.mark.parametrize(
    ("ending", "files"),
    [(signal.SIGINT, FORK_FROM - 1), (signal.SIGTERM, 2 * FORK_FROM), (signal.SIGKILL, 2 * FORK_FROM)],
)
def test_an_interrupted_batch_leaves_whole_files_and_resumes(tmp_path, ending, files):
    data = save_png(tmp_path / "many/0.png", noise(96, 96, 3)).read_bytes()
    for number in range(1, files):
        (tmp_path / f"many/{number}.png").write_bytes(data)
    arguments = ["encode", "many", "-o", "out", "--lossless", "--threads", "2", "--quiet"]
    with start(*arguments, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as process:
        while process.poll() is None and len(list((tmp_path / "out").glob("*.pca"))) < 3:
            time.sleep(0.002)
        process.send_signal(ending)
        assert process.stderr.read() == b""
        assert process.wait() == (-ending if ending == signal.SIGKILL else 128 + ending)
    run("verify", "out")
    if ending != signal.SIGKILL:
        assert all(name.endswith(".pca") for name in names(tmp_path / "out"))
    run(*arguments, "--skip-existing")
    assert f"{files} files OK" in run("verify", "out").stdout


def test_forked_workers_write_the_same_bytes(tmp_path):
    for seed in range(FORK_FROM):
        save_png(tmp_path / f"many/{seed}.png", noise(9, 7, seed=seed))
    (tmp_path / "many/bad.png").touch()
    with start("encode", "many", "--lossless", "--threads", "2") as process:
        assert process.stderr.readline() == b"Note: many/bad.png: kept as bytes: the file is empty\n"
        assert process.wait() == 0
    for seed in range(FORK_FROM):
        assert (tmp_path / f"many/{seed}.png.pca").read_bytes() == encoded(f"many/{seed}.png")


def test_a_disk_with_no_room_leaves_no_partial_file(tmp_path, folder):
    save_png(folder / "large.png", noise(200, 200, 3))
    pcacodec.encode(noise(200, 200, 3), lossless=True)  # compiles, which the limit would keep from being cached

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))

    with start("encode", "in", "-o", "out", "--lossless", preexec_fn=limit) as process:
        assert b"cannot write out/large.png.pca" in process.stderr.read()
        assert process.wait() == 1
    assert names(tmp_path / "out") == sorted(name + ".pca" for name in ODD_NAMES)
