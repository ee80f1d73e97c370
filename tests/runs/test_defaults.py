"""Which model a command takes when none is named."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

import jsenet
from jsenet.datasets.demo import CLASSES, generate_room
from jsenet.runs.comparison import Comparison
from jsenet.runs.run import Run
from tests.support import ROOT, meadow, rgb, write_ply, xyz

TINY = {"model": "tiny", "width": 16, "grid_size": 0.1, "validation_batches": 0}
ROOM, OTHER_ROOM = generate_room(3, density=150), generate_room(4, density=150)


@pytest.fixture(autouse=True)
def _scans(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, room in ("room", ROOM), ("other", OTHER_ROOM):
        write_ply(tmp_path / f"{name}.ply", **xyz(room.points), **rgb(room.colors))
    write_ply(tmp_path / "meadow.ply", **xyz(meadow()))


@pytest.fixture
def models_for(cli):
    def predict(*names):
        printed = cli("predict", *names, "--output", "out/", "--overwrite")
        return re.findall(r"\(model: (.*)\)", printed.out), printed.err

    return predict


@pytest.fixture
def mine(tiny_run):
    return shutil.copytree(tiny_run, Path("runs/mine"))


def edit_record(run, **changes):
    record = json.loads((run / "run.json").read_text())
    record["config"] |= changes.pop("config", {})
    (run / "run.json").write_text(json.dumps(record | changes))


def test_a_run_is_taken_only_for_its_kind_of_scan(mine, models_for):
    models, notes = models_for("room.ply", "meadow.ply")
    assert models == ["runs/mine", "aerial"]
    assert "Not taking runs/mine for meadow.ply: it is for buildings" in notes


def test_a_run_that_needs_colour_is_not_taken_for_a_file_without(mine, models_for):
    edit_record(mine, config={"color_dropout": 0})
    write_ply(Path("grey.ply"), **xyz(ROOM.points))
    assert models_for("room.ply", "grey.ply")[0] == ["runs/mine", "indoor"]


def test_a_run_on_clicks_is_taken_only_for_the_clicked_scan(mine, models_for, tmp_path):
    rows = np.random.default_rng(0).choice(len(ROOM.points), 30)
    clicks = [",".join([*map(str, ROOM.points[r]), CLASSES.names[ROOM.labels[r]]]) for r in rows]
    Path("room.clicks.csv").write_text("\n".join(clicks))
    clicked = jsenet.train("room.ply", "runs/clicked", cache_dir=tmp_path, steps=3, **TINY).folder
    shutil.copy("room.ply", "copy.ply")

    models, _ = models_for("room.ply", "copy.ply", "other.ply", "meadow.ply")
    assert models == ["runs/clicked", "runs/clicked", "runs/mine", "aerial"]

    record = json.loads((clicked / "run.json").read_text())
    del record["clicked_scans"]  # as version 0.6 stored it
    (clicked / "run.json").write_text(json.dumps(record))
    assert models_for("room.ply", "other.ply")[0] == ["runs/clicked", "runs/mine"]


def test_no_command_takes_an_unfinished_or_a_damaged_run(mine, models_for, refused):
    edit_record(mine, config={"steps": 100})
    models, notes = models_for("room.ply")
    assert models == ["indoor"]
    assert "Not taking runs/mine: it is unfinished, at step 60 of 100" in notes
    assert "give --run_dir" in refused("test")
    assert "give --run_dir" in refused("export", "--output", "exported")

    (mine / "run.json").write_text("{")
    assert models_for("room.ply")[0] == ["indoor"]


def test_a_run_below_its_start_says_so_and_is_not_taken(mine, rooms, cache_dir, cli, models_for):
    train = ["train", "--dataset", rooms, "--cache_dir", cache_dir, "--init_from", mine]
    train += ["--set=grid_size=0.1", "--set=validation_batches=0", "--run_dir"]

    printed = cli(*train, "runs/spoilt", "--set=steps=2", "--set=learning_rate=20")
    scores = Comparison.of(Run(Path("runs/spoilt")))
    assert scores.miou < scores.start_miou
    assert f"{100 * scores.miou:.1f} mIoU on its own labels" in printed.err
    assert "no better than its start" in printed.out
    assert models_for("room.ply")[0] == ["runs/mine"]

    assert "To score it" in cli(*train, "runs/better", "--set=steps=150").out
    assert models_for("room.ply")[0] == ["runs/better"]


def test_a_stored_comparison_opens():
    comparison = Comparison.of(Run(ROOT / "tests" / "stored" / "v1" / "compared"))
    assert "41.2 mIoU on its own labels" in comparison.shortfall()


def test_a_named_model_that_does_not_suit_gets_a_warning(cli, indoor, caplog):
    indoor.predict(ROOM.points, ROOM.colors)
    assert "looks like" not in caplog.text
    indoor.predict(meadow(), units="m")
    assert "looks like a landscape, and the model indoor is for buildings" in caplog.text

    printed = cli("predict", "room.ply", "--run_dir", "aerial", "--output", "a.ply").err
    assert "Warning: room.ply looks like a building, and the model aerial is for" in printed
