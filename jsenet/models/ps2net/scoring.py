"""Scores a run as PS2-Net's paper does, under the protocol that it was trained with."""

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from scipy.special import softmax

from jsenet.layers.base import Tensors
from jsenet.metrics.counters import Confusion, ratio
from jsenet.metrics.scores import Counts, Scores, mean_of_present, or_none
from jsenet.models.family import Scoring
from jsenet.models.ps2net.blocks.protocols import PublishedBlocks
from jsenet.models.ps2net.settings import PS2NetConfig
from jsenet.models.registry import cropper_of
from jsenet.sampling.crops import INPUTS
from jsenet.settings.config import Config
from jsenet.tiles.scene import Scene
from jsenet.utils.arrays import Fields, concatenate

_VOXEL = 0.0484  # metres


def by_voxel(fields: Fields, truth: np.ndarray, predicted: np.ndarray) -> tuple[np.ndarray, ...]:
    """For each voxel, the truth of its first point, and the commonest prediction or the lowest."""
    order = fields["rows"].argsort()
    points = fields["points"][order].astype(np.float64)
    cells = np.ceil((points - points.min(axis=0)) / _VOXEL).astype(np.int64)
    keys = np.ravel_multi_index(cells.T, cells.max(axis=0) + 1)
    _, firsts, voxels = np.unique(keys, return_index=True, return_inverse=True)
    votes = np.zeros((len(firsts), predicted.max() + 1), np.int32)
    np.add.at(votes, (voxels, predicted[order]), 1)
    return truth[order][firsts], votes.argmax(axis=1)


class PublishedScores(Counts):
    """The scores of PS2-Net's paper. One class more, the last, stands for "unannotated"."""

    def __init__(self, num_classes: int, protocol: str) -> None:
        self.confusion = Confusion(num_classes + 1)
        self.voxels = Confusion(num_classes + 1)
        self._protocol = protocol

    def summary(self, names: Sequence[str]) -> dict[str, Any]:
        def totals(counts: np.ndarray) -> list[np.ndarray]:
            return [v[:-1] for v in (counts.diagonal(), counts.sum(axis=1), counts.sum(axis=0))]

        def share(hits: np.ndarray, of: np.ndarray) -> float | None:
            return float(hits.sum() / of.sum()) if of.any() else None

        hits, true, predicted = totals(self.confusion.counts)
        # A class on an unannotated point is a false positive.
        iou = ratio(hits, true + predicted - hits, (true + predicted > 0) & true.any())
        return Scores(0).summary([]) | {
            "miou": mean_of_present(iou),
            "overall_accuracy": share(
                hits, predicted * true.any() if self._protocol == "p3" else true
            ),
            "mean_recall": mean_of_present(ratio(hits, true, true > 0)),
            "voxel_accuracy": share(*totals(self.voxels.counts)[:2]),
            "classes": {name: {"iou": or_none(iou[k]), "mf": None} for k, name in enumerate(names)},
        }


class PublishedScoring(Scoring):
    presets = ("p1", "p2", "p3")
    config: PS2NetConfig
    scores: PublishedScores

    @staticmethod
    def suits(config: Config) -> bool:
        return config.full_resolution

    @staticmethod
    def new_counts(num_classes: int, crops: str) -> PublishedScores:
        return PublishedScores(num_classes, crops)

    def add(self, scene: Scene) -> None:
        cropper = cropper_of([scene], self.config, training=False)
        assert isinstance(cropper, PublishedBlocks)
        if cropper.scores_every_point:
            self._score_room(scene, self._clouds(cropper))
            return
        for cloud, probabilities in self._clouds(cropper):
            self.scores.confusion.add(self._truth(cloud), probabilities.argmax(axis=1))

    @functools.cached_property
    def _forward(self) -> Callable[..., Tensors]:
        return self.network.trace_forward(["logits"])

    def _truth(self, fields: Fields) -> np.ndarray:
        labels = fields["labels"]
        return np.where(labels >= 0, self.class_indices[labels.clip(0)], self.network.num_classes)

    def _clouds(self, cropper: PublishedBlocks) -> Iterator[tuple[Fields, np.ndarray]]:
        """Batches of test clouds with their probabilities."""
        unused = np.random.default_rng(0)  # Nothing is augmented.
        crops = (cropper.crop_of(*cloud, unused) for cloud in cropper.test_clouds(0))
        while some := list(itertools.islice(crops, self.config.batch_blocks)):
            batch = concatenate(some)
            yield batch, softmax(self._forward(*(batch[name] for name in INPUTS))["logits"], axis=1)

    def _score_room(self, scene: Scene, clouds: Iterator[tuple[Fields, np.ndarray]]) -> None:
        """Each point takes its most confident occurrence, and the earlier of equals."""
        fields = scene.grid.read(["points", "labels", "rows"])
        best, predicted = np.zeros(len(scene.grid), np.float32), np.zeros(len(scene.grid), np.int64)
        for cloud, probabilities in clouds:
            confidence = probabilities.max(axis=1)
            order = np.argsort(-confidence, kind="stable")
            rows, firsts = np.unique(cloud["index"][order], return_index=True)
            better = confidence[order[firsts]] > best[rows]
            rows, winners = rows[better], order[firsts[better]]
            best[rows], predicted[rows] = confidence[winners], probabilities[winners].argmax(axis=1)
        truth = self._truth(fields)
        self.scores.confusion.add(truth, predicted)
        self.scores.voxels.add(*by_voxel(fields, truth, predicted))
