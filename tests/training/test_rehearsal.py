import shutil
from unittest import mock

import numpy as np
import pytest
import tensorflow as tf

import jsenet
from jsenet.datasets import rehearsed
from jsenet.runs.run import Run
from jsenet.scans.classes import Classes
from jsenet.simulation.landscape import simulate_landscape
from jsenet.simulation.scanner import simulate
from jsenet.training.rehearsal import Teacher
from jsenet.training.transfer import transfer
from tests.support import assert_same_weights, read_log
from tests.training.test_few_labels import clicked


@pytest.fixture(autouse=True)
def _few_scans(monkeypatch):
    monkeypatch.setattr(rehearsed, "_SEEDS", range(300_000, 300_003))


def test_a_run_on_clicks_rehearses_and_resumes_exactly(tiny_run, cache_dir, tmp_path):
    scan = clicked(tmp_path, ["wall", "floor"], renamed="panel")
    options = {"grid_size": 0.1, "steps": 30, "checkpoint_steps": 20, "cache_dir": cache_dir}
    whole = jsenet.train(scan, tmp_path / "whole", init_from=tiny_run, **options).folder
    assert float(read_log(whole, "training")[-1]["distillation"]) > 0

    stopped = shutil.copytree(whole, tmp_path / "stopped")
    Run(stopped).checkpoint_path(30).unlink()
    jsenet.train(run_dir=stopped, cache_dir=cache_dir)
    assert_same_weights(whole, stopped)


def test_only_corrections_are_learnt_and_all_else_is_distilled(indoor):
    names = ["pipe", *reversed(indoor.classes.names)]
    teacher = Teacher(indoor, indoor.record.replace(classes=Classes.numbered(names)))
    teacher.enter_stage("refine")
    points, colors, _ = simulate(2)
    features = np.c_[np.ones(len(points)), colors / 255, points[:, 2]].astype("f4")
    batch = {"points": points.astype("f4"), "features": features, "lengths": [len(points)]}
    said = {n: np.pad(v[:, ::-1], ((0, 0), (1, 0))) for n, v in indoor.forward(**batch).items()}
    corrected, agreed, unlabelled, rehearsed = np.split(np.arange(len(points)), [500, 2000, 3000])
    labels = np.full(len(points), -1, np.int32)
    labels[corrected], labels[agreed] = 0, said["class_probabilities"][agreed].argmax(axis=1)
    batch |= {"labels": labels, "is_rehearsed": np.arange(len(points)) >= rehearsed[0]}
    counting = mock.Mock(
        loss_terms=lambda _, targets: {"labels": np.float32(np.sum(targets["labels"] >= 0))}
    )

    def losses(wrong_rows):
        outputs = {name: values.copy() for name, values in said.items()}
        for values in outputs.values():
            values[wrong_rows] = np.eye(len(names))[0]
        tensors = ({n: tf.constant(v) for n, v in arrays.items()} for arrays in (outputs, batch))
        return {name: float(loss) for name, loss in teacher.loss_terms(counting, *tensors).items()}

    assert losses([])["labels"] == 500 * 500 / 2000
    assert losses(np.r_[corrected, unlabelled])["distillation"] == pytest.approx(0, abs=1e-3)
    assert losses(agreed)["distillation"] > 1
    assert losses(rehearsed)["distillation"] > 1


def test_only_layers_that_are_wholly_the_starts_keep_their_statistics(indoor):
    record = indoor.record.replace(classes=Classes.numbered([*indoor.classes.names, "pipe"]))
    network = record.build_network()
    transfer(indoor, network, record)
    teacher = Teacher(indoor, record)
    teacher.hold_statistics(network)

    assert network.stem.norm.is_held
    assert network.region.head.hidden.norm.is_held
    assert not network.edge.head.hidden.norm.is_held  # Its kernel is as wide as the classes.
    slow = teacher.rate_factors(network)
    assert "region/head/hidden/kernel" in slow
    assert not {"region/head/logits/kernel", "edge/head/hidden/kernel"} & slow.keys()


def test_aerial_knows_a_generated_landscape():
    points, codes, has_later_return = simulate_landscape(300_001)
    fields = {"later_return": has_later_return.astype("f4")}
    labels = jsenet.load("aerial").predict(points, fields=fields, units="m", up="z").labels
    assert np.mean(labels == codes) > 0.85
