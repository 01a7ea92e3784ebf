import logging
import os
import signal
import time

import pytest

import pcacodec
from pcacodec.batch.encoding import Encoder
from pcacodec.batch.running.attempt import Room, attempt
from pcacodec.batch.tasks import Target, Task
from pcacodec.files import read_image
from tests.command_line import assert_same, names, refused, run, save_png, scene, start

distributed = pytest.importorskip("distributed")
FILES = 120


@pytest.fixture(scope="module")
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": logging.CRITICAL}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster:
        yield cluster


@pytest.fixture(autouse=True)
def collection(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed in range(FILES):
        save_png(tmp_path / f"in/{seed % 3}/{seed}.png", scene(seed=seed))


def test_a_cluster_writes_the_same_files_and_gets_the_model_once(tmp_path, cluster):
    pcacodec.train([scene()], coder="classic", block=4, masks=4).save("model.pcam")
    (tmp_path / "in/bad.png").write_text("not a picture")
    on_cluster = ["--scheduler", cluster.scheduler_address]
    assert "bad.png: not an image" in run("encode", "in", "-o", "far", "-m", "model.pcam", *on_cluster, status=1).stderr
    with distributed.Client(cluster, set_as_default=False) as client:
        received = client.run(lambda dask_worker: len(dask_worker.transfer_incoming_log))
    assert sum(received.values()) <= 1
    run("encode", "in", "-o", "near", "-m", "model.pcam", status=1)
    assert len(names(tmp_path / "far")) == FILES + 1
    for name in names(tmp_path / "near"):
        assert (tmp_path / "far" / name).read_bytes() == (tmp_path / "near" / name).read_bytes()
    assert f"{FILES} files OK" in run("verify", "far", *on_cluster).stdout
    run("decode", "far", "-o", "back", *on_cluster)
    assert_same(read_image("back/1/7.png").samples, pcacodec.decode("near/1/7.png.pca"))


def test_a_cluster_writes_the_same_pack(tmp_path, cluster):
    (tmp_path / "in/large.bin").write_bytes(bytes(range(256)) * 10_000)
    on_cluster = ["--scheduler", cluster.scheduler_address]
    run("encode", "in", "-o", "far.pca", *on_cluster)
    run("encode", "in", "-o", "near.pca")
    assert (tmp_path / "far.pca").read_bytes() == (tmp_path / "near.pca").read_bytes()
    assert f"{FILES + 1} files OK" in run("verify", "far.pca", "--source", "in", *on_cluster).stdout


def test_a_killed_worker_loses_no_file(tmp_path, cluster):
    victim = next(iter(cluster.workers.values())).pid
    with start("encode", "in", "-o", "out", "--lossless", "--scheduler", cluster.scheduler_address) as process:
        while process.poll() is None and not any((tmp_path / "out").rglob("*.pca")):
            time.sleep(0.002)
        os.kill(victim, signal.SIGKILL)
        assert len(list((tmp_path / "out").rglob("*.pca"))) < FILES
        assert f"{FILES} files: ".encode() in process.stderr.read()
        assert process.wait() == 0
    for seed in range(FILES):
        assert_same(pcacodec.decode(f"out/{seed % 3}/{seed}.png.pca"), scene(seed=seed))


def test_a_repeated_task_succeeds_but_replaces_nothing_else(tmp_path):
    task = Task(tmp_path / "in/0/0.png", targets=(Target(tmp_path / "a.pca"),))
    tasks = [task, task, task._replace(source=tmp_path / "in/1/1.png")]
    errors = [attempt(Encoder({"lossless": True}), [task], Room(1))[0].error for task in tasks]
    assert errors[:2] == [None, None]
    assert "already exists" in errors[2]


def test_a_wrong_address_is_one_line():
    assert "scheduler" in refused("encode", "in", "--scheduler", "nonsense://127.0.0.1")
