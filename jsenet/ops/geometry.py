"""Ops on positions. Ties are settled in the same way on every backend."""

from typing import NamedTuple

import tensorflow as tf
from tensorflow.types.experimental import TensorLike

from jsenet.ops import dispatch
from jsenet.ops.shapes import Shapes


class Subsampled(NamedTuple):
    points: tf.Tensor  # (M, 3) float32, metres: the barycentre of each occupied voxel
    lengths: tf.Tensor  # (B,) int32
    voxels: tf.Tensor  # (N,) int32: for each input point, the row of its voxel


class EdgeLabels(NamedTuple):
    edge_classes: tf.Tensor  # (N, K) bool
    is_edge: tf.Tensor  # (N,) bool


class MeshSamples(NamedTuple):
    points: tf.Tensor  # (S, 3) float32, metres
    corners: tf.Tensor  # (S,) int32: the nearest corner of each sample's triangle


def sample_mesh(vertices: TensorLike, triangles: TensorLike, spacing: float) -> MeshSamples:
    """Evenly spread points on a mesh: `ceil(area / spacing^2)` on each triangle, in their order.

    Args:
        vertices: (N, 3) float32, metres.
        triangles: (F, 3) int32 rows of the vertices.
        spacing: metres.
    """
    shapes = Shapes()
    return MeshSamples(
        *dispatch.geometry("sample_mesh")(
            shapes.floats("vertices", vertices, "N 3"),
            shapes.ints("triangles", triangles, "F 3"),
            shapes.floats("spacing", spacing),
        )
    )


def grid_subsample(points: TensorLike, lengths: TensorLike, grid_size: float) -> Subsampled:
    """One point for each occupied voxel `floor(point / grid_size)`, in x, y, z order.

    `voxel_mean` and `voxel_majority` carry features and labels along.

    Args:
        points: (N, 3) float32, metres.
        lengths: (B,) int32, points in each cloud.
        grid_size: metres.
    """
    shapes = Shapes()
    return Subsampled(
        *dispatch.geometry("grid_subsample")(
            shapes.floats("points", points, "N 3"),
            shapes.ints("lengths", lengths, "B"),
            shapes.floats("grid_size", grid_size),
        )
    )


def voxel_mean(values: TensorLike, grid: Subsampled) -> tf.Tensor:
    """The mean of `values` (N, ...) in each voxel: (M, ...) float32.

    For bits, a mean above 0.5 is the majority, and a tie gives False.
    """
    count = tf.shape(grid.points)[0]
    return tf.math.unsorted_segment_mean(tf.cast(values, tf.float32), grid.voxels, count)


def voxel_majority(labels: TensorLike, grid: Subsampled) -> tf.Tensor:
    """The commonest of `labels` (N,) in each voxel, the lowest on a tie: (M,) int32."""
    labels, count = tf.cast(labels, tf.int32), tf.shape(grid.points)[0]
    lowest = tf.math.unsorted_segment_min(labels, grid.voxels, count)
    # Most voxels have one label, so only the points that differ from the lowest are counted.
    rows = tf.where(labels != tf.gather(lowest, grid.voxels))[:, 0]
    voxels, others = tf.gather(grid.voxels, rows), tf.gather(labels, rows)
    pairs = tf.unique_with_counts(tf.cast(voxels, tf.int64) * 2**32 + tf.cast(others, tf.int64))
    votes = tf.gather(pairs.count, pairs.idx)
    most = tf.math.unsorted_segment_max(votes, voxels, count)
    leaders = tf.where(votes == tf.gather(most, voxels), others, tf.int32.max)
    for_lowest = tf.math.bincount(grid.voxels) - tf.math.bincount(voxels, minlength=count)
    return tf.where(most > for_lowest, tf.math.unsorted_segment_min(leaders, voxels, count), lowest)


def _paired(shapes: Shapes, *clouds: TensorLike) -> list[tf.Tensor]:
    return [
        shapes.floats("queries", clouds[0], "M 3"),
        shapes.ints("query_lengths", clouds[1], "B"),
        shapes.floats("supports", clouds[2], "N 3"),
        shapes.ints("support_lengths", clouds[3], "B"),
    ]


def radius_neighbors(
    queries: TensorLike,
    query_lengths: TensorLike,
    supports: TensorLike,
    support_lengths: TensorLike,
    radius: float,
    limit: int,
) -> tf.Tensor:
    """For each query, the supports of its cloud that are closer than `radius`.

    Args:
        queries: (M, 3) float32, metres.
        query_lengths: (B,) int32.
        supports: (N, 3) float32, metres.
        support_lengths: (B,) int32.
        radius: metres.
        limit: how many to keep.

    Returns:
        (M, limit) int32 rows of `supports`, padded with N. The nearest comes first, and the lower
        row at equal distance.
    """
    shapes = Shapes()
    return dispatch.geometry("radius_neighbors")(
        *_paired(shapes, queries, query_lengths, supports, support_lengths),
        shapes.floats("radius", radius),
        shapes.ints("limit", limit),
    )


def knn(
    queries: TensorLike,
    query_lengths: TensorLike,
    supports: TensorLike,
    support_lengths: TensorLike,
    k: int,
) -> tf.Tensor:
    """`radius_neighbors` without a radius: (M, k) int32, padded with N in a small cloud."""
    shapes = Shapes()
    clouds = _paired(shapes, queries, query_lengths, supports, support_lengths)
    return dispatch.geometry("knn")(*clouds, shapes.ints("k", k))


def edge_labels(
    points: TensorLike, lengths: TensorLike, labels: TensorLike, radius: float, num_classes: int
) -> EdgeLabels:
    """Finds the points that have another label closer than `radius`.

    Such a point is an edge of every class in that ball, its own included.

    Args:
        points: (N, 3) float32, metres.
        lengths: (B,) int32.
        labels: (N,) int32 classes below `num_classes`. -1 is unlabelled: it takes no part.
            -2 is unconsidered: it makes edges, but is no class.
        radius: metres.
        num_classes: K.
    """
    shapes = Shapes()
    return EdgeLabels(
        *dispatch.geometry("edge_labels")(
            shapes.floats("points", points, "N 3"),
            shapes.ints("lengths", lengths, "B"),
            shapes.ints("labels", labels, "N"),
            shapes.floats("radius", radius),
            shapes.ints("num_classes", num_classes),
        )
    )
