import numpy as np
import pytest
from hypothesis import given
from scipy.special import expit
from sklearn import metrics

from jsenet.metrics.scores import Scores
from tests.support import seeds

NAMES = ["a", "b", "c", "never"]


def best_f1(truth, scores):
    precision, recall, _ = metrics.precision_recall_curve(truth, scores)
    return (2 * precision * recall / np.maximum(precision + recall, 1e-9)).max()


@given(seeds)
def test_scores_in_pieces_equal_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    truth = rng.integers(0, 3, 3000)
    predicted = np.where(rng.random(3000) < 0.7, truth, rng.integers(0, 4, 3000))
    edges = rng.random((3000, 4)) < (0.3, 0.1, 0.05, 0)
    edge_scores = (0.5 * edges + 1.5 * rng.random((3000, 4)) ** 2).astype(np.float32)
    edge_scores = np.floor(edge_scores * 4096) / 4096  # No two values share a bin.
    boundaries = edge_scores > 0.9

    scores = Scores(4)
    for rows in np.split(np.arange(3000), [0, 1, 1200]):
        scores.confusion.add(truth[rows], predicted[rows])
        scores.edges.add(edges[rows], edge_scores[rows])
        scores.boundaries.add(edges[rows], boundaries[rows])
    summary = scores.summary(NAMES)

    iou = metrics.jaccard_score(truth, predicted, labels=[0, 1, 2], average=None)
    assert summary["miou"] == pytest.approx(iou.mean())
    assert summary["overall_accuracy"] == pytest.approx(metrics.accuracy_score(truth, predicted))
    boundary_f = metrics.f1_score(edges[:, :3], boundaries[:, :3], average="macro")
    assert summary["boundary_f"] == pytest.approx(boundary_f)
    assert summary["classes"]["never"] == {"iou": None, "mf": None}
    best = []
    for k, name in enumerate(NAMES[:3]):
        best.append(best_f1(edges[:, k], edge_scores[:, k]))
        ours = summary["classes"][name]
        assert ours["iou"] == pytest.approx(iou[k])
        chosen = edge_scores[:, k] >= scores.edge_thresholds()[k]
        assert ours["mf"] == pytest.approx(metrics.f1_score(edges[:, k], chosen))
    assert summary["mmf"] == pytest.approx(np.mean(best))


def test_binning_costs_under_a_twentieth_of_a_point_on_saturated_scores():
    rng = np.random.default_rng(0)
    edges = rng.random((300_000, 3)) < (0.1, 0.02, 0.005)
    edge_scores = expit(rng.normal(0, 2, edges.shape) + 5 * edges + 1).astype(np.float32)
    scores = Scores(3)
    scores.edges.add(edges, edge_scores)
    exact = [best_f1(edges[:, k], edge_scores[:, k]) for k in range(3)]
    assert scores.edges.best()[0] == pytest.approx(exact, abs=5e-4)


def test_nothing_scored_is_absent():
    summary = Scores(4).summary(NAMES)
    assert [summary[key] for key in ("miou", "overall_accuracy", "mmf", "boundary_f")] == [None] * 4
