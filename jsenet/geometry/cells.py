"""The coarse cells of a grid, on which crops are planned and the floor is found."""

from typing import NamedTuple

import tensorflow as tf

from jsenet import ops
from jsenet.ops.tracing import traced_after

CELL_VOXELS = 4  # their width


class Cells(NamedTuple):
    points: tf.Tensor  # (M, 3) float32, metres: the barycentre of each
    lowest: tf.Tensor  # (M, 3) float32, metres: its lowest grid point
    counts: tf.Tensor  # (M,) int32: its grid points


@traced_after(20)
def cells_of(points: tf.Tensor, grid_size: float) -> tuple[Cells, tf.Tensor]:
    """The cells of grid `points` (N, 3), in x, y, z order, and (N,) the cell of each point."""
    coarse = ops.grid_subsample(points, tf.shape(points)[:1], CELL_VOXELS * grid_size)
    barycentres = tf.ensure_shape(coarse.points, [None, 3])
    cell_of, count, z = coarse.voxels, tf.shape(coarse.points)[0], points[:, 2]
    is_lowest = z == tf.gather(tf.math.unsorted_segment_min(z, cell_of, count), cell_of)
    rows = tf.where(is_lowest, tf.range(tf.size(z)), 0)
    lowest = tf.gather(points, tf.math.unsorted_segment_max(rows, cell_of, count))
    counts = tf.math.unsorted_segment_sum(tf.ones_like(cell_of), cell_of, count)
    return Cells(barycentres, lowest, counts), cell_of
