import json
import logging
import os
import pty
import subprocess
import sys

import imagecodecs
import numpy as np
import pytest
from PIL import Image

import pcacodec
from pcacodec.batch import encoding
from pcacodec.cli import COMMANDS, console
from pcacodec.files import read_image
from tests.command_line import ENVIRONMENT, assert_same, names, noise, refused, round_trip, run, save_png, scene, start


@pytest.fixture(autouse=True)
def photo(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return save_png(tmp_path / "photo.png", scene())


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    for seed in (1, 2):
        pcacodec.train([scene(seed=seed)], coder="classic", block=4, masks=4).save(folder / f"{seed}.pcam")
    return folder / "1.pcam", folder / "2.pcam"


def python(code):
    return subprocess.run([sys.executable, "-c", code], env=ENVIRONMENT, capture_output=True, text=True, check=True)


@pytest.mark.parametrize("command", COMMANDS)
def test_each_help_has_examples(command):
    assert f"  pcacodec {command} " in run(command, "--help").stdout.partition("Examples:")[2]


def test_version_and_completion():
    assert pcacodec.__version__ in run("--version").stdout
    words = {"_PCACODEC_COMPLETE": "bash_complete", "COMP_WORDS": "pcacodec encode --loss", "COMP_CWORD": "2"}
    command = [sys.executable, "-m", "pcacodec"]
    assert subprocess.check_output(command, env=ENVIRONMENT | words, text=True).split() == ["plain,--lossless"]


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["--help"], {"numba", "numpy", "rich"}),
        (["encode", "--help"], {"numba", "numpy", "rich"}),
        (["info", "photo.png.pca"], {"numba", "rich"}),
        (["encode", "photo.png", "--lossless", "--force"], {"rich", "tifffile", "PIL", "distributed"}),
    ],
)
def test_start_up_imports_only_what_is_needed(arguments, unwanted):
    run("encode", "photo.png", "--lossless")
    command = f"assert not cli.group({arguments}, standalone_mode=False)"
    code = f"import sys, pcacodec.cli as cli; {command}; print(*sys.modules)"
    assert not unwanted & set(python(code).stdout.splitlines()[-1].split())


def test_the_summary_says_what_was_lost_and_names_the_model():
    result = run("encode", "photo.png", "--max-error", "5", "--peak", "1000")
    error = abs(pcacodec.decode("photo.png.pca").astype(int) - scene())
    psnr = 10 * np.log10(1000**2 / (error**2).mean())
    (line,) = result.stderr.splitlines()
    assert f"lossy, PSNR {psnr:.1f} dB (peak 1000), largest error {error.max()}" in line
    assert line.startswith("photo.png -> photo.png.pca: ")
    assert result.stdout == ""
    assert "built-in model" in run("encode", "photo.png", "--force").stderr
    assert run("encode", "photo.png", "--lossless", "--force", "--quiet").output == ""


def test_the_summary_counts_each_fate_and_names_what_was_kept_as_bytes(tmp_path):
    save_png(tmp_path / "in/alpha.png", scene(channels=4))
    save_png(tmp_path / "in/deep.png", scene(channels=1).astype("u2") * 200)
    Image.fromarray(scene()).save("in/photo.jpg")
    (tmp_path / "in/cut.png").write_bytes((tmp_path / "photo.png").read_bytes()[:500])
    (tmp_path / "in/notes.txt").write_text("copied")
    note, line = run("encode", "in", "-o", "out").stderr.splitlines()
    assert note.startswith("Note: in/cut.png: kept as bytes: ")
    assert all(f"; {words}" in line for words in ("2 byte for byte", "1 compressed afresh", "1 lossy", "1 copied"))
    assert "kept exact: alpha" in line and "disk" not in line


