"""How near lines come to the true edge points."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.spatial import KDTree

from jsenet.metrics.counters import ratio

_TOLERANCE, _SAMPLE_STEP = 2.5, 0.5  # voxels: 10 cm and 2 cm on the paper's grid
_CLASSES_APART = 1e6  # along a fourth axis


class LineCounts:
    """For each class: right samples, samples, found edge points, edge points, and vertices."""

    def __init__(self, num_classes: int) -> None:
        self.counts = np.zeros((5, num_classes), np.int64)

    def f1(self) -> np.ndarray:
        right, samples, found, edges, _ = self.counts
        precision, recall = right / samples.clip(1), ratio(found, edges, edges > 0)
        return 2 * precision * recall / (precision + recall).clip(1e-300)


def samples_of(line: np.ndarray, step: float) -> np.ndarray:
    """(S, 3): evenly along a `line` (V, 3)."""
    along = np.r_[0, np.linalg.norm(np.diff(line, axis=0), axis=1).cumsum()]
    wanted = np.arange(step / 2, along[-1], step)
    return np.transpose([np.interp(wanted, along, column) for column in line.T])


class LineMatch:
    """Compares a scene's lines, by their class's index, with true edges that come in pieces."""

    def __init__(
        self, counts: LineCounts, lines: Mapping[int, Sequence[np.ndarray]], grid_size: float
    ) -> None:
        self._counts, self._tolerance = counts.counts, _TOLERANCE * grid_size
        samples = [np.empty((0, 4))]
        for k, own in lines.items():
            for line in own:
                points = samples_of(line, _SAMPLE_STEP * grid_size)
                samples.append(np.c_[points, np.full(len(points), k * _CLASSES_APART)])
                self._counts[[1, 4], k] += len(points), len(line)
        self._tree = KDTree(np.concatenate(samples), balanced_tree=False)
        self._is_right = np.zeros(self._tree.n, bool)

    def add(self, points: np.ndarray, edge_classes: np.ndarray) -> None:
        """`points` are (N, 3), and `edge_classes` (N, K) bool."""
        rows, classes = np.nonzero(edge_classes)
        edges = KDTree(np.c_[points[rows], classes * _CLASSES_APART], balanced_tree=False)
        pairs = edges.sparse_distance_matrix(self._tree, self._tolerance, output_type="ndarray")
        right = np.unique(pairs["j"][~self._is_right[pairs["j"]]])
        self._is_right[right] = True
        of_right = np.round(self._tree.data[right, 3] / _CLASSES_APART).astype(int)
        for row, values in (0, of_right), (2, classes[np.unique(pairs["i"])]), (3, classes):
            self._counts[row] += np.bincount(values, minlength=self._counts.shape[1])
