"""From the grid back to a scene's original points."""

import numpy as np

from jsenet import ops
from jsenet.data.scene import Scene

_REACH = 1.75  # in voxels: a point's own barycentre is never further away than the diagonal


def nearest_on_grid(scene: Scene, points: np.ndarray) -> np.ndarray:
    """(N,) rows of the grid, for original `points` (N, 3) that lie close together."""
    reach = _REACH * scene.grid.grid_size
    grid = scene.grid.read_box([], points.min(axis=0) - reach, points.max(axis=0) + reach)
    supports = grid["points"]
    nearest = ops.radius_neighbors(points, [len(points)], supports, [len(supports)], reach, 1)
    return grid["index"][nearest.numpy()[:, 0]]
