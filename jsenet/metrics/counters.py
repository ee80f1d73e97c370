"""Counters that are filled piece by piece, in memory that does not grow with the points."""

import numpy as np

SCORE_BINS = 2**16


def _bin_of(scores: np.ndarray) -> np.ndarray:
    """Scores lie in 0..2 and crowd around 1, where a sigmoid ends, so the bins are finest there."""
    offsets = scores - np.float32(1)
    spread = np.copysign(np.sqrt(np.abs(offsets)), offsets)
    return ((spread + 1) * (SCORE_BINS // 2)).astype(np.int32).clip(0, SCORE_BINS - 1)


def _lowest_score(bin_: int) -> float:
    spread = bin_ / (SCORE_BINS // 2) - 1
    return 1 + spread * abs(spread)


def ratio(numerator: np.ndarray, denominator: np.ndarray, present: np.ndarray) -> np.ndarray:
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
        return ratio(hits, true + predicted - hits, true > 0)

    def accuracy(self) -> float:
        total = self.counts.sum()
        return float(ratio(self.counts.trace(), total, total > 0))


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
        return ratio(2 * hits, true + predicted, true > 0)
