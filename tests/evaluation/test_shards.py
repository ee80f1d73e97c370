import shutil

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from jsenet.evaluation.shards import join_shards
from jsenet.metrics.scores import Scores
from jsenet.utils.shards import Shard


def test_shards_of_a_test_give_the_scores_of_the_whole(tiny_run, rooms, tmp_path, cli):
    data = shutil.copytree(rooms, tmp_path / "data")
    shutil.copy(data / "train" / "room_0.ply", data / "val")
    whole, split = tmp_path / "whole", tmp_path / "split"
    common = ["--run_dir", tiny_run, "--dataset", data, "--cache_dir", tmp_path]
    cli("test", "--output", whole, *common)
    assert "This shard is done" in cli("test", "--output", split, *common, "--shard", "1/2").out
    assert [path.name for path in split.glob("[!.]*.*")] == ["room_2.ply"]
    cli("test", "--output", split, *common, "--shard", "0/2")
    for name in ("metrics.json", "room_0.ply", "room_2.ply"):
        assert (split / name).read_bytes() == (whole / name).read_bytes()


def test_shards_of_another_job_are_not_added(tmp_path):
    def join(number, key):
        scores = Scores(1)
        scores.confusion.add(np.zeros(number + 1, int), np.zeros(number + 1, int))
        return join_shards(Shard(number, 3), scores, tmp_path, key), scores.confusion.counts.sum()

    calls = [(0, "a"), (1, "b"), (2, "a"), (2, "a"), (1, "a")]
    assert_array_equal([join(*call) for call in calls], [(2, 1), (2, 2), (1, 3), (1, 3), (0, 6)])


def test_prepare_and_predict_take_their_share(tiny_run, rooms, tmp_path, cli):
    cli("prepare", "--dataset", rooms, "--cache_dir", tmp_path, "--shard", "3/4")
    assert [path.name[:6] for path in tmp_path.glob("tiles/[!.]*")] == ["room_4"]
    scans, output = sorted(rooms.glob("train/*.ply")), tmp_path / "labelled"
    cli(
        "predict", *scans, "--run_dir", tiny_run, "--output", output, "--votes", 1, "--shard", "2/9"
    )
    assert [path.name for path in output.iterdir()] == ["room_3.ply"]


@pytest.mark.parametrize("text", ["2/2", "1", "a/b", "-1/2", "0/0", ""])
def test_a_bad_shard_is_named(text, refused):
    assert "--shard takes I/N" in refused("prepare", "--dataset", "demo", f"--shard={text}")
