import shutil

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
    assert float(read_log(whole, "training")[-1]["rehearsed_classes"]) > 0

    stopped = shutil.copytree(whole, tmp_path / "stopped")
    Run(stopped).checkpoint_path(30).unlink()
    jsenet.train(run_dir=stopped, cache_dir=cache_dir)
    assert_same_weights(whole, stopped)


def test_the_teacher_is_content_with_its_own_results_in_any_order_of_the_classes(indoor):
    names = ["pipe", *reversed(indoor.classes.names)]
    teacher = Teacher(indoor, indoor.record.replace(classes=Classes.numbered(names)))
    teacher.enter_stage("refine")
    points, colors, _ = simulate(2)
    features = np.c_[np.ones(len(points)), colors / 255, points[:, 2]].astype("f4")
    batch = {"points": points.astype("f4"), "features": features}
    batch["lengths"] = np.int32([1000, 2000, len(points) - 3000])
    said = indoor.forward(**batch)
    batch = tf.nest.map_structure(tf.constant, batch)
    batch["is_rehearsed"] = tf.range(len(points)) >= 1000

    def losses(wrong_rows):
        outputs = {name: np.pad(values[:, ::-1], ((0, 0), (1, 0))) for name, values in said.items()}
        for values in outputs.values():
            values[wrong_rows] = np.eye(len(names))[0]
        terms = teacher.loss_terms(tf.nest.map_structure(tf.constant, outputs), batch)
        return np.array(list(terms.values()))

    assert losses(slice(0, 1000)) == pytest.approx([0, 0], abs=1e-3)
    assert (losses(slice(1000, 3000)) > 1).all()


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
