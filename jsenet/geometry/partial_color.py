"""Colour that only some points have.

Pure black stands for "no colour", in files as in the network's training without colour. A camera
hardly ever records it. Amid coloured points, though, the network would take it for a dark surface.
"""

import tensorflow as tf

from jsenet import ops
from jsenet.ops.geometry import Subsampled

# In grid sizes. Across wider gaps a neighbour's colour misleads more than no colour does.
_REACH = 3


def has_color(colors: tf.Tensor) -> tf.Tensor:
    """(N,) bool, for `colors` (N, 3)."""
    return tf.reduce_any(colors != 0, axis=1)


def voxel_colors(colors: tf.Tensor, grid: Subsampled) -> tf.Tensor:
    """(M, 3) float32: `Voxels.mean_color`, in TensorFlow ops."""
    colored_rows = tf.where(has_color(colors))[:, 0]
    among_colored = grid._replace(voxels=tf.gather(grid.voxels, colored_rows))
    return tf.round(ops.voxel_mean(tf.gather(colors, colored_rows), among_colored))


def with_gaps_filled(points: tf.Tensor, colors: tf.Tensor, grid_size: float) -> tf.Tensor:
    """(N, 3): the `colors` of grid `points`, in which a point without one takes a close one's."""
    is_colored = has_color(colors)
    gaps, colored = tf.boolean_mask(points, ~is_colored), tf.boolean_mask(points, is_colored)
    nearest = ops.radius_neighbors(
        gaps, tf.shape(gaps)[:1], colored, tf.shape(colored)[:1], _REACH * grid_size, 1
    )
    # A point with no neighbour gets the row after the last, which is black.
    choices = tf.pad(tf.boolean_mask(colors, is_colored), [[0, 1], [0, 0]])
    return tf.tensor_scatter_nd_update(
        colors, tf.where(~is_colored), tf.gather(choices, nearest[:, 0])
    )
