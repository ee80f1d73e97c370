import csv
import re

import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal

from jsenet import ops
from jsenet.benchmark.published_ps2net import PublishedPS2Net
from jsenet.models import PS2Net
from tests.support import REFERENCE

CASE = dict(np.load(REFERENCE / "ps2net" / "case.npz"))
ROWS = CASE["points"].reshape(512, 9)
INPUTS = {"points": ROWS[:, :3], "features": ROWS[:, 3:], "lengths": np.array([256, 256], "i4")}
TARGETS = {"labels": CASE["labels"].ravel()}


def build(kind=PS2Net, columns=9, classes=13, **options):
    network = kind(classes, **options)
    network.build({"features": (None, columns - 3)})
    return network


def with_reference_weights(kind=PS2Net):
    """The network, and its variables in the order of the table."""
    network = build(kind, dropout=0.0)
    named = {re.sub("local/|norm/", "", name): v for name, v in network.named_weights().items()}
    with (REFERENCE / "ps2net" / "variables.tsv").open() as stream:
        rows = list(csv.DictReader(stream, delimiter="\t"))
    assert set(named) == {row["name"] for row in rows}
    for row in rows:
        rng, shape = np.random.RandomState(int(row["index"])), map(int, row["shape"].split(","))
        named[row["name"]].assign(rng.uniform(float(row["lo"]), float(row["hi"]), tuple(shape)))
    return network, {row["name"]: named[row["name"]] for row in rows}


@pytest.mark.parametrize(
    ("options", "count"),
    [
        ({}, 1_943_501),
        ({"columns": 6}, 1_943_117),
        ({"columns": 3, "classes": 20, "learn_unlabelled": True}, 1_943_765),
        ({"variant": "ps2net_no_netvlad"}, 876_941),
        ({"variant": "ps2net_no_edgeconv"}, 3_246_989),
        ({"variant": "ps2net_no_local"}, 1_895_309),
    ],
)
def test_parameter_counts(options, count):
    assert sum(np.prod(weight.shape) for weight in build(**options).trainable_weights) == count


def test_the_graph_is_the_references(backend):
    table = ops.knn(*[INPUTS["points"], INPUTS["lengths"]] * 2, 20).numpy()
    assert_array_equal(table.reshape(2, 256, 20) % 256, CASE["knn"])


@pytest.mark.parametrize(
    ("mode", "logits", "norms"), [("eval", 1e-4, 5e-3), ("train", 1e-3, 3e-2)], ids=str
)
@pytest.mark.parametrize("path", ["native", "tensorflow", "published"])
def test_logits_loss_and_gradient_norms_are_the_references(path, mode, logits, norms):
    network, named = with_reference_weights(PublishedPS2Net if path == "published" else PS2Net)
    with ops.use_backend(path.replace("published", "native")), tf.GradientTape() as tape:
        outputs = network(INPUTS, training=mode == "train")
        loss = network.loss_terms(outputs, TARGETS)["seg"]
    gradients = tape.gradient(loss, [v.value for v in named.values()], unconnected_gradients="zero")

    assert_allclose(outputs["logits"], CASE[f"logits_{mode}"].reshape(512, 13), rtol=0, atol=logits)
    assert float(loss) == pytest.approx(CASE[f"loss_{mode}"], abs=2e-5)
    actual = [tf.norm(tf.convert_to_tensor(gradient)) for gradient in gradients]
    assert_allclose(actual, CASE[f"grad_norms_{mode}"], rtol=norms, atol=1e-4 * (mode == "train"))
    for name in ("enc1", "enc2", "enc3", "enc4") if (path, mode) == ("native", "eval") else ():
        first = outputs[name].numpy().reshape(2, 256, -1)[:, :32]
        assert_allclose(first, CASE[f"{name}_eval"], rtol=0, atol=1e-4)
    for layer in ("enc1/project", "head3") if mode == "train" else ():
        for name in (f"{layer}/moving_mean", f"{layer}/moving_variance"):
            assert_allclose(named[name], CASE[f"after_{name.replace('/', '_')}"], rtol=0, atol=1e-5)


@pytest.mark.parametrize("variant", ["", "_no_netvlad", "_no_edgeconv", "_no_local"])
def test_order_and_company_do_not_matter_and_every_weight_learns(variant):
    network = build(width=8, variant=f"ps2net{variant}")
    order = np.random.default_rng(0).permutation(256)
    alone = {"points": ROWS[order, :3], "features": ROWS[order, 3:], "lengths": np.int32([256])}
    uneven = {**INPUTS, "lengths": np.int32([256, 3, 0, 253])}
    with tf.GradientTape() as tape:
        outputs = network(uneven)
        loss = network.loss_terms(outputs, TARGETS)["seg"]

    assert_allclose(network(alone)["logits"], outputs["logits"].numpy()[order], atol=1e-4)
    assert all(np.any(gradient) for gradient in tape.gradient(loss, network.trainable_weights))


def test_dropout_follows_the_seed():
    network = build(width=4)
    first, second, third = (
        network({**INPUTS, "seed": np.int64([0, n])}, training=True)["logits"] for n in (1, 2, 1)
    )
    assert_array_equal(first, third)
    assert not np.allclose(first, second)


def test_points_without_a_class_count_only_if_they_are_learnt():
    labels = np.array([0, -1, -2, 1], "i4")
    logits = np.log(
        [[0.5, 0.25, 0.25], [0.1, 0.1, 0.8], [0.3, 0.3, 0.4], [0.1, 0.3, 0.6]], dtype="f4"
    )
    left_out = PS2Net(2).loss_terms({"logits": logits[:, :2]}, {"labels": labels})
    learnt = PS2Net(2, learn_unlabelled=True).loss_terms({"logits": logits}, {"labels": labels})
    assert float(left_out["seg"]) == pytest.approx(-np.log([2 / 3, 3 / 4]).mean(), 1e-5)
    assert float(learnt["seg"]) == pytest.approx(-np.log([0.5, 0.8, 0.4, 0.3]).mean(), 1e-5)


def test_it_survives_keras_saving(tmp_path):
    network = build(width=2, standardize=True)
    network.compile(optimizer="adam")
    network.optimizer.build(network.trainable_weights)
    network.save(tmp_path / "network.keras")
    loaded = keras.saving.load_model(tmp_path / "network.keras")
    assert_array_equal(loaded(INPUTS)["logits"], network(INPUTS)["logits"])
    assert loaded.compiled
