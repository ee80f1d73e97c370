"""Scores that are gathered piece by piece, in memory that does not grow with the points."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jsenet import files
from jsenet.errors import parsing
from jsenet.schema import check_version

VERSION = 1  # of metrics.json and counts.npz
BOUNDARY_WIDTH = 0.1  # metres
SCORE_BINS = 2**16


def _bin_of(scores: np.ndarray) -> np.ndarray:
    """Scores lie in 0..2 and crowd around 1, where a sigmoid ends, so the bins are finest there."""
    offsets = scores - np.float32(1)
    spread = np.copysign(np.sqrt(np.abs(offsets)), offsets)
    return ((spread + 1) * (SCORE_BINS // 2)).astype(np.int32).clip(0, SCORE_BINS - 1)


def _lowest_score(bin_: int) -> float:
    spread = bin_ / (SCORE_BINS // 2) - 1
    return 1 + spread * abs(spread)


def _ratio(numerator: np.ndarray, denominator: np.ndarray, present: np.ndarray) -> np.ndarray:
    """NaN for the classes that are absent from the truth."""
    return np.where(present, numerator / np.maximum(denominator, 1), np.nan)


class Confusion:
    """`counts[truth, prediction]`, over the points that have a class."""

    def __init__(self, num_classes: int) -> None:
        self.counts = np.zeros((num_classes, num_classes), np.int64)

    def add(self, truth: np.ndarray, predicted: np.ndarray) -> None:
        np.add.at(self.counts.ravel(), truth.astype(np.int64) * len(self.counts) + predicted, 1)

    def iou(self) -> np.ndarray:
        hits, true, predicted = self.counts.diagonal(), self.counts.sum(1), self.counts.sum(0)
        return _ratio(hits, true + predicted - hits, true > 0)

    def accuracy(self) -> float:
        total = self.counts.sum()
        return float(_ratio(self.counts.trace(), total, total > 0))


class EdgeHistogram:
    """`counts[is an edge, class, score's bin]`, for the F1 at every threshold."""

    def __init__(self, num_classes: int) -> None:
        self.counts = np.zeros((2, num_classes, SCORE_BINS), np.int64)

    def add(self, truth: np.ndarray, scores: np.ndarray, rows: np.ndarray | None = None) -> None:
        """`truth` is (N, K) bool and `scores` (M, K), in 0..2. `rows` (N,) picks from them."""
        num_classes = self.counts.shape[1]
        rows = np.arange(len(truth)) if rows is None else rows
        bins = _bin_of(scores) + np.arange(num_classes, dtype=np.int32) * SCORE_BINS
        others, edges = self.counts.reshape(2, -1)
        np.add.at(others, bins.ravel(), np.bincount(rows, minlength=len(bins)).repeat(num_classes))
        point, k = np.divmod(np.flatnonzero(truth), num_classes)
        np.add.at(edges, bins[rows[point], k], 1)
        np.add.at(others, bins[rows[point], k], -1)

    def curve(self, k: int) -> tuple[np.ndarray, np.ndarray]:
        """A class's precision and recall, from each bin on."""
        false, hits = self.counts[:, k, ::-1].cumsum(axis=1)[:, ::-1]
        return hits / np.maximum(hits + false, 1), hits / max(hits[0], 1)

    def best(self) -> tuple[np.ndarray, np.ndarray]:
        """Each class's highest F1, and the score from which on a point is then an edge."""
        best = np.full((self.counts.shape[1], 2), np.nan)
        for k in np.flatnonzero(self.counts[1].any(axis=1)):
            precision, recall = self.curve(int(k))
            f1 = 2 * precision * recall / np.maximum(precision + recall, 1e-300)
            best[k] = f1.max(), _lowest_score(int(f1.argmax()))
        return best[:, 0], best[:, 1]


