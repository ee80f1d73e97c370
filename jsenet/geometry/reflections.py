"""The faint copy of a room that a scanner sees under a glossy floor. All lengths are in metres."""

from typing import Any, TypeVar

import numpy as np
import tensorflow as tf

from jsenet import ops
from jsenet.geometry.cells import Cells

Array = TypeVar("Array", np.ndarray, tf.Tensor)

_BIN = 0.05
_TRIED_LEVELS = 3
_LEAST_CELLS = 50
_ROUGHNESS, _DEEP, _OUT_OF_SIGHT = 0.015, 0.12, 10.0


def _densest_levels(z: tf.Tensor, counts: tf.Tensor) -> tf.Tensor:
    """(_TRIED_LEVELS,): where the `counts` (M,) of cells at the heights `z` (M,) peak."""
    bins = tf.cast((z - tf.reduce_min(z)) / _BIN, tf.int32) + 1
    bin_count = tf.maximum(tf.reduce_max(bins), 0) + 5  # with empty ones above the highest
    sums = (tf.math.unsorted_segment_sum(w, bins, bin_count) for w in (counts, counts * z))
    masses, moments = (tf.reduce_sum(tf.signal.frame(values, 3, 1), axis=1) for values in sums)
    around = tf.reduce_max(tf.signal.frame(tf.pad(masses, [[3, 3]]), 7, 1), axis=1)
    peaks = tf.math.top_k(tf.where(masses == around, masses, 0), _TRIED_LEVELS).indices
    return tf.gather(tf.math.divide_no_nan(moments, masses), peaks)


def without_reflections(cells: Cells, size: float) -> Cells:
    """Less those under a level where nearly all are sparser mirror images of cells above it."""
    points, counts = cells.points, tf.cast(cells.counts, tf.float32)
    levels = _densest_levels(points[:, 2], counts)
    is_tested = (points[:, 2] < levels[:, None] - 2 * size) & (counts > 1)  # Noise comes singly.
    level, row = tf.unstack(tf.cast(tf.where(is_tested), tf.int32), 2, axis=1)
    mirrored = tf.gather(points, row) * [1, 1, -1] + tf.gather(levels, level)[:, None] * [0, 0, 2]
    lengths = tf.shape(mirrored)[:1], tf.shape(points)[:1]
    nearest = ops.radius_neighbors(mirrored, lengths[0], points, lengths[1], size, 1)[:, 0]
    originals = tf.gather(tf.pad(counts, [[0, 1]]), nearest)
    tested, matched, faint, bright = (
        tf.math.unsorted_segment_sum(values, level, _TRIED_LEVELS)
        for values in (
            tf.ones_like(originals),
            tf.sign(originals),
            tf.gather(counts, row),
            originals,
        )
    )
    is_mirror = (tested > _LEAST_CELLS) & (matched > 0.93 * tested) & (faint < 0.85 * bright)
    floor = tf.reduce_max(tf.where(is_mirror, levels, tf.float32.min))
    # The floor's own reflection makes it rough, or double.
    heights = points[:, 2:] - floor
    points = tf.where((tf.abs(heights) < 0.7 * size) & [False, False, True], floor, points)
    is_real = heights[:, 0] > -0.7 * size
    return Cells(*(tf.boolean_mask(values, is_real) for values in cells._replace(points=points)))


def without_points_under_floor(points: Array, heights: Array) -> Array:
    """`points` (N, 3) float32 as a network should see them, given their `heights` (N,).

    It would take a floor with things under it for a table. So points just under the floor are
    lifted onto it, and deeper ones are moved out of its sight.
    """
    where: Any = np.where if isinstance(points, np.ndarray) else tf.where
    lifts = where(heights < -_ROUGHNESS, -heights, 0.0)
    lifts = where(heights < -_DEEP, -_OUT_OF_SIGHT, lifts)
    return points + lifts[:, None] * np.array([0, 0, 1], np.float32)
