"""The lines of a scene."""

from collections.abc import Sequence

import numpy as np

from jsenet.lines.edge_points import PLAN_FLATTENING, Results, edge_points
from jsenet.lines.skeleton import skeleton
from jsenet.lines.straightening import straightened
from jsenet.tiles.scene import Scene

Polylines = dict[int, list[np.ndarray]]  # by the index of the class, each (V, 3) float64


def trace(
    scene: Scene,
    results: Results,
    thresholds: Sequence[float | None] | None,
    is_plan: bool,
    area: np.ndarray | None = None,
) -> Polylines:
    """In metres from the scene's origin. `edge_points` describes the arguments.

    They stay within the `area` (2, 2), which is the lowest and the highest x and y.
    """
    points, classes, strengths = edge_points(scene, results, thresholds, is_plan)
    metres = scene.grid.grid_size / (PLAN_FLATTENING if is_plan else np.ones(3))
    if area is not None:
        xy = (points * metres)[:, :2]
        classes = np.where(((area[0] <= xy) & (xy <= area[1])).all(axis=1), classes, -1)
    return {
        k: [
            line * metres
            for line in straightened(*skeleton(points[classes == k], strengths[classes == k]))
        ]
        for k in np.unique(classes[classes >= 0]).tolist()
    }
