"""An export's `room` signature: from one room's raw points to their labels, inside the graph."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from jsenet import ops
from jsenet.config import Config
from jsenet.inference.model import Model
from jsenet.models.network import Tensors


def inputs_of(
    config: Config, points: tf.Tensor, colors: tf.Tensor, fields: tf.Tensor | None = None
) -> tuple[Tensors, tf.Tensor]:
    """The network's inputs for a room's raw points, and each point's row in them."""
    local = tf.cast(points - tf.reduce_mean(points, axis=0), tf.float32)
    grid = ops.grid_subsample(local, tf.shape(local)[:1], config.grid_size)
    z = grid.points[:, 2:]
    features = [tf.ones_like(z)]
    if config.use_color:
        features.append(ops.voxel_mean(colors, grid) / 255)
    if config.use_height:  # One room has one floor: its lowest hundredth.
        features.append(z - tf.sort(z[:, 0])[tf.shape(z)[0] // 100])
    if fields is not None:
        features.append(ops.voxel_mean(fields, grid))
    reach = 1.75 * config.grid_size
    nearest = ops.radius_neighbors(local, tf.shape(local)[:1], grid.points, grid.lengths, reach, 1)
    inputs = {"points": grid.points, "features": tf.concat(features, 1), "lengths": grid.lengths}
    return inputs, nearest[:, 0]


def signatures(model: Model, forward: Callable[..., Tensors]) -> dict[str, Any]:
    """None for a model of blocks, which cannot take a room in one piece."""
    config = model.config
    if config.crops != "spheres":
        return {}
    specs = [
        tf.TensorSpec((None, 3), tf.float64, "points"),
        tf.TensorSpec((None, 3), tf.uint8, "colors"),
    ]
    if config.extra_features:
        specs.append(tf.TensorSpec((None, len(config.extra_features)), tf.float32, "fields"))

    @tf.function(input_signature=specs, autograph=False)
    def room(*raw: tf.Tensor) -> Tensors:
        inputs, nearest = inputs_of(config, *raw)
        results = {name: tf.gather(values, nearest) for name, values in forward(**inputs).items()}
        if "class_probabilities" in results:
            best = tf.argmax(results["class_probabilities"], axis=1)
            results["labels"] = tf.gather(tf.constant(model.classes.ids), best)
        return results

    return {"room": room}
