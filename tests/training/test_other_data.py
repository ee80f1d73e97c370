"""Data that is nothing like S3DIS trains, or is refused with advice."""

import re

import numpy as np
import pytest

import jsenet
from jsenet.datasets.demo import generate_room
from jsenet.runs.loading import read_record
from jsenet.runs.run import Run
from tests.scans.scenery import GROUND, TREE, landscape
from tests.support import read_log, read_ply, rgb, settings, write_ply, xyz

RNG = np.random.default_rng(0)
ROOM = generate_room(0, density=120)
BRIEF = settings("model=segmentation width=4 steps=8 votes=1")
COARSE = settings("grid_size=0.1")


@pytest.fixture
def command(tmp_path):
    def make(name, *more):
        own = ["--run_dir", tmp_path / "run", *BRIEF] if name == "train" else []
        return name, "--dataset", tmp_path / "data", "--cache_dir", tmp_path, *own, *more

    return make


def assert_trained(run):
    assert np.isfinite([float(row["total"]) for row in read_log(run, "training")]).all()
    assert Run(run).checkpoint_steps() == [8]


def test_odd_ids_bad_colours_lone_points_and_empty_scenes_together(command, tmp_path, cli):
    """With a declared class that never occurs, an ignored id among the others, and no val/."""
    train, ids = tmp_path / "data" / "train", np.array([2, 6, 7, 9, 65], "u1")
    colors = np.where(RNG.random(ROOM.colors.shape) < 0.1, np.nan, ROOM.colors / 255)
    write_ply(train / "room.ply", **xyz(ROOM.points), **rgb(colors), label=ids[ROOM.labels % 5])
    write_ply(train / "ignored.ply", **xyz(ROOM.points), label=np.full(len(colors), 7, "u1"))
    write_ply(train / "small.ply", **xyz(ROOM.points[:200]), label=np.full(200, 2, "u1"))
    lone = 4.0 * np.transpose(np.unravel_index(np.arange(500), (10, 10, 5)))
    write_ply(train / "lone.ply", **xyz(lone), label=np.full(500, 9, "u1"))
    names = "\n".join(f'{i} = "c{i}"' for i in (2, 6, 9, 30, 65))
    (train.parent / "dataset.toml").write_text(f"ignore = [7]\n[classes]\n{names}")

    printed = cli(*command("train", *COARSE, "--set=model=casenet")).err

    assert_trained(tmp_path / "run")
    assert "Not training on ignored," in printed
    assert "No training point is of these classes: c30\n" in printed
    record = read_record(tmp_path / "run")
    assert (record.point_budget > 800, record.neighbor_limits[0] > 10) == (True, True)
    described = cli(*command("prepare", *COARSE)).out
    assert re.search(r"\nc30 +30 +absent +absent\n", described)
    assert re.search(r"about 0.087 m apart.*\ngrid_size +0.1 +0.1\n", described, re.DOTALL)


def test_200_classes_without_colour(command, tmp_path, cli):
    labels = (ROOM.points[:, 0].argsort().argsort() * 200 // len(ROOM.points)).astype("u1")
    for split in ("train", "val"):
        write_ply(tmp_path / "data" / split / "room.ply", **xyz(ROOM.points), label=labels)
    cli(*command("train", *COARSE, *settings("model=no_refinement validation_batches=1")))
    assert_trained(tmp_path / "run")
    record = read_record(tmp_path / "run")
    assert (len(record.classes), record.config.use_color) == (200, False)


def test_two_classes_are_learnt_from_an_extra_field(command, tmp_path, cli, refused):
    labels = (ROOM.points[:, :2] // 1).sum(axis=1).astype("i1") % 2
    intensity = np.where(np.arange(len(labels)) % 100 == 0, np.nan, 30_000 + 900.0 * labels)
    scan, run = tmp_path / "data" / "train" / "room.ply", tmp_path / "run"
    write_ply(scan, **xyz(ROOM.points), scalar_Intensity=intensity, label=labels)
    toml = tmp_path / "data" / "dataset.toml"
    for name, message in ("range", "'range' needs a field"), ("Label", "holds the labels"):
        toml.write_text(f'features = ["{name}"]')
        assert message in refused(*command("train"))
    toml.write_text('features = ["intensity"]\ngrid_size = 0.1')

    cli(*command("train", *settings("model=tiny steps=100 learning_rate=0.03")))

    cli("predict", scan, "--run_dir", run, "--output", tmp_path / "out.ply", "--votes", 1)
    assert np.mean(read_ply(tmp_path / "out.ply")["label"] == labels) > 0.9
    cli("export", "--run_dir", run, "--output", tmp_path / "export", "--native")
    model = jsenet.load(tmp_path / "export")
    predicted = model.predict(ROOM.points, votes=1, fields={"intensity": intensity}).labels
    assert np.mean(predicted == labels) > 0.9
    with pytest.raises(jsenet.InputError, match="'intensity' needs a field"):
        model.predict(ROOM.points)
    with pytest.raises(jsenet.InputError, match=r"'intensity' is about 0\.46.* in the model's"):
        model.predict(ROOM.points, fields={"intensity": intensity / 65535})
    other = scan.parents[1] / "val" / "other.ply"
    write_ply(other, **xyz(ROOM.points), intensity=intensity / 257, label=labels)
    for name in "prepare", "test":
        line = refused(*command(name, *["--run_dir", run] * (name == "test")))
        assert line.startswith(f"jsenet: {other}: its 'intensity' is about 118,")


def test_aerial_data_trains_with_no_option_and_its_export_finds_the_ground(command, tmp_path, cli):
    points, _, labels = landscape(lambda x, y: 0.2 * x)
    returns = {"return_number": np.ones_like(labels), "number_of_returns": (labels == TREE) + 1}
    returns["number_of_returns"] = returns["number_of_returns"].astype("u1")
    tile = tmp_path / "data" / "train" / "tile.ply"
    write_ply(tile, **xyz(points + 5e5), **returns, classification=labels)

    cli(*command("train", *settings("model=tiny width=16 steps=150 learning_rate=0.03")))

    model = jsenet.load(tmp_path / "run")
    config = model.config
    assert (config.grid_size, config.sphere_radius, config.edge_radius) == (0.5, 25, 0.6)
    assert (config.height, config.extra_features) == ("ground", ("later_return",))
    other, _, truth = landscape(lambda x, y: -0.3 * y, seed=1)
    is_ground = model.predict(other).labels == GROUND  # It has no returns.
    assert np.mean(is_ground == (truth == GROUND)) > 0.95
    assert np.mean(model.predict(tile).labels == labels) > 0.9
    assert jsenet.export(model, tmp_path / "export", native=True) < 1e-4


def test_the_papers_preset_refuses_aerial_data_with_settings_that_suit(command, tmp_path, refused):
    points, _, labels = landscape()
    write_ply(tmp_path / "data" / "train" / "tile.ply", **xyz(points), classification=labels)
    advice = refused(*command("train", "--preset", "paper")).partition(" add ")[2]
    assert advice == "--set grid_size=0.5 --set sphere_radius=25 --set edge_radius=0.6"
    assert not list(tmp_path.glob("tiles/*"))
