"""Scores a run as PS2-Net's paper does, under the protocol that it was trained with."""

import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from scipy.special import softmax

from jsenet.data import tiles
from jsenet.data.blocks.protocols import PublishedBlocks
from jsenet.data.classes import Classes
from jsenet.data.croppers import cropper_of
from jsenet.data.crops import INPUTS
from jsenet.data.scene import Scene
from jsenet.data.tiles import Fields
from jsenet.evaluation.tester import match_classes
from jsenet.inference.model import Model
from jsenet.metrics.scores import PublishedScores
from jsenet.utils.progress import progress

_VOXEL = 0.0484  # metres


def by_voxel(stored: Fields, truth: np.ndarray, predicted: np.ndarray) -> tuple[np.ndarray, ...]:
    """For each voxel, the truth of its first point, and the commonest prediction or the lowest."""
    order = stored["rows"].argsort()
    points = stored["points"][order].astype(np.float64)
    cells = np.ceil((points - points.min(axis=0)) / _VOXEL).astype(np.int64)
    keys = np.ravel_multi_index(cells.T, cells.max(axis=0) + 1)
    _, firsts, voxels = np.unique(keys, return_index=True, return_inverse=True)
    votes = np.zeros((len(firsts), predicted.max() + 1), np.int32)
    np.add.at(votes, (voxels, predicted[order]), 1)
    return truth[order][firsts], votes.argmax(axis=1)


class PublishedTester:
    """A `Tester` that neither votes nor writes."""

    def __init__(self, model: Model, classes: Classes) -> None:
        self.model = model
        self.lookup, self.ids = match_classes(model.classes, classes)
        self.scores = PublishedScores(len(model.classes), model.config.crops)
        self._forward = model.network.trace_forward(["logits"])

    def test(self, scenes: Sequence[Scene], votes: int, folder: Path) -> None:
        for scene in progress(scenes, "Scoring", "room"):
            cropper = cropper_of([scene], self.model.config, training=False)
            assert isinstance(cropper, PublishedBlocks)
            if cropper.scores_every_point:
                self._score_room(scene, self._clouds(cropper))
                continue
            for cloud, probabilities in self._clouds(cropper):
                self.scores.confusion.add(self._truth(cloud), probabilities.argmax(axis=1))

    def _truth(self, fields: Fields) -> np.ndarray:
        return np.where(fields["labels"] >= 0, self.lookup[fields["labels"].clip(0)], len(self.ids))

    def _clouds(self, cropper: PublishedBlocks) -> Iterator[tuple[Fields, np.ndarray]]:
        """Batches of test clouds with their probabilities."""
        unused = np.random.default_rng(0)  # Nothing is augmented.
        crops = (cropper.crop_of(*cloud, unused) for cloud in cropper.test_clouds(0))
        while some := list(itertools.islice(crops, self.model.config.batch_blocks)):
            batch = tiles.concatenate(some)
            yield batch, softmax(self._forward(*(batch[name] for name in INPUTS))["logits"], axis=1)

    def _score_room(self, scene: Scene, clouds: Iterator[tuple[Fields, np.ndarray]]) -> None:
        """Each point takes its most confident occurrence, and the earlier of equals."""
        stored = scene.grid.read(["points", "labels", "rows"])
        best, predicted = np.zeros(len(scene.grid), np.float32), np.zeros(len(scene.grid), np.int64)
        for cloud, probabilities in clouds:
            confidence = probabilities.max(axis=1)
            order = np.argsort(-confidence, kind="stable")
            rows, firsts = np.unique(cloud["index"][order], return_index=True)
            better = confidence[order[firsts]] > best[rows]
            rows, winners = rows[better], order[firsts[better]]
            best[rows], predicted[rows] = confidence[winners], probabilities[winners].argmax(axis=1)
        truth = self._truth(stored)
        self.scores.confusion.add(truth, predicted)
        self.scores.voxels.add(*by_voxel(stored, truth, predicted))
