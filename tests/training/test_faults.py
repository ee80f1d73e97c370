import numpy as np
import pytest
import tensorflow as tf

import jsenet
from jsenet.metrics.scores import Scores
from jsenet.runs import checkpoints
from jsenet.runs.run import Run
from jsenet.training import trainer
from jsenet.training.state import TrainingState
from tests.support import LIGHT, read_log, settings, small_disk


@pytest.fixture
def train(rooms, cache_dir, tmp_path):
    return ["train", "--dataset", rooms, "--cache_dir", cache_dir, "--run_dir", tmp_path, *LIGHT]


def test_one_bad_step_is_skipped_and_ten_stop_the_run(train, tmp_path, cli, monkeypatch):
    batches = TrainingState.batches

    def spoiled(self):
        for (batch,) in batches(self):
            is_bad = self.step in (0, 3) or self.step >= 12
            yield [{**batch, "features": batch["features"] * (1e30 if is_bad else 1)}]

    monkeypatch.setattr(TrainingState, "batches", spoiled)
    printed = cli(*train, *settings("steps=40 checkpoint_steps=5"), status=1).err

    assert "Step 4 changed nothing" in printed
    assert "steps 13 to 22 were not finite" in printed.splitlines()[-1]
    assert "which keeps step 10" in printed
    kept = checkpoints.latest(Run(tmp_path))
    assert (kept.step, kept.optimizer["steps"]) == (10, 8)
    assert all(np.isfinite(value).all() for value in kept.weights.values())


def test_out_of_memory_names_the_settings_and_they_can_be_lowered(train, refused, monkeypatch):
    def exhausting(*arguments):
        return lambda *step: tf.zeros([2**22, 2**22]) + tf.ones([])

    assert "lower batch_blocks" in refused(*train, *settings("model=ps2net block_points=100000000"))
    monkeypatch.setattr(trainer, "trace_step", exhausting)
    assert "out of memory; lower batch_spheres" in refused(*train)


def test_a_full_disk_loses_nothing_and_the_best_is_kept(train, tmp_path, cli, refused, monkeypatch):
    scores = iter([0.2, 0.5, 0.3, 0.4, 0.4])
    absent = {"overall_accuracy": None, "mmf": None}
    monkeypatch.setattr(Scores, "summary", lambda *_: {"miou": next(scores), **absent})
    train += settings("width=2000 checkpoint_steps=2 validation_batches=1")
    cli(*train, "--set=steps=6")
    before = {path: path.read_bytes() for path in tmp_path.glob("checkpoints/*")}
    with small_disk(100_000):
        assert "step_00000008.h5: File too large" in refused(*train, "--set=steps=8")
    assert {path: path.read_bytes() for path in tmp_path.glob("checkpoints/*")} == before

    assert "Resuming at step 6" in cli(*train, "--set=steps=8").err
    assert [row["step"] for row in read_log(tmp_path, "validation")] == ["2", "4", "6", "8"]
    assert (jsenet.load(tmp_path).step, jsenet.load(tmp_path, "best").step) == (8, 4)
