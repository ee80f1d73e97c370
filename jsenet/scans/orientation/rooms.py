"""How much a scan looks like furnished rooms, with each of six directions taken for up.

The six are the ends of the three axes that its planes agree on. All lengths are in metres.
"""

import math
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from jsenet import ops
from jsenet.geometry.cells import CELL_VOXELS, Cells, cells_of
from jsenet.geometry.normals import Shape, estimate_normals
from jsenet.geometry.reflections import without_reflections
from jsenet.ops.tracing import traced_after
from jsenet.scans.height.floor import floor_under

ROOM_SCORE = 14.0  # Real rooms reach it, even empty ones.

_VOXEL = 0.04
_CELL = CELL_VOXELS * _VOXEL
_MOST_POINTS = 1_000_000
_MOST_CELLS = 15_000  # Of a larger scan, the middle is enough.
_TRIED_NORMALS = 200
_TOLERANCE = math.radians(5)  # of a normal from an axis, or from a right angle with it
_LEAST_TILT = math.radians(5.5)  # Hand-held scans drift by nearly so much, and models learn that.
_LEAST_WALL_CELLS = 80
_APART = 1000.0  # The six ways lie side by side, so that one search finds all their floors.

# The rotations that take +z, -z, +y, -y, +x and -x for up.
AXIS_ROTATIONS = np.array(
    [
        np.transpose([right, np.cross(sign * up, right), sign * up])
        for up, right in zip(np.eye(3)[::-1], np.eye(3)[[0, 0, 1]], strict=True)
        for sign in (1, -1)
    ],
    np.float32,
)


class Directions(NamedTuple):
    """The first is the nearest to z. In a level scan it is z, and its rotation the identity."""

    rotations: tf.Tensor  # (6, 3, 3) float32: `points @ rotation` has that direction as its z
    scores: tf.Tensor  # (6,) float32: differences are about the logarithms of odds


