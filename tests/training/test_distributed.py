"""Two logical devices, and two processes on loopback."""

import itertools
import json
import os
import socket
import subprocess
import sys

import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal

from jsenet.datasets import open_dataset
from jsenet.models.registry import cropper_of
from jsenet.ops import gpu
from jsenet.runs import checkpoints
from jsenet.runs.loading import read_record
from jsenet.runs.run import Run
from jsenet.sampling.randomness import Purpose, generator
from jsenet.tiles.prepare import TileSettings, prepare
from jsenet.training.cluster import Cluster, communication, slurm_config
from jsenet.training.planning import Planner
from jsenet.utils import slurm
from jsenet.utils.errors import InputError
from jsenet.utils.variables import assign, values_of
from tests.support import ROOT, read_log, settings

# Plain SGD at a constant rate, so that a step can be done by hand.
PLAIN = settings(
    "model=tiny width=4 grid_size=0.1 standardize=false optimizer=sgd momentum=0 "
    "schedule=exponential learning_rate=0.01 weight_decay=0 clip_norm=0 validation_batches=1 "
    "steps_per_epoch=6 epochs=1 checkpoint_steps=1"
)


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return f"127.0.0.1:{server.getsockname()[1]}"


@pytest.fixture(scope="module")
def start(rooms, cache_dir):
    def start_(run, cpus=1, killed_at=0, task=None):
        output = run.with_name(f"{run.name}_{task['task']['index'] if task else ''}.npz")
        cache = run.with_name("cache") if task else cache_dir
        if not cache.exists():  # Workers find the tiles, but have to survey the files.
            cache.mkdir()
            (cache_dir / "tiles").mkdir(exist_ok=True)
            (cache / "tiles").symlink_to(cache_dir / "tiles")
        train = ["train", "--dataset", rooms, "--cache_dir", cache, "--run_dir", run, *PLAIN]
        command = [
            sys.executable,
            *map(str, ["-m", "tests.training.worker", cpus, output, killed_at, *train]),
        ]
        env = {**os.environ, "TF_CONFIG": json.dumps(task or {})}
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        return subprocess.Popen(command, env=env, cwd=ROOT, text=True, **pipes)

    return start_


def finish(*processes):
    try:
        return [(p.communicate(timeout=300)[0], p.returncode) for p in processes]
    finally:
        for process in processes:
            process.kill()


@pytest.fixture(scope="module")
def mirrored(start, tmp_path_factory):
    run = tmp_path_factory.mktemp("mirrored") / "run"
    ((printed, status),) = finish(start(run, cpus=2))
    assert status == 0, printed
    return run


def assert_last_update_by_hand(folder, replicas_of_workers, rooms, cache_dir):
    """The batches are planned afresh, as by workers that were never interrupted."""
    run, record = Run(folder), read_record(folder)
    config, budget = record.config, record.point_budget
    before, after = (checkpoints.read(run.checkpoint_path(step)) for step in (5, 6))
    scans = open_dataset(str(rooms), None, cache_dir).scans("train", config)
    scenes = prepare(scans, TileSettings.of(config, 10), cache_dir)
    cropper = cropper_of(scenes, config, most_points=budget)
    network, planned = record.build_network(), {}
    for local in replicas_of_workers:
        planned.update(itertools.islice(Planner(cropper, budget, local, 2).batches_from(0), 12))

    results, sizes = [], []
    for number in (10, 11):
        assign(network.named_weights(), before.weights, folder)
        batch = cropper.batch(planned[number], generator(0, Purpose.TRAINING, number))
        with tf.GradientTape() as tape:
            loss = network.loss_terms(network(batch, training=True), batch)["classes"]
        keras.optimizers.SGD(0.01).apply(
            tape.gradient(loss, network.trainable_weights), network.trainable_weights
        )
        results.append(values_of(network.named_weights()))
        sizes.append(len(batch["points"]))

    assert max(sizes) > 1.05 * min(sizes)
    assert int(read_log(folder, "training")[-1]["points"]) == sum(sizes)
    for name, actual in after.weights.items():
        expected = np.average([own[name] for own in results], axis=0, weights=sizes)
        assert_allclose(actual, expected, rtol=2e-6, atol=1e-7, err_msg=name)


def test_an_update_is_that_of_both_batches_by_hand(mirrored, rooms, cache_dir):
    assert_last_update_by_hand(mirrored, [range(2)], rooms, cache_dir)
    for copies in np.load(mirrored.with_name("run_.npz")).values():
        assert_array_equal(*copies)


