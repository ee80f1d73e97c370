"""The network against values that the original computed, by way of `jsenet import`."""

import csv

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.neighbors import KDTree

import jsenet
from jsenet.cli import main
from jsenet.models.jsenet.original import original_names
from jsenet.settings.config import Config
from jsenet.training.optimizer import Optimizer
from jsenet.training.step import losses, trace_step
from jsenet.utils.variables import assign, values_of
from tests.support import REFERENCE

INPUTS = ("points", "features", "lengths")
TARGETS = ("labels", "edge_classes", "is_edge")


@pytest.fixture(scope="module", params=["s3dis", "scannet"])
def folder(request):
    return REFERENCE / "jsenet" / request.param


@pytest.fixture(scope="module")
def case(folder):
    return dict(np.load(folder / "case.npz"))


@pytest.fixture(scope="module")
def model(folder, case, tmp_path_factory):
    run = tmp_path_factory.mktemp("imported")
    limits = ",".join(map(str, case["neighbor_limits"]))
    assert main(["import", str(folder), "--run_dir", str(run), "--neighbor_limits", limits]) == 0
    return jsenet.load(run)


@pytest.fixture
def network(model):
    """Training mode moves the statistics, so they are put back."""
    weights = values_of(model.network.named_weights())
    yield model.network
    assign(model.network.named_weights(), weights, "")


def test_pyramid(backend, network, case):
    pyramid = network.pyramid(case["points"], case["lengths"])
    theirs = []  # For each level, the original's row for each of ours; padding stays padding.
    for level, points in enumerate(pyramid.points):
        expected = case[f"pyramid/points_{level}"]
        rows = KDTree(expected).query(points, return_distance=False)[:, 0]
        assert sorted(rows) == list(range(len(expected)))
        assert_allclose(points, expected[rows], atol=1e-5)
        theirs.append(np.r_[rows, len(rows)])

    tables = {"mean_filter": (pyramid.mean_filter, 0, 0)}
    for name, queries, supports in ("neighbors", 0, 0), ("pools", 1, 0), ("upsamples", 0, 1):
        for level, table in enumerate(getattr(pyramid, name)):
            tables[f"{name}_{level}"] = table, level + queries, level + supports
    assert len(tables) == 14
    for name, (table, queries, supports) in tables.items():
        expected = case[f"pyramid/{name}"][theirs[queries][:-1]]
        # The original drops the columns that are all padding.
        missing = ((0, 0), (0, table.shape[1] - expected.shape[1]))
        expected = np.pad(expected, missing, constant_values=theirs[supports][-1])
        # It also leaves the order at equal distance to chance, as for the two points of a voxel.
        assert_array_equal(np.sort(theirs[supports][table]), np.sort(expected), name)
        if name.startswith("upsamples"):
            assert_array_equal(theirs[supports][table[:, 0]], expected[:, 0], name)


@pytest.mark.parametrize(("mode", "count"), [("eval", 14), ("train", 2)])
def test_outputs(backend, network, case, mode, count):
    outputs = network({name: case[name] for name in INPUTS}, training=mode == "train")
    names = [key.partition("/")[2] for key in case if key.startswith(f"{mode}/")]
    assert len(names) == count
    for name in names:
        fine = name in ("edge_map_s1", "class_probabilities", "edge_scores")
        actual, expected = outputs[name].numpy()[case["rows"]], case[f"{mode}/{name}"]
        assert_allclose(actual, expected, rtol=0, atol=1e-4 if fine else 1e-3, err_msg=name)


def test_forward(model, case):
    outputs = model.forward(*(case[name] for name in INPUTS))
    assert set(outputs) == {"class_probabilities", "edge_scores"}
    for name, values in outputs.items():
        assert_allclose(values[case["rows"]], case[f"eval/{name}"], rtol=0, atol=1e-4)


def test_losses_and_gradient_norms(backend, network, case, folder):
    with tf.GradientTape() as tape:
        terms = losses(network, case, Optimizer(Config(), network))
    assert {f"loss/{name}" for name in terms} == {key for key in case if key.startswith("loss/")}
    for name, value in terms.items():
        assert_allclose(value, case[f"loss/{name}"], rtol=1e-4, err_msg=name)

    with (folder / "variables.tsv").open() as stream:
        norms = {
            row["name"]: row["gradient_norm"] for row in csv.DictReader(stream, delimiter="\t")
        }
    variables = dict(original_names(network))
    assert set(variables) == set(norms)
    assert len(variables) == len(network.weights)
    trainable = {name: variable.value for name, variable in variables.items() if variable.trainable}
    assert set(trainable) == {name for name, norm in norms.items() if norm}
    # A bias before a normalisation has no gradient, so its norm is rounding alone.
    rounding = np.finfo(np.float32).eps * max(float(norms[name]) for name in trainable)
    for name, gradient in tape.gradient(terms["total"], trainable).items():
        assert_allclose(
            tf.norm(gradient), float(norms[name]), rtol=1e-2, atol=rounding, err_msg=name
        )


def test_five_training_steps(tmp_path, cli):
    """The rate falls on the way, which tells TensorFlow 1's momentum from that of Keras."""
    folder = REFERENCE / "jsenet" / "s3dis"
    cli("import", folder, "--run_dir", tmp_path)
    network, case = jsenet.load(tmp_path).network, np.load(folder / "case.npz")
    batch = {name: tf.constant(case[name]) for name in (*INPUTS, *TARGETS)}
    signature = tf.nest.map_structure(tf.TensorSpec.from_tensor, batch)
    step = trace_step(
        network, Optimizer(Config(), network), signature, tf.distribute.get_strategy()
    )
    rates = [0.01, 0.01, 0.002, 0.002, 0.002]
    totals = [step([batch], rate, True, tf.zeros(2)).losses["total"] for rate in rates]
    assert_allclose(totals, [162.84001, 95.27991, 70.54349, 67.12402, 63.22316], rtol=1e-4)
