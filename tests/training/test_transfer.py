from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import jsenet
from jsenet.models.ps2net import settings as ps2net
from jsenet.models.registry import parse_config
from jsenet.runs.loading import read_record
from jsenet.runs.record import ModelRecord
from jsenet.scans.classes import Classes
from jsenet.training.transfer import transfer
from jsenet.utils.variables import values_of
from tests.support import LIGHT, REFERENCE, TINY, settings

RNG = np.random.default_rng(0)
POINTS, LENGTHS = RNG.random((300, 3), "f4"), np.int32([300])
MODELS = {"jsenet": {}, "ps2net": ps2net.PRESETS["quick"] | {"standardize": False}}


def record_of(model, names, **changes):
    config = parse_config({"model": model, "width": 4} | MODELS[model] | changes)
    return ModelRecord(config=config, classes=Classes.numbered(names), neighbor_limits=(9,) * 5)


def transferred(old, new):
    source, target = old.build_network(), new.build_network()
    for weight in source.trainable_weights:
        weight.assign(weight + RNG.normal(0, 0.05, weight.shape))
    stored = jsenet.Model(Path("source"), old, values_of(source.named_weights()))
    return source, target, transfer(stored, target, new)


def outputs(network, features):
    return network({"points": POINTS, "features": features, "lengths": LENGTHS})


@pytest.mark.parametrize("model", MODELS)
def test_classes_in_another_order_and_a_new_feature_change_no_result(model):
    old, new = record_of(model, "abc"), record_of(model, "CAB", extra_features=["intensity"])
    source, target, outcome = transferred(old, new)
    features = RNG.random((300, new.config.feature_count), "f4")

    assert not outcome["Reset"]
    for name in source.results:
        expected = outputs(source, features[:, :-1])[name].numpy()[:, [2, 0, 1]]
        assert_allclose(outputs(target, features)[name], expected, atol=2e-4)


def test_other_classes_reset_only_what_depends_on_them():
    old, new = record_of("jsenet", "abc"), record_of("jsenet", "wxyz", grid_size=0.08)
    source, target, outcome = transferred(old, new)
    assert "region/head/logits/kernel" in outcome["Reset"]
    assert not [name for name in outcome["Reset"] if name.startswith(("stem", "encoder"))]
    assert_array_equal(target.stem.conv.kernel, source.stem.conv.kernel)
    assert_allclose(target.stem.conv.kernel_points, 2 * source.stem.conv.kernel_points.numpy())


@pytest.mark.slow
def test_an_imported_checkpoint_is_fine_tuned(rooms, cache_dir, tmp_path, cli, refused):
    source, run = tmp_path / "imported", tmp_path / "tuned"
    cli("import", REFERENCE / "jsenet" / "s3dis", "--run_dir", source)
    train = ["train", "--dataset", rooms, "--cache_dir", cache_dir, "--init_from", source]
    train += [
        "--run_dir",
        run,
        *TINY,
        *settings("model=no_refinement steps=2 validation_batches=0"),
    ]
    assert "its width is 8, not 4" in refused(*train, "--set=width=4")
    assert "shares no weights" in refused(*train, "--set=model=ps2net")

    printed = cli(*train).err

    assert "Loaded: stem (6), encoder" in printed
    assert "Loaded for the classes and features of the same name: region (2)" in printed
    assert "Reset: edge (" in printed
    assert not read_record(run).config.standardize
    assert "Resuming at step 2" in cli(*train).err
    assert "it started from" in refused("train", "--run_dir", run, "--init_from", run)


def test_standardisation_stays_when_the_feature_that_caused_it_goes(
    rooms, cache_dir, tmp_path, cli
):
    train = ["train", "--dataset", rooms, "--cache_dir", cache_dir, *LIGHT, "--set=steps=1"]
    cli(*train, "--run_dir", tmp_path / "a", *settings("standardize=false extra_features=z"))
    cli(*train, "--run_dir", tmp_path / "b", "--init_from", tmp_path / "a")
    source, tuned = (jsenet.load(tmp_path / name).network.standardize for name in "ab")
    assert_array_equal(tuned.offset, source.offset[:-1])
    assert_array_equal(tuned.scale, source.scale[:-1])