def test_the_summary_counts_the_model_and_warns_of_the_disks_blocks(tmp_path, models):
    for seed in range(3):
        save_png(tmp_path / f"in/{seed}.png", scene(30, 30, seed=seed))
    line = run("encode", "in", "-o", "out", "-m", models[0]).stderr
    total = sum(path.stat().st_size for path in (tmp_path / "out").iterdir())
    assert f" to {console.file_size(total)} with the model" in line
    assert "hardly shrink on disk (12.3 kB to 12.3 kB" in line


def test_a_kept_file_comes_back_as_itself_unless_another_format_is_named(tmp_path):
    Image.fromarray(scene()).save("a.jpg")
    jpeg = (tmp_path / "a.jpg").read_bytes()
    run("encode", "a.jpg", "photo.png", "-o", "out")
    run("encode", "a.jpg", "-o", "out/renamed.pca")
    run("decode", "out", "-o", "back")
    assert names(tmp_path / "back") == ["a.jpg", "photo.png", "renamed.jpg"]
    assert (tmp_path / "back/a.jpg").read_bytes() == run("decode", "out/a.jpg.pca", "-o", "-").stdout_bytes == jpeg
    run("decode", "out/a.jpg.pca", "--format", "png")
    assert_same(read_image("out/a.jpg.png").samples, read_image("a.jpg").samples)
    assert "names no image format" in refused("decode", "out/a.jpg.pca", "-o", "a.jxl", status=2)


def test_one_page(tmp_path):
    np.save("stack.npy", stack := noise(3, 9, 7, 2))
    run("encode", "stack.npy")
    run("decode", "stack.npy.pca", "--page", "2", "-o", "page.npy")
    assert_same(np.load("page.npy"), stack[2])
    assert "no page 3" in refused("decode", "stack.npy.pca", "--page", "3", "-o", "none.npy")


def test_a_64_bit_nodata_value_is_not_rounded():
    np.save("deep.npy", np.where(scene(channels=1) > 180, 2**62 + 1, scene(channels=1).astype("i8")))
    run("encode", "deep.npy", "--nodata", 2**62 + 1, "--step", "4")
    assert pcacodec.info("deep.npy.pca")["nodata"] == 2**62 + 1


@pytest.mark.parametrize("command", ["verify", "info", "decode"])
def test_a_name_cannot_pass_for_a_message(tmp_path, command):
    (tmp_path / "x\n2 files OK\r\u202e\u2028.pca").write_bytes(b"junk")
    (tmp_path / "y\nError: forged\u2066.pca").write_bytes(pcacodec.encode(scene(), metadata={"a\nError: b": b"c"}))
    output = run(command, ".", status=1).output
    assert not set("\r\u202e\u2028\u2066") & set(output)
    assert [line[:9] for line in output.splitlines() if line.startswith(("Error", "2 files"))] == ["Error: x\\"]


def test_info_gives_a_jpegs_date_and_camera():
    exif = Image.Exif()
    exif.update({271: "Acme", 272: "Box 2", 306: "2020:01:02 03:04:05"})
    Image.fromarray(scene()).save("a.jpg", exif=exif)
    run("encode", "a.jpg")
    text = run("info", "a.jpg.pca").stdout
    assert all(words in text for words in ("80 x 64", "Acme Box 2", "2020-01-02", "comes back byte for byte"))


def test_decoding_never_replaces_an_original(tmp_path, photo):
    original = photo.read_bytes()
    run("encode", "photo.png", "--lossless")
    run("decode", "photo.png.pca", "--force")
    assert names(tmp_path) == ["photo.decoded.png", "photo.png", "photo.png.pca"]
    assert "already exists" in refused("decode", "photo.png.pca")
    assert photo.read_bytes() == original
    photo.unlink()
    run("decode", "photo.png.pca")
    assert_same(imagecodecs.imread(photo), scene())


