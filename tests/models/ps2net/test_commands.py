"""PS2-Net through every command."""

import json

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_array_equal

import jsenet
from jsenet.models.ps2net.scoring import PublishedScores, by_voxel
from tests.support import ROOM_IDS, SHARED, needs_shared, read_ply, settings

SMALL = settings("model=ps2net width=8 block_points=256 validation_batches=1")


def scores_of(run, test="test"):
    return json.loads((run / test / "metrics.json").read_text())


def test_quick_learns_and_labels(rooms, cache_dir, tmp_path, cli, refused):
    run, common = tmp_path / "run", ["--run_dir", tmp_path / "run", "--cache_dir", cache_dir]
    cli("train", "--dataset", rooms, *common, *SMALL, *settings("epochs=3 votes=1"))
    cli("test", *common)
    scores = scores_of(run)
    assert scores["overall_accuracy"] > 0.7
    assert (scores["mmf"], scores["boundary_f"] > 0) == (None, True)
    assert "needs the preset p1" in refused("test", *common, "--scoring", "published")

    cli("export", "--run_dir", run, "--output", tmp_path / "export")
    assert list(tf.saved_model.load(tmp_path / "export").signatures) == ["serving_default"]
    scan, labelled = rooms / "val" / "room_2.ply", tmp_path / "labelled.ply"
    cli("predict", scan, "--run_dir", tmp_path / "export", "--output", labelled)
    written = read_ply(labelled)
    assert np.mean(written["label"] == written["input_label"]) > 0.7
    assert "edge" not in written.dtype.names
    assert "It shows" in cli("view", labelled, "--output", tmp_path / "page.html").out


def test_p2_scores_both_ways_and_folds_pool(rooms, cache_dir, tmp_path, cli, refused):
    run, common = tmp_path / "run", ["--run_dir", tmp_path / "run", "--cache_dir", cache_dir]
    more = settings("steps=20 learn_unlabelled=true")
    cli("train", "--dataset", rooms, *common, "--preset", "P2", *SMALL, *more)
    assert jsenet.load(run).config.steps_per_epoch > 20  # one pass over the samples
    cli("test", *common)
    assert set(read_ply(run / "test" / "room_2.ply")["label"]) <= set(ROOM_IDS)

    assert "voxel accuracy" in cli("test", *common, "--scoring", "published").out
    (published,) = run.glob("test-*")
    counts = np.load(published / "counts.npz")["confusion"]
    assert counts.sum() == len(read_ply(rooms / "val" / "room_2.ply"))
    assert (scores_of(run, published)["scoring"], scores_of(run)["scoring"]) == ("published", "all")
    lines = cli("compare", published, "--pool").out.splitlines()
    assert "as published (p2)" in lines[2]
    assert lines[2].split("|")[5:] == lines[3].split("|")[5:]
    assert "scored in the same way" in refused("compare", run, published, "--pool")


@needs_shared
def test_s3dis_is_taken_room_by_room_under_p1(cache_dir, tmp_path, cli):
    common = ["--run_dir", tmp_path / "run", "--cache_dir", cache_dir]
    cli(
        "train",
        "--dataset",
        "S3DIS",
        "--data_dir",
        SHARED / "s3dis",
        *common,
        *SMALL,
        "--set=steps=2",
    )
    cli("test", *common, "--scoring", "published")
    assert scores_of(tmp_path / "run")["scenes"] == ["Area_5_storage_3"]
    assert np.load(tmp_path / "run" / "test" / "counts.npz")["confusion"].sum() % 256 == 0


def test_the_protocols_are_not_for_jsenet(refused):
    assert "for --model ps2net" in refused("train", "--dataset", "demo", "--preset", "p1")


@pytest.mark.parametrize(("protocol", "accuracy"), [("p2", 5 / 7), ("p3", 5 / 9)])
def test_a_class_on_an_unannotated_point_is_a_false_positive(protocol, accuracy):
    scores = PublishedScores(3, protocol)
    scores.confusion.counts[:] = [[3, 1, 0, 1], [0, 2, 0, 0], [0, 0, 0, 0], [3, 0, 0, 9]]
    summary = scores.summary("abc")
    assert [c["iou"] for c in summary["classes"].values()] == [3 / 8, 2 / 3, None]
    assert (summary["overall_accuracy"], summary["mean_recall"]) == (accuracy, 0.8)


def test_a_voxel_has_its_first_points_truth_and_the_commonest_prediction():
    x = np.array([0, 0.01, 0.02, 0.03, 0.06, 0.07])
    stored = {"points": np.c_[x, 0 * x, 0 * x], "rows": np.array([0, 3, 1, 2, 5, 4])}
    truth, predicted = by_voxel(stored, np.arange(6), np.array([7, 1, 2, 2, 4, 3]))
    assert_array_equal([truth, predicted], [[0, 2, 5], [7, 2, 3]])
