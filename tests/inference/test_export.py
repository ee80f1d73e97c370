import json
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import jsenet
from jsenet.cli import main
from jsenet.data.sources.demo import generate_room
from tests.support import ROOM_IDS

PLAIN_TENSORFLOW = """
import sys
import numpy as np
import tensorflow as tf

folder, inputs, outputs = sys.argv[1:]
given, model = np.load(inputs), tf.saved_model.load(folder)
crops = {name: given[name] for name in ("points", "features", "lengths")}
room = model.signatures["room"](points=given["raw"], colors=given["colors"])
np.savez(outputs, labels=room["labels"], **model.signatures["serving_default"](**crops))
assert "jsenet" not in sys.modules
"""


@pytest.fixture(scope="module")
def exported(tested, tmp_path_factory):
    folder = tmp_path_factory.mktemp("exports") / "stock"
    assert main(["export", "--run_dir", str(tested), "--output", str(folder)]) == 0
    return folder


def test_plain_tensorflow_runs_both_signatures(exported, model, tmp_path):
    room = generate_room(7, density=150)
    crops = {
        "points": room.points[::3][:3000].astype("f4"),
        "features": np.random.default_rng(0).random((3000, 5), "f4"),
        "lengths": np.array([1999, 1, 1000], "i4"),
    }
    np.savez(tmp_path / "in.npz", raw=room.points + 5e6, colors=room.colors, **crops)
    arguments = [exported, tmp_path / "in.npz", tmp_path / "out.npz"]
    subprocess.run([sys.executable, "-c", PLAIN_TENSORFLOW, *arguments], check=True, cwd=tmp_path)

    served = np.load(tmp_path / "out.npz")
    for name, expected in model.forward(**crops).items():
        assert_allclose(served[name], expected, rtol=0, atol=1e-4)
    assert np.mean(served["labels"] == ROOM_IDS[room.labels]) > 0.6


def test_an_export_loads_as_its_run_and_tells_no_paths(exported, model, rooms):
    loaded = jsenet.load(exported)
    assert (loaded.classes, loaded.config) == (model.classes, model.config)
    assert loaded.trained.edge_thresholds == model.trained.edge_thresholds
    for ours, theirs in zip(loaded.network.weights, model.network.weights, strict=True):
        assert_array_equal(ours, theirs)
    asset = (exported / "assets" / "jsenet.json").read_text()
    assert json.loads(asset)["run"]["classes"]["names"][0] == "ceiling"
    assert str(rooms) not in asset


def test_native_keeps_the_fast_ops(exported, tested, tmp_path, cli, refused):
    cli("export", "--run_dir", tested, "--output", tmp_path / "fast", "--native")
    assert b"JsenetKpconv" in (tmp_path / "fast" / "saved_model.pb").read_bytes()
    assert b"Jsenet" not in (exported / "saved_model.pb").read_bytes()
    assert "not empty" in refused("export", "--run_dir", tested, "--output", tmp_path / "fast")
