import json
import shutil
import signal

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from jsenet.runs import checkpoints
from jsenet.runs.run import Run, writing
from jsenet.training import trainer
from tests.support import TINY, assert_same_weights, read_log


def weights_at(run, step):
    return checkpoints.read(Run(run).checkpoint_path(step)).weights


@pytest.fixture
def copy(trained, tmp_path):
    return shutil.copytree(trained, tmp_path / "moved")


def test_the_loss_falls_and_is_logged(trained):
    rows = read_log(trained, "training")
    assert [row["stage"] for row in rows] == ["coarse"] * 120 + ["refine"] * 40
    totals = np.array([float(row["total"]) for row in rows])
    assert totals[100:120].mean() < 0.7 * totals[:10].mean()
    assert [row["step"] for row in read_log(trained, "validation")] == ["40", "80", "120", "160"]
    for name, tag in ("training", "dual_s1"), ("validation", "miou"):
        assert tag in EventAccumulator(str(trained / "logs" / name)).Reload().Tags()["tensors"]


def test_stage_two_changes_the_refinement_and_nothing_else(trained):
    before, after = weights_at(trained, 120), weights_at(trained, 160)
    changed = {name for name in before if not np.array_equal(before[name], after[name])}
    learnt = {name for name in before if name.startswith("refinement/") and "_points" not in name}
    assert changed == learnt


def test_a_stopped_run_ends_as_one_left_alone_and_traces_once_a_stage(
    trained, rooms, cache_dir, tmp_path, cli, monkeypatch
):
    steps, trace_step, rate = [], trainer.trace_step, trainer.learning_rate

    def interrupted_rate(config, stage, step):
        if step == 49:
            signal.raise_signal(signal.SIGTERM)
        return rate(config, stage, step)

    monkeypatch.setattr(trainer, "learning_rate", interrupted_rate)
    monkeypatch.setattr(trainer, "trace_step", lambda *a: steps.append(trace_step(*a)) or steps[-1])
    command = ["train", "--dataset", rooms, "--run_dir", tmp_path, "--cache_dir", cache_dir, *TINY]
    cli(*command, status=130)
    assert "Resuming at step 50\n" in cli(*command).err

    assert_same_weights(tmp_path, trained)
    assert read_log(tmp_path, "training") == read_log(trained, "training")
    assert len({row["points"] for row in read_log(tmp_path, "training")}) > 50
    assert [step.experimental_get_tracing_count() for step in steps] == [1, 1, 1]


def test_a_moved_run_trains_longer(copy, cache_dir, cli):
    printed = cli("train", "--run_dir", copy, "--cache_dir", cache_dir, "--set", "refine_epochs=3")
    assert "Resuming at step 160" in printed.err
    assert Run(copy).checkpoint_steps() == [160, 180]


def test_other_settings_are_refused_by_name(copy, refused):
    assert "its width is 8, not 16" in refused("train", "--run_dir", copy, "--set", "width=16")
    assert "its epochs is 6, not 9" in refused("train", "--run_dir", copy, "--set", "epochs=9")
    assert "its seed is 0, not 1" in refused("train", "--run_dir", copy, "--seed", 1)


def test_a_damaged_checkpoint_gives_way_to_the_one_before(copy, caplog):
    run = Run(copy)
    path = run.checkpoint_path(160)
    path.write_bytes(path.read_bytes()[:100_000])
    assert checkpoints.latest(run).step == 120
    assert "step_00000160.h5 is damaged" in caplog.text


def test_two_processes_cannot_write_one_run(copy, cache_dir, refused):
    with writing(copy):
        assert "another process" in refused("train", "--run_dir", copy, "--cache_dir", cache_dir)


def test_a_folder_with_other_files_is_left_alone(rooms, refused):
    assert "not empty" in refused("train", "--dataset", "demo", "--run_dir", rooms)


def test_a_run_from_a_later_release_is_refused(copy, refused):
    record = json.loads((copy / "run.json").read_text())
    (copy / "run.json").write_text(json.dumps({**record, "version": 99}))
    assert "upgrade jsenet" in refused("test", "--run_dir", copy)