@pytest.mark.slow
def test_two_workers_outlive_a_kill_and_learn_from_both_batches(start, tmp_path, rooms, cache_dir):
    def both(killed_at):
        cluster = {"chief": [free_address()], "worker": [free_address()]}
        tasks = [{"cluster": cluster, "task": {"type": job, "index": 0}} for job in cluster]
        chief = start(tmp_path / "run", task=tasks[0])
        return finish(chief, start(tmp_path / "link", killed_at=killed_at, task=tasks[1]))

    (tmp_path / "link").symlink_to(tmp_path / "run")
    (printed, status), (_, killed) = both(killed_at=3)
    assert (status, killed) == (1, -9), printed
    assert "jsenet: lost another worker" in printed
    assert "Traceback" not in printed

    for printed, status in both(killed_at=0):
        assert status == 0, printed
        assert "Resuming at step 3" in printed
    assert_last_update_by_hand(tmp_path / "run", [range(1), range(1, 2)], rooms, cache_dir)
    assert len(read_log(tmp_path / "run", "training")) == 6
    chief, other = (np.load(tmp_path / f"{name}_0.npz") for name in ("run", "link"))
    for name in chief:
        assert_array_equal(chief[name], other[name])


@pytest.fixture
def srun(monkeypatch):
    """The variables are those that Slurm 22.05 sets."""

    def as_task(cards="", **facts):
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", cards)
        for name, value in facts.items():
            monkeypatch.setenv(f"SLURM_{name}", str(value))

    return as_task


def test_slurm_tasks_find_their_own_addresses(srun, monkeypatch):
    assert slurm_config(distributed=False) is None
    srun(STEP_NUM_TASKS=3, STEP_NODELIST="n[9-10]", STEP_TASKS_PER_NODE="2,1")
    srun(JOB_ID=1, PROCID=1, LOCALID=1, NODEID=0)
    monkeypatch.setenv("SLURMD_NODENAME", "n9")
    assert slurm_config(distributed=True) == {
        "cluster": {"worker": ["n10:20016", "n9:20016", "n9:20017"]},
        "task": {"type": "worker", "index": 2},
    }
    srun(GPUS_ON_NODE=1)
    with pytest.raises(InputError, match="more tasks than GPUs"):
        slurm_config(distributed=True)


def test_several_tasks_join_only_when_asked(srun, refused):
    assert "start it with srun" in refused("train", "--dataset", "demo", "--distributed")
    srun(STEP_NUM_TASKS=1)
    assert slurm_config(distributed=True) is None
    srun(STEP_NUM_TASKS=2, STEP_TASKS_PER_NODE=2, NODEID=0, GPUS_ON_NODE=1)
    assert "give --distributed" in refused("train", "--dataset", "demo")
    assert "more tasks than GPUs" in refused("train", "--dataset", "demo", "--distributed")
    assert "TF_CONFIG" not in os.environ


def test_an_interactive_shell_trains_alone_on_all_its_cards(srun, monkeypatch, tmp_path):
    terminal = tmp_path / "tty"
    terminal.touch()
    monkeypatch.setattr(slurm, "_TERMINAL", terminal)
    srun("0,1", STEP_NUM_TASKS=2, STEP_TASKS_PER_NODE=2, NODEID=0, LOCALID=0, GPUS_ON_NODE=2)
    srun("0,1", PTY_PORT=45418)
    slurm.take_own_cards()
    assert os.environ["CUDA_VISIBLE_DEVICES"] == "0,1"
    assert Cluster().size == 1
    with pytest.raises(InputError, match="without --pty"):
        Cluster(distributed=True)

    terminal.unlink()  # as for the tasks of an srun that is typed in that shell
    with pytest.raises(InputError, match="give --distributed"):
        Cluster()


@pytest.mark.parametrize(
    ("tasks", "seen", "own"),
    [
        ("8,2(x2)", "4,5,6,7", "6,7"),
        ("3(x3)", "0,1,2,3", "1"),
        ("2(x2),1", "0,1,2,3", "0,1,2,3"),
        ("2(x3)", "2,3", "2,3"),  # Slurm has bound them.
        ("2(x3)", "", ""),
    ],
)
def test_slurm_tasks_on_one_host_take_different_cards(tasks, seen, own, srun):
    srun(seen, STEP_TASKS_PER_NODE=tasks, NODEID=2, LOCALID=1, GPUS_ON_NODE=4)
    for _ in "once", "again":
        slurm.take_own_cards()
        assert os.environ["CUDA_VISIBLE_DEVICES"] == own


def test_gpus_talk_through_nccl(monkeypatch):
    assert communication().implementation.name == "RING"
    monkeypatch.setattr(gpu, "is_visible", lambda: True)
    assert communication().implementation.name == "NCCL"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{cluster}", "TF_CONFIG: Invalid JSON"),
        ('{"cluster": {"ps": ["a:1"]}, "task": {"type": "ps", "index": 0}}', "'chief' or 'worker'"),
        ('{"cluster": {"worker": []}, "task": {"type": "worker", "index": 0}}', "no worker 0"),
        ('{"cluster": {"worker": ["", ""]}, "task": {"type": "worker", "index": 0}}', "--run_dir"),
    ],
)
def test_a_bad_cluster_is_named(text, message, refused, monkeypatch):
    monkeypatch.setenv("TF_CONFIG", text)
    assert message in refused("train", "--dataset", "demo")
