import csv
import json

import numpy as np
import pytest

from jsenet.metrics.scores import Scores
from jsenet.runs.record import ModelRecord
from jsenet.runs.run import Run
from jsenet.scans.classes import Classes
from jsenet.settings.config import Config
from jsenet.utils import files

NAMES = ("=wall", "a|b")


def fold(folder, scene, truth, predicted):
    record = ModelRecord(config=Config(), classes=Classes.numbered(NAMES), neighbor_limits=(9,) * 5)
    record.save(Run(folder))
    scores = Scores(2)
    scores.confusion.add(np.array(truth), np.array(predicted))
    scores.save(folder / "test" / "counts.npz")
    setup = {"version": 1, "dataset": "S3DIS", "split": "test", "scenes": [scene], "step": 9}
    files.write_json(folder / "test" / "metrics.json", scores.summary(NAMES) | setup)
    return folder


@pytest.fixture
def folds(tmp_path):
    first = fold(tmp_path / "one", "Area_1", [0, 1], [0, 1])
    return first, fold(tmp_path / "two", "Area_2", [0] * 4 + [1] * 4, [0] * 8)


def test_folds_are_pooled_by_their_counts(cli, folds):
    printed = cli("compare", *folds, "--pool", "--classes", "--format", "CSV").out
    rows = list(csv.DictReader(printed.splitlines()))
    assert [row["mIoU"] for row in rows] == ["100.0", "25.0", f"{50 * (5 / 9 + 1 / 5):.1f}"]
    assert rows[2]["'=wall IoU"] == "55.6"
    assert "mMF" not in rows[0]


def test_markdown_keeps_its_columns(cli, folds):
    lines = cli("compare", *folds, "--classes").out.splitlines()
    assert r"| a\|b IoU |" in lines[0]
    assert {line.replace(r"\|", "").count("|") for line in lines} == {10}


def test_what_cannot_be_compared_is_named(refused, folds):
    assert "2 have Area_1" in refused("compare", folds[0], folds[0], "--pool")
    (folds[0] / "test" / "metrics.json").write_text(json.dumps({"version": 99}))
    assert "upgrade jsenet" in refused("compare", *folds)
    (folds[0] / "test" / "metrics.json").unlink()
    assert "run jsenet test" in refused("compare", *folds)
