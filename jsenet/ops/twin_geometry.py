"""The ops of `geometry.py` in stock TensorFlow.

Points are sorted by the key of their cell, so memory grows with the near pairs, not with all pairs.
"""

from collections.abc import Sequence
from typing import NamedTuple

import tensorflow as tf

_SEARCH_MARGIN = 1.001  # Cells a little wider than the radius, so that rounding hides no neighbour.
_QUERIES_AT_ONCE = 256


class _Cells(NamedTuple):
    keys: tf.Tensor  # (N,) int64, ordered by cloud, x, y, z
    column_steps: tf.Tensor  # (9,) int64: from a key to those of the columns around it


def _checked(value: tf.Tensor, *conditions: tuple[tf.Tensor, str]) -> tf.Tensor:
    checks = [tf.Assert(tf.reduce_all(holds), [message]) for holds, message in conditions]
    with tf.control_dependencies(checks):
        return tf.identity(value)


def _positive(name: str, value: tf.Tensor) -> tf.Tensor:
    holds = (value > 0) & tf.math.is_finite(tf.cast(value, tf.float32))
    return _checked(value, (holds, f"{name} must be positive and finite"))


def _cloud_of_each(points: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
    total = tf.reduce_sum(tf.cast(lengths, tf.int64))
    lengths = _checked(
        lengths,
        (lengths >= 0, "lengths must not be negative"),
        (total == tf.shape(points, tf.int64)[0], "lengths must add up to the number of points"),
        (tf.math.is_finite(points), "points must be finite"),
    )
    return tf.searchsorted(tf.cumsum(lengths), tf.range(tf.shape(points)[0]), side="right")


def _cloud_count(query_lengths: tf.Tensor, support_lengths: tf.Tensor) -> tf.Tensor:
    same = tf.size(query_lengths) == tf.size(support_lengths)
    return _checked(tf.size(query_lengths), (same, "queries and supports need equally many clouds"))


def _cells(points: tf.Tensor, clouds: tf.Tensor, count: tf.Tensor, size: tf.Tensor) -> _Cells:
    cells = tf.math.floordiv(tf.cast(points, tf.float64), size)
    # A spare cell on every side keeps the keys of adjacent cells a fixed step apart.
    cells = cells - tf.gather(tf.math.unsorted_segment_min(cells, clouds, count), clouds) + 1
    extent = tf.maximum(tf.reduce_max(cells, axis=0), 1) + 2
    fits = tf.reduce_prod(extent) * tf.cast(count, tf.float64) < 2.0**62
    extent = _checked(extent, (fits, "points span too many cells of this size"))
    extent, cells = tf.cast(extent, tf.int64), tf.cast(cells, tf.int64)
    keys = tf.cast(clouds, tf.int64)
    for axis in range(3):
        keys = keys * extent[axis] + cells[:, axis]
    steps = [(dx * extent[1] + dy) * extent[2] for dx in (-1, 0, 1) for dy in (-1, 0, 1)]
    return _Cells(keys, tf.stack(steps))


def _near_pairs(
    queries: tf.Tensor,
    query_lengths: tf.Tensor,
    supports: tf.Tensor,
    support_lengths: tf.Tensor,
    radius: tf.Tensor,
) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """Query, support and squared distance of each pair within the radius, by rising query."""
    count = _cloud_count(query_lengths, support_lengths)
    clouds = [_cloud_of_each(queries, query_lengths), _cloud_of_each(supports, support_lengths)]
    size = tf.cast(_positive("radius", radius), tf.float64) * _SEARCH_MARGIN
    cells = _cells(tf.concat([queries, supports], 0), tf.concat(clouds, 0), count, size)
    query_keys, support_keys = tf.split(cells.keys, [tf.shape(queries)[0], -1])

    # The 27 cells around a query are nine runs of the sorted supports.
    order = tf.argsort(support_keys)
    sorted_keys = tf.gather(support_keys, order)
    middles = tf.reshape(query_keys[:, None] + cells.column_steps, [-1])
    runs = tf.ragged.range(
        tf.searchsorted(sorted_keys, middles - 1, side="left"),
        tf.searchsorted(sorted_keys, middles + 1, side="right"),
    )
    query, support = tf.cast(runs.value_rowids() // 9, tf.int32), tf.gather(order, runs.values)
    offsets = tf.gather(supports, support) - tf.gather(queries, query)
    squares = tf.reduce_sum(tf.square(offsets), axis=1)
    near = tf.where(squares < radius * radius)[:, 0]
    return tf.gather(query, near), tf.gather(support, near), tf.gather(squares, near)


def grid_subsample(
    points: tf.Tensor, lengths: tf.Tensor, grid_size: tf.Tensor
) -> Sequence[tf.Tensor]:
    clouds, count = _cloud_of_each(points, lengths), tf.size(lengths)
    size = tf.cast(_positive("grid_size", grid_size), tf.float64)
    keys = _cells(points, clouds, count, size).keys
    occupied = tf.sort(tf.unique(keys).y)
    voxels, total = tf.searchsorted(occupied, keys), tf.size(occupied)
    barycentres = tf.math.unsorted_segment_mean(tf.cast(points, tf.float64), voxels, total)
    cloud_of_voxel = tf.math.unsorted_segment_max(clouds, voxels, total)
    voxel_lengths = tf.math.unsorted_segment_sum(tf.ones([total], tf.int32), cloud_of_voxel, count)
    return tf.stop_gradient(tf.cast(barycentres, tf.float32)), voxel_lengths, voxels


def radius_neighbors(
    queries: tf.Tensor,
    query_lengths: tf.Tensor,
    supports: tf.Tensor,
    support_lengths: tf.Tensor,
    radius: tf.Tensor,
    limit: tf.Tensor,
) -> tf.Tensor:
    query, support, squares = _near_pairs(queries, query_lengths, supports, support_lengths, radius)
    # The bits of a float that is not negative sort as it does.
    bits = tf.cast(tf.bitcast(squares, tf.int32), tf.int64)
    order = tf.argsort(bits * 2**31 + tf.cast(support, tf.int64))
    order = tf.gather(order, tf.argsort(tf.gather(query, order), stable=True))
    rows = tf.RaggedTensor.from_value_rowids(
        tf.gather(support, order), query, tf.shape(queries)[0], validate=False
    )
    shape = tf.stack([tf.shape(queries)[0], _positive("limit", limit)])
    table = rows.to_tensor(tf.shape(supports)[0], shape=shape)
    return tf.ensure_shape(table, [queries.shape[0], tf.get_static_value(limit)])


def knn(
    queries: tf.Tensor,
    query_lengths: tf.Tensor,
    supports: tf.Tensor,
    support_lengths: tf.Tensor,
    k: tf.Tensor,
) -> tf.Tensor:
    """A few queries at a time meet their whole cloud, so memory is linear and time is not."""
    clouds, total = _cloud_of_each(queries, query_lengths), tf.shape(supports)[0]
    count, width = _cloud_count(query_lengths, support_lengths), _positive("k", k)
    support_starts = tf.searchsorted(_cloud_of_each(supports, support_lengths), tf.range(count + 1))
    query_starts = tf.searchsorted(clouds, tf.range(count + 1))
    firsts = tf.ragged.range(query_starts[:-1], query_starts[1:], _QUERIES_AT_ONCE).values

    def search(first: tf.Tensor) -> tf.Tensor:
        cloud = clouds[first]
        chunk = queries[first : tf.minimum(first + _QUERIES_AT_ONCE, query_starts[cloud + 1])]
        others = supports[support_starts[cloud] : support_starts[cloud + 1]]
        dx, dy, dz = (others[:, axis] - chunk[:, axis, None] for axis in range(3))
        # Of equal values, top_k takes the lower index first.
        nearest = tf.math.top_k(-(dx * dx + dy * dy + dz * dz), tf.minimum(width, tf.shape(dx)[1]))
        rows = nearest.indices + support_starts[cloud]
        missing = [[0, _QUERIES_AT_ONCE - tf.shape(chunk)[0]], [0, width - tf.shape(rows)[1]]]
        return tf.pad(rows, missing, constant_values=total)

    tables = tf.map_fn(search, firsts, parallel_iterations=4)
    rows = tf.range(tf.shape(queries)[0])
    piece = tf.searchsorted(firsts, rows, side="right") - 1
    indices = piece * _QUERIES_AT_ONCE + rows - tf.gather(firsts, piece)
    table = tf.gather(tf.reshape(tables, [-1, width]), indices)
    return tf.ensure_shape(table, [queries.shape[0], tf.get_static_value(k)])


def edge_labels(
    points: tf.Tensor,
    lengths: tf.Tensor,
    labels: tf.Tensor,
    radius: tf.Tensor,
    num_classes: tf.Tensor,
) -> Sequence[tf.Tensor]:
    count = tf.shape(points)[0]
    valid = (labels >= -2) & (labels < _positive("num_classes", num_classes))
    labels = _checked(labels, (valid, "labels must lie between -2 and the last class"))
    point, neighbor, _ = _near_pairs(points, lengths, points, lengths, radius)
    centre, other = tf.gather(labels, point), tf.gather(labels, neighbor)
    differs = (centre != other) & (centre != -1) & (other != -1)
    is_edge = tf.math.unsorted_segment_max(tf.cast(differs, tf.int32), point, count) > 0
    marks = tf.stack([point, other], axis=1)[tf.gather(is_edge, point) & (other >= 0)]
    return tf.scatter_nd(marks, tf.ones_like(marks[:, 0]), [count, num_classes]) > 0, is_edge


def sample_mesh(
    vertices: tf.Tensor, triangles: tf.Tensor, spacing: tf.Tensor
) -> Sequence[tf.Tensor]:
    corners = tf.gather(tf.cast(vertices, tf.float64), triangles)  # (F, 3, 3)
    sides = corners - corners[:, :1]
    areas = tf.norm(tf.linalg.cross(sides[:, 1], sides[:, 2]), axis=1) / 2
    counts = tf.math.ceil(areas / tf.cast(_positive("spacing", spacing), tf.float64) ** 2)
    fits = tf.reduce_sum(counts) < 5e8, "vertices must be finite and give under 5e8 samples"
    ends = tf.cumsum(tf.cast(_checked(counts, fits), tf.int64))
    rows = tf.range(tf.reduce_max(tf.concat([[0], ends], 0)))
    owners = tf.searchsorted(ends, rows, side="right")
    # The R2 sequence covers the unit square evenly; its far half is folded onto the triangle.
    uv = tf.cast((rows[:, None] + 1) * [12664745, 9560333] % 2**24, tf.float64) / 2**24
    uv = tf.where(uv[:, :1] + uv[:, 1:] > 1, 1 - uv, uv)
    sides = tf.gather(sides, owners)
    offsets = uv[:, :1] * sides[:, 1] + uv[:, 1:] * sides[:, 2]
    nearest = tf.argmin(tf.reduce_sum(tf.square(offsets[:, None] - sides), axis=2), axis=1)
    points = tf.cast(tf.gather(corners[:, 0], owners) + offsets, tf.float32)
    return tf.stop_gradient(points), tf.gather(tf.gather(triangles, owners), nearest, batch_dims=1)
