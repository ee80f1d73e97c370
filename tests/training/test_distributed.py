"""Two logical devices, and two processes on loopback."""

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

from jsenet.data.prepare import TileSettings, prepare
from jsenet.data.randomness import Purpose, generator
from jsenet.data.sources import open_dataset
from jsenet.models.registry import cropper_of
from jsenet.runs import checkpoints
from jsenet.runs.loading import read_record
from jsenet.runs.run import Run
from jsenet.training.cluster import slurm_config
from jsenet.utils.variables import assign, values_of
from tests.support import ROOT, assert_same_weights, read_log, settings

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
        train = ["train", "--dataset", rooms, "--cache_dir", cache_dir, "--run_dir", run, *PLAIN]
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


def test_an_update_is_that_of_both_batches_by_hand(mirrored, rooms, cache_dir):
    run = Run(mirrored)
    record = read_record(mirrored)
    config, budget = record.config, record.point_budget
    before, after = (checkpoints.read(run.checkpoint_path(step)) for step in (5, 6))
    scans = open_dataset(str(rooms), None, cache_dir).scans("train", config)
    scenes = prepare(scans, TileSettings.of(config, 10), cache_dir)
    cropper = cropper_of(scenes, config, most_points=budget)
    sampler, network = cropper.sampler(), record.build_network()
    sampler.restore(before.sampler)

    results, sizes = [], []
    for number in (10, 11):
        assign(network.named_weights(), before.weights, mirrored)
        batch = cropper.batch(sampler.next_batch(budget), generator(0, Purpose.TRAINING, number))
        with tf.GradientTape() as tape:
            loss = network.loss_terms(network(batch, training=True), batch)["classes"]
        keras.optimizers.SGD(0.01).apply(
            tape.gradient(loss, network.trainable_weights), network.trainable_weights
        )
        results.append(values_of(network.named_weights()))
        sizes.append(len(batch["points"]))

    assert max(sizes) > 1.05 * min(sizes)
    assert int(read_log(mirrored, "training")[-1]["points"]) == sum(sizes)
    for name, actual in after.weights.items():
        expected = np.average([own[name] for own in results], axis=0, weights=sizes)
        assert_allclose(actual, expected, rtol=2e-6, atol=1e-7, err_msg=name)
    for copies in np.load(mirrored.with_name("run_.npz")).values():
        assert_array_equal(*copies)


def test_two_workers_outlive_a_kill_and_end_as_two_devices_do(mirrored, start, tmp_path):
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
    assert_same_weights(tmp_path / "run", mirrored)
    assert read_log(tmp_path / "run", "training") == read_log(mirrored, "training")
    chief, other = (np.load(tmp_path / f"{name}_0.npz") for name in ("run", "link"))
    for name in chief:
        assert_array_equal(chief[name], other[name])


def test_slurm_tasks_find_their_own_addresses(monkeypatch):
    assert slurm_config() is None
    facts = {"STEP_NUM_TASKS": 3, "STEP_NODELIST": "n[9-10]", "STEP_TASKS_PER_NODE": "2,1"}
    for name, value in {**facts, "JOB_ID": 1, "PROCID": 1, "LOCALID": 1}.items():
        monkeypatch.setenv(f"SLURM_{name}", str(value))
    monkeypatch.setenv("SLURMD_NODENAME", "n9")
    assert slurm_config() == {
        "cluster": {"worker": ["n10:20016", "n9:20016", "n9:20017"]},
        "task": {"type": "worker", "index": 2},
    }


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
