"""Which axis of a landscape is up. Slopes are its own, so it is never levelled."""

import tensorflow as tf

from jsenet import ops
from jsenet.geometry.normals import estimate_normals
from jsenet.scans.height import rasters
from jsenet.scans.orientation.rooms import AXIS_ROTATIONS, within

_CELL = 1.5  # metres, as are the next two
_PIXEL = 3.0
_REACH = 150.0  # from the middle


def _roughness(points: tf.Tensor) -> tf.Tensor:
    """Metres by which the underside of `points` (N, 3) bends from pixel to pixel."""
    xy = (points[:, :2] - tf.reduce_min(points[:, :2], axis=0)) / _PIXEL
    raster = rasters.lowest(xy, points[:, 2], tf.cast(tf.reduce_max(xy, axis=0), tf.int32) + 3)
    bends = tf.abs(raster[2:] - 2 * raster[1:-1] + raster[:-2])
    known = tf.boolean_mask(bends, ~tf.math.is_nan(bends))
    return tf.math.divide_no_nan(
        tf.reduce_sum(tf.minimum(known, _PIXEL)), tf.cast(tf.size(known), tf.float32)
    )


def rotation(points: tf.Tensor) -> tf.Tensor:
    """(3, 3) float32: one of the `AXIS_ROTATIONS`, for `points` (N, 3) around the origin.

    Most planes face up, and the underside is the smoother one, as trees stand on top.
    """
    points = within(points, _REACH)
    cells = ops.grid_subsample(points, tf.shape(points)[:1], _CELL).points
    shape = estimate_normals(cells, _CELL)
    normals = tf.boolean_mask(tf.abs(shape.normals[:, ::-1]), shape.is_planar)
    facing = tf.reduce_sum(tf.cast(normals > 0.5, tf.float32), axis=0)  # z, y and x
    axis = tf.argmax((facing + 30) * [2, 1, 1], output_type=tf.int32)
    plus, minus = (tf.gather(AXIS_ROTATIONS, 2 * axis + sign) for sign in (0, 1))
    return tf.where(_roughness(cells @ plus) > 1.5 * _roughness(cells @ minus) + 0.3, minus, plus)