@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        ("a.pca", [], "a.png"),
        ("A.JPG.PCA", [], "A.JPG.png"),
        ("a.TIF.pca", [], "a.TIF"),
        ("a.tif.pca", ["--format", "tiff"], "a.tif"),
        ("a.png.pca", ["--format", "tiff"], "a.png.tiff"),
        ("a.pgm.pca", [], "a.pgm.png"),
        ("a.png.pca", ["-o", "out"], "out/a.png"),
        ("a.png.pca", ["-o", "v1.2/"], "v1.2/a.png"),
        ("a.png.pca", ["-o", "new/b.npy"], "new/b.npy"),
    ],
)
def test_decoded_names(tmp_path, name, options, expected):
    (tmp_path / name).write_bytes(pcacodec.encode(scene(), lossless=True))
    run("decode", name, *options)
    assert names(tmp_path) == sorted([name, expected, "photo.png"])
    assert_same(read_image(expected).samples, scene())


def test_a_region(photo):
    assert_same(imagecodecs.imread(round_trip(photo, decoding=["--region", "3,5,20,10"])), scene()[5:15, 3:23])
    assert "not inside" in refused("decode", "photo.png.pca", "--region", "70,0,20,10")


@pytest.mark.parametrize(
    "arguments",
    [
        "encode",
        "encode photo.png -q 50 --lossless",
        "encode photo.png -q 101",
        "encode photo.png --step nan",
        "encode photo.png --size 1.5",
        "encode photo.png --max-error -1",
        "encode photo.png --force --skip-existing",
        "encode photo.png photo.png -o -",
        "encode . -o all.pca --skip-existing",
        "encode - photo.png",
        "encode - -o .",
        "decode a.pca --region 1,2,3",
        "decode a.pca -o a.txt",
        "decode a.pca -o a.png --format tiff",
        "squeeze photo.png",
    ],
)
def test_wrong_usage_is_one_line_and_status_2(tmp_path, arguments):
    assert refused(*arguments.split(), status=2).startswith("Error: ")
    assert names(tmp_path) == ["photo.png"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("encode missing.png", "no such file"),
        ("encode notes.txt -q 50", "not an image"),
        ("encode empty", "no images"),
        ("encode photo.png -m missing.pcam", "missing.pcam"),
        ("encode photo.png -m notes.txt", "notes.txt"),
        ("encode photo.png --axes YX", "axes"),
        ("encode photo.png --axes CYX", "axes are YXC"),
        ("encode photo.png --nodata 300", "nodata"),
        ("encode photo.png --size 3", "photo.png"),
        ("encode photo.png --lossless -o notes.txt/a.pca", "cannot write"),
        ("decode photo.png", "photo.png"),
        ("decode cut.pca", "cut short"),
        ("decode whole.pca --max-bytes 100", "--max-bytes"),
        ("verify cut.pca", "cut short"),
        ("verify empty", "no .pca files"),
        ("info cut.pca", "cut short"),
        ("info missing.pca", "no such file"),
    ],
)
def test_bad_input_is_one_line_and_leaves_nothing(tmp_path, arguments, cause):
    (tmp_path / "empty").mkdir()
    (tmp_path / "notes.txt").write_text("not a picture")
    (tmp_path / "whole.pca").write_bytes(data := pcacodec.encode(scene(), lossless=True))
    (tmp_path / "cut.pca").write_bytes(data[:-9])
    before = names(tmp_path)
    assert cause in refused(*arguments.split())
    assert names(tmp_path) == before


def test_pipes_in_both_directions(photo):
    data = run("encode", "-", "--lossless", input=photo.read_bytes()).stdout_bytes
    assert data == run("encode", "photo.png", "-o", "-", "--lossless").stdout_bytes
    assert_same(imagecodecs.png_decode(run("decode", "-", input=data).stdout_bytes), scene())
    assert run("decode", "-", "--format", "ppm", input=data).stdout_bytes.endswith(scene().tobytes())
    assert json.loads(run("info", "-", "--json", input=data).stdout)["shape"] == [64, 80, 3]
    assert "1 file OK" in run("verify", "-", input=data).stdout
    bands = pcacodec.encode(noise(9, 7, 5), lossless=True)
    assert_same(imagecodecs.tiff_decode(run("decode", "-", input=bands).stdout_bytes), noise(9, 7, 5))


