"""Heights above a floor or a ground that is found locally."""

from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf

from jsenet.geometry.cells import CELL_VOXELS, Cells, cells_of
from jsenet.scans.height.floor import floor_under
from jsenet.scans.height.ground import ground_under


class Base(NamedTuple):
    """What heights are measured from."""

    # From cells and their size to (M, 3): the z under each one's lowest point, and the slopes.
    planes_under: Callable[[Cells, float], tf.Tensor]
    block: float  # metres: the side of the squares of a scene that it takes at a time
    margin: float  # metres around one that it sees too


BASES = {"floor": Base(floor_under, 60.0, 15.0), "ground": Base(ground_under, 500.0, 120.0)}


def heights_above(points: tf.Tensor, lowest: tf.Tensor, planes: tf.Tensor) -> tf.Tensor:
    """(N,) heights, given for each of the points its cell's `lowest` and `planes`."""
    return points[:, 2] - planes[:, 0] - tf.reduce_sum((points - lowest)[:, :2] * planes[:, 1:], 1)


def room_heights(points: tf.Tensor, grid_size: float, base: Base) -> tf.Tensor:
    """(N,) float32, metres, for grid `points` (N, 3) that are all in memory."""
    cells, cell_of = cells_of(points, grid_size)
    planes = base.planes_under(cells, CELL_VOXELS * grid_size)
    return heights_above(points, tf.gather(cells.lowest, cell_of), tf.gather(planes, cell_of))
