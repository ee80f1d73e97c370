"""What a test counts, and the scores that follow from it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jsenet.metrics.counters import Confusion, EdgeCounts, EdgeHistogram
from jsenet.metrics.lines import LineCounts
from jsenet.utils import files
from jsenet.utils.errors import parsing
from jsenet.utils.schema import check_version

VERSION = 1  # of metrics.json and counts.npz
ALL_POINTS = "all"  # the name of the usual way to score, which `Scores` counts
BOUNDARY_WIDTH = 0.1  # metres


def mean_of_present(values: np.ndarray) -> float | None:
    present = values[~np.isnan(values)]
    return float(present.mean()) if present.size else None


def or_none(value: float) -> float | None:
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
                if name != "lines" or name in saved:  # Earlier releases have counted no lines.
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
        self.lines = LineCounts(num_classes)

    def summary(self, names: Sequence[str]) -> dict[str, Any]:
        iou, (mf, _) = self.confusion.iou(), self.edges.best()
        inner = Confusion(len(iou))
        inner.counts = self.confusion.counts - self.boundary_confusion.counts
        return {
            "miou": mean_of_present(iou),
            "overall_accuracy": or_none(self.confusion.accuracy()),
            "mmf": mean_of_present(mf),
            "line_f": mean_of_present(self.lines.f1()),
            "boundary_f": mean_of_present(self.boundaries.f1()),
            "boundary_miou": mean_of_present(self.boundary_confusion.iou()),
            "inner_miou": mean_of_present(inner.iou()),
            "coarse_miou": mean_of_present(self.coarse_confusion.iou()),
            "coarse_mmf": mean_of_present(self.coarse_edges.best()[0]),
            "classes": {
                name: {"iou": or_none(iou[k]), "mf": or_none(mf[k])} for k, name in enumerate(names)
            },
        }

    def edge_thresholds(self) -> list[float | None]:
        """Each class's best. One that had no edges takes the median of the others."""
        best = self.edges.best()[1]
        usual = np.nan if np.isnan(best).all() else np.nanmedian(best)
        return [or_none(threshold) for threshold in np.where(np.isnan(best), usual, best)]