def test_a_closed_pipe_ends_quietly(tmp_path):
    (tmp_path / "a.pca").write_bytes(pcacodec.encode(noise(400, 400, 3), lossless=True))
    with start("decode", "a.pca", "-o", "-", stdout=subprocess.PIPE) as process:
        process.stdout.read(10)
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


def test_progress_shows_on_a_terminal_only():
    code = """if True:
        import time
        from pcacodec.cli import console
        with console.progress("[red]a name", 4) as update:
            for done in (1, 2, 3):
                time.sleep(console.PROGRESS_DELAY)
                update(done)
    """
    assert python(code).stderr == ""
    ours, theirs = pty.openpty()
    subprocess.run([sys.executable, "-c", code], env=ENVIRONMENT | {"TERM": "xterm"}, stderr=theirs, check=True)
    shown = os.read(ours, 1 << 16).decode()
    os.close(ours), os.close(theirs)
    assert all(text in shown for text in ("[red]a name", "75%", "left"))


def test_the_librarys_notices_are_shown_unless_quiet(tmp_path, monkeypatch):
    def announcing(*arguments, original=encoding.write_source, **options):
        logging.getLogger("pcacodec").info("Compiling.")
        return original(*arguments, **options)

    monkeypatch.setattr(encoding, "write_source", announcing)
    save_png(tmp_path / "other.png", scene())
    assert "Compiling." in run("encode", ".", "--lossless", "--threads", "2").stderr
    assert run("encode", ".", "--lossless", "--threads", "2", "--force", "--quiet").stderr == ""


def test_info_describes_files_and_models(models):
    run("encode", "photo.png", "-m", models[0])
    model_id = pcacodec.Model.load(models[0]).id
    text = run("info", "photo.png.pca").stdout
    assert all(word in text for word in ("80 x 64", model_id, "variance", "bits"))
    file, model = json.loads(run("info", "photo.png.pca", models[0], "--json").stdout)
    assert (file["model"], model["id"], model["coder"]) == (model_id, model_id, "classic")
    assert model_id in run("info", models[0]).stdout


def test_a_trained_model_is_left_at_the_root_and_found_from_below(tmp_path, models):
    save_png(tmp_path / "in/deep/er/a.png", scene())
    model_id = pcacodec.Model.load(models[0]).id
    assert model_id in run("encode", "in", "-o", "out", "-m", models[0]).stderr
    assert names(tmp_path / "out") == sorted([f"{model_id}.pcam", "deep/er/a.png.pca"])
    (tmp_path / "out").rename("moved")
    run("verify", "moved/deep/er/a.png.pca")
    run("decode", "moved", "-o", "back")
    assert names(tmp_path / "back") == ["deep/er/a.png"]


def test_missing_wrong_and_damaged_models_are_told_apart(tmp_path, models, monkeypatch):
    run("encode", "photo.png", "-m", models[0], "-o", "out/")
    (copy,) = (tmp_path / "out").glob("*.pcam")
    assert "wrong model" in refused("verify", "out", "-m", models[1])
    copy.write_bytes(copy.read_bytes()[:-1])
    assert "damaged" in refused("verify", "out")
    assert "damaged" in refused("encode", "photo.png", "-m", models[0], "-o", "out/b.pca")
    copy.unlink()
    assert all(text in refused("verify", "out") for text in ("not found", copy.stem, str(tmp_path / "out")))
    run("encode", "photo.png", "-m", models[0], "-o", "out/", "--skip-existing")
    run("verify", "out")
    copy.unlink()
    monkeypatch.setenv("PCACODEC_MODELS", str(models[0].parent))
    run("verify", "out")


def test_an_embedded_model_needs_no_copy(tmp_path, models):
    run("encode", "photo.png", "-m", models[0], "--embed-model", "--bpp", "8")
    assert names(tmp_path) == ["photo.png", "photo.png.pca"]
    run("verify", "photo.png.pca")