def _at_most(vectors: tf.Tensor, count: int) -> tf.Tensor:
    return tf.ensure_shape(vectors[:: tf.shape(vectors)[0] // count + 1], [None, 3])


def within(points: tf.Tensor, reach: float) -> tf.Tensor:
    """Those of the `points` (N, 3) that are near the origin, or else the origin."""
    near = tf.boolean_mask(points, tf.reduce_all(tf.abs(points) < reach, axis=1))
    return tf.pad(near, [[0, tf.cast(tf.size(near) == 0, tf.int32)], [0, 0]])


def _middle_cells(points: tf.Tensor) -> Cells:
    points = within(_at_most(points, _MOST_POINTS), _APART / 4)
    grid = ops.grid_subsample(points, tf.shape(points)[:1], _VOXEL)
    cells = without_reflections(cells_of(grid.points, _VOXEL)[0], _CELL)
    order = tf.argsort(tf.norm(cells.points, axis=1), stable=True)[:_MOST_CELLS]
    return Cells(*(tf.gather(values, order) for values in cells))


def _fits(normals: tf.Tensor, axes: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Each (N, A), 0 or 1: whether `normals` (N, 3) lie along `axes` (A, 3), and across them."""
    cosines = tf.abs(tf.matmul(normals, axes, transpose_b=True))
    along, across = cosines > math.cos(2 * _TOLERANCE), cosines < math.sin(_TOLERANCE)
    return tf.cast(along, tf.float32), tf.cast(across, tf.float32)


def _best_axis(normals: tf.Tensor, tried: tf.Tensor) -> tf.Tensor:
    """(3,): near that of the `tried` (A, 3) which most `normals` lie along or across."""
    along, across = _fits(normals, tried)
    axis = tried[tf.argmax(tf.reduce_sum(1.5 * along + across, axis=0))]
    for _ in range(2):
        along, across = _fits(normals, axis[None])
        moments = tf.matmul(normals * (along - across), normals, transpose_a=True)
        axis = tf.linalg.eigh(moments + axis[:, None] * axis)[1][:, 2]
    return axis


def _across(axis: tf.Tensor, vectors: tf.Tensor) -> tf.Tensor:
    """The `vectors` (..., 3), turned to a right angle with the `axis`."""
    rest = vectors - tf.reduce_sum(vectors * axis, -1, keepdims=True) * axis
    return tf.math.l2_normalize(rest, axis=-1)


def _frame(normals: tf.Tensor) -> tf.Tensor:
    """(3, 3): a rotation whose columns are the planes' axes. The last is the nearest to z."""
    tried = tf.concat([tf.eye(3), _at_most(normals, _TRIED_NORMALS)], 0)
    first = _best_axis(normals, tried)
    tried = _across(first, tried[tf.abs(tf.linalg.matvec(tried, first)) < 0.7])
    second = tried[tf.argmax(tf.reduce_sum(_fits(normals, tried)[0], axis=0))]
    second = _across(first, _best_axis(normals, second[None]))
    axes = tf.stack([first, second, tf.linalg.cross(first, second)])
    x, _, z = tf.unstack(tf.gather(axes, tf.argsort(tf.abs(axes[:, 2]), stable=True)), 3)
    z *= tf.sign(z[2])
    return tf.stack([x, tf.linalg.cross(z, x), z], axis=1)


def _unless_level(rotations: tf.Tensor, normals: tf.Tensor) -> tf.Tensor:
    """Replaces each of the `rotations` (6, 3, 3) by the nearest swap of axes, unless it is tilted.

    For that, walls have to lean with the floor. A hillside has none, or they stand upright.
    """
    ups = rotations[:, :, 2]
    cosines = tf.matmul(ups, AXIS_ROTATIONS[:, :, 2], transpose_b=True)
    swaps = tf.gather(AXIS_ROTATIONS, tf.argmax(cosines, axis=1))
    upright, leaning = (tf.reduce_sum(_fits(normals, a)[1], axis=0) for a in (swaps[:, :, 2], ups))
    enough = tf.maximum(0.15 * tf.cast(tf.shape(normals)[0], tf.float32), _LEAST_WALL_CELLS)
    is_tilted = tf.reduce_max(cosines, axis=1) < math.cos(_LEAST_TILT)
    is_tilted &= leaning > tf.maximum(enough, 1.1 * upright)
    return tf.where(is_tilted[:, None, None], rotations, swaps)


def _scores(cells: Cells, shape: Shape, rotations: tf.Tensor) -> tf.Tensor:
    """(6,). The weights are rounded from a logistic regression; docs/results.md has the method."""
    points, normals = cells.points @ rotations, tf.abs(shape.normals @ rotations)  # (6, M, 3)
    points -= tf.reduce_min(points, axis=1, keepdims=True)
    side_by_side = tf.reshape(points + tf.range(6.0)[:, None, None] * [_APART, 0, 0], [-1, 3])
    floors = floor_under(Cells(side_by_side, side_by_side, tf.tile(cells.counts, [6])), _CELL)
    heights = points[:, :, 2] - tf.reshape(floors[:, 0], [6, -1])

    def share(kind: tf.Tensor, low: float, high: float) -> tf.Tensor:
        counts = tf.math.count_nonzero(
            kind & (low < heights) & (heights <= high), 1, dtype="float32"
        )
        return tf.math.divide_no_nan(counts, tf.math.count_nonzero(shape.is_solid, dtype="float32"))

    faces_x, faces_y, is_level = (shape.is_planar & (normals[..., k] > 0.9) for k in range(3))
    walls = tf.sqrt(share(faces_x, 0.2, 2.1) * share(faces_y, 0.2, 2.1))
    evidence = [
        (25, tf.minimum(share(is_level, -0.12, 0.12), 0.15)),  # the floor
        (-13, share(is_level, 0.12, 0.55)),  # the fronts of cupboards, if that floor is a wall
        (24, tf.minimum(share(is_level, 0.55, 1.0), 0.05)),  # tables
        (-14, share(is_level, 1.2, 2.0)),  # Nothing lies flat at the height of one's head.
        (8, tf.minimum(share(is_level, 2.1, 3.4), 0.1)),  # the ceiling
        (12, tf.minimum(share(shape.is_solid & ~shape.is_planar, 0.35, 1.2), 0.3)),  # furniture
        (10, walls),
        (-7, share(shape.is_solid, 3.6, math.inf)),
    ]
    scores = tf.add_n([weight * tf.sqrt(shares + 0.001) for weight, shares in evidence])
    return tf.where(walls > 0.005, scores, 0.0)


@traced_after(10)
def directions(points: tf.Tensor) -> Directions:
    """For `points` (N, 3) float32 around the origin."""
    cells = _middle_cells(points)
    shape = estimate_normals(cells.points, _CELL)
    normals = tf.boolean_mask(shape.normals, shape.is_planar)
    rotations = _frame(normals) @ AXIS_ROTATIONS
    return Directions(_unless_level(rotations, normals), _scores(cells, shape, rotations))
