"""What a model says of a scene: of its grid, of its original points, and as lines."""

import functools
from dataclasses import dataclass

import numpy as np

from jsenet.inference.projection import Nearest, results_at, summarise
from jsenet.inference.voting import GridResults
from jsenet.io.lines import Line
from jsenet.lines.tracing import Polylines, trace
from jsenet.runs.record import ModelRecord
from jsenet.scans.file import FileSource
from jsenet.tiles.scene import Scene


@dataclass(frozen=True)
class Prediction:
    """What a model says of each point. What it has no stream for is None.

    A point that is not finite has the label -1 and NaN scores.
    """

    labels: np.ndarray | None  # (N,) int32, in the dataset's own ids
    class_probabilities: np.ndarray | None  # (N, K) float32
    edge_scores: np.ndarray | None  # (N, K) float32, in 0..2


class Results:
    """The outputs `on_grid` for a `scene`, of the model that the `record` describes."""

    def __init__(self, scene: Scene, on_grid: GridResults, record: ModelRecord) -> None:
        self.scene, self.on_grid, self.record = scene, on_grid, record
        self.has_classes = "class_probabilities" in on_grid.names
        self._thresholds = record.usable_edge_thresholds if "edge_scores" in on_grid.names else None

    @functools.cached_property
    def nearest(self) -> Nearest:
        """Which grid point each original point takes its results from."""
        return Nearest(self.scene)

    def prediction(self, count: int) -> Prediction:
        """For the scene's first `count` points. Those of a mesh's faces come after a file's own."""
        outputs = results_at(self.on_grid, self.nearest.rows[:count])
        labels = summarise(outputs, np.array(self.record.classes.ids)).get("label")
        return Prediction(labels, outputs.get("class_probabilities"), outputs.get("edge_scores"))

    @property
    def lines_are_outlines(self) -> bool:
        """Whether its lines are the outlines of the classes as seen from above."""
        return self.record.config.is_for_landscapes and self.has_classes

    def polylines(self, area: np.ndarray | None = None) -> Polylines:
        """In metres from the scene's origin, within the `area` (2, 2): its lowest and highest x, y.

        They follow the edge scores if those have thresholds, and otherwise the classes' borders.
        """
        return trace(self.scene, self.on_grid.take, self._thresholds, self.lines_are_outlines, area)

    def lines(self, source: FileSource, is_clipped: bool = False) -> list[Line]:
        """In the coordinates of the scene's file. If `is_clipped`, they end at its bounding box."""
        origin, area = self.scene.origin, None
        if is_clipped:
            area = np.sort(source.in_metres(source.file.bounds()) - origin, axis=0)[:, :2]
        to_file = np.linalg.inv(source.frame)
        return [
            Line(self.record.classes.names[k], (vertices + origin) @ to_file)
            for k, lines in self.polylines(area).items()
            for vertices in lines
        ]
