"""An export's `room` signature: from one room's raw points to their labels, inside the graph.

It prepares the points as `predict` does, in stock ops. An export checks that the two agree.
"""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from jsenet import ops
from jsenet.data import floors
from jsenet.data.prepare import ORIGIN_SAMPLES, ORIGIN_SHIFT
from jsenet.data.voxels import mean_of_known
from jsenet.inference.model import Model
from jsenet.layers.base import Tensors
from jsenet.models.registry import family_of
from jsenet.settings.config import Config


def _windows(values: tf.Tensor, size: int) -> tf.Tensor:
    """(N, size): the values around each of `values` (N,), with zeros beyond the ends."""
    return tf.signal.frame(tf.pad(values, [[size // 2, (size - 1) // 2]]), size, 1)


def _percentile(ordered: tf.Tensor, share: float) -> tf.Tensor:
    position = share * tf.cast(tf.size(ordered) - 1, tf.float64)
    low, high = (ordered[tf.cast(f(position), tf.int32)] for f in (tf.floor, tf.math.ceil))
    return low + (high - low) * tf.cast(position % 1, ordered.dtype)


def _floor(z: tf.Tensor, grid_size: float) -> tf.Tensor:
    """The first of `floors.find_floors`."""
    z = tf.sort(tf.ensure_shape(z, [None]))
    lowest = _percentile(z, 0.01)
    if grid_size > floors.COARSEST_GRID:
        return lowest
    size = max(floors.BIN, grid_size)
    start, headroom = z[0] - 1.5 * size, round(floors.HEADROOM / size)
    counts = tf.math.bincount(tf.cast((z - start) / size, tf.int32), minlength=3, dtype=tf.float32)
    areas = tf.reduce_sum(_windows(tf.pad(counts, [[0, 2]]), 3), axis=1)
    walls = tf.sort(_windows(areas, headroom))[:, headroom // 2]
    crests = areas == tf.reduce_max(_windows(areas, 3), axis=1)
    peaks = crests & (areas > 0.25 * tf.reduce_max(areas)) & (areas > 2.5 * walls)
    first = tf.argmax(tf.cast(peaks, tf.int32), output_type=tf.int32)
    below = tf.reduce_sum(counts[: tf.maximum(first - 1, 0)])
    level = start + (tf.cast(first, tf.float32) + 0.5) * size
    return tf.cond(
        tf.reduce_any(peaks) & (below <= 0.15 * tf.reduce_sum(counts)),
        lambda: _percentile(z[tf.reshape(tf.abs(z - level) < 1.5 * size, [-1])], 0.5),
        lambda: lowest,
    )


def _inputs(
    config: Config, points: tf.Tensor, colors: tf.Tensor, fields: tf.Tensor | None = None
) -> tuple[Tensors, tf.Tensor]:
    """The network's inputs for a room's finite points, and each point's row in them."""
    sample = tf.sort(points[:: tf.shape(points)[0] // ORIGIN_SAMPLES + 1], axis=0)
    origin = sample[(tf.shape(sample)[0] - 1) // 2] + ORIGIN_SHIFT * config.grid_size
    local = tf.cast(points - origin, tf.float32)
    grid = ops.grid_subsample(local, tf.shape(local)[:1], config.grid_size)
    z = grid.points[:, 2:]
    features = [tf.ones_like(z)]
    if config.use_color:
        varies = tf.cast(tf.reduce_any(colors != colors[:1]), tf.float32)
        features.append(tf.round(ops.voxel_mean(colors, grid)) / 255 * varies)
    if config.use_height:
        features.append(z - _floor(z[:, 0], config.grid_size))
    if fields is not None:
        features.append(mean_of_known(fields, grid))
    reach = 1.75 * config.grid_size
    nearest = ops.radius_neighbors(local, tf.shape(local)[:1], grid.points, grid.lengths, reach, 1)
    inputs = {"points": grid.points, "features": tf.concat(features, 1), "lengths": grid.lengths}
    return inputs, nearest[:, 0]


def signatures(model: Model, forward: Callable[..., Tensors]) -> dict[str, Any]:
    """Empty for a model that cannot take a room in one piece."""
    config = model.config
    if not family_of(config.model).croppers[config.crops].windows:
        return {}
    specs = [
        tf.TensorSpec((None, 3), tf.float64, "points"),
        tf.TensorSpec((None, 3), tf.uint8, "colors"),
    ]
    if config.extra_features:
        specs.append(tf.TensorSpec((None, len(config.extra_features)), tf.float32, "fields"))

    @tf.function(input_signature=specs, autograph=False)
    def room(*raw: tf.Tensor) -> Tensors:
        finite = tf.reduce_all(tf.math.is_finite(raw[0]), axis=1)
        inputs, nearest = _inputs(config, *(values[finite] for values in raw))
        rows = tf.gather(nearest, tf.maximum(tf.cumsum(tf.cast(finite, tf.int32)) - 1, 0))
        results = {
            name: tf.where(finite[:, None], tf.gather(values, rows), float("nan"))
            for name, values in forward(**inputs).items()
        }
        if "class_probabilities" in results:
            best = tf.argmax(tf.where(finite[:, None], results["class_probabilities"], 0.0), axis=1)
            results["labels"] = tf.where(
                finite, tf.gather(tf.constant(model.classes.ids), best), -1
            )
        return results

    return {"room": room}