class EdgeCounts:
    """Hits, true edges and predicted edges of each class, for edges that are given as bits."""

    def __init__(self, num_classes: int) -> None:
        self.counts = np.zeros((3, num_classes), np.int64)

    def add(self, truth: np.ndarray, predicted: np.ndarray) -> None:
        """Both are (N, K) bool."""
        for row, bits in zip(self.counts, (truth & predicted, truth, predicted), strict=True):
            row += np.bincount(np.flatnonzero(bits) % len(row), minlength=len(row))

    def f1(self) -> np.ndarray:
        hits, true, predicted = self.counts
        return _ratio(2 * hits, true + predicted, true > 0)


def mean_of_present(values: np.ndarray) -> float | None:
    present = values[~np.isnan(values)]
    return float(present.mean()) if present.size else None


def _or_none(value: float) -> float | None:
    return None if np.isnan(value) else float(value)


class Counts(ABC):
    """What a test gathers. Its parts have `counts`, which add up exactly over scenes and runs."""

    confusion: Confusion

    def save(self, path: Path) -> None:
        counts = {name: part.counts for name, part in self._parts().items()}
        with files.atomic(path) as partial:
            np.savez_compressed(partial, version=VERSION, **counts)

    def add_saved(self, path: Path) -> None:
        with parsing(path, "the counts of a test"), np.load(path) as saved:
            check_version(path, int(saved["version"]), VERSION)
            for name, part in self._parts().items():
                part.counts += saved[name]

    @abstractmethod
    def summary(self, names: Sequence[str]) -> dict[str, Any]:
        """The contents of `metrics.json`: fractions, and None for what is absent."""

    def _parts(self) -> dict[str, Any]:
        return {name: part for name, part in vars(self).items() if hasattr(part, "counts")}


class Scores(Counts):
    """The scores of all points of a scene.

    `coarse_` counts are of the outputs before the refinement. `boundary_confusion` holds the points
    within `BOUNDARY_WIDTH` of another class.
    """

    def __init__(self, num_classes: int) -> None:
        self.confusion = Confusion(num_classes)
        self.edges = EdgeHistogram(num_classes)
        self.boundaries = EdgeCounts(num_classes)
        self.boundary_confusion = Confusion(num_classes)
        self.coarse_confusion = Confusion(num_classes)
        self.coarse_edges = EdgeHistogram(num_classes)

    def summary(self, names: Sequence[str]) -> dict[str, Any]:
        iou, (mf, _) = self.confusion.iou(), self.edges.best()
        inner = Confusion(len(iou))
        inner.counts = self.confusion.counts - self.boundary_confusion.counts
        return {
            "miou": mean_of_present(iou),
            "overall_accuracy": _or_none(self.confusion.accuracy()),
            "mmf": mean_of_present(mf),
            "boundary_f": mean_of_present(self.boundaries.f1()),
            "boundary_miou": mean_of_present(self.boundary_confusion.iou()),
            "inner_miou": mean_of_present(inner.iou()),
            "coarse_miou": mean_of_present(self.coarse_confusion.iou()),
            "coarse_mmf": mean_of_present(self.coarse_edges.best()[0]),
            "classes": {
                name: {"iou": _or_none(iou[k]), "mf": _or_none(mf[k])}
                for k, name in enumerate(names)
            },
        }

    def edge_thresholds(self) -> list[float | None]:
        """Each class's best. One that had no edges takes the median of the others."""
        best = self.edges.best()[1]
        usual = np.nan if np.isnan(best).all() else np.nanmedian(best)
        return [_or_none(threshold) for threshold in np.where(np.isnan(best), usual, best)]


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
        iou = _ratio(hits, true + predicted - hits, (true + predicted > 0) & true.any())
        return Scores(0).summary([]) | {
            "miou": mean_of_present(iou),
            "overall_accuracy": share(
                hits, predicted * true.any() if self._protocol == "p3" else true
            ),
            "mean_recall": mean_of_present(_ratio(hits, true, true > 0)),
            "voxel_accuracy": share(*totals(self.voxels.counts)[:2]),
            "classes": {
                name: {"iou": _or_none(iou[k]), "mf": None} for k, name in enumerate(names)
            },
        }


def new_counts(scoring: str, num_classes: int, crops: str) -> Counts:
    return PublishedScores(num_classes, crops) if scoring == "published" else Scores(num_classes)
